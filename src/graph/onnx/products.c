/* Matrix products and recurrent layers. */
#include <string.h>

#include "graph/onnx/infer.h"

/* An operator's `detail` is the index of its second operand. */
enum { PLAIN = 1, QUANTIZED = 3 };

static bool multiply(const struct im_onnx_step *step, const struct im_shape *a,
                     const struct im_shape *b, bool transpose_b) {
    bool transpose_a = im_layer_integer(step->layer, "transA", 0);

    if (im_onnx_input(step, (size_t)step->detail)->constant && b->rank == 2)
        im_operation_new(step->graph, step->layer, IM_OPERATION_FULLY_CONNECTED)->output_channels =
            b->dims[!transpose_b];
    return im_shape_matmul(&step->out->shape, &step->layer->macs, a, transpose_a, b, transpose_b,
                           step->err);
}

/* ONNX Runtime folds a transposition that moves the first axis behind the batch axes. */
static struct im_shape operand(const struct im_onnx_step *step, int index, const char *moved) {
    const struct im_shape *shape = &im_onnx_input(step, (size_t)index)->shape;

    return im_layer_integer(step->layer, moved, 0) ? im_shape_move_axis(shape, 0, shape->rank - 2)
                                                   : *shape;
}

static bool matmul(const struct im_onnx_step *step) {
    struct im_shape a = operand(step, 0, "transBatchA");
    struct im_shape b = operand(step, step->detail, "transBatchB");

    return multiply(step, &a, &b, im_layer_integer(step->layer, "transB", 0));
}

static bool quantized_matmul(const struct im_onnx_step *step) {
    step->out->type = im_onnx_input(step, 7)->type;
    return matmul(step);
}

static bool scaled_matmul(const struct im_onnx_step *step) {
    step->out->type = im_onnx_input(step, 2)->type;
    return matmul(step);
}

/* Before operator set 29 both operands were matrices, but for old exporters that left the
 * flattening of the first one to the runtime. */
static bool gemm(const struct im_onnx_step *step) {
    struct im_shape a = step->in->shape, b = im_onnx_input(step, (size_t)step->detail)->shape;

    if (step->opset < 29 && a.rank < 0)
        a = im_shape_of_rank(2);
    if (step->opset < 7 && a.rank > 2)
        a = IM_SHAPE(a.dims[0], im_shape_product(&a, 1, a.rank));
    if (b.rank < 0)
        b = im_shape_of_rank(2);
    return multiply(step, &a, &b, im_layer_integer(step->layer, "transB", 0));
}

static bool quantized_gemm(const struct im_onnx_step *step) {
    step->out->type = im_onnx_has_input(step, 8) ? im_onnx_input(step, 8)->type : IM_DTYPE_FLOAT32;
    return gemm(step);
}

/* The weights are bytes that hold a K by N matrix in a few bits each. */
static bool packed_matmul(const struct im_onnx_step *step) {
    struct im_shape weights = IM_SHAPE(im_onnx_size(step, "K"), im_onnx_size(step, "N"));

    if (im_onnx_has_input(step, 1))
        step->layer->inputs[1]->packed_count = im_shape_elements(&weights);
    return multiply(step, &step->in->shape, &weights, !im_layer_integer(step->layer, "transB", 1));
}

/* Each row meets the matrices of the experts that are chosen for it. */
static bool grouped_matmul(const struct im_onnx_step *step) {
    int64_t width = im_onnx_input_dim(step, 1, im_layer_integer(step->layer, "transB", 0) ? 1 : 2);

    step->out->shape =
        IM_SHAPE(im_onnx_input_dim(step, 0, 0), im_onnx_input_dim(step, 2, 1), width);
    step->layer->macs =
        im_dim_multiply(im_shape_elements(&step->out->shape), im_onnx_input_dim(step, 0, 1));
    return true;
}

static bool einsum(const struct im_onnx_step *step) {
    im_shape_einsum(&step->out->shape, &step->layer->macs,
                    im_layer_text(step->layer, "equation", ""), step->layer->inputs,
                    step->layer->input_count);
    return true;
}

