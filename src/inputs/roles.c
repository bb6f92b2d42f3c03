/* What each axis of an input stands for: from --layout, else from names, else from its place. */
#include <string.h>

#include "inputs/plan.h"

/* A role for each axis; those left out are IM_AXIS_OTHER. */
struct layout {
    enum im_axis_role roles[IM_MAX_RANK];
};

#define LAYOUT(...) ((struct layout){{__VA_ARGS__}})

enum { RECURRENT_DATA = 0, RECURRENT_STATE = 5, RECURRENT_CELL = 6 };

static bool is_cache(const struct im_input *input) {
    return input->tensor->shape.rank >= 3 &&
           im_name_has(input->tensor->name, "past|kv_cache|key_cache|value_cache|k_cache|v_cache");
}

static bool has_cache(const struct im_inputs *inputs) {
    for (size_t i = 0; i < inputs->count; i++) {
        if (is_cache(&inputs->items[i]))
            return true;
    }
    return false;
}

static bool is_channel_count(int64_t size) {
    return size >= 1 && size <= 4;
}

static struct layout guess_picture_layout(const struct im_graph *graph,
                                          const struct im_shape *shape) {
    int64_t first = shape->dims[1], last = shape->dims[3];

    if (is_channel_count(first) != is_channel_count(last))
        return is_channel_count(last)
                   ? LAYOUT(IM_AXIS_BATCH, IM_AXIS_HEIGHT, IM_AXIS_WIDTH, IM_AXIS_CHANNELS)
                   : LAYOUT(IM_AXIS_BATCH, IM_AXIS_CHANNELS, IM_AXIS_HEIGHT, IM_AXIS_WIDTH);
    if ((first < 0) != (last < 0))
        return first < 0 ? LAYOUT(IM_AXIS_BATCH, IM_AXIS_HEIGHT, IM_AXIS_WIDTH, IM_AXIS_CHANNELS)
                         : LAYOUT(IM_AXIS_BATCH, IM_AXIS_CHANNELS, IM_AXIS_HEIGHT, IM_AXIS_WIDTH);
    if (last == 3 && first != 3)
        return LAYOUT(IM_AXIS_BATCH, IM_AXIS_HEIGHT, IM_AXIS_WIDTH, IM_AXIS_CHANNELS);
    return strcmp(graph->format, "tflite") == 0
               ? LAYOUT(IM_AXIS_BATCH, IM_AXIS_HEIGHT, IM_AXIS_WIDTH, IM_AXIS_CHANNELS)
               : LAYOUT(IM_AXIS_BATCH, IM_AXIS_CHANNELS, IM_AXIS_HEIGHT, IM_AXIS_WIDTH);
}

/* ONNX's recurrent layers have the batch second, in their data and in their states. */
static bool feeds_recurrent(const struct im_tensor *tensor, size_t port) {
    for (size_t i = 0; tensor->shape.rank == 3 && i < tensor->consumer_count; i++) {
        const struct im_layer *layer = tensor->consumers[i];

        if (im_name_has(layer->op, "^lstm$|^gru$|^rnn$") && !im_layer_integer(layer, "layout", 0) &&
            im_layer_input(layer, port) == tensor)
            return true;
    }
    return false;
}

static struct layout guess_layout(const struct im_inputs *inputs, const struct im_input *input) {
    const struct im_tensor *tensor = input->tensor;
    const int64_t *dims = tensor->shape.dims;
    bool sound = im_name_has(tensor->name, "audio|wav|pcm|input_values|signal") &&
                 !im_name_has(tensor->name, "mask|len|feat");
    bool onnx = strcmp(inputs->graph->format, "onnx") == 0;
    bool encoder = im_name_has(tensor->name, "encoder");
    enum im_axis_role tokens = encoder ? IM_AXIS_ENCODER : IM_AXIS_SEQUENCE;
    bool total = im_name_has(tensor->name, "mask") && !encoder && has_cache(inputs);
    bool picture = im_name_has(tensor->name, "image|img|pixel") || tensor->type == IM_DTYPE_UINT8;

