/* Generating on LiteRT. A prefill signature takes a fixed number of tokens and gives no logits, so
 * the last token of a feed goes through the decode signature. All share one cache of fixed size. */
#include <stdlib.h>
#include <string.h>

#include "protocol/clock.h"
#include "runner/backend/decoder_inputs.h"
#include "runner/backend/litert/model.h"

struct cache {
    const char *name;
    void *given, *next; /* the same buffer if it is updated in place */
};

struct port {
    struct im_port own; /* under the signature's name for it */
    enum im_decoder_role role;
    struct cache *cache; /* or NULL */
};

struct side {
    struct port *ports;
    void **buffers;
    size_t count;
};

struct signature {
    const char *name;
    size_t index;
    int64_t tokens;   /* that a call takes */
    int64_t other_ns; /* with a profiler: its time in the latest feed, if that began with another */
    struct side inputs, outputs;
};

struct im_litert_decoder {
    struct signature decode, *prefills;
    size_t prefill_count;
    struct cache *caches;
    size_t cache_count;
    size_t logits; /* among the outputs of `decode` */
    bool in_place;
    int own_events;                  /* of the signature that the latest feed began with */
    struct im_buf copied, converted; /* the logits */
};

/* The inputs and the outputs have the same calls under other names. */
struct calls {
    int (*count)(void *signature, size_t *count);
    int (*name)(void *signature, size_t index, const char **name);
    int (*tensor)(void *signature, size_t index, void **tensor);
    int (*needs)(void *compiled, size_t signature, size_t index, void **needs);
};

static struct calls input_calls(const struct im_litert_api *api) {
    return (struct calls){.count = api->GetNumSignatureInputs,
                          .name = api->GetSignatureInputName,
                          .tensor = api->GetSignatureInputTensorByIndex,
                          .needs = api->GetCompiledModelInputBufferRequirements};
}

static struct calls output_calls(const struct im_litert_api *api) {
    return (struct calls){.count = api->GetNumSignatureOutputs,
                          .name = api->GetSignatureOutputName,
                          .tensor = api->GetSignatureOutputTensorByIndex,
                          .needs = api->GetCompiledModelOutputBufferRequirements};
}

static bool read_side(const struct im_litert_api *api, struct calls calls, void *signature,
                      struct side *side, struct im_error *err) {
    bool ok = im_litert_inspected(calls.count(signature, &side->count), err);

    side->ports = im_allocate(side->count, sizeof *side->ports);
    side->buffers = (void **)im_allocate(side->count, sizeof(void *));
    for (size_t i = 0; ok && i < side->count; i++) {
        struct im_port *own = &side->ports[i].own;
        void *tensor;

        ok = im_litert_inspected(calls.tensor(signature, i, &tensor), err) &&
             im_litert_read_port(api, tensor, own, err) &&
             im_litert_inspected(calls.name(signature, i, (const char **)&own->name), err);
    }
    return ok;
}

static bool read_signature(const struct im_litert_api *api, void *handle,
                           struct signature *signature, struct im_error *err) {
    if (!read_side(api, input_calls(api), handle, &signature->inputs, err) ||
        !read_side(api, output_calls(api), handle, &signature->outputs, err))
        return false;
    for (size_t i = 0; i < signature->inputs.count; i++) {
        struct port *port = &signature->inputs.ports[i];

        port->role = im_decoder_role_of(port->own.name);
        if (port->role == IM_ROLE_TOKENS)
            signature->tokens = im_shape_elements(&port->own.shape);
    }
    return signature->tokens > 0 ||
           im_fail(err, IM_ERR_RUNTIME, "it takes no fixed number of tokens");
}

static bool read_signatures(struct im_litert_model *model, struct im_error *err) {
    const struct im_litert_api *api = model->api;
    struct im_litert_decoder *decoder = model->decoder;
    size_t count = 0;

    api->GetNumModelSignatures(model->slots->source, &count);
    decoder->prefills = im_allocate(count, sizeof *decoder->prefills);
    for (size_t i = 0; i < count; i++) {
        struct signature *signature;
        const char *name;
        void *handle;

        if (!im_litert_inspected(api->GetModelSignature(model->slots->source, i, &handle), err) ||
            !im_litert_inspected(api->GetSignatureKey(handle, &name), err))
            return false;
        if (strcmp(name, IM_DECODE_SIGNATURE) == 0)
            signature = &decoder->decode;
        else if (im_starts_with(name, IM_PREFILL_SIGNATURE))
            signature = &decoder->prefills[decoder->prefill_count++];
        else
            continue;
        signature->name = name;
        signature->index = i;
        if (!read_signature(api, handle, signature, err))
            return im_context(err, "the signature '%s'", name);
    }
    return true;
}

static struct cache *find_cache(const struct im_litert_decoder *decoder, const char *name) {
    for (size_t i = 0; i < decoder->cache_count; i++) {
        if (strcmp(decoder->caches[i].name, name) == 0)
            return &decoder->caches[i];
    }
    return NULL;
}

