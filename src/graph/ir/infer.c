#include <string.h>

#include "graph/ir/ir.h"
#include "graph/ir/rules.h"

static bool input(struct im_step *step) {
    im_step_operation(step, IM_OPERATION_INPUT);
    return true;
}

static bool output(struct im_step *step) {
    im_step_operation(step, IM_OPERATION_OUTPUT);
    return true;
}

static bool clamp(struct im_step *step) {
    if (im_layer_real(step->layer, "min", 1) == 0 && im_layer_real(step->layer, "max", 0) == 6)
        im_step_operation(step, IM_OPERATION_ACTIVATION)->variant = "RELU6";
    return im_op_unary(step);
}

/* Quantized weights are unpacked as (Convert(weights) - zero point) * scale. */
static bool is_quantized_weight(const struct im_tensor *tensor) {
    const struct im_layer *maker = tensor->constant ? tensor->producer : NULL;

    if (maker && strcmp(maker->op, "Subtract") == 0 && maker->input_count == 2)
        maker = maker->inputs[0]->producer;
    return maker && strcmp(maker->op, "Convert") == 0 && maker->input_count == 1 &&
           im_dtype_bits(maker->inputs[0]->type) <= 8;
}

static bool arithmetic(struct im_step *step) {
    if (is_quantized_weight(step->in) && im_step_input(step, 1)->constant)
        step->layer->setting_inputs |= 2;
    if (!im_step_says(step, "auto_broadcast", "pdpd"))
        return im_op_elementwise(step);
    step->out->shape = step->in->shape;
    return true;
}

static bool divide(struct im_step *step) {
    bool floors =
        im_dtype_is_integer(step->in->type) && im_layer_integer(step->layer, "m_pythondiv", 1);

    return im_rule_elementwise(step->out, floors ? IM_FLOOR_DIVIDE : IM_DIVIDE, step->in,
                               im_step_input(step, 1), step->err);
}

/* When OpenVINO changes an input's shape, it frees a fixed flattening to follow. */
static bool reshape(struct im_step *step) {
    struct im_list target = im_step_list(step, 0);
    const struct im_layer *next = step->out->consumer_count == 1 ? step->out->consumers[0] : NULL;
    bool feeds_matmul = next && strcmp(next->op, "MatMul") == 0 && next->inputs[0] == step->out &&
                        !im_layer_integer(next, "transpose_a", 0);

    if (im_op_reshape(step))
        return true;
    if (target.count != 1 && !(target.count == 2 && feeds_matmul))
        return false;
    *step->err = (struct im_error){0};
    target.items[0] = -1;
    if (feeds_matmul && target.count == 2)
        target.items[1] = im_shape_dim(&im_layer_input(next, next->input_count - 1)->shape,
                                       im_layer_integer(next, "transpose_b", 0) ? -1 : -2);
    return im_rule_reshape(step->out, step->in, &target, false, step->err);
}

static bool broadcast(struct im_step *step) {
    struct im_list target = im_step_list(step, 0);

    if (im_step_says(step, "mode", "bidirectional"))
        return im_op_expand(step);
    step->out->shape = im_list_to_shape(&target);
    if (im_values_count(step->in) == 1)
        im_values_fill(step->out, im_value_at(step->in, 0));
    return true;
}

static bool slice(struct im_step *step) {
    struct im_list starts = im_step_list(step, 0), ends = im_step_list(step, 1);
    struct im_list steps = im_step_list(step, 2), axes = im_step_list(step, 3);

    return im_rule_slice(step->out, step->in, &starts, &ends, &axes, &steps, step->err);
}

static bool pad(struct im_step *step) {
    struct im_list before = im_step_list(step, 0), after = im_step_list(step, 1);

    step->out->shape = im_shape_pad(&step->in->shape, &before, &after);
    return true;
}

/* Version 5 merges several batch dimensions into one, and version 8 does not. */
static bool gather_nd(struct im_step *step) {
    return im_step_item(step, 1) > 1 || im_op_gather_nd(step);
}

