/* LiteRT through its LiteRt* interface, which is the one in the makers' wheel. */
#include <stdlib.h>
#include <string.h>

#include "protocol/clock.h"
#include "runner/backend/decoder_inputs.h"
#include "runner/backend/litert/model.h"

static const struct im_symbol symbols[] = {
#define X(is_optional, result, function, parameters)                                               \
    {.name = "LiteRt" #function,                                                                   \
     .offset = offsetof(struct im_litert_api, function),                                           \
     .optional = (is_optional)},
    IM_LITERT_FUNCTIONS(X)
#undef X
};

/* The library hides its own names for statuses, and tells the cause on stderr. */
bool im_litert_check(int status, const char *action, struct im_error *err) {
    return status == 0 ||
           im_fail(err, IM_ERR_RUNTIME, "LiteRT could not %s (status %d)", action, status);
}

bool im_litert_inspected(int status, struct im_error *err) {
    return im_litert_check(status, "describe the model", err);
}

static bool exports(const struct im_library *library, const char *name) {
    void (*function)(void);

    return im_library_find(library, name, (void *)&function);
}

/* No call tells the version, and patch releases change functions under the same name. What else
 * the library exports tells them apart. One without a usable LiteRt* gets the classic interface. */
static bool open_library(struct im_library *library, struct im_error *err) {
    if (!exports(library, "LiteRtGetCustomEvent")) {
        if (!exports(library, im_litert_classic.markers[0]))
            return im_fail(err, IM_ERR_RUNTIME,
                           "this release of LiteRT is not supported; 2.1.4 and later are\n"
                           "Try 'infermeter runtimes install litert'.");
        library->backend = &im_litert_classic;
        return im_litert_classic.open(library, err);
    }
    struct im_litert_api *api = library->api = im_allocate(1, sizeof *api);

    if (!exports(library, "LiteRtCreateModelFromFd")) {
        im_library_find(library, "LiteRtCreateModelFromFile",
                        (void *)&api->read_without_environment);
        im_library_find(library, "LiteRtCreateModelFromBuffer",
                        (void *)&api->parse_without_environment);
    }
    return im_library_bind(library, symbols, IM_COUNT(symbols), api, err);
}

static void report(struct im_litert_model *model) {
    const struct im_litert_api *api = model->api;
    void *compiled = model->slots[0].compiled;
    bool fully = false;

    im_lite_report(&model->lite, im_buf_text(&model->device), model->precision);
    if (api->CompiledModelIsFullyAccelerated(compiled, &fully) == 0)
        im_property_add(&model->lite.properties, "fully_accelerated", fully ? "true" : "false",
                        "model");
}

/* False if this release does not tell. */
static bool count_nodes(const struct im_litert_model *model, int *on_cpu, int *total) {
    const struct im_litert_api *api = model->api;
    const void *placement, *share;
    size_t count;

    if (!api->CompiledModelGetDelegationMetrics ||
        api->CompiledModelGetDelegationMetrics(model->slots[0].compiled, &placement) != 0 ||
        api->GetDelegationMetricsTotalNodeCount(placement, total) != 0 ||
        api->GetNumDelegationMetricsAccelerators(placement, &count) != 0)
        return false;
    *on_cpu = *total;
    for (size_t i = 0; i < count; i++) {
        int hardware, nodes;

        if (api->GetDelegationMetricsAccelerator(placement, i, &share) != 0 ||
            api->GetAcceleratorDelegationMetricsHardwareType(share, &hardware) != 0 ||
            api->GetAcceleratorDelegationMetricsDelegatedNodeCount(share, &nodes) != 0)
            return false;
        *on_cpu -= hardware == IM_LITERT_CPU ? 0 : nodes;
    }
    return *on_cpu >= 0;
}

/* Without the CPU among the devices, LiteRT itself refuses what they do not take whole. */
static bool check_placement(struct im_litert_model *model, struct im_error *err) {
    const struct im_litert_api *api = model->api;
    IM_AUTO_BUF accelerators = {0};
    bool fully = false;
    int on_cpu, total;

    if (model->hardware == IM_LITERT_CPU || !(model->hardware & IM_LITERT_CPU) ||
        (api->CompiledModelIsNonCpuFullyAccelerated &&
         api->CompiledModelIsNonCpuFullyAccelerated(model->slots[0].compiled, &fully) == 0 &&
         fully))
        return true;
    im_buf_append(&accelerators, model->device.data, model->device.size - strlen(",CPU"));
    if (count_nodes(model, &on_cpu, &total))
        return im_model_check_placement(&model->lite.base, im_buf_text(&accelerators),
                                        (size_t)on_cpu, (size_t)total, err);
    im_model_warn(&model->lite.base, "device_fallback",
                  "Some or all operators may run on the CPU; 'infermeter profile' shows which.");
    return true;
}

