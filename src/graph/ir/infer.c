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
        step->layer->setting_inputs |= IM_INPUT(1);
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
    struct im_list target = im_step_list(step, step->op->sizes);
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
    struct im_list target = im_step_list(step, step->op->sizes);

    if (im_step_says(step, "mode", "bidirectional"))
        return im_op_expand(step);
    step->out->shape = im_list_to_shape(&target);
    if (im_values_count(step->in) == 1)
        im_values_fill(step->out, im_value_at(step->in, 0));
    return true;
}

static bool pad(struct im_step *step) {
    struct im_list before = im_step_list(step, IM_AT(1)), after = im_step_list(step, IM_AT(2));

    step->out->shape = im_shape_pad(&step->in->shape, &before, &after);
    return true;
}

/* Version 5 merges several batch dimensions into one, and version 8 does not. */
static bool gather_nd(struct im_step *step) {
    return im_step_item(step, step->op->batch_dims) > 1 || im_op_gather_nd(step);
}

/* The inputs are the data, the first states, `weights` for the data, those for the state, a bias.
 */
static bool recurrent(struct im_step *step) {
    bool is_sequence = g_str_has_suffix(step->layer->op, "Sequence");
    size_t first = step->op->weights->input;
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
    struct im_list blocks = im_step_list(step, IM_AT(1));
    struct im_list before = im_step_list(step, IM_AT(2)), after = im_step_list(step, IM_AT(3));

    step->out->shape = im_shape_swap_batch(&step->in->shape, &blocks, &before, &after,
                                           step->op->detail == IM_TO_SPACE);
    return true;
}

#define REDUCE(names, computes)                                                                    \
    IM_OP(names, REDUCE, im_op_reduce, .axes = IM_AT(1), .keep_dims = IM_NAMED("keep_dims"),       \
          .arithmetic = (computes))

