/* OpenVINO: slots, tensors and inference. */
#include <stdlib.h>
#include <string.h>

#include "runner/backend/decoder_inputs.h"
#include "runner/backend/openvino/model.h"

static void on_done(void *argument) {
    const struct im_ov_slot *slot = argument;

    slot->model->on_done(slot->model->listener, slot->index);
}

static bool create_slots(struct im_ov_model *model, struct im_error *err) {
    const struct im_ov_api *ov = model->ov;

    model->slots = im_allocate(model->base.slot_count, sizeof *model->slots);
    for (size_t i = 0; i < model->base.slot_count; i++) {
        struct im_ov_slot *slot = &model->slots[i];

        *slot = (struct im_ov_slot){
            .callback = {.function = on_done, .argument = slot}, .model = &model->base, .index = i};
        if (!im_ov_check(
                ov, ov->compiled_model_create_infer_request(model->compiled, &slot->handle), err))
            return false;
    }
    return true;
}

static bool size_tensor(const struct im_ov_model *model, size_t slot, size_t index,
                        struct im_shape shape, struct im_error *err) {
    const struct im_ov_api *ov = model->ov;
    void *tensor = NULL;
    bool ok =
        im_ov_check(
            ov,
            ov->infer_request_get_input_tensor_by_index(model->slots[slot].handle, index, &tensor),
            err) &&
        im_ov_check(ov, ov->tensor_set_shape(tensor, (struct im_ov_shape){shape.rank, shape.dims}),
                    err);

    ov->tensor_free(tensor);
    return ok;
}

static bool reshape(struct im_model *base, size_t slot, const struct im_shape *shapes,
                    struct im_error *err) {
    for (size_t i = 0; i < base->input_count; i++) {
        if (!size_tensor((struct im_ov_model *)base, slot, i, shapes[i], err))
            return false;
    }
    return true;
}

/* A blob keeps the shapes that it was compiled for. */
static bool take_blob_shape(struct im_port *port, const struct im_load_request *request,
                            struct im_error *err) {
    struct im_shape given, common;
    IM_AUTO_BUF own = {0};

    if (!im_shapes_find(&request->shapes, port->name, &given))
        return true;
    if (im_shape_fits(&port->shape, im_shapes_find(&request->common_shapes, port->name, &common)
                                        ? &common
                                        : &given)) {
        port->shape = given;
        return true;
    }
    im_shape_print(&port->shape, &own);
    return im_fail(err, IM_ERR_RUNTIME,
                   "input '%s' of the blob is fixed at %s\nFor another shape, measure the model "
                   "that it was compiled from.",
                   port->name, im_buf_text(&own));
}

/* A slot of a dynamic model starts with an empty tensor, on which some releases happily infer. */
static bool settle_shape(struct im_ov_model *model, size_t index,
                         const struct im_load_request *request, struct im_error *err) {
    struct im_port *port = &model->base.inputs[index];
    bool open = im_shape_elements(&port->shape) == IM_UNKNOWN;

    if (open && model->shapes)
        port->shape = model->shapes[index];
    bool ok = (!im_ov_is_blob(request) || take_blob_shape(port, request, err)) &&
              im_port_close_shape(port, request, err);

    for (size_t slot = 0; ok && open && slot < model->base.slot_count; slot++)
        ok = size_tensor(model, slot, index, port->shape, err);
    return ok;
}

/* From the tensor, as the ports of 2024.1 number their types unlike the rest of that release. */
static bool read_input_type(struct im_ov_model *model, size_t index, struct im_error *err) {
    const struct im_ov_api *ov = model->ov;
    void *slot = model->slots[0].handle, *tensor = NULL;
    int code = 0;
    bool ok =
        im_ov_check(ov, ov->infer_request_get_input_tensor_by_index(slot, index, &tensor), err) &&
        im_ov_check(ov, ov->tensor_get_element_type(tensor, &code), err);

    ov->tensor_free(tensor);
    model->base.inputs[index].type = im_ov_type(ov, code);
    return ok;
}

