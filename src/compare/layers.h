/* Which layers account for a change in time. */
#ifndef IM_COMPARE_LAYERS_H
#define IM_COMPARE_LAYERS_H

#include "compare/side.h"

/* Profiles the finished sides in turn, and sets `layers` of each candidate that has a verdict, in
 * `arena`. A side that cannot be profiled gets a warning. Fails only when the target does, or on
 * Ctrl-C. */
bool im_layers_explain(struct im_target *target, struct im_side *sides, size_t count,
                       struct im_arena *arena, struct im_error *err);

#endif
