#include "measure/bench.h"

#include <math.h>

#include "measure/length.h"
#include "measure/quality.h"
#include "measure/warmup.h"
#include "protocol/clock.h"
#include "protocol/worker_protocol.h"
#include "util/interrupt.h"

/* The default length: see docs/method.md. */
#define STEADY_ROUND_NS (150 * IM_NS_PER_MS)
#define STEADY_SHORTEST_NS (1500 * IM_NS_PER_MS)
#define STEADY_LONGEST_NS (3000 * IM_NS_PER_MS)
#define STEADY_ANSWER_NS (4200 * IM_NS_PER_MS)
#define SLOW_MODEL_LONGEST_NS (20 * IM_NS_PER_S)

enum {
    STEADY_ROUND_SAMPLES = 10000,
    STEADY_MOST_SAMPLES = 100000,
    STEADY_FEWEST_SAMPLES = 20,
    SLOW_MODEL_FEWEST_SAMPLES = 3,
    SUMMARIZE_LIVE_SAMPLES = 200000,
    MOST_SAMPLES = 1 << 25,
};

struct bench {
    struct im_target *target;
    const struct im_case *subject;
    const struct im_bench_observer *observer;
    struct im_length length;
    struct im_result *result;
    struct im_worker *worker;
    int64_t start_ns, deadline_ns;
    int64_t workers_started, sample_count;
};

static void tell(const struct bench *bench, const char *phase, double fraction,
                 double next_fraction, int64_t step_ns) {
    struct im_bench_progress progress = {phase, fraction, next_fraction, step_ns, bench->result};

    if (bench->observer)
        bench->observer->update(&progress, bench->observer->context);
}

static bool start_worker(struct bench *bench, double fraction, struct im_error *err) {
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
    if (!im_warmup_run(bench->worker, &bench->length, &warmup_count, err))
        return false;
    if (bench->workers_started == 1)
        im_result_set_extra(bench->result, "warmup_iterations", im_json_count(warmup_count));
    return true;
}

/* Adds one round to the result and returns it. */
static const struct im_round *run_burst(struct bench *bench, struct im_burst burst,
                                        struct im_error *err) {
    struct im_result *result = bench->result;
    struct im_round round;

    if (!im_interrupt_check(err))
        return NULL;
    g_autoptr(json_t) before = im_target_sense(bench->target);

    burst.period_ns = bench->length.period_ns;
    if (!im_worker_run(bench->worker, &burst, &round, err))
        return NULL;
    round.before = g_steal_pointer(&before);
    round.after = im_target_sense(bench->target);
    round.process = bench->workers_started - 1;
    bench->sample_count += (int64_t)round.count;
    im_result_add_round(result, &round);
    if (bench->observer && bench->sample_count <= SUMMARIZE_LIVE_SAMPLES)
        im_result_summarize(result);
    return &g_array_index(result->rounds, struct im_round, result->rounds->len - 1);
}

static struct im_burst default_burst(const struct bench *bench) {
    /* Several in flight need a few turns each, or filling and draining the queue would dominate. */
    int64_t requests = im_worker_requests(bench->worker);

    return (struct im_burst){.iterations = requests > 1 ? requests * 8 : 1,
                             .time_ns = STEADY_ROUND_NS * (requests > 1 ? 3 : 1),
                             .limit = STEADY_ROUND_SAMPLES};
}

static bool steady_enough(const struct bench *bench, int64_t spent_ns, int64_t budget_ns) {
    int64_t left_ns = bench->deadline_ns ? bench->deadline_ns - im_clock_ns() : INT64_MAX;
    int64_t round_ns = spent_ns / bench->result->rounds->len;

    if (bench->sample_count >= STEADY_MOST_SAMPLES || left_ns < 3 * round_ns)
        return true;
    if (bench->sample_count < STEADY_FEWEST_SAMPLES)
        return spent_ns >= SLOW_MODEL_LONGEST_NS &&
               bench->sample_count >= SLOW_MODEL_FEWEST_SAMPLES;
    return spent_ns + round_ns > budget_ns ||
           (spent_ns >= STEADY_SHORTEST_NS && im_quality_is_steady(bench->result));
}

