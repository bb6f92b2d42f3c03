/* Convolutions and pools. */
#include <string.h>

#include "graph/onnx/infer.h"

/* An operator's `detail`. */
enum {
    CHANNELS_LAST = 1,
    WEIGHTS_CHANNELS_LAST = 2,
    QUANTIZED = 4, /* the input and the weights are each followed by a scale and a zero point */
    BLOCKED = 8,   /* channels are padded to ONNX Runtime's block size */
};

static bool has_channels_last(const struct im_onnx_step *step) {
    return step->detail & CHANNELS_LAST || im_layer_integer(step->layer, "channels_last", 0);
}

/* With the channels first; of `rank` if its own is unknown. */
static struct im_shape input_shape(const struct im_onnx_step *step, int rank) {
    const struct im_shape *in = &step->in->shape;

    if (in->rank < 0)
        return im_shape_of_rank(rank);
    return has_channels_last(step) ? im_shape_move_axis(in, in->rank - 1, 1) : *in;
}

static void set_output_shape(const struct im_onnx_step *step, const struct im_shape *shape) {
    step->out->shape =
        has_channels_last(step) ? im_shape_move_axis(shape, 1, shape->rank - 1) : *shape;
}

static struct im_shape weights_shape(const struct im_onnx_step *step) {
    const struct im_shape *weights = &im_onnx_input(step, step->detail & QUANTIZED ? 3 : 1)->shape;

    return step->detail & WEIGHTS_CHANNELS_LAST ? im_shape_move_axis(weights, weights->rank - 1, 1)
                                                : *weights;
}

static void read_axes(const struct im_onnx_step *step, const char *name, int first, int64_t *axes) {
    struct im_list list = im_list_from_attribute(im_layer_attribute(step->layer, name));

    for (int i = 0; i < step->operation->spatial_rank; i++) {
        int64_t item = im_list_item(&list, first + i, axes[i]);

        axes[i] = MAX(item, IM_UNKNOWN);
    }
}

/* Fills the operation from the attributes. `weights` is NULL for a pool. A window of more axes
 * than an operation holds is left with none, and so its output sizes stay unknown. */
