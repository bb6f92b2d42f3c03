/* The operators of an ML Program. */
#include <string.h>

#include "graph/coreml/rules.h"
#include "graph/pass/bodies.h"

static struct im_shape shape_of(const struct im_step *step, const char *parameter) {
    const struct im_tensor *tensor = im_coreml_argument(step->layer, parameter);

    return tensor ? tensor->shape : im_shape_of_rank(IM_UNKNOWN);
}

static struct im_list list_of(const struct im_step *step, const char *parameter) {
    return im_list_from_tensor(im_coreml_argument(step->layer, parameter));
}

static struct im_slide read_window(const struct im_step *step, enum im_operation_kind kind,
                                   int rank) {
    struct im_operation *window = im_step_operation(step, kind);
    struct im_list strides = list_of(step, "strides"), dilations = list_of(step, "dilations");
    struct im_list pads = list_of(step, "pad");
    struct im_slide slide = {.window = window, .data = step->in};

    window->spatial_rank = rank > 0 && rank <= IM_MAX_SPATIAL_RANK ? rank : 0;
    im_window_read(window, window->strides, &strides, 0, 1);
    im_window_read(window, window->dilations, &dilations, 0, 1);
    if (im_step_says(step, "pad_type", "same")) {
        slide.padding = IM_PADDING_SAME_UPPER;
    } else if (im_step_says(step, "pad_type", "same_lower")) {
        slide.padding = IM_PADDING_SAME_LOWER;
    } else if (im_step_says(step, "pad_type", "custom")) {
        im_window_read(window, window->pads_begin, &pads, 0, 2);
        im_window_read(window, window->pads_end, &pads, 1, 2);
    }
    return slide;
}

static bool convolution(struct im_step *step) {
    bool transposed = strcmp(step->layer->op, "conv_transpose") == 0;
    struct im_shape weights = shape_of(step, "weight");
    struct im_list sizes = list_of(step, "output_shape");
    struct im_slide slide = read_window(
        step, transposed ? IM_OPERATION_DECONVOLUTION : IM_OPERATION_CONVOLUTION, weights.rank - 2);
    struct im_operation *window = slide.window;
    int64_t wanted[IM_MAX_SPATIAL_RANK] = {IM_UNKNOWN, IM_UNKNOWN, IM_UNKNOWN};

    window->groups = im_layer_integer(step->layer, "groups", 1);
    window->output_channels = transposed
                                  ? im_dim_multiply(im_shape_dim(&weights, 1), window->groups)
                                  : im_shape_dim(&weights, 0);
    slide.group_inputs = transposed ? im_dim_divide(im_shape_dim(&weights, 0), window->groups)
                                    : im_shape_dim(&weights, 1);
    for (int i = 0; i < window->spatial_rank; i++)
        window->kernel[i] = weights.dims[2 + i];
    im_window_read(window, wanted, &sizes, 2, 1);
    slide.wanted = sizes.count != 0 ? wanted : NULL;
    return im_step_slide(step, &slide);
}

static bool pool(struct im_step *step) {
    struct im_list kernel = list_of(step, "kernel_sizes");
    struct im_slide slide = read_window(step, IM_OPERATION_POOLING, kernel.count);

    slide.window->ceil_mode = im_layer_integer(step->layer, "ceil_mode", 0);
    im_window_read(slide.window, slide.window->kernel, &kernel, 0, 1);
    return im_step_slide(step, &slide);
}

static bool linear(struct im_step *step) {
    struct im_shape weights = shape_of(step, "weight");

    return im_step_dense(step, im_shape_dim(&weights, 1), im_shape_dim(&weights, 0));
}

static bool recurrent(struct im_step *step) {
    struct im_shape inputs = shape_of(step, "weight_ih"), hidden = shape_of(step, "weight_hh");
    int64_t directions = im_step_says(step, "direction", "bidirectional") ? 2 : 1;
    struct im_shape state = IM_SHAPE(im_shape_dim(&step->in->shape, 1),
                                     im_dim_multiply(im_shape_dim(&hidden, 1), directions));

    step->layer->macs = im_recurrent_macs(
        step->in,
        im_dim_multiply(im_dim_add(im_shape_elements(&inputs), im_shape_elements(&hidden)),
                        directions));
    im_step_shape_outputs(step, state);
    step->out->shape = im_shape_inserting(state, 0,
                                          im_layer_integer(step->layer, "output_sequence", 0)
                                              ? im_shape_dim(&step->in->shape, 0)
                                              : 1);
    return true;
}