/* The states come after the data, and two matrices before the bias. */
static bool recurrent(struct im_step *step) {
    bool is_sequence = g_str_has_suffix(step->layer->op, "Sequence");
    size_t first = (size_t)im_step_item(step, 0);
    const struct im_shape *hidden_weights = &im_step_input(step, first + 1)->shape;
    struct im_shape state =
        IM_SHAPE(im_shape_dim(&step->in->shape, 0), im_shape_dim(hidden_weights, -1));

    im_step_ignore_states(step, first);
    step->layer->macs = im_recurrent_macs(
        step->in, im_dim_add(im_shape_elements(&im_step_input(step, first)->shape),
                             im_shape_elements(hidden_weights)));
    if (is_sequence)
        state = im_shape_inserting(state, 1, im_shape_dim(hidden_weights, 0));
    im_step_shape_outputs(step, state);
    if (is_sequence)
        step->out->shape = im_shape_inserting(state, 2, im_shape_dim(&step->in->shape, 1));
    return true;
}

/* Version 1 takes the data third, after two vectors. */
static bool batch_norm(struct im_step *step) {
    step->out->shape = im_step_input(step, step->in->shape.rank == 1 ? 2 : 0)->shape;
    return true;
}

static bool grid_sample(struct im_step *step) {
    const struct im_shape *in = &step->in->shape, *grid = &im_step_input(step, 1)->shape;

    step->out->shape = IM_SHAPE(im_shape_dim(in, 0), im_shape_dim(in, 1), im_shape_dim(grid, 1),
                                im_shape_dim(grid, 2));
    return true;
}

static bool detection_output(struct im_step *step) {
    int64_t kept = im_layer_integer(step->layer, "keep_top_k", 0);
    int64_t boxes =
        im_dim_multiply(im_shape_dim(&step->in->shape, 0), kept > 0 ? kept : IM_UNKNOWN);

    step->out->shape = IM_SHAPE(1, 1, boxes, 7);
    return true;
}

static bool swap_batch_and_space(struct im_step *step) {
    struct im_list blocks = im_step_list(step, 0);
    struct im_list before = im_step_list(step, 1), after = im_step_list(step, 2);

    step->out->shape = im_shape_swap_batch(&step->in->shape, &blocks, &before, &after,
                                           g_str_has_prefix(step->layer->op, "Batch"));
    return true;
}

#define REDUCE "1 keep_dims=0"

