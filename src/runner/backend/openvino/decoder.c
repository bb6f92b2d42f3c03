/* Generating on OpenVINO, with the cache as the model's state, or as inputs and outputs. */
#include <string.h>

#include "runner/backend/decoder_inputs.h"
#include "runner/backend/openvino/model.h"

struct im_ov_decoder {
    struct im_decoder_inputs inputs;
    bool stateful;
    struct im_buf converted;
    /* If the counters are running means: what each gained while the cache was filled. */
    bool corrects_counters;
    int64_t *untimed_us, timed_feeds;
    size_t counter_count;
};

/* Fused attention keeps keys and values in types of the device's choice. Any other state has the
 * type that the device computes in. */
static const char *state_type(const struct im_ov_model *model, const struct im_buf *traits,
                              const char *property) {
    const char *own = im_fields_get(traits, "state_type");
    const char *const keys[] = {own ? "INFERENCE_PRECISION_HINT" : property, "KV_CACHE_PRECISION"};

    for (size_t i = 0; i < (own ? 1 : IM_COUNT(keys)); i++) {
        const char *type = im_ov_hardware_property(model, keys[i]);

        if (im_dtype_from_name(type))
            return type;
    }
    return own;
}

static void report_state(struct im_ov_model *model, const struct im_decoder_request *request) {
    const char *keys = state_type(model, &request->traits, "KEY_CACHE_PRECISION");
    const char *values = state_type(model, &request->traits, "VALUE_CACHE_PRECISION");
    int64_t pairs = im_fields_get_int(&request->traits, "state_elements", 0) / 2;
    IM_AUTO_BUF both = {0};

    if (!keys || !values)
        return;
    im_buf_printf(&both, "%s/%s", keys, values);
    im_model_effective(&model->base, "cache_type",
                       im_same_word(keys, values) ? keys : im_buf_text(&both));
    model->base.decoder.cache_bytes =
        pairs * request->context / 8 *
        (im_dtype_bits(im_dtype_from_name(keys)) + im_dtype_bits(im_dtype_from_name(values)));
}

bool im_ov_load_decoder(struct im_ov_model *model, const struct im_load_request *request,
                        struct im_error *err) {
    struct im_ov_decoder *decoder = model->decoder = im_allocate(1, sizeof *decoder);

    if (!im_decoder_inputs_create(&decoder->inputs, &model->base, request,
                                  (struct im_cache_place){0}, err))
        return false;
    decoder->stateful = im_fields_get(&request->decoder.traits, "state_elements") != NULL;
    if (decoder->stateful)
        report_state(model, &request->decoder);
    decoder->corrects_counters =
        request->profile && !strstr(model->device, "GPU") && !strstr(model->device, "NPU");
    im_library_find(model->library, IM_OV_RESET_STATE, (void *)&model->reset_state);
    return true;
}

static bool bind_tensor(const struct im_ov_model *model, const struct im_decoder_tensor *tensor,
                        struct im_error *err) {
    const struct im_ov_api *ov = model->ov;
    struct im_port port = tensor->port;
    struct im_ov_shape shape = {.rank = port.shape.rank, .dims = port.shape.dims};
    void *wrapper = NULL;
    bool ok = im_ov_check(ov,
                          ov->tensor_create_from_host_ptr(im_ov_type_code(ov, port.type), shape,
                                                          tensor->bytes, &wrapper),
                          err) &&
              im_ov_check(
                  ov, ov->infer_request_set_tensor(model->slots->handle, port.name, wrapper), err);

    ov->tensor_free(wrapper);
    return ok;
}

static bool call(struct im_model *base, struct im_error *err) {
    const struct im_ov_model *model = (struct im_ov_model *)base;
    const struct im_decoder_inputs *inputs = &model->decoder->inputs;

    for (size_t i = 0; i < inputs->count; i++) {
        const struct im_decoder_input *input = &inputs->items[i];

        if (!bind_tensor(model, &input->given, err) ||
            (!input->role && !bind_tensor(model, &input->next, err)))
            return false;
    }
    return im_ov_check(model->ov, model->ov->infer_request_infer(model->slots->handle), err);
}

