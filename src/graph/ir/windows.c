/* Convolutions, pools and resizing in IR. */
#include <math.h>
#include <string.h>

#include "graph/ir/rules.h"

static enum im_padding read_window(const struct im_step *step, struct im_operation *window,
                                   int rank) {
    const struct {
        const char *name;
        int64_t *values;
    } lists[] = {{.name = "strides", .values = window->strides},
                 {.name = "dilations", .values = window->dilations},
                 {.name = "pads_begin", .values = window->pads_begin},
                 {.name = "pads_end", .values = window->pads_end}};
    size_t count = im_step_says(step, "auto_pad", "valid") ? 2 : G_N_ELEMENTS(lists);

    window->spatial_rank = rank > 0 && rank <= IM_MAX_SPATIAL_RANK ? rank : 0;
    for (size_t i = 0; i < count; i++) {
        struct im_list list = im_step_attribute(step, lists[i].name);

        im_window_read(window, lists[i].values, &list, 0, 1);
    }
    return im_step_says(step, "auto_pad", "same_upper")   ? IM_PADDING_SAME_UPPER
           : im_step_says(step, "auto_pad", "same_lower") ? IM_PADDING_SAME_LOWER
                                                          : IM_PADDING_EXPLICIT;
}

/* Weights are [groups,] outputs, inputs, kernel; a deconvolution has its inputs first. */
static struct im_slide read_convolution(const struct im_step *step, enum im_operation_kind kind) {
    const struct im_shape *weights = &im_step_tensor(step, step->op->weights)->shape;
    int grouped = g_str_has_prefix(step->layer->op, "Group");
    int swapped = kind == IM_OPERATION_DECONVOLUTION;
    struct im_operation *window = im_step_operation(step, kind);
    struct im_slide slide = {.window = window, .data = step->in};

    slide.padding = read_window(step, window, weights->rank - 2 - grouped);
    slide.group_inputs = im_shape_dim(weights, grouped + !swapped);
    window->groups = grouped ? im_shape_dim(weights, 0) : im_layer_integer(step->layer, "group", 1);
    window->output_channels =
        im_dim_multiply(im_shape_dim(weights, grouped + swapped), grouped ? window->groups : 1);
    for (int i = 0; i < window->spatial_rank; i++)
        window->kernel[i] = weights->dims[grouped + 2 + i];
    return slide;
}

bool im_ir_convolution(struct im_step *step) {
    struct im_slide slide = read_convolution(step, IM_OPERATION_CONVOLUTION);

    return im_step_slide(step, &slide);
}

bool im_ir_deconvolution(struct im_step *step) {
    struct im_slide slide = read_convolution(step, IM_OPERATION_DECONVOLUTION);
    struct im_list extra = im_step_attribute(step, "output_padding"),
                   sizes = im_step_list(step, step->op->sizes);
    int64_t extra_sizes[IM_MAX_SPATIAL_RANK] = {0}, wanted[IM_MAX_SPATIAL_RANK] = {0};

    im_window_read(slide.window, extra_sizes, &extra, 0, 1);
    im_window_read(slide.window, wanted, &sizes, 0, 1);
    slide.extra = extra_sizes;
    slide.wanted = im_step_has(step, step->op->sizes) ? wanted : NULL;
    /* Without an output shape, automatic padding means none. */
    if (!slide.wanted && slide.padding != IM_PADDING_EXPLICIT) {
        slide.padding = IM_PADDING_EXPLICIT;
        memset(slide.window->pads_begin, 0, sizeof slide.window->pads_begin);
        memset(slide.window->pads_end, 0, sizeof slide.window->pads_end);
    }
    return im_step_slide(step, &slide);
}

/* Unlike "ceil_torch", "ceil" keeps a last window that starts in the padding. */
static void keep_last_windows(const struct im_step *step, const struct im_operation *window) {
    struct im_shape *out = &step->out->shape;

    for (int i = 0; out->rank > window->spatial_rank && i < window->spatial_rank; i++) {
        int axis = out->rank - window->spatial_rank + i;
        int64_t padded = im_dim_add(step->in->shape.dims[axis],
                                    im_dim_add(window->pads_begin[i], window->pads_end[i]));
        int64_t last_end =
            im_dim_add(im_dim_multiply(MAX(out->dims[axis], 0) - 1, window->strides[i]),
                       im_dim_multiply(MAX(window->kernel[i], 0) - 1, window->dilations[i]));

        if (last_end >= 0 && last_end < padded - 1)
            out->dims[axis]++;
    }
}