    if (onnx && feeds_recurrent(tensor, RECURRENT_DATA))
        return LAYOUT(IM_AXIS_SEQUENCE, IM_AXIS_BATCH);
    if (onnx &&
        (feeds_recurrent(tensor, RECURRENT_STATE) || feeds_recurrent(tensor, RECURRENT_CELL)))
        return LAYOUT(IM_AXIS_OTHER, IM_AXIS_BATCH);
    if (is_cache(input) && tensor->shape.rank == 5)
        return LAYOUT(IM_AXIS_OTHER, IM_AXIS_BATCH, IM_AXIS_OTHER, IM_AXIS_CACHE, IM_AXIS_OTHER);
    if (is_cache(input))
        return encoder ? LAYOUT(IM_AXIS_BATCH, IM_AXIS_ENCODER, IM_AXIS_ENCODER, IM_AXIS_ENCODER)
                       : LAYOUT(IM_AXIS_BATCH, IM_AXIS_CACHE, IM_AXIS_CACHE, IM_AXIS_CACHE);
    switch (tensor->shape.rank) {
    case 1:
        return sound ? LAYOUT(IM_AXIS_SAMPLES) : LAYOUT(IM_AXIS_BATCH);
    case 2:
        if (sound || total)
            return LAYOUT(IM_AXIS_BATCH, sound ? IM_AXIS_SAMPLES : IM_AXIS_TOTAL);
        if (!encoder && im_dtype_is_float(tensor->type) && !im_name_has(tensor->name, "mask|ids"))
            return LAYOUT(IM_AXIS_BATCH);
        return LAYOUT(IM_AXIS_BATCH, tokens);
    case 3:
        if (dims[2] == 3 && (picture || (dims[0] > 4 && dims[1] > 4)))
            return LAYOUT(IM_AXIS_HEIGHT, IM_AXIS_WIDTH, IM_AXIS_CHANNELS);
        if ((dims[0] == 3 && !im_name_has(tensor->name, "_ids")) ||
            (dims[0] == 1 && (picture || (dims[1] > 4 && dims[1] == dims[2]))))
            return LAYOUT(IM_AXIS_CHANNELS, IM_AXIS_HEIGHT, IM_AXIS_WIDTH);
        if (dims[0] > 0 && im_name_has(tensor->name, "state$|^h$|^c$|^h0|^c0|^h_|^c_|^hidden$"))
            return LAYOUT(IM_AXIS_OTHER, IM_AXIS_BATCH, IM_AXIS_OTHER);
        return sound ? LAYOUT(IM_AXIS_BATCH, IM_AXIS_OTHER, IM_AXIS_SAMPLES)
                     : LAYOUT(IM_AXIS_BATCH, tokens, tokens);
    case 4:
        if (im_name_has(tensor->name, "attention|attn"))
            return total ? LAYOUT(IM_AXIS_BATCH, IM_AXIS_OTHER, IM_AXIS_SEQUENCE, IM_AXIS_TOTAL)
                         : LAYOUT(IM_AXIS_BATCH, IM_AXIS_OTHER, IM_AXIS_SEQUENCE, IM_AXIS_SEQUENCE);
        return guess_picture_layout(inputs->graph, &tensor->shape);
    case 5:
        return is_channel_count(dims[4]) ? LAYOUT(IM_AXIS_BATCH, IM_AXIS_DEPTH, IM_AXIS_HEIGHT,
                                                  IM_AXIS_WIDTH, IM_AXIS_CHANNELS)
                                         : LAYOUT(IM_AXIS_BATCH, IM_AXIS_CHANNELS, IM_AXIS_DEPTH,
                                                  IM_AXIS_HEIGHT, IM_AXIS_WIDTH);
    default:
        return LAYOUT(IM_AXIS_BATCH);
    }
}

static struct layout read_layout(const char *letters) {
    static const enum im_axis_role roles[UINT8_MAX + 1] = {
        ['N'] = IM_AXIS_BATCH,    ['C'] = IM_AXIS_CHANNELS, ['D'] = IM_AXIS_DEPTH,
        ['H'] = IM_AXIS_HEIGHT,   ['W'] = IM_AXIS_WIDTH,    ['S'] = IM_AXIS_SEQUENCE,
        ['T'] = IM_AXIS_SEQUENCE, ['E'] = IM_AXIS_ENCODER,  ['P'] = IM_AXIS_CACHE,
        ['A'] = IM_AXIS_SAMPLES,
    };
    struct layout layout = {0};

    for (size_t i = 0; letters[i]; i++)
        layout.roles[i] = roles[(uint8_t)letters[i]];
    return layout;
}

