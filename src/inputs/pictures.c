/* Pictures as a tensor: --mean-values, --scale-values, --channel-order and --resize. */
#include <string.h>

#include "inputs/elements.h"
#include "inputs/image.h"
#include "inputs/plan.h"
#include "util/text.h"

#define NO_EFFECT "%s has no effect: it applies to images given with --input"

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
    const struct im_settings *settings = inputs->settings;
    bool pictures = false;

    for (size_t i = 0; i < inputs->count; i++)
        pictures |= inputs->items[i].plan->pictures;
    if (!pictures && (settings->channel_order || settings->resize))
        im_inputs_note(inputs, NO_EFFECT, settings->resize ? "--resize" : "--channel-order");
    return apply_normalization(inputs, settings->mean_values, false, err) &&
           apply_normalization(inputs, settings->scale_values, true, err);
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

static void paint(const struct im_destination *to, struct im_image *image, int64_t offset) {
    const struct im_settings *settings = to->inputs->settings;
    bool bgr = settings->channel_order ? strcmp(settings->channel_order, "bgr") == 0
                                       : strcmp(to->inputs->graph->format, "ir") == 0;
    enum im_resize resize =
        g_strcmp0(settings->resize, "nearest") == 0 ? IM_RESIZE_NEAREST : IM_RESIZE_LINEAR;
    int64_t width = size_of(to, IM_AXIS_WIDTH), height = size_of(to, IM_AXIS_HEIGHT);
    int64_t across = stride_of(to, IM_AXIS_WIDTH), down = stride_of(to, IM_AXIS_HEIGHT);
    int64_t plane = stride_of(to, IM_AXIS_CHANNELS);

    im_image_resize(image, resize, width, height);
    for (int64_t y = 0; y < height; y++) {
        for (int64_t x = 0; x < width; x++) {
            const uint8_t *values = image->pixels + (y * width + x) * image->channels;

            for (int64_t c = 0; c < image->channels; c++) {
                double pixel = values[bgr && image->channels >= 3 && c < 3 ? 2 - c : c];

                im_element_write(to->bytes, to->type,
                                 (size_t)(offset + y * down + x * across + c * plane),
                                 pixel_value(to, pixel, c));
            }
        }
    }
}

bool im_pictures_load(const struct im_destination *to, size_t set, struct im_error *err) {
    const struct im_input *input = to->input;
    int64_t channels = im_inputs_image_channels(input), batch = size_of(to, IM_AXIS_BATCH);
    int64_t frames = size_of(to, IM_AXIS_DEPTH);
    g_autoptr(im_image) image = NULL;

    if (!im_element_supported(to->type) ||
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
        }
        if (!image)
            return false;
        for (int64_t frame = 0; frame < frames; frame++)
            paint(to, image,
                  item * stride_of(to, IM_AXIS_BATCH) + frame * stride_of(to, IM_AXIS_DEPTH));
    }
    return true;
}
