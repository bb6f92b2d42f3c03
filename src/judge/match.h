/* Sorts saved results into cases, and finds each current case's baseline. */
#ifndef IM_JUDGE_MATCH_H
#define IM_JUDGE_MATCH_H

#include "result/identity.h"
#include "result/repeats.h"

struct im_saved_case {
    const struct im_identity *identity;
    struct im_repeats repeats;
    const struct im_result *sample; /* one that did not fail, if there is one */
    const char *repeat_error;       /* of the first that failed */
    struct im_saved_case *partner;  /* on the other side, or NULL */
};

/* struct im_saved_case, in the order of their first results. They live in `arena`, and borrow the
 * results. */
GPtrArray *im_saved_cases(const GPtrArray *results, struct im_arena *arena);
/* Sets `partner` on both sides. */
void im_saved_cases_match(GPtrArray *baseline, GPtrArray *current);

#endif
