#include "stats/steady.h"

#include <glib.h>
#include <math.h>

#include "stats/student.h"
#include "stats/summary.h"

enum { MOST_STRETCHES = 10, FEWEST_STRETCHES = 3, FEWEST_FOR_DRIFT = 6 };
enum { FEWEST_FOR_QUARTILES = 20, FEWEST_FOR_LONG_STRETCHES = 100 };

/* Sorts each end of `medians`. */
static double drift_of(double *medians, size_t stretches) {
    size_t third = stretches / 3;
    double *first = medians, *last = medians + stretches - third;

    im_stats_sort(first, third);
    im_stats_sort(last, third);
    double change = im_stats_quantile(last, third, 0.5) - im_stats_quantile(first, third, 0.5);
    double gap = change > 0 ? last[0] - first[third - 1] : first[0] - last[third - 1];

    double start = im_stats_quantile(first, third, 0.5);

    /* Half of the change must lie between the two ends, not within them, unless that gap is wide.
     */
    return gap > MIN(fabs(change), start) / 2 ? change / start : 0;
}

struct im_steadiness im_stats_steadiness(const double *samples, size_t count) {
    struct im_steadiness steadiness = {NAN, NAN, NAN};
    size_t stretches = MIN(count, MOST_STRETCHES);
    double medians[MOST_STRETCHES];

    if (stretches < FEWEST_STRETCHES)
        return steadiness;
    g_autofree double *sorted = g_memdup2(samples, count * sizeof *samples);

    for (size_t i = 0; i < stretches; i++) {
        size_t begin = i * count / stretches, end = (i + 1) * count / stretches;

        medians[i] = im_stats_median(samples + begin, end - begin);
    }
    im_stats_sort(sorted, count);
    double median = im_stats_quantile(sorted, count, 0.5);

    steadiness.uncertainty = im_stats_t_quantile(0.975, (double)stretches - 1) *
                             im_stats_stddev(medians, stretches) / sqrt((double)stretches) / median;
    double low = im_stats_quantile(sorted, count, 0.25) / median;
    double high = im_stats_quantile(sorted, count, 0.75) / median;

    steadiness.spread = high - low;
    /* One stall can be a short stretch's median. The quartiles hold the true one 95% of the time.
     */
    if (count >= FEWEST_FOR_QUARTILES && count < FEWEST_FOR_LONG_STRETCHES)
        steadiness.uncertainty = MIN(steadiness.uncertainty, MAX(1 - low, high - 1));
    if (stretches >= FEWEST_FOR_DRIFT)
        steadiness.drift = drift_of(medians, stretches);
    return steadiness;
}
