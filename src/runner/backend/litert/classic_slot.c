#include "runner/backend/litert/classic_slot.h"

bool im_classic_choose_signature(struct im_classic_slot *slot, const char *signature,
                                 struct im_error *err) {
    if (!slot->api->InterpreterGetSignatureRunner)
        return im_fail(
            err, IM_ERR_RUNTIME,
            "this build of LiteRT cannot run a signature\nChoose another with --runtime.");
    slot->runner = slot->api->InterpreterGetSignatureRunner(slot->interpreter, signature);
    return slot->runner ||
           im_fail(err, IM_ERR_RUNTIME, "LiteRT finds no signature '%s'", signature);
}

static const char *input_name(const struct im_classic_slot *slot, size_t index) {
    return slot->api->SignatureRunnerGetInputName(slot->runner, (int32_t)index);
}

static void *input_at(const struct im_classic_slot *slot, size_t index) {
    return slot->runner
               ? slot->api->SignatureRunnerGetInputTensor(slot->runner, input_name(slot, index))
               : slot->api->InterpreterGetInputTensor(slot->interpreter, (int32_t)index);
}

static const void *output_at(const struct im_classic_slot *slot, size_t index) {
    const struct im_classic_api *api = slot->api;

    return slot->runner
               ? api->SignatureRunnerGetOutputTensor(
                     slot->runner, api->SignatureRunnerGetOutputName(slot->runner, (int32_t)index))
               : api->InterpreterGetOutputTensor(slot->interpreter, (int32_t)index);
}

static bool read_port(const struct im_classic_api *api, const void *tensor, struct im_port *port,
                      struct im_error *err) {
    const char *name = api->TensorName(tensor);

    port->name = (char *)(name ? name : "");
    port->type = im_lite_type(api->TensorType(tensor));
    if (!im_port_set_rank(port, api->TensorNumDims(tensor), err))
        return false;
    for (int i = 0; i < port->shape.rank; i++)
        port->shape.dims[i] = api->TensorDim(tensor, i);
    return true;
}

bool im_classic_read_inputs(const struct im_classic_slot *slot, struct im_model *model,
                            const struct im_load_request *request, struct im_error *err) {
    const struct im_classic_api *api = slot->api;

    model->input_count = slot->runner
                             ? api->SignatureRunnerGetInputCount(slot->runner)
                             : (size_t)api->InterpreterGetInputTensorCount(slot->interpreter);
    model->inputs = im_allocate(model->input_count, sizeof *model->inputs);
    for (size_t i = 0; i < model->input_count; i++) {
        if (!read_port(api, input_at(slot, i), &model->inputs[i], err) ||
            !im_lite_choose_shape(&model->inputs[i], request, err))
            return false;
    }
    return im_model_check_shape_names(model, request, err);
}

static bool check_prepared(int status, struct im_error *err) {
    return status == 0 ||
           im_fail(err, IM_ERR_RUNTIME, "LiteRT could not prepare the model for its input shapes");
}

bool im_classic_resize(const struct im_classic_slot *slot, size_t index,
                       const struct im_shape *shape, struct im_error *err) {
    const struct im_classic_api *api = slot->api;
    struct im_port own = {0};
    int dims[IM_MAX_RANK];

    if (!read_port(api, input_at(slot, index), &own, err))
        return false;
    if (im_shape_equal(&own.shape, shape))
        return true;
    for (int i = 0; i < shape->rank; i++)
        dims[i] = (int)shape->dims[i];
    return check_prepared(slot->runner
                              ? api->SignatureRunnerResizeInputTensor(
                                    slot->runner, input_name(slot, index), dims, shape->rank)
                              : api->InterpreterResizeInputTensor(slot->interpreter, (int32_t)index,
                                                                  dims, shape->rank),
                          err);
}

bool im_classic_allocate(const struct im_classic_slot *slot, struct im_error *err) {
    return check_prepared(slot->runner ? slot->api->SignatureRunnerAllocateTensors(slot->runner)
                                       : slot->api->InterpreterAllocateTensors(slot->interpreter),
                          err);
}

bool im_classic_fill(const struct im_classic_slot *slot, size_t index, const void *bytes,
                     size_t size, struct im_error *err) {
    const struct im_classic_api *api = slot->api;
    void *tensor = input_at(slot, index);
    IM_AUTO_BUF packed = {0};

    if (im_lite_type(api->TensorType(tensor)) != IM_DTYPE_STRING)
        return im_tensor_fill(api->TensorData(tensor), api->TensorByteSize(tensor), bytes, size,
                              err);
    if (!api->TensorRealloc)
        return im_fail(
            err, IM_ERR_RUNTIME,
            "this build of LiteRT cannot be given strings\nChoose another with --runtime.");
    im_lite_pack_strings(bytes, size, &packed);
    api->TensorRealloc(packed.size, tensor);
    return im_tensor_fill(api->TensorData(tensor), api->TensorByteSize(tensor), packed.data,
                          packed.size, err);
}

bool im_classic_add_outputs(const struct im_classic_slot *slot, struct im_buf *answer,
                            struct im_buf *data, struct im_error *err) {
    const struct im_classic_api *api = slot->api;
    size_t count = slot->runner ? api->SignatureRunnerGetOutputCount(slot->runner)
                                : (size_t)api->InterpreterGetOutputTensorCount(slot->interpreter);

    for (size_t i = 0; i < count; i++) {
        const void *tensor = output_at(slot, i);
        struct im_port port = {0};

        if (!read_port(api, tensor, &port, err))
            return false;
        im_lite_add_output(&port, api->TensorData(tensor), api->TensorByteSize(tensor), answer,
                           data);
    }
    return true;
}
