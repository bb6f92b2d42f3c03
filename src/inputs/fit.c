/* How a file's values fit an input: the dimensions that they settle, and the samples they make. */
#include <inttypes.h>

#include "inputs/elements.h"
#include "inputs/image.h"
#include "inputs/plan.h"
#include "util/interrupt.h"

enum { STEREO = 2 };

/* The same sizes in the same order, axes of 1 and open ones aside; `skipped` is an axis of `wanted`
 * to ignore. */
static bool same_sizes(const struct im_shape *held, const struct im_shape *wanted, int skipped) {
    int h = 0;

    for (int w = 0; w <= wanted->rank; w++) {
        while (h < held->rank && held->dims[h] == 1)
            h++;
        if (w < wanted->rank && w != skipped && wanted->dims[w] != 1 && wanted->dims[w] >= 0 &&
            (h == held->rank || held->dims[h++] != wanted->dims[w]))
            return false;
    }
    return h == held->rank;
}

/* `count` values in a row settle the one dimension that is open, the batch aside. */
static bool fit_flat(const struct im_input *input, int64_t count, struct im_shape *shape) {
    struct im_shape fitted = *shape;
    int batch = im_input_axis(input, IM_AXIS_BATCH), open = -1;

    for (int a = 0; a < fitted.rank; a++) {
        if (fitted.dims[a] >= 0)
            continue;
        if (open >= 0 && open != batch)
            return false;
        open = a;
        fitted.dims[a] = 1;
    }
    int64_t step = im_shape_elements(&fitted);

    if (open < 0 || step <= 0 || count == 0 || count % step != 0)
        return open < 0 && step == count;
    fitted.dims[open] = count / step;
    *shape = fitted;
    return true;
}

/* One row or one column. */
static bool is_vector(const struct im_shape *shape) {
    int long_axes = 0;

    for (int a = 0; a < shape->rank; a++)
        long_axes += shape->dims[a] != 1;
    return long_axes <= 1;
}

static bool has_open_item(const struct im_input *input, const struct im_shape *shape) {
    for (int a = im_input_axis(input, IM_AXIS_BATCH) == 0; a < shape->rank; a++) {
        if (shape->dims[a] < 0)
            return true;
    }
    return false;
}

/* An array may leave out the batch axis, and one item of a batch is repeated to fill it. */
static bool fit_whole(const struct im_input *input, const struct im_shape *held,
                      struct im_shape *shape) {
    struct im_shape fitted = *shape;
    int missing = fitted.rank - held->rank;

    for (int a = missing; (missing == 0 || missing == 1) && a < fitted.rank; a++) {
        if (fitted.dims[a] < 0)
            fitted.dims[a] = held->dims[a - missing];
    }
    if (has_open_item(input, &fitted) ||
        (!same_sizes(held, &fitted, -1) &&
         (im_input_axis(input, IM_AXIS_BATCH) != 0 || !same_sizes(held, &fitted, 0))))
        return is_vector(held) && fit_flat(input, im_shape_elements(held), shape);
    *shape = fitted;
    return true;
}

/* An array that does not fit as a whole may stack batches or items along its first axis. Returns
 * how many, 1 if it fits as a whole, or 0. */
static size_t fit_array(const struct im_input *input, const struct im_shape *held,
                        struct im_shape *shape) {
    int64_t batch = im_input_axis(input, IM_AXIS_BATCH) == 0 ? shape->dims[0] : IM_UNKNOWN;
    struct im_shape part = *held;

    if (fit_whole(input, held, shape))
        return 1;
    if (held->rank == 0 || (held->rank == 1 && shape->rank && im_shape_elements(shape) != 1))
        return 0;
    /* With an open length, the rows of a transposed array would pass for samples of length 1. */
    if (held->rank < shape->rank && has_open_item(input, shape))
        return 0;
    part.dims[0] = batch;
    if (batch > 1 && held->rank <= shape->rank && held->dims[0] % batch == 0 &&
        fit_whole(input, &part, shape))
        return (size_t)(held->dims[0] / batch);
    for (int a = 1; a < held->rank; a++)
        part.dims[a - 1] = held->dims[a];
    part.rank--;
    return fit_whole(input, &part, shape) ? (size_t)held->dims[0] : 0;
}

