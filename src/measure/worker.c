#include "measure/worker.h"

#include <math.h>
#include <string.h>

#include "measure/case_inputs.h"
#include "measure/contention.h"
#include "measure/decoder.h"
#include "measure/effective.h"
#include "measure/load.h"
#include "measure/refusal.h"
#include "protocol/clock.h"
#include "protocol/fields.h"
#include "protocol/worker_protocol.h"
#include "util/log.h"

enum { LOG_LIMIT_BYTES = 64 * 1024, PATIENCE_FACTOR = 10 };

#define FIRST_INFERENCE_PATIENCE_NS (120 * IM_NS_PER_S)
#define TOKEN_PATIENCE_NS IM_NS_PER_S
#define SPARE_PATIENCE_NS (30 * IM_NS_PER_S)
#define SIZE_SEARCH_NS (60 * IM_NS_PER_S)
#define LONGEST_PATIENCE_NS (IM_NS_PER_S * 30 * 24 * 3600)

static void keep_log(struct im_result *result, const char *log) {
    const char *earlier = result->log ? result->log : "";
    g_autofree char *shown = g_strdup(log);

    if (!*log)
        return;
    im_log(IM_LOG_DETAIL, "%s", g_strchomp(shown));
    if (strlen(earlier) < LOG_LIMIT_BYTES && !strstr(earlier, log))
        result->log = im_arena_printf(result->arena, "%s%s", earlier, log);
}

static void scrub_error(const struct im_case *subject, struct im_error *err) {
    g_autofree char *shown = im_case_scrub(subject, err->message);

    im_error_set(err, err->kind, "%s", shown);
}

bool im_worker_request(struct im_worker *worker, enum im_message type, const struct im_buf *fields,
                       int64_t patience_ns, struct im_reply *reply, struct im_error *err) {
    int64_t start_ns = im_clock_ns();
    int64_t limit_ns =
        worker->deadline_ns ? MAX(worker->deadline_ns - start_ns, IM_NS_PER_MS) : patience_ns;
    bool answered =
        im_target_ask(worker->target, worker->number, type, fields, limit_ns, reply, err);

    g_autofree char *log = im_case_scrub(worker->subject, im_buf_text(&reply->log));

    keep_log(worker->result, log);
    if (!answered && err->kind == IM_ERR_RUNTIME)
        im_refusal_explain(worker->result->runtime.name, &reply->log, err);
    if (!answered)
        scrub_error(worker->subject, err);
    if (answered || err->kind != IM_ERR_RUNTIME || im_clock_ns() - start_ns < limit_ns)
        return answered;
    if (worker->deadline_ns)
        return im_context(err, "--timeout %g s was reached", worker->subject->settings->timeout_s);
    return im_advise(err, "If it needs longer, allow that with --timeout SECONDS.");
}

void im_worker_close(struct im_worker *worker) {
    IM_AUTO_REPLY reply = {0};
    struct im_error ignored;

    /* If this fails, closing the target still ends the process. */
    if (worker->number)
        im_target_ask(worker->target, worker->number, IM_MSG_CLOSE, NULL, SPARE_PATIENCE_NS, &reply,
                      &ignored);
    worker->number = 0;
}

void im_worker_stop(struct im_worker *worker) {
    if (!worker)
        return;
    im_worker_close(worker);
    g_array_unref(worker->ports);
    g_free(worker);
}

/* Where the pace so far does not tell what a decoder's cache takes to fill. */
static int64_t token_patience_ns(const struct im_worker *worker) {
    const struct im_generation *generation = worker->subject->generation;

    return generation && (worker->pace_ns == 0 || generation->phase != IM_PHASE_BOTH)
               ? im_generation_length(generation) * TOKEN_PATIENCE_NS
               : 0;
}

static int64_t patience_for(const struct im_worker *worker, const struct im_burst *burst) {
    double inferences =
        (double)(burst->iterations + burst->warmup + worker->requests + im_worker_pass(worker) - 1);
    double each_ns = (double)(worker->pace_ns * PATIENCE_FACTOR + burst->period_ns);

    if (worker->pace_ns == 0)
        each_ns += (double)FIRST_INFERENCE_PATIENCE_NS / (double)(worker->requests + 1);
    double patience_ns = (double)burst->time_ns + inferences * each_ns +
                         (double)(worker->pace_ns ? SPARE_PATIENCE_NS : 0) +
                         (double)token_patience_ns(worker);

    return (int64_t)MIN(patience_ns, (double)LONGEST_PATIENCE_NS);
}

