#include <string.h>

#include "graph/pass/bodies.h"
#include "graph/pass/ops.h"
#include "graph/tflite/tflite.h"

static struct im_slide read_window(const struct im_step *step, enum im_operation_kind kind,
                                   int rank) {
    static const char *const strides[] = {"stride_d", "stride_h", "stride_w"};
    static const char *const dilations[] = {"dilation_d_factor", "dilation_h_factor",
                                            "dilation_w_factor"};
    struct im_operation *window = im_step_operation(step, kind);

    window->spatial_rank = rank;
    for (int i = 0; i < rank; i++) {
        window->strides[i] = im_layer_integer(step->layer, strides[3 - rank + i], IM_UNKNOWN);
        window->dilations[i] = im_layer_integer(step->layer, dilations[3 - rank + i], 1);
    }
    return (struct im_slide){
        .window = window,
        .padding =
            im_step_says(step, "padding", "SAME") ? IM_PADDING_SAME_UPPER : IM_PADDING_EXPLICIT,
        .data = step->in,
        .channels_last = true,
    };
}

/* The `detail` of a convolution: its weights' axes are Outputs, Inputs, Depth, Height and Width. */
enum { OHWI, IHWO, DHWIO, DHWOI };

static struct im_slide read_convolution(const struct im_step *step, enum im_operation_kind kind) {
    static const struct weight_axes {
        int outputs, inputs, first_spatial, spatial_rank;
    } layouts[] = {
        [OHWI] = {.outputs = 0, .inputs = 3, .first_spatial = 1, .spatial_rank = 2},
        [IHWO] = {.outputs = 3, .inputs = 0, .first_spatial = 1, .spatial_rank = 2},
        [DHWIO] = {.outputs = 4, .inputs = 3, .first_spatial = 0, .spatial_rank = 3},
        [DHWOI] = {.outputs = 3, .inputs = 4, .first_spatial = 0, .spatial_rank = 3},
    };
    const struct weight_axes *axes = &layouts[step->op->detail];
    struct im_slide slide = read_window(step, kind, axes->spatial_rank);

    for (int i = 0; i < axes->spatial_rank; i++)
        slide.window->kernel[i] = im_step_input_dim(step, 1, axes->first_spatial + i);
    slide.window->output_channels = im_step_input_dim(step, 1, axes->outputs);
    slide.group_inputs = im_step_input_dim(step, 1, axes->inputs);
    return slide;
}

/* Groups are not stated: they follow from the channels. */
static bool convolution(struct im_step *step) {
    struct im_slide slide = read_convolution(step, IM_OPERATION_CONVOLUTION);
    int64_t groups = im_dim_divide(im_shape_dim(&step->in->shape, -1), slide.group_inputs);

    slide.window->groups = groups == 0 || slide.window->output_channels % groups != 0 ? 1 : groups;
    return im_step_slide(step, &slide);
}

static bool deconvolution(struct im_step *step) {
    struct im_slide slide = read_convolution(step, IM_OPERATION_DECONVOLUTION);
    struct im_list shape = im_step_list(step, step->op->sizes);
    int64_t wanted[IM_MAX_SPATIAL_RANK] = {IM_UNKNOWN, IM_UNKNOWN, IM_UNKNOWN};

    im_window_read(slide.window, wanted, &shape, 1, 1);
    slide.data = im_step_input(step, 2);
    slide.wanted = wanted;
    slide.padding = IM_PADDING_SAME_UPPER;
    return im_step_slide(step, &slide);
}

/* MediaPipe's own, whose strides are in a C struct. */
static bool custom_deconvolution(struct im_step *step) {
    step->layer->macs = im_convolution_macs(&step->in->shape, im_shape_dim(&step->in->shape, -1),
                                            &im_step_input(step, 1)->shape);
    return true;
}

