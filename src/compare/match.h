/* Sorts saved results into cases, and finds each current case's baseline. */
#ifndef IM_COMPARE_MATCH_H
#define IM_COMPARE_MATCH_H

#include "result/result.h"

/* The repeats of one measurement. Borrows them. */
struct im_repeats {
    GPtrArray *results;             /* struct im_result; never empty */
    const struct im_result *sample; /* one that did not fail, if there is one */
    struct im_repeats *partner;     /* on the other side, or NULL */
};

/* struct im_repeats, in the order of their first results, in an array that frees them. */
GPtrArray *im_repeats_group(const GPtrArray *results);
/* Sets `partner` on both sides. */
void im_repeats_match(GPtrArray *baseline, GPtrArray *current);

#endif
