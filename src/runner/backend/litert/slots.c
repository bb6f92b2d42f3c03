/* Giving each slot a compiled model, and tensors of the right sizes. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runner/backend/files.h"
#include "runner/backend/litert/model.h"
#include "runner/backend/litert/rewrite.h"

/* A new output buffer starts with these bytes, which show whether an inference wrote to it. */
enum { MARK = 0xA5, MARK_BYTES = 64 };

/* Locked memory is packed, and so may be smaller than the accelerator's own padded buffer. */
bool im_litert_lock(const struct im_litert_api *api, void *buffer, int mode, void **bytes,
                    size_t *size, struct im_error *err) {
    return im_litert_check(api->GetTensorBufferPackedSize(buffer, size), "reach a tensor", err) &&
           im_litert_check(api->LockTensorBuffer(buffer, bytes, mode), "reach a tensor", err);
}

bool im_litert_unlock(const struct im_litert_api *api, void *buffer, struct im_error *err) {
    return im_litert_check(api->UnlockTensorBuffer(buffer), "reach a tensor", err);
}

static void take_layout(struct im_shape *shape, const struct im_litert_layout *layout) {
    shape->rank = layout->rank <= IM_LITERT_MAX_RANK ? (int)layout->rank : IM_UNKNOWN;
    for (int i = 0; i < shape->rank; i++)
        shape->dims[i] = layout->dims[i] < 0 ? IM_UNKNOWN : layout->dims[i];
}

static struct im_litert_layout make_layout(const struct im_shape *shape) {
    struct im_litert_layout layout = {.rank = (unsigned)shape->rank & 0x7F};

    for (int i = 0; i < shape->rank; i++)
        layout.dims[i] = (int32_t)shape->dims[i];
    return layout;
}

bool im_litert_read_port(const struct im_litert_api *api, void *tensor, struct im_port *port,
                         struct im_error *err) {
    struct im_litert_type type;
    const char *name;

    if (!im_litert_inspected(api->GetTensorName(tensor, &name), err) ||
        !im_litert_inspected(api->GetRankedTensorType(tensor, &type), err))
        return false;
    port->name = (char *)name;
    port->type = im_lite_type(type.element);
    take_layout(&port->shape, &type.layout);
    return true;
}

/* The file gives a size even to a dimension that it leaves open. */
static bool input_shape(const struct im_litert_model *model, const struct im_litert_slot *slot,
                        size_t index, struct im_shape *shape, struct im_error *err) {
    struct im_litert_layout layout = {0};
    int status = model->api->GetCompiledModelInputTensorLayout(slot->compiled, slot->signature,
                                                               index, &layout);

    take_layout(shape, &layout);
    return im_litert_inspected(status, err);
}

static bool read_ports(struct im_litert_model *model, void *signature,
                       const struct im_load_request *request, struct im_error *err) {
    const struct im_litert_api *api = model->api;
    struct im_model *base = &model->lite.base;
    void *tensor;
    bool ok =
        im_litert_inspected(api->GetNumSignatureInputs(signature, &base->input_count), err) &&
        im_litert_inspected(api->GetNumSignatureOutputs(signature, &model->output_count), err);

    base->inputs = im_allocate(base->input_count, sizeof *base->inputs);
    model->outputs = im_allocate(model->output_count, sizeof *model->outputs);
    for (size_t i = 0; ok && i < base->input_count; i++) {
        struct im_port *port = &base->inputs[i];

        ok = im_litert_inspected(api->GetSignatureInputTensorByIndex(signature, i, &tensor), err) &&
             im_litert_read_port(api, tensor, port, err) &&
             input_shape(model, model->slots, i, &port->shape, err) &&
             im_lite_choose_shape(port, request, err) &&
             (port->shape.rank <= IM_LITERT_MAX_RANK ||
              im_fail(err, IM_ERR_RUNTIME, "LiteRT takes at most %d dimensions",
                      IM_LITERT_MAX_RANK));
    }
    for (size_t i = 0; ok && i < model->output_count; i++)
        ok =
            im_litert_inspected(api->GetSignatureOutputTensorByIndex(signature, i, &tensor), err) &&
            im_litert_read_port(api, tensor, &model->outputs[i], err);
    return ok && im_model_check_shape_names(base, request, err);
}

