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

/* `order` has a letter for each axis of the weights: o(utputs), i(nputs), or k(ernel). */
static struct im_slide read_convolution(const struct im_step *step, enum im_operation_kind kind,
                                        const char *order) {
    const struct im_shape *weights = &im_step_input(step, 1)->shape;
    struct im_slide slide = read_window(step, kind, (int)strlen(order) - 2);

    for (int i = 0; i < slide.window->spatial_rank; i++)
        slide.window->kernel[i] = im_shape_dim(weights, strchr(order, 'k') - order + i);
    slide.window->output_channels = im_shape_dim(weights, strchr(order, 'o') - order);
    slide.group_inputs = im_shape_dim(weights, strchr(order, 'i') - order);
    return slide;
}

/* Groups are not stated: they follow from the channels. */
static bool convolution(struct im_step *step) {
    struct im_slide slide = read_convolution(step, IM_OPERATION_CONVOLUTION, step->op->arguments);
    int64_t groups = im_dim_divide(im_shape_dim(&step->in->shape, -1), slide.group_inputs);

    slide.window->groups = groups == 0 || slide.window->output_channels % groups != 0 ? 1 : groups;
    return im_step_slide(step, &slide);
}

static bool deconvolution(struct im_step *step) {
    struct im_slide slide = read_convolution(step, IM_OPERATION_DECONVOLUTION, step->op->arguments);
    struct im_list shape = im_list_from_tensor(step->in);
    int64_t wanted[IM_MAX_SPATIAL_RANK] = {IM_UNKNOWN, IM_UNKNOWN, IM_UNKNOWN};

    step->layer->setting_inputs |= 1;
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

    slide.window->variant = step->op->arguments;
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
    if (!im_rule_reshape(&rows, step->in,
                         &(struct im_list){2, {-1, inputs < 0 ? IM_UNKNOWN_ITEM : inputs}}, false,
                         step->err))
        return false;

    struct im_step flattened = *step;
    flattened.in = &rows;
    return im_step_dense(&flattened, inputs, im_shape_dim(weights, 0));
}

/* The arguments are the hidden size's matrix and axis, then each matrix that is multiplied. */
static bool recurrent(struct im_step *step) {
    enum { FIRST_MATRIX = 2, MAX_MATRICES = 26 };
    bool is_basic_lstm = im_layer_integer(step->layer, "kernel_type", 0) == 1;
    int64_t size = im_shape_dim(&im_step_tensor(step, 0)->shape, im_step_item(step, 1));
    int64_t weight_count = 0;

    if (is_basic_lstm) {
        step->layer->macs =
            im_recurrent_macs(step->in, im_shape_elements(&im_step_input(step, 2)->shape));
        return true;
    }
    for (int i = FIRST_MATRIX; i < FIRST_MATRIX + MAX_MATRICES; i++) {
        if (im_step_has(step, i))
            weight_count =
                im_dim_add(weight_count, im_shape_elements(&im_step_tensor(step, i)->shape));
    }
    step->layer->macs = im_recurrent_macs(step->in, weight_count);
    step->out->shape = im_shape_with(step->in->shape, -1, size);
    return true;
}

static bool lrn(struct im_step *step) {
    struct im_operation *operation = im_step_operation(step, IM_OPERATION_LRN);

    operation->variant = "CROSS_MAP";
    operation->kernel[0] = 2 * im_layer_integer(step->layer, "radius", 0) + 1;
    operation->alpha = im_layer_real(step->layer, "alpha", 0);
    operation->beta = im_layer_real(step->layer, "beta", 0);
    operation->kappa = im_layer_real(step->layer, "bias", 0);
    return im_op_unary(step);
}

/* Like LiteRT, takes the target from the second input only if that is a vector. */
static bool reshape(struct im_step *step) {
    struct im_list target = im_step_attribute(step, "new_shape");

    if (im_step_tensor(step, 0)->shape.rank == 1 || !im_layer_attribute(step->layer, "new_shape"))
        return im_op_reshape(step);
    im_step_operation(step, IM_OPERATION_RESHAPE);
    if (im_step_has(step, 0) && im_step_tensor(step, 0)->shape.rank < 0)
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
    struct im_shape shape = im_shape_without(step->in->shape, im_step_item(step, 0));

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
    struct im_list sizes = im_step_list(step, 0);

    step->out->shape =
        im_shape_with(im_shape_with(step->in->shape, 1, im_list_item(&sizes, 0, IM_UNKNOWN)), 2,
                      im_list_item(&sizes, 1, IM_UNKNOWN));
    return true;
}

