#include "runner/backend/decoder_inputs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What a mask adds to a hidden score. It leaves room, so that the sum stays finite in float16. */
#define HIDDEN_SCORE (-45824.0F)
enum { HIDDEN_SCORE_FLOAT16 = 0xF998, BUFFER_ALIGNMENT = 64 };

static void store(enum im_dtype type, void *bytes, size_t index, int64_t value) {
    if (type == IM_DTYPE_INT64)
        ((int64_t *)bytes)[index] = value;
    else if (type == IM_DTYPE_INT32)
        ((int32_t *)bytes)[index] = (int32_t)value;
    else if (type == IM_DTYPE_FLOAT32)
        ((float *)bytes)[index] = (float)value;
    else
        ((uint8_t *)bytes)[index] = (uint8_t)value;
}

static void fill_causal_mask(const struct im_port *port, int64_t position, void *bytes) {
    size_t places = (size_t)port->shape.dims[port->shape.rank - 1];
    size_t rows = (size_t)im_shape_elements(&port->shape) / places;

    for (size_t row = 0, at = 0; row < rows; row++) {
        for (size_t place = 0; place < places; place++, at++) {
            bool seen = place <= (size_t)position + row;

            if (port->type == IM_DTYPE_FLOAT32)
                ((float *)bytes)[at] = seen ? 0 : HIDDEN_SCORE;
            else if (port->type == IM_DTYPE_FLOAT16)
                ((uint16_t *)bytes)[at] = seen ? 0 : HIDDEN_SCORE_FLOAT16;
            else
                ((uint8_t *)bytes)[at] = seen;
        }
    }
}

static int64_t element(enum im_decoder_role role, const struct im_tokens *tokens, size_t index) {
    enum { SPAN_START, SPAN_END, SPAN_END_AGAIN };

    switch (role) {
    case IM_ROLE_TOKENS:
        return index < tokens->count ? tokens->ids[index] : 0;
    case IM_ROLE_POSITIONS:
        return tokens->position + (int64_t)index;
    case IM_ROLE_PADDING_MASK:
    case IM_ROLE_LOGIT_ROWS:
        return 1;
    case IM_ROLE_CACHE_BRANCH:
        return tokens->position > 0;
    case IM_ROLE_CACHE_SPAN:
        if (index > SPAN_END_AGAIN)
            return 0;
        return tokens->position + (index == SPAN_START ? 0 : (int64_t)tokens->count);
    default:
        return 0;
    }
}

void im_decoder_fill(enum im_decoder_role role, const struct im_port *port,
                     const struct im_tokens *tokens, void *bytes) {
    size_t count = (size_t)im_shape_elements(&port->shape);

    if (role == IM_ROLE_CAUSAL_MASK) {
        fill_causal_mask(port, tokens->position, bytes);
        return;
    }
    for (size_t i = 0; i < count; i++)
        store(port->type, bytes, i, element(role, tokens, i));
}

/* Moved into place, a float16's bits are a float32 that is 2^112 times too small. */
static float widen(enum im_dtype type, uint16_t half) {
    enum { SIGN = 0x8000, EXPONENT = 0x7C00, WIDE_EXPONENT = 0x7F800000 };
    uint32_t bits = (uint32_t)half << 16;
    float value;

    if (type == IM_DTYPE_FLOAT16)
        bits = (uint32_t)(half & SIGN) << 16 | (uint32_t)(half & ~SIGN) << 13 |
               ((half & EXPONENT) == EXPONENT ? WIDE_EXPONENT : 0);
    memcpy(&value, &bits, sizeof value);
    return type == IM_DTYPE_FLOAT16 ? value * 0x1p112F : value;
}

const float *im_decoder_last_logits(const struct im_model *model, enum im_dtype type,
                                    const void *bytes, size_t size, struct im_buf *converted,
                                    struct im_error *err) {
    size_t count = (size_t)model->decoder.vocabulary, row_bytes = count * im_dtype_bits(type) / 8;

    if (!im_decoder_reads_logits(type) || size == 0 || size % row_bytes != 0) {
        im_error_set(err, IM_ERR_RUNTIME,
                     "the model's logits are not rows of %zu numbers, one for each token of its "
                     "vocabulary\nCheck vocab_size in the configuration beside the model.",
                     count);
        return NULL;
    }
    const void *row = (const uint8_t *)bytes + size - row_bytes;

    if (type == IM_DTYPE_FLOAT32)
        return row;
    im_buf_truncate(converted, 0);
    float *values = (float *)im_buf_grow(converted, count * sizeof *values);

    for (size_t i = 0; i < count; i++)
        values[i] = widen(type, ((const uint16_t *)row)[i]);
    return values;
}