static bool pool(struct im_step *step) {
    struct im_slide slide = read_window(step, IM_OPERATION_POOLING, 2);

    slide.window->kernel[0] = im_layer_integer(step->layer, "filter_height", IM_UNKNOWN);
    slide.window->kernel[1] = im_layer_integer(step->layer, "filter_width", IM_UNKNOWN);
    return im_step_slide(step, &slide);
}

static bool fully_connected(struct im_step *step) {
    const struct im_shape *weights = &im_step_input(step, 1)->shape;
    int64_t inputs = im_shape_dim(weights, 1);
    struct im_tensor rows = {.name = "", .graph = step->graph};

    if (im_layer_integer(step->layer, "keep_num_dims", 0))
        return im_step_dense(step, inputs, im_shape_dim(weights, 0));
    if (!im_rule_reshape(&rows, step->in, &IM_LIST(-1, inputs < 0 ? IM_UNKNOWN_ITEM : inputs),
                         false, step->err))
        return false;

    struct im_step flattened = *step;
    flattened.in = &rows;
    return im_step_dense(&flattened, inputs, im_shape_dim(weights, 0));
}

/* The `detail` of a recurrent layer. */
enum { LSTM, TWO_WAY_LSTM, RNN, TWO_WAY_RNN };

#define INPUTS(first, last) ((UINT64_C(2) << (last)) - (UINT64_C(1) << (first)))

/* The output's last size is that of `weights` along `axis`. */
static bool recurrent(struct im_step *step) {
    /* The inputs that are multiplied: for an LSTM, eight gate matrices and a projection. A layer
     * that goes both ways has them twice, and then those for its auxiliary input. */
    static const uint64_t matrices[] = {
        [LSTM] = INPUTS(1, 8) | INPUTS(16, 16),
        [TWO_WAY_LSTM] =
            INPUTS(1, 8) | INPUTS(16, 16) | INPUTS(18, 25) | INPUTS(33, 33) | INPUTS(40, 47),
        [RNN] = INPUTS(1, 2),
        [TWO_WAY_RNN] = INPUTS(1, 2) | INPUTS(5, 6) | INPUTS(10, 11),
    };
    bool is_basic_lstm = im_layer_integer(step->layer, "kernel_type", 0) == 1;
    int64_t size = im_shape_dim(&im_step_tensor(step, step->op->weights)->shape,
                                im_step_item(step, step->op->axis));
    int64_t weight_count = 0;

    if (is_basic_lstm) {
        step->layer->macs =
            im_recurrent_macs(step->in, im_shape_elements(&im_step_input(step, 2)->shape));
        return true;
    }
    for (size_t i = 0; matrices[step->op->detail] >> i; i++) {
        if (matrices[step->op->detail] >> i & 1 && im_step_has_input(step, i))
            weight_count =
                im_dim_add(weight_count, im_shape_elements(&im_step_input(step, i)->shape));
    }
    step->layer->macs = im_recurrent_macs(step->in, weight_count);
    step->out->shape = im_shape_with(step->in->shape, -1, size);
    return true;
}

static bool lrn(struct im_step *step) {
    struct im_operation *operation = im_step_operation(step, IM_OPERATION_LRN);

    operation->kernel[0] = 2 * im_layer_integer(step->layer, "radius", 0) + 1;
    operation->alpha = im_layer_real(step->layer, "alpha", 0);
    operation->beta = im_layer_real(step->layer, "beta", 0);
    operation->kappa = im_layer_real(step->layer, "bias", 0);
    return im_op_unary(step);
}

/* Like LiteRT, takes the target from the second input only if that is a vector. */
static bool reshape(struct im_step *step) {
    struct im_list target = im_step_attribute(step, "new_shape");

    if (im_step_tensor(step, step->op->sizes)->shape.rank == 1 ||
        !im_layer_attribute(step->layer, "new_shape"))
        return im_op_reshape(step);
    im_step_operation(step, IM_OPERATION_RESHAPE);
    if (im_step_has(step, step->op->sizes) && im_step_tensor(step, step->op->sizes)->shape.rank < 0)
        return true;
    /* Old converters wrote [0] for a scalar. */
    target.count *= target.count != 1 || target.items[0] != 0;
    return im_rule_reshape(step->out, step->in, &target, false, step->err);
}

