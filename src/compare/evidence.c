#include "compare/evidence.h"

#include <math.h>

#include "stats/summary.h"

struct sums {
    double count, mean, squares;
};

const char *im_basis_name(enum im_basis metric) {
    static const char *const names[] = {"latency", "throughput", "mean_latency"};

    return names[metric];
}

bool im_result_is_concurrent(const struct im_result *result) {
    const char *api = im_json_get_text(result->effective, "api");

    if (!api)
        api = im_json_get_text(result->requested, "api");
    return (api && g_ascii_strcasecmp(api, "async") == 0) ||
           im_json_get_count(result->effective, "requests") > 1;
}

/* Chan's rule for joining two samples. */
static void add_sample(struct sums *sums, double count, double mean, double stddev) {
    double step = mean - sums->mean, total = sums->count + count;

    if (!isfinite(mean))
        return;
    sums->squares += (count - 1) * stddev * stddev + step * step * sums->count * count / total;
    sums->mean += step * count / total;
    sums->count = total;
}

static double summary_ms(const struct im_result *result, enum im_basis metric) {
    return metric == IM_BASIS_THROUGHPUT ? 1e3 / result->throughput_fps
           : metric == IM_BASIS_LATENCY  ? result->latency.median_ms
                                         : result->latency.mean_ms;
}

/* How many repeats stand behind an aggregated record's throughput; 1 for any other result. */
static double repeats_behind(const struct im_result *result) {
    double low = im_json_get_number(result->extra, "throughput_fps_min");
    double high = im_json_get_number(result->extra, "throughput_fps_max");
    double count = im_json_get_number(result->extra, "repeats") -
                   fmax(im_json_get_number(result->extra, "failed_repeats"), 0);

    /* OVMobileBench counts failed repeats too, so equal ends may well be one run. */
    return count >= 2 && low > 0 && high > low ? floor(count) : 1;
}

static void add_aggregate(struct sums *sums, const struct im_result *result) {
    double count = repeats_behind(result), mean = result->throughput_fps;
    double low = im_json_get_number(result->extra, "throughput_fps_min");
    double high = im_json_get_number(result->extra, "throughput_fps_max");
    double stddev = im_json_get_number(result->extra, "throughput_fps_stddev");

    /* Up to three values follow from their mean and ends. */
    if (count <= 3) {
        const double values[] = {low, high, fmax(low, fmin(3 * mean - low - high, high))};

        for (size_t i = 0; i < G_N_ELEMENTS(values) && i < (size_t)count; i++)
            add_sample(sums, 1, log(1e3 / values[i]), 0);
        return;
    }
    /* Else take the widest spread that they allow (Bhatia and Davis). */
    if (!(stddev > 0))
        stddev = mean > low && mean < high
                     ? sqrt((high - mean) * (mean - low) * count / (count - 1))
                     : high - low;
    add_sample(sums, count, log(1e3 / mean), stddev / mean);
}

static const struct im_round *round_at(const struct im_result *result, size_t index) {
    return &g_array_index(result->rounds, struct im_round, index);
}

static bool has_processes(const struct im_result *result) {
    size_t count = result->rounds->len;

    return count > 1 && round_at(result, 0)->samples &&
           round_at(result, 0)->process != round_at(result, count - 1)->process;
}

static void add_processes(struct sums *sums, const struct im_result *result, enum im_basis metric) {
    size_t total, first = 0, count = 0;
    g_autofree double *samples = im_result_samples_ms(result, &total);
    double wall_ms = 0;

    for (size_t i = 0; i < result->rounds->len; i++) {
        const struct im_round *round = round_at(result, i);

        count += round->samples ? round->count : 0;
        wall_ms += round->wall_ns > 0 ? (double)round->wall_ns / 1e6 : NAN;
        if (i + 1 < result->rounds->len && round_at(result, i + 1)->process == round->process)
            continue;
        double items = (double)count * (double)MAX(result->batch, 1);
        double ms = metric == IM_BASIS_THROUGHPUT ? wall_ms / items
                    : metric == IM_BASIS_LATENCY  ? im_stats_median(samples + first, count)
                                                  : im_stats_mean(samples + first, count);

        add_sample(sums, 1, log(ms), 0);
        first += count;
        count = 0;
        wall_ms = 0;
    }
}

struct im_moments im_evidence_of(const struct im_repeats *repeats, enum im_basis metric) {
    struct sums sums = {0};

    for (size_t i = 0; i < repeats->results->len; i++) {
        const struct im_result *result = repeats->results->pdata[i];

        if (result->error)
            continue;
        if (has_processes(result))
            add_processes(&sums, result, metric);
        else if (metric == IM_BASIS_THROUGHPUT && repeats_behind(result) > 1)
            add_aggregate(&sums, result);
        else
            add_sample(&sums, 1, log(summary_ms(result, metric)), 0);
    }
    return (struct im_moments){sums.count, sums.count > 0 ? sums.mean : NAN,
                               sums.count > 1 ? sqrt(sums.squares / (sums.count - 1)) : NAN};
}

/* An aggregated record's median latency is only its first repeat's. */
static bool wants_throughput(const struct im_repeats *repeats) {
    const struct im_result *result = repeats->sample;

    return im_result_is_concurrent(result) || im_json_get_number(result->extra, "repeats") > 1;
}

enum im_basis im_evidence_metric(const struct im_repeats *baseline,
                                 const struct im_repeats *current) {
    bool rate = wants_throughput(baseline) || wants_throughput(current);
    const enum im_basis order[] = {rate ? IM_BASIS_THROUGHPUT : IM_BASIS_LATENCY,
                                   rate ? IM_BASIS_LATENCY : IM_BASIS_THROUGHPUT,
                                   IM_BASIS_MEAN_LATENCY};

    for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
        if (im_evidence_of(baseline, order[i]).count > 0 &&
            im_evidence_of(current, order[i]).count > 0)
            return order[i];
    }
    return order[0];
}