static bool size_inputs(const struct im_litert_model *model, const struct im_litert_slot *slot,
                        struct im_error *err) {
    const struct im_model *base = &model->lite.base;

    for (size_t i = 0; i < base->input_count; i++) {
        struct im_litert_layout wanted = make_layout(&slot->shapes[i]);
        struct im_shape own;

        if (!input_shape(model, slot, i, &own, err) ||
            (!im_shape_equal(&own, &slot->shapes[i]) &&
             !im_litert_check(model->api->CompiledModelResizeInputTensorNonStrict(
                                  slot->compiled, slot->signature, i, wanted.dims, wanted.rank),
                              "give an input its shape", err)))
            return false;
    }
    return true;
}

bool im_litert_output_shapes(const struct im_litert_model *model, const struct im_litert_slot *slot,
                             bool allocate, struct im_shape *shapes, struct im_error *err) {
    struct im_litert_layout *layouts = im_allocate(model->output_count, sizeof *layouts);
    int status = model->api->GetCompiledModelOutputTensorLayouts(
        slot->compiled, slot->signature, model->output_count, layouts, allocate);

    for (size_t i = 0; i < model->output_count; i++)
        take_layout(&shapes[i], &layouts[i]);
    free(layouts);
    return im_litert_check(status, "prepare the model for its input shapes", err);
}

static void destroy_buffer(const struct im_litert_model *model, void **buffer) {
    if (*buffer)
        model->api->DestroyTensorBuffer(*buffer);
    *buffer = NULL;
}

bool im_litert_create_buffer(const struct im_litert_model *model, enum im_dtype element,
                             const struct im_shape *shape, void *needs, void **buffer,
                             struct im_error *err) {
    struct im_litert_type type = {.element = im_lite_type_code(element),
                                  .layout = make_layout(shape)};

    destroy_buffer(model, buffer);
    return im_litert_check(model->api->CreateManagedTensorBufferFromRequirements(
                               model->environment, &type, needs, buffer),
                           "allocate a tensor", err);
}

bool im_litert_create_string_buffer(const struct im_litert_model *model,
                                    const struct im_shape *shape, size_t size, void **buffer,
                                    struct im_error *err) {
    struct im_litert_type type = {.element = im_lite_type_code(IM_DTYPE_STRING),
                                  .layout = make_layout(shape)};

    destroy_buffer(model, buffer);
    return im_litert_check(model->api->CreateManagedTensorBuffer(
                               model->environment, IM_LITERT_HOST_MEMORY, &type, size, buffer),
                           "allocate a tensor of strings", err);
}

/* An input of strings gets its buffer when they come. */
static bool create_inputs(const struct im_litert_model *model, struct im_litert_slot *slot,
                          struct im_error *err) {
    const struct im_model *base = &model->lite.base;
    bool ok = true;
    void *needs;

    for (size_t i = 0; ok && i < base->input_count; i++)
        ok = base->inputs[i].type == IM_DTYPE_STRING ||
             (im_litert_inspected(model->api->GetCompiledModelInputBufferRequirements(
                                      slot->compiled, slot->signature, i, &needs),
                                  err) &&
              im_litert_create_buffer(model, base->inputs[i].type, &slot->shapes[i], needs,
                                      &slot->inputs[i], err));
    return ok;
}

/* Tells whether the buffer starts with the mark, or puts the mark there. */
static bool mark(const struct im_litert_api *api, void *buffer, int mode) {
    struct im_error unused;
    uint8_t *bytes;
    size_t size;

    if (!im_litert_lock(api, buffer, mode, (void **)&bytes, &size, &unused))
        return false;
    bool marked = size > 0;

    for (size_t i = 0; i < size && i < MARK_BYTES; i++) {
        if (mode == IM_LITERT_LOCK_WRITE)
            bytes[i] = MARK;
        marked = marked && bytes[i] == MARK;
    }
    return im_litert_unlock(api, buffer, &unused) && marked;
}

