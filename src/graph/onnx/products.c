/* Matrix products and recurrent layers. */
#include <string.h>

#include "graph/onnx/rules.h"

/* The second operand: the second input, unless the row has `weights`. */
static const struct im_tensor *second(const struct im_step *step) {
    return step->op->weights ? im_step_tensor(step, step->op->weights) : im_step_input(step, 1);
}

static bool multiply(const struct im_step *step, const struct im_shape *a, const struct im_shape *b,
                     bool transpose_b) {
    bool transpose_a = im_layer_integer(step->layer, "transA", 0);

    if (second(step)->constant && b->rank == 2)
        im_step_operation(step, IM_OPERATION_FULLY_CONNECTED)->output_channels =
            b->dims[!transpose_b];
    return im_shape_matmul(&step->out->shape, &step->layer->macs, a, transpose_a, b, transpose_b,
                           step->err);
}

/* ONNX Runtime folds a transposition that moves the first axis behind the batch axes. */
static struct im_shape operand(const struct im_step *step, const struct im_tensor *tensor,
                               const char *moved) {
    const struct im_shape *shape = &tensor->shape;

    return im_layer_integer(step->layer, moved, 0) ? im_shape_move_axis(shape, 0, shape->rank - 2)
                                                   : *shape;
}

static bool matmul(struct im_step *step) {
    struct im_shape a = operand(step, step->in, "transBatchA");
    struct im_shape b = operand(step, second(step), "transBatchB");

    return multiply(step, &a, &b, im_layer_integer(step->layer, "transB", 0));
}

static bool quantized_matmul(struct im_step *step) {
    step->out->type = im_step_input(step, 7)->type;
    return matmul(step);
}

static bool scaled_matmul(struct im_step *step) {
    step->out->type = im_step_input(step, 2)->type;
    return matmul(step);
}

/* Before operator set 29 both operands are matrices. Before set 7, exporters also left it to the
 * runtime to flatten the first one. */
static bool gemm(struct im_step *step) {
    struct im_shape a = step->in->shape, b = second(step)->shape;

    if (im_onnx_opset(step) < 29 && a.rank < 0)
        a = im_shape_of_rank(2);
    if (im_onnx_opset(step) < 7 && a.rank > 2)
        a = IM_SHAPE(a.dims[0], im_shape_product(&a, 1, a.rank));
    if (b.rank < 0)
        b = im_shape_of_rank(2);
    return multiply(step, &a, &b, im_layer_integer(step->layer, "transB", 0));
}

static bool quantized_gemm(struct im_step *step) {
    step->out->type = im_step_has_input(step, 8) ? im_step_input(step, 8)->type : IM_DTYPE_FLOAT32;
    return gemm(step);
}

/* The weights are bytes that hold a K by N matrix in a few bits each. */
static bool packed_matmul(struct im_step *step) {
    struct im_shape weights = IM_SHAPE(im_step_size(step, "K"), im_step_size(step, "N"));

    if (im_step_has_input(step, 1))
        step->layer->inputs[1]->packed_count = im_shape_elements(&weights);
    return multiply(step, &step->in->shape, &weights, !im_layer_integer(step->layer, "transB", 1));
}

/* Each row meets the matrices of the experts that are chosen for it. */
static bool grouped_matmul(struct im_step *step) {
    int64_t width = im_step_input_dim(step, 1, im_layer_integer(step->layer, "transB", 0) ? 1 : 2);

    step->out->shape =
        IM_SHAPE(im_step_input_dim(step, 0, 0), im_step_input_dim(step, 2, 1), width);
    step->layer->macs =
        im_dim_multiply(im_shape_elements(&step->out->shape), im_step_input_dim(step, 0, 1));
    return true;
}

