#include "measure/bench.h"

#include <math.h>

#include "measure/length.h"
#include "measure/outputs.h"
#include "measure/precision.h"
#include "measure/quality.h"
#include "measure/values.h"
#include "measure/warmup.h"
#include "protocol/clock.h"
#include "protocol/worker_protocol.h"
#include "result/disturbance.h"
#include "util/interrupt.h"

/* The default length: see docs/method.md. */
#define ROUND_NS (150 * IM_NS_PER_MS)
#define SHORTEST_NS (1500 * IM_NS_PER_MS)
#define LONGEST_NS (3700 * IM_NS_PER_MS)
#define ANSWER_NS (4100 * IM_NS_PER_MS)
#define DISTURBED_EXTRA_NS (3 * IM_NS_PER_S)
#define WARMUP_BLOCK_NS (40 * IM_NS_PER_MS)
#define LONGEST_WARMUP_NS (800 * IM_NS_PER_MS)
/* A long round comes back in parts, so Ctrl-C or a lost link costs no more than one of them. */
#define PART_NS (500 * IM_NS_PER_MS)

enum {
    MOST_PROCESSES = 8,
    ENOUGH_PROCESSES = 5,
    ROUND_SAMPLES = 6250,
    PROCESS_SAMPLES = 12500,
    WARMUP_BLOCK_SAMPLES = 5000,
    /* Several in flight need this many turns each, or filling and draining the queue would show. */
    ROUND_TURNS = 8,
    PART_TURNS = 100,
    SUMMARIZE_LIVE_SAMPLES = 200000,
    MOST_SAMPLES = 1 << 25,
};

static const double steady_margin = 0.005;

/* What a slow model gets. */
struct allowance {
    int64_t samples;         /* in all, unless they would take over `longest_ns` */
    int64_t process_samples; /* in each process, however long they take */
    int64_t longest_ns;
};

static const struct allowance call_allowance = {20, 3, 20 * IM_NS_PER_S};
/* A language model's request is many calls. */
static const struct allowance request_allowance = {8, 2, 8 * IM_NS_PER_S};

struct bench {
    const struct allowance *slow;
    struct im_target *target;
    const struct im_case *subject;
    const struct im_bench_observer *observer;
    struct im_length length;
    struct im_result *result;
    struct im_worker *worker;
    int64_t start_ns, deadline_ns;
    int64_t workers_started, sample_count;
    int64_t start_cost_ns; /* of the latest worker, with its warm-up */
};

static void tell(const struct bench *bench, const char *phase, double fraction,
                 double next_fraction, int64_t step_ns) {
    struct im_bench_progress progress = {phase, fraction, next_fraction, step_ns, bench->result};

    if (bench->observer)
        bench->observer->update(&progress, bench->observer->context);
}

static struct im_warmup plan_warmup(const struct im_length *length) {
    struct im_warmup plan = {length->warmup, WARMUP_BLOCK_NS, WARMUP_BLOCK_SAMPLES,
                             LONGEST_WARMUP_NS};

    /* A short run gets a short warm-up. */
    if (length->iterations > 0 && length->time_ns == 0)
        plan.block_limit = MIN(length->iterations * length->rounds / 4, WARMUP_BLOCK_SAMPLES);
    return plan;
}

static bool start_worker(struct bench *bench, double fraction, struct im_error *err) {
    struct im_warmup warmup = plan_warmup(&bench->length);
    int64_t warmup_count;

    g_clear_pointer(&bench->worker, im_worker_stop);
    tell(bench, "loading", fraction, fraction, 0);
    bench->worker =
        im_worker_start(bench->target, bench->subject, IM_WORKER_PLAIN, bench->result, err);
    if (!bench->worker)
        return false;
    /* --timeout is for the case, however many workers it takes. */
    if (bench->workers_started++ == 0)
        bench->deadline_ns = im_worker_deadline_ns(bench->worker);
    im_worker_set_deadline(bench->worker, bench->deadline_ns);
    tell(bench, "warming up", fraction, fraction, 0);
    if (!im_warmup_run(bench->worker, &warmup, &warmup_count, err))
        return false;
    if (bench->workers_started == 1)
        bench->result->figures.warmup_iterations = (double)warmup_count;
    bench->start_cost_ns = im_worker_age_ns(bench->worker);
    return true;
}

