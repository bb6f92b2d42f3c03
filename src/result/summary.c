/* A result's figures, from its samples. */
#include <math.h>

#include "result/disturbance.h"
#include "result/generation.h"
#include "stats/summary.h"

enum { FEWEST_SHAPE_SAMPLES = 3 };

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

static double items_per_inference(const struct im_result *result) {
    double items = 0, sets = 0;

    for (size_t i = 0; i < result->shapes.count; i++) {
        items += (double)(result->shapes.items[i].batch * result->shapes.items[i].sets);
        sets += (double)result->shapes.items[i].sets;
    }
    return sets > 0 ? items / sets : result->batch > 0 ? (double)result->batch : NAN;
}

/* `work` has the MACs and the sound of one inference, which takes `each_ms`. */
static void derive_rates(const struct im_result *result, const struct im_figures *work,
                         double each_ms, struct im_figures *figures) {
    figures->inferences_per_s = figures->throughput_fps / items_per_inference(result);
    /* One at a time, pauses between inferences must not count; several overlap in their latency. */
    double per_s = im_json_get_count(result->effective, "requests") > 1 ? figures->inferences_per_s
                                                                        : 1e3 / each_ms;

    figures->gmacs_per_s = work->macs > 0 ? work->macs * per_s / 1e9 : NAN;
    figures->real_time_factor = work->sound_s > 0 ? each_ms / 1e3 / work->sound_s : NAN;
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
    figures->throughput_fps =
        fmax(items_per_inference(result), 1) * figures->iterations * 1e9 / wall_ns;
    figures->cpu_utilization = cpu_ns / wall_ns;
    if (im_json_get_number(result->requested, "rate") > 0)
        figures->missed_deadlines = missed;
}

/* False if the rounds have no samples. */
static bool summarize_spread(const struct im_result *result, struct rounds rounds,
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
    return true;
}

enum selection { ALL_SAMPLES, UNDISTURBED_SAMPLES };

static double median_ms(struct rounds rounds, enum selection selection, size_t *count) {
    g_autofree double *values = selection == ALL_SAMPLES
                                    ? samples_ms(rounds, count)
                                    : im_undisturbed_ms(rounds.items, rounds.count, count);

    return im_stats_median(values, *count);
}

static bool has_shapes(const struct im_result *result, struct rounds rounds) {
    return result->shapes.count > 0 && rounds.count > 0 && rounds.items->shapes;
}

static struct rounds rounds_in(const GArray *array) {
    return (struct rounds){(const void *)array->data, array->len};
}

/* Each input set counts once, at the median of its shape. The median of all samples would often lie
 * in the gap between two shapes, where their outliers decide it; and the undisturbed samples are
 * more often those of short shapes. */
static size_t take_traffic_median(const struct im_result *result, struct rounds rounds,
                                  enum selection selection, struct im_figures *figures) {
    g_autoptr(GArray) sets_ms = g_array_new(FALSE, FALSE, sizeof(double));
    size_t total = 0, count;

    for (size_t i = 0; i < result->shapes.count; i++) {
        g_autoptr(GArray) own = im_rounds_of_shape(rounds.items, rounds.count, i);
        double shape_ms = median_ms(rounds_in(own), selection, &count);

        total += count;
        for (int64_t set = 0; set < result->shapes.items[i].sets; set++)
            g_array_append_val(sets_ms, shape_ms);
    }
    const double *values = (const void *)sets_ms->data;
    double each_ms = im_stats_mean(values, sets_ms->len);

    figures->median_ms = isnan(each_ms) ? NAN : im_stats_median(values, sets_ms->len);
    derive_rates(result, &result->figures, each_ms, figures);
    return total;
}

static bool has_tokens(struct rounds rounds) {
    return rounds.count > 0 && rounds.items->token_ns;
}

static double phase_ms(struct rounds rounds, enum im_phase phase, enum selection selection) {
    g_autoptr(GArray) parts = im_rounds_of_phase(rounds.items, rounds.count, phase);
    size_t count;

    return median_ms(rounds_in(parts), selection, &count);
}

