/* A tensor's bytes from an array, a sound or a raw file. */
#include <math.h>
#include <string.h>

#include "inputs/elements.h"
#include "inputs/plan.h"

enum { INT16_FULL_SCALE = 32768 };

int64_t im_shape_stride(const struct im_shape *shape, int axis) {
    int64_t stride = 1;

    for (int a = shape->rank - 1; a > axis; a--)
        stride *= shape->dims[a];
    return stride;
}

static bool is_quantized(const struct im_destination *to) {
    return to->input->tensor->scale > 0 && im_dtype_is_integer(to->type);
}

double im_destination_quantize(const struct im_destination *to, double real) {
    const struct im_tensor *tensor = to->input->tensor;

    return is_quantized(to) ? real / tensor->scale + (double)tensor->zero_point : real;
}

/* The elements of an array that make one sample. One item of a batch is repeated to fill it. */
struct part {
    const struct im_array *array;
    size_t first, count;
};

static bool copy_numbers(const struct im_destination *to, struct part part, struct im_error *err) {
    const struct im_array *array = part.array;
    bool to_quantize = is_quantized(to) && im_dtype_is_float(array->type);
    bool as_it_is = array->type == to->type && !array->big_endian && !array->fortran_order &&
                    part.count == to->count && part.first * im_dtype_bits(to->type) % 8 == 0;
    bool convertible = im_element_supported(to->type) && im_element_supported(array->type);
    double low, high;

    if (!as_it_is && !convertible)
        return im_fail(err, IM_ERR_FILE, "its %s values cannot be converted for '%s'",
                       im_dtype_name(array->type), to->input->tensor->name);
    if (as_it_is) /* A double does not hold every 64-bit integer. */
        memcpy(to->bytes, array->data + im_element_bytes(to->type, part.first),
               im_element_bytes(to->type, to->count));
    if (!convertible || (as_it_is && !to->input->plan->uses.checker))
        return true;
    im_element_range(to->type, &low, &high);
    for (size_t i = 0; i < to->count; i++) {
        double value = im_array_element(array, part.first + i % part.count);

        if (to_quantize)
            value = im_destination_quantize(to, value);
        else if (!as_it_is && !im_dtype_is_float(to->type) &&
                 (value != floor(value) || value < low || value > high))
            return im_fail(err, IM_ERR_FILE, "it holds %.15g, which the %s input '%s' cannot",
                           value, im_dtype_name(to->type), to->input->tensor->name);
        if (!im_input_check_index(to->input, value, err))
            return false;
        if (!as_it_is)
            im_element_write(to->bytes, to->type, i, value);
    }
    return true;
}

static GBytes *copy_strings(struct part part, size_t count) {
    GString *out = g_string_new(NULL);

    for (size_t i = 0; i < count; i++) {
        const char *text = part.array->texts->pdata[part.first + i % part.count];

        g_string_append_len(out, text, (gssize)strlen(text) + 1);
    }
    return g_string_free_to_bytes(out);
}

/* Samples run from -1 to 1, or over the whole of int16. */
static void copy_sound(const struct im_destination *to, const struct im_array *sound) {
    size_t frames = (size_t)sound->shape.dims[0], channels = (size_t)sound->shape.dims[1];
    int time = im_input_time_axis(to->input);
    int apart = im_input_channel_axis(to->input, to->shape, (int64_t)channels);
    size_t time_stride = (size_t)im_shape_stride(to->shape, time);
    size_t channel_stride = (size_t)im_shape_stride(to->shape, apart);
    size_t mixed = apart < 0 ? channels : 1;
    double gain = to->type == IM_DTYPE_INT16 && !is_quantized(to) ? INT16_FULL_SCALE : 1;

    for (size_t i = 0; i < to->count; i++) {
        size_t frame = i / time_stride % (size_t)to->shape->dims[time];
        size_t first = frame * channels + (apart < 0 ? 0 : i / channel_stride % channels);
        double sum = 0;

        for (size_t c = 0; frame < frames && c < mixed; c++)
            sum += im_array_element(sound, first + c);
        im_element_write(to->bytes, to->type, i,
                         im_destination_quantize(to, gain * sum / (double)mixed));
    }
}

/* In the type that the runtime wants, or in the one that the model file states. */
static bool copy_raw(const struct im_destination *to, const struct im_array *raw,
                     struct im_error *err) {
    const struct im_tensor *tensor = to->input->tensor;
    size_t size = (size_t)raw->shape.dims[0], wanted = im_element_bytes(to->type, to->count);
    struct im_array array = {.type = size == wanted ? to->type : tensor->type, .data = raw->data};

    if (size != im_element_bytes(array.type, to->count) || !size)
        return im_fail(err, IM_ERR_FILE, "its size is %zu bytes, but '%s' (%s %s) takes %zu", size,
                       tensor->name, to->type ? im_dtype_name(to->type) : "unknown",
                       im_inputs_shape_text(to->inputs, to->shape), wanted);
    return copy_numbers(to, (struct part){.array = &array, .count = to->count}, err);
}

static bool find_part(const struct im_destination *to, size_t set, struct part *part,
                      struct im_error *err) {
    const struct im_source *source = im_input_source(to->input, set);

    if (!(part->array = im_input_read(to->input, source, err)))
        return false;
    part->count = (size_t)im_shape_elements(&part->array->shape) / source->sample_count;
    part->first = part->count * (im_input_sample(to->input, set) - source->first_sample);
    if (source->kind == IM_FILE_RAW || source->kind == IM_FILE_SOUND)
        return true;
    return ((to->type == IM_DTYPE_STRING) == (part->array->texts != NULL) &&
            (part->count ? to->count % part->count : to->count) == 0) ||
           im_fail(err, IM_ERR_FILE, "%s no longer fits '%s'; did it change?", source->name,
                   to->input->tensor->name);
}

static bool copy_part(const struct im_destination *to, const struct im_source *source,
                      struct part part, struct im_error *err) {
    if (to->count == 0)
        return true;
    if (source->kind == IM_FILE_SOUND) {
        copy_sound(to, part.array);
        return true;
    }
    return (source->kind == IM_FILE_RAW ? copy_raw(to, part.array, err)
                                        : copy_numbers(to, part, err)) ||
           im_context(err, "%s", source->name);
}

GBytes *im_input_load(const struct im_inputs *inputs, const struct im_input *input, size_t set,
                      const struct im_shape *shape, enum im_dtype type, struct im_error *err) {
    size_t count = (size_t)im_shape_elements(shape), size = im_element_bytes(type, count);
    g_autofree uint8_t *bytes = g_malloc0(size + 1);
    struct im_destination to = {inputs, input, shape, type, count, bytes};
    struct part part = {0};

    if (!(input->plan->pictures ? im_pictures_load(&to, set, err)
                                : find_part(&to, set, &part, err)))
        return NULL;
    if (part.array && part.array->texts)
        return copy_strings(part, count);
    if (part.array && !copy_part(&to, im_input_source(input, set), part, err))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}
