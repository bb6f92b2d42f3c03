/* LiteRT through its LiteRt* interface, which is the one in the makers' wheel. */
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "runner/runtime/litert/model.h"

enum { LOCK_READ, LOCK_WRITE };

static const struct im_symbol symbols[] = {
#define X(optional, name, parameters)                                                              \
    {"LiteRt" #name, offsetof(struct im_litert_api, name), optional},
    IM_LITERT_FUNCTIONS(X)
#undef X
};

/* The library hides its own names for statuses, and tells the cause on stderr. */
bool im_litert_check(int status, const char *action, struct im_error *err) {
    return status == 0 ||
           im_fail(err, IM_ERR_RUNTIME, "LiteRT could not %s (status %d)", action, status);
}

static bool exports(const struct im_library *library, const char *name) {
    void (*function)(void);

    return im_library_find(library, name, (void *)&function);
}

/* No call tells the version, and patch releases change functions under the same name. What else
 * the library exports tells them apart. */
static bool open_library(struct im_library *library, struct im_error *err) {
    if (!exports(library, "LiteRtGetCustomEvent")) {
        if (!exports(library, im_tflite.marker))
            return im_fail(err, IM_ERR_RUNTIME,
                           "this release of LiteRT is not supported; 2.1.4 and later are\n"
                           "Try 'infermeter runtimes install litert'.");
        library->runtime = &im_tflite;
        return im_tflite.open(library, err);
    }
    struct im_litert_api *api = library->api = im_allocate(1, sizeof *api);

    if (!exports(library, "LiteRtCreateModelFromFd"))
        im_library_find(library, "LiteRtCreateModelFromFile",
                        (void *)&api->read_without_environment);
    return im_library_bind(library, symbols, IM_COUNT(symbols), api, err);
}

static bool inspected(int status, struct im_error *err) {
    return im_litert_check(status, "describe the model", err);
}

/* The one that runs the first subgraph, which is the model as the host knows it. */
static bool find_signature(struct im_litert_model *model, void *source, void **signature,
                           struct im_error *err) {
    const struct im_litert_api *api = model->api;
    void *first, *subgraph;
    size_t count;

    if (!inspected(api->GetModelSubgraph(source, 0, &first), err) ||
        !inspected(api->GetNumModelSignatures(source, &count), err))
        return false;
    for (model->signature = 0; model->signature < count; model->signature++) {
        if (!inspected(api->GetModelSignature(source, model->signature, signature), err) ||
            !inspected(api->GetSignatureSubgraph(*signature, &subgraph), err))
            return false;
        if (subgraph == first)
            return true;
    }
    return im_fail(err, IM_ERR_RUNTIME, "no signature of the model runs its first subgraph");
}

static void take_layout(struct im_port *port, const struct im_litert_layout *layout) {
    port->shape.rank = layout->rank <= IM_LITERT_MAX_RANK ? (int)layout->rank : IM_UNKNOWN;
    for (int i = 0; i < port->shape.rank; i++)
        port->shape.dims[i] = layout->dims[i] < 0 ? IM_UNKNOWN : layout->dims[i];
}

static bool read_port(const struct im_litert_api *api, void *tensor, struct im_port *port,
                      struct im_litert_type *type, struct im_error *err) {
    const char *name;

    if (!inspected(api->GetTensorName(tensor, &name), err) ||
        !inspected(api->GetRankedTensorType(tensor, type), err))
        return false;
    port->name = (char *)name;
    port->type = im_lite_type(type->element);
    take_layout(port, &type->layout);
    return true;
}

static bool size_input(struct im_litert_model *model, void *compiled, size_t index,
                       const struct im_load_request *request, struct im_litert_layout *layout,
                       struct im_error *err) {
    struct im_port *port = &model->lite.base.inputs[index];
    int dims[IM_MAX_RANK];

    /* The file gives a size even to a dimension that it leaves open. */
    if (!inspected(model->api->GetCompiledModelInputTensorLayout(compiled, model->signature, index,
                                                                 layout),
                   err))
        return false;
    take_layout(port, layout);
    struct im_shape own = port->shape;

    if (!im_lite_choose_shape(port, request, dims, err))
        return false;
    if (im_shape_equal(&own, &port->shape))
        return true;
    if (port->shape.rank > IM_LITERT_MAX_RANK)
        return im_fail(err, IM_ERR_RUNTIME, "LiteRT takes at most %d dimensions",
                       IM_LITERT_MAX_RANK);
    *layout = (struct im_litert_layout){.rank = (unsigned)port->shape.rank & 0x7F};
    memcpy(layout->dims, dims, (size_t)port->shape.rank * sizeof *dims);
    return im_litert_check(model->api->CompiledModelResizeInputTensorNonStrict(
                               compiled, model->signature, index, dims, (size_t)port->shape.rank),
                           "give an input its shape", err);
}

/* `types` holds the inputs' and then the outputs'. */
static bool settle_types(struct im_litert_model *model, void *signature, void *compiled,
                         const struct im_load_request *request, struct im_litert_type *types,
                         struct im_error *err) {
    const struct im_litert_api *api = model->api;
    struct im_model *base = &model->lite.base;
    struct im_litert_layout *layouts = im_allocate(model->output_count, sizeof *layouts);
    bool ok = true;
    void *tensor;

    for (size_t i = 0; ok && i < base->input_count; i++)
        ok = inspected(api->GetSignatureInputTensorByIndex(signature, i, &tensor), err) &&
             read_port(api, tensor, &base->inputs[i], &types[i], err) &&
             size_input(model, compiled, i, request, &types[i].layout, err);
    ok = ok && im_model_check_shape_names(base, request, err) &&
         im_litert_check(api->GetCompiledModelOutputTensorLayouts(
                             compiled, model->signature, model->output_count, layouts, true),
                         "prepare the model for its input shapes", err);
    types += base->input_count;
    for (size_t i = 0; ok && i < model->output_count; i++) {
        ok = inspected(api->GetSignatureOutputTensorByIndex(signature, i, &tensor), err) &&
             read_port(api, tensor, &model->outputs[i], &types[i], err);
        types[i].layout = layouts[i];
    }
    free(layouts);
    return ok;
}

static bool create_buffers(const struct im_litert_model *model, struct im_litert_slot *slot,
                           const struct im_litert_type *types, struct im_error *err) {
    const struct im_litert_api *api = model->api;
    size_t input_count = model->lite.base.input_count, count = input_count + model->output_count;
    int status = 0;

    slot->inputs = (void **)im_allocate(count, sizeof(void *));
    slot->outputs = slot->inputs + input_count;
    for (size_t i = 0; status == 0 && i < count; i++) {
        void *needs;

        status = i < input_count ? api->GetCompiledModelInputBufferRequirements(
                                       slot->compiled, model->signature, i, &needs)
                                 : api->GetCompiledModelOutputBufferRequirements(
                                       slot->compiled, model->signature, i - input_count, &needs);
        if (status == 0)
            status = api->CreateManagedTensorBufferFromRequirements(model->environment, &types[i],
                                                                    needs, &slot->inputs[i]);
    }
    return im_litert_check(status, "allocate the tensors", err);
}

static bool compile(struct im_litert_model *model, void *source, void **compiled,
                    struct im_error *err) {
    if (im_litert_check(
            model->api->CreateCompiledModel(model->environment, source, model->options, compiled),
            "compile the model", err))
        return true;
    if (!(model->hardware & IM_LITERT_CPU))
        im_error_append(err, "With --device %s,CPU the CPU runs the operators that %s cannot.",
                        im_buf_text(&model->device), im_buf_text(&model->device));
    else if (im_same_word(model->precision, "f16"))
        im_error_append(err, "This machine may not compute in f16; leave --precision out.");
    return false;
}

static bool create_slot(struct im_litert_model *model, struct im_litert_slot *slot,
                        const struct im_load_request *request, struct im_error *err) {
    const struct im_litert_api *api = model->api;
    struct im_model *base = &model->lite.base;
    void *source = NULL, *signature = NULL;
    int status = api->read_without_environment
                     ? api->read_without_environment(request->model, &source)
                     : api->CreateModelFromFile(model->environment, request->model, &source);

    if (!im_litert_check(status, "read the model", err) ||
        !compile(model, source, &slot->compiled, err) ||
        !find_signature(model, source, &signature, err) ||
        !inspected(api->GetNumSignatureInputs(signature, &base->input_count), err) ||
        !inspected(api->GetNumSignatureOutputs(signature, &model->output_count), err))
        return false;
    if (!base->inputs) {
        base->inputs = im_allocate(base->input_count, sizeof *base->inputs);
        model->outputs = im_allocate(model->output_count, sizeof *model->outputs);
    }
    struct im_litert_type *types =
        im_allocate(base->input_count + model->output_count, sizeof *types);
    bool ok = settle_types(model, signature, slot->compiled, request, types, err) &&
              create_buffers(model, slot, types, err);

    free(types);
    return ok;
}

static void report(struct im_litert_model *model) {
    const struct im_litert_api *api = model->api;
    void *compiled = model->slots[0].compiled;
    bool fully = false;

    im_lite_report(&model->lite, im_buf_text(&model->device), model->precision);
    if (api->CompiledModelIsFullyAccelerated(compiled, &fully) == 0)
        im_property_add(&model->lite.properties, "fully_accelerated", fully ? "true" : "false",
                        "model");
    if (model->hardware == IM_LITERT_CPU || !(model->hardware & IM_LITERT_CPU))
        return;
    if (!api->CompiledModelIsNonCpuFullyAccelerated ||
        api->CompiledModelIsNonCpuFullyAccelerated(compiled, &fully) != 0 || !fully)
        im_model_warn(
            &model->lite.base, "device_fallback",
            "Some or all operators may run on the CPU; 'infermeter profile' shows which.");
}

static bool restart_profiler(const struct im_litert_model *model, struct im_error *err) {
    return im_litert_check(model->api->StartProfiler(model->profiler), "start its profiler", err);
}

static struct im_model *load(const struct im_library *library,
                             const struct im_load_request *request, struct im_error *err) {
    struct im_litert_model *model = im_allocate(1, sizeof *model);
    struct im_model *base = &model->lite.base;

    model->api = library->api;
    if (!im_lite_plan(&model->lite, library, request, err) ||
        !im_litert_configure(model, request, err))
        return NULL;
    model->slots = im_allocate(base->slot_count, sizeof *model->slots);
    int64_t start_ns = im_clock_ns();

    for (size_t i = 0; i < base->slot_count; i++) {
        if (!create_slot(model, &model->slots[i], request, err))
            return NULL;
    }
    base->load_ns = im_clock_ns() - start_ns;
    report(model);
    if (model->lite.records && (!im_litert_check(model->api->CompiledModelGetProfiler(
                                                     model->slots[0].compiled, &model->profiler),
                                                 "start its profiler", err) ||
                                !restart_profiler(model, err)))
        return NULL;
    return base;
}

static bool lock(const struct im_litert_api *api, void *buffer, int mode, void **bytes,
                 size_t *size, struct im_error *err) {
    return im_litert_check(api->GetTensorBufferPackedSize(buffer, size), "reach a tensor", err) &&
           im_litert_check(api->LockTensorBuffer(buffer, bytes, mode), "reach a tensor", err);
}

static bool unlock(const struct im_litert_api *api, void *buffer, struct im_error *err) {
    return im_litert_check(api->UnlockTensorBuffer(buffer), "reach a tensor", err);
}

static bool set_input(struct im_model *base, size_t slot, size_t index, const void *bytes,
                      size_t size, struct im_error *err) {
    const struct im_litert_model *model = (struct im_litert_model *)base;
    void *buffer = model->slots[slot].inputs[index], *data;
    size_t room;

    if (!lock(model->api, buffer, LOCK_WRITE, &data, &room, err))
        return false;
    bool filled = im_tensor_fill(data, room, bytes, size, err);

    return unlock(model->api, buffer, err) && filled;
}

/* An accelerator may return once its work is queued. Reading the outputs waits for the end. */
static bool await_outputs(const struct im_litert_model *model, const struct im_litert_slot *slot,
                          struct im_error *err) {
    for (size_t i = 0; i < model->output_count; i++) {
        void *bytes;
        size_t size;

        if (!lock(model->api, slot->outputs[i], LOCK_READ, &bytes, &size, err) ||
            !unlock(model->api, slot->outputs[i], err))
            return false;
    }
    return true;
}

static enum im_outcome infer(struct im_model *base, size_t index, struct im_error *err) {
    const struct im_litert_model *model = (struct im_litert_model *)base;
    const struct im_litert_slot *slot = &model->slots[index];
    int status = model->api->RunCompiledModel(slot->compiled, model->signature, base->input_count,
                                              slot->inputs, model->output_count, slot->outputs);

    return im_litert_check(status, "run the model", err) &&
                   (model->hardware == IM_LITERT_CPU || await_outputs(model, slot, err))
               ? IM_INFER_DONE
               : IM_INFER_FAILED;
}

static bool settle(struct im_model *base, size_t slot, struct im_error *err) {
    enum { OPERATOR = 2, DELEGATE_OPERATORS = 4 | 8 };
    struct im_litert_model *model = (struct im_litert_model *)base;
    int count = 0;

    if (!model->profiler || slot != 0)
        return true;
    int status = model->api->GetNumProfilerEvents(model->profiler, &count);
    struct im_litert_event *events = im_allocate((size_t)count, sizeof *events);

    if (status == 0 && count > 0)
        status = model->api->GetProfilerEvents(model->profiler, count, events);
    im_lite_events_begin(&model->lite);
    for (const struct im_litert_event *event = events; event < events + count; event++) {
        if (event->type & (OPERATOR | DELEGATE_OPERATORS))
            im_lite_events_add(&model->lite, event->name, event->type != OPERATOR,
                               (int64_t)event->index, (int64_t)event->subgraph,
                               (int64_t)event->elapsed_us);
    }
    im_lite_events_end(&model->lite);
    free(events);
    return im_litert_check(status, "give its profile", err) && restart_profiler(model, err);
}

static bool add_output(const struct im_litert_api *api, void *buffer, const struct im_port *port,
                       struct im_buf *answer, struct im_buf *data, struct im_error *err) {
    int64_t size = im_port_bytes(port);
    void *bytes;
    size_t room;

    if (!lock(api, buffer, LOCK_READ, &bytes, &room, err))
        return false;
    im_output_add(port, bytes, size > 0 && (size_t)size <= room ? (size_t)size : 0, answer, data);
    return unlock(api, buffer, err);
}

static bool outputs(struct im_model *base, struct im_buf *answer, struct im_buf *data,
                    struct im_error *err) {
    const struct im_litert_model *model = (struct im_litert_model *)base;
    const struct im_litert_slot *slot = &model->slots[0];
    struct im_litert_layout *layouts = im_allocate(model->output_count, sizeof *layouts);
    bool ok = inspected(model->api->GetCompiledModelOutputTensorLayouts(
                            slot->compiled, model->signature, model->output_count, layouts, false),
                        err);

    for (size_t i = 0; ok && i < model->output_count; i++) {
        take_layout(&model->outputs[i], &layouts[i]);
        ok = add_output(model->api, slot->outputs[i], &model->outputs[i], answer, data, err);
    }
    free(layouts);
    return ok;
}

const struct im_runtime im_litert = {
    .name = "litert",
    .marker = "LiteRtCreateCompiledModel",
    .open = open_library,
    .list_devices = im_litert_list_devices,
    .load = load,
    .set_input = set_input,
    .infer = infer,
    .settle = settle,
    .outputs = outputs,
    .properties = im_lite_properties,
    .profile = im_lite_profile,
    .finalized = im_lite_finalized,
};
