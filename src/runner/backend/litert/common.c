#include "runner/backend/litert/common.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runner/backend/decoder_inputs.h"
#include "runner/backend/process.h"

enum { KEPT_EVENT_BYTES = 20 << 20, STRING_WORD = 4, LITERT_LM_THREADS = 4 };

static const enum im_dtype types[] = {
    [1] = IM_DTYPE_FLOAT32,  [2] = IM_DTYPE_INT32,        [3] = IM_DTYPE_UINT8,
    [4] = IM_DTYPE_INT64,    [5] = IM_DTYPE_STRING,       [6] = IM_DTYPE_BOOL,
    [7] = IM_DTYPE_INT16,    [8] = IM_DTYPE_COMPLEX64,    [9] = IM_DTYPE_INT8,
    [10] = IM_DTYPE_FLOAT16, [11] = IM_DTYPE_FLOAT64,     [12] = IM_DTYPE_COMPLEX128,
    [13] = IM_DTYPE_UINT64,  [16] = IM_DTYPE_UINT32,      [17] = IM_DTYPE_UINT16,
    [18] = IM_DTYPE_INT4,    [19] = IM_DTYPE_BFLOAT16,    [20] = IM_DTYPE_INT2,
    [21] = IM_DTYPE_UINT4,   [22] = IM_DTYPE_FLOAT8_E4M3, [23] = IM_DTYPE_FLOAT8_E5M2,
};

enum im_dtype im_lite_type(int code) {
    return (size_t)code < IM_COUNT(types) ? types[code] : IM_DTYPE_UNKNOWN;
}

int im_lite_type_code(enum im_dtype type) {
    int code = 0;

    while (types[code] != type)
        code++;
    return code;
}

static bool choose_kernel_mode(struct im_lite_model *model, const char *wanted,
                               struct im_error *err) {
    static const char *const modes[] = {"xnnpack", "builtin", "reference"};

    for (size_t i = 0; i < IM_COUNT(modes); i++) {
        model->kernel_mode = modes[i];
        if (!wanted || im_same_word(wanted, modes[i]))
            return true;
    }
    return im_fail(err, IM_ERR_RUNTIME,
                   "the property kernel_mode takes xnnpack, builtin or reference, not '%s'",
                   wanted);
}

/* LiteRT's own default is one, but apps run a language model through LiteRT-LM. */
static int64_t default_threads(const struct im_load_request *request) {
    int64_t cores = im_decoder_is_wanted(request) ? im_process_core_count() : 1;

    return cores < LITERT_LM_THREADS ? cores : LITERT_LM_THREADS;
}

bool im_lite_plan(struct im_lite_model *model, const struct im_library *library,
                  const struct im_load_request *request, struct im_error *err) {
    const char *threads = im_fields_get(&request->properties, "num_threads");
    struct im_load_request planned = *request;

    model->library = library;
    model->process_threads_before = im_process_thread_count();
    model->records = request->profile || request->finalize;
    if (threads && request->threads)
        im_model_ignore(&model->base, "num_threads", "--threads sets it");
    else if (threads && (!im_parse_int(threads, &planned.threads) || planned.threads < 0 ||
                         planned.threads > IM_PROCESS_MAX_CPUS))
        return im_fail(err, IM_ERR_RUNTIME,
                       "the property num_threads takes a number from 0 to %d, not '%s'",
                       IM_PROCESS_MAX_CPUS, threads);
    if (request->pin)
        im_model_ignore(&model->base, "--pin", "LiteRT does not pin its threads; use --cpus");
    if (!im_model_plan_threads(&model->base, &planned, IM_POOL_PER_SLOT, &model->threads, err))
        return false;
    model->threads = model->threads ? model->threads : default_threads(request);
    return choose_kernel_mode(model, im_fields_get(&request->properties, "kernel_mode"), err);
}

bool im_lite_is_planned(const char *key) {
    return strcmp(key, "num_threads") == 0 || strcmp(key, "kernel_mode") == 0;
}

/* No call tells the size of XNNPACK's pool, but its threads can be counted. */
static int64_t count_threads(const struct im_lite_model *model) {
    int64_t started = im_process_thread_count() - model->process_threads_before;
    int64_t each = started / (int64_t)model->base.slot_count + 1;

    return model->process_threads_before > 0 && im_same_word(model->kernel_mode, "xnnpack") &&
                   each < model->threads
               ? each
               : model->threads;
}

void im_lite_report(struct im_lite_model *model, const char *device, const char *precision) {
    struct im_model *base = &model->base;
    bool has_floats = base->decoder.vocabulary > 0;
    char threads[24];

    for (size_t i = 0; i < base->input_count; i++)
        has_floats = has_floats || base->inputs[i].type == IM_DTYPE_FLOAT32;
    snprintf(threads, sizeof threads, "%d", (int)count_threads(model));
    im_model_effective(base, "device", device);
    im_model_effective(base, "threads", threads);
    im_model_effective(base, "kernel_mode", model->kernel_mode);
    im_model_effective(base, "precision", has_floats ? precision : NULL);
    im_property_add(&model->properties, "accelerators", device, "model");
    im_property_add(&model->properties, "num_threads", threads, "CPU");
    im_property_add(&model->properties, "kernel_mode", model->kernel_mode, "CPU");
}