static void add_positive(struct im_buf *fields, const char *key, int64_t value) {
    if (value > 0)
        im_fields_add_int(fields, key, value);
}

static bool read_round(const struct im_reply *reply, struct im_round *round, struct im_error *err) {
    size_t tokens_each =
        (size_t)CLAMP(im_fields_get_int(&reply->fields, "tokens_each", 0), 0, IM_MAX_NEW_TOKENS);
    size_t token_bytes = tokens_each * IM_TOKEN_TIME_BYTES;

    *round = (struct im_round){
        .count = reply->data.size / (IM_SAMPLE_BYTES + token_bytes),
        .tokens_each = tokens_each,
        .wall_ns = im_fields_get_int(&reply->fields, "wall_ns", IM_UNKNOWN),
        .cpu_ns = im_fields_get_int(&reply->fields, "cpu_ns", IM_UNKNOWN),
        .missed = im_fields_get_int(&reply->fields, "missed", 0),
    };
    if (round->count == 0 || reply->data.size % (IM_SAMPLE_BYTES + token_bytes) ||
        round->wall_ns < 0)
        return im_fail(err, IM_ERR_TARGET, "the runner sent a round that is not whole");
    round->samples = g_new(struct im_sample, round->count);
    for (size_t i = 0; i < round->count; i++) {
        const uint8_t *bytes = reply->data.data + round->count * token_bytes + i * IM_SAMPLE_BYTES;

        round->samples[i] =
            (struct im_sample){(int64_t)im_read_le(bytes, 8), (int64_t)im_read_le(bytes + 8, 8)};
    }
    return true;
}

/* Threads take their numbers in order, but may read the clock out of order. */
static void sort_by_start(struct im_round *round) {
    for (size_t i = 1; i < round->count; i++) {
        for (size_t at = i; at > 0 && round->samples[at - 1].start_ns > round->samples[at].start_ns;
             at--) {
            struct im_sample sample = round->samples[at];

            round->samples[at] = round->samples[at - 1];
            round->samples[at - 1] = sample;
            if (round->shapes) {
                uint16_t shape = round->shapes[at];

                round->shapes[at] = round->shapes[at - 1];
                round->shapes[at - 1] = shape;
            }
        }
    }
}

static void find_shapes(const struct im_case *subject, const struct im_buf *answer,
                        struct im_round *round) {
    size_t first = (size_t)im_fields_get_int(answer, "first_number", 0);

    round->shapes = subject->inputs->group_count > 1 ? g_new(uint16_t, round->count) : NULL;
    for (size_t i = 0; round->shapes && i < round->count; i++)
        round->shapes[i] = (uint16_t)im_case_set(subject, first + i)->group;
}

static bool run(struct im_worker *worker, const struct im_burst *burst, struct im_round *round,
                struct im_error *err) {
    struct im_result *result = worker->result;
    IM_AUTO_BUF fields = {0};
    IM_AUTO_REPLY reply = {0};

    add_positive(&fields, "iterations", burst->iterations);
    add_positive(&fields, "time_ns", burst->time_ns);
    add_positive(&fields, "limit", burst->limit);
    add_positive(&fields, "warmup", burst->warmup);
    add_positive(&fields, "period_ns", burst->period_ns);
    add_positive(&fields, "continues", burst->continues);
    *round = (struct im_round){.cpu_ns = IM_UNKNOWN};
    if (!im_worker_request(worker, IM_MSG_RUN, &fields, patience_for(worker, burst), &reply, err))
        return im_context(err, "running %s on %s", worker->subject->model, result->runtime.name);
    if (!read_round(&reply, round, err))
        return false;
    worker->subject->inputs->proven = im_case_fed(worker->subject)->proven = true;
    if (round->tokens_each)
        im_worker_read_tokens(worker, &reply, round);
    find_shapes(worker->subject, &reply.fields, round);
    sort_by_start(round);
    round->load_ns = worker->load_ns;
    im_contention_read(&reply.fields, round);
    im_effective_warnings(result, &reply.fields);
    if (worker->records && worker->pace_ns == 0 && burst->warmup == 0)
        result->figures.first_inference_ms = (double)round->samples[0].duration_ns / 1e6;
    worker->pace_ns = MAX((round->wall_ns + im_fields_get_int(&reply.fields, "fill_ns", 0)) /
                              (int64_t)round->count,
                          1);
    result->figures.peak_rss_bytes =
        fmax(result->figures.peak_rss_bytes, im_effective_figure(&reply.fields, "peak_rss_bytes"));
    return true;
}

