#include "profile/times.h"

#include <math.h>
#include <stdlib.h>

#include "stats/summary.h"

/* Pauses only add time, so the lower quartile holds until they hit three repeats in four. */
static const double base_quantile = 0.25;
static const double pause_factor = 1.3; /* times that quartile, for one stage */
static const double stall_factor = 2;   /* times the median, for a whole inference */
/* Every profiler here counts whole microseconds, at both ends of a stage. */
static const double sample_resolution_ms = 0.002;

/* Past these, the order of close rows means little. Both are shares of the rows' sum. */
static const double most_error = 0.04, most_paused = 0.6;

/* What a profiler does within a stage's time is at most so many times what it does between two. */
static const double most_cost_within = 2;

struct im_steady_time im_steady_time(const double *times_ms, const double *weights, size_t count,
                                     double resolution_ms) {
    g_autofree double *sorted = g_memdup2(times_ms, count * sizeof *times_ms);
    double sum_ms = 0, weight = 0;
    size_t kept = 0;

    im_stats_sort(sorted, count);
    double base_ms = sorted[(size_t)(base_quantile * (double)count)];
    double limit_ms = pause_factor * fmax(base_ms, 0) + resolution_ms;

    for (size_t i = 0; i < count; i++) {
        if (times_ms[i] > limit_ms)
            continue;
        sum_ms += times_ms[i] * (weights ? weights[i] : 1);
        weight += weights ? weights[i] : 1;
        kept++;
    }
    return (struct im_steady_time){
        .mean_ms = fmax(sum_ms / weight, 0),
        .error_ms = kept > 1 ? im_stats_stddev(sorted, kept) / sqrt((double)kept) : 0,
        .paused_share = (double)(count - kept) / (double)count,
    };
}

struct inference {
    size_t index;
    uint64_t input_group, path;
    double latency_ms;
};

static bool same_work(const struct inference *a, const struct inference *b) {
    return a->input_group == b->input_group && a->path == b->path;
}

static int by_work_then_latency(const void *first, const void *second) {
    const struct inference *a = first, *b = second;

    if (a->input_group != b->input_group)
        return a->input_group < b->input_group ? -1 : 1;
    if (a->path != b->path)
        return a->path < b->path ? -1 : 1;
    return (a->latency_ms > b->latency_ms) - (a->latency_ms < b->latency_ms);
}

/* Inferences that did the same work, the fastest first. */
struct group {
    const struct inference *members;
    size_t count; /* without those that stalled */
    double share; /* of all inferences, with those */
};

static GArray *find_groups(const struct inference *sorted, size_t count, bool drops_stalled) {
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(struct group));

    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && same_work(&sorted[start], &sorted[end]))
            end++;
        struct group group = {sorted + start, end - start, (double)(end - start) / (double)count};
        double limit_ms = stall_factor * group.members[(group.count - 1) / 2].latency_ms;

        while (drops_stalled && group.members[group.count - 1].latency_ms > limit_ms)
            group.count--;
        g_array_append_val(groups, group);
    }
    return groups;
}

/* `times_ms` has one for each inference. */
static struct im_steady_time over_groups(const GArray *groups, const double *times_ms) {
    struct im_steady_time all = {0};

    for (size_t g = 0; g < groups->len; g++) {
        const struct group *group = &g_array_index(groups, struct group, g);
        g_autofree double *own_ms = g_new(double, group->count);

        for (size_t i = 0; i < group->count; i++)
            own_ms[i] = times_ms[group->members[i].index];
        struct im_steady_time own =
            im_steady_time(own_ms, NULL, group->count, sample_resolution_ms);

        all.mean_ms += group->share * own.mean_ms;
        all.error_ms = hypot(all.error_ms, group->share * own.error_ms);
        all.paused_share += group->share * own.paused_share;
    }
    return all;
}

static void drop_stalled(struct im_stages *stages, const GArray *groups) {
    g_autofree bool *kept = g_new0(bool, stages->inferences);
    size_t count = 0;

    for (size_t g = 0; g < groups->len; g++) {
        const struct group *group = &g_array_index(groups, struct group, g);

        for (size_t i = 0; i < group->count; i++)
            kept[group->members[i].index] = true;
    }
    for (size_t i = 0; i < stages->inferences; i++) {
        for (size_t j = 0; kept[i] && j < stages->count; j++)
            stages->items[j]->samples_ms[count] = stages->items[j]->samples_ms[i];
        count += kept[i];
    }
    stages->inferences = count;
    stages->paths = NULL;
}

static double sum_of_times(const struct im_stages *stages) {
    double sum_ms = 0;

    for (size_t i = 0; i < stages->count; i++)
        sum_ms += stages->items[i]->time_ms;
    return sum_ms;
}