static bool create_outputs(const struct im_litert_model *model, struct im_litert_slot *slot,
                           struct im_error *err) {
    const struct im_litert_api *api = model->api;
    struct im_shape *shapes = im_allocate(model->output_count, sizeof *shapes);
    bool ok = im_litert_output_shapes(model, slot, true, shapes, err);
    void *needs;

    for (size_t i = 0; ok && i < model->output_count; i++) {
        if (model->outputs[i].type == IM_DTYPE_STRING) {
            ok = im_litert_create_string_buffer(model, &shapes[i], IM_LITERT_STRING_OUTPUT_BYTES,
                                                &slot->outputs[i], err);
            continue;
        }
        ok = im_litert_inspected(api->GetCompiledModelOutputBufferRequirements(
                                     slot->compiled, slot->signature, i, &needs),
                                 err) &&
             im_litert_create_buffer(model, model->outputs[i].type, &shapes[i], needs,
                                     &slot->outputs[i], err);
        if (ok)
            mark(api, slot->outputs[i], IM_LITERT_LOCK_WRITE);
    }
    free(shapes);
    return ok;
}

static bool create_tensors(const struct im_litert_model *model, struct im_litert_slot *slot,
                           struct im_error *err) {
    return size_inputs(model, slot, err) && create_outputs(model, slot, err) &&
           create_inputs(model, slot, err);
}

bool im_litert_reshape(struct im_model *base, size_t index, const struct im_shape *shapes,
                       struct im_error *err) {
    const struct im_litert_model *model = (struct im_litert_model *)base;

    memcpy(model->slots[index].shapes, shapes, base->input_count * sizeof *shapes);
    return create_tensors(model, &model->slots[index], err);
}

/* No call resets variable tensors, but they are zeroed whenever an input's shape has changed. */
bool im_litert_reset(struct im_model *base, size_t index, struct im_error *err) {
    const struct im_litert_model *model = (struct im_litert_model *)base;
    struct im_litert_slot *slot = &model->slots[index];

    if (base->input_count == 0 || slot->shapes->rank == 0)
        return true;
    slot->shapes->dims[0]++;
    bool changed = size_inputs(model, slot, err);

    slot->shapes->dims[0]--;
    return changed && size_inputs(model, slot, err) && create_outputs(model, slot, err);
}

static void allocate_slot(const struct im_litert_model *model, struct im_litert_slot *slot) {
    const struct im_model *base = &model->lite.base;

    slot->inputs = (void **)im_allocate(base->input_count, sizeof(void *));
    slot->outputs = (void **)im_allocate(model->output_count, sizeof(void *));
    slot->uploads = im_allocate(base->input_count, sizeof *slot->uploads);
    slot->shapes = im_allocate(base->input_count, sizeof *slot->shapes);
    for (size_t i = 0; i < base->input_count; i++)
        slot->shapes[i] = base->inputs[i].shape;
}

bool im_litert_restart_profiler(struct im_litert_model *model, struct im_error *err) {
    const struct im_litert_api *api = model->api;
    int status = api->CompiledModelGetProfiler(model->slots[0].compiled, &model->profiler);

    return im_litert_check(status ? status : api->StartProfiler(model->profiler),
                           "start its profiler", err);
}

bool im_litert_create_slots(struct im_litert_model *model, const struct im_load_request *request,
                            struct im_error *err) {
    size_t count = model->lite.base.slot_count;

    pthread_mutex_init(&model->compiling, NULL);
    model->path = im_duplicate(request->model);
    model->signature = request->signature ? im_duplicate(request->signature) : NULL;
    model->slots = im_allocate(count, sizeof *model->slots);
    for (struct im_litert_slot *slot = model->slots; slot < model->slots + count; slot++) {
        void *signature = NULL;

        if (!im_litert_compile(model, slot, model->path, &signature, err) ||
            (slot == model->slots && !read_ports(model, signature, request, err)))
            return false;
        allocate_slot(model, slot);
        if (!create_tensors(model, slot, err))
            return false;
    }
    return !model->lite.records || im_litert_restart_profiler(model, err);
}

