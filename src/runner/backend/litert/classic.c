/* LiteRT through the classic TfLite* interface, the only one in releases before 2. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/clock.h"
#include "runner/backend/adapter.h"
#include "runner/backend/decoder_inputs.h"
#include "runner/backend/litert/classic_slot.h"

struct event {
    size_t name_offset;
    int64_t index, subgraph, time_ns; /* its start, and then its length */
    bool in_delegate;
};

struct classic_model {
    struct im_lite_model lite;
    const struct im_classic_api *api;
    const char *device, *precision;
    struct im_classic_slot *slots;
    struct im_classic_delegate counter;
    int nodes, cpu_nodes; /* of the first subgraph, once the accelerator has taken its part */
    struct im_classic_profiler profiler;
    struct im_buf events, event_names; /* of the inference that runs */
};

static bool open_library(struct im_library *library, struct im_error *err) {
    static const struct im_symbol symbols[] = {
#define X(is_optional, result, function, parameters)                                               \
    {.name = "TfLite" #function,                                                                   \
     .offset = offsetof(struct im_classic_api, function),                                          \
     .optional = (is_optional)},
        IM_CLASSIC_FUNCTIONS(X)
#undef X
    };
    struct im_classic_api *api = library->api = im_allocate(1, sizeof *api);

    if (!im_library_bind(library, symbols, IM_COUNT(symbols), api, err))
        return false;
    snprintf(library->version, sizeof library->version, "%s", api->Version());
    return true;
}

/* The delegate is in the library itself, or in one beside it. */
static bool open_gpu(const struct im_library *library) {
    static const char *const names[] = {"libtensorflowlite_gpu_jni.so",
                                        "libtensorflowlite_gpu_delegate.so"};
    struct im_classic_api *api = library->api;

    for (size_t i = 0; !api->GpuDelegateV2Create && i < IM_COUNT(names); i++) {
        IM_AUTO_BUF path = {0};

        im_library_folder(library, &path);
        im_buf_printf(&path, "/%s", names[i]);
        struct im_library gpu = {.handle = dlopen(im_buf_text(&path), RTLD_NOW | RTLD_LOCAL)};

        if (!gpu.handle)
            continue;
        im_library_find(&gpu, "TfLiteGpuDelegateOptionsV2Default",
                        (void *)&api->GpuDelegateOptionsV2Default);
        im_library_find(&gpu, "TfLiteGpuDelegateV2Create", (void *)&api->GpuDelegateV2Create);
    }
    return api->GpuDelegateOptionsV2Default && api->GpuDelegateV2Create;
}

static void list_devices(const struct im_library *library, struct im_buf *answer) {
    im_fields_add(answer, "device", "CPU");
    if (open_gpu(library))
        im_fields_add(answer, "device", "GPU");
#ifdef __ANDROID__
    if (((const struct im_classic_api *)library->api)->InterpreterOptionsSetUseNNAPI)
        im_fields_add(answer, "device", "NNAPI");
#endif
}

static bool choose_device(struct classic_model *model, const char *wanted, struct im_error *err) {
    IM_AUTO_BUF devices = {0};
    IM_AUTO_BUF names = {0};

    model->device = "CPU";
    if (!wanted || im_same_word(wanted, "CPU"))
        return true;
    list_devices(model->lite.library, &devices);
    for (struct im_field device = {0}; im_fields_next(&devices, &device);) {
        im_list_add(&names, device.value);
        if (!im_same_word(wanted, device.value))
            continue;
        model->device = im_duplicate(device.value);
        struct im_adapter_choice choice = {.driver = im_same_word(wanted, "GPU") ? IM_DRIVER_OPENCL
                                                                                 : IM_DRIVER_NNAPI};

        return im_adapter_choose(&model->lite.base, choice, err);
    }
    return im_fail(err, IM_ERR_RUNTIME,
                   "this copy of LiteRT has no accelerator '%s'; it has: %s\nChoose with --device. "
                   "The GPU delegate's library belongs beside LiteRT's own.",
                   wanted, im_buf_text(&names));
}

