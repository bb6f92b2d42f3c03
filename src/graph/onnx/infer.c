#include "graph/onnx/rules.h"

int64_t im_onnx_opset(const struct im_step *step) {
    return ((const struct im_onnx_node *)step->layer->reader_data)->opset;
}

/* Files seldom state types. The first output has the row's, or else that of the first input, unless
 * the rule sets another. */
static bool apply_with_type(struct im_step *step) {
    bool follows_input = step->op->type == IM_DTYPE_UNKNOWN && step->op->apply != im_op_stated;

    step->out->type = follows_input ? step->in->type : step->op->type;
    return step->op->apply(step);
}

/* A model's own function takes the place of an operator with the same name. */
static const struct im_dialect *choose_dialect(const struct im_layer *layer) {
    static const struct im_dialect functions = {.any_op = &im_onnx_function_call};
    const struct im_onnx_node *node = layer->reader_data;

    return node->calls_function ? &functions : &im_onnx_dialect;
}

const struct im_dialect im_onnx_dialect = {
    .tables = IM_TABLES(im_onnx_attention_ops, im_onnx_control_ops, im_onnx_elementwise_ops,
                        im_onnx_index_ops, im_onnx_layout_ops, im_onnx_product_ops,
                        im_onnx_sampling_ops, im_onnx_sequence_ops, im_onnx_window_ops),
    .choose = choose_dialect,
    .apply = apply_with_type,
    .stated_are_hints = true,
};

bool im_onnx_infer(struct im_graph *graph, struct im_error *err) {
    return im_pass_infer(&im_onnx_dialect, graph, err);
}
