/* Tensors and attributes as JSON values and as short texts. */
#ifndef IM_REPORT_GRAPH_VALUES_H
#define IM_REPORT_GRAPH_VALUES_H

#include "profile/stages.h"
#include "util/json.h"

/* "sequence", "map" or "optional" */
const char *im_container_name(const struct im_container *container);
/* {name, type, shape}, with dim_names, container and quantization where there are any. */
json_t *im_tensor_json(const struct im_tensor *tensor);
json_t *im_tensors_json(struct im_tensor *const *tensors, size_t count);
/* A subgraph stands as {"subgraph": name}. */
json_t *im_attributes_json(const struct im_layer *layer);
/* Appends the value on one line, and releases it. */
void im_json_append_line(json_t *value, GString *out);
/* Appends the shortest decimal that gives the same float32, always with a point. */
void im_float_append(double value, GString *out);

/* "[batch,3,?,?]" */
void im_named_shape_append(const struct im_tensor *tensor, GString *out);
/* The first few of a layer's output shapes. */
void im_output_shapes_append(struct im_tensor *const *outputs, size_t count, GString *out);
void im_stage_shapes_append(const struct im_stage *stage, GString *out);
/* What tells a layer from others of its operator, such as "3x3 stride 2"; often nothing. */
void im_layer_details_append(const struct im_layer *layer, GString *out);

/* Whether the layer only holds or prepares weights, and so does no work at inference time. */
bool im_layer_is_constant(const struct im_layer *layer);
enum im_operation_kind im_layer_kind(const struct im_layer *layer);
/* How many layers its subgraphs hold directly; IM_UNKNOWN if it has no subgraph. */
int64_t im_layer_inner_count(const struct im_layer *layer);
/* A sum of which nothing is known is not 0. */
int64_t im_known_part(int64_t sum, bool complete);

#endif
