/* A tensor's bytes from pictures, a .npy array or a raw file. */
#include <math.h>
#include <string.h>

#include "inputs/elements.h"
#include "inputs/image.h"
#include "inputs/npy.h"
#include "inputs/plan.h"
#include "util/file.h"

struct destination {
    const struct im_inputs *inputs;
    const struct im_input *input;
    enum im_dtype type;
    size_t count;
    uint8_t *bytes;
};

static int64_t size_of(const struct im_input *input, enum im_axis_role role) {
    int axis = im_input_axis(input, role);

    return axis < 0 ? 1 : input->tensor->shape.dims[axis];
}

static int64_t stride_of(const struct im_input *input, enum im_axis_role role) {
    int64_t stride = 1;

    for (int a = input->tensor->shape.rank - 1; a > im_input_axis(input, role); a--)
        stride *= input->tensor->shape.dims[a];
    return stride;
}

static bool is_quantized(const struct destination *to) {
    return to->input->tensor->scale > 0 && im_dtype_is_integer(to->type);
}

static double quantize(const struct destination *to, double real) {
    return real / to->input->tensor->scale + (double)to->input->tensor->zero_point;
}

static double pixel_value(const struct destination *to, double pixel, int64_t channel) {
    const struct im_input_plan *plan = to->input->plan;
    double real = (pixel - plan->mean[channel]) / plan->scale[channel];

    if (!plan->normalized)
        return to->type == IM_DTYPE_INT8 ? pixel - 128 : pixel;
    return is_quantized(to) ? quantize(to, real) : real;
}

