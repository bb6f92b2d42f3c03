#include "compare/divergence.h"

#include <string.h>

#include "measure/decoder.h"
#include "protocol/clock.h"
#include "stats/divergence.h"
#include "util/log.h"

/* Tokens are read in windows, each from an empty cache. A window's first fifth is fed as a prompt
 * and the rest one at a time, so that both phases are checked. That gives 128 logits. */
enum { WINDOW_TOKENS = 158, PROMPT_PART = 5 };

struct window {
    int32_t tokens[WINDOW_TOKENS];
    size_t count;
    float *logits; /* the baseline's: after the prompt, and after each later token */
};

struct sum {
    double kl, max_abs_diff;
    int64_t positions, agreeing, baseline_nan, candidate_nan;
    bool nan_differs;
    const char *reason; /* why it takes no further part */
};

struct check {
    struct im_target *target;
    struct im_side *sides;
    struct sum *sums; /* by side */
    size_t count, vocabulary;
    struct window window;
    struct im_arena *arena;
};

/* A side's model, loaded with room for one window. */
struct reader {
    struct im_generation generation;
    struct im_case subject; /* a shallow copy */
    struct im_result *unused;
    struct im_worker *worker;
};

static void close_reader(struct reader *reader) {
    im_worker_stop(reader->worker);
    im_result_free(reader->unused);
}

#define AUTO_READER __attribute__((cleanup(close_reader))) struct reader

static bool open_reader(struct reader *reader, const struct check *check,
                        const struct im_side *side, struct im_error *err) {
    reader->generation = (struct im_generation){.decoder = side->subject->generation->decoder,
                                                .prompt_tokens = (int64_t)check->window.count,
                                                .new_tokens = 1};
    reader->subject = *side->subject;
    reader->subject.generation = &reader->generation;
    reader->subject.shared = NULL;
    reader->unused = im_case_start_result(&reader->subject);
    reader->worker =
        im_worker_start(check->target, &reader->subject, IM_WORKER_PLAIN, reader->unused, err);
    if (reader->worker && (size_t)im_worker_vocabulary(reader->worker) != check->vocabulary)
        return im_fail(err, IM_ERR_RUNTIME, "the size of the vocabulary changed between loads");
    return reader->worker != NULL;
}

static size_t prompt_of(const struct window *window) {
    return MAX(window->count / PROMPT_PART, 1);
}

static size_t positions_of(const struct window *window) {
    return window->count - prompt_of(window) + 1;
}

static bool read_position(struct reader *reader, const struct window *window, size_t position,
                          float *logits, struct im_error *err) {
    size_t prompt = prompt_of(window);

    return position == 0
               ? im_worker_logits(reader->worker, true, window->tokens, prompt, logits, err)
               : im_worker_logits(reader->worker, false, &window->tokens[prompt + position - 1], 1,
                                  logits, err);
}

/* Greedy text soon repeats itself, and any two models agree on a repetition. So it is sampled. */
static int32_t draw(const struct check *check, const float *logits, GRand *random) {
    return (int32_t)im_stats_sample(logits, check->vocabulary, g_rand_double(random));
}

static bool write_prompt(struct check *check, struct reader *reader, GRand *random,
                         struct im_error *err) {
    struct window *window = &check->window;

    window->tokens[0] = g_rand_int_range(random, 0, (gint32)check->vocabulary);
    for (size_t i = 1; i < prompt_of(window); i++) {
        if (!im_worker_logits(reader->worker, i == 1, &window->tokens[i - 1], 1, window->logits,
                              err))
            return false;
        window->tokens[i] = draw(check, window->logits, random);
    }
    return true;
}

/* With `random`, the baseline also writes the window's tokens. */
static bool run_baseline(struct check *check, GRand *random, struct im_error *err) {
    struct window *window = &check->window;
    AUTO_READER reader = {0};

    if (!open_reader(&reader, check, check->sides, err) ||
        (random && !write_prompt(check, &reader, random, err)))
        return false;
    for (size_t position = 0; position < positions_of(window); position++) {
        float *logits = window->logits + position * check->vocabulary;

        if (!read_position(&reader, window, position, logits, err))
            return false;
        if (random && position + 1 < positions_of(window))
            window->tokens[prompt_of(window) + position] = draw(check, logits, random);
    }
    return true;
}

/* Minus infinity is how a model rules a token out. */
static int64_t count_nan(const float *logits, size_t count) {
    size_t broken = 0, ruled_out = 0;

    for (size_t i = 0; i < count; i++) {
        broken += !(logits[i] < INFINITY);
        ruled_out += logits[i] == -INFINITY;
    }
    return (int64_t)(ruled_out == count ? count : broken);
}

static void add_position(struct sum *sum, const float *before, const float *after, size_t count) {
    int64_t baseline_nan = count_nan(before, count), candidate_nan = count_nan(after, count);

    sum->baseline_nan += baseline_nan;
    sum->candidate_nan += candidate_nan;
    sum->nan_differs |= baseline_nan != candidate_nan;
    if (baseline_nan || candidate_nan)
        return;
    sum->positions++;
    sum->kl += im_stats_kl_divergence(before, after, count);
    sum->agreeing += im_stats_top(before, count) == im_stats_top(after, count);
    for (size_t i = 0; i < count; i++) {
        if (before[i] != after[i])
            sum->max_abs_diff =
                fmax(sum->max_abs_diff, fmin(fabs((double)before[i] - after[i]), G_MAXFLOAT));
    }
}