/* A new request also starts empty, but has to allocate again what the old one had. */
static bool reset(struct im_model *base, int64_t *keep, struct im_error *err) {
    const struct im_ov_model *model = (struct im_ov_model *)base;
    const struct im_ov_api *ov = model->ov;
    void **request = &model->slots->handle;

    im_decoder_inputs_reset(&model->decoder->inputs, keep);
    if (!model->decoder->stateful)
        return true;
    if (model->reset_state) {
        model->reset_state(*(void **)*request);
        return true;
    }
    ov->infer_request_free(*request);
    *request = NULL;
    return im_ov_check(ov, ov->compiled_model_create_infer_request(model->compiled, request), err);
}

/* Adds each counter's total so far, times `sign`, to what was not timed. */
static bool add_totals(const struct im_ov_model *model, int64_t sign, struct im_error *err) {
    struct im_ov_decoder *decoder = model->decoder;
    int64_t calls = (int64_t)decoder->inputs.calls.size;
    struct im_ov_counters counters = {0};

    if (calls == 0)
        return true;
    if (!im_ov_read_counters(model, &counters, err))
        return false;
    if (!decoder->untimed_us) {
        decoder->untimed_us = im_allocate(counters.count, sizeof *decoder->untimed_us);
        decoder->counter_count = counters.count;
    }
    for (size_t i = 0; i < counters.count && i < decoder->counter_count; i++)
        decoder->untimed_us[i] += sign * calls * counters.items[i].real_us;
    model->ov->profiling_info_list_free(&counters);
    return true;
}

static bool feed(struct im_model *base, const struct im_tokens *tokens, struct im_error *err) {
    const struct im_ov_model *model = (struct im_ov_model *)base;
    struct im_ov_decoder *decoder = model->decoder;
    bool left_out = decoder->corrects_counters && !tokens->timed;

    decoder->timed_feeds += tokens->timed;
    return (!left_out || add_totals(model, -1, err)) &&
           im_decoder_inputs_feed(&decoder->inputs, base, tokens, call, err) &&
           (!left_out || add_totals(model, 1, err));
}

int64_t im_ov_timed_mean_us(const struct im_ov_model *model, size_t counter, int64_t mean_us) {
    const struct im_ov_decoder *decoder = model->decoder;

    if (!decoder || !decoder->corrects_counters || decoder->timed_feeds == 0)
        return mean_us;
    int64_t total_us = mean_us * (int64_t)decoder->inputs.calls.size -
                       (counter < decoder->counter_count ? decoder->untimed_us[counter] : 0);

    return total_us > 0 ? total_us / decoder->timed_feeds : 0;
}

static const float *logits(struct im_model *base, struct im_error *err) {
    const struct im_ov_model *model = (struct im_ov_model *)base;
    const struct im_ov_api *ov = model->ov;
    void *tensor = NULL, *bytes = NULL;
    size_t size = 0;
    int code = 0;
    bool ok =
        im_ov_check(ov,
                    ov->infer_request_get_tensor(model->slots->handle, IM_DECODER_LOGITS, &tensor),
                    err) &&
        im_ov_check(ov, ov->tensor_get_element_type(tensor, &code), err) &&
        im_ov_check(ov, ov->tensor_get_byte_size(tensor, &size), err) &&
        im_ov_check(ov, ov->tensor_data(tensor, &bytes), err);

    ov->tensor_free(tensor); /* the request keeps its memory */
    return ok ? im_decoder_last_logits(base, im_ov_type(ov, code), bytes, size,
                                       &model->decoder->converted, err)
              : NULL;
}

const struct im_decoder_hooks im_ov_decoder_hooks = {
    .reset = reset,
    .feed = feed,
    .logits = logits,
};
