#include "measure/quality.h"

#include <math.h>

#include "measure/effective.h"
#include "stats/steady.h"
#include "stats/summary.h"
#include "util/text.h"

enum { ENOUGH_SAMPLES = 20, ENOUGH_BEYOND_PERCENTILE = 5 };

static const double steady_uncertainty = 0.005, steady_drift = 0.02;
static const double noisy_uncertainty = 0.03, noisy_spread = 0.15, large_drift = 0.05;
static const double large_wait_share = 0.03;

bool im_quality_is_steady(const struct im_result *result) {
    size_t count;
    g_autofree double *samples = im_result_samples_ms(result, &count);
    struct im_steadiness steadiness = im_stats_steadiness(samples, count);

    return count >= ENOUGH_SAMPLES && steadiness.uncertainty <= steady_uncertainty &&
           fabs(steadiness.drift) <= steady_drift;
}

static void warn_of_unsteadiness(struct im_result *result, const struct im_steadiness *steadiness) {
    /* With several in flight, waiting in the queue spreads the latencies by itself. */
    bool queued = im_json_get_count(result->effective, "requests") > 1;

    if (steadiness->drift > large_drift)
        im_result_warn(result, "drift",
                       "Latency rose by %.0f%% during the run, as it does when a device heats up "
                       "or other work starts. Let it cool (--cooldown, --cool-to), or fix its "
                       "clocks with --stabilize.",
                       steadiness->drift * 100);
    else if (steadiness->drift < -large_drift)
        im_result_warn(result, "drift",
                       "Latency fell by %.0f%% during the run: it was still warming up, or other "
                       "work ended. Raise --warmup, and measure again.",
                       -steadiness->drift * 100);
    else if (steadiness->uncertainty > noisy_uncertainty ||
             (!queued && steadiness->spread > noisy_spread))
        im_result_warn(result, "noise",
                       "The times are noisy: the median is uncertain by %.1f%%, and the middle "
                       "half of the samples spans %.0f%% of it. Stop other work, pin cores with "
                       "--cpus, or run longer with --time.",
                       steadiness->uncertainty * 100, steadiness->spread * 100);
}

static void count_missed_deadlines(struct im_result *result, double rate_hz) {
    int64_t missed = 0;

    for (size_t i = 0; i < result->rounds->len; i++)
        missed += g_array_index(result->rounds, struct im_round, i).missed;
    im_result_set_extra(result, "missed_deadlines", im_json_count(missed));
    if (missed > 0)
        im_result_warn(result, "missed_deadlines",
                       "%jd of %jd inferences started late: the model does not keep up with %g a "
                       "second. Lower --rate, or allow more --requests.",
                       (intmax_t)missed, (intmax_t)result->iterations, rate_hz);
}

/* OpenVINO's BATCH now and then misses that a batch is whole, and sleeps until its timeout. */
static void warn_of_batch_timeouts(struct im_result *result, const double *samples, size_t count) {
    const char *text = im_effective_property(result, "AUTO_BATCH_TIMEOUT");
    double timeout_ms, total_ms = 0;
    size_t late = 0;

    if (!text || !im_text_to_double(text, &timeout_ms) ||
        im_json_get_count(result->effective, "auto_batch") <= 1)
        return;
    for (size_t i = 0; i < count; i++) {
        total_ms += samples[i];
        late += samples[i] >= result->latency.median_ms + 0.9 * timeout_ms;
    }
    double share = (double)late * timeout_ms / total_ms;

    if (share > large_wait_share)
        im_result_warn(result, "batch_timeout",
                       "%zu of %zu requests may have waited for AUTO_BATCH_TIMEOUT (%g ms), which "
                       "is %.0f%% of the time. The median holds, but the mean and the throughput "
                       "suffer. Stop other work, or batch with --batch.",
                       late, count, timeout_ms, MIN(share, 1) * 100);
}

static void add_percentiles(struct im_result *result, int64_t asked, double *samples,
                            size_t count) {
    const int64_t percents[] = {90, 99, asked == 90 || asked == 99 ? IM_UNKNOWN : asked};
    json_t *rough = json_array();

    for (size_t i = 0; i < G_N_ELEMENTS(percents); i++) {
        if (percents[i] > 0 && percents[i] < 100 &&
            (int64_t)count * (100 - percents[i]) < (int64_t)100 * ENOUGH_BEYOND_PERCENTILE)
            json_array_append_new(rough, json_sprintf("p%d", (int)percents[i]));
    }
    im_result_set_extra(result, "rough_percentiles", rough);
    if (asked > 0) {
        im_stats_sort(samples, count);
        im_result_set_extra(result, "percentile_ms",
                            im_json_number(im_stats_quantile(samples, count, (double)asked / 100)));
    }
}

void im_quality_assess(struct im_result *result, const struct im_settings *settings) {
    size_t count;
    g_autofree double *samples = im_result_samples_ms(result, &count);
    struct im_steadiness steadiness = im_stats_steadiness(samples, count);

    if (count == 0)
        return;
    im_result_set_extra(result, "median_uncertainty", im_json_number(steadiness.uncertainty));
    if (count < ENOUGH_SAMPLES)
        im_result_warn(result, "few_samples",
                       "Only %zu sample%s taken, so the figures are rough. Ask for %d or more "
                       "with --iterations.",
                       count, count == 1 ? " was" : "s were", ENOUGH_SAMPLES);
    if (count >= ENOUGH_SAMPLES || fabs(steadiness.drift) > 4 * large_drift)
        warn_of_unsteadiness(result, &steadiness);
    if (settings->rate_hz > 0)
        count_missed_deadlines(result, settings->rate_hz);
    warn_of_batch_timeouts(result, samples, count);
    add_percentiles(result, settings->percentile, samples, count);
}
