#include "measure/profile.h"

#include <math.h>
#include <string.h>

#include "measure/effective.h"
#include "measure/length.h"
#include "measure/load.h"
#include "measure/step.h"
#include "measure/warmup.h"
#include "profile/blocks.h"
#include "profile/capture.h"
#include "profile/summary.h"
#include "profile/times.h"
#include "protocol/clock.h"
#include "protocol/fields.h"
#include "runtimes/kinds.h"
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
    EVENTS_AROUND = 2, /* for the inference as a whole */
    MOST_INFERENCES = 10000,
    /* Of a language model. Filling its cache is taken out of running means in whole microseconds,
     * which gets coarser with each step. */
    MOST_STEPS = 128,
    FEWEST_INFERENCES = 3,
    ENOUGH_INFERENCES = 10,
    WARMUP_PART = 5
};

/* Running means are read after each burst, so that a pause spoils only one. After a reading the
 * runtime's threads must wake again, so bursts are short only where the whole pass is. */
#define USUAL_BURST_NS (15 * IM_NS_PER_MS)
#define SHORTEST_BURST_NS (IM_NS_PER_MS / 2)
enum { MOST_BURSTS = 40, ENOUGH_BURSTS = 10, FEWEST_BURSTS = 4 };

/* LiteRT's profiler makes a loop of short turns a hundred times slower. */
#define TRIAL_NS (60 * IM_NS_PER_S)
enum { TRIAL_LATENCIES = 10 };

/* What decides the work of an inference, besides its inputs' shapes. */
struct work {
    bool has_bodies, has_random;
    bool by_values;
};

/* One worker with the profiler on. */
struct pass {
    struct im_settings settings; /* shallow copies */
    struct im_case subject;
    struct im_generation step; /* of a language model, with the phase that an inference is */
    struct im_result *result;
    struct im_worker *worker;
    GArray *readings; /* struct im_counter_reading */
    struct work work;
    int64_t latency_ns; /* without the profiler */
    int64_t warmup, inferences;
    GArray *latencies_ms; /* after the warm-up */
};

static void clear_reading(void *reading) {
    im_buf_free(&((struct im_counter_reading *)reading)->times);
}

static void clear_pass(struct pass *pass) {
    g_clear_pointer(&pass->worker, im_worker_stop);
    g_clear_pointer(&pass->readings, g_array_unref);
    g_clear_pointer(&pass->latencies_ms, g_array_unref);
    pass->warmup = pass->inferences = 0;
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
    if (subject->generation) {
        pass->step = *subject->generation;
        pass->step.phase = subject->profiled_phase;
        pass->subject.generation = &pass->step;
    }
    pass->result = result;
    pass->latencies_ms = g_array_new(FALSE, FALSE, sizeof(double));
    pass->readings = g_array_new(FALSE, FALSE, sizeof(struct im_counter_reading));
    g_array_set_clear_func(pass->readings, clear_reading);
    pass->worker = im_worker_start(target, &pass->subject, IM_WORKER_PROFILE | IM_WORKER_FINALIZE,
                                   result, err);
    return pass->worker != NULL;
}

static const struct im_runtime_kind *kind_of(const struct pass *pass) {
    return im_runtime_kind_named(pass->result->runtime.name);
}

static bool run(struct pass *pass, const struct im_burst *burst, struct im_error *err) {
    struct im_round round;

    if (!im_worker_run(pass->worker, burst, &round, err))
        return false;
    for (size_t i = 0; i < round.count; i++) {
        double latency_ms = (double)round.samples[i].duration_ns / IM_NS_PER_MS;

        g_array_append_val(pass->latencies_ms, latency_ms);
    }
    pass->inferences += (int64_t)round.count;
    im_round_clear(&round);
    return true;
}

static bool take_reading(struct pass *pass, struct im_error *err) {
    IM_AUTO_REPLY reply = {0};

    if (!im_worker_ask(pass->worker, IM_MSG_PROFILE, &reply, err))
        return false;
    struct im_counter_reading reading = {.times = reply.data,
                                         .inferences = pass->warmup + pass->inferences};

    reply.data = (struct im_buf){0};
    g_array_append_val(pass->readings, reading);
    return true;
}

/* Under BATCH, one run of the graph serves several requests. */
static void scale_sizes(struct im_stages *stages, int64_t group) {
    for (size_t i = 0; i < stages->count; i++) {
        struct im_stage *stage = stages->items[i];
        int64_t *macs = &stage->macs;

        if (!stage->node) {
            stage->bytes.inputs *= (double)group;
            stage->bytes.outputs *= (double)group;
        }
        if (*macs > 0 && __builtin_mul_overflow(*macs, group, macs))
            *macs = IM_UNKNOWN;
    }
}

/* The model's counts are those of the first set's shapes, which times over all sets do not match.
 */
