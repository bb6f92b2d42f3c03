/* Convolutions and pools. */
#include <string.h>

#include "graph/onnx/rules.h"

/* An operator's `detail`. */
enum {
    CHANNELS_LAST = 1,
    WEIGHTS_CHANNELS_LAST = 2,
    QUANTIZED = 4, /* the input and the weights are each followed by a scale and a zero point */
    BLOCKED = 8,   /* channels are padded to ONNX Runtime's block size */
};

static bool has_channels_last(const struct im_step *step) {
    return step->op->detail & CHANNELS_LAST || im_layer_integer(step->layer, "channels_last", 0);
}

/* With the channels first; of `rank` if its own is unknown. */
static struct im_shape input_shape(const struct im_step *step, int rank) {
    const struct im_shape *in = &step->in->shape;

    if (in->rank < 0)
        return im_shape_of_rank(rank);
    return has_channels_last(step) ? im_shape_move_axis(in, in->rank - 1, 1) : *in;
}

static void set_output_shape(const struct im_step *step, const struct im_shape *shape) {
    step->out->shape =
        has_channels_last(step) ? im_shape_move_axis(shape, 1, shape->rank - 1) : *shape;
}

static struct im_shape weights_shape(const struct im_step *step) {
    const struct im_shape *weights =
        &im_step_input(step, step->op->detail & QUANTIZED ? 3 : 1)->shape;

    return step->op->detail & WEIGHTS_CHANNELS_LAST
               ? im_shape_move_axis(weights, weights->rank - 1, 1)
               : *weights;
}

static void read_axes(const struct im_step *step, const struct im_operation *window,
                      const char *name, int first, int64_t *axes) {
    struct im_list list = im_step_attribute(step, name);

    im_window_read(window, axes, &list, first, 1);
}

/* Fills `window` from the attributes. `weights` is NULL for a pool. A window of more axes than an
 * operation holds is left with none, and so its output sizes stay unknown. */
static enum im_padding read_window(const struct im_step *step, struct im_operation *window,
                                   int rank, const struct im_shape *weights) {
    const char *padding = im_layer_text(step->layer, "auto_pad", "NOTSET");

    window->spatial_rank = rank > 2 && rank <= 2 + IM_MAX_SPATIAL_RANK ? rank - 2 : 0;
    window->groups = im_layer_integer(step->layer, "group", 1);
    window->ceil_mode = im_layer_integer(step->layer, "ceil_mode", 0);
    for (int i = 0; weights && i < window->spatial_rank; i++)
        window->kernel[i] = im_shape_dim(weights, 2 + i);
    read_axes(step, window, "kernel_shape", 0, window->kernel);
    read_axes(step, window, "strides", 0, window->strides);
    read_axes(step, window, "dilations", 0, window->dilations);
    if (strcmp(padding, "VALID") != 0) {
        read_axes(step, window, "pads", 0, window->pads_begin);
        read_axes(step, window, "pads", window->spatial_rank, window->pads_end);
    }
    return strcmp(padding, "SAME_UPPER") == 0   ? IM_PADDING_SAME_UPPER
           : strcmp(padding, "SAME_LOWER") == 0 ? IM_PADDING_SAME_LOWER
                                                : IM_PADDING_EXPLICIT;
}

static struct im_shape start_output(const struct im_shape *in, int64_t channels) {
    struct im_shape out = im_shape_of_rank(in->rank > 2 ? in->rank : IM_UNKNOWN);

    out.dims[0] = im_shape_dim(in, 0);
    out.dims[1] = channels;
    return out;
}

static bool check_channels(const struct im_step *step, const struct im_shape *in,
                           int64_t expected) {
    return step->op->detail & BLOCKED ||
           im_dim_check(im_shape_dim(in, 1), expected,
                        "the input's channels differ from the weights'", step->err);
}