static bool read_inputs(struct im_ov_model *model, const struct im_load_request *request,
                        struct im_error *err) {
    const struct im_ov_api *ov = model->ov;
    struct im_model *base = &model->base;

    if (!im_ov_check(ov, ov->compiled_model_inputs_size(model->compiled, &base->input_count), err))
        return false;
    base->inputs = im_allocate(base->input_count, sizeof *base->inputs);
    for (size_t i = 0; i < base->input_count; i++) {
        struct im_port *port = &base->inputs[i];
        void *handle;

        if (!im_ov_check(ov, ov->compiled_model_input_by_index(model->compiled, i, &handle), err) ||
            !im_ov_read_port(ov, handle, port, err) || !read_input_type(model, i, err) ||
            (!request->inputs_only && !settle_shape(model, i, request, err)))
            return false;
    }
    return true;
}

static void prepare_reset(struct im_ov_model *model) {
    if (im_library_find(model->library, IM_OV_RESET_STATE, (void *)&model->reset_state))
        model->base.state = IM_STATE_MAY_GROW;
    else
        im_model_warn(&model->base, "state_kept",
                      "This build of OpenVINO hides the function that resets a model's state. If "
                      "the state grows, so does the latency: use a build with shared libraries.");
}

static bool reset(struct im_model *base, size_t slot, struct im_error *err) {
    const struct im_ov_model *model = (struct im_ov_model *)base;

    (void)err;
    model->reset_state(*(void **)model->slots[slot].handle);
    return true;
}

static struct im_model *load(const struct im_library *library,
                             const struct im_load_request *request, struct im_error *err) {
    struct im_ov_model *model = im_allocate(1, sizeof *model);
    bool generates = im_decoder_is_wanted(request);

    model->library = library;
    model->ov = library->api;
    if (!im_ov_configure(model, request, err))
        return NULL;
    if (request->inputs_only && !im_ov_is_blob(request))
        return im_ov_list_inputs(model, request, err) ? &model->base : NULL;
    if (!im_ov_compile(model, request, err))
        return NULL;
    if (request->stateful && !generates)
        prepare_reset(model);
    im_ov_read_properties(model);
    if (!im_ov_plan_slots(model, request, err) || !create_slots(model, err) ||
        !(generates ? im_ov_load_decoder : read_inputs)(model, request, err))
        return NULL;
    for (size_t i = 0; model->base.async && i < model->base.slot_count; i++) {
        const struct im_ov_slot *slot = &model->slots[i];

        if (!im_ov_check(model->ov,
                         model->ov->infer_request_set_callback(slot->handle, &slot->callback), err))
            return NULL;
    }
    return &model->base;
}

static bool fill_strings(const struct im_ov_api *ov, void *tensor, const void *bytes, size_t size,
                         struct im_error *err) {
    if (!ov->tensor_set_string_data)
        return im_fail(err, IM_ERR_RUNTIME,
                       "this release of OpenVINO cannot be given strings from C\n"
                       "Try 'infermeter runtimes install openvino'.");
    size_t count;
    const char **strings = im_strings_split(bytes, size, &count);
    bool ok = im_ov_check(ov, ov->tensor_set_string_data(tensor, strings, count), err);

    free((void *)strings);
    return ok;
}

static bool fill_bytes(const struct im_ov_api *ov, void *tensor, const void *bytes, size_t size,
                       struct im_error *err) {
    size_t room = 0;
    void *data = NULL;

    return im_ov_check(ov, ov->tensor_get_byte_size(tensor, &room), err) &&
           (size == 0 || im_ov_check(ov, ov->tensor_data(tensor, &data), err)) &&
           im_tensor_fill(data, room, bytes, size, err);
}

static bool set_input(struct im_model *base, size_t slot, size_t index, const void *bytes,
                      size_t size, struct im_error *err) {
    const struct im_ov_model *model = (struct im_ov_model *)base;
    const struct im_ov_api *ov = model->ov;
    const struct im_port *port = &base->inputs[index];
    void *tensor;

    if (!im_ov_check(
            ov,
            ov->infer_request_get_input_tensor_by_index(model->slots[slot].handle, index, &tensor),
            err))
        return false;
    bool ok = port->type == IM_DTYPE_STRING ? fill_strings(ov, tensor, bytes, size, err)
                                            : fill_bytes(ov, tensor, bytes, size, err);

    ov->tensor_free(tensor);
    return ok;
}

