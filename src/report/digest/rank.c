/* A row's figures from its repeats, and which rows can be told apart. */
#include <math.h>

#include "report/digest/digest.h"
#include "stats/student.h"
#include "stats/summary.h"

/* The smallest difference that can decide, by the weaker basis of the two rows. One run cannot
 * show what another process or another minute would have changed. */
static const double least_difference[] = {
    [IM_BASIS_NONE] = 0.05,
    [IM_BASIS_ONE_RUN] = 0.03,
    [IM_BASIS_REPEATS] = 0.01,
};

#define AT(member) offsetof(struct im_figures, member)

static double figure_at(const struct im_figures *figures, size_t offset) {
    return *(const double *)(const void *)((const char *)figures + offset);
}

/* The figure of each repeat that succeeded and has it, sorted. */
static size_t gather(const struct im_row *row, size_t offset, double *values) {
    size_t count = 0;

    for (size_t i = 0; i < row->repeats->len; i++) {
        const struct im_repeat *repeat = row->repeats->pdata[i];

        if (!repeat->error && !isnan(figure_at(&repeat->figures, offset)))
            values[count++] = figure_at(&repeat->figures, offset);
    }
    im_stats_sort(values, count);
    return count;
}

static void join_figures(struct im_row *row, double *values) {
    static const struct {
        size_t offset;
        double quantile; /* negative: the mean */
    } rules[] = {
        {AT(median_ms), 0.5},
        {AT(mean_ms), -1},
        {AT(p90_ms), 0.5},
        {AT(p99_ms), 0.5},
        {AT(min_ms), 0},
        {AT(max_ms), 1},
        {AT(stddev_ms), 0.5},
        {AT(throughput_fps), -1},
        {AT(load_ms), 0.5},
        {AT(first_inference_ms), 0.5},
        {AT(peak_rss_bytes), 1},
        {AT(cpu_utilization), -1},
        {AT(trimmed_average_all_ms), -1},
        {AT(energy_per_inference_mj), -1},
        {AT(gmacs_per_s), 0.5},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        size_t count = gather(row, rules[i].offset, values);

        *(double *)(void *)((char *)&row->figures + rules[i].offset) =
            rules[i].quantile < 0 ? im_stats_mean(values, count)
                                  : im_stats_quantile(values, count, rules[i].quantile);
    }
    size_t count = gather(row, AT(iterations), values);

    row->figures.iterations = round(im_stats_mean(values, count) * (double)count);
}

/* Finding a quantile takes many steps, and most rows ask for the same few. */
static double critical_t(double degrees) {
    static _Thread_local double known[64];
    size_t whole = (size_t)CLAMP(degrees, 1, 63);

    if (known[whole] == 0)
        known[whole] = im_stats_t_quantile(0.975, (double)whole);
    return known[whole];
}

static void set_error(struct im_row_estimate *estimate, enum im_basis basis, double log_deviation,
                      double count) {
    estimate->basis = basis;
    estimate->log_error = log_deviation / sqrt(count);
    estimate->degrees = count - 1;
    estimate->margin = critical_t(estimate->degrees) * estimate->log_error;
}

static void estimate_from(struct im_row_estimate *estimate, enum im_basis basis,
                          const double *values, size_t count) {
    g_autofree double *logs = g_new(double, count + 1);
    double least = estimate->value, most = estimate->value;

    for (size_t i = 0; i < count; i++) {
        logs[i] = log(values[i]);
        least = fmin(least, values[i]);
        most = fmax(most, values[i]);
    }
    if (!isfinite(im_stats_stddev(logs, count)))
        return;
    estimate->least = least;
    estimate->most = most;
    set_error(estimate, basis, im_stats_stddev(logs, count), (double)count);
}

/* An aggregated record keeps only the ends. The range of n normal values is close to sqrt(n)
 * deviations for n up to 10. */
static void estimate_from_range(struct im_row_estimate *estimate, const struct im_repeat *record) {
    double count = record->stands_for - record->failed;

    if (count < 2 || !(record->least_fps > 0 && record->most_fps > record->least_fps))
        return;
    estimate->least = record->least_fps;
    estimate->most = record->most_fps;
    set_error(estimate, IM_BASIS_REPEATS,
              log(record->most_fps / record->least_fps) / sqrt(fmin(count, 10)), count);
}

static void set_estimate(struct im_row *row, enum im_goal metric, double *values) {
    size_t offset = metric == IM_LATENCY ? AT(median_ms) : AT(throughput_fps);
    double value = figure_at(&row->figures, offset);
    struct im_row_estimate *estimate = &row->estimates[metric];
    const struct im_sketch *sketch = row->typical->sketch;
    size_t count = gather(row, offset, values);

    *estimate =
        (struct im_row_estimate){value > 0 ? value : NAN, IM_BASIS_NONE, NAN, NAN, NAN, NAN, NAN};
    if (!(value > 0))
        return;
    if (count > 1)
        estimate_from(estimate, IM_BASIS_REPEATS, values, count);
    else if (sketch)
        estimate_from(estimate, IM_BASIS_ONE_RUN,
                      metric == IM_LATENCY ? sketch->block_median_ms : sketch->block_fps,
                      sketch->block_count);
    else if (metric == IM_THROUGHPUT)
        estimate_from_range(estimate, row->typical);
}