static bool shuffle_blocks(struct im_step *step) {
    step->out->shape = im_shape_shuffle(&step->in->shape, im_step_item(step, step->op->sizes),
                                        step->op->detail == IM_TO_SPACE, 1, 2, 2);
    return true;
}

static bool attention(struct im_step *step) {
    struct im_shape query = shape_of(step, "query"), key = shape_of(step, "key");
    struct im_shape value = shape_of(step, "value");

    return im_step_attend(step, &query, &key, &value);
}

static bool choose(struct im_step *step) {
    return im_rule_select(step->out, im_step_tensor(step, IM_NAMED("cond")),
                          im_step_tensor(step, IM_NAMED("a")), im_step_tensor(step, IM_NAMED("b")),
                          step->err);
}

static bool resize(struct im_step *step) {
    int64_t height = im_step_item(step, IM_NAMED_OR("target_size_height", 1));
    int64_t width = im_step_item(step, IM_NAMED_OR("target_size_width", 1));

    step->out->shape = im_shape_with(im_shape_with(step->in->shape, -2, height), -1, width);
    return true;
}

static bool upsample(struct im_step *step) {
    im_coreml_scale_image(step, im_step_value(step, IM_NAMED_OR("scale_factor_height", 1)),
                          im_step_value(step, IM_NAMED_OR("scale_factor_width", 1)));
    return true;
}

static const struct im_slice_masks masks = {
    .open_start = "begin_mask", .open_end = "end_mask", .dropped = "squeeze_mask"};

#define REDUCE(names, computes)                                                                    \
    IM_OP(names, REDUCE, im_op_reduce, .axes = IM_NAMED("axes"),                                   \
          .keep_dims = IM_NAMED("keep_dims"), .arithmetic = (computes),                            \
          .detail = IM_NO_AXES_MEAN_ALL)
#define SHUFFLE(names, size, way)                                                                  \
    IM_OP(names, OTHER, shuffle_blocks, .sizes = IM_NAMED(size), .detail = (way))

