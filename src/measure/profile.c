#include "measure/profile.h"

#include <math.h>
#include <string.h>

#include "measure/length.h"
#include "measure/load.h"
#include "profile/capture.h"
#include "profile/summary.h"
#include "protocol/clock.h"
#include "protocol/fields.h"
#include "runtimes/kinds.h"
#include "stats/summary.h"
#include "util/log.h"

#define WARMUP_NS (150 * IM_NS_PER_MS)
/* Slow loads shorten the pass, so that both passes together end by then. */
#define ANSWER_NS (5200 * IM_NS_PER_MS)
#define SHORTEST_NS (200 * IM_NS_PER_MS)
#define SLOW_MODEL_NS (10 * IM_NS_PER_S)
#define DEFAULT_NS (800 * IM_NS_PER_MS)

/* An event of ONNX Runtime's takes about 2 kB in the worker and up to 1 kB in its file. */
enum {
    MOST_EVENTS = 40000,
    MOST_INFERENCES = 10000,
    FEWEST_INFERENCES = 3,
    ENOUGH_INFERENCES = 10,
    WARMUP_PART = 5
};

/* Times the median latency. */
static const double stall_factor = 2, uneven_factor = 1.2;

/* The standard error of the rows, as a share of their sum, past which their order means little. */
static const double most_uncertainty = 0.04;

/* One worker with the profiler on. */
struct pass {
    struct im_settings settings; /* shallow copies */
    struct im_case subject;
    struct im_result *result;
    struct im_worker *worker;
    struct im_reply warmup_times;
    int64_t warmup, inferences;
    double *latencies_ms; /* of the latest burst */
};

static void clear_pass(struct pass *pass) {
    g_clear_pointer(&pass->worker, im_worker_stop);
    im_reply_clear(&pass->warmup_times);
    g_free(pass->latencies_ms);
}

#define AUTO_PASS __attribute__((cleanup(clear_pass))) struct pass

/* Inferences in flight together would share counters. */
static bool start_pass(struct pass *pass, struct im_target *target, const struct im_case *subject,
                       struct im_result *result, struct im_error *err) {
    pass->settings = *subject->settings;
    pass->settings.api = "sync";
    pass->settings.requests = IM_UNKNOWN;
    pass->subject = *subject;
    pass->subject.settings = &pass->settings;
    pass->result = result;
    pass->worker = im_worker_start(target, &pass->subject, IM_WORKER_PROFILE | IM_WORKER_FINALIZE,
                                   result, err);
    return pass->worker != NULL;
}

static const struct im_runtime_kind *kind_of(const struct pass *pass) {
    return im_runtime_kind_named(pass->result->runtime.name);
}

static bool run(struct pass *pass, const struct im_burst *burst, int64_t *count,
                struct im_error *err) {
    struct im_round round;

    if (!im_worker_run(pass->worker, burst, &round, err))
        return false;
    pass->latencies_ms = g_renew(double, pass->latencies_ms, round.count);
    for (size_t i = 0; i < round.count; i++)
        pass->latencies_ms[i] = (double)round.samples[i].duration_ns / 1e6;
    *count += (int64_t)round.count;
    im_round_clear(&round);
    return true;
}

/* Under BATCH, one run of the graph serves several requests. */
static void scale_macs(struct im_stages *stages, int64_t group) {
    for (size_t i = 0; i < stages->count; i++) {
        int64_t *macs = &stages->items[i]->macs;

        if (*macs > 0 && __builtin_mul_overflow(*macs, group, macs))
            *macs = IM_UNKNOWN;
    }
}

static struct im_stages *collect(struct pass *pass, struct im_error *err) {
    IM_AUTO_REPLY times = {0};
    IM_AUTO_REPLY graph = {0};

    if (!im_worker_ask(pass->worker, IM_MSG_PROFILE, &times, err) ||
        !im_worker_ask(pass->worker, IM_MSG_FINALIZED, &graph, err))
        return NULL;
    struct im_capture capture = {
        .graph_kind = im_fields_get(&graph.fields, "kind"),
        .graph = &graph.data,
        .times_kind = im_fields_get(&times.fields, "kind"),
        .times = &times.data,
        .warmup_times = &pass->warmup_times.data,
        .warmup = pass->warmup,
        .inferences = pass->inferences,
        .device = im_json_get_text(pass->result->effective, "device"),
    };
    struct im_stages *stages = im_stages_from_capture(pass->subject.graph, &capture, err);