static bool configure(struct classic_model *model, const struct im_load_request *request,
                      struct im_error *err) {
    struct im_model *base = &model->lite.base;
    enum im_dtype precision = im_dtype_from_name(request->precision);

    if (im_decoder_is_wanted(request) || request->model_bytes)
        return im_fail(err, IM_ERR_RUNTIME,
                       "a language model needs LiteRT 2.1.4 or later\n"
                       "Try 'infermeter runtimes install litert'.");
    for (struct im_field property = {0}; im_fields_next(&request->properties, &property);) {
        if (!im_lite_is_planned(property.key))
            return im_fail(
                err, IM_ERR_RUNTIME,
                "this LiteRT has no property '%s'\nIt takes kernel_mode and num_threads.",
                property.key);
    }
    if (strcmp(model->lite.kernel_mode, "reference") == 0)
        return im_fail(err, IM_ERR_RUNTIME, "this LiteRT has no reference kernels to choose");
    if (!choose_device(model, request->device, err))
        return false;
    if (strcmp(model->lite.kernel_mode, "xnnpack") == 0 && !model->api->XNNPackDelegateCreate) {
        model->lite.kernel_mode = NULL;
        im_model_warn(base, "kernels_unknown",
                      "This build of LiteRT does not offer XNNPACK, so its default kernels run.");
    }
    bool half = precision == IM_DTYPE_FLOAT16 && strcmp(model->device, "GPU") == 0;

    model->precision = half ? "f16" : strcmp(model->device, "NNAPI") != 0 ? "f32" : NULL;
    if (request->precision && !half && precision != IM_DTYPE_FLOAT32)
        im_model_ignore(base, "--precision", "this LiteRT computes in f16 only on a GPU");
    if (request->cache_dir)
        im_model_ignore(base, "--cache-dir", "this LiteRT has no cache");
    model->lite.records = model->lite.records && model->api->InterpreterOptionsSetTelemetryProfiler;
    return true;
}

static void ignore_event(struct im_classic_profiler *self, const char *name, uint64_t status) {
    (void)self, (void)name, (void)status;
}

static void ignore_operator_event(struct im_classic_profiler *self, const char *name, int64_t index,
                                  int64_t subgraph, uint64_t status) {
    (void)self, (void)name, (void)index, (void)subgraph, (void)status;
}

static void ignore_settings(struct im_classic_profiler *self, const char *name,
                            const void *settings) {
    (void)self, (void)name, (void)settings;
}

static struct event *add_event(struct classic_model *model, const char *name, int64_t index,
                               int64_t subgraph) {
    struct event *event = (struct event *)im_buf_grow(&model->events, sizeof *event);

    *event = (struct event){
        .name_offset = model->event_names.size, .index = index, .subgraph = subgraph};
    im_buf_append(&model->event_names, name, strlen(name) + 1);
    return event;
}

static uint32_t on_begin(struct im_classic_profiler *self, const char *name, int64_t index,
                         int64_t subgraph) {
    uint32_t handle = (uint32_t)(self->model->events.size / sizeof(struct event));
    struct event *event = add_event(self->model, name, index, subgraph);

    event->time_ns = im_clock_ns();
    return handle;
}

static void on_end(struct im_classic_profiler *self, uint32_t handle) {
    struct event *event = (struct event *)self->model->events.data + handle;

    event->time_ns = im_clock_ns() - event->time_ns;
}

static void on_timed(struct im_classic_profiler *self, const char *name, uint64_t elapsed_us,
                     int64_t index, int64_t subgraph) {
    struct event *event = add_event(self->model, name, index, subgraph);

    event->time_ns = (int64_t)elapsed_us * IM_NS_PER_US;
    event->in_delegate = true;
}

static void *create_xnnpack(const struct classic_model *model) {
    enum { QUANTIZED_OPERATORS = 3 };
    struct im_classic_options options = {.second = QUANTIZED_OPERATORS};
    const char *version = model->lite.library->version;

    /* Before 2.14 the defaults may be small enough to come back in registers. */
    if (strncmp(version, "2.", 2) != 0 || strtol(version + 2, NULL, 10) >= 14)
        options = model->api->XNNPackDelegateOptionsDefault();
    options.first = (int32_t)model->lite.threads;
    return model->api->XNNPackDelegateCreate(&options);
}