static void paint(const struct destination *to, struct im_image *image, int64_t offset) {
    const struct im_settings *settings = to->inputs->settings;
    const struct im_input *input = to->input;
    bool bgr = settings->channel_order ? strcmp(settings->channel_order, "bgr") == 0
                                       : strcmp(to->inputs->graph->format, "ir") == 0;
    enum im_resize resize =
        g_strcmp0(settings->resize, "nearest") == 0 ? IM_RESIZE_NEAREST : IM_RESIZE_LINEAR;
    int64_t width = size_of(input, IM_AXIS_WIDTH), height = size_of(input, IM_AXIS_HEIGHT);
    int64_t across = stride_of(input, IM_AXIS_WIDTH), down = stride_of(input, IM_AXIS_HEIGHT);
    int64_t plane = stride_of(input, IM_AXIS_CHANNELS);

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

static bool load_pictures(const struct destination *to, size_t set, struct im_error *err) {
    const struct im_input *input = to->input;
    const struct im_strings *files = &input->plan->files;
    int64_t channels = im_inputs_image_channels(input), batch = size_of(input, IM_AXIS_BATCH);
    int64_t frames = size_of(input, IM_AXIS_DEPTH);
    g_autoptr(im_image) image = NULL;

    if (batch * frames * channels * size_of(input, IM_AXIS_HEIGHT) *
            size_of(input, IM_AXIS_WIDTH) !=
        (int64_t)to->count)
        return im_fail(err, IM_ERR_FILE, "images cannot fill '%s' %s; give a .npy file",
                       input->tensor->name,
                       im_inputs_shape_text(to->inputs, &input->tensor->shape));
    for (int64_t item = 0; item < batch; item++) {
        if (!image || files->count > 1) {
            im_image_free(image);
            image = im_image_open(files->items[(set * (size_t)batch + (size_t)item) % files->count],
                                  channels, err);
        }
        if (!image)
            return false;
        for (int64_t frame = 0; frame < frames; frame++)
            paint(to, image,
                  item * stride_of(input, IM_AXIS_BATCH) + frame * stride_of(input, IM_AXIS_DEPTH));
    }
    return true;
}

/* The same sizes in the same order, axes of 1 aside; `skipped` is an axis of `wanted` to ignore. */
static bool same_sizes(const struct im_shape *held, const struct im_shape *wanted, int skipped) {
    int h = 0;

    for (int w = 0; w <= wanted->rank; w++) {
        while (h < held->rank && held->dims[h] == 1)
            h++;
        if (w < wanted->rank && w != skipped && wanted->dims[w] != 1 &&
            (h == held->rank || held->dims[h++] != wanted->dims[w]))
            return false;
    }
    return h == held->rank;
}

/* One item of a batch is repeated to fill it. */
static bool copy_array(const struct destination *to, const struct im_npy *array,
                       struct im_error *err) {
    size_t held = (size_t)im_shape_elements(&array->shape);
    bool to_quantize = is_quantized(to) && im_dtype_is_float(array->type);
    bool as_it_is =
        array->type == to->type && !array->big_endian && !array->fortran_order && held == to->count;
    double low, high;

    im_element_range(to->type, &low, &high);
    for (size_t i = 0; i < to->count; i++) {
        double value = im_dtype_bits(array->type) < 8
                           ? im_element_read(array->data, array->type, i % held)
                           : im_npy_element(array, i % held);

        if (to_quantize)
            value = quantize(to, value);
        else if (!as_it_is && !im_dtype_is_float(to->type) &&
                 (value != floor(value) || value < low || value > high))
            return im_fail(err, IM_ERR_FILE, "it holds %.15g, which the %s input '%s' cannot",
                           value, im_dtype_name(to->type), to->input->tensor->name);
        if (!im_input_check_index(to->input, value, err))
            return false;
        im_element_write(to->bytes, to->type, i, value);
    }
    if (as_it_is) /* A double does not hold every 64-bit integer. */
        memcpy(to->bytes, array->data, im_element_bytes(to->type, to->count));
    return true;
}

static bool load_array(const struct destination *to, const uint8_t *bytes, size_t size,
                       struct im_error *err) {
    const struct im_shape *wanted = &to->input->tensor->shape;
    struct im_npy array;

    if (!im_npy_parse(bytes, size, &array, err))
        return false;
    bool flat = array.shape.rank == 1 && array.shape.dims[0] == (int64_t)to->count;
    bool one_item =
        im_input_axis(to->input, IM_AXIS_BATCH) == 0 && same_sizes(&array.shape, wanted, 0);

    if (!flat && !one_item && !same_sizes(&array.shape, wanted, -1))
        return im_fail(err, IM_ERR_FILE, "its shape is %s, but '%s' takes %s",
                       im_inputs_shape_text(to->inputs, &array.shape), to->input->tensor->name,
                       im_inputs_shape_text(to->inputs, wanted));
    return copy_array(to, &array, err);
}

static bool fail_size(const struct destination *to, size_t size, struct im_error *err) {
    const struct im_tensor *tensor = to->input->tensor;

    return im_fail(err, IM_ERR_FILE, "its size is %zu bytes, but '%s' (%s %s) takes %zu", size,
                   tensor->name, im_dtype_name(to->type),
                   im_inputs_shape_text(to->inputs, &tensor->shape),
                   im_element_bytes(to->type, to->count));
}

/* In the type that the runtime wants, or in the one that the model file states. */
static bool load_raw(const struct destination *to, const uint8_t *bytes, size_t size,
                     struct im_error *err) {
    struct im_npy array = {.type = to->type, .shape = to->input->tensor->shape, .data = bytes};

    if (size != im_element_bytes(array.type, to->count))
        array.type = to->input->tensor->type;
    if (size != im_element_bytes(array.type, to->count) || !im_element_supported(array.type))
        return fail_size(to, size, err);
    return copy_array(to, &array, err);
}

static bool is_array(const char *path, GBytes *file) {
    return im_name_has(path, ".npy$") ||
           im_npy_recognise(g_bytes_get_data(file, NULL), g_bytes_get_size(file));
}

static bool load_file(const struct destination *to, const char *path, struct im_error *err) {
    g_autoptr(GBytes) file = im_file_map(path, err);
    size_t size;

    if (!file)
        return false;
    const uint8_t *bytes = g_bytes_get_data(file, &size);

    if (to->count == 0)
        return true;
    if (im_element_supported(to->type))
        return (is_array(path, file) ? load_array : load_raw)(to, bytes, size, err) ||
               im_context(err, "%s", path);
    if (size != im_element_bytes(to->type, to->count))
        return fail_size(to, size, err) || im_context(err, "%s", path);
    memcpy(to->bytes, bytes, size);
    return true;
}

/* One line of text per element. */
static GBytes *load_lines(const char *path, size_t count, struct im_error *err) {
    g_autofree char *text = im_file_read_text(path, 64 << 20, err);

    if (!text)
        return NULL;
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", count == 1 ? 1 : -1);

    if (g_strv_length(lines) != count) {
        im_error_set(err, IM_ERR_FILE, "%s has %u lines, but the input takes %zu strings", path,
                     g_strv_length(lines), count);
        return NULL;
    }
    GString *out = g_string_new(NULL);

    for (char **line = lines; *line; line++)
        g_string_append_len(out, *line, (gssize)strlen(*line) + 1);
    return g_string_free_to_bytes(out);
}

GBytes *im_input_load(const struct im_inputs *inputs, const struct im_input *input, size_t set,
                      enum im_dtype type, struct im_error *err) {
    const struct im_input_plan *plan = input->plan;
    const char *path = plan->files.items[set % plan->files.count];
    size_t count = (size_t)im_shape_elements(&input->tensor->shape);

    if (type == IM_DTYPE_STRING)
        return load_lines(path, count, err);
    size_t size = im_element_bytes(type, count);
    g_autofree uint8_t *bytes = g_malloc0(size + 1);
    struct destination to = {inputs, input, type, count, bytes};

    if (plan->pictures && im_element_supported(type) ? !load_pictures(&to, set, err)
                                                     : !load_file(&to, path, err))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

/* A raw file settles the one dimension that is open, the batch aside. */
static void shape_from_size(struct im_input *input, size_t size) {
    struct im_shape shape = input->tensor->shape;
    int batch = im_input_axis(input, IM_AXIS_BATCH), open = -1;

    for (int a = 0; a < shape.rank; a++) {
        if (shape.dims[a] >= 0)
            continue;
        if (open >= 0 && open != batch)
            return;
        open = a;
        shape.dims[a] = 1;
    }
    int64_t elements = im_shape_elements(&shape);
    size_t step = elements > 0 ? im_element_bytes(input->tensor->type, (size_t)elements) : 0;

    if (open >= 0 && step && size && size % step == 0) {
        shape.dims[open] = (int64_t)(size / step);
        input->tensor->shape = shape;
    }
}

bool im_input_shape_from_array(struct im_input *input, struct im_error *err) {
    struct im_shape *shape = &input->tensor->shape;
    struct im_npy array;

    if (!input->plan->files.count || input->plan->pictures)
        return true;
    const char *path = input->plan->files.items[0];
    g_autoptr(GBytes) file = im_file_map(path, err);

    if (!file)
        return false;
    if (!is_array(path, file)) {
        shape_from_size(input, g_bytes_get_size(file));
        return true;
    }
    if (!im_npy_parse(g_bytes_get_data(file, NULL), g_bytes_get_size(file), &array, err))
        return im_context(err, "%s", path);
    if (shape->rank < 0)
        *shape = array.shape;
    /* An array may leave out the batch axis. */
    int missing = shape->rank - array.shape.rank;

    for (int a = missing; (missing == 0 || missing == 1) && a < shape->rank; a++) {
        if (shape->dims[a] < 0)
            shape->dims[a] = array.shape.dims[a - missing];
    }
    return true;
}
