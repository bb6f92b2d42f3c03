/* The parts of graph.h that concern one layer. */
#include <string.h>

#include "graph/graph.h"

const char *im_tensor_type_name(const struct im_tensor *tensor) {
    return tensor->block_type ? tensor->block_type->name : im_dtype_name(tensor->type);
}

const char *im_op_bare(const char *op) {
    const char *domain_end = g_strrstr(op, "::");

    return domain_end ? domain_end + 2 : op;
}

const struct im_attribute *im_layer_attribute(const struct im_layer *layer, const char *name) {
    for (size_t i = 0; i < layer->attribute_count; i++) {
        if (strcmp(layer->attributes[i].name, name) == 0)
            return &layer->attributes[i];
    }
    return NULL;
}

static bool holds(const struct im_attribute *attribute, enum im_attribute_kind kind) {
    return attribute && attribute->kind == kind && attribute->count > 0;
}

int64_t im_layer_integer(const struct im_layer *layer, const char *name, int64_t fallback) {
    const struct im_attribute *attribute = im_layer_attribute(layer, name);

    return holds(attribute, IM_ATTRIBUTE_INTEGER) || holds(attribute, IM_ATTRIBUTE_BOOL)
               ? attribute->integers[0]
               : fallback;
}

double im_layer_real(const struct im_layer *layer, const char *name, double fallback) {
    const struct im_attribute *attribute = im_layer_attribute(layer, name);

    if (holds(attribute, IM_ATTRIBUTE_INTEGER))
        return (double)attribute->integers[0];
    return holds(attribute, IM_ATTRIBUTE_REAL) ? attribute->reals[0] : fallback;
}

const char *im_layer_text(const struct im_layer *layer, const char *name, const char *fallback) {
    const struct im_attribute *attribute = im_layer_attribute(layer, name);

    return holds(attribute, IM_ATTRIBUTE_TEXT) ? attribute->texts[0] : fallback;
}

struct im_tensor *im_layer_input(const struct im_layer *layer, size_t index) {
    return index < layer->input_count ? layer->inputs[index] : NULL;
}

struct im_tensor *im_layer_output(const struct im_layer *layer, size_t index) {
    return index < layer->output_count ? layer->outputs[index] : NULL;
}
