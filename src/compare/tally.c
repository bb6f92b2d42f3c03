#include "compare/tally.h"

#include "stats/summary.h"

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

static const struct im_round *turn_at(struct im_turns turns, size_t index) {
    return &g_array_index(turns.rounds, struct im_round, index);
}

/* Sorted. A clock too coarse for the model must not give a time of zero. */
static GArray *durations_ns(struct im_turns turns, size_t first, size_t count) {
    GArray *values = g_array_new(FALSE, FALSE, sizeof(double));

    for (size_t i = first; i < first + count; i++) {
        for (size_t j = 0; j < turn_at(turns, i)->count; j++) {
            double value = (double)MAX(turn_at(turns, i)->samples[j].duration_ns, 1);

            g_array_append_val(values, value);
        }
    }
    im_stats_sort((double *)(void *)values->data, values->len);
    return values;
}

static double turn_ns(struct im_turns turns, size_t index, bool throughput) {
    const struct im_round *turn = turn_at(turns, index);

    if (throughput)
        return (double)MAX(turn->wall_ns, 1) / (double)turn->count / (double)MAX(turns.batch, 1);
    g_autoptr(GArray) values = durations_ns(turns, index, 1);

    /* The faster half, as outside load only ever adds time. A mean sees below the clock's tick. */
    return im_stats_mean(values_of(values), MAX(values->len / 2, 1));
}

static double tail_ns(struct im_turns turns, size_t count) {
    g_autoptr(GArray) values = durations_ns(turns, 0, count);
    size_t slowest = values->len / 10;

    return im_stats_mean(values_of(values) + values->len - slowest, slowest);
}

static double *turn_changes(struct im_turns baseline, struct im_turns candidate, size_t count,
                            bool throughput) {
    double *changes = g_new(double, count);

    for (size_t i = 0; i < count; i++)
        changes[i] = log(turn_ns(candidate, i, throughput) / turn_ns(baseline, i, throughput));
    return changes;
}

bool im_turns_agree(struct im_turns a, struct im_turns b, bool throughput, double tolerance) {
    /* A normal sample's median has a standard error of this many interquartile ranges / sqrt(n). */
    static const double error_per_range = 0.93;
    size_t count = MIN(a.rounds->len, b.rounds->len);
    g_autofree double *changes = turn_changes(a, b, count, throughput);

    im_stats_sort(changes, count);
    double range =
        im_stats_quantile(changes, count, 0.75) - im_stats_quantile(changes, count, 0.25);

    return !(error_per_range * range / sqrt((double)count) >
             fmax(tolerance / 2, fabs(im_stats_quantile(changes, count, 0.5)) / 8));
}

void im_tally_add(struct im_tally *tally, struct im_turns baseline, struct im_turns candidate) {
    size_t count = MIN(baseline.rounds->len, candidate.rounds->len);

    if (count == 0)
        return;
    g_autofree double *changes = turn_changes(baseline, candidate, count, tally->throughput);
    double typical = im_stats_median(changes, count);
    double tail = log(tail_ns(candidate, count) / tail_ns(baseline, count));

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
