#include "stats/summary.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

/* The value comes first, so that ascending() sorts these too. */
struct weighed {
    double value, weight;
};

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;

    return (x > y) - (x < y);
}

void im_stats_sort(double *values, size_t count) {
    if (count > 1)
        qsort(values, count, sizeof *values, ascending);
}

double im_stats_quantile(const double *sorted, size_t count, double fraction) {
    if (count == 0)
        return NAN;
    double rank = fraction * (double)(count - 1);
    size_t below = (size_t)rank;

    if (below + 1 >= count)
        return sorted[count - 1];
    return sorted[below] + (rank - (double)below) * (sorted[below + 1] - sorted[below]);
}

double im_stats_median(const double *values, size_t count) {
    g_autofree double *sorted = g_memdup2(values, count * sizeof *values);

    im_stats_sort(sorted, count);
    return im_stats_quantile(sorted, count, 0.5);
}

double im_stats_mean(const double *values, size_t count) {
    double sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return count ? sum / (double)count : NAN;
}

double im_stats_middle_mean(const double *values, const double *weights, size_t count) {
    if (count == 0)
        return NAN;
    g_autofree struct weighed *sorted = g_new(struct weighed, count);
    double total = 0, below = 0, sum = 0;

    for (size_t i = 0; i < count; i++) {
        sorted[i] = (struct weighed){values[i], weights[i]};
        total += weights[i];
    }
    qsort(sorted, count, sizeof *sorted, ascending);
    for (size_t i = 0; i < count; below += sorted[i++].weight) {
        double inside = fmin(below + sorted[i].weight, 0.75 * total) - fmax(below, 0.25 * total);

        sum += fmax(inside, 0) * sorted[i].value;
    }
    return sum / (total / 2);
}

double im_stats_stddev(const double *values, size_t count) {
    double mean = im_stats_mean(values, count);
    double squares = 0;

    for (size_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    return count > 1 ? sqrt(squares / (double)(count - 1)) : NAN;
}
