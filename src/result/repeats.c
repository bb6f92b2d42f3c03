#include "result/repeats.h"

#include <math.h>

#include "stats/student.h"
#include "stats/summary.h"

/* Repeats whose error is this many times that of their processes differ by more than chance. */
static const double clearly_wider = 2;

static struct im_repeat_figures repeat_of(const struct im_result *result,
                                          struct im_processes processes) {
    bool unwanted = !im_result_keeps_disturbed(result);

    return (struct im_repeat_figures){result->figures, processes, unwanted && result->contended,
                                      unwanted && result->disturbed};
}

void im_repeats_add(struct im_repeats *repeats, const struct im_result *result,
                    struct im_arena *arena) {
    int64_t count = CLAMP(result->repeats, 1, INT32_MAX);
    struct im_processes processes = result->processes;

    repeats->count += count;
    repeats->failed += result->error ? count : CLAMP(result->failed_repeats, 0, count);
    if (result->error)
        return;
    if (processes.count)
        processes.items =
            im_arena_copy(arena, processes.items, processes.count * sizeof *processes.items);
    else
        processes = im_result_processes(result, arena);
    *IM_LIST_ADD(&repeats->succeeded, arena) = repeat_of(result, processes);
    repeats->disturbed += result->disturbed && !im_result_keeps_disturbed(result) ? count : 0;
    if (!repeats->output_fingerprint)
        repeats->output_fingerprint = im_arena_strdup(arena, result->output_fingerprint);
}

static bool is_disturbed(const struct im_repeat_figures *repeat, const struct im_metric *metric) {
    return metric->timed && (repeat->disturbed || (repeat->contended && !metric->typical));
}

bool im_repeats_are_disturbed(const struct im_repeats *repeats, const struct im_metric *metric) {
    for (size_t i = 0; i < repeats->succeeded.count; i++) {
        if (!is_disturbed(&repeats->succeeded.items[i], metric))
            return false;
    }
    return repeats->succeeded.count > 0;
}

bool im_repeats_count_in(const struct im_repeats *repeats, size_t index,
                         const struct im_metric *metric) {
    return !is_disturbed(&repeats->succeeded.items[index], metric) ||
           im_repeats_are_disturbed(repeats, metric);
}

double im_repeats_figure(const struct im_repeats *repeats, const struct im_metric *metric) {
    if (repeats->succeeded.count == 1)
        return im_figure_get(&repeats->succeeded.items->figures, metric);
    g_autofree double *values = g_new(double, repeats->succeeded.count + 1);
    bool all_disturbed = im_repeats_are_disturbed(repeats, metric);
    size_t count = 0;
    double sum = 0;

    for (size_t i = 0; i < repeats->succeeded.count; i++) {
        values[count] = im_figure_get(&repeats->succeeded.items[i].figures, metric);
        if (!isnan(values[count]) &&
            (all_disturbed || !is_disturbed(&repeats->succeeded.items[i], metric)))
            sum += values[count++];
    }
    if (metric->join == IM_JOIN_SUM || metric->join == IM_JOIN_MEAN)
        return count == 0 ? NAN : metric->join == IM_JOIN_SUM ? sum : sum / (double)count;
    im_stats_sort(values, count);
    return im_stats_quantile(values, count,
                             metric->join == IM_JOIN_LEAST  ? 0
                             : metric->join == IM_JOIN_MOST ? 1
                                                            : 0.5);
}

struct im_figures im_repeats_figures(const struct im_repeats *repeats) {
    struct im_figures figures;

    for (const struct im_metric *metric = im_metrics; metric->key; metric++)
        im_figure_set(&figures, metric, im_repeats_figure(repeats, metric));
    return figures;
}

/* The logarithms of a figure, in each process and in each run. */
struct evidence {
    double *processes, *runs;
    size_t process_count, run_count, run_start;
};

static void add_process(struct evidence *evidence, double value) {
    if (value > 0 && isfinite(value))
        evidence->processes[evidence->process_count++] = log(value);
}

static void end_run(struct evidence *evidence) {
    size_t count = evidence->process_count - evidence->run_start;

    if (count)
        evidence->runs[evidence->run_count++] =
            im_stats_trimmed_mean_of(evidence->processes + evidence->run_start, count).value;
    evidence->run_start = evidence->process_count;
}