static struct im_model *load(const struct im_library *library,
                             const struct im_load_request *request, struct im_error *err) {
    struct im_litert_model *model = im_allocate(1, sizeof *model);

    model->api = library->api;
    if (!im_lite_plan(&model->lite, library, request, err) ||
        !im_litert_configure(model, request, err))
        return NULL;
    int64_t start_ns = im_clock_ns();

    if (!im_litert_map_bundle(model, request, err) ||
        !(im_decoder_is_wanted(request) ? im_litert_load_decoder
                                        : im_litert_create_slots)(model, request, err))
        return NULL;
    model->lite.base.load_ns = im_clock_ns() - start_ns;
    report(model);
    return check_placement(model, err) ? &model->lite.base : NULL;
}

static bool write_buffer(const struct im_litert_api *api, void *buffer, const void *bytes,
                         size_t size, struct im_error *err) {
    void *data;
    size_t room;

    if (!im_litert_lock(api, buffer, IM_LITERT_LOCK_WRITE, &data, &room, err))
        return false;
    bool filled = im_tensor_fill(data, room, bytes, size, err);

    return im_litert_unlock(api, buffer, err) && filled;
}

/* LiteRT gives no packed size for strings, so their buffers are locked without asking for it. */
static bool lock_strings(const struct im_litert_api *api, void *buffer, int mode, void **bytes,
                         struct im_error *err) {
    return im_litert_check(api->LockTensorBuffer(buffer, bytes, mode), "reach a tensor", err);
}

static bool set_strings(const struct im_litert_model *model, const struct im_litert_slot *slot,
                        size_t input, const void *bytes, size_t size, struct im_error *err) {
    IM_AUTO_BUF packed = {0};
    void **buffer = &slot->inputs[input], *data;

    im_lite_pack_strings(bytes, size, &packed);
    return im_litert_create_string_buffer(model, &slot->shapes[input], packed.size, buffer, err) &&
           lock_strings(model->api, *buffer, IM_LITERT_LOCK_WRITE, &data, err) &&
           im_tensor_fill(data, packed.size, packed.data, packed.size, err) &&
           im_litert_unlock(model->api, *buffer, err);
}

static bool set_input(struct im_model *base, size_t index, size_t input, const void *bytes,
                      size_t size, struct im_error *err) {
    const struct im_litert_model *model = (struct im_litert_model *)base;
    const struct im_litert_slot *slot = &model->slots[index];
    int memory;

    if (base->inputs[input].type == IM_DTYPE_STRING)
        return set_strings(model, slot, input, bytes, size, err);
    if (!im_litert_check(model->api->GetTensorBufferType(slot->inputs[input], &memory),
                         "reach a tensor", err))
        return false;
    if (memory == IM_LITERT_HOST_MEMORY)
        return write_buffer(model->api, slot->inputs[input], bytes, size, err);
    im_buf_truncate(&slot->uploads[input], 0);
    im_buf_append(&slot->uploads[input], bytes, size);
    return true;
}

static bool upload_inputs(const struct im_litert_model *model, const struct im_litert_slot *slot,
                          struct im_error *err) {
    for (size_t i = 0; i < model->lite.base.input_count; i++) {
        const struct im_buf *upload = &slot->uploads[i];

        if (upload->size &&
            !write_buffer(model->api, slot->inputs[i], upload->data, upload->size, err))
            return false;
    }
    return true;
}

/* An accelerator may return once its work is queued. Reading the outputs waits for the end, and
 * downloads them. */
static bool download_outputs(const struct im_litert_model *model, const struct im_litert_slot *slot,
                             struct im_error *err) {
    for (size_t i = 0; i < model->output_count; i++) {
        void *bytes;
        size_t size;

        if (model->outputs[i].type == IM_DTYPE_STRING)
            continue;
        if (!im_litert_lock(model->api, slot->outputs[i], IM_LITERT_LOCK_READ, &bytes, &size,
                            err) ||
            !im_litert_unlock(model->api, slot->outputs[i], err))
            return false;
    }
    return true;
}

static int run(const struct im_litert_model *model, const struct im_litert_slot *slot) {
    return model->api->RunCompiledModel(slot->compiled, slot->signature,
                                        model->lite.base.input_count, slot->inputs,
                                        model->output_count, slot->outputs);
}

/* A GPU that is slow to compile its shaders makes the first inference time out. The status is that
 * of outputs that need copying, but those fail each time. */