/* With `offset`, the ends are lengths. */
static bool strided_slice(struct im_step *step) {
    return im_layer_integer(step->layer, "offset", 0) || im_op_strided_slice(step);
}

static bool unpack(struct im_step *step) {
    struct im_shape shape = im_shape_without(step->in->shape, im_step_item(step, step->op->axis));

    for (size_t i = 0; i < step->layer->output_count; i++) {
        struct im_tensor *out = im_step_output(step, i);

        if (out)
            out->shape = shape;
        if (out && shape.rank == 0)
            im_values_fill(out, im_value_at(step->in, i));
    }
    return true;
}

static bool resize(struct im_step *step) {
    struct im_list sizes = im_step_list(step, step->op->sizes);

    step->out->shape =
        im_shape_with(im_shape_with(step->in->shape, 1, im_list_item(&sizes, 0, IM_UNKNOWN)), 2,
                      im_list_item(&sizes, 1, IM_UNKNOWN));
    return true;
}

static bool shuffle_blocks(struct im_step *step) {
    step->out->shape = im_shape_shuffle(&step->in->shape, im_step_item(step, step->op->sizes),
                                        step->op->detail == IM_TO_SPACE, 3, 1, 2);
    return true;
}

static bool swap_batch_and_space(struct im_step *step) {
    struct im_list sizes = im_step_list(step, IM_AT(1)), pairs = im_step_list(step, IM_AT(2));
    struct im_list blocks = {.count =
                                 sizes.count < 0 ? IM_UNKNOWN : MIN(sizes.count + 1, IM_MAX_RANK)};
    struct im_list before = blocks, after = blocks;

    for (int axis = 1; axis < blocks.count; axis++) {
        blocks.items[axis] = sizes.items[axis - 1];
        before.items[axis] = im_list_item(&pairs, 2 * axis - 2, 0);
        after.items[axis] = im_list_item(&pairs, 2 * axis - 1, 0);
    }
    step->out->shape = im_shape_swap_batch(&step->in->shape, &blocks, &before, &after,
                                           step->op->detail == IM_TO_SPACE);
    return true;
}

static bool embedding_lookup(struct im_step *step) {
    return im_rule_gather(step->out, im_step_input(step, 1), step->in, 0, 0, step->err);
}

static bool rank_of(struct im_step *step) {
    step->out->shape.rank = 0;
    im_values_fill(step->out, im_value_of_dim(step->in->shape.rank));
    return true;
}

static bool broadcast_shapes(struct im_step *step) {
    struct im_list lists[] = {im_step_list(step, IM_AT(0)), im_step_list(step, IM_AT(1))};
    struct im_tensor both = {.shape = im_list_to_shape(&lists[0])};
    struct im_shape other = im_list_to_shape(&lists[1]);

    if (!im_shape_broadcast(&both.shape, &both.shape, &other, step->err))
        return false;
    im_rule_shape_of(step->out, &both, 0, IM_MAX_RANK);
    return true;
}

static bool detection_outputs(struct im_step *step) {
    int64_t count = im_dim_multiply(im_step_item(step, IM_NAMED("max_detections")),
                                    im_step_item(step, IM_NAMED("max_classes_per_detection")));
    const struct im_shape shapes[] = {IM_SHAPE(1, count, 4), IM_SHAPE(1, count), IM_SHAPE(1, count),
                                      IM_SHAPE(1)};

    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        if (im_step_output(step, i))
            step->layer->outputs[i]->shape = shapes[i];
    }
    return true;
}

static bool dot_general(struct im_step *step) {
    struct im_list axes = im_step_list(step, step->op->axes);

    if (step->pass->stated_holds)
        im_tensor_use_stated(step->out);
    step->layer->macs = axes.count < 0 ? IM_UNKNOWN : im_shape_elements(&step->out->shape);
    for (int i = 0; i < axes.count; i++)
        step->layer->macs =
            im_dim_multiply(step->layer->macs, im_shape_dim(&step->in->shape, axes.items[i]));
    return true;
}

