/* Intervals for a difference. `alpha` is the chance that one misses the truth. */
#ifndef IM_STATS_INTERVAL_H
#define IM_STATS_INTERVAL_H

#include <stddef.h>

/* The ends are NaN while there are too few values for them. */
struct im_interval {
    double estimate, low, high;
};

/* The mean of independent values. With fewer than two, its error is NaN. */
struct im_mean {
    double value, error, degrees;
};

struct im_mean im_stats_mean_of(const double *values, size_t count);
/* Without an eighth at each end, so that a few wild values neither move it nor widen its error. */
struct im_mean im_stats_trimmed_mean_of(const double *values, size_t count);

/* Student's interval for the mean. Valid for one look. */
struct im_interval im_stats_student(const double *values, size_t count, double alpha);
/* Welch's interval for the mean of `b` less the mean of `a`. Valid for one look. */
struct im_interval im_stats_welch(struct im_mean a, struct im_mean b, double alpha);

/* An interval for the centre of independent differences that holds however often one looks while
 * they come in. A few wild values neither move it nor widen it much. */
struct im_interval im_stats_sequence(const double *values, size_t count, double alpha);
/* What that interval would be at `future_count` values, if the rest were like these. */
struct im_interval im_stats_sequence_forecast(const double *values, size_t count,
                                              size_t future_count, double alpha);
/* Half the width of the sequence for normal values, in standard deviations (divisor n). Infinite
 * where `count` values cannot reach `alpha`. */
double im_stats_sequence_radius(size_t count, double alpha);

#endif
