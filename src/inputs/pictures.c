/* Pictures as a tensor: --preprocess, and the options that it stands for. */
#include <math.h>
#include <string.h>

#include "inputs/elements.h"
#include "inputs/plan.h"
#include "inputs/resize.h"
#include "util/text.h"

#define NO_EFFECT "%s has no effect: it applies to images given with --input"

enum { USUAL_SIZE = 224, PIXEL_VALUES = 256 };

static const double usual_crop = 0.875, least_unclipped = 0.7;

/* For red, green and blue from 0 to 255. */
static const struct preset {
    const char *name;
    double mean[3], scale[3];
} presets[] = {
    {.name = "imagenet", .mean = {123.675, 116.28, 103.53}, .scale = {58.395, 57.12, 57.375}},
    {.name = "inception", .mean = {127.5, 127.5, 127.5}, .scale = {127.5, 127.5, 127.5}},
};

static const char *const resize_names[] = {
    [IM_RESIZE_LINEAR] = "linear", [IM_RESIZE_CUBIC] = "cubic", [IM_RESIZE_NEAREST] = "nearest"};

static enum im_resize resize_of(const struct im_settings *settings) {
    for (size_t i = 0; i < G_N_ELEMENTS(resize_names); i++) {
        if (g_strcmp0(settings->resize, resize_names[i]) == 0)
            return (enum im_resize)i;
    }
    return IM_RESIZE_LINEAR;
}

/* NaN if images are stretched. */
static double crop_of(const struct im_settings *settings) {
    return isnan(settings->crop) && settings->preprocess ? usual_crop : settings->crop;
}

static bool is_bgr(const struct im_inputs *inputs) {
    const struct im_settings *settings = inputs->settings;

    return settings->channel_order
               ? strcmp(settings->channel_order, "bgr") == 0
               : !settings->preprocess && strcmp(inputs->graph->format, "ir") == 0;
}

/* A model that was quantized for one recipe has no room for the values of a wider one. */
static void note_clipping(struct im_inputs *inputs, const struct im_input *input) {
    const struct im_input_plan *plan = input->plan;
    double low, high;

    im_element_range(input->tensor->type, &low, &high);
    low = (low - (double)input->tensor->zero_point) * input->tensor->scale;
    high = (high - (double)input->tensor->zero_point) * input->tensor->scale;
    double darkest = fmax(low * plan->scale[0] + plan->mean[0], 0);
    double brightest = fmin(high * plan->scale[0] + plan->mean[0], PIXEL_VALUES);

    if (brightest - darkest < least_unclipped * PIXEL_VALUES)
        im_inputs_note(inputs,
                       "'%s' is quantized for %.3g to %.3g, which clips this preprocessing; the "
                       "model expects another one",
                       input->tensor->name, low, high);
}

static bool apply_preset(struct im_inputs *inputs, struct im_input *input, struct im_error *err) {
    static const enum im_axis_role sides[] = {IM_AXIS_HEIGHT, IM_AXIS_WIDTH};
    const struct preset *preset = presets;
    struct im_input_plan *plan = input->plan;

    while (strcmp(preset->name, inputs->settings->preprocess) != 0)
        preset++;
    if (im_inputs_image_channels(input) != 3)
        return im_fail(err, IM_ERR_USAGE,
                       "--preprocess %s is for three channels, but '%s' has %jd\nUse --crop, "
                       "--mean-values and --scale-values.",
                       preset->name, input->tensor->name,
                       (intmax_t)im_inputs_image_channels(input));
    for (size_t i = 0; i < G_N_ELEMENTS(sides) && !plan->listed_count; i++) {
        int axis = im_input_axis(input, sides[i]);

        if (axis >= 0 && plan->given.dims[axis] < 0)
            plan->given.dims[axis] = USUAL_SIZE;
    }
    /* A model that takes plain bytes normalizes them itself. */
    plan->normalized = !im_dtype_is_integer(input->tensor->type) || input->tensor->scale > 0;
    for (size_t c = 0; plan->normalized && c < 3; c++) {
        plan->mean[c] = preset->mean[is_bgr(inputs) ? 2 - c : c];
        plan->scale[c] = preset->scale[is_bgr(inputs) ? 2 - c : c];
    }
    return true;
}