/* `detail` is the number of gates. The weights' last axis is the input's, unless transposed. */
static bool unroll(const struct im_step *step, int64_t weights_input_axis) {
    bool batch_first = im_layer_integer(step->layer, "layout", 0);
    bool both_ways = strcmp(im_layer_text(step->layer, "direction", ""), "bidirectional") == 0;
    int64_t steps = im_step_input_dim(step, 0, batch_first), directions = both_ways ? 2 : 1;
    int64_t batch = im_step_input_dim(step, 0, !batch_first), width = im_step_input_dim(step, 0, 2);
    int64_t weights_width = im_step_input_dim(step, 1, weights_input_axis);
    int64_t hidden =
        MAX(im_step_size(step, "hidden_size"), im_step_input_dim(step, 2, weights_input_axis));
    struct im_shape all = batch_first ? IM_SHAPE(batch, steps, directions, hidden)
                                      : IM_SHAPE(steps, directions, batch, hidden);

    if (!im_step_check_rank(step, 0, 3) ||
        !im_dim_check(width, weights_width, "the input's size differs from the weights'",
                      step->err))
        return false;
    step->out->shape = all;
    for (size_t i = 1; i < step->layer->output_count; i++)
        im_step_set_output(step, i, step->in->type,
                           batch_first ? IM_SHAPE(batch, directions, hidden)
                                       : IM_SHAPE(directions, batch, hidden));
    step->layer->macs = im_dim_multiply(im_dim_multiply(im_shape_elements(&all), step->op->detail),
                                        im_dim_add(MAX(width, weights_width), hidden));
    return true;
}

static bool recurrent(struct im_step *step) {
    return unroll(step, 2);
}

static bool quantized_recurrent(struct im_step *step) {
    return unroll(step, 1);
}

/* After the bias come the lengths, the first states, the peepholes and scales. Of these, only the
 * peepholes are weights. */
enum { LENGTHS = 4, PEEPHOLES = 7 };
#define RECURRENT(names, rule, gates)                                                              \
    IM_OP(names, RECURRENT, rule, .detail = (gates),                                               \
          .settings = IM_INPUTS_FROM(LENGTHS) & ~IM_INPUT(PEEPHOLES))

// clang-format off
const struct im_op im_onnx_product_ops[] = {
    IM_OP("Einsum", MATMUL, im_op_einsum),
    IM_OP("Gemm com.microsoft::FusedGemm", MATMUL, gemm),
    IM_OP("MatMul com.microsoft::FusedMatMul com.microsoft::FusedMatMulActivation "
          "com.microsoft::GemmFastGelu com.microsoft::TransposeMatMul", MATMUL, matmul),
    IM_OP("GroupedMatMul", MATMUL, grouped_matmul, .settings = IM_INPUT(2)),
    IM_OP("MatMulInteger", MATMUL, matmul, .settings = IM_INPUTS_FROM(2), .type = IM_DTYPE_INT32),
    IM_OP("QLinearMatMul", MATMUL, quantized_matmul, .weights = IM_AT(3),
          .settings = IM_ONNX_SCALES),
    /* What is taken out of these settings is the bias. */
    IM_OP("com.microsoft::QGemm", MATMUL, quantized_gemm, .weights = IM_AT(3),
          .settings = IM_ONNX_SCALES & ~IM_INPUT(6)),
    IM_OP("com.microsoft::MatMulIntegerToFloat", MATMUL, scaled_matmul,
          .settings = IM_INPUTS_FROM(2) & ~IM_INPUT(6)),
    IM_OP("com.microsoft::MatMulNBits", MATMUL, packed_matmul,
          .settings = IM_INPUTS_FROM(2) & ~IM_INPUT(5)),
    IM_OP("com.microsoft::DynamicQuantizeMatMul", MATMUL, matmul,
          .settings = IM_INPUTS_FROM(2) & ~IM_INPUT(4)),
    IM_OP("com.microsoft::MatMulBnb4", MATMUL, packed_matmul, .settings = IM_INPUT(2)),
    RECURRENT("RNN", recurrent, 1),
    RECURRENT("GRU", recurrent, 3),
    RECURRENT("LSTM", recurrent, 4),
    RECURRENT("com.microsoft::DynamicQuantizeLSTM", quantized_recurrent, 4),
    {0},
};
// clang-format on
