#include "stats/interval.h"

#include <glib.h>
#include <math.h>

#include "stats/student.h"
#include "stats/summary.h"

/* Of the normal mixture over effect sizes. This value is tightest from 5 to 12 values. */
static const double prior_precision = 0.25;

/* Less is rounding. */
static const double least_deviation = 1e-12;

enum { FEWEST_VALUES = 5, VALUES_PER_TRIMMED = 8 };

static struct im_interval around(double centre, double radius) {
    return isfinite(radius) ? (struct im_interval){centre, centre - radius, centre + radius}
                            : (struct im_interval){centre, NAN, NAN};
}

/* Values that are all equal may only show a coarse clock. They count once so many equal signs would
 * be too rare to be chance. */
static double believed(double deviation, size_t count, double alpha) {
    return deviation > least_deviation || pow(2, 1 - (double)count) <= alpha ? deviation : NAN;
}

struct im_interval im_stats_student(const double *values, size_t count, double alpha) {
    double n = (double)count;

    return around(im_stats_mean(values, count),
                  im_stats_t_quantile(1 - alpha / 2, n - 1) *
                      believed(im_stats_stddev(values, count), count, alpha) / sqrt(n));
}

struct im_mean im_stats_mean_of(const double *values, size_t count) {
    return (struct im_mean){im_stats_mean(values, count),
                            im_stats_stddev(values, count) / sqrt((double)count),
                            (double)count - 1};
}

struct im_interval im_stats_welch(struct im_mean a, struct im_mean b, double alpha) {
    double error = sqrt(a.error * a.error + b.error * b.error);

    if (!(error > 0))
        return around(b.value - a.value, error);
    double degrees = pow(error, 4) / (pow(a.error, 4) / a.degrees + pow(b.error, 4) / b.degrees);

    return around(b.value - a.value, im_stats_t_quantile(1 - alpha / 2, degrees) * error);
}

/* Wang and Ramdas, "Anytime-valid t-tests and confidence sequences for Gaussian means with unknown
 * variance" (2023), the scale-invariant mixture. */
double im_stats_sequence_radius(size_t count, double alpha) {
    double n = (double)count, weight = n + prior_precision;
    double q = pow(alpha * alpha * prior_precision / weight, 1 / n);
    double room = q * weight - prior_precision;

    return count > 1 && room > 0 ? sqrt(weight * (1 - q) / room) : INFINITY;
}

static size_t trimmed_at_each_end(size_t count) {
    return count / VALUES_PER_TRIMMED;
}

/* Tukey and McLaughlin's trimmed t: the mean of the middle values behaves as that of so many normal
 * ones, with the squares of the winsorized sample. */
struct im_mean im_stats_trimmed_mean_of(const double *values, size_t count) {
    g_autofree double *sorted = g_memdup2(values, count * sizeof *values);
    size_t trim = trimmed_at_each_end(count), kept = count - 2 * trim;

    if (count < 2)
        return im_stats_mean_of(values, count);
    im_stats_sort(sorted, count);
    for (size_t i = 0; i < trim; i++) {
        sorted[i] = sorted[trim];
        sorted[count - 1 - i] = sorted[count - 1 - trim];
    }
    double squares = pow(im_stats_stddev(sorted, count), 2) * (double)(count - 1);

    return (struct im_mean){im_stats_mean(sorted + trim, kept),
                            sqrt(squares / (double)kept / (double)(kept - 1)), (double)kept - 1};
}

struct im_interval im_stats_sequence_forecast(const double *values, size_t count,
                                              size_t future_count, double alpha) {
    struct im_mean mean = im_stats_trimmed_mean_of(values, count);
    double deviation = mean.error * sqrt(mean.degrees);
    double radius =
        im_stats_sequence_radius(future_count - 2 * trimmed_at_each_end(future_count), alpha);

    return around(mean.value, future_count < FEWEST_VALUES
                                  ? NAN
                                  : believed(deviation, future_count, alpha) * radius);
}

struct im_interval im_stats_sequence(const double *values, size_t count, double alpha) {
    return im_stats_sequence_forecast(values, count, count, alpha);
}