static const struct im_repeat *choose_typical(const struct im_row *row) {
    const struct im_repeat *typical = row->repeats->pdata[0];

    for (size_t i = 1; i < row->repeats->len; i++) {
        const struct im_repeat *repeat = row->repeats->pdata[i];
        double middle_ms = row->figures.median_ms;

        if (!repeat->error && (typical->error || fabs(repeat->figures.median_ms - middle_ms) <
                                                     fabs(typical->figures.median_ms - middle_ms)))
            typical = repeat;
    }
    return typical;
}

void im_row_summarize(struct im_row *row) {
    g_autofree double *values = g_new(double, row->repeats->len);

    join_figures(row, values);
    row->typical = choose_typical(row);
    row->error = row->typical->error;
    for (size_t i = 0; i < row->repeats->len; i++) {
        const struct im_repeat *repeat = row->repeats->pdata[i];

        row->repeat_count += repeat->stands_for;
        row->failed_count += repeat->error ? repeat->stands_for : repeat->failed;
    }
    for (enum im_goal metric = 0; metric < IM_GOALS; metric++) {
        set_estimate(row, metric, values);
        row->times_best[metric] = NAN;
    }
}

const struct im_layer_times *im_row_profile(const struct im_row *row) {
    for (size_t i = 0; !row->typical->profile.count && i < row->repeats->len; i++) {
        const struct im_repeat *repeat = row->repeats->pdata[i];

        if (repeat->profile.count)
            return &repeat->profile;
    }
    return &row->typical->profile;
}

static double times_slower(const struct im_row *row, const struct im_row *than,
                           enum im_goal metric) {
    double ratio = row->estimates[metric].value / than->estimates[metric].value;

    return metric == IM_LATENCY ? ratio : 1 / ratio;
}

bool im_row_beats(const struct im_row *a, const struct im_row *b, enum im_goal metric) {
    return times_slower(b, a, metric) > 1;
}

/* Welch's test on the logarithms. A side whose spread is unknown adds none. */
static bool differ(const struct im_row_estimate *a, const struct im_row_estimate *b) {
    const struct im_row_estimate *sides[] = {a, b};
    double difference = fabs(log(a->value / b->value)), variance = 0, weight = 0;

    if (difference < log1p(least_difference[MIN(a->basis, b->basis)]))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(sides); i++) {
        if (sides[i]->basis != IM_BASIS_NONE) {
            variance += pow(sides[i]->log_error, 2);
            weight += pow(sides[i]->log_error, 4) / sides[i]->degrees;
        }
    }
    /* The small addition keeps 1.9999999 degrees from being rounded down. */
    return !(weight > 0) ||
           difference > critical_t(variance * variance / weight + 1e-6) * sqrt(variance);
}

static int better_first(const void *a, const void *b, void *metric_pointer) {
    const struct im_row *x = *(const struct im_row *const *)a,
                        *y = *(const struct im_row *const *)b;
    enum im_goal metric = *(enum im_goal *)metric_pointer;

    if (x->standings[metric] != y->standings[metric])
        return x->standings[metric] == IM_BEHIND ? 1 : -1;
    return im_row_beats(y, x, metric) - im_row_beats(x, y, metric);
}

/* A case that was run again competes with its newest run only. */
static GPtrArray *contenders(const GPtrArray *rows, enum im_goal metric) {
    g_autoptr(GHashTable) newest = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *ranked = g_ptr_array_new();

    for (size_t i = 0; i < rows->len; i++) {
        struct im_row *row = rows->pdata[i];
        const struct im_row *other = g_hash_table_lookup(newest, row->exact_key);

        if (!other || !(row->started_unix_s < other->started_unix_s))
            g_hash_table_insert(newest, (char *)row->exact_key, row);
    }
    for (size_t i = 0; i < rows->len; i++) {
        struct im_row *row = rows->pdata[i];
        const struct im_row *latest = g_hash_table_lookup(newest, row->exact_key);

        if (g_str_equal(row->run_key, latest->run_key) && !isnan(row->estimates[metric].value))
            g_ptr_array_add(ranked, row);
    }
    return ranked;
}

void im_group_rank(struct im_group *group, bool standings) {
    for (enum im_goal metric = 0; metric < IM_GOALS; metric++) {
        GPtrArray *ranked = group->ranked[metric] = contenders(group->rows, metric);

        g_ptr_array_sort_with_data(ranked, better_first, &metric);
        if (ranked->len < 2 || !standings)
            continue;
        struct im_row *best = ranked->pdata[0];

        for (size_t i = 0; i < ranked->len; i++) {
            struct im_row *row = ranked->pdata[i];
            bool behind = differ(&row->estimates[metric], &best->estimates[metric]);

            row->times_best[metric] = times_slower(row, best, metric);
            row->standings[metric] = behind ? IM_BEHIND : IM_TIE;
            group->ties[metric] += i > 0 && !behind;
        }
        g_ptr_array_sort_with_data(ranked, better_first, &metric);
        if (group->ties[metric] == 0)
            best->standings[metric] = IM_BEST;
    }
}