static bool shuffle_blocks(struct im_step *step) {
    step->out->shape =
        im_shape_shuffle(&step->in->shape, im_step_item(step, 0), im_step_item(step, 1), 3, 1, 2);
    return true;
}

static bool swap_batch_and_space(struct im_step *step) {
    struct im_list sizes = im_step_list(step, 0), pairs = im_step_list(step, 1);
    struct im_list blocks = {.count =
                                 sizes.count < 0 ? IM_UNKNOWN : MIN(sizes.count + 1, IM_MAX_RANK)};
    struct im_list before = blocks, after = blocks;

    for (int axis = 1; axis < blocks.count; axis++) {
        blocks.items[axis] = sizes.items[axis - 1];
        before.items[axis] = im_list_item(&pairs, 2 * axis - 2, 0);
        after.items[axis] = im_list_item(&pairs, 2 * axis - 1, 0);
    }
    step->out->shape = im_shape_swap_batch(&step->in->shape, &blocks, &before, &after,
                                           g_str_has_prefix(step->layer->op, "BATCH"));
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
    struct im_list lists[] = {im_step_list(step, 0), im_step_list(step, 1)};
    struct im_tensor both = {.shape = im_list_to_shape(&lists[0])};
    struct im_shape other = im_list_to_shape(&lists[1]);

    if (!im_shape_broadcast(&both.shape, &both.shape, &other, step->err))
        return false;
    im_rule_shape_of(step->out, &both, 0, IM_MAX_RANK);
    return true;
}

static bool detection_outputs(struct im_step *step) {
    int64_t count = im_dim_multiply(im_step_item(step, 0), im_step_item(step, 1));
    const struct im_shape shapes[] = {IM_SHAPE(1, count, 4), IM_SHAPE(1, count), IM_SHAPE(1, count),
                                      IM_SHAPE(1)};

    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        if (im_step_output(step, i))
            step->layer->outputs[i]->shape = shapes[i];
    }
    return true;
}

static bool dot_general(struct im_step *step) {
    struct im_list axes = im_step_list(step, 0);

    if (step->stated_holds)
        im_tensor_use_stated(step->out);
    step->layer->macs = axes.count < 0 ? IM_UNKNOWN : im_shape_elements(&step->out->shape);
    for (int i = 0; i < axes.count; i++)
        step->layer->macs =
            im_dim_multiply(step->layer->macs, im_shape_dim(&step->in->shape, axes.items[i]));
    return true;
}

#define LSTM_MATRICES "*1 *2 *3 *4 *5 *6 *7 *8 *16"
#define REDUCE "1 keep_dims=0"