static bool apply_channel_values(struct im_inputs *inputs, struct im_input *only, const char *body,
                                 bool is_scale, struct im_error *err) {
    const char *flag = is_scale ? "--scale-values" : "--mean-values";
    g_auto(GStrv) parts = g_strsplit(body, ",", -1);
    size_t count = g_strv_length(parts);
    bool applied = false;
    double values[4];

    for (size_t i = 0; i < MAX(count, 1); i++) {
        if (!count || count > 4 || !im_text_to_double(g_strstrip(parts[i]), &values[i]) ||
            (is_scale && values[i] == 0))
            return im_fail(err, IM_ERR_USAGE, "%s: [%s] should be one number%s per channel", flag,
                           body, is_scale ? " other than 0" : "");
    }
    for (size_t i = 0; i < inputs->count; i++) {
        struct im_input *input = &inputs->items[i];
        size_t channels = (size_t)im_inputs_image_channels(input);

        if ((only && only != input) || !input->plan->pictures)
            continue;
        if (count != 1 && count != channels)
            return im_fail(err, IM_ERR_USAGE, "%s: [%s] has %zu values, but '%s' has %zu channels",
                           flag, body, count, input->tensor->name, channels);
        for (size_t c = 0; c < channels; c++)
            (is_scale ? input->plan->scale : input->plan->mean)[c] = values[c % count];
        applied = input->plan->normalized = true;
    }
    if (!applied)
        im_inputs_note(inputs, NO_EFFECT, flag);
    return true;
}

static bool apply_mean(struct im_inputs *inputs, struct im_input *input, const char *body,
                       struct im_error *err) {
    return apply_channel_values(inputs, input, body, false, err);
}

static bool apply_scale(struct im_inputs *inputs, struct im_input *input, const char *body,
                        struct im_error *err) {
    return apply_channel_values(inputs, input, body, true, err);
}

static bool apply_normalization(struct im_inputs *inputs, const char *text, bool is_scale,
                                struct im_error *err) {
    if (!text)
        return true;
    if (!strpbrk(text, "[("))
        return apply_channel_values(inputs, NULL, text, is_scale, err);
    return im_inputs_each_bracket(inputs, is_scale ? "--scale-values" : "--mean-values", text,
                                  is_scale ? apply_scale : apply_mean, err);
}

bool im_pictures_apply_options(struct im_inputs *inputs, struct im_error *err) {
    static const char *const options[] = {"--preprocess", "--crop", "--resize", "--channel-order"};
    const struct im_settings *settings = inputs->settings;
    bool pictures = false;

    for (struct im_input *input = inputs->items; input < inputs->items + inputs->count; input++) {
        pictures |= input->plan->pictures;
        if (input->plan->pictures && settings->preprocess && !apply_preset(inputs, input, err))
            return false;
    }
    for (size_t i = 0; !pictures && i < G_N_ELEMENTS(options); i++) {
        if (im_settings_has(settings, options[i]))
            im_inputs_note(inputs, NO_EFFECT, options[i]);
    }
    if (!apply_normalization(inputs, settings->mean_values, false, err) ||
        !apply_normalization(inputs, settings->scale_values, true, err))
        return false;
    for (struct im_input *input = inputs->items; input < inputs->items + inputs->count; input++) {
        if (input->plan->pictures && input->plan->normalized && input->tensor->scale > 0 &&
            im_dtype_is_integer(input->tensor->type))
            note_clipping(inputs, input);
    }
    return true;
}