/* `detail` is the number of gates. The weights' last axis is the input's, unless transposed. */
static bool unroll(const struct im_onnx_step *step, int64_t weights_input_axis) {
    bool batch_first = im_layer_integer(step->layer, "layout", 0);
    bool both_ways = strcmp(im_layer_text(step->layer, "direction", ""), "bidirectional") == 0;
    int64_t steps = im_onnx_input_dim(step, 0, batch_first), directions = both_ways ? 2 : 1;
    int64_t batch = im_onnx_input_dim(step, 0, !batch_first), width = im_onnx_input_dim(step, 0, 2);
    int64_t weights_width = im_onnx_input_dim(step, 1, weights_input_axis);
    int64_t hidden =
        MAX(im_onnx_size(step, "hidden_size"), im_onnx_input_dim(step, 2, weights_input_axis));
    struct im_shape all = batch_first ? IM_SHAPE(batch, steps, directions, hidden)
                                      : IM_SHAPE(steps, directions, batch, hidden);

    if (!im_onnx_check_rank(step, 0, 3) ||
        !im_dim_check(width, weights_width, "the input's size differs from the weights'",
                      step->err))
        return false;
    step->out->shape = all;
    for (size_t i = 1; i < step->layer->output_count; i++)
        im_onnx_set_output(step, i, step->in->type,
                           batch_first ? IM_SHAPE(batch, directions, hidden)
                                       : IM_SHAPE(directions, batch, hidden));
    step->layer->macs = im_dim_multiply(im_dim_multiply(im_shape_elements(&all), step->detail),
                                        im_dim_add(MAX(width, weights_width), hidden));
    return true;
}

static bool recurrent(const struct im_onnx_step *step) {
    return unroll(step, 2);
}

static bool quantized_recurrent(const struct im_onnx_step *step) {
    return unroll(step, 1);
}

#define PRODUCT(op, function, steering)                                                            \
    { .name = (op), .rule = (function), .settings = (steering), .detail = PLAIN }
/* The lengths and the first states steer, and so do scales after the peepholes. */
#define RECURRENT(op, function, gates)                                                             \
    {                                                                                              \
        .name = (op), .rule = (function), .settings = IM_INPUTS_FROM(4) & ~IM_INPUT(7),            \
        .detail = (gates)                                                                          \
    }

const struct im_onnx_operator im_onnx_product_operators[] = {
    PRODUCT("Einsum", einsum, 0),
    PRODUCT("Gemm", gemm, 0),
    PRODUCT("GroupedMatMul", grouped_matmul, IM_INPUT(2)),
    PRODUCT("MatMul", matmul, 0),
    PRODUCT("com.microsoft::DynamicQuantizeMatMul", matmul, IM_INPUT(2) | IM_INPUT(3)),
    PRODUCT("com.microsoft::FusedGemm", gemm, 0),
    PRODUCT("com.microsoft::FusedMatMul", matmul, 0),
    PRODUCT("com.microsoft::FusedMatMulActivation", matmul, 0),
    PRODUCT("com.microsoft::GemmFastGelu", matmul, 0),
    PRODUCT("com.microsoft::MatMulBnb4", packed_matmul, IM_INPUT(2)),
    PRODUCT("com.microsoft::MatMulIntegerToFloat", scaled_matmul, IM_INPUTS_FROM(2) & ~IM_INPUT(6)),
    PRODUCT("com.microsoft::MatMulNBits", packed_matmul, IM_INPUTS_FROM(2) & ~IM_INPUT(5)),
    PRODUCT("com.microsoft::TransposeMatMul", matmul, 0),
    {.name = "MatMulInteger",
     .rule = matmul,
     .settings = IM_INPUTS_FROM(2),
     .detail = PLAIN,
     .type = IM_DTYPE_INT32},
    {.name = "QLinearMatMul",
     .rule = quantized_matmul,
     .settings = ~(IM_INPUT(0) | IM_INPUT(3)),
     .detail = QUANTIZED},
    {.name = "com.microsoft::QGemm",
     .rule = quantized_gemm,
     .settings = ~(IM_INPUT(0) | IM_INPUT(3) | IM_INPUT(6)),
     .detail = QUANTIZED},
    RECURRENT("RNN", recurrent, 1),
    RECURRENT("GRU", recurrent, 3),
    RECURRENT("LSTM", recurrent, 4),
    RECURRENT("com.microsoft::DynamicQuantizeLSTM", quantized_recurrent, 4),
    {0},
};
