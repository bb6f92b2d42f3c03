#include "runner/worker/generator.h"

#include <stdio.h>
#include <string.h>

#include "protocol/clock.h"
#include "runner/backend/support.h"

struct im_generator {
    const struct im_decoder_hooks *hooks;
    struct im_model *model;
    struct im_generator_plan plan;
    /* The depth's, the prompt's, then the new ones. The cache holds the first `held`. */
    int32_t *tokens;
    int64_t held;
    bool has_prompt;
    const float *logits;  /* after those held */
    float *prompt_logits; /* NULL until the prompt has been fed */
    struct im_buf times;  /* as in RUN's DATA */
    size_t most_time_bytes;
};

static int64_t prompt_end(const struct im_generator *generator) {
    return generator->plan.depth + generator->plan.prompt_tokens;
}

/* The last new token is chosen, and never fed. */
static int64_t most_held(const struct im_generator *generator) {
    return prompt_end(generator) + generator->plan.new_tokens - 1;
}

static size_t logits_bytes(const struct im_generator *generator) {
    return (size_t)generator->model->decoder.vocabulary * sizeof(float);
}

struct im_generator *im_generator_new(const struct im_backend *backend, struct im_model *model,
                                      const struct im_generator_plan *plan, struct im_error *err) {
    int64_t total = plan->depth + plan->prompt_tokens + plan->new_tokens;

    if (!backend->decoder || model->decoder.vocabulary <= 0) {
        im_error_set(err, IM_ERR_RUNTIME,
                     "%s cannot generate with this model\nUse the runtime of its format, or time "
                     "one call with --workload infer.",
                     backend->title);
        return NULL;
    }
    if (model->decoder.context && total > model->decoder.context) {
        im_error_set(err, IM_ERR_USAGE,
                     "%lld tokens are beyond the context of %lld\nLower --prompt-tokens, "
                     "--new-tokens or --depth.",
                     (long long)total, (long long)model->decoder.context);
        return NULL;
    }
    struct im_generator *generator = im_allocate(1, sizeof *generator);

    *generator = (struct im_generator){.hooks = backend->decoder,
                                       .model = model,
                                       .plan = *plan,
                                       .tokens = im_allocate((size_t)total, sizeof(int32_t))};
    return generator;
}

static bool put_token(struct im_generator *generator, int64_t position, int64_t id,
                      struct im_error *err) {
    int64_t vocabulary = generator->model->decoder.vocabulary;

    if (id < 0 || id >= vocabulary)
        return im_fail(err, IM_ERR_USAGE, "token %lld is outside the vocabulary of %lld",
                       (long long)id, (long long)vocabulary);
    generator->tokens[position] = (int32_t)id;
    return true;
}

bool im_generator_read_prompt(struct im_generator *generator, const char *path,
                              struct im_error *err) {
    FILE *file = fopen(path, "rbe");
    uint8_t bytes[sizeof(int32_t)];
    bool ok = file != NULL || im_fail(err, IM_ERR_TARGET, "cannot read the prompt in %s", path);

    for (int64_t i = 0; ok && i < prompt_end(generator); i++)
        ok = fread(bytes, sizeof bytes, 1, file) == 1
                 ? put_token(generator, i, (int64_t)im_read_le(bytes, sizeof bytes), err)
                 : im_fail(err, IM_ERR_TARGET, "the prompt in %s is cut short", path);
    if (file)
        fclose(file);
    generator->held = 0;
    return generator->has_prompt = ok;
}

static bool reset(struct im_generator *generator, int64_t keep, struct im_error *err) {
    generator->held = keep < generator->held ? keep : generator->held;
    return generator->hooks->reset(generator->model, &generator->held, err);
}

/* Feeds the tokens up to `end`, and reads the logits that follow them. */
static bool advance(struct im_generator *generator, int64_t end, bool timed, struct im_error *err) {
    const struct im_tokens tokens = {.ids = generator->tokens + generator->held,
                                     .count = (size_t)(end - generator->held),
                                     .position = generator->held,
                                     .timed = timed};

    generator->held = end;
    generator->logits = generator->hooks->feed(generator->model, &tokens, err)
                            ? generator->hooks->logits(generator->model, err)
                            : NULL;
    return generator->logits != NULL;
}

/* Of equal logits the first wins, as in the makers' libraries. */
static void choose_next(struct im_generator *generator) {
    const float *logits = generator->logits;
    int32_t vocabulary = (int32_t)generator->model->decoder.vocabulary, best = 0;
    float highest = logits[0];

    for (int32_t id = 1; id < vocabulary; id++) {
        /* The hint keeps this a branch, which is quicker than a chain of conditional moves. */
        if (__builtin_expect(logits[id] > highest, 0)) {
            highest = logits[id];
            best = id;
        }
    }
    generator->tokens[generator->held] = best;
}

/* A runtime that computes the logits of every position needs memory for them all, so the cache is
 * filled in parts that are no longer than the prompt, or than a usual one. */
static bool fill(struct im_generator *generator, int64_t end, struct im_error *err) {
    int64_t part = generator->plan.prompt_tokens > IM_FILL_TOKENS ? generator->plan.prompt_tokens
                                                                  : IM_FILL_TOKENS;

    while (generator->held < end) {
        if (!advance(generator, generator->held + part < end ? generator->held + part : end, false,
                     err))
            return false;
    }
    return true;
}

