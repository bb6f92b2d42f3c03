/* ONNX's operators. Each file has the rules of one family, and their table. */
#ifndef IM_GRAPH_ONNX_RULES_H
#define IM_GRAPH_ONNX_RULES_H

#include "graph/onnx/onnx.h"
#include "graph/pass/ops.h"

extern const struct im_op im_onnx_attention_ops[], im_onnx_control_ops[], im_onnx_elementwise_ops[],
    im_onnx_index_ops[], im_onnx_layout_ops[], im_onnx_product_ops[], im_onnx_sampling_ops[],
    im_onnx_sequence_ops[], im_onnx_window_ops[];
extern const struct im_op im_onnx_function_call;

/* A row whose inputs after the first are all settings. */
#define IM_ONNX_OP(names, class_suffix, ...)                                                       \
    IM_OP(names, class_suffix, __VA_ARGS__, .settings = IM_INPUTS_FROM(1))
/* The settings of a quantized operator, in which each of two operands is followed by its scale and
 * its zero point. */
#define IM_ONNX_SCALES (~(IM_INPUT(0) | IM_INPUT(3)))

/* The version of the default domain's operators, where the layer stands. */
int64_t im_onnx_opset(const struct im_step *step);

#endif
