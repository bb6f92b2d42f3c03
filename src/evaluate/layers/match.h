/* Finds the tensors of two models that mean the same. */
#ifndef IM_EVALUATE_LAYERS_MATCH_H
#define IM_EVALUATE_LAYERS_MATCH_H

#include "evaluate/layers/sums.h"
#include "evaluate/layers/taps.h"
#include "judge/layer_errors.h"

struct im_tap_pair {
    const struct im_tap *reference, *candidate;
    enum im_layout layout;
    enum im_matched_by matched_by;

    /* Set by im_flow_link(). Later layers are replayed on the candidate's values of a `cut` pair.
     */
    bool cut;
    IM_LIST_OF(struct im_tap_pair *) sources; /* the nearest earlier pairs that are cut */
    bool adds_sources; /* their errors count by size, and not in relation to their values */

    struct im_sums sums;
    double share; /* of the error at the outputs, the part that enters here */
};

struct im_tap_pairs {
    struct im_tap_pair *items; /* in the reference's order */
    size_t count;
};

/* Pairs taps that have been sketched on the same sample: by name unless the values speak against
 * it, then by their values, then by their place in the graph. */
struct im_tap_pairs im_taps_match(const struct im_taps *reference, const struct im_taps *candidate,
                                  struct im_arena *arena);

#endif