int im_input_time_axis(const struct im_input *input) {
    const struct im_tensor *tensor = input->tensor;
    const struct im_shape *shape = &input->plan->given;
    int batch = shape->rank > 1 ? im_input_axis(input, IM_AXIS_BATCH) : -1, time = -1;

    if (!im_element_supported(tensor->type) ||
        (!im_dtype_is_float(tensor->type) && tensor->type != IM_DTYPE_INT16 && tensor->scale <= 0))
        return -1;
    if (shape->rank < 0)
        return 1; /* It becomes [1,frames]. */
    for (int a = 0; a < shape->rank; a++) {
        if (shape->dims[a] >= 0 && shape->dims[a] <= STEREO)
            continue;
        if (time >= 0 && time != batch && shape->dims[time] >= 0)
            return -1;
        if (time >= 0 && time != batch && (shape->dims[a] >= 0 || shape->rank > 3))
            return -1;
        time = a;
    }
    return time;
}

static bool fit_sound(struct im_inputs *inputs, struct im_input *input, const char *name,
                      const struct im_array *sound, struct im_error *err) {
    struct im_shape *shape = &input->tensor->shape;
    int64_t frames = sound->shape.dims[0], channels = sound->shape.dims[1];
    int time = im_input_time_axis(input), batch = im_input_axis(input, IM_AXIS_BATCH);

    if (input->sample_rate_hz && input->sample_rate_hz != sound->sample_rate_hz)
        return im_fail(err, IM_ERR_FILE,
                       "%s has a sample rate of %" PRId64 " Hz, but other files have %" PRId64
                       " Hz; convert them to the model's rate",
                       name, sound->sample_rate_hz, input->sample_rate_hz);
    input->sample_rate_hz = sound->sample_rate_hz;
    for (int a = 0; a < shape->rank; a++) {
        if (shape->dims[a] < 0 && (a == time || a != batch))
            shape->dims[a] = a == time ? frames : channels;
    }
    if (shape->dims[time] != frames)
        im_inputs_note(inputs,
                       "sounds are cut or padded with silence to the %" PRId64
                       " samples that '%s' takes",
                       shape->dims[time], input->tensor->name);
    if (channels > 1 && im_input_channel_axis(input, shape, channels) < 0)
        im_inputs_note(inputs, "the channels of a sound are mixed into one for '%s'",
                       input->tensor->name);
    return true;
}

int im_input_channel_axis(const struct im_input *input, const struct im_shape *shape,
                          int64_t channels) {
    for (int a = shape->rank; a-- > 0;) {
        bool is_batch = a == im_input_axis(input, IM_AXIS_BATCH) &&
                        (input->plan->stated.dims[a] != channels || shape->rank > 2);

        if (shape->dims[a] == channels && a != im_input_time_axis(input) && !is_batch)
            return a;
    }
    return -1;
}

const struct im_array *im_input_read(const struct im_input *input, const struct im_source *source,
                                     struct im_error *err) {
    struct im_input_plan *plan = input->plan;

    if (plan->latest_source == source)
        return &plan->latest;
    im_array_clear(&plan->latest);
    plan->latest_source = im_source_read(source, &plan->latest, err) ? source : NULL;
    return plan->latest_source ? &plan->latest : NULL;
}

size_t im_input_sample(const struct im_input *input, size_t sample) {
    return sample % input->plan->sample_count;
}

const struct im_source *im_input_source(const struct im_input *input, size_t sample) {
    const GArray *sources = input->plan->sources;
    size_t low = 0, high = sources->len;

    sample = im_input_sample(input, sample);
    while (high - low > 1) {
        size_t middle = (low + high) / 2;

        *(g_array_index(sources, struct im_source, middle).first_sample <= sample ? &low : &high) =
            middle;
    }
    return &g_array_index(sources, struct im_source, low);
}

static bool check_type(const struct im_input *input, const struct im_source *source,
                       const struct im_array *array, struct im_error *err) {
    enum im_dtype type = input->tensor->type;

    return array->type == type ||
           (im_element_supported(array->type) &&
            (im_element_supported(type) || type == IM_DTYPE_UNKNOWN)) ||
           im_fail(err, IM_ERR_FILE, "%s: its element type is %s, but '%s' takes %s", source->name,
                   im_dtype_name(array->type), input->tensor->name,
                   type ? im_dtype_name(type) : "another");
}