static bool run_candidate(struct check *check, size_t index, struct im_error *err) {
    const struct window *window = &check->window;
    g_autofree float *logits = g_new(float, check->vocabulary);
    AUTO_READER reader = {0};

    if (!open_reader(&reader, check, &check->sides[index], err))
        return false;
    for (size_t position = 0; position < positions_of(window); position++) {
        if (!read_position(&reader, window, position, logits, err))
            return false;
        add_position(&check->sums[index], window->logits + position * check->vocabulary, logits,
                     check->vocabulary);
    }
    return true;
}

static void stop_all(const struct check *check, const char *reason) {
    for (size_t i = 1; i < check->count; i++)
        check->sums[i].reason = check->sums[i].reason ? check->sums[i].reason : reason;
}

static bool any_is_open(const struct check *check) {
    for (size_t i = 1; i < check->count; i++) {
        if (!check->sums[i].reason)
            return true;
    }
    return false;
}

/* A side that fails on these tokens has failed. */
static void run_window(struct check *check, GRand *random) {
    for (size_t i = 0; i < check->count; i++) {
        struct im_error err = {0};

        if (check->sums[i].reason ||
            (i == 0 ? run_baseline(check, random, &err) : run_candidate(check, i, &err)))
            continue;
        if (err.kind == IM_ERR_INTERRUPTED) {
            stop_all(check, "the check was interrupted");
            return;
        }
        im_result_fail(check->sides[i].result, &err);
        if (i == 0)
            stop_all(check, "the baseline failed");
        else
            check->sums[i].reason = "the candidate failed";
    }
}

static const char *find_obstacle(const struct check *check, const struct im_side *side) {
    const struct im_result *baseline = check->sides->result;

    if (!check->target || baseline->error || side->result->error || side->result->rounds->len == 0)
        return "the two sides were not both measured";
    if (!side->subject->generation)
        return "only the baseline generates tokens";
    if (side->result->generation.vocabulary != baseline->generation.vocabulary)
        return im_arena_printf(
            check->arena, "the vocabularies differ, with %jd tokens against the baseline's %jd",
            (intmax_t)side->result->generation.vocabulary,
            (intmax_t)baseline->generation.vocabulary);
    return NULL;
}

/* A load has room for one new token too. */
static size_t choose_window(const struct check *check) {
    int64_t tokens = WINDOW_TOKENS;

    for (size_t i = 0; i < check->count; i++) {
        int64_t context =
            check->sums[i].reason ? 0 : check->sides[i].subject->generation->decoder->context;

        tokens = context > 1 ? MIN(tokens, context - 1) : tokens;
    }
    return (size_t)tokens;
}

static void run_windows(struct check *check, int64_t end_ns) {
    const struct im_case *baseline = check->sides->subject;
    const int32_t *given = baseline->generation->tokens;
    size_t longest = choose_window(check);
    size_t total = given ? baseline->generation->token_count : longest;
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)MAX(baseline->settings->seed, 0));
    g_autofree float *logits = g_new(float, longest * check->vocabulary);

    check->window.logits = logits;
    for (size_t done = 0; done < total && any_is_open(check); done += check->window.count) {
        if (done > 0 && im_clock_ns() > end_ns) {
            stop_all(check, im_arena_printf(check->arena,
                                            "only %zu of %zu tokens were read within the budget",
                                            done, total));
            break;
        }
        im_log_progress((double)done / (double)total, "Checking outputs: %zu of %zu tokens", done,
                        total);
        check->window.count = MIN(longest, total - done);
        if (given)
            memcpy(check->window.tokens, given + done, check->window.count * sizeof *given);
        run_window(check, given ? NULL : random);
    }
    check->window.logits = NULL;
}

static struct im_agreement *agreement_of(const struct sum *sum, struct im_arena *arena) {
    struct im_agreement *agreement = im_agreement_new(arena);

    agreement->reason = !sum->reason && sum->baseline_nan
                            ? "the baseline's logits are not all finite"
                            : sum->reason;
    agreement->nan_differs = sum->nan_differs;
    if (sum->positions || sum->baseline_nan || sum->candidate_nan) {
        agreement->figures.baseline_nan = sum->baseline_nan;
        agreement->figures.candidate_nan = sum->candidate_nan;
    }
    if (sum->positions == 0)
        return agreement;
    agreement->samples = sum->positions;
    agreement->agreeing_samples = sum->agreeing;
    agreement->kl_divergence = sum->kl / (double)sum->positions;
    agreement->figures.top1_agreement = (double)sum->agreeing / (double)sum->positions;
    agreement->figures.max_abs_diff = sum->max_abs_diff;
    return agreement;
}

void im_divergence_check(struct im_target *target, struct im_side *sides, size_t count,
                         int64_t end_ns, struct im_comparison *comparison) {
    g_autofree struct sum *sums = g_new0(struct sum, count);
    struct check check = {.target = target,
                          .sides = sides,
                          .sums = sums,
                          .count = count,
                          .vocabulary = (size_t)sides->result->generation.vocabulary,
                          .arena = comparison->arena};

    for (size_t i = 1; i < count; i++)
        sums[i].reason = find_obstacle(&check, &sides[i]);
    if (any_is_open(&check))
        run_windows(&check, end_ns);
    for (size_t i = 1; i < count; i++)
        sides[i].agreement = agreement_of(&sums[i], comparison->arena);
}
