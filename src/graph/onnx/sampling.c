/* Operators that resample pictures and signals. */
#include <math.h>
#include <string.h>

#include "graph/onnx/rules.h"

static int64_t to_dim(float size) {
    return !(size >= 0) ? IM_UNKNOWN : size < 0x1p62F ? (int64_t)size : INT64_MAX;
}

/* The axes that a list of sizes or scales is for: those named, or else all. */
struct axes {
    int count; /* or IM_UNKNOWN */
    int indices[IM_MAX_RANK];
    bool from_end; /* whether any was named by a negative number */
};

/* Starts the output as the input, with those axes unknown. */
static bool open_axes(const struct im_step *step, struct axes *axes) {
    struct im_list named = im_step_attribute(step, "axes");
    int rank = step->in->shape.rank;

    *axes = (struct axes){.count = named.count ? named.count : rank};
    if (rank < 0 || !im_list_known(&named) || axes->count > rank) {
        axes->count = IM_UNKNOWN;
        step->out->shape = im_shape_of_rank(rank);
        return true;
    }
    step->out->shape = step->in->shape;
    for (int i = 0; i < axes->count; i++) {
        if (!im_shape_axis(rank, im_list_item(&named, i, i), &axes->indices[i], step->err))
            return false;
        axes->from_end |= im_list_item(&named, i, i) < 0;
        step->out->shape.dims[axes->indices[i]] = IM_UNKNOWN;
    }
    return true;
}

static void set_sizes(const struct im_step *step, const struct axes *axes,
                      const struct im_list *sizes) {
    for (int i = 0; sizes->count == axes->count && i < axes->count; i++)
        step->out->shape.dims[axes->indices[i]] = MAX(sizes->items[i], IM_UNKNOWN);
}

/* One scale for all axes, so that no size is larger, or none smaller, than asked for. */
static void fit_sizes(const struct im_step *step, const struct axes *axes,
                      const struct im_list *sizes, bool not_larger) {
    const int64_t *in = step->in->shape.dims;
    float scale = not_larger ? INFINITY : 0;

    /* ONNX Runtime leaves such axes as they are, against the specification. */
    if (axes->from_end)
        return;
    for (int i = 0; i < axes->count; i++) {
        if (im_list_item(sizes, i, IM_UNKNOWN) < 0 || in[axes->indices[i]] <= 0)
            return;
        float ratio = (float)sizes->items[i] / (float)in[axes->indices[i]];

        scale = not_larger ? fminf(scale, ratio) : fmaxf(scale, ratio);
    }
    for (int i = 0; i < axes->count; i++)
        step->out->shape.dims[axes->indices[i]] =
            to_dim(roundf(scale * (float)in[axes->indices[i]]));
}

static struct im_value scale_at(const struct im_step *step, size_t index) {
    const struct im_attribute *listed = im_layer_attribute(step->layer, "scales");

    if (listed && index < listed->count && listed->kind == IM_ATTRIBUTE_REAL)
        return im_value_real(listed->reals[index]);
    if (listed && index < listed->count && listed->kind == IM_ATTRIBUTE_INTEGER)
        return im_value_integer(listed->integers[index]);
    return im_value_at(im_step_input(step, step->layer->input_count > 2 ? 2 : 1), index);
}

/* In single precision, as runtimes do it. */
static void apply_scales(const struct im_step *step, const struct axes *axes) {
    for (int i = 0; i < axes->count; i++) {
        struct im_value scale = scale_at(step, (size_t)i);
        int64_t size = step->in->shape.dims[axes->indices[i]];

        if (scale.known && size >= 0)
            step->out->shape.dims[axes->indices[i]] =
                scale.real == 1 ? size : to_dim((float)scale.real * (float)size);
    }
}

static bool resize(struct im_step *step) {
    const char *policy = im_layer_text(step->layer, "keep_aspect_ratio_policy", "stretch");
    const char *mode = im_layer_text(step->layer, "coordinate_transformation_mode", "");
    struct im_list sizes = im_step_list(step, IM_AT(3));
    struct axes axes;

    if (!open_axes(step, &axes))
        return false;
    if (sizes.count != 0 && strcmp(policy, "stretch") == 0)
        set_sizes(step, &axes, &sizes);
    else if (sizes.count != 0)
        fit_sizes(step, &axes, &sizes, strcmp(policy, "not_larger") == 0);
    /* Whether a crop changes the size is read in two ways. */
    else if (strcmp(mode, "tf_crop_and_resize") != 0)
        apply_scales(step, &axes);
    return true;
}

static bool crop_or_pad(struct im_step *step) {
    struct im_list sizes = im_list_from_tensor(im_step_input(step, 1));
    struct axes axes;

    if (!open_axes(step, &axes))
        return false;
    set_sizes(step, &axes, &sizes);
    return true;
}

static int64_t size_input(const struct im_step *step, size_t index) {
    int64_t size = im_tensor_item(im_step_input(step, index));

    return MAX(size, IM_UNKNOWN);
}

static bool sample_grid(struct im_step *step) {
    const struct im_shape *grid = &im_step_input(step, 1)->shape;
    struct im_shape *out = &step->out->shape;

    *out = im_shape_of_rank(MAX(grid->rank, step->in->shape.rank));
    for (int i = 0; i < out->rank; i++)
        out->dims[i] = i < 2 ? im_step_input_dim(step, 0, i) : im_shape_dim(grid, i - 1);
    return true;
}

