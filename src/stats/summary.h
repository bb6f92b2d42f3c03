/* Descriptive statistics. Each gives NaN when there are too few values. */
#ifndef IM_STATS_SUMMARY_H
#define IM_STATS_SUMMARY_H

#include <stddef.h>

void im_stats_sort(double *values, size_t count);
/* Linear interpolation between ranks, as NumPy's default. `fraction` is from 0 to 1. */
double im_stats_quantile(const double *sorted, size_t count, double fraction);
/* Of values in any order, which it leaves as they are. */
double im_stats_median(const double *values, size_t count);
double im_stats_mean(const double *values, size_t count);
/* The mean of the half of the weight that lies between the quartiles. Weights are positive. */
double im_stats_middle_mean(const double *values, const double *weights, size_t count);
/* With divisor n - 1. */
double im_stats_stddev(const double *values, size_t count);

#endif