/* Returns the time of an inference: that of its stages, and what lies between them. */
static double time_stages(struct im_stages *stages, const GArray *groups,
                          const double *latencies_ms) {
    g_autofree double *between_ms = g_memdup2(latencies_ms, stages->inferences * sizeof(double));

    for (size_t i = 0; i < stages->count; i++) {
        struct im_stage *stage = stages->items[i];

        for (size_t j = 0; j < stages->inferences; j++)
            between_ms[j] -= stage->samples_ms[j];
        im_stage_set_time(stage, over_groups(groups, stage->samples_ms));
    }
    return sum_of_times(stages) + over_groups(groups, between_ms).mean_ms;
}

void im_stage_set_time(struct im_stage *stage, struct im_steady_time time) {
    stage->time_ms = time.mean_ms;
    stage->error_ms = time.error_ms;
    stage->paused_share = time.paused_share;
}

static bool is_noisy(const struct im_stages *stages) {
    double sum_ms = sum_of_times(stages), error_ms = 0, paused_ms = 0;

    for (size_t i = 0; i < stages->count; i++) {
        const struct im_stage *stage = stages->items[i];

        error_ms = hypot(error_ms, stage->error_ms);
        paused_ms += stage->time_ms * stage->paused_share;
    }
    return error_ms > most_error * sum_ms || paused_ms > most_paused * sum_ms;
}

struct im_steady_pass im_stages_remove_pauses(struct im_stages *stages,
                                              const struct im_inferences *inferences) {
    size_t count = stages->inferences;
    bool has_samples = stages->count && stages->items[0]->samples_ms;
    g_autofree struct inference *sorted = g_new(struct inference, count);

    for (size_t i = 0; i < count; i++)
        sorted[i] = (struct inference){
            .index = i,
            .input_group = inferences->input_groups ? inferences->input_groups[i] : i,
            .path = stages->paths ? stages->paths[i] : 0,
            .latency_ms = inferences->latencies_ms[i],
        };
    qsort(sorted, count, sizeof *sorted, by_work_then_latency);
    g_autoptr(GArray) groups = find_groups(sorted, count, has_samples);
    struct im_steady_pass pass = {
        .latency_ms = has_samples ? time_stages(stages, groups, inferences->latencies_ms)
                                  : over_groups(groups, inferences->latencies_ms).mean_ms,
        .work_varies = groups->len > 1,
    };

    if (has_samples)
        drop_stalled(stages, groups);
    else /* A burst's mean keeps a pause that shows, and is left out, in a single inference. */
        pass.latency_ms = fmax(pass.latency_ms, sum_of_times(stages));
    pass.stalled = count - stages->inferences;
    pass.noisy = is_noisy(stages);
    return pass;
}

static void shorten(const struct im_stages *stages, struct im_stage *stage, double factor,
                    double less_ms) {
    stage->time_ms = fmax(stage->time_ms * factor - less_ms, 0);
    for (size_t i = 0; i < stages->inferences; i++)
        stage->samples_ms[i] = fmax(stage->samples_ms[i] * factor - less_ms, 0);
}

static bool holds_event_cost(const struct im_stage *stage) {
    return !stage->has_body && !stage->self_timed;
}

/* Part of the work for each event falls within the stage's time, and is about the same for all. So
 * it is no more than the shortest call takes. Returns the stages' new sum. */
static double remove_cost_of_events(struct im_stages *stages, double profiled_ms,
                                    double latency_ms) {
    double sum_ms = 0, calls = 0, shortest_ms = INFINITY;

    for (size_t i = 0; i < stages->count; i++) {
        const struct im_stage *stage = stages->items[i];

        sum_ms += stage->has_body ? 0 : stage->time_ms;
        if (!holds_event_cost(stage))
            continue;
        calls += stage->calls;
        shortest_ms = fmin(shortest_ms, stage->time_ms / stage->calls);
    }
    double all_ms = fmin(sum_ms - latency_ms, most_cost_within * (profiled_ms - sum_ms));
    double each_ms = all_ms > 0 && calls > 0 ? fmin(all_ms / calls, shortest_ms) : 0;

    for (size_t i = 0; each_ms > 0 && i < stages->count; i++) {
        if (holds_event_cost(stages->items[i]))
            shorten(stages, stages->items[i], 1, each_ms * stages->items[i]->calls);
    }
    return sum_ms - each_ms * calls;
}

/* A loop's or a branch's own time holds all that the profiler does between the stages of its body.
 * It keeps only what the other stages leave of the latency. */
static void remove_cost_in_bodies(struct im_stages *stages, double left_ms) {
    double sum_ms = 0;

    for (size_t i = 0; i < stages->count; i++)
        sum_ms += stages->items[i]->has_body ? stages->items[i]->time_ms : 0;
    for (size_t i = 0; sum_ms > left_ms && i < stages->count; i++) {
        if (stages->items[i]->has_body)
            shorten(stages, stages->items[i], left_ms / sum_ms, 0);
    }
}

void im_stages_remove_profiler_cost(struct im_stages *stages, double profiled_ms,
                                    double latency_ms) {
    if (!stages->count || !stages->items[0]->samples_ms || !(latency_ms > 0))
        return;
    double sum_ms = remove_cost_of_events(stages, profiled_ms, latency_ms);

    remove_cost_in_bodies(stages, fmax(latency_ms - sum_ms, 0));
}