/* So that the next load is recorded as the first. */
static void forget_load(struct im_result *result) {
    g_clear_pointer(&result->effective, json_decref);
    g_clear_pointer(&result->properties, json_decref);
    result->inputs = (struct im_tensor_infos){0};
    result->warnings = (struct im_warnings){0};
    result->log = NULL;
}

/* After a failed load or first burst. Where we guessed a size, the runtime may take another: tries
 * them, each with a new process and the burst, if there is one. If none serves, the first error
 * stands. */
static bool try_other_sizes(struct im_worker *worker, const struct im_burst *burst,
                            struct im_round *round, struct im_error *err) {
    struct im_inputs *plan = im_case_fed(worker->subject);
    int64_t end_ns = worker->deadline_ns ? worker->deadline_ns : im_clock_ns() + SIZE_SEARCH_NS;
    int64_t deadline_ns = worker->deadline_ns;
    struct im_error latest = *err;
    bool tried = false;

    while (worker->records && im_refusal_blames_shapes(&latest) && im_clock_ns() < end_ns &&
           im_inputs_try_other_sizes(plan)) {
        tried = true;
        im_worker_close(worker);
        forget_load(worker->result);
        bool loaded = im_worker_load(worker, &latest);

        worker->deadline_ns = deadline_ns;
        if (loaded && (!burst || run(worker, burst, round, &latest)))
            return true;
    }
    if (latest.kind != IM_ERR_RUNTIME)
        *err = latest;
    if (tried) {
        im_inputs_give_up_sizes(plan);
        im_inputs_follow(worker->subject->inputs, plan);
        worker->result->inputs = (struct im_tensor_infos){0};
        im_case_record_inputs(worker->subject, worker->result);
    }
    return false;
}

struct im_worker *im_worker_start(struct im_target *target, const struct im_case *subject,
                                  enum im_worker_flags flags, struct im_result *result,
                                  struct im_error *err) {
    g_autoptr(im_worker) worker = g_new0(struct im_worker, 1);

    *worker = (struct im_worker){.target = target,
                                 .subject = subject,
                                 .result = result,
                                 .flags = flags,
                                 .ports = g_array_new(FALSE, FALSE, sizeof(struct im_worker_port))};
    return im_worker_load(worker, err) || try_other_sizes(worker, NULL, NULL, err)
               ? g_steal_pointer(&worker)
               : NULL;
}

bool im_worker_run(struct im_worker *worker, const struct im_burst *burst, struct im_round *round,
                   struct im_error *err) {
    bool first = worker->pace_ns == 0;

    if (run(worker, burst, round, err) || (first && try_other_sizes(worker, burst, round, err)))
        return true;
    if (first && err->kind == IM_ERR_RUNTIME)
        im_inputs_advise(worker->subject->inputs, err);
    return false;
}

int64_t im_worker_pass(const struct im_worker *worker) {
    return worker->subject->inputs->group_count > 1 ? (int64_t)im_case_set_count(worker->subject)
                                                    : 1;
}

int64_t im_worker_tokens_each(const struct im_worker *worker) {
    const struct im_generation *generation = worker->subject->generation;

    return generation && generation->phase == IM_PHASE_BOTH ? generation->new_tokens : 0;
}

int64_t im_worker_patience_ns(const struct im_worker *worker) {
    return FIRST_INFERENCE_PATIENCE_NS + PATIENCE_FACTOR * worker->pace_ns +
           token_patience_ns(worker);
}

bool im_worker_ask(struct im_worker *worker, enum im_message type, struct im_reply *reply,
                   struct im_error *err) {
    return im_worker_request(worker, type, NULL, im_worker_patience_ns(worker), reply, err);
}

int64_t im_worker_requests(const struct im_worker *worker) {
    return worker->requests;
}

int64_t im_worker_age_ns(const struct im_worker *worker) {
    return im_clock_ns() - worker->spawned_ns;
}

int64_t im_worker_pace_ns(const struct im_worker *worker) {
    return worker->pace_ns;
}

int64_t im_worker_deadline_ns(const struct im_worker *worker) {
    return worker->deadline_ns;
}

void im_worker_set_deadline(struct im_worker *worker, int64_t deadline_ns) {
    worker->deadline_ns = deadline_ns;
}