bool im_ir_pool(struct im_step *step) {
    struct im_operation *window = im_step_operation(step, IM_OPERATION_POOLING);
    struct im_list kernel = im_step_attribute(step, "kernel");
    enum im_padding padding = read_window(step, window, kernel.count);
    bool keeps_last = im_step_says(step, "rounding_type", "ceil");

    window->ceil_mode = keeps_last || im_step_says(step, "rounding_type", "ceil_torch");
    im_window_read(window, window->kernel, &kernel, 0, 1);
    if (!im_step_slide(step,
                       &(struct im_slide){.window = window, .padding = padding, .data = step->in}))
        return false;
    if (keeps_last)
        keep_last_windows(step, window);
    im_step_shape_outputs(step, step->out->shape);
    return true;
}

bool im_ir_adaptive_pool(struct im_step *step) {
    struct im_list sizes = im_step_list(step, step->op->sizes);
    struct im_shape shape = step->in->shape;

    for (int axis = 2; axis < shape.rank; axis++)
        shape = im_shape_with(shape, axis, im_list_item(&sizes, axis - 2, IM_UNKNOWN));
    im_step_shape_outputs(step, shape);
    return true;
}

bool im_ir_lrn(struct im_step *step) {
    struct im_operation *lrn = im_step_operation(step, IM_OPERATION_LRN);
    struct im_list axes = im_step_list(step, step->op->axes);
    /* Without the .bin only the number of axes is known, and an image has two spatial ones. */
    bool across =
        axes.count == 1 &&
        (axes.items[0] == 1 || (axes.items[0] == IM_UNKNOWN_ITEM && step->in->shape.rank == 4));

    lrn->variant = across                                    ? "CROSS_MAP"
                   : axes.count == 2                         ? "IN_MAP_2D"
                   : axes.count == 1 && im_list_known(&axes) ? "IN_MAP_1D"
                                                             : NULL;
    lrn->kernel[0] = im_layer_integer(step->layer, "size", IM_UNKNOWN);
    lrn->alpha = im_layer_real(step->layer, "alpha", NAN);
    lrn->beta = im_layer_real(step->layer, "beta", NAN);
    lrn->kappa = im_layer_real(step->layer, "bias", NAN);
    lrn->is_scaled = true;
    step->out->shape = step->in->shape;
    return true;
}

/* In single precision and with the same nudge as OpenVINO. */
static int64_t scale_size(int64_t size, struct im_value scale) {
    double scaled = (double)(float)size * (double)((float)scale.real + 1e-6F);

    return size >= 0 && scale.known && scaled >= 0 && scaled < 0x1p53 ? (int64_t)(float)scaled
                                                                      : IM_UNKNOWN;
}

/* Version 1 has its axes as an attribute, 4 takes both sizes and scales, and 11 takes one. */
bool im_ir_interpolate(struct im_step *step) {
    bool takes_both = im_dtype_is_float(im_step_input(step, 2)->type);
    bool by_scale = im_step_says(step, "shape_calculation_mode", "scales");
    const struct im_tensor *target = im_step_input(step, takes_both && by_scale ? 2 : 1);
    struct im_list axes = im_layer_attribute(step->layer, "axes")
                              ? im_step_attribute(step, "axes")
                              : im_step_list(step, IM_AT(takes_both ? 3 : 2));
    struct im_list before = im_step_attribute(step, "pads_begin");
    struct im_list after = im_step_attribute(step, "pads_end");
    struct im_list sizes = im_list_from_tensor(target);
    struct im_shape shape = step->in->shape;

    if (im_layer_attribute(step->layer, "shape_calculation_mode"))
        shape = im_shape_pad(&shape, &before, &after);
    if (!im_list_known(&axes))
        shape = im_shape_of_rank(shape.rank);
    for (int i = 0; im_list_known(&axes) && i < (axes.count ? axes.count : shape.rank); i++) {
        int64_t axis = im_list_item(&axes, i, i);

        shape = im_shape_with(
            shape, axis,
            by_scale ? scale_size(im_shape_dim(&shape, axis), im_value_at(target, (size_t)i))
                     : im_list_item(&sizes, i, IM_UNKNOWN));
    }
    step->out->shape = shape;
    return true;
}

bool im_ir_shuffle_blocks(struct im_step *step) {
    const struct im_shape *in = &step->in->shape;

    step->out->shape = im_shape_shuffle(in, im_layer_integer(step->layer, "block_size", 1),
                                        step->op->detail == IM_TO_SPACE, 1, 2, in->rank - 2);
    return true;
}
