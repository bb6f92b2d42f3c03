/* The evidence on one candidate, and when it is enough. The unit is a pair of fresh processes,
 * never a sample: the samples of one process share its memory layout and its core. */
#ifndef IM_COMPARE_TALLY_H
#define IM_COMPARE_TALLY_H

#include "compare/turns.h"
#include "judge/verdict.h"

struct im_tally {
    const struct im_criteria *criteria;
    double alpha;    /* this candidate's part of the error rate */
    bool throughput; /* set it before the first pair */
    /* A double for each pair: the logarithm of the candidate's time over the baseline's. */
    GArray *typical, *mean, *tail;
    double baseline_sum_ns, candidate_sum_ns; /* of the processes' means */
};

void im_tally_init(struct im_tally *tally, const struct im_criteria *criteria, size_t candidates);
void im_tally_clear(struct im_tally *tally);

void im_tally_add(struct im_tally *tally, struct im_turns baseline, struct im_turns candidate);

/* Valid whenever it is asked for, and without ends during the first few pairs. */
struct im_interval im_tally_change(const struct im_tally *tally);
/* For when measuring is over: gives ends from two pairs up. */
struct im_time_changes im_tally_final_changes(const struct im_tally *tally);
/* Whether these changes decide the verdict and the gate. */
bool im_tally_decides(const struct im_tally *tally, const struct im_time_changes *changes);
/* Whether they are decided now, and no change in the mean or the tail is about to show. */
bool im_tally_is_clear(const struct im_tally *tally);
/* About how many pairs in all would decide the verdict and the gate; NaN if there is no telling. */
double im_tally_pairs_needed(const struct im_tally *tally);

#endif