#define REDUCE(names, computes)                                                                    \
    IM_OP(names, REDUCE, im_op_reduce, .axes = IM_AT(1), .keep_dims = IM_NAMED("keep_dims"),       \
          .arithmetic = (computes))

// clang-format off
static const struct im_op ops[] = {
    IM_OP("CONV_2D", CONVOLUTION, convolution, .detail = OHWI),
    IM_OP("DEPTHWISE_CONV_2D", CONVOLUTION, convolution, .detail = IHWO),
    IM_OP("CONV_3D", CONVOLUTION, convolution, .detail = DHWIO),
    IM_OP("TRANSPOSE_CONV", CONVOLUTION, deconvolution, .sizes = IM_AT(0), .detail = OHWI),
    IM_OP("CONV_3D_TRANSPOSE", CONVOLUTION, deconvolution, .sizes = IM_AT(0), .detail = DHWOI),
    IM_OP("CUSTOM::Convolution2DTransposeBias", CONVOLUTION, custom_deconvolution),
    IM_OP("FULLY_CONNECTED", MATMUL, fully_connected),
    IM_OP("BATCH_MATMUL", MATMUL, im_op_matmul, .transpose_a = IM_NAMED("adj_x"),
          .transpose_b = IM_NAMED("adj_y")),
    IM_OP("STABLEHLO_DOT_GENERAL", MATMUL, dot_general,
          .axes = IM_NAMED("lhs_contracting_dimensions")),
    IM_OP("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", RECURRENT, recurrent, .detail = LSTM,
          .weights = IM_AT(8), .axis = IM_FIXED(1)),
    IM_OP("RNN UNIDIRECTIONAL_SEQUENCE_RNN", RECURRENT, recurrent, .detail = RNN,
          .weights = IM_AT(1), .axis = IM_FIXED(0)),
    IM_OP("SVDF", RECURRENT, recurrent, .detail = RNN, .weights = IM_AT(3), .axis = IM_FIXED(0)),
    IM_OP("BIDIRECTIONAL_SEQUENCE_LSTM", RECURRENT, recurrent, .detail = TWO_WAY_LSTM),
    IM_OP("BIDIRECTIONAL_SEQUENCE_RNN", RECURRENT, recurrent, .detail = TWO_WAY_RNN),
    IM_OP("IF", BRANCH, im_op_branch),
    IM_OP("WHILE STABLEHLO_WHILE", LOOP, im_op_while),
    IM_OP("CALL STABLEHLO_COMPOSITE", CALL, im_op_call),

    IM_OP("MAX_POOL_2D", POOL, pool, .variant = "MAX"),
    IM_OP("AVERAGE_POOL_2D", POOL, pool, .variant = "AVG"),
    IM_OP("L2_POOL_2D", POOL, pool, .variant = "L2"),
    IM_OP("LOCAL_RESPONSE_NORMALIZATION", NORMALIZE, lrn, .variant = "CROSS_MAP"),
    IM_OP("L2_NORMALIZATION", NORMALIZE, im_op_same_shape),
    IM_OP("SOFTMAX", SOFTMAX, im_op_softmax, .value = IM_NAMED("beta")),
    IM_OP("LOG_SOFTMAX", SOFTMAX, im_op_same_shape),
    IM_ACTIVATION("RELU", "RELU"),
    IM_ACTIVATION("RELU6", "RELU6"),
    IM_ACTIVATION("RELU_N1_TO_1", "RELU_N1_TO_1"),
    IM_ACTIVATION("RELU_0_TO_1", "RELU_0_TO_1"),
    IM_ACTIVATION("LEAKY_RELU", "LEAKY_RELU"),
    IM_ACTIVATION("PRELU", "PRELU"),
    IM_ACTIVATION("LOGISTIC STABLEHLO_LOGISTIC", "LOGISTIC"),
    IM_ACTIVATION("TANH STABLEHLO_TANH", "TANH"),
    IM_ACTIVATION("ELU", "ELU"),
    IM_ACTIVATION("GELU", "GELU"),
    IM_ACTIVATION("HARD_SWISH", "HARD_SWISH"),

    IM_ARITHMETIC("ADD ADD_N STABLEHLO_ADD", im_op_elementwise, IM_ADD),
    IM_ARITHMETIC("SUB STABLEHLO_SUBTRACT", im_op_elementwise, IM_SUBTRACT),
    IM_ARITHMETIC("MUL STABLEHLO_MULTIPLY", im_op_elementwise, IM_MULTIPLY),
    IM_ARITHMETIC("DIV STABLEHLO_DIVIDE", im_op_elementwise, IM_DIVIDE),
    IM_ARITHMETIC("FLOOR_DIV", im_op_elementwise, IM_FLOOR_DIVIDE),
    IM_ARITHMETIC("FLOOR_MOD", im_op_elementwise, IM_FLOOR_MODULO),
    IM_ARITHMETIC("POW STABLEHLO_POWER", im_op_elementwise, IM_POWER),
    IM_ARITHMETIC("MINIMUM STABLEHLO_MINIMUM", im_op_elementwise, IM_MINIMUM),
    IM_ARITHMETIC("MAXIMUM STABLEHLO_MAXIMUM", im_op_elementwise, IM_MAXIMUM),
    IM_ARITHMETIC("EQUAL", im_op_elementwise, IM_EQUAL),
    IM_ARITHMETIC("NOT_EQUAL", im_op_elementwise, IM_NOT_EQUAL),
    IM_ARITHMETIC("LESS", im_op_elementwise, IM_LESS),
    IM_ARITHMETIC("LESS_EQUAL", im_op_elementwise, IM_LESS_OR_EQUAL),
    IM_ARITHMETIC("GREATER", im_op_elementwise, IM_GREATER),
    IM_ARITHMETIC("GREATER_EQUAL", im_op_elementwise, IM_GREATER_OR_EQUAL),
    IM_ARITHMETIC("LOGICAL_AND", im_op_elementwise, IM_AND),
    IM_ARITHMETIC("LOGICAL_OR", im_op_elementwise, IM_OR),
    IM_ARITHMETIC("LOGICAL_NOT", im_op_unary, IM_NOT),
    IM_ARITHMETIC("NEG", im_op_unary, IM_NEGATE),
    IM_ARITHMETIC("ABS", im_op_unary, IM_ABSOLUTE),
    IM_ARITHMETIC("FLOOR", im_op_unary, IM_FLOOR),
    IM_ARITHMETIC("CEIL", im_op_unary, IM_CEILING),
    IM_ARITHMETIC("ROUND", im_op_unary, IM_ROUND),
    IM_ARITHMETIC("SQRT", im_op_unary, IM_SQUARE_ROOT),
    IM_OP("SQUARED_DIFFERENCE ATAN2 BITWISE_XOR RIGHT_SHIFT STABLEHLO_AND STABLEHLO_OR "
          "STABLEHLO_CLAMP STABLEHLO_REMAINDER STABLEHLO_COMPARE STABLEHLO_SHIFT_LEFT", ELEMENTWISE,
          im_op_elementwise),
    IM_OP("EXP LOG SIN COS RSQRT SQUARE SIGN REAL IMAG COMPLEX_ABS STABLEHLO_ABS STABLEHLO_COSINE "
          "STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR STABLEHLO_LOG STABLEHLO_NEGATE STABLEHLO_RSQRT "
          "STABLEHLO_CBRT", ELEMENTWISE, im_op_same_shape),
    IM_OP("SELECT_V2 STABLEHLO_SELECT", SELECT, im_op_select, .integer_settings = IM_INPUT(0)),
    IM_OP("SELECT", SELECT, im_op_same_shape, .data = IM_AT(1)),
    IM_OP("CAST", CAST, im_op_unary, .arithmetic = IM_COPY),
    IM_OP("STABLEHLO_CONVERT", CAST, im_op_same_shape),
    IM_OP("QUANTIZE DEQUANTIZE FAKE_QUANT", QUANTIZE, im_op_same_shape),
    IM_OP("DENSIFY ZEROS_LIKE BUCKETIZE MATRIX_SET_DIAG", OTHER, im_op_same_shape),
    IM_OP("CUMSUM REVERSE_V2 REVERSE_SEQUENCE", OTHER, im_op_same_shape, .settings = IM_INPUT(1)),
    IM_OP("DYNAMIC_UPDATE_SLICE", OTHER, im_op_same_shape, .starts = IM_AT(2)),

    IM_OP("SHAPE", SHAPE, im_op_shape),
    IM_OP("RANK", SHAPE, rank_of, .settings = IM_INPUT(0)),
    IM_OP("BROADCAST_ARGS", OTHER, broadcast_shapes, .settings = IM_INPUTS_FROM(0)),
    IM_OP("RESHAPE", RESHAPE, reshape, .sizes = IM_AT(1)),
    IM_OP("SQUEEZE", RESHAPE, im_op_squeeze, .axes = IM_NAMED("squeeze_dims")),
    IM_OP("EXPAND_DIMS", RESHAPE, im_op_unsqueeze, .axes = IM_AT(1)),
    IM_OP("TRANSPOSE", TRANSPOSE, im_op_transpose, .axes = IM_AT(1)),
    IM_OP("STABLEHLO_TRANSPOSE", TRANSPOSE, im_op_transpose, .axes = IM_NAMED("permutation")),
    IM_OP("CONCATENATION", CONCAT, im_op_concat, .axis = IM_NAMED_OR("axis", 0)),
    IM_OP("STABLEHLO_CONCATENATE", CONCAT, im_op_concat, .axis = IM_NAMED_OR("dimension", 0)),
    IM_OP("PACK", CONCAT, im_op_stack, .axis = IM_NAMED_OR("axis", 0)),
    IM_OP("UNPACK", SPLIT, unpack, .axis = IM_NAMED_OR("axis", 0)),
    IM_OP("SPLIT", SPLIT, im_op_split, .axis = IM_AT(0), .data = IM_AT(1)),
    IM_OP("SPLIT_V", SPLIT, im_op_split, .sizes = IM_AT(1), .axis = IM_AT(2)),
    IM_OP("SLICE", SLICE, im_op_slice_by_size, .starts = IM_AT(1), .sizes = IM_AT(2)),
    IM_OP("STRIDED_SLICE", SLICE, strided_slice, .starts = IM_AT(1), .ends = IM_AT(2),
          .steps = IM_AT(3), .masks = &im_tensorflow_masks),
    IM_OP("GATHER", GATHER, im_op_gather, .indices = IM_AT(1), .axis = IM_NAMED_OR("axis", 0),
          .batch_dims = IM_NAMED("batch_dims")),
    IM_OP("GATHER_ND", GATHER_ND, im_op_gather_nd, .indices = IM_AT(1)),
    IM_OP("EMBEDDING_LOOKUP", EMBEDDING, embedding_lookup, .indices = IM_AT(0)),
    IM_OP("BROADCAST_TO", EXPAND, im_op_expand, .sizes = IM_AT(1)),
    IM_OP("TILE", EXPAND, im_op_tile, .sizes = IM_AT(1)),
    IM_OP("PAD PADV2 MIRROR_PAD", PAD, im_op_pad, .sizes = IM_AT(1), .settings = IM_INPUT(2)),
    IM_OP("RANGE", RANGE, im_op_range, .starts = IM_AT(0), .ends = IM_AT(1), .steps = IM_AT(2)),
    IM_OP("FILL RANDOM_UNIFORM RANDOM_STANDARD_NORMAL", FILL, im_op_fill, .sizes = IM_AT(0),
          .value = IM_AT(1)),
    IM_OP("SCATTER_ND", OTHER, im_op_fill, .sizes = IM_AT(2)),
    IM_OP("SPARSE_TO_DENSE", OTHER, im_op_fill, .sizes = IM_AT(1)),
    IM_OP("TOPK_V2", TOP_K, im_op_top_k, .sizes = IM_AT(1), .axis = IM_FIXED(-1)),
    IM_OP("ONE_HOT", ONE_HOT, im_op_one_hot, .sizes = IM_AT(1), .axis = IM_NAMED_OR("axis", 0)),
    IM_OP("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", RESIZE, resize, .sizes = IM_AT(1)),
    IM_OP("DEPTH_TO_SPACE", OTHER, shuffle_blocks, .sizes = IM_NAMED("block_size"),
          .detail = IM_TO_SPACE),
    IM_OP("SPACE_TO_DEPTH", OTHER, shuffle_blocks, .sizes = IM_NAMED("block_size"),
          .detail = IM_FROM_SPACE),
    IM_OP("BATCH_TO_SPACE_ND", OTHER, swap_batch_and_space, .settings = IM_INPUTS_FROM(1),
          .detail = IM_TO_SPACE),
    IM_OP("SPACE_TO_BATCH_ND", OTHER, swap_batch_and_space, .settings = IM_INPUTS_FROM(1),
          .detail = IM_FROM_SPACE),
    REDUCE("SUM", IM_ADD),
    REDUCE("REDUCE_PROD", IM_MULTIPLY),
    REDUCE("REDUCE_MIN", IM_MINIMUM),
    REDUCE("REDUCE_MAX", IM_MAXIMUM),
    REDUCE("REDUCE_ALL", IM_AND),
    REDUCE("REDUCE_ANY", IM_OR),
    REDUCE("MEAN ARG_MAX ARG_MIN", IM_ARITHMETIC_NONE),
    IM_OP("CUSTOM::TFLite_Detection_PostProcess", OTHER, detection_outputs,
          .settings = IM_INPUT(2)),
    IM_OP("RFFT2D DILATE", OTHER, im_op_stated, .settings = IM_INPUT(1) | IM_INPUT(2)),
    IM_OP("ASSIGN_VARIABLE BITCAST CALL_ONCE CONCAT_EMBEDDINGS EMBEDDING_LOOKUP_SPARSE HASHTABLE "
          "HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_LOOKUP HASHTABLE_SIZE LSH_PROJECTION "
          "MATRIX_DIAG MULTINOMIAL NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 READ_VARIABLE "
          "REDUCE_WINDOW SEGMENT_SUM SKIP_GRAM UNIQUE UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN "
          "UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM VAR_HANDLE WHERE STABLEHLO_RESHAPE "
          "STABLEHLO_BROADCAST_IN_DIM STABLEHLO_SLICE STABLEHLO_REDUCE STABLEHLO_SCATTER "
          "STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA "
          "STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_GATHER STABLEHLO_RNG_BIT_GENERATOR "
          "CUSTOM::MaxPoolingWithArgmax2D CUSTOM::MaxUnpooling2D", OTHER, im_op_stated),
    {0},
};
// clang-format on

/* In a recurrent layer, the option names the cell's own function. */
static bool apply_with_activation(struct im_step *step) {
    const char *activation = im_layer_text(step->layer, "fused_activation_function", "NONE");

    if (!step->op->apply(step))
        return false;
    if (strcmp(activation, "NONE") != 0 && step->op->apply != recurrent) {
        struct im_operation before =
            step->layer->operation ? *step->layer->operation : (struct im_operation){0};

        before.fused_activation = activation;
        *im_step_operation(step, before.kind) = before;
    }
    return true;
}

const struct im_dialect im_tflite_dialect = {.tables = IM_TABLES(ops),
                                             .apply = apply_with_activation};

bool im_tflite_infer(struct im_graph *graph, struct im_error *err) {
    return im_pass_infer(&im_tflite_dialect, graph, err);
}