static bool convolution(struct im_step *step) {
    struct im_operation *window = im_step_operation(step, IM_OPERATION_CONVOLUTION);
    struct im_shape weights = weights_shape(step), in = input_shape(step, weights.rank);
    struct im_shape out = start_output(&in, im_shape_dim(&weights, 0));
    enum im_padding padding = read_window(step, window, in.rank, &weights);

    window->output_channels = out.dims[1];
    if (!im_step_check_rank(step, 0, weights.rank) ||
        !check_channels(step, &in, im_dim_multiply(im_shape_dim(&weights, 1), window->groups)) ||
        !im_window_slide(window, padding, in.dims + 2, out.dims + 2, step->err))
        return false;
    if (step->op->detail & QUANTIZED)
        step->out->type = im_step_input(step, 7)->type;
    step->layer->macs = im_convolution_macs(&out, out.dims[1], &weights);
    set_output_shape(step, &out);
    return true;
}

/* Runtimes disagree where the wanted size is more than the windows cover. */
static void doubt_uncovered(const struct im_operation *window, const int64_t *extra, int64_t *out) {
    for (int i = 0; i < window->spatial_rank; i++) {
        int64_t reach = im_dim_multiply(window->kernel[i] - 1, window->dilations[i]);

        if (im_dim_add(reach, im_dim_add(extra[i], 1)) < window->strides[i])
            out[i] = IM_UNKNOWN;
    }
}

static bool deconvolution(struct im_step *step) {
    struct im_operation *window = im_step_operation(step, IM_OPERATION_DECONVOLUTION);
    struct im_shape weights = weights_shape(step), in = input_shape(step, weights.rank);
    enum im_padding padding = read_window(step, window, in.rank, &weights);
    struct im_shape out =
        start_output(&in, im_dim_multiply(im_shape_dim(&weights, 1), window->groups));
    struct im_list wanted = im_step_attribute(step, "output_shape");
    int64_t extra[IM_MAX_SPATIAL_RANK] = {0};
    bool sized = wanted.count > 0 && wanted.count >= window->spatial_rank;

    window->output_channels = out.dims[1];
    if (!im_step_check_rank(step, 0, weights.rank) ||
        !check_channels(step, &in, im_shape_dim(&weights, 0)))
        return false;
    read_axes(step, window, "output_padding", 0, extra);
    im_window_spread(window, padding, in.dims + 2, extra,
                     sized ? wanted.items + wanted.count - window->spatial_rank : NULL,
                     out.dims + 2);
    if (!sized && padding != IM_PADDING_EXPLICIT)
        doubt_uncovered(window, extra, out.dims + 2);
    in.dims[1] = 1;
    step->layer->macs = im_convolution_macs(&in, 1, &weights);
    set_output_shape(step, &out);
    return true;
}

static int pool_rank(const struct im_step *step) {
    const struct im_attribute *kernel = im_layer_attribute(step->layer, "kernel_shape");

    return kernel && kernel->count <= IM_MAX_RANK - 2 ? (int)kernel->count + 2 : IM_UNKNOWN;
}

static bool pool(struct im_step *step) {
    struct im_operation *window = im_step_operation(step, IM_OPERATION_POOLING);
    struct im_shape in = input_shape(step, pool_rank(step));
    struct im_shape out = start_output(&in, im_shape_dim(&in, 1));
    enum im_padding padding = read_window(step, window, in.rank, NULL);

    if (!im_step_check_rank(step, 0, pool_rank(step)) ||
        !im_window_slide(window, padding, in.dims + 2, out.dims + 2, step->err))
        return false;
    /* ONNX Runtime pads as if there were no dilation, against the specification. */
    for (int i = 0; padding != IM_PADDING_EXPLICIT && i < window->spatial_rank; i++) {
        if (window->dilations[i] > 1)
            out.dims[2 + i] = IM_UNKNOWN;
    }
    set_output_shape(step, &out);
    im_step_set_output(step, 1, IM_DTYPE_INT64, step->out->shape);
    return true;
}

static bool global_pool(struct im_step *step) {
    struct im_operation *window = im_step_operation(step, IM_OPERATION_POOLING);
    struct im_shape shape = input_shape(step, IM_UNKNOWN);

    read_window(step, window, shape.rank, &shape);
    for (int i = 2; i < shape.rank; i++)
        shape.dims[i] = 1;
    set_output_shape(step, &shape);
    return true;
}