static struct im_round *latest_round(const struct bench *bench) {
    return &g_array_index(bench->result->rounds, struct im_round, bench->result->rounds->len - 1);
}

/* Adds a round to the result, or more samples to its latest one if the burst continues that. */
static bool run_burst(struct bench *bench, struct im_burst burst, struct im_error *err) {
    struct im_round round;

    if (!im_interrupt_check(err))
        return false;
    g_autoptr(json_t) before = burst.continues ? NULL : im_target_sense(bench->target);

    burst.period_ns = bench->length.period_ns;
    if (!im_worker_run(bench->worker, &burst, &round, err))
        return false;
    round.before = g_steal_pointer(&before);
    round.process = bench->workers_started - 1;
    bench->sample_count += (int64_t)round.count;
    if (burst.continues)
        im_round_extend(latest_round(bench), &round);
    else
        im_result_add_round(bench->result, &round);
    im_round_clear(&round);
    return true;
}

static void end_round(struct bench *bench) {
    latest_round(bench)->after = im_target_sense(bench->target);
    if (bench->observer && bench->sample_count <= SUMMARIZE_LIVE_SAMPLES)
        im_result_summarize(bench->result);
}

/* Of the default round: one inference, a few turns of each request, or a pass over the shapes. */
static int64_t round_iterations(const struct bench *bench) {
    int64_t requests = im_worker_requests(bench->worker);

    return MAX(requests > 1 ? requests * ROUND_TURNS : 1, im_worker_pass(bench->worker));
}

static int64_t round_ns(const struct bench *bench) {
    return ROUND_NS * (im_worker_requests(bench->worker) > 1 ? 3 : 1);
}

static int64_t each_ns(const struct bench *bench) {
    return MAX(im_worker_pace_ns(bench->worker), bench->length.period_ns);
}

/* As many samples as hold this many times. Each token has its own. */
static int64_t samples_holding(const struct bench *bench, int64_t times) {
    return MAX(times / MAX(im_worker_tokens_each(bench->worker), 1), 1);
}

static bool run_default_round(struct bench *bench, struct im_error *err) {
    struct im_burst burst = {round_iterations(bench), round_ns(bench),
                             .limit = samples_holding(bench, ROUND_SAMPLES)};

    if (!run_burst(bench, burst, err))
        return false;
    end_round(bench);
    return true;
}

/* When the default length ends, judged once the first process is warm. */
static int64_t plan_end_ns(const struct bench *bench) {
    int64_t now_ns = im_clock_ns();
    /* Sending files to a phone may have used up the time, and must not cost the processes. */
    int64_t least_ns = CLAMP(ANSWER_NS * 2 / 3 - bench->start_cost_ns, SHORTEST_NS, LONGEST_NS);
    int64_t length_ns = CLAMP(bench->start_ns + ANSWER_NS - now_ns, least_ns, LONGEST_NS);
    int64_t slow_ns =
        (int64_t)MIN(1.5 * (double)bench->slow->samples * (double)each_ns(bench), 1e18);

    length_ns = MAX(length_ns, MIN(slow_ns, bench->slow->longest_ns));
    return now_ns +
           (bench->deadline_ns ? MIN(length_ns, (bench->deadline_ns - now_ns) / 2) : length_ns);
}

/* How many more can be started after this one, if each is to measure for a fair part of its life.
 */
static int64_t processes_ahead(const struct bench *bench, int64_t end_ns) {
    int64_t samples = MAX(bench->slow->process_samples, round_iterations(bench));
    int64_t least_ns = MAX(MAX(round_ns(bench), bench->start_cost_ns / 3),
                           samples * MIN(each_ns(bench), bench->slow->longest_ns));
    int64_t affordable = (end_ns - im_clock_ns() - least_ns) / (bench->start_cost_ns + least_ns);

    return bench->length.one_process
               ? 0
               : CLAMP(affordable, 0, MOST_PROCESSES - bench->workers_started);
}

