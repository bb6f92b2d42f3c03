/* A result's figures, from its samples. */
#include <math.h>

#include "result/disturbance.h"
#include "result/result.h"
#include "stats/summary.h"

/* Some of a result's rounds. */
struct rounds {
    const struct im_round *items;
    size_t count;
};

static struct rounds all_rounds(const struct im_result *result) {
    return (struct rounds){(const void *)result->rounds->data, result->rounds->len};
}

static double *samples_ms(struct rounds rounds, size_t *count) {
    size_t total = 0;

    for (size_t i = 0; i < rounds.count; i++)
        total += rounds.items[i].samples ? rounds.items[i].count : 0;
    double *values = g_new(double, MAX(total, 1));

    *count = 0;
    for (size_t i = 0; i < rounds.count; i++) {
        for (size_t j = 0; rounds.items[i].samples && j < rounds.items[i].count; j++)
            values[(*count)++] = (double)rounds.items[i].samples[j].duration_ns / 1e6;
    }
    return values;
}

double *im_result_samples_ms(const struct im_result *result, size_t *count) {
    return samples_ms(all_rounds(result), count);
}

size_t im_result_round_trim(const struct im_result *result, size_t count) {
    return result->trim < 0 || count == 0 ? 0 : MIN((size_t)result->trim, (count - 1) / 2);
}

static void summarize_trimmed(struct im_result *result) {
    struct im_figures *figures = &result->figures;
    struct rounds rounds = all_rounds(result);
    double sum_ms = 0, summed = 0;

    figures->trimmed_low_ms = figures->trimmed_high_ms = NAN;
    for (size_t i = 0, count; i < rounds.count; i++) {
        g_autofree double *values = samples_ms((struct rounds){rounds.items + i, 1}, &count);
        size_t trim = im_result_round_trim(result, count);

        if (count == 0)
            continue;
        im_stats_sort(values, count);
        figures->trimmed_low_ms = fmin(figures->trimmed_low_ms, values[trim]);
        figures->trimmed_high_ms = fmax(figures->trimmed_high_ms, values[count - trim - 1]);
        figures->trimmed_average_last_ms = im_stats_mean(values + trim, count - 2 * trim);
        sum_ms += figures->trimmed_average_last_ms;
        summed++;
    }
    figures->trimmed_average_all_ms = sum_ms / summed;
}

static void derive_rates(const struct im_result *result, struct im_figures *figures) {
    figures->inferences_per_s =
        result->batch > 0 ? figures->throughput_fps / (double)result->batch : NAN;
    /* One at a time, pauses between inferences must not count; several overlap in their latency. */
    double per_s = im_json_get_count(result->effective, "requests") > 1 ? figures->inferences_per_s
                                                                        : 1e3 / figures->median_ms;

    figures->gmacs_per_s = result->figures.macs > 0 ? result->figures.macs * per_s / 1e9 : NAN;
}

static void summarize_rates(const struct im_result *result, struct rounds rounds,
                            struct im_figures *figures) {
    double wall_ns = 0, cpu_ns = 0, missed = 0;

    for (const struct im_round *round = rounds.items; round < rounds.items + rounds.count;
         round++) {
        wall_ns += round->wall_ns >= 0 ? (double)round->wall_ns : NAN;
        cpu_ns += round->cpu_ns >= 0 ? (double)round->cpu_ns : NAN;
        missed += (double)round->missed;
    }
    wall_ns = wall_ns > 0 ? wall_ns : NAN;
    figures->throughput_fps = (double)MAX(result->batch, 1) * figures->iterations * 1e9 / wall_ns;
    figures->cpu_utilization = cpu_ns / wall_ns;
    if (im_json_get_number(result->requested, "rate") > 0)
        figures->missed_deadlines = missed;
    derive_rates(result, figures);
}

/* False if the rounds have no samples. */
static bool summarize(const struct im_result *result, struct rounds rounds,
                      struct im_figures *figures) {
    double percent = im_json_get_number(result->requested, "percentile");
    size_t count;
    g_autofree double *values = samples_ms(rounds, &count);

    if (count == 0)
        return false;
    im_stats_sort(values, count);
    figures->iterations = (double)count;
    figures->min_ms = values[0];
    figures->median_ms = im_stats_quantile(values, count, 0.5);
    figures->mean_ms = im_stats_mean(values, count);
    figures->p90_ms = im_stats_quantile(values, count, 0.9);
    figures->p99_ms = im_stats_quantile(values, count, 0.99);
    figures->max_ms = values[count - 1];
    figures->stddev_ms = im_stats_stddev(values, count);
    figures->tail_ms = im_stats_mean(values + count - count / 10, count / 10);
    if (percent > 0 && percent <= 100)
        figures->percentile_ms = im_stats_quantile(values, count, percent / 100);
    summarize_rates(result, rounds, figures);
    return true;
}

/* Only the median: leaving samples out would flatter a mean or a tail. Returns their count. */
static size_t take_undisturbed_median(const struct im_result *result, struct rounds rounds,
                                      struct im_figures *figures) {
    size_t count;
    g_autofree double *values = im_undisturbed_ms(rounds.items, rounds.count, &count);

    figures->median_ms = im_stats_median(values, count);
    derive_rates(result, figures);
    return count;
}

struct im_processes im_result_processes(const struct im_result *result, struct im_arena *arena) {
    struct rounds all = all_rounds(result);
    struct im_processes processes = {0};

    for (size_t first = 0, end = 1; first < all.count; first = end++) {
        struct im_process_figures process = {.figures = im_figures_unknown()};

        while (end < all.count && all.items[end].process == all.items[first].process)
            end++;
        if (end - first == all.count ||
            !summarize(result, (struct rounds){all.items + first, end - first}, &process.figures))
            continue;
        if (result->figures.undisturbed_samples > 0 && all.items[first].wait_shares)
            take_undisturbed_median(result, (struct rounds){all.items + first, end - first},
                                    &process.figures);
        if (all.items[first].load_ns > 0)
            process.figures.load_ms = (double)all.items[first].load_ns / 1e6;
        *IM_LIST_ADD(&processes, arena) = process;
    }
    return processes;
}

void im_result_derive_rates(struct im_result *result) {
    derive_rates(result, &result->figures);
}

void im_result_summarize(struct im_result *result) {
    struct im_figures *figures = &result->figures;

    if (!summarize(result, all_rounds(result), &result->figures))
        return;
    if (result->trim >= 0)
        summarize_trimmed(result);
    figures->median_of_all_ms = figures->undisturbed_samples = NAN;
    if (im_disturbance_judge(result)) {
        figures->median_of_all_ms = figures->median_ms;
        figures->undisturbed_samples =
            (double)take_undisturbed_median(result, all_rounds(result), figures);
    }
    result->processes = im_result_processes(result, result->arena);
    result->figures.processes = (double)MAX(result->processes.count, 1);
}