static bool rewind_to_prompt(struct im_generator *generator, struct im_error *err) {
    if (!generator->has_prompt)
        return im_fail(err, IM_ERR_TARGET, "the worker has no prompt");
    return reset(generator, generator->plan.depth, err) &&
           fill(generator, generator->plan.depth, err);
}

bool im_generator_prepare(struct im_generator *generator, struct im_error *err) {
    const struct im_generator_plan *plan = &generator->plan;
    struct im_buf *times = &generator->times;

    if (plan->phase == IM_PHASE_DECODE && generator->held >= prompt_end(generator) &&
        generator->held < most_held(generator))
        return true;
    if (plan->phase == IM_PHASE_BOTH) {
        size_t size = (size_t)plan->new_tokens * IM_TOKEN_TIME_BYTES;

        memset(im_buf_grow(times, size), 0, size);
        if (times->size > generator->most_time_bytes)
            generator->most_time_bytes = times->size;
    }
    if (!rewind_to_prompt(generator, err))
        return false;
    return plan->phase != IM_PHASE_DECODE || advance(generator, prompt_end(generator), false, err);
}

static void keep_prompt_logits(struct im_generator *generator) {
    generator->prompt_logits = im_allocate(1, logits_bytes(generator));
    memcpy(generator->prompt_logits, generator->logits, logits_bytes(generator));
}

/* A token's time runs from the logits before it to its own, so the times add up to the request. */
static bool time_request(struct im_generator *generator, int64_t *start_ns, int64_t *duration_ns,
                         struct im_error *err) {
    int64_t count = generator->plan.new_tokens;
    uint8_t *times =
        generator->times.data + generator->times.size - (size_t)count * IM_TOKEN_TIME_BYTES;
    int64_t before_ns = *start_ns = im_clock_ns();

    *duration_ns = 0;
    for (int64_t i = 0; i < count; i++) {
        if (i > 0)
            choose_next(generator);
        if (!advance(generator, prompt_end(generator) + i, true, err))
            return false;
        int64_t now_ns = im_clock_ns();

        im_write_le(times + i * IM_TOKEN_TIME_BYTES, (uint64_t)(now_ns - before_ns),
                    IM_TOKEN_TIME_BYTES);
        *duration_ns += now_ns - before_ns;
        if (!generator->prompt_logits) {
            keep_prompt_logits(generator);
            now_ns = im_clock_ns();
        }
        before_ns = now_ns;
    }
    choose_next(generator);
    return true;
}

bool im_generator_time(struct im_generator *generator, int64_t *start_ns, int64_t *duration_ns,
                       struct im_error *err) {
    bool decodes = generator->plan.phase == IM_PHASE_DECODE;

    if (generator->plan.phase == IM_PHASE_BOTH)
        return time_request(generator, start_ns, duration_ns, err);
    if (decodes)
        choose_next(generator);
    *start_ns = im_clock_ns();
    bool ok = advance(generator, decodes ? generator->held + 1 : prompt_end(generator), true, err);

    *duration_ns = im_clock_ns() - *start_ns;
    return ok;
}

void im_generator_start_round(struct im_generator *generator) {
    im_buf_truncate(&generator->times, 0);
}

void im_generator_report(const struct im_generator *generator, struct im_buf *answer,
                         struct im_buf *data) {
    if (generator->times.size == 0)
        return;
    im_buf_append(data, generator->times.data, generator->times.size);
    im_fields_add_int(answer, "tokens_each", generator->plan.new_tokens);
    for (int64_t i = 0; i < generator->plan.new_tokens; i++)
        im_fields_add_int(answer, "token", generator->tokens[prompt_end(generator) + i]);
}

int64_t im_generator_resident_bytes(const struct im_generator *generator) {
    return (int64_t)generator->most_time_bytes;
}

static void add_logits(const struct im_generator *generator, const float *logits,
                       struct im_buf *answer, struct im_buf *data) {
    char name[] = "logits";
    const struct im_port port = {
        .name = name,
        .type = IM_DTYPE_FLOAT32,
        .shape = {.rank = 2, .dims = {1, generator->model->decoder.vocabulary}}};

    im_output_add(&port, logits, logits_bytes(generator), answer, data);
}

bool im_generator_outputs(struct im_generator *generator, struct im_buf *answer,
                          struct im_buf *data, struct im_error *err) {
    if (!generator->prompt_logits) {
        if (!rewind_to_prompt(generator, err) ||
            !advance(generator, prompt_end(generator), false, err))
            return false;
        keep_prompt_logits(generator);
    }
    add_logits(generator, generator->prompt_logits, answer, data);
    return true;
}

bool im_generator_logits(struct im_generator *generator, const struct im_buf *request,
                         struct im_buf *answer, struct im_buf *data, struct im_error *err) {
    if (im_fields_get_int(request, "reset", 0) && !reset(generator, 0, err))
        return false;
    int64_t end = generator->held, id;

    generator->has_prompt = false;
    for (struct im_field field = {0}; im_fields_next(request, &field);) {
        if (strcmp(field.key, "token") != 0)
            continue;
        if (end >= prompt_end(generator) || !im_parse_int(field.value, &id))
            return im_fail(err, IM_ERR_TARGET, "LOGITS takes token ids, up to the prompt's end");
        if (!put_token(generator, end++, id, err))
            return false;
    }
    if (end == generator->held)
        return im_fail(err, IM_ERR_TARGET, "the request has no 'token'");
    if (!advance(generator, end, false, err))
        return false;
    add_logits(generator, generator->logits, answer, data);
    return true;
}