static int retry(struct im_litert_model *model, const struct im_litert_slot *slot) {
    int status = run(model, slot);

    pthread_mutex_lock(&model->compiling);
    if (status == 0)
        im_model_warn(&model->lite.base, "first_inference_repeated",
                      "The accelerator failed the first inference and ran it on a second try; its "
                      "time covers both. --verbose shows LiteRT's reason.");
    pthread_mutex_unlock(&model->compiling);
    return status;
}

static enum im_outcome infer(struct im_model *base, size_t index, struct im_error *err) {
    struct im_litert_model *model = (struct im_litert_model *)base;
    struct im_litert_slot *slot = &model->slots[index];
    bool accelerated = model->hardware != IM_LITERT_CPU;

    if (accelerated && !upload_inputs(model, slot, err))
        return IM_INFER_FAILED;
    int status = run(model, slot);

    if (status != 0 && accelerated && !slot->proven)
        status = retry(model, slot);
    if (status == 0 && accelerated && !download_outputs(model, slot, err))
        return IM_INFER_FAILED;
    return status == 0 && slot->proven ? IM_INFER_DONE : im_litert_adapt(model, slot, status, err);
}

static bool settle(struct im_model *base, size_t slot, struct im_error *err) {
    enum { OPERATOR = 2, DELEGATE_OPERATORS = 4 | 8, MOST_EVENTS = 512000 };
    struct im_litert_model *model = (struct im_litert_model *)base;
    int count = 0;

    if (!model->profiler || slot != 0)
        return true;
    int status = model->api->GetNumProfilerEvents(model->profiler, &count);

    /* Its buffer is then full, and the rest of the inference is missing. */
    if (count >= MOST_EVENTS)
        return im_fail(err, IM_ERR_RUNTIME,
                       "one inference has more events than LiteRT's profiler holds\n"
                       "Profile a copy of the model whose loops take fewer turns.");
    struct im_litert_event *events = im_allocate((size_t)count, sizeof *events);

    if (status == 0 && count > 0)
        status = model->api->GetProfilerEvents(model->profiler, count, events);
    if (model->decoder)
        count = im_litert_own_event_count(model, count);
    im_lite_events_begin(&model->lite);
    for (const struct im_litert_event *event = events; event < events + count; event++) {
        if (event->type & (OPERATOR | DELEGATE_OPERATORS))
            im_lite_events_add(&model->lite, event->name, event->type != OPERATOR,
                               (int64_t)event->index, (int64_t)event->subgraph,
                               (int64_t)event->elapsed_us);
    }
    if (model->decoder)
        im_litert_add_other_calls(model);
    im_lite_events_end(&model->lite);
    free(events);
    return im_litert_check(status, "give its profile", err) &&
           im_litert_restart_profiler(model, err);
}

static bool add_output(const struct im_litert_api *api, void *buffer, const struct im_port *port,
                       struct im_buf *answer, struct im_buf *data, struct im_error *err) {
    size_t room = IM_LITERT_STRING_OUTPUT_BYTES;
    void *bytes;

    if (!(port->type == IM_DTYPE_STRING
              ? lock_strings(api, buffer, IM_LITERT_LOCK_READ, &bytes, err)
              : im_litert_lock(api, buffer, IM_LITERT_LOCK_READ, &bytes, &room, err)))
        return false;
    im_lite_add_output(port, bytes, room, answer, data);
    return im_litert_unlock(api, buffer, err);
}

static bool outputs(struct im_model *base, struct im_buf *answer, struct im_buf *data,
                    struct im_error *err) {
    const struct im_litert_model *model = (struct im_litert_model *)base;
    const struct im_litert_slot *slot = &model->slots[0];
    struct im_shape *shapes = im_allocate(model->output_count, sizeof *shapes);
    bool ok = im_litert_output_shapes(model, slot, false, shapes, err);

    for (size_t i = 0; ok && i < model->output_count; i++) {
        model->outputs[i].shape = shapes[i];
        ok = add_output(model->api, slot->outputs[i], &model->outputs[i], answer, data, err);
    }
    free(shapes);
    return ok;
}

const struct im_backend im_litert_backend = {
    .name = "litert",
    .title = "LiteRT",
    .markers = {"LiteRtCreateCompiledModel", "TfLiteInterpreterCreate"},
    .open = open_library,
    .list_devices = im_litert_list_devices,
    .load = load,
    .reshape = im_litert_reshape,
    .reset = im_litert_reset,
    .set_input = set_input,
    .infer = infer,
    .settle = settle,
    .outputs = outputs,
    .properties = im_lite_properties,
    .profile = im_lite_profile,
    .finalized = im_lite_finalized,
    .decoder = &im_litert_decoder_hooks,
};
