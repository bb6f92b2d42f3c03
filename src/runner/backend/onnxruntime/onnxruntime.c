/* ONNX Runtime: opening the library, tensors, and inference. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runner/backend/decoder_inputs.h"
#include "runner/backend/onnxruntime/model.h"
#include "runner/backend/process.h"

static const struct {
    int index, since;
    size_t offset;
} entries[] = {
#define X(at, level, result, name, parameters)                                                     \
    {.index = (at), .since = (level), .offset = offsetof(struct im_ort_api, name)},
    IM_ORT_FUNCTIONS(X)
#undef X
};

static bool open_library(struct im_library *library, struct im_error *err) {
    const struct im_ort_base *(*get_base)(void);

    /* Otherwise 1.32 starts its uploader and writes a device id before it can be told not to. */
    setenv("ORT_DISABLE_TELEMETRY", "1", 0);
    im_library_find(library, "OrtGetApiBase", (void *)&get_base);
    snprintf(library->version, sizeof library->version, "%s", get_base()->GetVersionString());
    const char *dot = strchr(library->version, '.');
    int level = dot ? (int)strtol(dot + 1, NULL, 10) : 0;
    void *const *table =
        level >= IM_ORT_OLDEST_LEVEL ? (void *const *)get_base()->GetApi((uint32_t)level) : NULL;

    if (!table)
        return im_fail(err, IM_ERR_RUNTIME,
                       "ONNX Runtime %s is not supported; 1.%d and later are\n"
                       "Try 'infermeter runtimes install onnxruntime'.",
                       library->version, IM_ORT_OLDEST_LEVEL);
    struct im_ort_api *ort = library->api = im_allocate(1, sizeof *ort);

    ort->level = level;
    ort->log = im_ort_log_new();
    for (size_t i = 0; i < IM_COUNT(entries); i++) {
        if (level >= entries[i].since)
            memcpy((char *)ort + entries[i].offset, (const void *)&table[entries[i].index],
                   sizeof *table);
    }
    return im_ort_check(ort,
                        ort->CreateEnvWithCustomLogger(im_ort_log_write, ort->log,
                                                       IM_ORT_LOG_ERRORS, "infermeter", &ort->env),
                        err) &&
           im_ort_check(ort, ort->DisableTelemetryEvents(ort->env), err) &&
           im_ort_check(ort, ort->GetAllocatorWithDefaultOptions(&ort->allocator), err) &&
           im_ort_check(ort, ort->GetAvailableProviders(&ort->providers, &ort->provider_count),
                        err);
}

/* Releases `info`. A sequence or a map leaves the port's type unknown. */
static bool read_type_info(const struct im_ort_api *ort, void *info, struct im_port *port,
                           struct im_error *err) {
    const void *tensor = NULL;
    bool ok = im_ort_check(ort, ort->CastTypeInfoToTensorInfo(info, &tensor), err) &&
              (!tensor || im_ort_read_tensor_info(ort, tensor, port, err));

    ort->ReleaseTypeInfo(info);
    return ok;
}

/* `*fresh` tells whether outputs must not be reused from the start. */
static bool read_output_names(struct im_ort_model *model, bool profile, bool *fresh,
                              struct im_error *err) {
    const struct im_ort_api *ort = model->ort;

    if (!im_ort_check(ort, ort->SessionGetOutputCount(model->session, &model->output_count), err))
        return false;
    model->output_names = (char **)im_allocate(model->output_count, sizeof(char *));
    for (size_t i = 0; i < model->output_count; i++) {
        struct im_port port = {0};
        void *info;

        if (!im_ort_check(ort,
                          ort->SessionGetOutputName(model->session, i, ort->allocator, &port.name),
                          err) ||
            !im_ort_check(ort, ort->SessionGetOutputTypeInfo(model->session, i, &info), err) ||
            !read_type_info(ort, info, &port, err))
            return false;
        model->output_names[i] = port.name;
        /* A run that has to be repeated would leave half its nodes in the profile. */
        *fresh = *fresh || port.type == IM_DTYPE_UNKNOWN ||
                 (profile && (port.shape.rank == 0 || im_shape_elements(&port.shape) < 0));
    }
    return true;
}

