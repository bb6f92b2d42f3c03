#include "measure/sound.h"

#include <math.h>
#include <string.h>

#include "graph/protobuf.h"
#include "protocol/fields.h"
#include "util/file.h"

enum { MOST_CHANNELS = 2, CONFIG_LIMIT_BYTES = 1 << 20 };

/* A shorter vector may as well be an embedding or the scores of classes. */
static const double shortest_unnamed_s = 0.1;

static int64_t rate_in_metadata(const char *path) {
    enum { MODEL_METADATA = 14, ENTRY_KEY = 1, ENTRY_VALUE = 2 };
    struct im_error ignored;
    g_autoptr(GBytes) file = im_file_map(path, &ignored);
    struct im_pb_reader reader = im_pb_open((struct im_pb_bytes){
        file ? g_bytes_get_data(file, NULL) : NULL, file ? g_bytes_get_size(file) : 0});

    for (struct im_pb_field entry; im_pb_next(&reader, &entry);) {
        if (entry.number != MODEL_METADATA)
            continue;
        struct im_pb_bytes key = im_pb_find(entry.bytes, ENTRY_KEY).bytes;
        struct im_pb_bytes value = im_pb_find(entry.bytes, ENTRY_VALUE).bytes;
        g_autofree char *text = g_strndup((const char *)value.data, value.size);
        int64_t rate_hz;

        if ((im_pb_equals(key, "sample_rate") || im_pb_equals(key, "sampling_rate")) && text &&
            im_parse_int(text, &rate_hz))
            return rate_hz;
    }
    return IM_UNKNOWN;
}

/* As Piper's voices come: voice.onnx.json beside voice.onnx. */
static int64_t rate_in_config(const char *model_path) {
    g_autofree char *path = g_strconcat(model_path, ".json", NULL);
    struct im_error ignored;
    g_autofree char *text = im_file_read_text(path, CONFIG_LIMIT_BYTES, &ignored);
    g_autoptr(json_t) config = text ? im_json_parse(text, strlen(text), path, &ignored) : NULL;

    return im_json_get_count(json_object_get(config, "audio"), "sample_rate");
}

int64_t im_sound_rate(const struct im_case *subject) {
    int64_t rate_hz = subject->settings->sample_rate_hz;

    if (rate_hz <= 0 && strcmp(subject->graph->format, "onnx") == 0)
        rate_hz = rate_in_metadata(subject->path);
    if (rate_hz <= 0)
        rate_hz = rate_in_config(subject->path);
    return rate_hz > 0 ? rate_hz : IM_UNKNOWN;
}

/* A waveform has one long axis, beside those of its batch and its channels. 0 for any other. */
static double waveform_seconds(const struct im_case *subject, int64_t batch, const char *name,
                               enum im_dtype type, const struct im_shape *shape) {
    int64_t samples = 0;

    if (!im_dtype_is_float(type) && type != IM_DTYPE_INT16)
        return 0;
    for (int a = shape->rank > 1 && shape->dims[0] == batch; a < shape->rank; a++) {
        if (shape->dims[a] > MOST_CHANNELS && samples)
            return 0;
        samples = shape->dims[a] > MOST_CHANNELS ? shape->dims[a] : samples;
    }
    double seconds = (double)samples / (double)subject->sample_rate_hz;
    bool sure =
        subject->settings->sample_rate_hz > 0 || seconds >= shortest_unnamed_s ||
        g_regex_match_simple("audio|wav|pcm|sound", name, G_REGEX_CASELESS | G_REGEX_RAW, 0);

    return sure ? seconds * (double)batch : 0;
}

double im_sound_seconds(const struct im_case *subject, size_t set,
                        const struct im_outputs *outputs) {
    const struct im_input_set *plan = im_case_set(subject, set);
    double seconds = 0;

    if (!isnan(plan->sound_seconds) || subject->sample_rate_hz <= 0)
        return plan->sound_seconds;
    for (size_t i = 0; i < subject->inputs->count; i++) {
        const struct im_tensor *input = subject->inputs->items[i].tensor;

        seconds = fmax(seconds, waveform_seconds(subject, plan->batch, input->name, input->type,
                                                 &plan->shapes[i]));
    }
    for (size_t i = 0; i < outputs->tensors.count; i++) {
        const struct im_output *output = &outputs->tensors.items[i];

        seconds = fmax(seconds, waveform_seconds(subject, plan->batch, output->name, output->type,
                                                 &output->shape));
    }
    return seconds > 0 ? seconds : NAN;
}