static void add_repeat(struct evidence *evidence, const struct im_repeat_figures *repeat,
                       const struct im_metric *metric) {
    const struct im_process_figures *processes = repeat->processes.items;
    size_t before = evidence->process_count;

    for (size_t i = 0; metric->per_process && i < repeat->processes.count; i++) {
        if (i > 0 && processes[i].repeat != processes[i - 1].repeat)
            end_run(evidence);
        add_process(evidence, im_figure_get(&processes[i].figures, metric));
    }
    if (evidence->process_count == before)
        add_process(evidence, im_figure_get(&repeat->figures, metric));
    end_run(evidence);
}

/* The processes of one run share a spell of the machine, so runs may differ more than they do. */
static struct im_mean weigh(const struct evidence *evidence, const struct im_metric *metric) {
    struct im_mean (*mean_of)(const double *, size_t) =
        metric->join == IM_JOIN_MEDIAN ? im_stats_trimmed_mean_of : im_stats_mean_of;
    struct im_mean mean = mean_of(evidence->processes, evidence->process_count);
    struct im_mean between = mean_of(evidence->runs, evidence->run_count);

    if (between.error > clearly_wider * mean.error)
        mean.degrees = between.degrees;
    if (between.error > mean.error)
        mean.error = between.error;
    return mean;
}

struct im_estimate im_repeats_estimate(const struct im_repeats *repeats,
                                       const struct im_metric *metric) {
    size_t room = 1;

    for (size_t i = 0; i < repeats->succeeded.count; i++)
        room += repeats->succeeded.items[i].processes.count + 1;
    g_autofree double *values = g_new0(double, 2 * room);
    struct evidence evidence = {.processes = values, .runs = values + room};
    bool disturbed = im_repeats_are_disturbed(repeats, metric);

    for (size_t i = 0; i < repeats->succeeded.count; i++) {
        if (disturbed || !is_disturbed(&repeats->succeeded.items[i], metric))
            add_repeat(&evidence, &repeats->succeeded.items[i], metric);
    }
    struct im_estimate estimate = {.value = im_repeats_figure(repeats, metric),
                                   .processes = (double)evidence.process_count,
                                   .disturbed = disturbed,
                                   .least = NAN,
                                   .most = NAN,
                                   .logarithm = weigh(&evidence, metric)};

    if (disturbed)
        estimate.logarithm.error = NAN;
    for (size_t i = 0; i < evidence.process_count; i++) {
        estimate.least = fmin(estimate.least, exp(values[i]));
        estimate.most = fmax(estimate.most, exp(values[i]));
    }
    return estimate;
}

struct im_estimate im_result_estimate(const struct im_result *result,
                                      const struct im_metric *metric) {
    struct im_repeat_figures only = repeat_of(result, result->processes);

    return im_repeats_estimate(&(struct im_repeats){.succeeded = {&only, 1}, .count = 1}, metric);
}

/* The ends come from the processes' mean, which need not be the figure that is shown. */
static struct im_interval holding(struct im_interval interval, double estimate) {
    return isnan(interval.low + estimate)
               ? (struct im_interval){estimate, NAN, NAN}
               : (struct im_interval){estimate, fmin(interval.low, estimate),
                                      fmax(interval.high, estimate)};
}

struct im_interval im_estimate_interval(const struct im_estimate *estimate, double alpha) {
    const struct im_mean *mean = &estimate->logarithm;
    double radius =
        isnan(mean->error) ? NAN : im_stats_t_quantile(1 - alpha / 2, mean->degrees) * mean->error;

    return holding((struct im_interval){0, exp(mean->value - radius), exp(mean->value + radius)},
                   estimate->value);
}

double im_estimate_margin(const struct im_estimate *estimate) {
    struct im_interval interval = im_estimate_interval(estimate, 0.05);

    return fmax(interval.high / estimate->value - 1, 1 - interval.low / estimate->value);
}

struct im_interval im_estimate_change(const struct im_estimate *before,
                                      const struct im_estimate *after,
                                      const struct im_metric *metric, double alpha) {
    const struct im_estimate *from = metric->better == IM_HIGHER_IS_BETTER ? after : before;
    const struct im_estimate *to = from == before ? after : before;
    double change = log(to->value / from->value);

    return holding(im_stats_welch(from->logarithm, to->logarithm, alpha),
                   isfinite(change) ? change : NAN);
}