static bool affine_grid(struct im_step *step) {
    struct im_list size = im_list_from_tensor(im_step_input(step, 1));
    struct im_shape shape = im_list_to_shape(&size);

    if (shape.rank < 2)
        return true;
    shape.dims[1] = shape.rank - 2;
    step->out->shape = im_shape_move_axis(&shape, 1, shape.rank - 1);
    return true;
}

static bool pool_regions(struct im_step *step) {
    struct im_list pooled = im_step_attribute(step, "pooled_shape");
    int64_t height = im_list_item(&pooled, 0, im_layer_integer(step->layer, "output_height", 1));
    int64_t width = im_list_item(&pooled, 1, im_layer_integer(step->layer, "output_width", 1));

    step->out->shape = IM_SHAPE(im_step_input_dim(step, 1, 0), im_step_input_dim(step, 0, 1),
                                MAX(height, IM_UNKNOWN), MAX(width, IM_UNKNOWN));
    return true;
}

static bool columns_to_image(struct im_step *step) {
    struct im_list image = im_list_from_tensor(im_step_input(step, 1));
    struct im_list block = im_list_from_tensor(im_step_input(step, 2));
    struct im_shape block_shape = im_list_to_shape(&block), *out = &step->out->shape;

    *out = im_shape_of_rank(im_dim_add(image.count, 2));
    out->dims[0] = im_step_input_dim(step, 0, 0);
    out->dims[1] = im_dim_divide(im_step_input_dim(step, 0, 1), im_shape_elements(&block_shape));
    for (int i = 2; i < out->rank; i++)
        out->dims[i] = MAX(image.items[i - 2], IM_UNKNOWN);
    return true;
}

static bool decode_image(struct im_step *step) {
    bool grey = strcmp(im_layer_text(step->layer, "pixel_format", "RGB"), "Grayscale") == 0;

    step->out->shape = IM_SHAPE(IM_UNKNOWN, IM_UNKNOWN, grey ? 1 : 3);
    return true;
}

static bool encode_image(struct im_step *step) {
    step->out->shape = im_shape_of_rank(1);
    return true;
}

static int64_t half_spectrum(int64_t length) {
    return im_dim_add(im_dim_divide(length, 2), 1);
}

static bool fourier(struct im_step *step) {
    struct im_shape shape = step->in->shape;
    struct im_list axes = im_step_list(step, IM_AT_OR_NAMED(2, "axis"));
    bool one_sided = im_layer_integer(step->layer, "onesided", 0);
    bool to_real = one_sided && im_layer_integer(step->layer, "inverse", 0);
    int axis;

    step->out->shape = im_shape_of_rank(shape.rank);
    if (!im_shape_axis(shape.rank, im_list_item(&axes, 0, im_onnx_opset(step) < 20 ? 1 : -2), &axis,
                       step->err))
        return false;
    if (axis < 0)
        return true;
    int64_t length = im_step_has_input(step, 1) ? size_input(step, 1)
                     : to_real                  ? im_dim_multiply(shape.dims[axis] - 1, 2)
                                                : shape.dims[axis];

    shape.dims[axis] = one_sided && !to_real ? half_spectrum(length) : length;
    shape.dims[shape.rank - 1] = to_real ? 1 : 2;
    step->out->shape = shape;
    return true;
}

static bool short_time_fourier(struct im_step *step) {
    int64_t frame =
        im_step_has_input(step, 3) ? size_input(step, 3) : im_step_input_dim(step, 2, 0);
    int64_t signal = im_step_input_dim(step, 0, 1);
    int64_t room = frame < 0 || signal < 0 ? IM_UNKNOWN : signal - frame;

    step->out->shape = IM_SHAPE(
        im_step_input_dim(step, 0, 0), im_dim_add(im_dim_divide(room, size_input(step, 1)), 1),
        im_layer_integer(step->layer, "onesided", 1) ? half_spectrum(frame) : frame, 2);
    return true;
}

static enum im_dtype table_type(const struct im_step *step) {
    return im_onnx_dtype(im_layer_integer(step->layer, "output_datatype", 1));
}

static bool window_function(struct im_step *step) {
    im_step_set_output(step, 0, table_type(step), IM_SHAPE(size_input(step, 0)));
    return true;
}

static bool mel_weights(struct im_step *step) {
    im_step_set_output(step, 0, table_type(step),
                       IM_SHAPE(half_spectrum(size_input(step, 1)), size_input(step, 0)));
    return true;
}

// clang-format off
const struct im_op im_onnx_sampling_ops[] = {
    IM_ONNX_OP("Resize Upsample com.microsoft.nchwc::Upsample", RESIZE, resize),
    IM_ONNX_OP("AffineGrid", OTHER, affine_grid),
    IM_ONNX_OP("CenterCropPad", OTHER, crop_or_pad),
    IM_ONNX_OP("Col2Im", OTHER, columns_to_image),
    IM_ONNX_OP("MaxRoiPool RoiAlign", OTHER, pool_regions),
    IM_OP("GridSample com.microsoft::GridSample", OTHER, sample_grid),
    IM_OP("ImageDecoder com.microsoft.extensions::DecodeImage", OTHER, decode_image),
    IM_OP("com.microsoft.extensions::EncodeImage", OTHER, encode_image),
    IM_ONNX_OP("DFT", OTHER, fourier),
    IM_ONNX_OP("STFT", OTHER, short_time_fourier),
    IM_OP("BlackmanWindow HammingWindow HannWindow", OTHER, window_function,
          .settings = IM_INPUT(0)),
    IM_OP("MelWeightMatrix", OTHER, mel_weights, .settings = IM_INPUTS_FROM(0)),
    {0},
};
// clang-format on
