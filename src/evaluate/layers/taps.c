#include "evaluate/layers/taps.h"

#include <math.h>

#include "evaluate/layers/sums.h"
#include "measure/quantization.h"

int64_t im_tensor_output_index(const struct im_tensor *tensor) {
    for (size_t i = 0; i < tensor->graph->output_count; i++) {
        if (tensor->graph->outputs[i] == tensor)
            return (int64_t)i;
    }
    return IM_UNKNOWN;
}

const struct im_layer *im_tensor_sole_reader(const struct im_tensor *tensor) {
    const struct im_layer *reader = NULL;

    for (size_t i = 0; i < tensor->consumer_count; i++) {
        if (tensor->consumers[i]->op_class == IM_CLASS_SHAPE)
            continue;
        if (reader)
            return NULL;
        reader = tensor->consumers[i];
    }
    return reader;
}

/* Adds the tensors whose values the layer reads, in its subgraphs too. */
static void add_sources(const struct im_layer *layer, GPtrArray *tensors) {
    for (size_t i = 0; layer->op_class != IM_CLASS_SHAPE && i < layer->input_count; i++) {
        if (layer->inputs[i] && !layer->inputs[i]->constant)
            g_ptr_array_add(tensors, layer->inputs[i]);
    }
    for (size_t i = 0; i < layer->attribute_count; i++) {
        const struct im_attribute *attribute = &layer->attributes[i];

        for (size_t j = 0;
             attribute->kind == IM_ATTRIBUTE_GRAPH && j < attribute->graph->capture_count; j++)
            g_ptr_array_add(tensors, attribute->graph->captures[j]);
    }
}

void im_layer_walk_back(const struct im_layer *layer, GHashTable *stops, GPtrArray *found,
                        GPtrArray *passed) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) queue = g_ptr_array_new();

    add_sources(layer, queue);
    for (guint i = 0; i < queue->len; i++) {
        struct im_tensor *tensor = queue->pdata[i];
        void *stop = g_hash_table_lookup(stops, tensor);

        if (stop && g_hash_table_add(seen, tensor))
            g_ptr_array_add(found, stop);
        if (stop || !tensor->producer || !g_hash_table_add(seen, tensor->producer))
            continue;
        add_sources(tensor->producer, queue);
        if (passed)
            g_ptr_array_add(passed, tensor->producer);
    }
}

static bool follows_cast(const struct im_layer *layer) {
    const struct im_layer *before = layer->inputs[0]->producer;

    return before->op_class == IM_CLASS_CAST ||
           (layer->arithmetic == IM_MULTIPLY && before->arithmetic == IM_SUBTRACT);
}

/* IR spells ONNX's pair out: FakeQuantize, Convert to integers and back, Subtract, Multiply. */
static bool quantizes(const struct im_layer *layer) {
    enum { MOST_STEPS = 4 };
    bool through_integers = false;

    for (int steps = 0; layer->op_class != IM_CLASS_QUANTIZE; steps++) {
        const struct im_tensor *input = im_layer_input(layer, 0), *other = im_layer_input(layer, 1);
        const struct im_tensor *output = im_layer_output(layer, 0);

        if (steps == MOST_STEPS || !input || !input->producer || !output)
            return false;
        if (layer->op_class != IM_CLASS_CAST &&
            !((layer->arithmetic == IM_SUBTRACT || layer->arithmetic == IM_MULTIPLY) && other &&
              other->constant && follows_cast(layer)))
            return false;
        through_integers |= im_dtype_is_integer(output->type);
        layer = input->producer;
        if (layer->op_class == IM_CLASS_QUANTIZE)
            return through_integers;
    }
    return true;
}

/* The quantizer or dequantizer that all of the tensor's values go through, or NULL. One with more
 * outputs finds its scale as it runs, and belongs to the layer after it. */
static const struct im_layer *quantizer_of(const struct im_tensor *tensor) {
    const struct im_layer *first = NULL;

    for (size_t i = 0; i < tensor->consumer_count; i++) {
        const struct im_layer *layer = tensor->consumers[i];

        if (layer->op_class == IM_CLASS_SHAPE)
            continue;
        if (!quantizes(layer) || layer->output_count != 1 || !layer->outputs[0] ||
            layer->outputs[0]->graph != tensor->graph || layer->inputs[0] != tensor)
            return NULL;
        first = first ? first : layer;
    }
    return im_tensor_output_index(tensor) < 0 ? first : NULL;
}

