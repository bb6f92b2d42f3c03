/* What each axis of an input stands for: from --layout, else from names, else from its place. */
#include <string.h>

#include "inputs/feed.h"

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

static const char *guess_picture_layout(const struct im_graph *graph,
                                        const struct im_shape *shape) {
    int64_t first = shape->dims[1], last = shape->dims[3];

    if (is_channel_count(first) != is_channel_count(last))
        return is_channel_count(last) ? "NHWC" : "NCHW";
    if ((first < 0) != (last < 0))
        return first < 0 ? "NHWC" : "NCHW";
    if (last == 3 && first != 3)
        return "NHWC";
    return strcmp(graph->format, "tflite") == 0 ? "NHWC" : "NCHW";
}

/* ONNX's recurrent layers have the batch second, in their data and in their states. */
static const char *recurrent_layout(const struct im_tensor *tensor) {
    for (size_t i = 0; tensor->shape.rank == 3 && i < tensor->consumer_count; i++) {
        const struct im_layer *layer = tensor->consumers[i];

        if (!im_name_has(layer->op, "^lstm$|^gru$|^rnn$") || im_layer_integer(layer, "layout", 0))
            continue;
        if (im_layer_input(layer, 0) == tensor)
            return "SN?";
        if (im_layer_input(layer, 5) == tensor || im_layer_input(layer, 6) == tensor)
            return "?N?";
    }
    return NULL;
}

/* Beside the usual letters: S sequence, E encoder sequence, P cache, T total, A sound. */
static const char *guess_layout(const struct im_inputs *inputs, const struct im_input *input) {
    const struct im_tensor *tensor = input->tensor;
    const int64_t *dims = tensor->shape.dims;
    bool sound = im_name_has(tensor->name, "audio|wav|pcm|input_values|signal") &&
                 !im_name_has(tensor->name, "mask|len|feat");
    bool encoder = im_name_has(tensor->name, "encoder");
    bool total = im_name_has(tensor->name, "mask") && !encoder && has_cache(inputs);
    bool picture = im_name_has(tensor->name, "image|img|pixel") || tensor->type == IM_DTYPE_UINT8;

    if (strcmp(inputs->graph->format, "onnx") == 0 && recurrent_layout(tensor))
        return recurrent_layout(tensor);
    if (is_cache(input) && tensor->shape.rank == 5)
        return "?N?P?";
    if (is_cache(input))
        return encoder ? "NEEE" : "NPPP";
    switch (tensor->shape.rank) {
    case 1:
        return sound ? "A" : "N";
    case 2:
        if (sound || total || encoder)
            return sound ? "NA" : total ? "NT" : "NE";
        return im_dtype_is_float(tensor->type) && !im_name_has(tensor->name, "mask|ids") ? "N?"
                                                                                         : "NS";
    case 3:
        if (dims[2] == 3 && (picture || (dims[0] > 4 && dims[1] > 4)))
            return "HWC";
        if ((dims[0] == 3 && !im_name_has(tensor->name, "_ids")) ||
            (dims[0] == 1 && (picture || (dims[1] > 4 && dims[1] == dims[2]))))
            return "CHW";
        if (dims[0] > 0 && im_name_has(tensor->name, "state$|^h$|^c$|^h0|^c0|^h_|^c_|^hidden$"))
            return "?N?";
        return sound ? "N?A" : encoder ? "NEE" : "NSS";
    case 4:
        if (im_name_has(tensor->name, "attention|attn"))
            return total ? "N?ST" : "N?SS";
        return guess_picture_layout(inputs->graph, &tensor->shape);
    case 5:
        return is_channel_count(dims[4]) ? "NDHWC" : "NCDHW";
    default:
        return "N";
    }
}

static enum im_axis_role role_of_letter(char letter) {
    static const char letters[IM_AXIS_ROLE_COUNT + 1] = "?NCDHWSEPTA";
    const char *found = strchr(letters, letter);

    return found && letter ? (enum im_axis_role)(found - letters) : IM_AXIS_OTHER;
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

void im_input_assign_roles(const struct im_inputs *inputs, struct im_input *input) {
    struct im_feed *feed = input->feed;
    const char *layout = feed->layout ? feed->layout : guess_layout(inputs, input);
    int rank = input->tensor->shape.rank, named_batch = -1;

    for (int i = 0; i < rank; i++) {
        struct im_input_axis *axis = &feed->axes[i];

        axis->role = (size_t)i < strlen(layout) ? role_of_letter(layout[i]) : IM_AXIS_OTHER;
        if (feed->layout) {
            axis->role = axis->role == IM_AXIS_TOTAL ? IM_AXIS_SEQUENCE : axis->role; /* time */
            continue;
        }
        /* A cache's fixed axes are its heads and their size. */
        if (is_cache(input) && axis->role != IM_AXIS_BATCH && i < feed->stated.rank &&
            feed->stated.dims[i] >= 0)
            axis->role = IM_AXIS_OTHER;
        axis->role = role_of_name(axis->name, axis->role);
        if (im_name_has(axis->name, "batch"))
            named_batch = i;
    }
    for (int i = 0; named_batch >= 0 && i < rank; i++) {
        if (i != named_batch && feed->axes[i].role == IM_AXIS_BATCH)
            feed->axes[i].role = IM_AXIS_SEQUENCE;
    }
}

int im_input_axis(const struct im_input *input, enum im_axis_role role) {
    for (int i = 0; i < input->tensor->shape.rank; i++) {
        if (input->feed->axes[i].role == role)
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
