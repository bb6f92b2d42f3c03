/* Has a run settled? Judged from its samples in time order, before any sorting or trimming. */
#ifndef IM_STATS_STEADY_H
#define IM_STATS_STEADY_H

#include <stddef.h>

/* All are fractions of the median, and NaN when there are too few samples to tell. */
struct im_steadiness {
    /* Half the width of a 95% interval for the median. Neighbouring samples are not independent,
     * so it comes from the medians of up to ten consecutive stretches. */
    double uncertainty;
    /* The change from the first third to the last; 0 unless it stands clear of the noise. */
    double drift;
    double spread; /* between the quartiles */
};

struct im_steadiness im_stats_steadiness(const double *samples, size_t count);

#endif
