#include "judge/verdict.h"

/* Outside load moves the mean far more than the typical time, so its interval need only rule out a
 * loss of this much beyond the limit. */
static const double mean_allowance = 0.25;

const char *const im_verdict_names[] = {NULL, "inconclusive", "same", "faster", "slower"};

enum im_verdict im_verdict_of(struct im_interval change, double tolerance) {
    if (isnan(change.estimate))
        return IM_VERDICT_NONE;
    if (change.low >= -log1p(tolerance) && change.high <= log1p(tolerance))
        return IM_VERDICT_SAME;
    if (change.low > 0)
        return IM_VERDICT_SLOWER;
    return change.high < 0 ? IM_VERDICT_FASTER : IM_VERDICT_INCONCLUSIVE;
}

enum im_verdict im_verdict_beyond(struct im_interval change, double tolerance) {
    enum im_verdict verdict = im_verdict_of(change, tolerance);
    bool beyond = change.low > log1p(tolerance) || change.high < -log1p(tolerance);

    return verdict <= IM_VERDICT_SAME || beyond ? verdict : IM_VERDICT_INCONCLUSIVE;
}

enum im_verdict im_time_verdict(const struct im_time_changes *changes, double tolerance) {
    enum im_verdict verdict = im_verdict_of(changes->typical, tolerance);

    if (verdict == IM_VERDICT_NONE)
        return verdict;
    if (changes->mean.low > log1p(tolerance) ||
        (verdict != IM_VERDICT_FASTER &&
         changes->tail.low > log1p(fmax(tolerance, IM_TAIL_TOLERANCE))))
        return IM_VERDICT_SLOWER;
    /* A gross loss that is not yet proven is no ground for `same` either. */
    return verdict == IM_VERDICT_SAME && changes->mean.estimate > log1p(tolerance + mean_allowance)
               ? IM_VERDICT_INCONCLUSIVE
               : verdict;
}

/* Trips like any gate. It passes if the estimate is within the limit, and the interval within the
 * allowance beyond it. */
static enum im_gate lenient_gate(struct im_interval change, double limit, double allowance) {
    if (isnan(change.estimate))
        return IM_GATE_NONE;
    if (isinf(allowance) || !isnan(change.high))
        change.high = fmax(change.estimate, change.high - log1p(allowance));
    return im_gate_at_most(change, log1p(limit));
}

enum im_gate im_time_gate(const struct im_time_changes *changes, double fail_if_slower,
                          const struct im_interval **decider) {
    const struct im_interval *const parts[] = {&changes->typical, &changes->mean, &changes->tail};
    const enum im_gate gates[] = {
        im_gate_at_most(changes->typical, log1p(fail_if_slower)),
        lenient_gate(changes->mean, fail_if_slower, mean_allowance),
        lenient_gate(changes->tail, fmax(fail_if_slower, IM_TAIL_TOLERANCE), INFINITY),
    };
    size_t gravest = 0;

    for (size_t i = 1; i < G_N_ELEMENTS(gates); i++)
        gravest = gates[i] > gates[gravest] ? i : gravest;
    if (decider)
        *decider = parts[gravest];
    return isnan(fail_if_slower) ? IM_GATE_NONE : gates[gravest];
}

static struct im_interval change_of(const struct im_repeats *baseline,
                                    const struct im_repeats *current,
                                    const struct im_metric *metric, double alpha) {
    struct im_estimate before = im_repeats_estimate(baseline, metric);
    struct im_estimate after = im_repeats_estimate(current, metric);

    return im_estimate_change(&before, &after, metric, alpha);
}

struct im_time_changes im_time_changes_of(const struct im_repeats *baseline,
                                          const struct im_repeats *current,
                                          const struct im_metric *metric, double alpha) {
    struct im_time_changes changes = {.typical = change_of(baseline, current, metric, alpha),
                                      .mean = {NAN, NAN, NAN},
                                      .tail = {NAN, NAN, NAN}};

    /* A throughput counts every inference already. */
    if (metric == IM_METRIC(median_ms)) {
        changes.mean = change_of(baseline, current, IM_METRIC(mean_ms), alpha);
        changes.tail = change_of(baseline, current, IM_METRIC(tail_ms), alpha);
    }
    return changes;
}