static bool run_until_steady(struct bench *bench, struct im_error *err) {
    if (!start_worker(bench, -1, err))
        return false;
    int64_t start_ns = im_clock_ns();
    int64_t budget_ns =
        CLAMP(bench->start_ns + STEADY_ANSWER_NS - start_ns, STEADY_SHORTEST_NS, STEADY_LONGEST_NS);
    int64_t spent_ns = 0;

    do {
        double fraction = MIN((double)spent_ns / (double)budget_ns,
                              (double)bench->sample_count / STEADY_FEWEST_SAMPLES);

        tell(bench, "measuring", fraction, fraction, 0);
        if (!run_burst(bench, default_burst(bench), err))
            return false;
        spent_ns = im_clock_ns() - start_ns;
    } while (!steady_enough(bench, spent_ns, budget_ns));
    return true;
}

/* More samples than a round holds make further rounds. */
static bool run_round(struct bench *bench, struct im_error *err) {
    int64_t iterations_left = bench->length.iterations, time_left_ns = bench->length.time_ns;

    if (iterations_left == 0 && time_left_ns == 0)
        return run_burst(bench, default_burst(bench), err) != NULL;
    while (bench->sample_count < MOST_SAMPLES) {
        struct im_burst burst = {CLAMP(iterations_left, 0, IM_MAX_ROUND_SAMPLES),
                                 MAX(time_left_ns, 0), .limit = IM_MAX_ROUND_SAMPLES};
        const struct im_round *round = run_burst(bench, burst, err);

        if (!round)
            return false;
        iterations_left -= (int64_t)round->count;
        time_left_ns -= round->wall_ns;
        if (round->count < IM_MAX_ROUND_SAMPLES / 2 || (iterations_left <= 0 && time_left_ns <= 0))
            return true;
    }
    im_result_warn(bench->result, "sample_limit",
                   "The run stopped early, at the limit of %d samples for one case.", MOST_SAMPLES);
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
        double each_ns = (double)MAX(im_worker_pace_ns(bench->worker), length->period_ns);
        double step_ns = MAX((double)length->time_ns, each_ns * (double)length->iterations);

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

    if (!bench->subject->settings->cache_dir ||
        !json_is_false(json_object_get(result->effective, "loaded_from_cache")))
        return true;
    g_autoptr(im_result) second = im_case_start_result(bench->subject);
    g_autoptr(im_worker) worker =
        im_worker_start(bench->target, bench->subject, IM_WORKER_PLAIN, second, err);

    if (!worker)
        return im_context(err, "loading from the cache");
    result->cached_load_ms = second->cached_load_ms;
    if (isnan(result->cached_load_ms))
        im_result_warn(result, "cache_unused",
                       "A second load did not come from --cache-dir. Check that the folder can be "
                       "written, and that this device caches models.");
    return true;
}

struct im_result *im_bench_run(struct im_target *target, const struct im_case *subject,
                               const struct im_bench_observer *observer) {
    struct im_result *result = im_case_start_result(subject);
    struct bench bench = {.target = target,
                          .subject = subject,
                          .observer = observer,
                          .length = im_length_resolve(subject->settings),
                          .result = result,
                          .start_ns = im_clock_ns()};
    struct im_error err = {0};

    result->trim = bench.length.trim;
    if (result->trim > 0 && bench.length.iterations > 0 && bench.length.time_ns == 0)
        result->trim = MIN(result->trim, (bench.length.iterations - 1) / 2);
    bool measured = bench.length.rounds ? run_rounds(&bench, &err) : run_until_steady(&bench, &err);

    im_worker_stop(bench.worker);
    if (!measured || !time_cached_load(&bench, &err))
        im_result_fail(result, &err);
    im_result_summarize(result);
    im_quality_assess(result, subject->settings);
    im_target_assess(target, result);
    result->duration_s = (double)(im_clock_ns() - bench.start_ns) / 1e9;
    return result;
}
