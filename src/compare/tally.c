#include "compare/tally.h"

enum { PATIENCE_PAIRS = 20, FARTHEST_FORECAST_PAIRS = 1000000 };

/* The chance of following up a mean or tail that has not changed. */
static const double suspicion_alpha = 0.1;

void im_tally_init(struct im_tally *tally, const struct im_criteria *criteria, size_t candidates) {
    *tally = (struct im_tally){.criteria = criteria,
                               .alpha = (1 - criteria->confidence) / (double)candidates,
                               .typical = g_array_new(FALSE, FALSE, sizeof(double)),
                               .mean = g_array_new(FALSE, FALSE, sizeof(double)),
                               .tail = g_array_new(FALSE, FALSE, sizeof(double))};
}

void im_tally_clear(struct im_tally *tally) {
    g_array_unref(tally->typical);
    g_array_unref(tally->mean);
    g_array_unref(tally->tail);
}

static const double *values_of(const GArray *values) {
    return (const double *)(const void *)values->data;
}

void im_tally_add(struct im_tally *tally, struct im_turns baseline, struct im_turns candidate) {
    double typical = im_turns_change(baseline, candidate, tally->throughput);
    double tail = im_turns_tail_change(baseline, candidate);
    double before_ns = im_turns_mean_ns(baseline, tally->throughput);
    double after_ns = im_turns_mean_ns(candidate, tally->throughput);
    double mean = log(after_ns / before_ns);

    if (isnan(typical))
        return;
    tally->baseline_sum_ns += before_ns;
    tally->candidate_sum_ns += after_ns;
    g_array_append_val(tally->mean, mean);
    g_array_append_val(tally->typical, typical);
    if (!tally->throughput && isfinite(tail))
        g_array_append_val(tally->tail, tail);
}

struct im_interval im_tally_change(const struct im_tally *tally) {
    return im_stats_sequence(values_of(tally->typical), tally->typical->len, tally->alpha);
}

/* While the sequence has no ends, nothing can have stopped it: a final look is the first. */
static struct im_interval interval_of(const struct im_tally *tally, const GArray *values,
                                      bool final) {
    struct im_interval change = im_stats_sequence(values_of(values), values->len, tally->alpha);

    return final && isnan(im_tally_change(tally).low)
               ? im_stats_student(values_of(values), values->len, tally->alpha)
               : change;
}

static struct im_time_changes changes_of(const struct im_tally *tally, bool final) {
    struct im_time_changes changes = {interval_of(tally, tally->typical, final),
                                      interval_of(tally, tally->mean, final),
                                      interval_of(tally, tally->tail, final)};
    double overall = log(tally->candidate_sum_ns / tally->baseline_sum_ns);

    /* The sequence trims a stall that only a few processes met, and must not rule that out. */
    if (overall > changes.mean.high)
        changes.mean.high = overall;
    return changes;
}

struct im_time_changes im_tally_final_changes(const struct im_tally *tally) {
    return changes_of(tally, true);
}

bool im_tally_decides(const struct im_tally *tally, const struct im_time_changes *changes) {
    return im_time_verdict(changes, tally->criteria->tolerance) >= IM_VERDICT_SAME &&
           im_time_gate(changes, tally->criteria->fail_if_slower, NULL) != IM_GATE_UNDECIDED;
}

/* Whether a change beyond IM_TAIL_TOLERANCE is likely, but neither proven nor told by `typical`. */
static bool is_about_to_show(const GArray *values, struct im_interval proven,
                             enum im_verdict typical) {
    enum im_verdict suspected = im_verdict_beyond(
        im_stats_student(values_of(values), values->len, suspicion_alpha), IM_TAIL_TOLERANCE);

    return suspected >= IM_VERDICT_FASTER && suspected != typical &&
           suspected != im_verdict_beyond(proven, IM_TAIL_TOLERANCE) &&
           values->len < PATIENCE_PAIRS;
}

bool im_tally_is_clear(const struct im_tally *tally) {
    struct im_time_changes changes = changes_of(tally, false);
    enum im_verdict typical = im_verdict_of(changes.typical, tally->criteria->tolerance);

    return im_tally_decides(tally, &changes) &&
           !is_about_to_show(tally->mean, changes.mean, typical) &&
           !is_about_to_show(tally->tail, changes.tail, typical);
}

static struct im_interval forecast(const struct im_tally *tally, const GArray *values,
                                   size_t pairs) {
    return im_stats_sequence_forecast(values_of(values), values->len, pairs, tally->alpha);
}

/* An estimate that cannot yet be told from zero is likely too large, so it is halved. */
double im_tally_pairs_needed(const struct im_tally *tally) {
    size_t count = tally->typical->len;
    bool unsure = im_verdict_of(interval_of(tally, tally->typical, true),
                                tally->criteria->tolerance) == IM_VERDICT_INCONCLUSIVE;

    for (size_t pairs = count + 1; count > 1 && pairs < FARTHEST_FORECAST_PAIRS;
         pairs += pairs / 8 + 1) {
        struct im_time_changes then = {forecast(tally, tally->typical, pairs),
                                       forecast(tally, tally->mean, pairs),
                                       forecast(tally, tally->tail, pairs)};
        double shift = unsure ? then.typical.estimate / 2 : 0;

        then.typical.low -= shift;
        then.typical.high -= shift;
        if (im_tally_decides(tally, &then))
            return (double)pairs;
    }
    return NAN;
}
