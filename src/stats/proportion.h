/* Shares of a count. `alpha` is the chance that an interval misses the truth. */
#ifndef IM_STATS_PROPORTION_H
#define IM_STATS_PROPORTION_H

#include <stdint.h>

#include "stats/interval.h"

/* Wilson's score interval. `count` is positive. */
struct im_interval im_stats_wilson(int64_t hits, int64_t count, double alpha);
/* The change in a share between two trials on the same `count` items, of which `lost` were hits
 * only in the first and `gained` only in the second. The interval is Agresti and Min's. */
struct im_interval im_stats_paired_change(int64_t lost, int64_t gained, int64_t count,
                                          double alpha);
/* The two-sided p-value of McNemar's exact test. */
double im_stats_mcnemar(int64_t lost, int64_t gained);

#endif