static void keep_sizes_of_run(struct im_stages *stages) {
    for (size_t i = 0; i < stages->count; i++) {
        struct im_stage *stage = stages->items[i];

        if (stage->macs > 0)
            stage->macs = stage->run_macs;
        if (!stage->sized_by_run)
            stage->bytes.inputs = NAN;
    }
}

/* OpenVINO shares its threads out among its streams, and an inference runs on one of those. */
static int64_t threads_of_inference(const json_t *effective) {
    int64_t threads = im_json_get_count(effective, "threads");
    int64_t streams = MAX(im_json_get_count(effective, "streams"), 1);

    return threads > 0 ? (threads + streams - 1) / streams : IM_UNKNOWN;
}

static struct im_stages *trace_step(const struct pass *pass, const char *signature,
                                    const struct im_capture *capture, struct im_error *err) {
    g_autoptr(im_graph) graph = im_step_graph(pass->subject.graph, signature, &pass->step, err);
    struct im_stages *stages = graph ? im_stages_from_capture(graph, capture, err) : NULL;

    if (stages) {
        stages->own_source = g_steal_pointer(&graph);
        stages->phase = pass->step.phase;
        im_stages_find_blocks(stages, pass->subject.generation->decoder->blocks);
    }
    return stages;
}

static struct im_stages *collect(struct pass *pass, struct im_error *err) {
    IM_AUTO_REPLY times = {0};
    IM_AUTO_REPLY graph = {0};

    if (!im_worker_ask(pass->worker, IM_MSG_PROFILE, &times, err) ||
        !im_worker_ask(pass->worker, IM_MSG_FINALIZED, &graph, err))
        return NULL;
    const char *device = im_effective_sole_device(pass->result);
    struct im_capture capture = {
        .graph_kind = im_fields_get(&graph.fields, "kind"),
        .graph = &graph.data,
        .times_kind = im_fields_get(&times.fields, "kind"),
        .times = &times.data,
        .earlier = (void *)pass->readings->data,
        .earlier_count = pass->readings->len,
        .warmup = pass->warmup,
        .inferences = pass->inferences,
        .cache_type = im_json_get_text(pass->result->effective, "cache_type"),
        .calls = im_fields_get(&times.fields, "calls"),
        .device = device ? device : im_json_get_text(pass->result->effective, "device"),
    };
    struct im_stages *stages =
        pass->subject.generation
            ? trace_step(pass, im_fields_get(&times.fields, "signature"), &capture, err)
            : im_stages_from_capture(pass->subject.graph, &capture, err);

    if (im_fields_get(&graph.fields, "reason"))
        im_log(IM_LOG_DETAIL, "No finalized graph: %s", im_fields_get(&graph.fields, "reason"));
    if (stages) {
        scale_sizes(stages, pass->worker->group);
        stages->threads = threads_of_inference(pass->result->effective);
    }
    return stages;
}

struct im_stages *im_profile_finalized(struct im_target *target, const struct im_case *subject,
                                       struct im_result *result, struct im_error *err) {
    AUTO_PASS pass = {0};
    struct im_stages *stages = start_pass(&pass, target, subject, result, err) &&
                                       run(&pass, &(struct im_burst){.iterations = 1}, err)
                                   ? collect(&pass, err)
                                   : NULL;

    /* One cold inference says nothing about times. */
    for (size_t i = 0; stages && i < stages->count; i++) {
        stages->items[i]->time_ms = NAN;
        stages->items[i]->samples_ms = NULL;
    }
    return stages;
}

static bool draws_at_random(const struct im_layer *layer) {
    return g_ascii_strncasecmp(layer->op, "Random", strlen("Random")) == 0 ||
           g_ascii_strcasecmp(layer->op, "Multinomial") == 0 || strcmp(layer->op, "Bernoulli") == 0;
}

static void find_work(const struct im_graph *graph, struct work *work) {
    work->by_values |= graph->opaque;
    for (size_t i = 0; i < graph->layer_count; i++) {
        const struct im_layer *layer = graph->layers[i];
        const struct im_tensor *output = im_layer_output(layer, 0);

        work->has_random |= draws_at_random(layer);
        work->by_values |= output && im_shape_elements(&output->shape) < 0;
        for (size_t j = 0; j < layer->attribute_count; j++) {
            if (layer->attributes[j].kind != IM_ATTRIBUTE_GRAPH)
                continue;
            work->has_bodies = work->by_values = true;
            find_work(layer->attributes[j].graph, work);
        }
    }
}

/* Equal for sets of inputs that make the same work. */
static uint64_t group_of_set(const struct pass *pass, size_t set) {
    const struct im_inputs *inputs = pass->subject.inputs;

    return pass->work.by_values || pass->subject.shared ? set : inputs->sets[set].group;
}

