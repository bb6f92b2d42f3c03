/* Student's t distribution. `degrees` is positive and may be fractional; else each gives NaN. */
#ifndef IM_STATS_STUDENT_H
#define IM_STATS_STUDENT_H

double im_stats_t_cdf(double t, double degrees);
double im_stats_t_quantile(double probability, double degrees);
/* The beta distribution, on which it rests. `a` and `b` are positive. */
double im_stats_beta_cdf(double x, double a, double b);

#endif