/* Settles the tensor's open dimensions. Returns how many samples the source holds, or 0. */
static size_t fit(struct im_inputs *inputs, struct im_input *input, const struct im_source *source,
                  struct im_error *err) {
    struct im_shape *shape = &input->tensor->shape;
    const struct im_array *array = im_input_read(input, source, err);
    unsigned bits = im_dtype_bits(input->tensor->type);

    if (!array)
        return 0;
    if (source->kind == IM_FILE_RAW) {
        /* Whether it fits depends on the type that the runtime will ask for. */
        if (bits && array->shape.dims[0] * 8 % bits == 0)
            fit_flat(input, array->shape.dims[0] * 8 / bits, shape);
        return 1;
    }
    if (source->kind == IM_FILE_SOUND)
        return fit_sound(inputs, input, source->name, array, err);
    if (!check_type(input, source, array, err))
        return 0;
    size_t samples = fit_array(input, &array->shape, shape);

    if (!samples)
        im_error_set(err, IM_ERR_FILE, "%s: its shape is %s, but '%s' takes %s", source->name,
                     im_inputs_shape_text(inputs, &array->shape), input->tensor->name,
                     im_inputs_shape_text(inputs, shape));
    return samples;
}

bool im_input_fit_set(struct im_inputs *inputs, struct im_input *input, size_t set,
                      struct im_error *err) {
    if (!input->plan->sources->len || input->plan->pictures)
        return true;
    const struct im_source *source = im_input_source(input, set);
    size_t samples = fit(inputs, input, source, err);

    return samples &&
           (samples == source->sample_count ||
            im_fail(err, IM_ERR_FILE, "%s does not fit the shape %s given for '%s'", source->name,
                    im_inputs_shape_text(inputs, &input->tensor->shape), input->tensor->name));
}

/* An input whose rank the model leaves open takes that of its first file. */
static bool take_rank(struct im_inputs *inputs, struct im_input *input, struct im_error *err) {
    const struct im_source *first = &g_array_index(input->plan->sources, struct im_source, 0);
    struct im_shape *given = &input->plan->given;

    if (given->rank >= 0 || first->kind == IM_FILE_RAW)
        return true;
    const struct im_array *array = im_input_read(input, first, err);

    if (!array)
        return false;
    *given = first->kind == IM_FILE_SOUND
                 ? (struct im_shape){.rank = 2, .dims = {1, array->shape.dims[0]}}
                 : array->shape;
    input->tensor->shape = *given;
    im_input_assign_roles(inputs, input);
    for (int a = 0; a < given->rank; a++)
        given->dims[a] = IM_UNKNOWN;
    return true;
}

bool im_input_has_batch(const struct im_input *input) {
    const struct im_graph *graph = input->tensor->graph;
    const struct im_input_plan *plan = input->plan;

    if (input->container || im_input_axis(input, IM_AXIS_BATCH) != 0 || plan->given.rank < 2 ||
        plan->given.dims[0] <= 1)
        return false;
    for (size_t i = 0; i < graph->output_count; i++) {
        const struct im_shape *stated = graph->outputs[i]->stated_shape;

        if (!stated ||
            (stated->rank > 0 && (stated->dims[0] < 0 || stated->dims[0] == plan->stated.dims[0])))
            return true;
    }
    return graph->output_count == 0;
}

/* After fit(): a sample is a whole batch, or one item that is repeated to fill it. */
static size_t items_in_sample(const struct im_input *input, const struct im_source *source) {
    const struct im_shape *shape = &input->tensor->shape;

    if (input->plan->pictures || source->kind == IM_FILE_SOUND || !im_input_has_batch(input))
        return 1;
    bool whole = source->kind == IM_FILE_RAW ||
                 im_shape_elements(&input->plan->latest.shape) / (int64_t)source->sample_count ==
                     im_shape_elements(shape);

    return whole ? (size_t)shape->dims[0] : 1;
}

bool im_input_count_samples(struct im_inputs *inputs, struct im_input *input, size_t needed,
                            struct im_error *err) {
    struct im_input_plan *plan = input->plan;
    int64_t width, height;

    if (plan->sources->len && !take_rank(inputs, input, err))
        return false;
    plan->sample_count = 0;
    for (size_t i = 0; i < plan->sources->len; i++) {
        struct im_source *source = &g_array_index(plan->sources, struct im_source, i);

        source->first_sample = plan->sample_count;
        input->tensor->shape = plan->given;
        if (plan->sample_count >= needed)
            source->sample_count = 1;
        else if (plan->pictures)
            source->sample_count = im_image_size(source->path, &width, &height, err);
        else
            source->sample_count = fit(inputs, input, source, err);
        if (!source->sample_count || !im_interrupt_check(err))
            return false;
        source->items = plan->sample_count < needed ? items_in_sample(input, source) : 1;
        plan->sample_count += source->sample_count;
    }
    return true;
}