/* Zeroed, since a mask cannot hide a NaN in the cache. */
static bool create_buffer(const struct im_litert_model *model, struct calls calls,
                          const struct signature *signature, const struct side *side, size_t index,
                          void **buffer, struct im_error *err) {
    const struct im_port *port = &side->ports[index].own;
    void *needs, *bytes;
    size_t size;

    if (!im_litert_inspected(calls.needs(model->slots->compiled, signature->index, index, &needs),
                             err) ||
        !im_litert_create_buffer(model, port->type, &port->shape, needs, buffer, err) ||
        !im_litert_lock(model->api, *buffer, IM_LITERT_LOCK_WRITE, &bytes, &size, err))
        return false;
    memset(bytes, 0, size);
    return im_litert_unlock(model->api, *buffer, err);
}

/* An accelerator needs a second buffer to write to, unless the model says which part changes. */
static bool create_caches(struct im_litert_model *model, struct im_error *err) {
    struct im_litert_decoder *decoder = model->decoder;
    const struct side *inputs = &decoder->decode.inputs;
    struct im_model *base = &model->lite.base;
    enum im_dtype type = IM_DTYPE_UNKNOWN;

    decoder->caches = im_allocate(inputs->count, sizeof *decoder->caches);
    decoder->in_place = model->hardware == IM_LITERT_CPU;
    for (size_t i = 0; i < inputs->count; i++)
        decoder->in_place |= inputs->ports[i].role == IM_ROLE_CACHE_SPAN;
    for (size_t i = 0; i < inputs->count; i++) {
        if (inputs->ports[i].role)
            continue;
        struct cache *cache = &decoder->caches[decoder->cache_count++];
        struct calls calls = input_calls(model->api);

        cache->name = inputs->ports[i].own.name;
        type = inputs->ports[i].own.type;
        base->decoder.cache_bytes += im_port_bytes(&inputs->ports[i].own);
        if (!create_buffer(model, calls, &decoder->decode, inputs, i, &cache->given, err))
            return false;
        if (decoder->in_place)
            cache->next = cache->given;
        else if (!create_buffer(model, calls, &decoder->decode, inputs, i, &cache->next, err))
            return false;
    }
    im_model_effective(base, "cache_type", im_dtype_short_name(type));
    im_model_effective(base, "cache_update", decoder->in_place ? "in place" : "copied");
    return true;
}

static bool create_side(const struct im_litert_model *model, struct calls calls,
                        const struct signature *signature, const struct side *side,
                        struct im_error *err) {
    for (size_t i = 0; i < side->count; i++) {
        struct port *port = &side->ports[i];

        port->cache = find_cache(model->decoder, port->own.name);
        if (port->cache)
            continue;
        if (im_port_bytes(&port->own) <= 0 ||
            (side == &signature->inputs && !im_decoder_role_takes(port->role, port->own.type)))
            return im_fail(err, IM_ERR_RUNTIME,
                           "a signature has a tensor '%s' that infermeter cannot fill\n"
                           "Time one call with --signature.",
                           port->own.name);
        if (!create_buffer(model, calls, signature, side, i, &side->buffers[i], err))
            return false;
    }
    return true;
}

static bool create_buffers(const struct im_litert_model *model, const struct signature *signature,
                           struct im_error *err) {
    return create_side(model, input_calls(model->api), signature, &signature->inputs, err) &&
           create_side(model, output_calls(model->api), signature, &signature->outputs, err);
}

bool im_litert_load_decoder(struct im_litert_model *model, const struct im_load_request *request,
                            struct im_error *err) {
    struct im_litert_decoder *decoder = model->decoder = im_allocate(1, sizeof *decoder);
    const struct side *outputs = &decoder->decode.outputs;
    void *signature;

    model->lite.base.decoder = (struct im_decoder_facts){
        .vocabulary = request->decoder.vocabulary,
        .context = im_fields_get_int(&request->decoder.traits, "cache_length", 0),
    };
    model->signature = IM_DECODE_SIGNATURE;
    model->slots = im_allocate(1, sizeof *model->slots);
    if (!im_litert_compile(model, model->slots, request->model, &signature, err) ||
        !read_signatures(model, err) || !create_caches(model, err) ||
        !create_buffers(model, &decoder->decode, err))
        return false;
    for (size_t i = 0; i < decoder->prefill_count; i++) {
        if (!create_buffers(model, &decoder->prefills[i], err))
            return false;
    }
    for (size_t i = 0; i < outputs->count; i++) {
        if (strcmp(outputs->ports[i].own.name, IM_DECODER_LOGITS) == 0)
            decoder->logits = i;
    }
    im_model_effective(&model->lite.base, "prompt_logits", "last");
    im_model_effective_int(&model->lite.base, "cache_length", model->lite.base.decoder.context);
    return !model->lite.records || im_litert_restart_profiler(model, err);
}

static bool write_input(const struct im_litert_api *api, const struct port *port, void *buffer,
                        const struct im_tokens *tokens, struct im_error *err) {
    void *bytes;
    size_t size;

    if (!im_litert_lock(api, buffer, IM_LITERT_LOCK_WRITE, &bytes, &size, err))
        return false;
    im_decoder_fill(port->role, &port->own, tokens, bytes);
    return im_litert_unlock(api, buffer, err);
}