static void *create_gpu(const struct classic_model *model) {
    struct im_classic_options options = model->api->GpuDelegateOptionsV2Default();

    options.first = im_same_word(model->precision, "f16");
    return model->api->GpuDelegateV2Create(&options);
}

/* No call tells what a delegate took. But one of ours that comes after it sees what is left. */
static int count_nodes(struct im_classic_context *context, struct im_classic_delegate *self) {
    struct classic_model *model = self->data;
    struct im_classic_plan *plan;

    if (model->nodes || context->get_plan(context, &plan) != 0)
        return 0;
    for (; model->nodes < plan->count; model->nodes++) {
        struct im_classic_kernel *kernel;
        void *node;

        model->cpu_nodes +=
            context->get_node(context, plan->nodes[model->nodes], &node, &kernel) != 0 ||
            kernel->code != IM_CLASSIC_DELEGATE_NODE;
    }
    return 0;
}

static bool add_delegate(const struct im_classic_api *api, void *options, void *delegate,
                         const char *name, struct im_error *err) {
    if (!delegate)
        return im_fail(err, IM_ERR_RUNTIME, "LiteRT could not start its %s delegate", name);
    api->InterpreterOptionsAddDelegate(options, delegate);
    return true;
}

static bool create_interpreter(struct classic_model *model, const void *source, size_t slot,
                               struct im_error *err) {
    const struct im_classic_api *api = model->api;
    void *options = api->InterpreterOptionsCreate();

    api->InterpreterOptionsSetNumThreads(options, (int32_t)model->lite.threads);
    if (model->lite.records && slot == 0)
        api->InterpreterOptionsSetTelemetryProfiler(options, &model->profiler);
    if (strcmp(model->device, "NNAPI") == 0)
        api->InterpreterOptionsSetUseNNAPI(options, true);
    bool ok = strcmp(model->device, "GPU") != 0 ||
              add_delegate(api, options, create_gpu(model), "GPU", err);

    if (strcmp(model->device, "CPU") != 0)
        api->InterpreterOptionsAddDelegate(options, &model->counter);
    ok = ok && (!im_same_word(model->lite.kernel_mode, "xnnpack") ||
                add_delegate(api, options, create_xnnpack(model), "XNNPACK", err));
    model->slots[slot] = (struct im_classic_slot){
        .api = api, .interpreter = ok ? api->InterpreterCreate(source, options) : NULL};
    api->InterpreterOptionsDelete(options);
    return ok && (model->slots[slot].interpreter ||
                  im_fail(err, IM_ERR_RUNTIME, "LiteRT could not compile the model"));
}

static bool create_slot(struct classic_model *model, const void *source, size_t index,
                        const struct im_load_request *request, struct im_error *err) {
    struct im_classic_slot *slot = &model->slots[index];
    struct im_model *base = &model->lite.base;
    bool ok = create_interpreter(model, source, index, err) &&
              (!request->signature || im_classic_choose_signature(slot, request->signature, err)) &&
              (index > 0 || im_classic_read_inputs(slot, base, request, err));

    for (size_t i = 0; ok && i < base->input_count; i++)
        ok = im_classic_resize(slot, i, &base->inputs[i].shape, err);
    return ok && im_classic_allocate(slot, err);
}

static void forget_events(struct classic_model *model) {
    im_buf_truncate(&model->events, 0);
    im_buf_truncate(&model->event_names, 0);
}