    if (im_fields_get(&graph.fields, "reason"))
        im_log(IM_LOG_DETAIL, "No finalized graph: %s", im_fields_get(&graph.fields, "reason"));
    if (stages)
        scale_macs(stages, pass->worker->group);
    return stages;
}

struct im_stages *im_profile_finalized(struct im_target *target, const struct im_case *subject,
                                       struct im_result *result, struct im_error *err) {
    AUTO_PASS pass = {0};
    struct im_stages *stages =
        start_pass(&pass, target, subject, result, err) &&
                run(&pass, &(struct im_burst){.iterations = 1}, &pass.inferences, err)
            ? collect(&pass, err)
            : NULL;

    /* One cold inference says nothing about times. */
    for (size_t i = 0; stages && i < stages->count; i++) {
        stages->items[i]->time_ms = NAN;
        stages->items[i]->samples_ms = NULL;
    }
    return stages;
}

static bool has_subgraphs(const struct im_graph *graph) {
    for (size_t i = 0; i < graph->layer_count; i++) {
        for (size_t j = 0; j < graph->layers[i]->attribute_count; j++) {
            if (graph->layers[i]->attributes[j].kind == IM_ATTRIBUTE_GRAPH)
                return true;
        }
    }
    return false;
}

/* How many inferences the profiler may see. With loops, only a trial tells the events in one. */
static bool find_limit(const struct pass *pass, struct im_target *target, int64_t *limit,
                       struct im_error *err) {
    const struct im_graph *graph = pass->subject.graph;
    double events = 2;

    *limit = MOST_INFERENCES;
    if (kind_of(pass)->profile_is_bounded)
        return true;
    if (has_subgraphs(graph)) {
        g_autoptr(im_result) ignored = im_case_start_result(&pass->subject);
        g_autoptr(im_stages) trial = im_profile_finalized(target, &pass->subject, ignored, err);

        if (!trial)
            return false;
        for (size_t i = 0; i < trial->count; i++)
            events += trial->items[i]->calls;
    } else {
        for (size_t i = 0; i < graph->layer_count; i++) {
            const struct im_tensor *output = im_layer_output(graph->layers[i], 0);

            events += !output || !output->constant;
        }
    }
    *limit = (int64_t)CLAMP(MOST_EVENTS / events, 1, MOST_INFERENCES);
    return true;
}

static bool warm_up(struct pass *pass, const struct im_length *length, int64_t planned,
                    int64_t limit, struct im_error *err) {
    struct im_burst burst = {1, WARMUP_NS, .limit = MAX(planned / WARMUP_PART, 1)};

    if (length->warmup == 0)
        return true;
    if (length->warmup > 0)
        burst = (struct im_burst){.iterations = MIN(length->warmup, limit) - 1};
    if (!run(pass, &(struct im_burst){.iterations = 1}, &pass->warmup, err) ||
        (burst.iterations > 0 && !run(pass, &burst, &pass->warmup, err)))
        return false;
    return kind_of(pass)->profile_ends_when_read ||
           im_worker_ask(pass->worker, IM_MSG_PROFILE, &pass->warmup_times, err);
}

static bool run_profiled(struct pass *pass, int64_t limit, int64_t due_ns, struct im_error *err) {
    struct im_length length = im_length_resolve(&pass->settings);
    double rounds = (double)MAX(length.rounds, 1);
    struct im_burst burst = {
        .iterations = (int64_t)MIN((double)length.iterations * rounds, (double)limit),
        .time_ns = (int64_t)MIN((double)length.time_ns * rounds, 1e18),
        .limit = limit,
        .period_ns = length.period_ns,
    };

    bool automatic = !burst.iterations && !burst.time_ns;

    if (!warm_up(pass, &length, automatic || burst.time_ns ? limit : burst.iterations, limit, err))
        return false;
    if (automatic) {
        int64_t affordable = SLOW_MODEL_NS / MAX(im_worker_pace_ns(pass->worker), 1);

        burst.iterations = MIN(CLAMP(affordable, FEWEST_INFERENCES, ENOUGH_INFERENCES), limit);
        burst.time_ns = CLAMP(due_ns - im_clock_ns(), SHORTEST_NS, DEFAULT_NS);
    }
    return run(pass, &burst, &pass->inferences, err);
}