static bool call(const struct im_litert_model *model, const struct signature *signature,
                 const struct im_tokens *tokens, struct im_error *err) {
    const struct side *inputs = &signature->inputs, *outputs = &signature->outputs;

    for (size_t i = 0; i < inputs->count; i++) {
        if (inputs->ports[i].cache)
            inputs->buffers[i] = inputs->ports[i].cache->given;
        else if (!write_input(model->api, &inputs->ports[i], inputs->buffers[i], tokens, err))
            return false;
    }
    for (size_t i = 0; i < outputs->count; i++) {
        struct cache *cache = outputs->ports[i].cache;

        if (!cache)
            continue;
        outputs->buffers[i] = cache->next;
        cache->next = cache->given;
        cache->given = outputs->buffers[i];
    }
    return im_litert_check(model->api->RunCompiledModel(model->slots->compiled, signature->index,
                                                        inputs->count, inputs->buffers,
                                                        outputs->count, outputs->buffers),
                           "run the model", err);
}

/* The smallest that takes all `count` tokens, else the largest. Padding is written to the cache
 * too, and one that would pass its end moves the whole update back over earlier tokens. */
static struct signature *choose_signature(struct im_litert_decoder *decoder, int64_t count,
                                          int64_t room) {
    struct signature *best = &decoder->decode;

    for (size_t i = 0; i < decoder->prefill_count; i++) {
        struct signature *one = &decoder->prefills[i];

        if (one->tokens <= room &&
            (best->tokens < count ? one->tokens > best->tokens
                                  : one->tokens >= count && one->tokens < best->tokens))
            best = one;
    }
    return best;
}

static bool call_profiled(struct im_litert_model *model, struct signature *signature,
                          const struct im_tokens *tokens, struct im_error *err) {
    int64_t start_ns = im_clock_ns();

    if (!call(model, signature, tokens, err))
        return false;
    if (!tokens->timed)
        return im_litert_restart_profiler(model, err);
    if (!model->lite.profiled_signature)
        model->lite.profiled_signature = signature->name;
    if (model->lite.profiled_signature == signature->name)
        return im_litert_check(
            model->api->GetNumProfilerEvents(model->profiler, &model->decoder->own_events),
            "give its profile", err);
    signature->other_ns += im_clock_ns() - start_ns;
    return true;
}

int im_litert_own_event_count(const struct im_litert_model *model, int count) {
    return model->decoder->own_events < count ? model->decoder->own_events : count;
}

void im_litert_add_other_calls(struct im_litert_model *model) {
    struct im_litert_decoder *decoder = model->decoder;

    for (size_t i = 0; i <= decoder->prefill_count; i++) {
        struct signature *one =
            i < decoder->prefill_count ? &decoder->prefills[i] : &decoder->decode;

        if (one->other_ns)
            im_lite_events_add_call(&model->lite, one->name, one->other_ns / IM_NS_PER_US);
        one->other_ns = 0;
    }
}

static bool feed(struct im_model *base, const struct im_tokens *tokens, struct im_error *err) {
    struct im_litert_model *model = (struct im_litert_model *)base;
    struct im_tokens part = *tokens;

    for (int64_t left = (int64_t)tokens->count; left > 0;) {
        int64_t wanted = left > 1 ? left - 1 : 1;
        struct signature *signature =
            choose_signature(model->decoder, wanted, base->decoder.context - part.position);
        int64_t count = signature->tokens < wanted ? signature->tokens : wanted;

        part.count = (size_t)count;
        if (!(model->profiler ? call_profiled(model, signature, &part, err)
                              : call(model, signature, &part, err)))
            return false;
        part.ids += count;
        part.position += count;
        left -= count;
    }
    return true;
}

/* The mask hides what lies past a token's position. */
// NOLINTNEXTLINE(readability-non-const-parameter): a hook
static bool reset(struct im_model *base, int64_t *keep, struct im_error *err) {
    (void)base, (void)keep, (void)err;
    return true;
}

static const float *logits(struct im_model *base, struct im_error *err) {
    const struct im_litert_model *model = (struct im_litert_model *)base;
    struct im_litert_decoder *decoder = model->decoder;
    void *buffer = decoder->decode.outputs.buffers[decoder->logits], *bytes;
    enum im_dtype type = decoder->decode.outputs.ports[decoder->logits].own.type;
    size_t size;

    if (!im_litert_lock(model->api, buffer, IM_LITERT_LOCK_READ, &bytes, &size, err))
        return NULL;
    /* An accelerator's buffer is within reach only while it is locked. */
    if (model->hardware != IM_LITERT_CPU) {
        im_buf_truncate(&decoder->copied, 0);
        im_buf_append(&decoder->copied, bytes, size);
        bytes = decoder->copied.data;
    }
    return im_litert_unlock(model->api, buffer, err)
               ? im_decoder_last_logits(base, type, bytes, size, &decoder->converted, err)
               : NULL;
}

const struct im_decoder_hooks im_litert_decoder_hooks = {
    .reset = reset,
    .feed = feed,
    .logits = logits,
};