/* Whether the last process must go on past its time for the sake of a slow model. */
static bool lacks_samples(const struct bench *bench) {
    int64_t now_ns = im_clock_ns();

    if (bench->deadline_ns &&
        bench->deadline_ns - now_ns < 3 * MAX(each_ns(bench), round_ns(bench)))
        return false;
    return bench->sample_count < (now_ns - bench->start_ns < bench->slow->longest_ns
                                      ? bench->slow->samples
                                      : bench->slow->process_samples);
}

/* Whether some more time would give enough samples that other work left alone. */
static bool lacks_undisturbed(const struct bench *bench, int64_t end_ns) {
    const struct im_result *result = bench->result;
    struct im_disturbance disturbance = im_disturbance_of(result);
    size_t count;

    if (!im_disturbance_matters(&disturbance) || im_result_keeps_disturbed(result) ||
        im_result_is_concurrent(result) || bench->deadline_ns ||
        im_clock_ns() > end_ns + DISTURBED_EXTRA_NS)
        return false;
    g_free(im_undisturbed_ms((const void *)result->rounds->data, result->rounds->len, &count));
    return count >= (size_t)bench->slow->process_samples &&
           count < 2 * (size_t)bench->slow->samples;
}

/* Measures the present process for its share of the time until `end_ns`. */
static bool run_process(struct bench *bench, int64_t end_ns, int64_t ahead, struct im_error *err) {
    int64_t begin_ns = im_clock_ns(), first = bench->sample_count, rounds = 0, now_ns;
    int64_t share_ns = (end_ns - begin_ns - ahead * bench->start_cost_ns) / (ahead + 1);

    do {
        double fraction =
            (double)(im_clock_ns() - bench->start_ns) / (double)(end_ns - bench->start_ns);

        tell(bench, "measuring", MIN(fraction, 1), MIN(fraction, 1), 0);
        if (!run_default_round(bench, err))
            return false;
        now_ns = im_clock_ns();
        rounds++;
    } while ((bench->sample_count - first < samples_holding(bench, PROCESS_SAMPLES) &&
              (now_ns - begin_ns) * (2 * rounds + 1) < share_ns * 2 * rounds) ||
             (ahead ? bench->sample_count - first < bench->slow->process_samples
                    : lacks_samples(bench) || lacks_undisturbed(bench, end_ns)));
    return true;
}

static bool is_steady(struct bench *bench) {
    if (bench->workers_started < ENOUGH_PROCESSES || bench->sample_count < bench->slow->samples)
        return false;
    im_result_summarize(bench->result);
    return im_quality_margin(bench->result) <= steady_margin;
}

/* The default length. Another process gets another memory layout and other neighbours, so the
 * samples come from as many as the time allows. */
static bool run_processes(struct bench *bench, struct im_error *err) {
    if (!start_worker(bench, -1, err))
        return false;
    for (int64_t end_ns = plan_end_ns(bench);;) {
        int64_t ahead = processes_ahead(bench, end_ns);

        if (!run_process(bench, end_ns, ahead, err))
            return false;
        if (ahead == 0 || is_steady(bench))
            return true;
        double fraction =
            (double)(im_clock_ns() - bench->start_ns) / (double)(end_ns - bench->start_ns);

        if (!start_worker(bench, MIN(fraction, 1), err))
            return false;
    }
}

/* The next part of a round that has `done` so far. */
static struct im_burst next_part(const struct bench *bench, const struct im_round *done) {
    int64_t requests = im_worker_requests(bench->worker);
    int64_t iterations = bench->length.iterations - (int64_t)done->count;
    int64_t time_ns = bench->length.time_ns - done->wall_ns;
    int64_t part_ns = MAX(PART_NS, requests > 1 ? PART_TURNS * requests * each_ns(bench) : 0);

    if (time_ns > 0)
        return (struct im_burst){.time_ns = MIN(time_ns, part_ns), .limit = IM_MAX_ROUND_SAMPLES};
    return (struct im_burst){CLAMP(iterations, 0, requests), part_ns,
                             .limit = CLAMP(iterations, 0, IM_MAX_ROUND_SAMPLES)};
}

