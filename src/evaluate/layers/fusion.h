/* A runtime cannot fuse layers across a tensor that it must hand over. */
#ifndef IM_EVALUATE_LAYERS_FUSION_H
#define IM_EVALUATE_LAYERS_FUSION_H

#include "evaluate/layers/taps.h"
#include "profile/stages.h"

/* Adds to the set `changed` the taps' layers that the two graphs run in different ways. A
 * dequantizer or a reorder that only serves the exposed tensor changes nothing. */
void im_fusion_compare(const struct im_taps *taps, const struct im_stages *usual,
                       const struct im_stages *exposed, GHashTable *changed);

#endif