static bool work_varies(const struct pass *pass, const struct im_stages *stages) {
    for (size_t i = 0; i < stages->count; i++) {
        if (stages->items[i]->calls > floor(stages->items[i]->calls))
            return true;
    }
    return pass->subject.inputs->set_count > 1;
}

/* One pause of the whole process would make whichever layer it hit the slowest. */
static void drop_stalled(struct pass *pass, struct im_stages *stages) {
    double *latencies_ms = pass->latencies_ms;
    double limit_ms = stall_factor * im_stats_median(latencies_ms, stages->inferences);
    size_t kept = 0;

    if (!stages->count || !stages->items[0]->samples_ms || work_varies(pass, stages))
        return;
    for (size_t i = 0; i < stages->inferences; i++) {
        if (latencies_ms[i] > limit_ms)
            continue;
        for (size_t j = 0; j < stages->count; j++)
            stages->items[j]->samples_ms[kept] = stages->items[j]->samples_ms[i];
        latencies_ms[kept++] = latencies_ms[i];
    }
    stages->inferences = kept;
    for (size_t j = 0; j < stages->count; j++)
        stages->items[j]->time_ms = im_stats_mean(stages->items[j]->samples_ms, kept);
}

/* Under steady outside load, pauses hit other layers each time while the latency looks even. */
static bool is_noisy(const struct pass *pass, const struct im_stages *stages) {
    size_t count = stages->inferences;
    double mean_ms = im_stats_mean(pass->latencies_ms, count), total_ms = 0, variance = 0;

    for (size_t i = 0; i < stages->count && stages->items[i]->samples_ms; i++) {
        total_ms += stages->items[i]->time_ms;
        variance += pow(im_stats_stddev(stages->items[i]->samples_ms, count), 2);
    }
    return mean_ms > uneven_factor * im_stats_median(pass->latencies_ms, count) ||
           im_stats_stddev(pass->latencies_ms, count) / sqrt((double)count) >
               most_uncertainty * mean_ms ||
           sqrt(variance / (double)count) > most_uncertainty * total_ms;
}

static void summarize(struct pass *pass, struct im_stages *stages, struct im_result *result) {
    size_t captured = stages->inferences;

    drop_stalled(pass, stages);
    double mean_ms = im_stats_mean(pass->latencies_ms, stages->inferences);

    im_profile_summarize(stages, mean_ms, result);
    result->profile->stalled_iterations = (int64_t)(captured - stages->inferences);
    if (im_json_get_count(result->effective, "requests") > pass->worker->requests)
        im_result_note(result, "The profiler saw one inference at a time, while the latency is "
                               "that of several in flight; the overhead includes that difference.");
    if (pass->worker->group > 1)
        im_result_note(result, "The rows' times and MACs are those of a whole batch.");
    if ((int64_t)captured < pass->inferences)
        im_result_warn(result, "profile_cut",
                       "The profiler reached its limit on events: the rows are means over the "
                       "first %zu of %jd inferences. Lower --iterations or --warmup.",
                       captured, (intmax_t)pass->inferences);
    if (is_noisy(pass, stages))
        im_result_warn(result, "profile_noisy",
                       "The profiled inferences vary too much to trust the order of close rows. "
                       "Stop other work, pin cores with --cpus, or run longer with --time.");
}

struct im_stages *im_profile_measure(struct im_target *target, const struct im_case *subject,
                                     struct im_result *result, struct im_error *err) {
    g_autoptr(im_result) profiled = im_case_start_result(subject);
    AUTO_PASS pass = {0};
    int64_t due_ns = im_clock_ns() + ANSWER_NS - (int64_t)(fmax(result->duration_s, 0) * 1e9);
    int64_t limit;

    im_log_progress(-1, "Profiling");
    struct im_stages *stages = start_pass(&pass, target, subject, profiled, err) &&
                                       find_limit(&pass, target, &limit, err) &&
                                       run_profiled(&pass, limit, due_ns, err)
                                   ? collect(&pass, err)
                                   : NULL;

    im_log_progress(-1, "%s", "");
    if (!stages) {
        im_error_prepend(err, "profiling");
        return NULL;
    }
    summarize(&pass, stages, result);
    return stages;
}

bool im_profile_run(struct im_target *target, const struct im_case *subject,
                    struct im_result *result, struct im_error *err) {
    g_autoptr(im_stages) stages = im_profile_measure(target, subject, result, err);

    return stages != NULL;
}