static bool write_copying_model(const struct im_litert_model *model, const char *path,
                                struct im_error *err) {
    IM_AUTO_BUF original = {0};
    IM_AUTO_BUF changed = {0};

    if (!im_slurp(open(model->path, O_RDONLY | O_CLOEXEC), &original) ||
        !im_litert_copy_outputs(original.data, original.size, model->subgraph, &changed))
        return im_fail(err, IM_ERR_RUNTIME,
                       "LiteRT could not run the model\nIf its outputs get their shapes while it "
                       "runs, export it with fixed shapes, or try --runtime openvino.");
    FILE *file = fopen(path, "wb");
    bool written = file && fwrite(changed.data, 1, changed.size, file) == changed.size;

    return (file && fclose(file) == 0 && written) ||
           im_fail(err, IM_ERR_TARGET, "cannot write %s", path);
}

static bool recompile(struct im_litert_model *model, struct im_litert_slot *slot,
                      struct im_error *err) {
    IM_AUTO_BUF folder = {0};
    IM_AUTO_BUF path = {0};
    void *signature;

    if (!im_scratch_create(NULL, &folder, err))
        return false;
    im_buf_printf(&path, "%s/model.tflite", im_buf_text(&folder));
    pthread_mutex_lock(&model->compiling);
    model->api->DestroyCompiledModel(slot->compiled);
    slot->copies_outputs = true;
    im_model_warn(&model->lite.base, "outputs_copied",
                  "LiteRT cannot return outputs that get their shapes while the model runs, so the "
                  "model was compiled again with a CAST behind each output. The latency includes "
                  "those copies, and the memory both compilations.");
    bool ok = write_copying_model(model, im_buf_text(&path), err) &&
              im_litert_compile(model, slot, im_buf_text(&path), &signature, err) &&
              size_inputs(model, slot, err) && create_outputs(model, slot, err);

    pthread_mutex_unlock(&model->compiling);
    im_scratch_remove(im_buf_text(&folder));
    return ok;
}

static bool has_unwritten_output(const struct im_litert_model *model,
                                 const struct im_litert_slot *slot) {
    for (size_t i = 0; i < model->output_count; i++) {
        if (model->outputs[i].type != IM_DTYPE_STRING &&
            mark(model->api, slot->outputs[i], IM_LITERT_LOCK_READ))
            return true;
    }
    return false;
}

/* An inference fails when an output turns out larger than its buffer. False if none did. */
static bool grow_outputs(const struct im_litert_model *model, struct im_litert_slot *slot) {
    struct im_shape *shapes = im_allocate(model->output_count, sizeof *shapes);
    struct im_error unused;
    bool known = im_litert_output_shapes(model, slot, false, shapes, &unused), grown = false;

    for (size_t i = 0; known && i < model->output_count; i++) {
        struct im_port port = {.type = model->outputs[i].type, .shape = shapes[i]};
        struct im_litert_type type = {.element = im_lite_type_code(port.type),
                                      .layout = make_layout(&port.shape)};
        int64_t size = im_port_bytes(&port);
        size_t room = 0;
        void *buffer;

        if (model->api->GetTensorBufferPackedSize(slot->outputs[i], &room) != 0 ||
            size <= (int64_t)room ||
            model->api->CreateManagedTensorBuffer(model->environment, IM_LITERT_HOST_MEMORY, &type,
                                                  (size_t)size, &buffer) != 0)
            continue;
        model->api->DestroyTensorBuffer(slot->outputs[i]);
        slot->outputs[i] = buffer;
        grown = mark(model->api, buffer, IM_LITERT_LOCK_WRITE) || grown;
    }
    free(shapes);
    return grown;
}

enum im_outcome im_litert_adapt(struct im_litert_model *model, struct im_litert_slot *slot,
                                int status, struct im_error *err) {
    bool may_recompile =
        !slot->proven && !slot->copies_outputs && (model->hardware & IM_LITERT_CPU);

    if (status == 0 && !(may_recompile && has_unwritten_output(model, slot))) {
        slot->proven = true;
        return IM_INFER_DONE;
    }
    bool adapted = (status != 0 && grow_outputs(model, slot)) ||
                   (may_recompile ? recompile(model, slot, err)
                                  : im_litert_check(status, "run the model", err));

    return adapted && (!model->lite.records || slot != model->slots ||
                       im_litert_restart_profiler(model, err))
               ? IM_INFER_AGAIN
               : IM_INFER_FAILED;
}