static bool sets_differ(const struct pass *pass) {
    for (size_t set = 1; set < im_case_set_count(&pass->subject); set++) {
        if (group_of_set(pass, set) != group_of_set(pass, 0))
            return true;
    }
    return false;
}

/* Counters that hold no single inference cannot tell a rare slow branch from a pause. */
static bool hides_chance(const struct pass *pass) {
    return pass->work.has_bodies && pass->work.has_random && kind_of(pass)->profile_is_bounded;
}

static int64_t limit_for(double events) {
    return (int64_t)CLAMP(MOST_EVENTS / (events + EVENTS_AROUND), 1, MOST_INFERENCES);
}

static double count_layers(const struct im_graph *graph) {
    double count = 0;

    for (size_t i = 0; i < graph->layer_count; i++) {
        const struct im_tensor *output = im_layer_output(graph->layers[i], 0);

        count += !output || !output->constant;
    }
    return count;
}

static double count_calls(const struct im_stages *stages) {
    double count = 0;

    for (size_t i = 0; i < stages->count; i++)
        count += stages->items[i]->calls;
    return count;
}

/* One cold inference. Unless the user has set a time limit, it gets one of ours. */
static struct im_stages *run_trial(struct pass *pass, struct im_error *err) {
    int64_t allowed_ns = TRIAL_NS + TRIAL_LATENCIES * pass->latency_ns;
    int64_t deadline_ns = im_worker_deadline_ns(pass->worker) ? 0 : im_clock_ns() + allowed_ns;

    if (deadline_ns)
        im_worker_set_deadline(pass->worker, deadline_ns);
    if (run(pass, &(struct im_burst){.iterations = 1}, err)) {
        if (deadline_ns)
            im_worker_set_deadline(pass->worker, 0);
        return collect(pass, err);
    }
    if (deadline_ns && im_clock_ns() >= deadline_ns) {
        im_fail(err, IM_ERR_RUNTIME, "with the profiler on, one inference takes over %.0f s",
                (double)allowed_ns / IM_NS_PER_S);
        im_advise(err, "Profile a copy of the model whose loops take fewer turns, or allow more "
                       "with --timeout SECONDS.");
    }
    return NULL;
}

static bool warm_up(struct pass *pass, const struct im_length *length, int64_t planned,
                    int64_t limit, struct im_error *err) {
    /* One block, as each inference uses up some of the profiler's room. */
    struct im_warmup plan = {
        .count = MIN(length->warmup, limit),
        .block_ns = WARMUP_NS,
        .block_limit = MAX(planned / WARMUP_PART, 1),
    };

    if (!im_warmup_run(pass->worker, &plan, &pass->warmup, err))
        return false;
    return pass->warmup == 0 || kind_of(pass)->profile_ends_when_read || take_reading(pass, err);
}

/* Each burst must do the same work, and so holds every input set equally often. */
static int64_t burst_size(const struct pass *pass, const struct im_burst *whole, int64_t *planned) {
    int64_t pace_ns = MAX(MAX(im_worker_pace_ns(pass->worker), whole->period_ns), pass->latency_ns);
    int64_t unit = sets_differ(pass) ? (int64_t)im_case_set_count(&pass->subject) : 1;

    unit *= pass->worker->group;
    pace_ns = MAX(pace_ns, 1);
    *planned = MIN(MAX(whole->iterations, whole->time_ns / pace_ns), whole->limit);
    int64_t size = MIN(USUAL_BURST_NS / pace_ns, *planned / ENOUGH_BURSTS);

    size = MAX(size, MAX(*planned / MOST_BURSTS, SHORTEST_BURST_NS / pace_ns));
    return (size / unit + 1) * unit;
}

static bool run_in_bursts(struct pass *pass, const struct im_burst *whole, struct im_error *err) {
    int64_t planned, size = burst_size(pass, whole, &planned);
    int64_t end_ns = im_clock_ns() + whole->time_ns;

    if (hides_chance(pass) || planned / size < FEWEST_BURSTS)
        return run(pass, whole, err);
    for (;;) {
        int64_t left = planned - pass->inferences;
        struct im_burst burst = {.iterations = left < 2 * size ? left : size,
                                 .period_ns = whole->period_ns,
                                 .continues = pass->inferences > 0};

        if (!run(pass, &burst, err))
            return false;
        if (pass->inferences >= planned ||
            (pass->inferences >= whole->iterations && im_clock_ns() >= end_ns))
            return true;
        if (!take_reading(pass, err))
            return false;
    }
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
    return kind_of(pass)->profile_is_bounded ? run_in_bursts(pass, &burst, err)
                                             : run(pass, &burst, err);
}

/* With loops, only a trial tells how many events an inference has. If it has all that the profiler
 * may see, it is the profile: what ran that often was warm for all but its first turn. */
