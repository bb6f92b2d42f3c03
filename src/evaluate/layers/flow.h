/* How error flows along the pairs: where it enters, and where it is only passed on. */
#ifndef IM_EVALUATE_LAYERS_FLOW_H
#define IM_EVALUATE_LAYERS_FLOW_H

#include "evaluate/layers/match.h"

/* Decides where the reference is cut for the replay, and links each pair to its sources. */
void im_flow_link(struct im_tap_pairs *pairs, struct im_arena *arena);
/* Sets the shares from the sums. If the layers were not `replayed`, all growth of the error counts
 * as entering. Returns the pair where most enters, or NULL if the models agree but for rounding.
 * An error that is `absorbed` does not reach the outputs, and is taken at the last pair that has
 * it. */
const struct im_tap_pair *im_flow_attribute(struct im_tap_pairs *pairs, bool replayed,
                                            bool *absorbed);

#endif
