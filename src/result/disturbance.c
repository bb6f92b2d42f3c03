#include "result/disturbance.h"

#include <math.h>

#include "stats/summary.h"

/* Of a sample's time, the waiting that leaves it undisturbed. */
static const double calm_share = 0.02;
/* Of all the time. Past the first, a mean has moved. No sample shows stolen time, or waiting among
 * several in flight, so past the second all figures have. Past the third, even a sample that did
 * not wait has run on caches and clocks that other work left. */
static const double contended_share = 0.05, unseen_share = 0.1, heavy_share = 0.45;
/* By how much the undisturbed samples may be quicker than all are without their waiting. */
static const double largest_bias = 1.15;

enum { ENOUGH_SAMPLES = 20, SAMPLES_PER_UNDISTURBED = 50, CALM_PER_ALONE = 8 };

static const struct im_round *rounds_of(const struct im_result *result) {
    return (const void *)result->rounds->data;
}

struct im_disturbance im_disturbance_of(const struct im_result *result) {
    double cpu_ns = 0, wait_ns = 0, busy_ns = 0, own_ns = 0, stolen_ns = 0, asleep_ns = 0;

    for (guint i = 0; i < result->rounds->len; i++) {
        const struct im_round *round = &rounds_of(result)[i];

        cpu_ns += (double)round->cpu_ns;
        wait_ns += round->waiting.known ? (double)round->waiting.wait_ns : NAN;
        busy_ns += round->waiting.cores_known ? (double)round->waiting.busy_ns : NAN;
        own_ns += (double)round->waiting.own_ns;
        stolen_ns += (double)round->waiting.stolen_ns;
        asleep_ns += (double)round->waiting.asleep_ns;
    }
    /* Threads that outnumber the cores wait for each other, while nobody else has the cores. All
     * of ours may wait for one other program at once, but seldom more than two for long. */
    double ceded_ns = isnan(busy_ns) ? wait_ns : MIN(wait_ns, 2 * fmax(busy_ns - own_ns, 0));

    return (struct im_disturbance){.waited = wait_ns / (cpu_ns + wait_ns),
                                   .ceded = isnan(wait_ns) ? NAN : ceded_ns / (cpu_ns + wait_ns),
                                   .stolen = stolen_ns / (fmax(busy_ns, own_ns) + stolen_ns),
                                   .asleep_ms = asleep_ns / 1e6};
}

bool im_disturbance_matters(const struct im_disturbance *disturbance) {
    return fmax(disturbance->ceded, 0) + fmax(disturbance->stolen, 0) > contended_share ||
           disturbance->asleep_ms > 0;
}

static double *calm_ms(const struct im_round *rounds, size_t round_count, bool alone,
                       size_t *count) {
    GArray *values = g_array_sized_new(FALSE, FALSE, sizeof(double), 1);

    for (const struct im_round *round = rounds; round < rounds + round_count; round++) {
        for (size_t i = 0; round->samples && round->other_work && i < round->count; i++) {
            double duration_ms = (double)round->samples[i].duration_ns / 1e6;

            if (round->other_work[i].wait_share <= calm_share &&
                !(alone && round->other_work[i].beside))
                g_array_append_val(values, duration_ms);
        }
    }
    *count = values->len;
    return (void *)g_array_free(values, FALSE);
}

double *im_undisturbed_ms(const struct im_round *rounds, size_t round_count, size_t *count) {
    size_t alone_count;
    g_autofree double *calm = calm_ms(rounds, round_count, false, count);
    g_autofree double *alone = calm_ms(rounds, round_count, true, &alone_count);

    /* Cores share caches, memory and often their arithmetic units, so work on another one slows a
     * sample that never waits. On a machine that is never idle, the calm ones are all there is. */
    if (alone_count < MIN(ENOUGH_SAMPLES, (*count + 1) / 2) ||
        alone_count * CALM_PER_ALONE < *count)
        return g_steal_pointer(&calm);
    *count = alone_count;
    return g_steal_pointer(&alone);
}

bool im_undisturbed_suffice(size_t undisturbed, size_t all) {
    return undisturbed >= MIN(ENOUGH_SAMPLES, (all + 1) / 2) &&
           undisturbed * SAMPLES_PER_UNDISTURBED >= all && undisturbed > 0;
}

/* No more than the true median, as the waiting of several threads overlaps. */
static double median_less_waiting_ms(const struct im_result *result) {
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(double));

    for (guint i = 0; i < result->rounds->len; i++) {
        const struct im_round *round = &rounds_of(result)[i];

        for (size_t j = 0; round->other_work && j < round->count; j++) {
            double ms =
                (double)round->samples[j].duration_ns / 1e6 * (1 - round->other_work[j].wait_share);

            g_array_append_val(values, ms);
        }
    }
    return im_stats_median((const void *)values->data, values->len);
}

/* Long inferences are hit more often, so the undisturbed ones may be only a model's quick ones. */
static bool undisturbed_tell(const struct im_result *result) {
    size_t count;
    g_autofree double *calm = calm_ms(rounds_of(result), result->rounds->len, false, &count);

    return im_undisturbed_suffice(count, (size_t)result->figures.iterations) &&
           median_less_waiting_ms(result) <= largest_bias * im_stats_median(calm, count);
}

bool im_disturbance_judge(struct im_result *result) {
    struct im_disturbance found = im_disturbance_of(result);
    double stolen = fmax(found.stolen, 0), lost = fmax(found.ceded, 0) + stolen;
    bool queued = im_result_is_concurrent(result);

    result->figures.cpu_wait_share = 1 - (1 - found.waited) * (1 - stolen);
    result->contended = im_disturbance_matters(&found);
    bool selecting = result->contended && !queued && !im_result_keeps_disturbed(result) &&
                     undisturbed_tell(result);

    result->disturbed = result->contended && (found.asleep_ms > 0 || stolen > unseen_share ||
                                              lost > (selecting ? heavy_share : unseen_share));
    return selecting;
}