// clang-format off
static const struct im_op ops[] = {
    IM_OP("Parameter Input", PORT, input),
    IM_OP("Result Output", PORT, output),
    IM_OP("Const Constant", PORT, im_op_constant),
    IM_OP("Identity", IDENTITY, im_op_identity),

    IM_OP("Convolution GroupConvolution BinaryConvolution", CONVOLUTION, im_ir_convolution,
          .weights = IM_AT(1)),
    IM_OP("DeformableConvolution", CONVOLUTION, im_ir_convolution, .weights = IM_AT(2)),
    IM_OP("ConvolutionBackpropData GroupConvolutionBackpropData", CONVOLUTION, im_ir_deconvolution,
          .weights = IM_AT(1), .sizes = IM_AT(2)),
    IM_OP("MatMul", MATMUL, im_op_matmul, .transpose_a = IM_NAMED("transpose_a"),
          .transpose_b = IM_NAMED("transpose_b")),
    IM_OP("Einsum", MATMUL, im_op_einsum),
    IM_OP("ScaledDotProductAttention", ATTENTION, im_op_attention),
    IM_OP("GRUCell RNNCell", RECURRENT, recurrent, .weights = IM_AT(2)),
    IM_OP("LSTMCell GRUSequence RNNSequence", RECURRENT, recurrent, .weights = IM_AT(3)),
    IM_OP("LSTMSequence", RECURRENT, recurrent, .weights = IM_AT(4)),
    IM_OP("If", BRANCH, im_ir_if),
    IM_OP("Loop", LOOP, im_ir_loop, .detail = IM_IR_COUNTED,
          .integer_settings = IM_INPUT(0) | IM_INPUT(1)),
    IM_OP("TensorIterator", LOOP, im_ir_loop),

    IM_OP("MaxPool", POOL, im_ir_pool, .variant = "MAX"),
    IM_OP("AvgPool", POOL, im_ir_pool, .variant = "AVG"),
    IM_OP("AdaptiveAvgPool AdaptiveMaxPool", POOL, im_ir_adaptive_pool, .sizes = IM_AT(1)),
    IM_OP("LRN", NORMALIZE, im_ir_lrn, .axes = IM_AT(1)),
    IM_OP("BatchNormInference", NORMALIZE, batch_norm),
    IM_OP("GRN GroupNormalization", NORMALIZE, im_op_same_shape),
    IM_OP("MVN NormalizeL2", NORMALIZE, im_op_same_shape, .axes = IM_AT(1)),
    IM_OP("Interpolate", RESIZE, im_ir_interpolate, .settings = IM_INPUTS_FROM(1)),
    IM_OP("SoftMax Softmax", SOFTMAX, im_op_softmax),
    IM_OP("LogSoftmax", SOFTMAX, im_op_same_shape),
    IM_ACTIVATION("ReLU Relu", "RELU"),
    IM_ACTIVATION("Sigmoid", "LOGISTIC"),
    IM_ACTIVATION("Tanh", "TANH"),
    IM_ACTIVATION("PReLU PRelu", "PRELU"),
    IM_ACTIVATION("Elu", "ELU"),
    IM_ACTIVATION("Selu", "SELU"),
    IM_ACTIVATION("Gelu", "GELU"),
    IM_ACTIVATION("HSwish", "HARD_SWISH"),
    IM_ACTIVATION("HSigmoid HardSigmoid", "HARD_SIGMOID"),
    IM_ACTIVATION("Swish", "SWISH"),
    IM_ACTIVATION("Mish", "MISH"),
    IM_ACTIVATION("SoftPlus", "SOFT_RELU"),
    IM_ACTIVATION("SoftSign", "SOFTSIGN"),
    IM_OP("Clamp", ELEMENTWISE, clamp),

    IM_ARITHMETIC("Add", im_op_elementwise, IM_ADD),
    IM_ARITHMETIC("Subtract", arithmetic, IM_SUBTRACT),
    IM_ARITHMETIC("Multiply", arithmetic, IM_MULTIPLY),
    IM_ARITHMETIC("Mod", im_op_elementwise, IM_REMAINDER),
    IM_ARITHMETIC("FloorMod", im_op_elementwise, IM_FLOOR_MODULO),
    IM_ARITHMETIC("Power", im_op_elementwise, IM_POWER),
    IM_ARITHMETIC("Minimum", im_op_elementwise, IM_MINIMUM),
    IM_ARITHMETIC("Maximum", im_op_elementwise, IM_MAXIMUM),
    IM_ARITHMETIC("Equal", im_op_elementwise, IM_EQUAL),
    IM_ARITHMETIC("NotEqual", im_op_elementwise, IM_NOT_EQUAL),
    IM_ARITHMETIC("Less", im_op_elementwise, IM_LESS),
    IM_ARITHMETIC("LessEqual", im_op_elementwise, IM_LESS_OR_EQUAL),
    IM_ARITHMETIC("Greater", im_op_elementwise, IM_GREATER),
    IM_ARITHMETIC("GreaterEqual", im_op_elementwise, IM_GREATER_OR_EQUAL),
    IM_ARITHMETIC("LogicalAnd", im_op_elementwise, IM_AND),
    IM_ARITHMETIC("LogicalOr", im_op_elementwise, IM_OR),
    IM_ARITHMETIC("LogicalXor Xor", im_op_elementwise, IM_XOR),
    IM_ARITHMETIC("LogicalNot", im_op_unary, IM_NOT),
    IM_ARITHMETIC("Negative", im_op_unary, IM_NEGATE),
    IM_ARITHMETIC("Abs", im_op_unary, IM_ABSOLUTE),
    IM_ARITHMETIC("Floor", im_op_unary, IM_FLOOR),
    IM_ARITHMETIC("Ceiling", im_op_unary, IM_CEILING),
    IM_ARITHMETIC("Sqrt", im_op_unary, IM_SQUARE_ROOT),
    IM_ARITHMETIC("Divide", divide, IM_DIVIDE),
    IM_OP("SquaredDifference BitwiseAnd BitwiseOr BitwiseXor BitwiseLeftShift BitwiseRightShift",
          ELEMENTWISE, im_op_elementwise),
    IM_OP("Acos Acosh Asin Asinh Atan Atanh Cos Cosh Sin Sinh Tan Erf Exp Log Round Sign IsNaN "
          "IsInf IsFinite BitwiseNot", ELEMENTWISE, im_op_same_shape),
    IM_OP("Select", SELECT, im_op_select, .integer_settings = IM_INPUT(0)),
    IM_OP("Convert ConvertLike", CAST, im_op_unary, .arithmetic = IM_COPY, .settings = IM_INPUT(1)),
    IM_OP("FakeQuantize FakeConvert", QUANTIZE, im_op_same_shape, .settings = IM_INPUTS_FROM(1)),
    IM_OP("ShuffleChannels Assign Inverse", OTHER, im_op_same_shape),
    IM_OP("CumSum Reverse ReverseSequence Roll", OTHER, im_op_same_shape,
          .settings = IM_INPUTS_FROM(1)),
    IM_OP("ScatterUpdate ScatterElementsUpdate", SCATTER, im_op_same_shape, .indices = IM_AT(1),
          .axis = IM_AT(3)),
    IM_OP("ScatterNDUpdate", SCATTER_ND, im_op_same_shape, .indices = IM_AT(1)),
    IM_OP("SliceScatter", OTHER, im_op_same_shape, .settings = IM_INPUTS_FROM(2)),

    IM_OP("ShapeOf", SHAPE, im_op_shape),
    IM_OP("Reshape", RESHAPE, reshape, .sizes = IM_AT(1), .zero_copies = IM_NAMED("special_zero")),
    IM_OP("Squeeze", RESHAPE, im_op_squeeze, .axes = IM_AT(1)),
    IM_OP("Unsqueeze", RESHAPE, im_op_unsqueeze, .axes = IM_AT(1)),
    IM_OP("Transpose", TRANSPOSE, im_op_transpose, .axes = IM_AT(1)),
    IM_OP("Concat", CONCAT, im_op_concat, .axis = IM_NAMED("axis")),
    IM_OP("Split VariadicSplit", SPLIT, im_op_split, .axis = IM_AT(1), .sizes = IM_AT(2)),
    IM_OP("Slice", SLICE, im_op_slice, .starts = IM_AT(1), .ends = IM_AT(2), .steps = IM_AT(3),
          .axes = IM_AT(4)),
    IM_OP("StridedSlice", SLICE, im_op_strided_slice, .starts = IM_AT(1), .ends = IM_AT(2),
          .steps = IM_AT(3), .masks = &im_tensorflow_masks),
    IM_OP("Gather", GATHER, im_op_gather, .indices = IM_AT(1), .axis = IM_AT(2),
          .batch_dims = IM_NAMED("batch_dims")),
    IM_OP("GatherND", GATHER_ND, gather_nd, .indices = IM_AT(1),
          .batch_dims = IM_NAMED("batch_dims")),
    IM_OP("GatherElements", GATHER, im_op_same_shape, .indices = IM_AT(1), .data = IM_AT(1)),
    IM_OP("EmbeddingBagOffsets EmbeddingBagOffsetsSum EmbeddingBagPacked EmbeddingBagPackedSum "
          "EmbeddingSegmentsSum", EMBEDDING, im_op_stated),
    IM_OP("Broadcast", EXPAND, broadcast, .sizes = IM_AT(1), .axes = IM_AT(2)),
    IM_OP("Tile", EXPAND, im_op_tile, .sizes = IM_AT(1)),
    IM_OP("Pad", PAD, pad, .settings = IM_INPUTS_FROM(1)),
    IM_OP("Range", RANGE, im_op_range, .starts = IM_AT(0), .ends = IM_AT(1), .steps = IM_AT(2)),
    IM_OP("RandomUniform", FILL, im_op_fill, .sizes = IM_AT(0)),
    IM_OP("TopK", TOP_K, im_op_top_k, .sizes = IM_AT(1), .axis = IM_NAMED("axis")),
    IM_OP("OneHot", ONE_HOT, im_op_one_hot, .sizes = IM_AT(1), .axis = IM_NAMED("axis")),
    IM_OP("DepthToSpace", OTHER, im_ir_shuffle_blocks, .detail = IM_TO_SPACE),
    IM_OP("SpaceToDepth", OTHER, im_ir_shuffle_blocks, .detail = IM_FROM_SPACE),
    IM_OP("BatchToSpace", OTHER, swap_batch_and_space, .settings = IM_INPUTS_FROM(1),
          .detail = IM_TO_SPACE),
    IM_OP("SpaceToBatch", OTHER, swap_batch_and_space, .settings = IM_INPUTS_FROM(1),
          .detail = IM_FROM_SPACE),
    REDUCE("ReduceSum", IM_ADD),
    REDUCE("ReduceProd", IM_MULTIPLY),
    REDUCE("ReduceMin", IM_MINIMUM),
    REDUCE("ReduceMax", IM_MAXIMUM),
    REDUCE("ReduceLogicalAnd", IM_AND),
    REDUCE("ReduceLogicalOr", IM_OR),
    REDUCE("ReduceMean ReduceL1 ReduceL2", IM_ARITHMETIC_NONE),
    IM_OP("GridSample", OTHER, grid_sample),
    IM_OP("DetectionOutput", OTHER, detection_output, .settings = IM_INPUT(2)),
    IM_OP("PriorBox PriorBoxClustered", OTHER, im_op_stated, .settings = IM_INPUTS_FROM(0)),
    IM_OP("DFT IDFT RDFT IRDFT Eye", OTHER, im_op_stated, .settings = IM_INPUTS_FROM(1)),
    IM_OP("NonMaxSuppression NMSRotated", OTHER, im_op_stated, .settings = IM_INPUTS_FROM(2)),
    IM_OP("Bucketize CTCGreedyDecoder CTCGreedyDecoderSeqLen CTCLoss Col2Im ConvertPromoteTypes "
          "DeformablePSROIPooling ExperimentalDetectronDetectionOutput "
          "ExperimentalDetectronGenerateProposalsSingleImage "
          "ExperimentalDetectronPriorGridGenerator ExperimentalDetectronROIFeatureExtractor "
          "ExperimentalDetectronTopKROIs ExtractImagePatches GatherTree GenerateProposals "
          "I420toBGR I420toRGB ISTFT MatrixNms MulticlassNms Multinomial NV12toBGR NV12toRGB "
          "NonZero PSROIPooling Proposal ROIAlign ROIAlignRotated ROIPooling ReadValue RegionYolo "
          "ReorgYolo STFT SearchSorted SegmentMax SparseFillEmptyRows StringTensorPack "
          "StringTensorUnpack Unique", OTHER, im_op_stated),
    {0},
};
// clang-format on

const struct im_dialect im_ir_dialect = {.tables = IM_TABLES(ops)};

bool im_ir_infer(struct im_graph *graph, struct im_error *err) {
    return im_pass_infer(&im_ir_dialect, graph, err);
}