static enum im_axis_role role_of_name(const char *name, enum im_axis_role by_place) {
    if (im_name_has(name, "batch|^bs$"))
        return IM_AXIS_BATCH;
    if (im_name_has(name, "total") || (im_name_has(name, "past") && strchr(name, '+')))
        return IM_AXIS_TOTAL;
    if (im_name_has(name, "encoder"))
        return IM_AXIS_ENCODER;
    if (im_name_has(name, "past|cache"))
        return IM_AXIS_CACHE;
    if (by_place == IM_AXIS_CACHE || by_place == IM_AXIS_TOTAL || by_place == IM_AXIS_SAMPLES)
        return by_place;
    if (im_name_has(name, "num_samples|n_samples|audio") && by_place != IM_AXIS_BATCH)
        return IM_AXIS_SAMPLES;
    if (im_name_has(name, "seq|token|time|frames") && by_place != IM_AXIS_DEPTH)
        return IM_AXIS_SEQUENCE;
    if (im_name_has(name, "height"))
        return IM_AXIS_HEIGHT;
    if (im_name_has(name, "width"))
        return IM_AXIS_WIDTH;
    return im_name_has(name, "channel") ? IM_AXIS_CHANNELS : by_place;
}

/* The elements of a sequence have the roles that they would have alone. */
static struct layout guess_container_layout(const struct im_inputs *inputs,
                                            const struct im_input *input) {
    struct im_tensor element = *input->tensor;
    struct layout layout = LAYOUT(IM_AXIS_ELEMENTS);

    for (int a = 1; a < element.shape.rank; a++)
        element.shape.dims[a - 1] = element.shape.dims[a];
    element.shape.rank--;
    struct layout inner = guess_layout(inputs, &(struct im_input){.tensor = &element});

    for (int a = 0; a < element.shape.rank; a++)
        layout.roles[a + 1] = inner.roles[a];
    return layout;
}

void im_input_assign_roles(const struct im_inputs *inputs, struct im_input *input) {
    struct im_input_plan *plan = input->plan;
    struct layout layout = plan->layout       ? read_layout(plan->layout)
                           : input->container ? guess_container_layout(inputs, input)
                                              : guess_layout(inputs, input);
    int rank = input->tensor->shape.rank, named_batch = -1;

    for (int i = 0; i < rank; i++) {
        struct im_input_axis *axis = &plan->axes[i];

        axis->role = layout.roles[i];
        if (plan->layout)
            continue;
        /* A cache's fixed axes are its heads and their size. */
        if (is_cache(input) && axis->role != IM_AXIS_BATCH && i < plan->stated.rank &&
            plan->stated.dims[i] >= 0)
            axis->role = IM_AXIS_OTHER;
        axis->role = role_of_name(axis->name, axis->role);
        if (im_name_has(axis->name, "batch"))
            named_batch = i;
    }
    for (int i = 0; named_batch >= 0 && i < rank; i++) {
        if (i != named_batch && plan->axes[i].role == IM_AXIS_BATCH)
            plan->axes[i].role = IM_AXIS_SEQUENCE;
    }
}

int im_input_axis(const struct im_input *input, enum im_axis_role role) {
    for (int i = 0; i < input->tensor->shape.rank; i++) {
        if (input->plan->axes[i].role == role)
            return i;
    }
    return -1;
}

int64_t im_inputs_role_size(const struct im_inputs *inputs, enum im_axis_role role) {
    for (size_t i = 0; i < inputs->count; i++) {
        int axis = im_input_axis(&inputs->items[i], role);

        if (axis >= 0 && inputs->items[i].tensor->shape.dims[axis] >= 0)
            return inputs->items[i].tensor->shape.dims[axis];
    }
    return IM_UNKNOWN;
}

int64_t im_inputs_image_channels(const struct im_input *input) {
    int axis = im_input_axis(input, IM_AXIS_CHANNELS);
    int64_t channels = axis < 0 ? 1 : input->tensor->shape.dims[axis];

    if (im_input_axis(input, IM_AXIS_HEIGHT) < 0 || im_input_axis(input, IM_AXIS_WIDTH) < 0)
        return 0;
    if (channels < 0)
        return 3;
    return channels == 1 || channels == 3 || channels == 4 ? channels : 0;
}