// clang-format off
static const struct im_op ops[] = {
    IM_OP("const", PORT, im_op_constant),
    IM_OP("identity", IDENTITY, im_op_identity),
    IM_OP("conv conv_quantized conv_transpose", CONVOLUTION, convolution),
    IM_OP("linear", MATMUL, linear),
    IM_OP("matmul", MATMUL, im_op_matmul, .transpose_a = IM_NAMED("transpose_x"),
          .transpose_b = IM_NAMED("transpose_y")),
    IM_OP("einsum", MATMUL, im_op_einsum),
    IM_OP("scaled_dot_product_attention", ATTENTION, attention),
    IM_OP("lstm gru rnn", RECURRENT, recurrent),
    IM_OP("cond", BRANCH, im_op_branch),
    IM_OP("while_loop", LOOP, im_op_while),

    IM_OP("max_pool", POOL, pool, .variant = "MAX"),
    IM_OP("avg_pool", POOL, pool, .variant = "AVG"),
    IM_OP("l2_pool", POOL, pool, .variant = "L2"),
    IM_OP("local_response_norm", NORMALIZE, im_coreml_lrn, .sizes = IM_NAMED("size")),
    IM_OP("batch_norm instance_norm l2_norm layer_norm", NORMALIZE, im_op_same_shape),
    IM_OP("softmax", SOFTMAX, im_op_softmax),
    IM_ACTIVATION("relu", "RELU"),
    IM_ACTIVATION("relu6", "RELU6"),
    IM_ACTIVATION("leaky_relu", "LEAKY_RELU"),
    IM_ACTIVATION("prelu", "PRELU"),
    IM_ACTIVATION("sigmoid", "LOGISTIC"),
    IM_ACTIVATION("sigmoid_hard", "HARD_SIGMOID"),
    IM_ACTIVATION("tanh", "TANH"),
    IM_ACTIVATION("elu", "ELU"),
    IM_ACTIVATION("gelu", "GELU"),
    IM_ACTIVATION("silu", "SWISH"),
    IM_ACTIVATION("softplus", "SOFT_RELU"),
    IM_ACTIVATION("softsign", "SOFTSIGN"),

    IM_ARITHMETIC("add", im_op_elementwise, IM_ADD),
    IM_ARITHMETIC("sub", im_op_elementwise, IM_SUBTRACT),
    IM_ARITHMETIC("mul", im_op_elementwise, IM_MULTIPLY),
    IM_ARITHMETIC("real_div", im_op_elementwise, IM_DIVIDE),
    IM_ARITHMETIC("floor_div", im_op_elementwise, IM_FLOOR_DIVIDE),
    IM_ARITHMETIC("pow", im_op_elementwise, IM_POWER),
    IM_ARITHMETIC("minimum", im_op_elementwise, IM_MINIMUM),
    IM_ARITHMETIC("maximum", im_op_elementwise, IM_MAXIMUM),
    IM_ARITHMETIC("equal", im_op_elementwise, IM_EQUAL),
    IM_ARITHMETIC("not_equal", im_op_elementwise, IM_NOT_EQUAL),
    IM_ARITHMETIC("less", im_op_elementwise, IM_LESS),
    IM_ARITHMETIC("less_equal", im_op_elementwise, IM_LESS_OR_EQUAL),
    IM_ARITHMETIC("greater", im_op_elementwise, IM_GREATER),
    IM_ARITHMETIC("greater_equal", im_op_elementwise, IM_GREATER_OR_EQUAL),
    IM_ARITHMETIC("logical_and", im_op_elementwise, IM_AND),
    IM_ARITHMETIC("logical_or", im_op_elementwise, IM_OR),
    IM_ARITHMETIC("logical_not", im_op_unary, IM_NOT),
    IM_ARITHMETIC("abs", im_op_unary, IM_ABSOLUTE),
    IM_ARITHMETIC("floor", im_op_unary, IM_FLOOR),
    IM_ARITHMETIC("ceil", im_op_unary, IM_CEILING),
    IM_OP("logical_xor mod", ELEMENTWISE, im_op_elementwise),
    IM_OP("acos asin atan atanh clamped_relu clip cos cosh erf exp exp2 inverse linear_activation "
          "log round rsqrt scaled_tanh sign sin sinh softplus_parametric sqrt square tan threshold "
          "thresholded_relu", ELEMENTWISE, im_op_same_shape),
    IM_OP("select", SELECT, choose),
    IM_OP("cast", CAST, im_op_unary, .arithmetic = IM_COPY),
    IM_OP("quantize dequantize", QUANTIZE, im_op_same_shape),
    IM_OP("scatter scatter_along_axis", SCATTER, im_op_same_shape),
    IM_OP("scatter_nd", SCATTER_ND, im_op_same_shape),
    IM_OP("argsort band_part cumsum reverse reverse_sequence slice_update read_state", OTHER,
          im_op_same_shape),

    IM_OP("shape", SHAPE, im_op_shape),
    IM_OP("reshape", RESHAPE, im_coreml_reshape, .sizes = IM_NAMED("shape")),
    IM_OP("flatten2d", RESHAPE, im_op_flatten, .axis = IM_NAMED_OR("axis", 1)),
    IM_OP("squeeze", RESHAPE, im_op_squeeze, .axes = IM_NAMED("axes")),
    IM_OP("expand_dims", RESHAPE, im_op_unsqueeze, .axes = IM_NAMED("axes")),
    IM_OP("transpose", TRANSPOSE, im_op_transpose, .axes = IM_NAMED("perm")),
    IM_OP("concat", CONCAT, im_op_concat, .axis = IM_NAMED("axis")),
    IM_OP("stack", CONCAT, im_op_stack, .axis = IM_NAMED("axis")),
    IM_OP("split", SPLIT, im_op_split, .axis = IM_NAMED("axis"), .sizes = IM_NAMED("split_sizes")),
    IM_OP("slice_by_index", SLICE, im_op_strided_slice, .starts = IM_NAMED("begin"),
          .ends = IM_NAMED("end"), .steps = IM_NAMED("stride"), .masks = &masks),
    IM_OP("slice_by_size", SLICE, im_op_slice_by_size, .starts = IM_NAMED("begin"),
          .sizes = IM_NAMED("size")),
    IM_OP("gather", GATHER, im_op_gather, .indices = IM_NAMED("indices"),
          .axis = IM_NAMED_OR("axis", 0), .batch_dims = IM_NAMED("batch_dims")),
    IM_OP("gather_nd", GATHER_ND, im_op_gather_nd, .indices = IM_NAMED("indices"),
          .batch_dims = IM_NAMED("batch_dims")),
    IM_OP("gather_along_axis", GATHER, im_op_same_shape, .data = IM_NAMED("indices")),
    IM_OP("fill_like", OTHER, im_op_same_shape, .data = IM_NAMED("ref_tensor")),
    IM_OP("tile", EXPAND, im_op_tile, .sizes = IM_NAMED("reps")),
    IM_OP("pad", PAD, im_op_pad, .sizes = IM_NAMED("pad")),
    IM_OP("range_1d", RANGE, im_op_range, .starts = IM_NAMED("start"), .ends = IM_NAMED("end"),
          .steps = IM_NAMED("step")),
    IM_OP("fill random_bernoulli random_normal random_uniform", FILL, im_op_fill,
          .sizes = IM_NAMED("shape"), .value = IM_NAMED("value")),
    IM_OP("topk", TOP_K, im_op_top_k, .sizes = IM_NAMED_OR("k", 1),
          .axis = IM_NAMED_OR("axis", -1)),
    IM_OP("one_hot", ONE_HOT, im_op_one_hot, .data = IM_NAMED("indices"),
          .sizes = IM_NAMED("one_hot_vector_size"), .axis = IM_NAMED_OR("axis", -1)),
    IM_OP("resize_bilinear resize_nearest_neighbor", RESIZE, resize),
    IM_OP("upsample_bilinear upsample_nearest_neighbor", RESIZE, upsample),
    IM_OP("sliding_windows", OTHER, im_coreml_windows, .axis = IM_NAMED("axis"),
          .sizes = IM_NAMED("size"), .steps = IM_NAMED_OR("stride", 1)),
    SHUFFLE("depth_to_space", "block_size", IM_TO_SPACE),
    SHUFFLE("pixel_shuffle", "upscale_factor", IM_TO_SPACE),
    SHUFFLE("space_to_depth", "block_size", IM_FROM_SPACE),
    SHUFFLE("pixel_unshuffle", "downscale_factor", IM_FROM_SPACE),
    REDUCE("reduce_sum", IM_ADD),
    REDUCE("reduce_prod", IM_MULTIPLY),
    REDUCE("reduce_l1_norm reduce_l2_norm reduce_log_sum reduce_log_sum_exp reduce_max reduce_mean "
           "reduce_min reduce_sum_square", IM_ARITHMETIC_NONE),
    IM_OP("reduce_argmax reduce_argmin", REDUCE, im_op_reduce, .axes = IM_NAMED_OR("axis", -1),
          .keep_dims = IM_NAMED("keep_dims")),
    IM_OP("affine batch_to_space classify constexpr_affine_dequantize "
          "constexpr_blockwise_shift_scale constexpr_cast constexpr_lut_to_dense "
          "constexpr_lut_to_sparse constexpr_sparse_blockwise_shift_scale "
          "constexpr_sparse_to_dense crop crop_resize list_gather list_length list_read "
          "list_scatter list_write make_list non_maximum_suppression non_zero random_categorical "
          "resample reshape_like resize space_to_batch write_state", OTHER, im_op_stated),
    {0},
};
// clang-format on

/* A list of values comes first, each under the same name. */
static bool apply_to_values(struct im_step *step) {
    const struct im_coreml_kind *kind = step->layer->reader_data;
    size_t count = 0;

    while (count < step->layer->input_count && strcmp(kind->parameters[count], "values") == 0)
        count++;
    if (count > 0)
        step->operand_count = count;
    return step->op->apply(step);
}

const struct im_dialect im_coreml_program_rules = {
    .tables = IM_TABLES(ops), .apply = apply_to_values, .named_input = im_coreml_argument};