/* struct im_operation can describe such a pool only for the L2 norm. */
static bool norm_pool(struct im_step *step) {
    bool ok = im_layer_attribute(step->layer, "kernel_shape") ? pool(step) : global_pool(step);

    if (im_layer_real(step->layer, "p", 2) != 2)
        step->layer->operation = NULL;
    return ok;
}

static bool unpool(struct im_step *step) {
    struct im_operation *window = im_step_operation(step, IM_OPERATION_POOLING);
    struct im_shape in = input_shape(step, pool_rank(step));
    struct im_shape out = start_output(&in, im_shape_dim(&in, 1));
    struct im_list wanted = im_step_list(step, IM_AT(2));

    im_window_spread(window, read_window(step, window, in.rank, NULL), in.dims + 2, NULL, NULL,
                     out.dims + 2);
    step->out->shape = wanted.count ? im_list_to_shape(&wanted) : out;
    step->layer->operation = NULL;
    return true;
}

/* Depthwise, along a sequence that continues from a state. */
static bool causal_convolution(struct im_step *step) {
    step->layer->macs =
        im_dim_multiply(im_shape_elements(&step->in->shape), im_step_input_dim(step, 1, 2));
    im_step_set_output(step, 1, step->in->type, im_step_input(step, 3)->shape);
    return im_op_same_shape(step);
}

enum { QUANTIZED_BIAS = 8 };

// clang-format off
const struct im_op im_onnx_window_ops[] = {
    IM_OP("Conv DeformConv com.microsoft::FusedConv", CONVOLUTION, convolution),
    IM_OP("com.microsoft::NhwcConv", CONVOLUTION, convolution,
          .detail = CHANNELS_LAST | WEIGHTS_CHANNELS_LAST),
    IM_OP("com.microsoft::NhwcFusedConv com.ms.internal.nhwc::Conv", CONVOLUTION, convolution,
          .detail = CHANNELS_LAST),
    IM_OP("com.microsoft.nchwc::Conv", CONVOLUTION, convolution, .detail = BLOCKED),
    IM_OP("QLinearConv com.microsoft::QLinearConv", CONVOLUTION, convolution, .detail = QUANTIZED,
          .settings = IM_ONNX_SCALES & ~IM_INPUT(QUANTIZED_BIAS)),
    IM_OP("com.ms.internal.nhwc::QLinearConv", CONVOLUTION, convolution,
          .detail = CHANNELS_LAST | QUANTIZED,
          .settings = IM_ONNX_SCALES & ~IM_INPUT(QUANTIZED_BIAS)),
    IM_OP("ConvInteger", CONVOLUTION, convolution, .settings = IM_INPUTS_FROM(2),
          .type = IM_DTYPE_INT32),
    IM_OP("ConvTranspose", CONVOLUTION, deconvolution),
    IM_OP("CausalConvWithState", CONVOLUTION, causal_convolution, .settings = IM_INPUT(3)),

    IM_ONNX_OP("AveragePool com.microsoft::QLinearAveragePool com.microsoft.nchwc::AveragePool",
               POOL, pool, .variant = "AVG"),
    IM_ONNX_OP("com.ms.internal.nhwc::AveragePool", POOL, pool, .variant = "AVG",
               .detail = CHANNELS_LAST),
    IM_ONNX_OP("MaxPool com.microsoft.nchwc::MaxPool", POOL, pool, .variant = "MAX"),
    IM_ONNX_OP("com.microsoft::NhwcMaxPool com.ms.internal.nhwc::MaxPool", POOL, pool,
               .variant = "MAX", .detail = CHANNELS_LAST),
    IM_ONNX_OP("GlobalAveragePool com.microsoft::QLinearGlobalAveragePool "
               "com.microsoft.nchwc::GlobalAveragePool", POOL, global_pool, .variant = "AVG"),
    IM_ONNX_OP("GlobalMaxPool com.microsoft.nchwc::GlobalMaxPool", POOL, global_pool,
               .variant = "MAX"),
    IM_ONNX_OP("LpPool GlobalLpPool", POOL, norm_pool, .variant = "L2"),
    IM_ONNX_OP("MaxUnpool", OTHER, unpool),
    {0},
};
// clang-format on