/* More samples than a round holds make further rounds. */
static bool run_round(struct bench *bench, struct im_error *err) {
    struct im_round done = {0};

    if (bench->length.iterations == 0 && bench->length.time_ns == 0)
        return run_default_round(bench, err);
    for (struct im_burst part; (part = next_part(bench, &done)).limit > 0;) {
        if (bench->sample_count >= MOST_SAMPLES) {
            im_result_warn(bench->result, "sample_limit",
                           "The run stopped early, at the limit of %d inferences for one case.",
                           MOST_SAMPLES);
            break;
        }
        part.continues = done.count > 0 && latest_round(bench)->count < IM_MAX_ROUND_SAMPLES;
        struct im_round before = part.continues ? *latest_round(bench) : (struct im_round){0};

        if (!run_burst(bench, part, err))
            return false;
        done.count += latest_round(bench)->count - before.count;
        /* A part that ran out its time has used it up, whatever was spent between inferences. */
        done.wall_ns +=
            MAX(latest_round(bench)->wall_ns - before.wall_ns,
                latest_round(bench)->count - before.count < (size_t)part.limit ? part.time_ns : 0);
    }
    end_round(bench);
    return true;
}

static bool run_rounds(struct bench *bench, struct im_error *err) {
    const struct im_length *length = &bench->length;

    for (int64_t i = 0; i < length->rounds && bench->sample_count < MOST_SAMPLES; i++) {
        double fraction = (double)i / (double)length->rounds;

        if (i > 0 && !im_target_cool_down(bench->target, bench->subject->settings, err))
            return false;
        if ((i == 0 || length->reload) && !start_worker(bench, fraction, err))
            return false;
        double step_ns =
            MAX((double)length->time_ns, (double)each_ns(bench) * (double)length->iterations);

        tell(bench, "measuring", fraction, (double)(i + 1) / (double)length->rounds,
             (int64_t)MIN(step_ns, 1e18));
        if (!run_round(bench, err))
            return false;
    }
    return true;
}

/* The first load filled the cache; a second process shows what it saves. */
static bool time_cached_load(struct bench *bench, struct im_error *err) {
    struct im_result *result = bench->result;

    if (!im_case_sets(bench->subject, "cache-dir") ||
        !json_is_false(json_object_get(result->effective, "loaded_from_cache")))
        return true;
    g_autoptr(im_result) second = im_case_start_result(bench->subject);
    g_autoptr(im_worker) worker =
        im_worker_start(bench->target, bench->subject, IM_WORKER_PLAIN, second, err);

    if (!worker)
        return im_context(err, "loading from the cache");
    result->figures.cached_load_ms = second->figures.cached_load_ms;
    if (isnan(result->figures.cached_load_ms))
        im_result_warn(result, "cache_unused",
                       "A second load did not come from --cache-dir. Check that the folder can be "
                       "written, and that this device caches models.");
    return true;
}

struct im_result *im_bench_run(struct im_target *target, const struct im_case *subject,
                               const struct im_bench_observer *observer) {
    struct im_result *result = im_case_start_result(subject);
    struct bench bench = {.slow = subject->generation ? &request_allowance : &call_allowance,
                          .target = target,
                          .subject = subject,
                          .observer = observer,
                          .length = im_length_resolve(subject->settings),
                          .result = result,
                          .start_ns = im_clock_ns()};
    struct im_error err = {0};

    result->trim = bench.length.trim;
    if (result->trim > 0 && bench.length.iterations > 0 && bench.length.time_ns == 0)
        result->trim = MIN(result->trim, (bench.length.iterations - 1) / 2);
    bool measured =
        (bench.length.rounds ? run_rounds(&bench, &err) : run_processes(&bench, &err)) &&
        im_outputs_fetch_record(bench.worker, subject, result, &err) &&
        im_values_try(bench.worker, &err);

    im_worker_stop(bench.worker);
    if (!measured || !time_cached_load(&bench, &err) ||
        !im_precision_find(target, subject, result, &err))
        im_result_fail(result, &err);
    im_quality_finish(result, subject, target);
    im_quality_check_steadiness(result);
    return result;
}