static struct im_model *load(const struct im_library *library,
                             const struct im_load_request *request, struct im_error *err) {
    struct classic_model *model = im_allocate(1, sizeof *model);
    struct im_model *base = &model->lite.base;

    model->api = library->api;
    model->profiler = (struct im_classic_profiler){
        .model = model,
        .on_event = ignore_event,
        .on_operator_event = ignore_operator_event,
        .on_settings = ignore_settings,
        .on_begin = on_begin,
        .on_end = on_end,
        .on_timed = on_timed,
    };
    model->counter = (struct im_classic_delegate){
        .data = model, .prepare = count_nodes, .flags = IM_CLASSIC_ALLOW_DYNAMIC_TENSORS};
    if (!im_lite_plan(&model->lite, library, request, err) || !configure(model, request, err))
        return NULL;
    model->slots = im_allocate(base->slot_count, sizeof *model->slots);
    base->state = model->api->InterpreterResetVariableTensors ? IM_STATE_FIXED : IM_STATE_NONE;
    int64_t start_ns = im_clock_ns();
    const void *source = model->api->ModelCreateFromFile(request->model);

    if (!source) {
        im_error_set(err, IM_ERR_RUNTIME, "LiteRT could not read the model");
        return NULL;
    }
    for (size_t i = 0; i < base->slot_count; i++) {
        if (!create_slot(model, source, i, request, err))
            return NULL;
    }
    base->load_ns = im_clock_ns() - start_ns;
    if (!im_model_check_placement(base, model->device, (size_t)model->cpu_nodes,
                                  (size_t)model->nodes, err))
        return NULL;
    forget_events(model);
    im_lite_report(&model->lite, model->device, model->precision);
    return base;
}

static const struct im_classic_slot *slot_at(const struct im_model *base, size_t index) {
    return &((const struct classic_model *)base)->slots[index];
}

static bool reshape(struct im_model *base, size_t index, const struct im_shape *shapes,
                    struct im_error *err) {
    for (size_t i = 0; i < base->input_count; i++) {
        if (!im_classic_resize(slot_at(base, index), i, &shapes[i], err))
            return false;
    }
    return im_classic_allocate(slot_at(base, index), err);
}

static bool reset(struct im_model *base, size_t index, struct im_error *err) {
    const struct im_classic_slot *slot = slot_at(base, index);

    return slot->api->InterpreterResetVariableTensors(slot->interpreter) == 0 ||
           im_fail(err, IM_ERR_RUNTIME, "LiteRT could not reset the model's state");
}

static bool set_input(struct im_model *base, size_t slot, size_t index, const void *bytes,
                      size_t size, struct im_error *err) {
    return im_classic_fill(slot_at(base, slot), index, bytes, size, err);
}

static enum im_outcome infer(struct im_model *base, size_t index, struct im_error *err) {
    const struct im_classic_slot *slot = slot_at(base, index);

    if ((slot->runner ? slot->api->SignatureRunnerInvoke(slot->runner)
                      : slot->api->InterpreterInvoke(slot->interpreter)) == 0)
        return IM_INFER_DONE;
    im_error_set(err, IM_ERR_RUNTIME, "LiteRT could not run the model");
    return IM_INFER_FAILED;
}

static bool settle(struct im_model *base, size_t slot, struct im_error *err) {
    struct classic_model *model = (struct classic_model *)base;

    (void)err;
    if (!model->lite.records || slot != 0)
        return true;
    const struct event *events = (struct event *)model->events.data;

    im_lite_events_begin(&model->lite);
    for (size_t i = 0; i < model->events.size / sizeof *events; i++)
        im_lite_events_add(&model->lite, (char *)model->event_names.data + events[i].name_offset,
                           events[i].in_delegate, events[i].index, events[i].subgraph,
                           (events[i].time_ns + IM_NS_PER_US / 2) / IM_NS_PER_US);
    im_lite_events_end(&model->lite);
    forget_events(model);
    return true;
}

static bool outputs(struct im_model *base, struct im_buf *answer, struct im_buf *data,
                    struct im_error *err) {
    return im_classic_add_outputs(slot_at(base, 0), answer, data, err);
}

const struct im_backend im_litert_classic = {
    .name = "litert",
    .title = "LiteRT",
    .markers = {"TfLiteInterpreterCreate"},
    .open = open_library,
    .list_devices = list_devices,
    .load = load,
    .reshape = reshape,
    .reset = reset,
    .set_input = set_input,
    .infer = infer,
    .settle = settle,
    .outputs = outputs,
    .properties = im_lite_properties,
    .profile = im_lite_profile,
    .finalized = im_lite_finalized,
};
