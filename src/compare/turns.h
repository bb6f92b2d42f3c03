/* What the turns of one pair of processes say. Changes are the logarithm of the candidate's time
 * over the baseline's. */
#ifndef IM_COMPARE_TURNS_H
#define IM_COMPARE_TURNS_H

#include "result/result.h"

/* What one process gave: its turns as struct im_round, in time order. The two sides of a pair
 * alternate, and share the target's clock. */
struct im_turns {
    const GArray *rounds;
    int64_t batch;
};

/* NaN with fewer than two turns a side. */
double im_turns_change(struct im_turns baseline, struct im_turns candidate, bool throughput);
/* The mean of the faster half of its turns, as outside load only adds time. If `*calm` is false,
 * only turns count that did not wait for a core; it says afterwards whether there were any. */
double im_turns_typical_ns(struct im_turns turns, bool throughput, bool *calm);
/* Over all inferences, so that a stall counts in full. */
double im_turns_mean_ns(struct im_turns turns, bool throughput);
/* Of the mean of the slowest tenth; NaN with fewer than ten inferences a side. */
double im_turns_tail_change(struct im_turns baseline, struct im_turns candidate);

/* Whether more turns would add little: the change is known to half the tolerance, or to an eighth
 * of its size. It gives the same answer with the sides swapped, and so favours neither. */
bool im_turns_agree(struct im_turns a, struct im_turns b, bool throughput, double tolerance);

#endif