static struct im_stages *capture_stages(struct pass *pass, struct im_target *target,
                                        const struct im_case *subject, struct im_result *profiled,
                                        int64_t due_ns, struct im_error *err) {
    if (!start_pass(pass, target, subject, profiled, err))
        return NULL;
    bool bounded = kind_of(pass)->profile_is_bounded;
    int64_t most = subject->generation ? MOST_STEPS : MOST_INFERENCES;
    int64_t limit = bounded ? most : limit_for(count_layers(subject->graph));

    if (!bounded && (pass->work.has_bodies || subject->graph->opaque)) {
        g_autoptr(im_stages) trial = run_trial(pass, err);

        limit = trial ? limit_for(count_calls(trial)) : 0;
        if (limit <= 1)
            return g_steal_pointer(&trial);
        clear_pass(pass);
        if (!start_pass(pass, target, subject, profiled, err))
            return NULL;
    }
    return run_profiled(pass, limit, due_ns, err) ? collect(pass, err) : NULL;
}

static struct im_steady_pass remove_pauses(const struct pass *pass, struct im_stages *stages) {
    g_autofree uint64_t *groups = g_new(uint64_t, stages->inferences);
    size_t set_count = MAX(im_case_set_count(&pass->subject), 1);

    for (size_t i = 0; i < stages->inferences; i++)
        groups[i] = pass->subject.generation
                        ? im_step_group(&pass->step, pass->warmup + (int64_t)i)
                        : group_of_set(pass, ((size_t)pass->warmup + i) % set_count);
    return im_stages_remove_pauses(
        stages, &(struct im_inferences){.latencies_ms = (void *)pass->latencies_ms->data,
                                        .input_groups = hides_chance(pass) ? NULL : groups});
}

static void summarize(struct pass *pass, struct im_stages *stages, struct im_result *result) {
    size_t captured = stages->inferences;
    struct im_steady_pass steady = remove_pauses(pass, stages);
    /* Rows are means over all the work, which a median of varying work leaves out. */
    bool work_varies = steady.work_varies && !pass->subject.generation;
    double latency_ms = work_varies ? fmax(result->figures.mean_ms, result->figures.median_ms)
                                    : im_result_phase_ms(result, stages->phase);

    if (pass->subject.inputs->group_count > 1)
        keep_sizes_of_run(stages);
    im_stages_remove_profiler_cost(stages, steady.latency_ms, latency_ms);
    im_profile_summarize(stages, steady.latency_ms, result);
    result->profile->stalled_iterations = (int64_t)steady.stalled;
    if (work_varies)
        im_result_note(result, "The work varies between inferences. The rows are means over all of "
                               "it, while the latency is a median; the overhead includes that "
                               "difference.");
    if (result->profile->total_ms > 2 * latency_ms && pass->worker->group == 1)
        im_result_note(result, "The layer sum is over twice the latency: the profiler slows the "
                               "layers down by more than could be taken out.");
    if (im_json_get_count(result->effective, "requests") > pass->worker->requests)
        im_result_note(result, "The profiler saw one inference at a time, while the latency is "
                               "that of several in flight; the overhead includes that difference.");
    if (pass->worker->group > 1)
        im_result_note(result, "The rows' times and MACs are those of a whole batch.");
    if (pass->warmup == 0 && im_length_resolve(&pass->settings).warmup != 0)
        im_result_note(result, "The loops fill the profiler in one inference, so the layers "
                               "outside them were timed without a warm-up.");
    if ((int64_t)captured < pass->inferences)
        im_result_warn(result, "profile_cut",
                       "The profiler reached its limit on events: the rows are means over the "
                       "first %zu of %jd inferences. Lower --iterations or --warmup.",
                       captured, (intmax_t)pass->inferences);
    if (steady.noisy)
        im_result_warn(result, "profile_noisy",
                       "The profiled inferences vary too much to trust the order of close rows. "
                       "Stop other work, pin cores with --cpus, or run longer with --time.");
}

struct im_stages *im_profile_measure(struct im_target *target, const struct im_case *subject,
                                     struct im_result *result, struct im_error *err) {
    g_autoptr(im_result) profiled = im_case_start_result(subject);
    double latency_ms = im_result_phase_ms(result, subject->profiled_phase);
    AUTO_PASS pass = {.latency_ns = (int64_t)(fmax(latency_ms, 0) * IM_NS_PER_MS)};
    int64_t due_ns = im_clock_ns() + ANSWER_NS - (int64_t)(fmax(result->duration_s, 0) * 1e9);

    find_work(subject->graph, &pass.work);
    for (size_t i = 0; i < subject->inputs->count; i++)
        pass.work.by_values |= subject->inputs->items[i].decides != NULL;
    im_log_progress(-1, "Profiling");
    struct im_stages *stages = capture_stages(&pass, target, subject, profiled, due_ns, err);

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
