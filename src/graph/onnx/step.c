/* What rules use to read their layer and to fill it in. */
#include "graph/onnx/infer.h"

bool im_onnx_has_input(const struct im_onnx_step *step, size_t index) {
    return im_layer_input(step->layer, index) != NULL;
}

const struct im_tensor *im_onnx_input(const struct im_onnx_step *step, size_t index) {
    const struct im_tensor *input = im_layer_input(step->layer, index);

    return input ? input : &step->pass->unknown;
}

struct im_tensor *im_onnx_output(const struct im_onnx_step *step, size_t index) {
    struct im_tensor *output = im_layer_output(step->layer, index);

    if (output && !output->stored)
        return output;
    im_tensor_forget(&step->pass->spare);
    return &step->pass->spare;
}

int64_t im_onnx_input_dim(const struct im_onnx_step *step, size_t index, int64_t axis) {
    return im_shape_dim(&im_onnx_input(step, index)->shape, axis);
}

void im_onnx_set_output(const struct im_onnx_step *step, size_t index, enum im_dtype type,
                        struct im_shape shape) {
    struct im_tensor *output = im_onnx_output(step, index);

    output->type = type;
    output->shape = shape;
}

int64_t im_onnx_size(const struct im_onnx_step *step, const char *name) {
    int64_t size = im_layer_integer(step->layer, name, IM_UNKNOWN);

    return MAX(size, IM_UNKNOWN);
}

struct im_list im_onnx_list(const struct im_onnx_step *step, size_t index, const char *name) {
    const struct im_tensor *input = im_layer_input(step->layer, index);

    return input ? im_list_from_tensor(input)
                 : im_list_from_attribute(im_layer_attribute(step->layer, name));
}

bool im_onnx_axis(const struct im_onnx_step *step, int rank, int64_t fallback, int *index) {
    return im_shape_axis(rank, im_layer_integer(step->layer, "axis", fallback), index, step->err);
}

bool im_onnx_check_rank(const struct im_onnx_step *step, size_t index, int rank) {
    const struct im_tensor *input = im_onnx_input(step, index);

    return rank < 0 || input->shape.rank < 0 || input->shape.rank == rank ||
           im_fail(step->err, IM_ERR_FILE, "'%s' must have %d dimensions, not %d", input->name,
                   rank, input->shape.rank);
}

struct im_graph *im_onnx_subgraph(const struct im_onnx_step *step, const char *name) {
    const struct im_attribute *attribute = im_layer_attribute(step->layer, name);

    if (attribute && attribute->kind == IM_ATTRIBUTE_GRAPH)
        return attribute->graph;
    im_error_set(step->err, IM_ERR_FILE, "it has no subgraph '%s'", name);
    return NULL;
}

const struct im_tensor *im_onnx_result(const struct im_onnx_step *step, const struct im_graph *body,
                                       size_t index) {
    return index < body->output_count ? body->outputs[index] : &step->pass->unknown;
}

void im_onnx_pass_on(struct im_onnx_pass *pass, struct im_tensor *to,
                     const struct im_tensor *from) {
    void *sequence = g_hash_table_lookup(pass->sequences, from);

    im_tensor_forget(to);
    im_rule_identity(to, from);
    if (sequence)
        g_hash_table_insert(pass->sequences, to, sequence);
    else
        g_hash_table_remove(pass->sequences, to);
}

bool im_onnx_same_shape(const struct im_onnx_step *step) {
    step->out->shape = step->in->shape;
    return true;
}
