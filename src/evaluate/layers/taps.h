/* The places in a model where the values after a layer can be read. */
#ifndef IM_EVALUATE_LAYERS_TAPS_H
#define IM_EVALUATE_LAYERS_TAPS_H

#include "evaluate/layers/layout.h"
#include "graph/graph.h"

enum { IM_SKETCH_VALUES = 256 };

#define IM_ALL_AXES UINT32_MAX /* also where it is not known which */

struct im_tap {
    const struct im_layer *layer;
    const struct im_tensor *written; /* by the layer */
    /* What later layers get of it: the same, or what quantizing and dequantizing make of it. */
    const struct im_tensor *tensor;
    double scale; /* of a tensor of integers; else 0 */
    int64_t zero_point;
    /* A bit for each axis whose size differs between samples, and for each that runs over tokens.
     */
    uint32_t varying_axes, position_axes;

    /* Set by im_tap_sketch(), from one sample. Until then the type is unknown. */
    enum im_dtype type;
    struct im_shape shape;
    float sketches[IM_LAYOUT_COUNT][IM_SKETCH_VALUES]; /* a few of the values, in each order */
};

struct im_taps {
    const struct im_graph *graph;
    struct im_tap *items; /* in the order of their layers */
    size_t count;
};

/* Of each tensor of the top graph that holds real values which depend on those of the inputs. */
struct im_taps im_taps_find(const struct im_graph *graph, struct im_arena *arena);
void im_tap_sketch(struct im_tap *tap, enum im_dtype type, const struct im_shape *shape,
                   const double *values);
bool im_tap_is_quantized(const struct im_tap *tap);

/* Its place among its graph's outputs, or IM_UNKNOWN. */
int64_t im_tensor_output_index(const struct im_tensor *tensor);
/* The one layer that reads its values, or NULL. */
const struct im_layer *im_tensor_sole_reader(const struct im_tensor *tensor);

/* Walks back from a layer's inputs to the nearest tensors that are keys of `stops`. Adds their
 * values to `found`, and unless it is NULL, the layers on the way to `passed`, nearest first. */
void im_layer_walk_back(const struct im_layer *layer, GHashTable *stops, GPtrArray *found,
                        GPtrArray *passed);

#endif
