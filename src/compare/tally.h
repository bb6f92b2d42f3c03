/* The evidence on one candidate, and when it is enough. The unit is a pair of fresh processes,
 * never a sample: the samples of one process share its memory layout and its core. */
#ifndef IM_COMPARE_TALLY_H
#define IM_COMPARE_TALLY_H

#include "compare/turns.h"
#include "compare/verdict.h"

/* A smaller change in the tail is not reported. */
#define IM_TAIL_TOLERANCE 0.1

struct im_tally {
    const struct im_criteria *criteria;
    double alpha;    /* this candidate's part of the error rate */
    bool throughput; /* set it before the first pair */
    /* A double for each pair: the logarithm of the candidate's time over the baseline's. */
    GArray *typical, *tail;
};

void im_tally_init(struct im_tally *tally, const struct im_criteria *criteria, size_t candidates);
void im_tally_clear(struct im_tally *tally);

void im_tally_add(struct im_tally *tally, struct im_turns baseline, struct im_turns candidate);

/* Valid whenever it is asked for, and without ends during the first few pairs. */
struct im_interval im_tally_change(const struct im_tally *tally);
/* For when measuring is over: gives ends from two pairs up. */
struct im_interval im_tally_final_change(const struct im_tally *tally);
/* Of the mean of the slowest tenth. */
struct im_interval im_tally_tail_change(const struct im_tally *tally);
/* `faster` or `slower` only beyond IM_TAIL_TOLERANCE. */
enum im_verdict im_tally_tail_verdict(const struct im_tally *tally);

/* Whether the verdict and the gate are decided, and no change in the tail is about to show. */
bool im_tally_is_clear(const struct im_tally *tally);
/* About how many pairs in all would decide the verdict and the gate; NaN if there is no telling. */
double im_tally_pairs_needed(const struct im_tally *tally);

#endif
