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

    slide.window->variant = step->op->arguments;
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
    step->out->shape =
        im_shape_shuffle(&step->in->shape, im_step_item(step, 0), im_step_item(step, 1), 1, 2, 2);
    return true;
}

#define REDUCE "axes keep_dims=0 =1"

// clang-format off
static const struct im_op ops[] = {
    {"const", im_op_constant, NULL, 0},
    {"identity", im_op_identity, NULL, 0},
    {"conv conv_quantized conv_transpose", convolution, NULL, 0},
    {"linear", linear, NULL, 0},
    {"matmul", im_op_matmul, "transpose_x transpose_y", 0},
    {"einsum", im_op_einsum, NULL, 0},
    {"scaled_dot_product_attention", im_op_attention, "query key value", 0},
    {"lstm gru rnn", recurrent, NULL, 0},
    {"cond", im_op_branch, NULL, 0},
    {"while_loop", im_op_while, NULL, 0},

    {"max_pool", pool, "MAX", 0},
    {"avg_pool", pool, "AVG", 0},
    {"l2_pool", pool, "L2", 0},
    {"local_response_norm", im_coreml_lrn, "size alpha beta k", 0},
    {"softmax", im_op_softmax, "=1", 0},
    {"relu", im_op_activation, "RELU", 0},
    {"relu6", im_op_activation, "RELU6", 0},
    {"leaky_relu", im_op_activation, "LEAKY_RELU", 0},
    {"prelu", im_op_activation, "PRELU", 0},
    {"sigmoid", im_op_activation, "LOGISTIC", 0},
    {"sigmoid_hard", im_op_activation, "HARD_SIGMOID", 0},
    {"tanh", im_op_activation, "TANH", 0},
    {"elu", im_op_activation, "ELU", 0},
    {"gelu", im_op_activation, "GELU", 0},
    {"silu", im_op_activation, "SWISH", 0},
    {"softplus", im_op_activation, "SOFT_RELU", 0},
    {"softsign", im_op_activation, "SOFTSIGN", 0},

    {"add", im_op_elementwise, NULL, IM_ADD},
    {"sub", im_op_elementwise, NULL, IM_SUBTRACT},
    {"mul", im_op_elementwise, NULL, IM_MULTIPLY},
    {"real_div", im_op_elementwise, NULL, IM_DIVIDE},
    {"floor_div", im_op_elementwise, NULL, IM_FLOOR_DIVIDE},
    {"pow", im_op_elementwise, NULL, IM_POWER},
    {"minimum", im_op_elementwise, NULL, IM_MINIMUM},
    {"maximum", im_op_elementwise, NULL, IM_MAXIMUM},
    {"equal", im_op_elementwise, NULL, IM_EQUAL},
    {"not_equal", im_op_elementwise, NULL, IM_NOT_EQUAL},
    {"less", im_op_elementwise, NULL, IM_LESS},
    {"less_equal", im_op_elementwise, NULL, IM_LESS_OR_EQUAL},
    {"greater", im_op_elementwise, NULL, IM_GREATER},
    {"greater_equal", im_op_elementwise, NULL, IM_GREATER_OR_EQUAL},
    {"logical_and", im_op_elementwise, NULL, IM_AND},
    {"logical_or", im_op_elementwise, NULL, IM_OR},
    {"logical_xor mod", im_op_elementwise, NULL, 0},
    {"select", im_op_select, "cond a b", 0},
    {"cast", im_op_unary, NULL, IM_COPY},
    {"logical_not", im_op_unary, NULL, IM_NOT},
    {"abs", im_op_unary, NULL, IM_ABSOLUTE},
    {"floor", im_op_unary, NULL, IM_FLOOR},
    {"ceil", im_op_unary, NULL, IM_CEILING},
    {"acos argsort asin atan atanh band_part batch_norm clamped_relu clip cos cosh cumsum dequantize "
     "erf exp exp2 instance_norm inverse l2_norm layer_norm linear_activation log quantize reverse "
     "reverse_sequence round rsqrt scaled_tanh sign sin sinh slice_update softplus_parametric sqrt "
     "square tan threshold thresholded_relu scatter scatter_along_axis scatter_nd "
     "read_state", im_op_unary, NULL, 0},

    {"shape", im_op_shape, NULL, 0},
    {"reshape", im_coreml_reshape, "shape", 0},
    {"flatten2d", im_op_flatten, "axis=1", 0},
    {"squeeze", im_op_squeeze, "axes", 0},
    {"expand_dims", im_op_unsqueeze, "axes", 0},
    {"transpose", im_op_transpose, "perm", 0},
    {"concat", im_op_concat, "axis", 0},
    {"stack", im_op_stack, "axis", 0},
    {"split", im_op_split, "axis split_sizes", 0},
    {"slice_by_index", im_op_strided_slice, "begin end stride begin_mask end_mask squeeze_mask", 0},
    {"slice_by_size", im_op_slice_by_size, "begin size", 0},
    {"gather", im_op_gather, "indices axis=0 batch_dims=0", 0},
    {"gather_nd", im_op_gather_nd, "indices batch_dims=0", 0},
    {"fill_like", im_op_like, "ref_tensor", 0},
    {"gather_along_axis", im_op_like, "indices", 0},
    {"tile", im_op_tile, "reps", 0},
    {"pad", im_op_pad, "pad", 0},
    {"range_1d", im_op_range, "start end step", 0},
    {"fill random_bernoulli random_normal random_uniform", im_op_fill, "shape value", 0},
    {"topk", im_op_top_k, "k=1 axis=-1", 0},
    {"one_hot", im_op_one_hot, "one_hot_vector_size axis=-1 indices", 0},
    {"resize_bilinear resize_nearest_neighbor", im_coreml_resize,
     "target_size_height=1 target_size_width=1", 0},
    {"upsample_bilinear upsample_nearest_neighbor", im_coreml_upsample,
     "scale_factor_height=1 scale_factor_width=1", 0},
    {"sliding_windows", im_coreml_windows, "axis size stride=1", 0},
    {"depth_to_space", shuffle_blocks, "block_size =1", 0},
    {"pixel_shuffle", shuffle_blocks, "upscale_factor =1", 0},
    {"space_to_depth", shuffle_blocks, "block_size =0", 0},
    {"pixel_unshuffle", shuffle_blocks, "downscale_factor =0", 0},
    {"reduce_sum", im_op_reduce, REDUCE, IM_ADD},
    {"reduce_prod", im_op_reduce, REDUCE, IM_MULTIPLY},
    {"reduce_l1_norm reduce_l2_norm reduce_log_sum reduce_log_sum_exp reduce_max reduce_mean "
     "reduce_min reduce_sum_square", im_op_reduce, REDUCE, 0},
    {"reduce_argmax reduce_argmin", im_op_reduce, "axis=-1 keep_dims=0", 0},
    {"affine batch_to_space classify constexpr_affine_dequantize constexpr_blockwise_shift_scale "
     "constexpr_cast constexpr_lut_to_dense constexpr_lut_to_sparse "
     "constexpr_sparse_blockwise_shift_scale constexpr_sparse_to_dense crop crop_resize "
     "list_gather list_length list_read list_scatter list_write make_list non_maximum_suppression "
     "non_zero random_categorical resample reshape_like resize space_to_batch write_state",
     im_op_stated, NULL, 0},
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
    .ops = ops, .apply = apply_to_values, .named_input = im_coreml_argument};