static enum im_padding read_window(const struct im_onnx_step *step, int rank,
                                   const struct im_shape *weights) {
    struct im_operation *window = step->operation;
    const char *padding = im_layer_text(step->layer, "auto_pad", "NOTSET");

    window->spatial_rank = rank > 2 && rank <= 2 + IM_MAX_SPATIAL_RANK ? rank - 2 : 0;
    window->groups = im_layer_integer(step->layer, "group", 1);
    window->ceil_mode = im_layer_integer(step->layer, "ceil_mode", 0);
    for (int i = 0; weights && i < window->spatial_rank; i++)
        window->kernel[i] = im_shape_dim(weights, 2 + i);
    read_axes(step, "kernel_shape", 0, window->kernel);
    read_axes(step, "strides", 0, window->strides);
    read_axes(step, "dilations", 0, window->dilations);
    if (strcmp(padding, "VALID") != 0) {
        read_axes(step, "pads", 0, window->pads_begin);
        read_axes(step, "pads", window->spatial_rank, window->pads_end);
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

static bool check_channels(const struct im_onnx_step *step, const struct im_shape *in,
                           int64_t expected) {
    return step->detail & BLOCKED ||
           im_dim_check(im_shape_dim(in, 1), expected,
                        "the input's channels differ from the weights'", step->err);
}

static bool convolution(const struct im_onnx_step *step) {
    struct im_shape weights = weights_shape(step), in = input_shape(step, weights.rank);
    struct im_shape out = start_output(&in, im_shape_dim(&weights, 0));
    enum im_padding padding = read_window(step, in.rank, &weights);
    struct im_operation *window = step->operation;

    window->output_channels = out.dims[1];
    if (!im_onnx_check_rank(step, 0, weights.rank) ||
        !check_channels(step, &in, im_dim_multiply(im_shape_dim(&weights, 1), window->groups)) ||
        !im_window_slide(window, padding, in.dims + 2, out.dims + 2, step->err))
        return false;
    if (step->detail & QUANTIZED)
        step->out->type = im_onnx_input(step, 7)->type;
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

static bool deconvolution(const struct im_onnx_step *step) {
    struct im_shape weights = weights_shape(step), in = input_shape(step, weights.rank);
    enum im_padding padding = read_window(step, in.rank, &weights);
    struct im_operation *window = step->operation;
    struct im_shape out =
        start_output(&in, im_dim_multiply(im_shape_dim(&weights, 1), window->groups));
    struct im_list wanted = im_list_from_attribute(im_layer_attribute(step->layer, "output_shape"));
    int64_t extra[IM_MAX_SPATIAL_RANK] = {0};
    bool sized = wanted.count > 0 && wanted.count >= window->spatial_rank;

    window->output_channels = out.dims[1];
    if (!im_onnx_check_rank(step, 0, weights.rank) ||
        !check_channels(step, &in, im_shape_dim(&weights, 0)))
        return false;
    read_axes(step, "output_padding", 0, extra);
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

static int pool_rank(const struct im_onnx_step *step) {
    const struct im_attribute *kernel = im_layer_attribute(step->layer, "kernel_shape");

    return kernel && kernel->count <= IM_MAX_RANK - 2 ? (int)kernel->count + 2 : IM_UNKNOWN;
}

static bool pool(const struct im_onnx_step *step) {
    struct im_shape in = input_shape(step, pool_rank(step));
    struct im_shape out = start_output(&in, im_shape_dim(&in, 1));
    enum im_padding padding = read_window(step, in.rank, NULL);

    if (!im_onnx_check_rank(step, 0, pool_rank(step)) ||
        !im_window_slide(step->operation, padding, in.dims + 2, out.dims + 2, step->err))
        return false;
    /* ONNX Runtime pads as if there were no dilation, against the specification. */
    for (int i = 0; padding != IM_PADDING_EXPLICIT && i < step->operation->spatial_rank; i++) {
        if (step->operation->dilations[i] > 1)
            out.dims[2 + i] = IM_UNKNOWN;
    }
    set_output_shape(step, &out);
    im_onnx_set_output(step, 1, IM_DTYPE_INT64, step->out->shape);
    return true;
}

static bool global_pool(const struct im_onnx_step *step) {
    struct im_shape shape = input_shape(step, IM_UNKNOWN);

    read_window(step, shape.rank, &shape);
    for (int i = 2; i < shape.rank; i++)
        shape.dims[i] = 1;
    set_output_shape(step, &shape);
    return true;
}

/* Only the second norm has a name among the kinds of pool. */
static bool norm_pool(const struct im_onnx_step *step) {
    if (im_layer_real(step->layer, "p", 2) != 2)
        step->layer->operation = NULL;
    return im_layer_attribute(step->layer, "kernel_shape") ? pool(step) : global_pool(step);
}

static bool unpool(const struct im_onnx_step *step) {
    struct im_shape in = input_shape(step, pool_rank(step));
    struct im_shape out = start_output(&in, im_shape_dim(&in, 1));
    struct im_list wanted = im_list_from_tensor(im_layer_input(step->layer, 2));

    im_window_spread(step->operation, read_window(step, in.rank, NULL), in.dims + 2, NULL, NULL,
                     out.dims + 2);
    step->out->shape = wanted.count ? im_list_to_shape(&wanted) : out;
    step->layer->operation = NULL;
    return true;
}

/* Depthwise, along a sequence that continues from a state. */
static bool causal_convolution(const struct im_onnx_step *step) {
    step->layer->macs =
        im_dim_multiply(im_shape_elements(&step->in->shape), im_onnx_input_dim(step, 1, 2));
    im_onnx_set_output(step, 1, step->in->type, im_onnx_input(step, 3)->shape);
    return im_onnx_same_shape(step);
}

#define CONVOLUTION(op, flags)                                                                     \
    {                                                                                              \
        .name = (op), .rule = convolution, .detail = (flags), .kind = IM_OPERATION_CONVOLUTION,    \
        .settings = (flags)&QUANTIZED ? ~(IM_INPUT(0) | IM_INPUT(3) | IM_INPUT(8)) : 0             \
    }
#define POOL(op, function, title, flags)                                                           \
    {                                                                                              \
        .name = (op), .rule = (function), .settings = IM_INPUTS_FROM(1), .detail = (flags),        \
        .kind = IM_OPERATION_POOLING, .variant = (title)                                           \
    }

const struct im_onnx_operator im_onnx_window_operators[] = {
    CONVOLUTION("Conv", 0),
    CONVOLUTION("DeformConv", 0),
    CONVOLUTION("QLinearConv", QUANTIZED),
    CONVOLUTION("com.microsoft::FusedConv", 0),
    CONVOLUTION("com.microsoft::NhwcConv", CHANNELS_LAST | WEIGHTS_CHANNELS_LAST),
    CONVOLUTION("com.microsoft::NhwcFusedConv", CHANNELS_LAST),
    CONVOLUTION("com.microsoft::QLinearConv", QUANTIZED),
    CONVOLUTION("com.microsoft.nchwc::Conv", BLOCKED),
    CONVOLUTION("com.ms.internal.nhwc::Conv", CHANNELS_LAST),
    CONVOLUTION("com.ms.internal.nhwc::QLinearConv", CHANNELS_LAST | QUANTIZED),
    {.name = "ConvInteger",
     .rule = convolution,
     .settings = IM_INPUTS_FROM(2),
     .type = IM_DTYPE_INT32,
     .kind = IM_OPERATION_CONVOLUTION},
    {.name = "ConvTranspose", .rule = deconvolution, .kind = IM_OPERATION_DECONVOLUTION},
    {.name = "CausalConvWithState", .rule = causal_convolution, .settings = IM_INPUT(3)},
    POOL("AveragePool", pool, "AVG", 0),
    POOL("LpPool", norm_pool, "L2", 0),
    POOL("MaxPool", pool, "MAX", 0),
    POOL("MaxUnpool", unpool, NULL, 0),
    POOL("GlobalAveragePool", global_pool, "AVG", 0),
    POOL("GlobalLpPool", norm_pool, "L2", 0),
    POOL("GlobalMaxPool", global_pool, "MAX", 0),
    POOL("com.microsoft::NhwcMaxPool", pool, "MAX", CHANNELS_LAST),
    POOL("com.microsoft::QLinearAveragePool", pool, "AVG", 0),
    POOL("com.microsoft::QLinearGlobalAveragePool", global_pool, "AVG", 0),
    POOL("com.microsoft.nchwc::AveragePool", pool, "AVG", 0),
    POOL("com.microsoft.nchwc::MaxPool", pool, "MAX", 0),
    POOL("com.microsoft.nchwc::GlobalAveragePool", global_pool, "AVG", 0),
    POOL("com.microsoft.nchwc::GlobalMaxPool", global_pool, "MAX", 0),
    POOL("com.ms.internal.nhwc::AveragePool", pool, "AVG", CHANNELS_LAST),
    POOL("com.ms.internal.nhwc::MaxPool", pool, "MAX", CHANNELS_LAST),
    {0},
};