// clang-format off
static const struct im_op ops[] = {
    {"CONV_2D", convolution, "okki", 0},
    {"DEPTHWISE_CONV_2D", convolution, "ikko", 0},
    {"CONV_3D", convolution, "kkkio", 0},
    {"TRANSPOSE_CONV", deconvolution, "okki", 0},
    {"CONV_3D_TRANSPOSE", deconvolution, "kkkoi", 0},
    {"CUSTOM::Convolution2DTransposeBias", custom_deconvolution, NULL, 0},
    {"FULLY_CONNECTED", fully_connected, NULL, 0},
    {"BATCH_MATMUL", im_op_matmul, "adj_x adj_y", 0},
    {"STABLEHLO_DOT_GENERAL", dot_general, "lhs_contracting_dimensions", 0},
    {"LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", recurrent, "*8 =1 " LSTM_MATRICES, 0},
    {"BIDIRECTIONAL_SEQUENCE_LSTM", recurrent, "- - " LSTM_MATRICES
     " *18 *19 *20 *21 *22 *23 *24 *25 *33 *40 *41 *42 *43 *44 *45 *46 *47", 0},
    {"RNN UNIDIRECTIONAL_SEQUENCE_RNN", recurrent, "*1 =0 *1 *2", 0},
    {"BIDIRECTIONAL_SEQUENCE_RNN", recurrent, "- - *1 *2 *5 *6 *10 *11", 0},
    {"SVDF", recurrent, "*3 =0 *1 *2", 0},
    {"IF", im_op_branch, NULL, 0},
    {"WHILE STABLEHLO_WHILE", im_op_while, NULL, 0},
    {"CALL STABLEHLO_COMPOSITE", im_op_call, NULL, 0},

    {"MAX_POOL_2D", pool, "MAX", 0},
    {"AVERAGE_POOL_2D", pool, "AVG", 0},
    {"L2_POOL_2D", pool, "L2", 0},
    {"LOCAL_RESPONSE_NORMALIZATION", lrn, NULL, 0},
    {"SOFTMAX", im_op_softmax, "beta=1", 0},
    {"RELU", im_op_activation, "RELU", 0},
    {"RELU6", im_op_activation, "RELU6", 0},
    {"RELU_N1_TO_1", im_op_activation, "RELU_N1_TO_1", 0},
    {"RELU_0_TO_1", im_op_activation, "RELU_0_TO_1", 0},
    {"LEAKY_RELU", im_op_activation, "LEAKY_RELU", 0},
    {"PRELU", im_op_activation, "PRELU", 0},
    {"LOGISTIC STABLEHLO_LOGISTIC", im_op_activation, "LOGISTIC", 0},
    {"TANH STABLEHLO_TANH", im_op_activation, "TANH", 0},
    {"ELU", im_op_activation, "ELU", 0},
    {"GELU", im_op_activation, "GELU", 0},
    {"HARD_SWISH", im_op_activation, "HARD_SWISH", 0},

    {"ADD ADD_N STABLEHLO_ADD", im_op_elementwise, NULL, IM_ADD},
    {"SUB STABLEHLO_SUBTRACT", im_op_elementwise, NULL, IM_SUBTRACT},
    {"MUL STABLEHLO_MULTIPLY", im_op_elementwise, NULL, IM_MULTIPLY},
    {"DIV STABLEHLO_DIVIDE", im_op_elementwise, NULL, IM_DIVIDE},
    {"FLOOR_DIV", im_op_elementwise, NULL, IM_FLOOR_DIVIDE},
    {"FLOOR_MOD", im_op_elementwise, NULL, IM_FLOOR_MODULO},
    {"POW STABLEHLO_POWER", im_op_elementwise, NULL, IM_POWER},
    {"MINIMUM STABLEHLO_MINIMUM", im_op_elementwise, NULL, IM_MINIMUM},
    {"MAXIMUM STABLEHLO_MAXIMUM", im_op_elementwise, NULL, IM_MAXIMUM},
    {"EQUAL", im_op_elementwise, NULL, IM_EQUAL},
    {"NOT_EQUAL", im_op_elementwise, NULL, IM_NOT_EQUAL},
    {"LESS", im_op_elementwise, NULL, IM_LESS},
    {"LESS_EQUAL", im_op_elementwise, NULL, IM_LESS_OR_EQUAL},
    {"GREATER", im_op_elementwise, NULL, IM_GREATER},
    {"GREATER_EQUAL", im_op_elementwise, NULL, IM_GREATER_OR_EQUAL},
    {"LOGICAL_AND", im_op_elementwise, NULL, IM_AND},
    {"LOGICAL_OR", im_op_elementwise, NULL, IM_OR},
    {"SQUARED_DIFFERENCE ATAN2 BITWISE_XOR RIGHT_SHIFT STABLEHLO_AND STABLEHLO_OR STABLEHLO_CLAMP "
     "STABLEHLO_REMAINDER STABLEHLO_COMPARE STABLEHLO_SHIFT_LEFT", im_op_elementwise, NULL, 0},
    {"SELECT_V2 STABLEHLO_SELECT", im_op_select, "+0 *1 *2", 0},
    {"SELECT", im_op_like, "*1", 0},
    {"CAST", im_op_unary, NULL, IM_COPY},
    {"LOGICAL_NOT", im_op_unary, NULL, IM_NOT},
    {"NEG", im_op_unary, NULL, IM_NEGATE},
    {"ABS", im_op_unary, NULL, IM_ABSOLUTE},
    {"FLOOR", im_op_unary, NULL, IM_FLOOR},
    {"CEIL", im_op_unary, NULL, IM_CEILING},
    {"ROUND", im_op_unary, NULL, IM_ROUND},
    {"SQRT", im_op_unary, NULL, IM_SQUARE_ROOT},
    {"QUANTIZE DEQUANTIZE FAKE_QUANT DENSIFY L2_NORMALIZATION LOG_SOFTMAX EXP LOG SIN COS RSQRT "
     "SQUARE SIGN ZEROS_LIKE REAL IMAG COMPLEX_ABS BUCKETIZE MATRIX_SET_DIAG STABLEHLO_ABS "
     "STABLEHLO_COSINE STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR STABLEHLO_LOG STABLEHLO_NEGATE "
     "STABLEHLO_RSQRT STABLEHLO_CONVERT STABLEHLO_CBRT", im_op_unary, NULL, 0},
    {"CUMSUM REVERSE_V2 REVERSE_SEQUENCE", im_op_unary, "1", 0},
    {"DYNAMIC_UPDATE_SLICE", im_op_unary, "2", 0},

    {"SHAPE", im_op_shape, NULL, 0},
    {"RANK", rank_of, "0", 0},
    {"BROADCAST_ARGS", broadcast_shapes, "0 1", 0},
    {"RESHAPE", reshape, "1", 0},
    {"SQUEEZE", im_op_squeeze, "squeeze_dims", 0},
    {"EXPAND_DIMS", im_op_unsqueeze, "1", 0},
    {"TRANSPOSE", im_op_transpose, "1", 0},
    {"STABLEHLO_TRANSPOSE", im_op_transpose, "permutation", 0},
    {"CONCATENATION", im_op_concat, "axis=0", 0},
    {"STABLEHLO_CONCATENATE", im_op_concat, "dimension=0", 0},
    {"PACK", im_op_stack, "axis=0", 0},
    {"UNPACK", unpack, "axis=0", 0},
    {"SPLIT", im_op_split, "0 - *1", 0},
    {"SPLIT_V", im_op_split, "2 1", 0},
    {"SLICE", im_op_slice_by_size, "1 2", 0},
    {"STRIDED_SLICE", strided_slice,
     "1 2 3 begin_mask end_mask shrink_axis_mask new_axis_mask ellipsis_mask", 0},
    {"GATHER", im_op_gather, "+1 axis=0 batch_dims=0", 0},
    {"GATHER_ND", im_op_gather_nd, "+1 =0", 0},
    {"EMBEDDING_LOOKUP", embedding_lookup, "+0", 0},
    {"BROADCAST_TO", im_op_expand, "1", 0},
    {"TILE", im_op_tile, "1", 0},
    {"PAD PADV2 MIRROR_PAD", im_op_pad, "1 2", 0},
    {"RANGE", im_op_range, "0 1 2", 0},
    {"FILL RANDOM_UNIFORM RANDOM_STANDARD_NORMAL", im_op_fill, "0 *1", 0},
    {"SCATTER_ND", im_op_fill, "2", 0},
    {"SPARSE_TO_DENSE", im_op_fill, "1", 0},
    {"TOPK_V2", im_op_top_k, "1 =-1", 0},
    {"ONE_HOT", im_op_one_hot, "1 axis=0", 0},
    {"RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", resize, "1", 0},
    {"DEPTH_TO_SPACE", shuffle_blocks, "block_size =1", 0},
    {"SPACE_TO_DEPTH", shuffle_blocks, "block_size =0", 0},
    {"BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND", swap_batch_and_space, "1 2", 0},
    {"SUM", im_op_reduce, REDUCE, IM_ADD},
    {"REDUCE_PROD", im_op_reduce, REDUCE, IM_MULTIPLY},
    {"REDUCE_MIN", im_op_reduce, REDUCE, IM_MINIMUM},
    {"REDUCE_MAX", im_op_reduce, REDUCE, IM_MAXIMUM},
    {"REDUCE_ALL", im_op_reduce, REDUCE, IM_AND},
    {"REDUCE_ANY", im_op_reduce, REDUCE, IM_OR},
    {"MEAN ARG_MAX ARG_MIN", im_op_reduce, REDUCE, 0},
    {"CUSTOM::TFLite_Detection_PostProcess", detection_outputs,
     "max_detections max_classes_per_detection 2", 0},
    {"RFFT2D DILATE", im_op_stated, "1 2", 0},
    {"ASSIGN_VARIABLE BITCAST CALL_ONCE CONCAT_EMBEDDINGS EMBEDDING_LOOKUP_SPARSE HASHTABLE "
     "HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_LOOKUP HASHTABLE_SIZE LSH_PROJECTION MATRIX_DIAG "
     "MULTINOMIAL NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 READ_VARIABLE REDUCE_WINDOW "
     "SEGMENT_SUM SKIP_GRAM UNIQUE UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD "
     "UNSORTED_SEGMENT_SUM VAR_HANDLE WHERE STABLEHLO_RESHAPE STABLEHLO_BROADCAST_IN_DIM "
     "STABLEHLO_SLICE STABLEHLO_REDUCE STABLEHLO_SCATTER STABLEHLO_DYNAMIC_SLICE "
     "STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA STABLEHLO_REDUCE_WINDOW "
     "STABLEHLO_SORT STABLEHLO_GATHER STABLEHLO_RNG_BIT_GENERATOR CUSTOM::MaxPoolingWithArgmax2D "
     "CUSTOM::MaxUnpooling2D", im_op_stated, NULL, 0},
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

bool im_tflite_infer(struct im_graph *graph, struct im_error *err) {
    static const struct im_dialect dialect = {.ops = ops, .apply = apply_with_activation};

    return im_pass_infer(&dialect, graph, err);
}