static int64_t size_of(const struct im_destination *to, enum im_axis_role role) {
    int axis = im_input_axis(to->input, role);

    return axis < 0 ? 1 : to->shape->dims[axis];
}

static int64_t stride_of(const struct im_destination *to, enum im_axis_role role) {
    return im_shape_stride(to->shape, im_input_axis(to->input, role));
}

static double pixel_value(const struct im_destination *to, double pixel, int64_t channel) {
    const struct im_input_plan *plan = to->input->plan;
    double real = (pixel - plan->mean[channel]) / plan->scale[channel];

    if (!plan->normalized)
        return to->type == IM_DTYPE_INT8 ? pixel - 128 : pixel;
    return im_destination_quantize(to, real);
}

/* The side that `crop` of is `kept`. */
static int64_t uncropped(int64_t kept, double crop) {
    return (int64_t)((double)kept / crop + 1e-6);
}

/* The sizes and the rounding are those of torchvision's Resize and CenterCrop. */
static void fit_image(const struct im_destination *to, struct im_image *image) {
    int64_t width = size_of(to, IM_AXIS_WIDTH), height = size_of(to, IM_AXIS_HEIGHT);
    struct im_resize_span across = {width, 0, width}, down = {height, 0, height};
    double crop = crop_of(to->inputs->settings);

    if (!isnan(crop)) {
        across.size = uncropped(width, crop);
        down.size = uncropped(height, crop);
        if (across.size * image->height >= down.size * image->width)
            down.size = across.size * image->height / image->width;
        else
            across.size = down.size * image->width / image->height;
        across.first = llrint((double)(across.size - width) / 2);
        down.first = llrint((double)(down.size - height) / 2);
    }
    im_image_resize(image, resize_of(to->inputs->settings), across, down);
}

/* Each of a channel's 256 values is converted once. */
static void paint_channel(const struct im_destination *to, const struct im_image *image,
                          int64_t channel, int64_t offset) {
    bool swapped = is_bgr(to->inputs) && image->channels >= 3 && channel < 3;
    const uint8_t *pixel = image->pixels + (swapped ? 2 - channel : channel);
    size_t bytes = im_element_bytes(to->type, 1);
    size_t across = (size_t)stride_of(to, IM_AXIS_WIDTH) * bytes;
    size_t down = (size_t)stride_of(to, IM_AXIS_HEIGHT) * bytes;
    uint8_t values[PIXEL_VALUES * sizeof(double)];

    for (size_t i = 0; i < PIXEL_VALUES; i++)
        im_element_write(values, to->type, i, pixel_value(to, (double)i, channel));
    for (size_t y = 0; y < (size_t)image->height; y++) {
        uint8_t *at = to->bytes + (size_t)offset * bytes + y * down;

        for (int64_t x = 0; x < image->width; x++, at += across, pixel += image->channels) {
            if (bytes == sizeof(float)) /* a copy of a known size is no call */
                memcpy(at, values + *pixel * sizeof(float), sizeof(float));
            else
                memcpy(at, values + *pixel * bytes, bytes);
        }
    }
}

static void paint(const struct im_destination *to, const struct im_image *image, int64_t offset) {
    for (int64_t c = 0; c < image->channels; c++)
        paint_channel(to, image, c, offset + c * stride_of(to, IM_AXIS_CHANNELS));
}