static bool create_slots(struct im_ort_model *model, bool fresh_outputs, struct im_error *err) {
    const struct im_model *base = &model->base;

    model->slots = im_allocate(base->slot_count, sizeof *model->slots);
    for (struct im_ort_slot *slot = model->slots; slot < model->slots + base->slot_count; slot++) {
        slot->inputs = (void **)im_allocate(base->input_count, sizeof(void *));
        slot->outputs = (void **)im_allocate(model->output_count, sizeof(void *));
        slot->fresh_outputs = fresh_outputs;
        slot->shapes = im_allocate(base->input_count, sizeof *slot->shapes);
        for (size_t i = 0; i < base->input_count; i++)
            slot->shapes[i] = base->inputs[i].shape;
        if (!im_ort_create_inputs(model, slot, slot->shapes, err))
            return false;
    }
    return true;
}

static void report(struct im_ort_model *model, int64_t threads_started) {
    struct im_model *base = &model->base;
    const char *mode = im_fields_get(&model->session_settings, "execution_mode");

    /* No call tells the size of the pool, but its threads can be counted. */
    if (!model->threads && threads_started >= 0 && im_ort_on_cpu(model) &&
        im_same_word(mode, "sequential"))
        model->threads = threads_started + 1;
    if (model->threads) {
        im_fields_put_int(&model->session_settings, "intra_op_num_threads", model->threads);
        im_model_effective_int(base, "threads", model->threads);
    }
    for (size_t i = 0; i < base->input_count && im_same_word(model->precision, "f32"); i++) {
        if (im_dtype_is_float(base->inputs[i].type) && base->inputs[i].type != IM_DTYPE_FLOAT32)
            model->precision = NULL; /* kernel by kernel, it is the model's type or f32 */
    }
    im_model_effective(base, "precision", model->precision);
}

static struct im_model *load(const struct im_library *library,
                             const struct im_load_request *request, struct im_error *err) {
    struct im_ort_model *model = im_allocate(1, sizeof *model);
    bool fresh_outputs = false;

    model->library = library;
    model->ort = library->api;
    model->trace = -1;
    if (!im_model_plan_threads(&model->base, request, IM_ONE_POOL, &model->threads, err) ||
        !im_ort_choose_provider(model, request->device, err) ||
        !im_ort_configure(model, request, err) || !im_ort_append_provider(model, request, err) ||
        !im_ort_record_placement(model, err))
        return NULL;
    int64_t threads_before = im_process_thread_count();
    bool generates = im_decoder_is_wanted(request);

    if (!im_ort_create_session(model, request, err) || !im_ort_check_placement(model, err) ||
        !(generates ? im_ort_load_decoder : im_ort_read_inputs)(model, request, err))
        return NULL;
    if (request->inputs_only)
        return &model->base;
    if (!generates && (!read_output_names(model, request->profile, &fresh_outputs, err) ||
                       !create_slots(model, fresh_outputs, err)))
        return NULL;
    report(model, threads_before < 0 ? IM_UNKNOWN : im_process_thread_count() - threads_before);
    return &model->base;
}

static void release_outputs(const struct im_ort_model *model, struct im_ort_slot *slot) {
    for (size_t i = 0; i < model->output_count; i++) {
        if (slot->outputs[i])
            model->ort->ReleaseValue(slot->outputs[i]);
        slot->outputs[i] = NULL;
    }
    slot->holds_outputs = false;
}

static bool reshape(struct im_model *base, size_t index, const struct im_shape *shapes,
                    struct im_error *err) {
    const struct im_ort_model *model = (struct im_ort_model *)base;

    release_outputs(model, &model->slots[index]);
    return im_ort_create_inputs(model, &model->slots[index], shapes, err);
}

/* Run() writes into the outputs of the run before, and fails if their shape has changed. */
static __attribute__((noinline, cold)) enum im_outcome recover(const struct im_ort_model *model,
                                                               struct im_ort_slot *slot,
                                                               void *status, struct im_error *err) {
    const char *message = model->ort->GetErrorMessage(status);

    if (!slot->holds_outputs ||
        !(strstr(message, "hape") || strstr(message, "dimension") || strstr(message, "rank"))) {
        im_ort_check(model->ort, status, err);
        return IM_INFER_FAILED;
    }
    struct im_error expected;

    im_ort_check(model->ort, status, &expected);
    release_outputs(model, slot);
    slot->fresh_outputs = true;
    return IM_INFER_AGAIN;
}

