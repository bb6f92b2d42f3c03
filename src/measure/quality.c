#include "measure/quality.h"

#include <math.h>

#include "measure/contention.h"
#include "measure/effective.h"
#include "result/disturbance.h"
#include "result/repeats.h"
#include "stats/steady.h"
#include "stats/summary.h"
#include "util/text.h"

enum { ENOUGH_SAMPLES = 20, ENOUGH_REQUESTS = 4, ENOUGH_BEYOND_PERCENTILE = 5 };

static const double noisy_uncertainty = 0.03, noisy_spread = 0.15, large_drift = 0.05;
static const double large_wait_share = 0.03;

double im_quality_margin(const struct im_result *result) {
    struct im_estimate estimate = im_result_estimate(result, IM_METRIC(median_ms));

    return im_estimate_margin(&estimate);
}

static bool shows_heat(const struct im_result *result) {
    for (size_t i = 0; i < result->warnings.count; i++) {
        if (g_strv_contains((const char *[]){"throttling", "hot", NULL},
                            result->warnings.items[i].code))
            return true;
    }
    return false;
}

/* Those that the median is taken from, in time order. */
static double *headline_samples_ms(const struct im_result *result, size_t *count) {
    g_autoptr(GArray) level = result->shapes.count ? im_result_level_rounds(result) : NULL;
    struct im_result view = *result;

    view.rounds = level ? level : result->rounds;
    return view.figures.undisturbed_samples > 0
               ? im_undisturbed_ms((const void *)view.rounds->data, view.rounds->len, count)
               : im_result_samples_ms(&view, count);
}

static void warn_of_unsteadiness(struct im_result *result, const struct im_steadiness *steadiness) {
    /* With several in flight, waiting in the queue spreads the latencies by itself. */
    bool queued = im_json_get_count(result->effective, "requests") > 1;

    if (steadiness->drift > large_drift)
        im_result_warn(result, "drift", "Latency rose by %.0f%% during the run. %s",
                       steadiness->drift * 100,
                       shows_heat(result)
                           ? "The target was hot: let it cool (--cooldown, --cool-to)."
                           : "Nothing that can be read here says why. Measure again, or fix the "
                             "clocks with --stabilize.");
    else if (steadiness->drift < -large_drift)
        im_result_warn(result, "drift",
                       "Latency fell by %.0f%% during the run: it was still warming up, or other "
                       "work ended. Raise --warmup, and measure again.",
                       -steadiness->drift * 100);
    else if (steadiness->uncertainty > noisy_uncertainty ||
             (!queued && steadiness->spread > noisy_spread))
        im_result_warn(
            result, "noise",
            "The times are noisy: the median moves by %.1f%% during the run, and the middle "
            "half of them spans %.0f%% of it. Pin cores with "
            "--cpus, or run longer with --time.",
            steadiness->uncertainty * 100, steadiness->spread * 100);
}

static void warn_of_missed_deadlines(struct im_result *result, double rate_hz) {
    if (result->figures.missed_deadlines > 0)
        im_result_warn(result, "missed_deadlines",
                       "%.0f of %.0f inferences started late: the model does not keep up with %g a "
                       "second. Lower --rate, or allow more --requests.",
                       result->figures.missed_deadlines, result->figures.iterations, rate_hz);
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
        late += samples[i] >= result->figures.median_ms + 0.9 * timeout_ms;
    }
    double share = (double)late * timeout_ms / total_ms;

    if (share > large_wait_share)
        im_result_warn(result, "batch_timeout",
                       "%zu of %zu requests may have waited for AUTO_BATCH_TIMEOUT (%g ms), which "
                       "is %.0f%% of the time. The median holds, but the mean and the throughput "
                       "suffer. Stop other work, or batch with --batch.",
                       late, count, timeout_ms, MIN(share, 1) * 100);
}

static void mark_rough_percentiles(struct im_result *result, int64_t asked) {
    const int64_t percents[] = {90, 99, asked == 90 || asked == 99 ? IM_UNKNOWN : asked};

    for (size_t i = 0; i < G_N_ELEMENTS(percents); i++) {
        double beyond = result->figures.iterations * (double)(100 - percents[i]) / 100;

        if (percents[i] > 0 && percents[i] < 100 && beyond < ENOUGH_BEYOND_PERCENTILE)
            *IM_LIST_ADD(&result->rough_percentiles, result->arena) =
                im_arena_printf(result->arena, "p%d", (int)percents[i]);
    }
}

void im_quality_check_steadiness(struct im_result *result) {
    size_t count;
    g_autofree double *samples = headline_samples_ms(result, &count);
    struct im_steadiness steadiness = im_stats_steadiness(samples, count);
    bool spoiled = result->disturbed && !im_result_keeps_disturbed(result);
    int enough = im_result_generates(result) ? ENOUGH_REQUESTS : ENOUGH_SAMPLES;

    if (result->figures.iterations < enough && count > 0)
        im_result_warn(result, "few_samples",
                       "Only %.0f %s%s timed, so the figures are rough. Ask for %d or more "
                       "with --iterations.",
                       result->figures.iterations,
                       im_result_generates(result) ? "request" : "inference",
                       result->figures.iterations == 1 ? " was" : "s were", enough);
    if (!spoiled && (count >= ENOUGH_SAMPLES || fabs(steadiness.drift) > 4 * large_drift))
        warn_of_unsteadiness(result, &steadiness);
    if (result->processes.count == 0 && !spoiled)
        result->figures.median_uncertainty = steadiness.uncertainty;
    warn_of_batch_timeouts(result, samples, count);
}

void im_quality_finish(struct im_result *result, const struct im_case *subject,
                       const struct im_target *target) {
    struct im_error err = {0};

    /* A runtime that maps the file sees a change at once, so none of the samples can be trusted. */
    if (subject && result->rounds->len && !im_content_check(subject->files, &err) &&
        err.kind != IM_ERR_INTERRUPTED) {
        g_array_set_size(result->rounds, 0);
        result->figures = im_figures_unknown();
        result->processes = (struct im_processes){0};
        im_result_fail(result, &err);
    }
    im_result_summarize(result);
    result->duration_s = (double)g_get_real_time() / G_USEC_PER_SEC - result->started_unix_s;
    if (!subject || !target)
        return;
    result->figures.median_uncertainty = im_quality_margin(result);
    mark_rough_percentiles(result, subject->settings->percentile);
    warn_of_missed_deadlines(result, subject->settings->rate_hz);
    im_target_assess(target, result);
    im_contention_warn(result);
}