bool im_lite_choose_shape(struct im_port *port, const struct im_load_request *request,
                          struct im_error *err) {
    if (!im_shapes_find(&request->shapes, port->name, &port->shape) &&
        !im_port_close_shape(port, request, err))
        return false;
    for (int i = 0; i < port->shape.rank; i++) {
        if (port->shape.dims[i] > INT32_MAX)
            return im_fail(err, IM_ERR_RUNTIME, "input '%s' is too large", port->name);
    }
    return true;
}

void im_lite_pack_strings(const void *bytes, size_t size, struct im_buf *tensor) {
    size_t count;
    const char **strings = im_strings_split(bytes, size, &count);
    size_t offset = (count + 2) * STRING_WORD;

    im_buf_append_le(tensor, count, STRING_WORD);
    for (size_t i = 0; i <= count; i++) {
        im_buf_append_le(tensor, offset, STRING_WORD);
        offset += i < count ? strlen(strings[i]) : 0;
    }
    for (size_t i = 0; i < count; i++)
        im_buf_append(tensor, strings[i], strlen(strings[i]));
    free((void *)strings);
}

static void unpack_strings(const uint8_t *tensor, size_t room, struct im_buf *out) {
    size_t count = room >= STRING_WORD ? (size_t)im_read_le(tensor, STRING_WORD) : 0;

    for (size_t i = 0; i < count && (i + 3) * STRING_WORD <= room; i++) {
        size_t start = (size_t)im_read_le(tensor + (i + 1) * STRING_WORD, STRING_WORD);
        size_t end = (size_t)im_read_le(tensor + (i + 2) * STRING_WORD, STRING_WORD);

        if (start > end || end > room)
            return;
        im_buf_append(out, tensor + start, end - start);
        im_buf_append(out, "", 1);
    }
}

void im_lite_add_output(const struct im_port *port, const uint8_t *bytes, size_t room,
                        struct im_buf *answer, struct im_buf *data) {
    int64_t size = im_port_bytes(port);
    IM_AUTO_BUF strings = {0};

    if (bytes && port->type == IM_DTYPE_STRING) {
        unpack_strings(bytes, room, &strings);
        im_output_add(port, strings.data, strings.size, answer, data);
    } else {
        im_output_add(port, bytes, bytes && size > 0 && (size_t)size <= room ? (size_t)size : 0,
                      answer, data);
    }
}

void im_lite_events_begin(struct im_lite_model *model) {
    im_buf_truncate(&model->run_events, 0);
}

static void add_event(struct im_lite_model *model, const char *name, const char *type,
                      int64_t index, int64_t subgraph, int64_t elapsed_us) {
    struct im_buf *events = &model->run_events;

    im_fields_add_int(events, "run", model->kept_runs);
    im_fields_add(events, "name", name);
    im_fields_add(events, "type", type);
    im_fields_add_int(events, "index", index);
    im_fields_add_int(events, "subgraph", subgraph);
    im_fields_add_int(events, "elapsed_us", elapsed_us);
}

void im_lite_events_add(struct im_lite_model *model, const char *name, bool in_delegate,
                        int64_t index, int64_t subgraph, int64_t elapsed_us) {
    add_event(model, name, in_delegate ? "delegate_operator" : "operator", index, subgraph,
              elapsed_us);
}

void im_lite_events_add_call(struct im_lite_model *model, const char *signature,
                             int64_t elapsed_us) {
    add_event(model, signature, "call", 0, 0, elapsed_us);
}

void im_lite_events_end(struct im_lite_model *model) {
    model->full =
        model->full || (model->kept_runs > 0 &&
                        model->kept_events.size + model->run_events.size > KEPT_EVENT_BYTES);
    if (model->full)
        return;
    im_buf_append(&model->kept_events, im_buf_text(&model->run_events), model->run_events.size);
    model->kept_runs++;
}

bool im_lite_properties(struct im_model *base, struct im_buf *data, struct im_error *err) {
    const struct im_lite_model *model = (struct im_lite_model *)base;

    (void)err;
    im_buf_append(data, model->properties.data, model->properties.size);
    return true;
}

static const char no_profiler[] = "this build of LiteRT has no profiler";

bool im_lite_profile(struct im_model *base, struct im_buf *answer, struct im_buf *data,
                     struct im_error *err) {
    struct im_lite_model *model = (struct im_lite_model *)base;

    if (!model->records)
        return im_fail(err, IM_ERR_RUNTIME, "%s\nChoose another with --runtime.", no_profiler);
    im_fields_add(answer, "kind", "litert-events");
    im_fields_add_int(answer, "runs", model->kept_runs);
    im_fields_add(answer, "signature", model->profiled_signature);
    im_buf_free(data);
    *data = model->kept_events;
    model->kept_events = (struct im_buf){0};
    model->kept_runs = 0;
    model->full = false;
    return true;
}

/* No call gives the graph as delegated, but the profiler lists what ran. */
bool im_lite_finalized(struct im_model *base, struct im_buf *answer, struct im_buf *data,
                       struct im_error *err) {
    const struct im_lite_model *model = (struct im_lite_model *)base;

    (void)err;
    im_fields_add(answer, "kind", model->run_events.size ? "litert-events" : "none");
    if (!model->run_events.size)
        im_fields_add(answer, "reason", model->records ? "LiteRT listed no operator" : no_profiler);
    im_buf_append(data, im_buf_text(&model->run_events), model->run_events.size);
    return true;
}
