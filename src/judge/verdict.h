/* From intervals to a verdict, the same for `compare`, `diff` and the rankings of `report`.
 * Intervals here are of the logarithm of the candidate's time over the baseline's. */
#ifndef IM_JUDGE_VERDICT_H
#define IM_JUDGE_VERDICT_H

#include "judge/gate.h"

/* The tail is noisy, so a smaller change in it is not reported. */
#define IM_TAIL_TOLERANCE 0.1

enum im_verdict {
    IM_VERDICT_NONE, /* not compared */
    IM_VERDICT_INCONCLUSIVE,
    IM_VERDICT_SAME,
    IM_VERDICT_FASTER,
    IM_VERDICT_SLOWER,
};

/* NULL for IM_VERDICT_NONE. */
extern const char *const im_verdict_names[IM_VERDICT_SLOWER + 1];

enum im_verdict im_verdict_of(struct im_interval change, double tolerance);
/* `faster` or `slower` only if the whole interval is beyond the tolerance. */
enum im_verdict im_verdict_beyond(struct im_interval change, double tolerance);

/* A stall in some inferences leaves the typical one as it was, so three changes are judged. One
 * that was not measured is all NaN. */
struct im_time_changes {
    struct im_interval typical, mean, tail; /* the tail is the mean of the slowest tenth */
};

enum im_verdict im_time_verdict(const struct im_time_changes *changes, double tolerance);
/* `decider`, unless NULL, gets the one of the three that gave the outcome. */
enum im_gate im_time_gate(const struct im_time_changes *changes, double fail_if_slower,
                          const struct im_interval **decider);

/* The changes between two sets of repeats, with the typical time taken from `metric`. */
struct im_time_changes im_time_changes_of(const struct im_repeats *baseline,
                                          const struct im_repeats *current,
                                          const struct im_metric *metric, double alpha);

#endif
