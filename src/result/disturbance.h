/* Whether other work set a result's figures, from what the kernel said of its rounds. */
#ifndef IM_RESULT_DISTURBANCE_H
#define IM_RESULT_DISTURBANCE_H

#include "result/result.h"

/* Shares of the time that the model's threads were ready to run. Unknown is NaN. */
struct im_disturbance {
    double waited; /* for a core, whoever had it */
    double ceded;  /* the part of that which other programs account for */
    double stolen; /* by the host of a virtual machine */
    double asleep_ms;
};

struct im_disturbance im_disturbance_of(const struct im_result *result);
/* Whether it is enough to move a mean, a tail or a throughput. */
bool im_disturbance_matters(const struct im_disturbance *disturbance);

/* The durations of the samples during which no thread waited, in time order; if there are enough,
 * only those with no other work on any core. Free the array with g_free(). */
double *im_undisturbed_ms(const struct im_round *rounds, size_t round_count, size_t *count);
/* Whether there are enough of those for a median. */
bool im_undisturbed_suffice(size_t undisturbed, size_t all);

/* Of a result whose figures are those of all samples: sets `cpu_wait_share`, `contended` and
 * `disturbed`, and says whether the median is to be taken from the undisturbed samples. */
bool im_disturbance_judge(struct im_result *result);

#endif
