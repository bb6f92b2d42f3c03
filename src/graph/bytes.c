#include "graph/bytes.h"

#include <math.h>
#include <string.h>

#include "graph/shapes.h"

/* Of a gather, and of GroupQueryAttention. */
enum { INDICES_INPUT = 1, COSINES_INPUT = 7, SINES_INPUT = 8 };

int64_t im_elements_bytes(enum im_dtype type, int64_t elements) {
    int64_t bits = im_dim_multiply(elements, im_dtype_bits(type));

    if (im_dtype_bits(type) == 0 || bits < 0 || bits == INT64_MAX)
        return IM_UNKNOWN;
    return bits / 8 + (bits % 8 > 0);
}

int64_t im_tensor_bytes(const struct im_tensor *tensor, int64_t elements) {
    const struct im_block_type *block = tensor->block_type;

    return block ? im_dim_multiply(im_dim_divide(elements, block->elements), block->bytes)
                 : im_elements_bytes(tensor->type, elements);
}

/* One format keeps axes or pads in a constant input, and another in an attribute. Leaving such
 * inputs out gives a layer the same count in both. */
static bool is_like_an_attribute(const struct im_layer *layer, size_t index) {
    const struct im_tensor *input = layer->inputs[index];

    return layer->setting_inputs >> MIN(index, 31) & 1 && input->constant &&
           im_shape_elements(&input->shape) <= IM_MAX_VALUES;
}

/* Whether the layer reads only those elements of the input that it picks for its output. */
static bool picks_from(const struct im_layer *layer, size_t index) {
    bool picks_from_first = layer->op_class == IM_CLASS_GATHER ||
                            layer->op_class == IM_CLASS_GATHER_ND ||
                            layer->op_class == IM_CLASS_SLICE;

    return im_layer_output(layer, 0) &&
           (picks_from_first ? index == 0 : layer->op_class == IM_CLASS_EMBEDDING);
}

/* A gather's scales and zero points are read for the rows that it picks. */
static int64_t part_picked(const struct im_layer *layer, int64_t elements) {
    int64_t picked = im_shape_elements(&layer->outputs[0]->shape);
    int64_t table = layer->inputs[0]->packed_count > 0
                        ? layer->inputs[0]->packed_count
                        : im_shape_elements(&layer->inputs[0]->shape);

    if (picked < 0 || table < 0 || elements < 0)
        return IM_UNKNOWN;
    return picked < table ? (int64_t)ceil((double)elements * (double)picked / (double)table)
                          : elements;
}

static bool scales_picked_rows(const struct im_layer *layer, size_t index) {
    return layer->op_class == IM_CLASS_GATHER && index > INDICES_INPUT && layer->inputs[0] &&
           im_layer_output(layer, 0) && layer->inputs[index]->shape.rank > 1;
}

/* Cosines or sines with a row for each position that the model can take. */
static bool is_rotary_table(const struct im_layer *layer, size_t index) {
    const struct im_tensor *input = layer->inputs[index];

    if (!input->constant || input->shape.rank != 2 || !layer->inputs[0])
        return false;
    if (layer->op_class == IM_CLASS_ATTENTION)
        return (index == COSINES_INPUT || index == SINES_INPUT) &&
               strcmp(im_op_bare(layer->op), "GroupQueryAttention") == 0;
    return layer->op_class == IM_CLASS_OTHER && !im_dtype_is_integer(input->type) && index > 0 &&
           strcmp(im_op_bare(layer->op), "RotaryEmbedding") == 0;
}

/* The first input is [batch, tokens, width] or [batch, heads, tokens, width]. */
static int64_t rows_of_tokens(const struct im_layer *layer, const struct im_shape *table) {
    const struct im_shape *data = &layer->inputs[0]->shape;

    return data->rank < 2 ? IM_UNKNOWN
                          : im_dim_multiply(data->dims[data->rank - 2], table->dims[1]);
}

int64_t im_layer_elements_read(const struct im_layer *layer, size_t index) {
    const struct im_tensor *input = layer->inputs[index];

    if (!input || layer->op_class == IM_CLASS_SHAPE || is_like_an_attribute(layer, index))
        return 0;
    int64_t elements = im_shape_elements(&input->shape);

    if (scales_picked_rows(layer, index))
        return part_picked(layer, elements);
    if (is_rotary_table(layer, index))
        return MIN(elements, rows_of_tokens(layer, &input->shape));
    return picks_from(layer, index) ? MIN(elements, im_shape_elements(&layer->outputs[0]->shape))
                                    : elements;
}

static int64_t bytes_read(const struct im_layer *layer) {
    int64_t bytes = 0;

    for (size_t i = 0; i < layer->input_count; i++) {
        if (layer->inputs[i])
            layer->inputs[i]->counted = false;
    }
    for (size_t i = 0; i < layer->input_count; i++) {
        struct im_tensor *input = layer->inputs[i];
        int64_t elements = im_layer_elements_read(layer, i);

        if (!input || elements == 0 || input->counted)
            continue;
        bytes = im_dim_add(bytes, im_elements_bytes(input->type, elements));
        input->counted = true;
    }
    return bytes;
}

static int64_t bytes_touched(const struct im_layer *layer) {
    if (layer->op_class == IM_CLASS_PORT)
        return 0;
    int64_t bytes = bytes_read(layer);

    for (size_t i = 0; i < layer->output_count; i++) {
        const struct im_tensor *output = layer->outputs[i];

        if (output)
            bytes = im_dim_add(bytes,
                               im_elements_bytes(output->type, im_shape_elements(&output->shape)));
    }
    return bytes == INT64_MAX ? IM_UNKNOWN : bytes;
}

void im_graph_count_bytes(struct im_graph *graph) {
    for (size_t i = 0; i < graph->layer_count; i++) {
        struct im_layer *layer = graph->layers[i];

        layer->bytes = bytes_touched(layer);
        /* The work of a layer with subgraphs lies in them, and not in its inputs and outputs. */
        for (size_t a = 0; a < layer->attribute_count; a++) {
            if (layer->attributes[a].kind == IM_ATTRIBUTE_GRAPH) {
                im_graph_count_bytes(layer->attributes[a].graph);
                layer->bytes = IM_UNKNOWN;
            }
        }
    }
}