static enum im_outcome infer(struct im_model *base, size_t index, struct im_error *err) {
    struct im_ort_model *model = (struct im_ort_model *)base;
    struct im_ort_slot *slot = &model->slots[index];
    void *status =
        model->ort->Run(model->session, model->run_options, (const char *const *)model->input_names,
                        slot->inputs, base->input_count, (const char *const *)model->output_names,
                        model->output_count, slot->outputs);

    return status ? recover(model, slot, status, err) : IM_INFER_DONE;
}

static bool settle(struct im_model *base, size_t index, struct im_error *err) {
    struct im_ort_model *model = (struct im_ort_model *)base;

    (void)err;
    if (model->decoder)
        return true;
    struct im_ort_slot *slot = &model->slots[index];

    if (slot->fresh_outputs)
        release_outputs(model, slot);
    else if (!slot->holds_outputs)
        slot->holds_outputs = true;
    return true;
}

static bool read_strings(const struct im_ort_api *ort, const void *value, size_t count,
                         struct im_buf *out, struct im_error *err) {
    for (size_t i = 0; i < count; i++) {
        size_t length;

        if (!im_ort_check(ort, ort->GetStringTensorElementLength(value, i, &length), err))
            return false;
        uint8_t *bytes = im_buf_grow(out, length + 1);

        bytes[length] = '\0';
        if (!im_ort_check(ort, ort->GetStringTensorElement(value, length, i, bytes), err))
            return false;
    }
    return true;
}

static bool read_output(const struct im_ort_api *ort, void *value, struct im_port *port,
                        struct im_buf *answer, struct im_buf *data, struct im_error *err) {
    IM_AUTO_BUF strings = {0};
    void *tensor, *bytes = NULL;
    int is_tensor = 0;

    if (value && !im_ort_check(ort, ort->IsTensor(value, &is_tensor), err))
        return false;
    if (is_tensor) {
        if (!im_ort_check(ort, ort->GetTensorTypeAndShape(value, &tensor), err))
            return false;
        bool ok = im_ort_read_tensor_info(ort, tensor, port, err);

        ort->ReleaseTensorTypeAndShapeInfo(tensor);
        if (!ok)
            return false;
    }
    if (port->type == IM_DTYPE_STRING) {
        if (!read_strings(ort, value, (size_t)im_shape_elements(&port->shape), &strings, err))
            return false;
        im_output_add(port, strings.data, strings.size, answer, data);
        return true;
    }
    int64_t size = im_port_bytes(port);

    if (size > 0 && !im_ort_check(ort, ort->GetTensorMutableData(value, &bytes), err))
        return false;
    im_output_add(port, bytes, size > 0 ? (size_t)size : 0, answer, data);
    return true;
}

static bool outputs(struct im_model *base, struct im_buf *answer, struct im_buf *data,
                    struct im_error *err) {
    struct im_ort_model *model = (struct im_ort_model *)base;

    for (size_t i = 0; i < model->output_count; i++) {
        struct im_port port = {.name = model->output_names[i], .shape.rank = IM_UNKNOWN};

        if (!read_output(model->ort, model->slots[0].outputs[i], &port, answer, data, err))
            return false;
    }
    return true;
}

static bool properties(struct im_model *base, struct im_buf *data, struct im_error *err) {
    const struct im_ort_model *model = (struct im_ort_model *)base;

    (void)err;
    for (struct im_field field = {0}; im_fields_next(&model->session_settings, &field);)
        im_property_add(data, field.key, field.value, "session");
    for (struct im_field field = {0}; im_fields_next(&model->provider_options, &field);)
        im_property_add(data, field.key, field.value, model->provider);
    return true;
}

const struct im_backend im_onnxruntime_backend = {
    .name = "onnxruntime",
    .title = "ONNX Runtime",
    .markers = {"OrtGetApiBase"},
    .open = open_library,
    .list_devices = im_ort_list_devices,
    .load = load,
    .reshape = reshape,
    .set_input = im_ort_set_input,
    .infer = infer,
    .settle = settle,
    .outputs = outputs,
    .properties = properties,
    .profile = im_ort_profile,
    .finalized = im_ort_finalized,
    .decoder = &im_ort_decoder_hooks,
};