bool im_pictures_load(const struct im_destination *to, size_t set, struct im_error *err) {
    const struct im_input *input = to->input;
    int64_t channels = im_inputs_image_channels(input), batch = size_of(to, IM_AXIS_BATCH);
    int64_t frames = size_of(to, IM_AXIS_DEPTH);
    g_autoptr(im_image) image = NULL;

    if (!im_element_supported(to->type) || im_dtype_bits(to->type) < 8 || !to->count ||
        batch * frames * channels * size_of(to, IM_AXIS_HEIGHT) * size_of(to, IM_AXIS_WIDTH) !=
            (int64_t)to->count)
        return im_fail(err, IM_ERR_FILE, "images cannot fill '%s' %s; give a .npy file",
                       input->tensor->name, im_inputs_shape_text(to->inputs, to->shape));
    for (int64_t item = 0; item < batch; item++) {
        if (!image || input->plan->sample_count > 1) {
            im_image_free(image);
            image = im_image_open(
                im_input_source(input, set * input->plan->samples_per_set + (size_t)item)->path,
                channels, err);
            if (!image)
                return false;
            fit_image(to, image);
        }
        for (int64_t frame = 0; frame < frames; frame++)
            paint(to, image,
                  item * stride_of(to, IM_AXIS_BATCH) + frame * stride_of(to, IM_AXIS_DEPTH));
    }
    return true;
}

static void append_values(GString *text, const double *values, int64_t count) {
    for (int64_t c = 0; c < count; c++)
        g_string_append_printf(text, "%c%g", c ? ',' : '[', values[c]);
    g_string_append_c(text, ']');
}

static void describe_pictures(const struct im_inputs *inputs, const struct im_input *input,
                              GString *text) {
    struct im_destination to = {.input = input, .shape = im_inputs_shape(inputs, input, 0)};
    intmax_t width = size_of(&to, IM_AXIS_WIDTH), height = size_of(&to, IM_AXIS_HEIGHT);
    int64_t channels = im_inputs_image_channels(input);
    const char *resize = resize_names[resize_of(inputs->settings)];
    double crop = crop_of(inputs->settings);

    g_string_append_printf(text, "%s images, ",
                           channels == 1    ? "grey"
                           : is_bgr(inputs) ? "BGR"
                                            : "RGB");
    if (input->plan->sized_by_picture && isnan(crop))
        g_string_append(text, "each at its own size");
    else if (isnan(crop))
        g_string_append_printf(text, "stretched to %jdx%jd (%s)", width, height, resize);
    else if (input->plan->sized_by_picture || width != height)
        g_string_append_printf(text, "resized (%s), centre crop of %g%%", resize, crop * 100);
    else
        g_string_append_printf(text, "shorter side resized to %jd (%s), centre crop to %jdx%jd",
                               (intmax_t)uncropped(width, crop), resize, width, height);
    if (!input->plan->normalized) {
        g_string_append(text, input->tensor->type == IM_DTYPE_INT8 ? ", pixels from -128 to 127"
                                                                   : ", pixels from 0 to 255");
        return;
    }
    append_values(g_string_append(text, ", pixels minus "), input->plan->mean, channels);
    append_values(g_string_append(text, " over "), input->plan->scale, channels);
    if (input->tensor->scale > 0)
        g_string_append(text, ", quantized");
}

char *im_inputs_preprocessing(const struct im_inputs *inputs) {
    g_autoptr(GString) text = g_string_new(NULL);

    for (const struct im_input *input = inputs->items; input < inputs->items + inputs->count;
         input++) {
        if (!input->plan->pictures && !input->sample_rate_hz)
            continue;
        g_string_append(text, text->len ? "; " : "");
        if (inputs->count > 1)
            g_string_append_printf(text, "'%s': ", input->tensor->name);
        if (input->plan->pictures)
            describe_pictures(inputs, input, text);
        else
            g_string_append_printf(text, "sound at %jd Hz, not resampled",
                                   (intmax_t)input->sample_rate_hz);
    }
    if (!text->len)
        return NULL;
    if (inputs->settings->preprocess)
        return g_strdup_printf("%s: %s", inputs->settings->preprocess, text->str);
    return g_strdup(text->str);
}

bool im_inputs_take_raw_pixels(const struct im_inputs *inputs) {
    for (const struct im_input *input = inputs->items; input < inputs->items + inputs->count;
         input++) {
        if (input->plan->pictures && !input->plan->normalized &&
            im_dtype_is_float(input->tensor->type) && im_inputs_image_channels(input) == 3)
            return true;
    }
    return false;
}