static void set_tokens(const struct im_decoder_input *input, struct im_decoder_tensor *tensor,
                       int64_t count) {
    if (input->token_axis >= 0)
        tensor->port.shape.dims[input->token_axis] = count;
}

static bool parse_input(const struct im_field *trait, struct im_decoder_input *input,
                        struct im_error *err) {
    struct im_port *port = &input->given.port;
    char type[32], shape[256];
    int length = 0;

    if (sscanf(trait->value, "%31s %255s %n", type, shape, &length) != 2 ||
        !im_shape_parse(shape, &port->shape))
        return im_fail(err, IM_ERR_USAGE, "'%s' is not a type and a shape", trait->value);
    port->name = im_duplicate(trait->key + strlen(IM_DECODER_INPUT_TRAIT));
    port->type = im_dtype_from_name(type);
    input->role = im_decoder_role_of(port->name);
    input->token_axis = -1;
    for (int axis = 0; axis < port->shape.rank; axis++)
        input->token_axis = port->shape.dims[axis] < 0 ? axis : input->token_axis;
    input->next.port = *port;
    input->next.port.name = input->role ? NULL : im_duplicate(trait->value + length);
    return true;
}

/* The CPU's memory is touched now, so that no timed call pays for that. */
static bool allocate(struct im_model *model, struct im_cache_place place,
                     struct im_decoder_tensor *tensor, struct im_error *err) {
    int64_t size = im_port_bytes(&tensor->port);

    if (size > 0 && tensor->on_device && place.allocate)
        return place.allocate(model, (size_t)size, &tensor->bytes, err);
    if (size <= 0 || posix_memalign(&tensor->bytes, BUFFER_ALIGNMENT, (size_t)size) != 0)
        return im_fail(err, IM_ERR_RUNTIME,
                       "there is not enough memory for '%s'\nAsk for fewer tokens.",
                       tensor->port.name);
    memset(tensor->bytes, 0, (size_t)size);
    return true;
}

/* A recurrent state stays with the CPU, where we can zero it. */
static bool create_input(const struct im_decoder_inputs *inputs, struct im_model *model,
                         struct im_cache_place place, struct im_decoder_input *input,
                         struct im_error *err) {
    set_tokens(input, &input->given, inputs->context);
    set_tokens(input, &input->next, inputs->context);
    input->given.on_device = input->next.on_device =
        place.allocate && !input->role && input->token_axis >= 0;
    if (!allocate(model, place, &input->given, err))
        return false;
    input->next.bytes = input->given.bytes;
    return input->role || inputs->shared || allocate(model, place, &input->next, err);
}

bool im_decoder_inputs_create(struct im_decoder_inputs *inputs, struct im_model *model,
                              const struct im_load_request *load, struct im_cache_place place,
                              struct im_error *err) {
    const struct im_decoder_request *request = &load->decoder;
    enum im_dtype cache_type = IM_DTYPE_UNKNOWN;
    size_t trait_count = 0;

    for (struct im_field trait = {0}; im_fields_next(&request->traits, &trait);)
        trait_count++;
    *inputs = (struct im_decoder_inputs){
        .items = im_allocate(trait_count, sizeof *inputs->items),
        .shared = place.may_share && im_fields_get(&request->traits, "shared_cache"),
        .can_forget = !im_fields_get(&request->traits, "state_elements"),
        .context = request->context,
        .lists_calls = load->profile,
    };
    model->decoder.vocabulary = request->vocabulary;
    for (struct im_field trait = {0}; im_fields_next(&request->traits, &trait);) {
        if (!im_starts_with(trait.key, IM_DECODER_INPUT_TRAIT))
            continue;
        struct im_decoder_input *input = &inputs->items[inputs->count++];

        if (!parse_input(&trait, input, err) || !create_input(inputs, model, place, input, err))
            return false;
        inputs->has_cache_branch |= input->role == IM_ROLE_CACHE_BRANCH;
        if (input->role)
            continue;
        model->decoder.cache_bytes += im_port_bytes(&input->given.port);
        inputs->can_forget &= input->token_axis >= 0 && (inputs->shared || !input->given.on_device);
        if (input->token_axis >= 0)
            cache_type = input->given.port.type;
    }
    if (inputs->count == 0 || request->vocabulary <= 0)
        return im_fail(err, IM_ERR_RUNTIME,
                       "this runtime cannot generate with a model of this form\n"
                       "Leave --runtime out, or time one call with --workload infer.");
    im_model_effective(model, "cache_type", im_dtype_short_name(cache_type));
    if (cache_type)
        im_model_effective(model, "cache_update", inputs->shared ? "in place" : "copied");
    im_model_effective(model, "prompt_logits", im_fields_get(&request->traits, "prompt_logits"));
    return true;
}