static enum im_outcome infer(struct im_model *base, size_t slot, struct im_error *err) {
    const struct im_ov_model *model = (struct im_ov_model *)base;
    int status = model->ov->infer_request_infer(model->slots[slot].handle);

    return status == 0 || im_ov_check(model->ov, status, err) ? IM_INFER_DONE : IM_INFER_FAILED;
}

static bool start(struct im_model *base, size_t slot, struct im_error *err) {
    const struct im_ov_model *model = (struct im_ov_model *)base;

    return im_ov_check(model->ov, model->ov->infer_request_start_async(model->slots[slot].handle),
                       err);
}

/* The callback comes after a failure too, and only waiting tells of that. */
static bool finish(struct im_model *base, size_t slot, struct im_error *err) {
    const struct im_ov_model *model = (struct im_ov_model *)base;

    return im_ov_check(model->ov, model->ov->infer_request_wait(model->slots[slot].handle), err);
}

static bool add_output(const struct im_ov_api *ov, const void *tensor, struct im_port *port,
                       struct im_buf *answer, struct im_buf *data, struct im_error *err) {
    struct im_ov_shape shape = {0};
    void *bytes = NULL;
    int code = 0;

    if (!im_ov_check(ov, ov->tensor_get_element_type(tensor, &code), err) ||
        !im_ov_check(ov, ov->tensor_get_shape(tensor, &shape), err))
        return false;
    bool ok = im_port_set_rank(port, shape.rank, err);

    for (int i = 0; ok && i < port->shape.rank; i++)
        port->shape.dims[i] = shape.dims[i];
    ov->shape_free(&shape);
    port->type = im_ov_type(ov, code);
    /* Strings are C++ objects, and come without their bytes. */
    int64_t size = ok ? im_port_bytes(port) : 0;

    if (!ok || (size > 0 && !im_ov_check(ov, ov->tensor_data(tensor, &bytes), err)))
        return false;
    im_output_add(port, bytes, size > 0 ? (size_t)size : 0, answer, data);
    return true;
}

static bool outputs(struct im_model *base, struct im_buf *answer, struct im_buf *data,
                    struct im_error *err) {
    const struct im_ov_model *model = (struct im_ov_model *)base;
    const struct im_ov_api *ov = model->ov;
    size_t count = 0;
    bool ok = im_ov_check(ov, ov->compiled_model_outputs_size(model->compiled, &count), err);

    for (size_t i = 0; ok && i < count; i++) {
        struct im_port port = {0};
        void *handle, *tensor = NULL;

        ok =
            im_ov_check(ov, ov->compiled_model_output_by_index(model->compiled, i, &handle), err) &&
            im_ov_read_port(ov, handle, &port, err) &&
            im_ov_check(
                ov,
                ov->infer_request_get_output_tensor_by_index(model->slots[0].handle, i, &tensor),
                err) &&
            add_output(ov, tensor, &port, answer, data, err);
        ov->tensor_free(tensor);
        free(port.name);
    }
    return ok;
}

static bool properties(struct im_model *base, struct im_buf *data, struct im_error *err) {
    const struct im_ov_model *model = (struct im_ov_model *)base;

    (void)err;
    im_buf_append(data, im_buf_text(&model->properties), model->properties.size);
    return true;
}

const struct im_backend im_openvino_backend = {
    .name = "openvino",
    .title = "OpenVINO",
    .markers = {"ov_core_create"},
    .open = im_ov_open,
    .list_devices = im_ov_list_devices,
    .load = load,
    .reshape = reshape,
    .reset = reset,
    .set_input = set_input,
    .infer = infer,
    .start = start,
    .finish = finish,
    .outputs = outputs,
    .properties = properties,
    .profile = im_ov_profile,
    .finalized = im_ov_finalized,
    .decoder = &im_ov_decoder_hooks,
};
