#include "compare/turns.h"

#include <math.h>

#include "result/disturbance.h"
#include "stats/summary.h"

/* How far before and after a turn the noise is judged, in turns. */
enum { NOISE_REACH = 4 };

/* Of the typical noise, added to all so that a chance lull does not outweigh the rest. */
static const double local_noise_floor = 0.25;

struct point {
    double at_ns, log_time;
};

/* A value for each turn that lies between two of the other side. */
struct contrasts {
    size_t count;
    double *changes;
    double *local_noise; /* how far those two differ, which does not depend on the change */
};

static void clear_contrasts(struct contrasts *contrasts) {
    g_free(contrasts->changes);
    g_free(contrasts->local_noise);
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

/* The faster half, as outside load only ever adds time. A mean sees below the clock's tick. */
static double typical_ns(struct im_turns turns, size_t index) {
    g_autoptr(GArray) values = durations_ns(turns, index, 1);

    return im_stats_mean(&g_array_index(values, double, 0), MAX(values->len / 2, 1));
}

/* Each shape counts as often as it ran, or the faster half would hold only the short ones. */
static double traffic_ns(const struct im_round *turn) {
    double sum_ns = 0;

    for (size_t shape = 0, seen = 0; seen < turn->count; shape++) {
        g_autoptr(GArray) rounds = im_rounds_of_shape(turn, 1, shape);
        struct im_turns own = {.rounds = rounds};
        size_t count = turn_at(own, 0)->count;

        sum_ns += count ? typical_ns(own, 0) * (double)count : 0;
        seen += count;
    }
    return sum_ns / (double)turn->count;
}

static double turn_ns(struct im_turns turns, size_t index, bool throughput) {
    const struct im_round *turn = turn_at(turns, index);

    if (throughput)
        return (double)MAX(turn->wall_ns, 1) / (double)turn->count / (double)MAX(turns.batch, 1);
    return turn->shapes ? traffic_ns(turn) : typical_ns(turns, index);
}

static struct point point_of(struct im_turns turns, size_t index, bool throughput) {
    const struct im_round *turn = turn_at(turns, index);

    return (struct point){(double)turn->samples[0].start_ns + (double)turn->wall_ns / 2,
                          log(turn_ns(turns, index, throughput))};
}

/* Each turn is held against the line between its two neighbours, which cancels drift. */
static struct contrasts contrast(struct im_turns baseline, struct im_turns candidate,
                                 bool throughput) {
    size_t each = MIN(baseline.rounds->len, candidate.rounds->len);

    if (each < 2)
        return (struct contrasts){0};
    size_t count = 2 * each - 2;
    size_t candidate_place =
        turn_at(candidate, 0)->samples[0].start_ns > turn_at(baseline, 0)->samples[0].start_ns;
    g_autofree struct point *points = g_new0(struct point, count + 2);
    struct contrasts found = {count, g_new(double, count), g_new(double, count)};

    for (size_t i = 0; i < count + 2; i++)
        points[i] = point_of(i % 2 == candidate_place ? candidate : baseline, i / 2, throughput);
    for (size_t i = 0; i < count; i++) {
        struct point before = points[i], own = points[i + 1], after = points[i + 2];
        double span_ns = after.at_ns - before.at_ns, step = after.log_time - before.log_time;
        double along = span_ns > 0 ? (own.at_ns - before.at_ns) / span_ns : 0.5;
        double excess = own.log_time - (before.log_time + along * step);

        found.changes[i] = i % 2 == candidate_place ? -excess : excess;
        found.local_noise[i] = fabs(step);
    }
    return found;
}

/* Noise comes in spells, so a turn counts by the inverse of the variance around it. */
static double *calm_weights(const struct contrasts *contrasts) {
    double least = local_noise_floor * im_stats_mean(contrasts->local_noise, contrasts->count);
    double *weights = g_new(double, contrasts->count);

    for (size_t i = 0; i < contrasts->count; i++) {
        size_t first = i > NOISE_REACH ? i - NOISE_REACH : 0;
        size_t end = MIN(i + NOISE_REACH + 1, contrasts->count);
        double local_noise = least + im_stats_mean(contrasts->local_noise + first, end - first);

        weights[i] = least > 0 ? pow(least / local_noise, 2) : 1;
    }
    return weights;
}

double im_turns_change(struct im_turns baseline, struct im_turns candidate, bool throughput) {
    struct contrasts contrasts = contrast(baseline, candidate, throughput);
    g_autofree double *weights = calm_weights(&contrasts);
    double change = im_stats_middle_mean(contrasts.changes, weights, contrasts.count);

    clear_contrasts(&contrasts);
    return change;
}

static bool is_undisturbed(const struct im_round *turn) {
    size_t count;

    g_free(im_undisturbed_ms(turn, 1, &count));
    return 2 * count > turn->count;
}

double im_turns_typical_ns(struct im_turns turns, bool throughput, bool *calm) {
    g_autofree double *times_ns = g_new(double, turns.rounds->len + 1);
    double least_ns = NAN;
    size_t count = 0;

    for (size_t i = 0; i < turns.rounds->len; i++) {
        times_ns[count] = turn_ns(turns, i, throughput);
        least_ns = fmin(least_ns, times_ns[count]);
        count += *calm || is_undisturbed(turn_at(turns, i));
    }
    *calm = count > 0;
    im_stats_sort(times_ns, count);
    return count ? im_stats_mean(times_ns, (count + 1) / 2) : least_ns;
}

double im_turns_mean_ns(struct im_turns turns, bool throughput) {
    double sum_ns = 0, count = 0;

    for (size_t i = 0; i < turns.rounds->len; i++) {
        const struct im_round *turn = turn_at(turns, i);

        for (size_t j = 0; !throughput && j < turn->count; j++)
            sum_ns += (double)MAX(turn->samples[j].duration_ns, 1);
        sum_ns += throughput ? (double)MAX(turn->wall_ns, 1) / (double)MAX(turns.batch, 1) : 0;
        count += (double)turn->count;
    }
    return sum_ns / count;
}

static double tail_ns(struct im_turns turns, size_t count) {
    g_autoptr(GArray) values = durations_ns(turns, 0, count);
    size_t slowest = values->len / 10;

    return slowest ? im_stats_mean(&g_array_index(values, double, values->len - slowest), slowest)
                   : NAN;
}

double im_turns_tail_change(struct im_turns baseline, struct im_turns candidate) {
    size_t count = MIN(baseline.rounds->len, candidate.rounds->len);

    return log(tail_ns(candidate, count) / tail_ns(baseline, count));
}

bool im_turns_agree(struct im_turns a, struct im_turns b, bool throughput, double tolerance) {
    /* The standard error in interquartile ranges / sqrt(n), for normal noise. It is above a
     * median's 0.93 as neighbouring contrasts share their turns. */
    static const double error_per_range = 1.2;
    struct contrasts found = contrast(a, b, throughput);

    im_stats_sort(found.changes, found.count);
    double range = im_stats_quantile(found.changes, found.count, 0.75) -
                   im_stats_quantile(found.changes, found.count, 0.25);
    double size = fabs(im_stats_quantile(found.changes, found.count, 0.5));

    clear_contrasts(&found);
    return !(error_per_range * range / sqrt((double)found.count) > fmax(tolerance / 2, size / 8));
}
