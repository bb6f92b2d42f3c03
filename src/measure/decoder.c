#include "measure/decoder.h"

#include <math.h>
#include <string.h>

#include "graph/product_weights.h"
#include "measure/load.h"
#include "protocol/fields.h"

void im_worker_ask_for_decoder(const struct im_generation *generation, struct im_buf *fields) {
    const struct im_decoder *decoder = generation->decoder;

    im_fields_add_int(fields, "prompt_tokens", generation->prompt_tokens);
    im_fields_add_int(fields, "new_tokens", generation->new_tokens);
    im_fields_add_int(fields, "depth", generation->depth);
    im_fields_add(fields, "phase", im_phase_names[generation->phase]);
    im_fields_add_int(fields, "vocabulary", decoder->vocabulary);
    for (size_t i = 0; i < decoder->trait_count; i++) {
        g_autofree char *pair =
            g_strconcat(decoder->traits[i].name, "=", decoder->traits[i].value, NULL);

        im_fields_add(fields, "trait", pair);
    }
}

/* Attention reads all of a cache of fixed size, and of any other what it holds. */
static double count_token_bytes(const struct im_case *subject, const struct im_result *result) {
    int64_t weight_bytes = im_graph_product_weight_bytes(subject->graph);
    double share = json_object_get(result->effective, "cache_length")
                       ? 1
                       : (double)im_generation_mean_depth(subject->generation) /
                             (double)im_generation_length(subject->generation);

    return weight_bytes > 0 ? round((double)weight_bytes + share * result->figures.kv_cache_bytes)
                            : NAN;
}

static void record(const struct im_worker *worker, const struct im_buf *answer) {
    const char *path = worker->subject->settings->tokens;
    const struct im_generation *generation = worker->subject->generation;
    struct im_result *result = worker->result;
    int64_t cache_bytes = im_fields_get_int(answer, "cache_bytes", 0);

    result->generation.vocabulary = worker->vocabulary;
    result->figures.kv_cache_bytes = cache_bytes > 0 ? (double)cache_bytes : NAN;
    result->figures.token_bytes = count_token_bytes(worker->subject, result);
    *IM_LIST_ADD(&result->inputs, result->arena) = (struct im_tensor_info){
        .name = "tokens",
        .type = im_dtype_name(IM_DTYPE_INT32),
        .shape = {.rank = 2, .dims = {1, generation->depth + generation->prompt_tokens}},
        .source = path ? im_arena_strdup(result->arena, path)
                       : im_arena_printf(result->arena, "random 0..%jd",
                                         (intmax_t)worker->vocabulary - 1)};
}

bool im_worker_send_prompt(struct im_worker *worker, const struct im_buf *answer,
                           struct im_error *err) {
    const struct im_case *subject = worker->subject;
    IM_AUTO_BUF fields = {0};
    IM_AUTO_REPLY reply = {0};

    worker->vocabulary = CLAMP(im_fields_get_int(answer, "vocabulary", 1), 1, INT32_MAX);
    if (worker->records)
        record(worker, answer);
    g_autoptr(GBytes) prompt =
        im_generation_prompt(subject->generation, subject->settings, worker->vocabulary, err);
    g_autofree char *path = prompt ? im_target_place_bytes(worker->target, prompt, err) : NULL;

    im_fields_add(&fields, "path", path);
    return path && im_worker_request(worker, IM_MSG_PROMPT, &fields, im_worker_patience_ns(worker),
                                     &reply, err);
}

void im_worker_read_tokens(struct im_worker *worker, const struct im_reply *reply,
                           struct im_round *round) {
    struct im_result *result = worker->result;
    size_t count = round->count * round->tokens_each;
    int64_t id;

    round->token_ns = g_new(int64_t, count);
    for (size_t i = 0; i < count; i++)
        round->token_ns[i] =
            (int64_t)im_read_le(reply->data.data + i * IM_TOKEN_TIME_BYTES, IM_TOKEN_TIME_BYTES);
    if (result->generation.tokens.count)
        return;
    for (struct im_field field = {0}; im_fields_next(&reply->fields, &field);) {
        if (strcmp(field.key, "token") == 0 && im_parse_int(field.value, &id))
            *IM_LIST_ADD(&result->generation.tokens, result->arena) = id;
    }
}

int64_t im_worker_vocabulary(const struct im_worker *worker) {
    return worker->vocabulary;
}

bool im_worker_logits(struct im_worker *worker, bool reset, const int32_t *tokens, size_t count,
                      float *logits, struct im_error *err) {
    IM_AUTO_BUF fields = {0};
    IM_AUTO_REPLY reply = {0};

    im_fields_add(&fields, "reset", reset ? "1" : NULL);
    for (size_t i = 0; i < count; i++)
        im_fields_add_int(&fields, "token", tokens[i]);
    if (!im_worker_request(worker, IM_MSG_LOGITS, &fields, im_worker_patience_ns(worker), &reply,
                           err))
        return im_context(err, "running %s on %s", worker->subject->model,
                          worker->result->runtime.name);
    if (reply.data.size != (size_t)worker->vocabulary * sizeof *logits)
        return im_fail(err, IM_ERR_TARGET, "the runner sent logits that are not whole");
    memcpy(logits, reply.data.data, reply.data.size);
    return true;
}