/* A cache that grows has no gaps, so each head's tokens move up to those of the one before. */
static void shorten(const struct im_decoder_input *cache, size_t held, size_t keep) {
    const struct im_shape *shape = &cache->given.port.shape;
    size_t heads = 1, token_bytes = im_dtype_bits(cache->given.port.type) / 8;
    uint8_t *bytes = cache->given.bytes;

    for (int axis = 0; axis < shape->rank; axis++) {
        if (axis != cache->token_axis)
            *(axis < cache->token_axis ? &heads : &token_bytes) *= (size_t)shape->dims[axis];
    }
    for (size_t head = 1; head < heads; head++)
        memmove(bytes + head * keep * token_bytes, bytes + head * held * token_bytes,
                keep * token_bytes);
}

void im_decoder_inputs_reset(struct im_decoder_inputs *inputs, int64_t *keep) {
    if (!inputs->can_forget)
        *keep = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        const struct im_decoder_input *input = &inputs->items[i];

        if (input->role || inputs->shared)
            continue;
        if (input->token_axis < 0)
            memset(input->given.bytes, 0, (size_t)im_port_bytes(&input->given.port));
        else if (*keep > 0)
            shorten(input, (size_t)inputs->held, (size_t)*keep);
    }
    inputs->held = *keep;
}

static void prepare_call(struct im_decoder_inputs *inputs, const struct im_tokens *tokens) {
    int64_t count = (int64_t)tokens->count, total = tokens->position + count;

    for (size_t i = 0; i < inputs->count; i++) {
        struct im_decoder_input *input = &inputs->items[i];

        if (input->role) {
            set_tokens(input, &input->given, input->role == IM_ROLE_PADDING_MASK ? total : count);
            im_decoder_fill(input->role, &input->given.port, tokens, input->given.bytes);
        } else if (!inputs->shared) {
            set_tokens(input, &input->given, tokens->position);
            set_tokens(input, &input->next, total);
        }
    }
}

static void swap_caches(struct im_decoder_inputs *inputs) {
    for (size_t i = 0; i < inputs->count; i++) {
        struct im_decoder_input *input = &inputs->items[i];
        void *written = input->next.bytes;

        input->next.bytes = input->given.bytes;
        input->given.bytes = written;
    }
}

static uint8_t mark_call(const struct im_tokens *tokens, int64_t held) {
    if (!tokens->timed)
        return IM_CALL_UNTIMED;
    return held < tokens->position + (int64_t)tokens->count ? IM_CALL_CONTINUED : IM_CALL_LAST;
}

bool im_decoder_inputs_feed(struct im_decoder_inputs *inputs, struct im_model *model,
                            const struct im_tokens *tokens,
                            bool (*call)(struct im_model *model, struct im_error *err),
                            struct im_error *err) {
    /* The branch with a cache was traced on one token, and may lack the causal mask. */
    bool one_by_one = inputs->has_cache_branch && tokens->position > 0;
    struct im_tokens part = *tokens;

    part.count = one_by_one ? 1 : tokens->count;
    for (; part.ids < tokens->ids + tokens->count; part.ids += part.count) {
        prepare_call(inputs, &part);
        if (!call(model, err))
            return false;
        swap_caches(inputs);
        inputs->held = part.position += (int64_t)part.count;
        if (inputs->lists_calls)
            *im_buf_grow(&inputs->calls, 1) = mark_call(tokens, inputs->held);
    }
    return true;
}