static void take_phases(const struct im_result *result, struct rounds rounds,
                        enum selection selection, struct im_figures *figures) {
    int64_t prompt_tokens = result->generation.prompt_tokens;

    figures->ttft_ms = phase_ms(rounds, IM_PHASE_PREFILL, selection);
    figures->prefill_tokens_per_s =
        prompt_tokens > 0 ? (double)prompt_tokens * 1e3 / figures->ttft_ms : NAN;
    figures->decode_tokens_per_s = 1e3 / phase_ms(rounds, IM_PHASE_DECODE, selection);
}

/* Only the median: leaving samples out would flatter a mean or a tail. Returns their count. */
static size_t take_median(const struct im_result *result, struct rounds rounds,
                          enum selection selection, struct im_figures *figures) {
    size_t count;

    if (has_shapes(result, rounds))
        return take_traffic_median(result, rounds, selection, figures);
    if (has_tokens(rounds))
        take_phases(result, rounds, selection, figures);
    figures->median_ms = median_ms(rounds, selection, &count);
    derive_rates(result, &result->figures, figures->median_ms, figures);
    return count;
}

/* False if the rounds have no samples. */
static bool summarize(const struct im_result *result, struct rounds rounds,
                      struct im_figures *figures) {
    if (!summarize_spread(result, rounds, figures))
        return false;
    summarize_rates(result, rounds, figures);
    derive_rates(result, &result->figures, figures->median_ms, figures);
    if (has_shapes(result, rounds))
        take_traffic_median(result, rounds, ALL_SAMPLES, figures);
    if (has_tokens(rounds)) {
        take_phases(result, rounds, ALL_SAMPLES, figures);
        im_rounds_summarize_tokens(rounds.items, rounds.count, figures);
    }
    return true;
}

/* False if a shape has too few of the selected samples for a median. */
static bool summarize_shapes(struct im_result *result, enum selection selection) {
    struct rounds all = all_rounds(result);
    bool enough = true;

    for (size_t i = 0, count; has_shapes(result, all) && i < result->shapes.count; i++) {
        g_autoptr(GArray) own = im_rounds_of_shape(all.items, all.count, i);
        struct im_figures *figures = &result->shapes.items[i].figures;

        if (!summarize_spread(result, rounds_in(own), figures))
            continue;
        figures->median_ms = median_ms(rounds_in(own), selection, &count);
        derive_rates(result, figures, figures->median_ms, figures);
        enough &= (double)count >= fmin(FEWEST_SHAPE_SAMPLES, figures->iterations / 2);
    }
    return enough;
}

/* im_disturbance_judge(), on samples that differ only by what disturbed them. */
static bool judge_disturbance(struct im_result *result) {
    if (!has_shapes(result, all_rounds(result)))
        return im_disturbance_judge(result);
    bool all_seen = summarize_shapes(result, UNDISTURBED_SAMPLES);
    g_autoptr(GArray) level = im_result_level_rounds(result);
    GArray *measured = result->rounds;

    for (guint i = 0; !all_seen && i < level->len; i++)
        g_clear_pointer(&g_array_index(level, struct im_round, i).other_work, g_free);
    result->rounds = level;
    bool selecting = im_disturbance_judge(result);

    result->rounds = measured;
    summarize_shapes(result, selecting ? UNDISTURBED_SAMPLES : ALL_SAMPLES);
    return selecting;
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
        if (result->figures.undisturbed_samples > 0 && all.items[first].other_work)
            take_median(result, (struct rounds){all.items + first, end - first},
                        UNDISTURBED_SAMPLES, &process.figures);
        if (all.items[first].load_ns > 0)
            process.figures.load_ms = (double)all.items[first].load_ns / 1e6;
        *IM_LIST_ADD(&processes, arena) = process;
    }
    return processes;
}

void im_result_derive_rates(struct im_result *result) {
    derive_rates(result, &result->figures, result->figures.median_ms, &result->figures);
}

void im_result_summarize(struct im_result *result) {
    struct im_figures *figures = &result->figures;

    if (!summarize(result, all_rounds(result), &result->figures))
        return;
    if (result->trim >= 0)
        summarize_trimmed(result);
    figures->median_of_all_ms = figures->undisturbed_samples = NAN;
    if (judge_disturbance(result)) {
        figures->median_of_all_ms = figures->median_ms;
        figures->undisturbed_samples =
            (double)take_median(result, all_rounds(result), UNDISTURBED_SAMPLES, figures);
    }
    result->processes = im_result_processes(result, result->arena);
    result->figures.processes = (double)MAX(result->processes.count, 1);
}