// clang-format off
static const struct im_op ops[] = {
    {"Parameter Input", input, NULL, 0},
    {"Result Output", output, NULL, 0},
    {"Const Constant", im_op_constant, NULL, 0},
    {"Identity", im_op_identity, NULL, 0},

    {"Convolution GroupConvolution BinaryConvolution", im_ir_convolution, "*1", 0},
    {"DeformableConvolution", im_ir_convolution, "*2", 0},
    {"ConvolutionBackpropData GroupConvolutionBackpropData", im_ir_deconvolution, "*1 2", 0},
    {"MatMul", im_op_matmul, "transpose_a transpose_b", 0},
    {"Einsum", im_op_einsum, NULL, 0},
    {"ScaledDotProductAttention", im_op_attention, "*0 *1 *2", 0},
    {"GRUCell RNNCell", recurrent, "=2", 0},
    {"LSTMCell GRUSequence RNNSequence", recurrent, "=3", 0},
    {"LSTMSequence", recurrent, "=4", 0},
    {"If", im_ir_if, NULL, 0},
    {"Loop", im_ir_loop, "+0 +1", 0},
    {"TensorIterator", im_ir_loop, NULL, 0},

    {"MaxPool", im_ir_pool, "MAX", 0},
    {"AvgPool", im_ir_pool, "AVG", 0},
    {"AdaptiveAvgPool AdaptiveMaxPool", im_ir_adaptive_pool, "1", 0},
    {"LRN", im_ir_lrn, "1", 0},
    {"Interpolate", im_ir_interpolate, "1 2 3", 0},
    {"SoftMax Softmax", im_op_softmax, "=1", 0},
    {"ReLU Relu", im_op_activation, "RELU", 0},
    {"Sigmoid", im_op_activation, "LOGISTIC", 0},
    {"Tanh", im_op_activation, "TANH", 0},
    {"PReLU PRelu", im_op_activation, "PRELU", 0},
    {"Elu", im_op_activation, "ELU", 0},
    {"Selu", im_op_activation, "SELU", 0},
    {"Gelu", im_op_activation, "GELU", 0},
    {"HSwish", im_op_activation, "HARD_SWISH", 0},
    {"HSigmoid HardSigmoid", im_op_activation, "HARD_SIGMOID", 0},
    {"Swish", im_op_activation, "SWISH", 0},
    {"Mish", im_op_activation, "MISH", 0},
    {"SoftPlus", im_op_activation, "SOFT_RELU", 0},
    {"SoftSign", im_op_activation, "SOFTSIGN", 0},
    {"Clamp", clamp, NULL, 0},

    {"Add", im_op_elementwise, NULL, IM_ADD},
    {"Subtract", arithmetic, NULL, IM_SUBTRACT},
    {"Multiply", arithmetic, NULL, IM_MULTIPLY},
    {"Divide", divide, NULL, 0},
    {"Mod", im_op_elementwise, NULL, IM_REMAINDER},
    {"FloorMod", im_op_elementwise, NULL, IM_FLOOR_MODULO},
    {"Power", im_op_elementwise, NULL, IM_POWER},
    {"Minimum", im_op_elementwise, NULL, IM_MINIMUM},
    {"Maximum", im_op_elementwise, NULL, IM_MAXIMUM},
    {"Equal", im_op_elementwise, NULL, IM_EQUAL},
    {"NotEqual", im_op_elementwise, NULL, IM_NOT_EQUAL},
    {"Less", im_op_elementwise, NULL, IM_LESS},
    {"LessEqual", im_op_elementwise, NULL, IM_LESS_OR_EQUAL},
    {"Greater", im_op_elementwise, NULL, IM_GREATER},
    {"GreaterEqual", im_op_elementwise, NULL, IM_GREATER_OR_EQUAL},
    {"LogicalAnd", im_op_elementwise, NULL, IM_AND},
    {"LogicalOr", im_op_elementwise, NULL, IM_OR},
    {"LogicalXor Xor", im_op_elementwise, NULL, IM_XOR},
    {"SquaredDifference BitwiseAnd BitwiseOr BitwiseXor BitwiseLeftShift BitwiseRightShift",
     im_op_elementwise, NULL, 0},
    {"Select", im_op_select, "+0 *1 *2", 0},
    {"Convert", im_op_unary, NULL, IM_COPY},
    {"ConvertLike", im_op_unary, "1", IM_COPY},
    {"LogicalNot", im_op_unary, NULL, IM_NOT},
    {"Negative", im_op_unary, NULL, IM_NEGATE},
    {"Abs", im_op_unary, NULL, IM_ABSOLUTE},
    {"Floor", im_op_unary, NULL, IM_FLOOR},
    {"Ceiling", im_op_unary, NULL, IM_CEILING},
    {"Sqrt", im_op_unary, NULL, IM_SQUARE_ROOT},
    {"Acos Acosh Asin Asinh Atan Atanh Cos Cosh Sin Sinh Tan Erf Exp Log Round Sign IsNaN IsInf "
     "IsFinite BitwiseNot LogSoftmax GRN ShuffleChannels GroupNormalization Assign Inverse",
     im_op_unary, NULL, 0},
    {"MVN NormalizeL2 CumSum Reverse ReverseSequence Roll FakeQuantize FakeConvert", im_op_unary,
     "1 2 3 4", 0},
    {"ScatterUpdate ScatterNDUpdate ScatterElementsUpdate", im_op_unary, "+1 3", 0},
    {"SliceScatter", im_op_unary, "2 3 4 5", 0},

    {"ShapeOf", im_op_shape, NULL, 0},
    {"Reshape", reshape, "1 special_zero", 0},
    {"Squeeze", im_op_squeeze, "1", 0},
    {"Unsqueeze", im_op_unsqueeze, "1", 0},
    {"Transpose", im_op_transpose, "1", 0},
    {"Concat", im_op_concat, "axis", 0},
    {"Split", im_op_split, "1", 0},
    {"VariadicSplit", im_op_split, "1 2", 0},
    {"Slice", slice, "1 2 3 4", 0},
    {"StridedSlice", im_op_strided_slice,
     "1 2 3 begin_mask end_mask shrink_axis_mask new_axis_mask ellipsis_mask", 0},
    {"Gather", im_op_gather, "+1 2 batch_dims=0", 0},
    {"GatherND", gather_nd, "+1 batch_dims=0", 0},
    {"GatherElements", im_op_like, "+1", 0},
    {"Broadcast", broadcast, "1 2", 0},
    {"Tile", im_op_tile, "1", 0},
    {"Pad", pad, "1 2 3", 0},
    {"Range", im_op_range, "0 1 2", 0},
    {"RandomUniform", im_op_fill, "0", 0},
    {"TopK", im_op_top_k, "1 axis", 0},
    {"OneHot", im_op_one_hot, "1 axis", 0},
    {"DepthToSpace", im_ir_shuffle_blocks, "block_size=1 =1", 0},
    {"SpaceToDepth", im_ir_shuffle_blocks, "block_size=1 =0", 0},
    {"BatchToSpace SpaceToBatch", swap_batch_and_space, "1 2 3", 0},
    {"ReduceSum", im_op_reduce, REDUCE, IM_ADD},
    {"ReduceProd", im_op_reduce, REDUCE, IM_MULTIPLY},
    {"ReduceMin", im_op_reduce, REDUCE, IM_MINIMUM},
    {"ReduceMax", im_op_reduce, REDUCE, IM_MAXIMUM},
    {"ReduceLogicalAnd", im_op_reduce, REDUCE, IM_AND},
    {"ReduceLogicalOr", im_op_reduce, REDUCE, IM_OR},
    {"ReduceMean ReduceL1 ReduceL2", im_op_reduce, REDUCE, 0},
    {"BatchNormInference", batch_norm, NULL, 0},
    {"GridSample", grid_sample, NULL, 0},
    {"DetectionOutput", detection_output, "2", 0},
    {"PriorBox PriorBoxClustered", im_op_stated, "0 1", 0},
    {"DFT IDFT RDFT IRDFT Eye", im_op_stated, "1 2 3", 0},
    {"NonMaxSuppression NMSRotated", im_op_stated, "2 3 4 5", 0},
    {"Bucketize CTCGreedyDecoder CTCGreedyDecoderSeqLen CTCLoss Col2Im "
     "ConvertPromoteTypes DeformablePSROIPooling EmbeddingBagOffsets EmbeddingBagOffsetsSum "
     "EmbeddingBagPacked EmbeddingBagPackedSum EmbeddingSegmentsSum "
     "ExperimentalDetectronDetectionOutput ExperimentalDetectronGenerateProposalsSingleImage "
     "ExperimentalDetectronPriorGridGenerator ExperimentalDetectronROIFeatureExtractor "
     "ExperimentalDetectronTopKROIs ExtractImagePatches GatherTree GenerateProposals "
     "I420toBGR I420toRGB ISTFT MatrixNms MulticlassNms Multinomial NV12toBGR NV12toRGB NonZero "
     "PSROIPooling Proposal ROIAlign ROIAlignRotated ROIPooling ReadValue RegionYolo ReorgYolo "
     "STFT SearchSorted SegmentMax SparseFillEmptyRows StringTensorPack StringTensorUnpack Unique",
     im_op_stated, NULL, 0},
    {0},
};
// clang-format on

bool im_ir_infer(struct im_graph *graph, struct im_error *err) {
    static const struct im_dialect dialect = {.ops = ops};

    return im_pass_infer(&dialect, graph, err);
}
