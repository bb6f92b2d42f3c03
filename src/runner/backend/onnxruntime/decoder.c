/* Generating on ONNX Runtime: tensors that wrap the decoder's inputs, and one Run() a call. */
#include "runner/backend/decoder_inputs.h"
#include "runner/backend/onnxruntime/dialects.h"
#include "runner/backend/onnxruntime/model.h"

/* The logits are the first output, and the caches follow in the order of their inputs. */
struct im_ort_decoder {
    struct im_decoder_inputs inputs;
    const void *cpu_memory, *device_memory; /* each says where a buffer is */
    void *device_allocator;
    const char **input_names, **output_names;
    void **input_values, **output_values;
    size_t output_count;
    struct im_buf converted;
};

static bool allocate_on_device(struct im_model *base, size_t size, void **bytes,
                               struct im_error *err) {
    const struct im_ort_model *model = (struct im_ort_model *)base;

    return im_ort_check(
        model->ort, model->ort->AllocatorAlloc(model->decoder->device_allocator, size, bytes), err);
}

static struct im_cache_place place_cache(struct im_ort_model *model) {
    const struct im_ort_api *ort = model->ort;
    struct im_ort_decoder *decoder = model->decoder;
    const char *name = im_ort_dialect(model->provider)->memory;
    int device = (int)im_fields_get_int(&model->provider_options, "device_id", 0);
    struct im_error unused;
    void *memory;

    if (im_ort_on_cpu(model))
        return (struct im_cache_place){.may_share = true};
    if (name &&
        im_ort_check(ort,
                     ort->CreateMemoryInfo(name, IM_ORT_DEVICE_ALLOCATOR, device,
                                           IM_ORT_DEFAULT_MEMORY, &memory),
                     &unused) &&
        im_ort_check(ort, ort->CreateAllocator(model->session, memory, &decoder->device_allocator),
                     &unused)) {
        decoder->device_memory = memory;
        return (struct im_cache_place){.may_share = true, .allocate = allocate_on_device};
    }
    im_model_warn(&model->base, "cache_on_cpu",
                  "The cache is kept in the CPU's memory. If %s has memory of its own, each "
                  "token's time includes copying the cache there and back.",
                  model->provider);
    return (struct im_cache_place){0};
}

bool im_ort_load_decoder(struct im_ort_model *model, const struct im_load_request *request,
                         struct im_error *err) {
    const struct im_ort_api *ort = model->ort;
    struct im_ort_decoder *decoder = model->decoder = im_allocate(1, sizeof *decoder);
    const struct im_decoder_inputs *inputs = &decoder->inputs;

    if (!im_decoder_inputs_create(&decoder->inputs, &model->base, request, place_cache(model), err))
        return false;
    decoder->input_names = (const char **)im_allocate(inputs->count, sizeof(char *));
    decoder->input_values = (void **)im_allocate(inputs->count, sizeof(void *));
    decoder->output_names = (const char **)im_allocate(inputs->count + 1, sizeof(char *));
    decoder->output_values = (void **)im_allocate(inputs->count + 1, sizeof(void *));
    decoder->output_names[decoder->output_count++] = IM_DECODER_LOGITS;
    for (size_t i = 0; i < inputs->count; i++) {
        const struct im_decoder_input *input = &inputs->items[i];

        decoder->input_names[i] = input->given.port.name;
        if (input->role)
            continue;
        decoder->output_names[decoder->output_count++] = input->next.port.name;
        /* A model in half precision has its cache in that too. */
        if (input->given.port.type != IM_DTYPE_FLOAT32 && im_same_word(model->precision, "f32"))
            model->precision = NULL;
    }
    return im_ort_check(ort, ort->AllocatorGetInfo(ort->allocator, &decoder->cpu_memory), err);
}

/* Replaces `*value`. */
static bool wrap(const struct im_ort_model *model, const struct im_decoder_tensor *tensor,
                 void **value, struct im_error *err) {
    const struct im_ort_api *ort = model->ort;
    const struct im_port *port = &tensor->port;
    const void *memory =
        tensor->on_device ? model->decoder->device_memory : model->decoder->cpu_memory;

    im_ort_release(ort, value);
    return im_ort_check(ort,
                        ort->CreateTensorWithDataAsOrtValue(
                            memory, tensor->bytes, (size_t)im_port_bytes(port), port->shape.dims,
                            (size_t)port->shape.rank, im_onnx_type_code(port->type), value),
                        err);
}

static bool call(struct im_model *base, struct im_error *err) {
    const struct im_ort_model *model = (struct im_ort_model *)base;
    struct im_ort_decoder *decoder = model->decoder;
    void **output = decoder->output_values;

    im_ort_release(model->ort, output);
    for (size_t i = 0; i < decoder->inputs.count; i++) {
        const struct im_decoder_input *input = &decoder->inputs.items[i];

        output += !input->role;
        if (!input->role && decoder->inputs.shared && *output)
            continue;
        if (!wrap(model, &input->given, &decoder->input_values[i], err) ||
            (!input->role && !wrap(model, &input->next, output, err)))
            return false;
    }
    return im_ort_check(model->ort,
                        model->ort->Run(model->session, model->run_options, decoder->input_names,
                                        decoder->input_values, decoder->inputs.count,
                                        decoder->output_names, decoder->output_count,
                                        decoder->output_values),
                        err);
}

static bool reset(struct im_model *base, int64_t *keep, struct im_error *err) {
    (void)err;
    im_decoder_inputs_reset(&((struct im_ort_model *)base)->decoder->inputs, keep);
    return true;
}

static bool feed(struct im_model *base, const struct im_tokens *tokens, struct im_error *err) {
    struct im_ort_decoder *decoder = ((struct im_ort_model *)base)->decoder;

    return im_decoder_inputs_feed(&decoder->inputs, base, tokens, call, err);
}

static const float *logits(struct im_model *base, struct im_error *err) {
    const struct im_ort_model *model = (struct im_ort_model *)base;
    const struct im_ort_api *ort = model->ort;
    void *value = model->decoder->output_values[0], *tensor, *bytes;
    struct im_port port = {.name = IM_DECODER_LOGITS};

    if (!im_ort_check(ort, ort->GetTensorTypeAndShape(value, &tensor), err))
        return NULL;
    bool ok = im_ort_read_tensor_info(ort, tensor, &port, err) &&
              im_ort_check(ort, ort->GetTensorMutableData(value, &bytes), err);

    ort->ReleaseTensorTypeAndShapeInfo(tensor);
    return ok ? im_decoder_last_logits(base, port.type, bytes, (size_t)im_port_bytes(&port),
                                       &model->decoder->converted, err)
              : NULL;
}

const char *im_ort_decoder_calls(const struct im_ort_model *model) {
    return model->decoder ? im_buf_text(&model->decoder->inputs.calls) : NULL;
}

const struct im_decoder_hooks im_ort_decoder_hooks = {
    .reset = reset,
    .feed = feed,
    .logits = logits,
};