/* A quantizer may also do the work of a ReLU that was removed, so only what follows it is the
 * layer's result. */
static bool place_tap(struct im_tap *tap) {
    for (const struct im_layer *next; (next = quantizer_of(tap->tensor));)
        tap->tensor = next->outputs[0];
    enum im_dtype type = tap->tensor->type;

    if (im_dtype_is_integer(type) && im_dtype_bits(type) >= 8)
        im_quantization_find(tap->tensor, &tap->scale, &tap->zero_point);
    return !tap->tensor->container && (tap->scale > 0 || type == IM_DTYPE_UNKNOWN ||
                                       (im_dtype_is_float(type) && im_dtype_bits(type) >= 16));
}

static bool computes(const struct im_layer *layer) {
    const struct im_tensor *input = im_layer_input(layer, 0);

    if (layer->op_class == IM_CLASS_PORT || quantizes(layer))
        return false;
    return layer->op_class != IM_CLASS_CAST || (input && im_dtype_is_float(input->type));
}

static bool reads_any(const struct im_layer *layer, GHashTable *tensors) {
    g_autoptr(GPtrArray) sources = g_ptr_array_new();

    add_sources(layer, sources);
    for (guint i = 0; i < sources->len; i++) {
        if (g_hash_table_contains(tensors, sources->pdata[i]))
            return true;
    }
    return false;
}

/* Such as the boxes that survive in a detector, whose order and number differ between models. */
static bool is_sized_by_values(const struct im_tensor *tensor, GHashTable *so_sized) {
    const struct im_layer *layer = tensor->producer;

    return im_shape_elements(&tensor->shape) < 0 &&
           (reads_any(layer, so_sized) ||
            (layer->op_class == IM_CLASS_OTHER && tensor->shape.rank > 0 &&
             im_dtype_is_integer(tensor->type)));
}

struct im_taps im_taps_find(const struct im_graph *graph, struct im_arena *arena) {
    g_autoptr(GHashTable) varying = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) sized_by_values = g_hash_table_new(NULL, NULL);
    struct im_taps taps = {.graph = graph};

    for (size_t i = 0; i < graph->input_count; i++)
        g_hash_table_add(varying, graph->inputs[i]);
    for (size_t i = 0; i < graph->layer_count; i++) {
        const struct im_layer *layer = graph->layers[i];
        bool varies = reads_any(layer, varying);

        for (size_t j = 0; varies && j < layer->output_count; j++) {
            struct im_tensor *output = layer->outputs[j];
            struct im_tap tap = {.layer = layer, .written = output, .tensor = output};

            if (!output)
                continue;
            g_hash_table_add(varying, output);
            if (is_sized_by_values(output, sized_by_values))
                g_hash_table_add(sized_by_values, output);
            else if (output->carries_data && computes(layer) && place_tap(&tap))
                *IM_LIST_ADD(&taps, arena) = tap;
        }
    }
    return taps;
}

void im_tap_sketch(struct im_tap *tap, enum im_dtype type, const struct im_shape *shape,
                   const double *values) {
    uint64_t count = (uint64_t)im_shape_elements(shape);

    tap->type = type;
    tap->shape = *shape;
    for (enum im_layout layout = 0; layout < IM_LAYOUT_COUNT; layout++) {
        for (uint64_t i = 0; i < IM_SKETCH_VALUES; i++) {
            uint64_t scattered = (i + 1) * UINT64_C(0x9e3779b97f4a7c15) >> 16;
            size_t at = (size_t)((count > IM_SKETCH_VALUES ? scattered : i) % count);
            double value = values[im_layout_source(shape, layout, at)];

            tap->sketches[layout][i] = fabs(value) < IM_MASKED_SCORE ? (float)value : 0;
        }
    }
}

bool im_tap_is_quantized(const struct im_tap *tap) {
    return tap->scale > 0 || tap->tensor != tap->written;
}
