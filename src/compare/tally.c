#include "compare/tally.h"

enum { TAIL_PATIENCE_PAIRS = 20, FARTHEST_FORECAST_PAIRS = 1000000 };

/* The chance of following up a tail that has not changed. */
static const double tail_suspicion_alpha = 0.1;

void im_tally_init(struct im_tally *tally, const struct im_criteria *criteria, size_t candidates) {
    *tally = (struct im_tally){.criteria = criteria,
                               .alpha = (1 - criteria->confidence) / (double)candidates,
                               .typical = g_array_new(FALSE, FALSE, sizeof(double)),
                               .tail = g_array_new(FALSE, FALSE, sizeof(double))};
}

void im_tally_clear(struct im_tally *tally) {
    g_array_unref(tally->typical);
    g_array_unref(tally->tail);
}

static const double *values_of(const GArray *values) {
    return (const double *)(const void *)values->data;
}

void im_tally_add(struct im_tally *tally, struct im_turns baseline, struct im_turns candidate) {
    double typical = im_turns_change(baseline, candidate, tally->throughput);
    double tail = im_turns_tail_change(baseline, candidate);

    if (isnan(typical))
        return;
    g_array_append_val(tally->typical, typical);
    if (!tally->throughput && isfinite(tail))
        g_array_append_val(tally->tail, tail);
}

struct im_interval im_tally_change(const struct im_tally *tally) {
    return im_stats_sequence(values_of(tally->typical), tally->typical->len, tally->alpha);
}

/* While the sequence has no ends, nothing can have stopped it: this is the first look. */
struct im_interval im_tally_final_change(const struct im_tally *tally) {
    struct im_interval change = im_tally_change(tally);

    return isnan(change.low)
               ? im_stats_student(values_of(tally->typical), tally->typical->len, tally->alpha)
               : change;
}

struct im_interval im_tally_tail_change(const struct im_tally *tally) {
    return im_stats_sequence(values_of(tally->tail), tally->tail->len, tally->alpha);
}

static enum im_verdict tail_verdict_of(struct im_interval change) {
    double margin = log1p(IM_TAIL_TOLERANCE);

    if (change.low > margin || change.high < -margin)
        return change.low > margin ? IM_VERDICT_SLOWER : IM_VERDICT_FASTER;
    return change.low >= -margin && change.high <= margin ? IM_VERDICT_SAME
                                                          : IM_VERDICT_INCONCLUSIVE;
}

enum im_verdict im_tally_tail_verdict(const struct im_tally *tally) {
    return tail_verdict_of(im_tally_tail_change(tally));
}

static bool tail_is_about_to_show(const struct im_tally *tally, enum im_verdict verdict) {
    enum im_verdict suspected = tail_verdict_of(
        im_stats_student(values_of(tally->tail), tally->tail->len, tail_suspicion_alpha));

    return (suspected == IM_VERDICT_SLOWER || suspected == IM_VERDICT_FASTER) &&
           suspected != verdict && suspected != im_tally_tail_verdict(tally) &&
           tally->tail->len < TAIL_PATIENCE_PAIRS;
}

static bool decides(const struct im_tally *tally, struct im_interval change) {
    return im_verdict_of(change, tally->criteria->tolerance) != IM_VERDICT_INCONCLUSIVE &&
           im_gate_of(change, tally->criteria->fail_if_slower) != IM_GATE_UNDECIDED;
}

bool im_tally_is_clear(const struct im_tally *tally) {
    struct im_interval change = im_tally_change(tally);

    return decides(tally, change) &&
           !tail_is_about_to_show(tally, im_verdict_of(change, tally->criteria->tolerance));
}

/* An estimate that cannot yet be told from zero is likely too large, so it is halved. */
double im_tally_pairs_needed(const struct im_tally *tally) {
    size_t count = tally->typical->len;
    struct im_interval now = im_tally_final_change(tally);
    bool unsure = im_verdict_of(now, tally->criteria->tolerance) == IM_VERDICT_INCONCLUSIVE;

    for (size_t pairs = count + 1; count > 1 && pairs < FARTHEST_FORECAST_PAIRS;
         pairs += pairs / 8 + 1) {
        struct im_interval then =
            im_stats_sequence_forecast(values_of(tally->typical), count, pairs, tally->alpha);
        double shift = unsure ? then.estimate / 2 : 0;

        if (decides(tally, (struct im_interval){0, then.low - shift, then.high - shift}))
            return (double)pairs;
    }
    return NAN;
}
