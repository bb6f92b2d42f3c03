/* The check of each candidate's outputs against the baseline's, over all of the inputs. */
#ifndef IM_COMPARE_OUTPUTS_H
#define IM_COMPARE_OUTPUTS_H

#include "compare/side.h"

/* Keeps the outputs for each input set that the side's worker holds. A runtime that cannot hand
 * them over is no error: it can still be timed. */
bool im_side_fetch_outputs(struct im_side *side, struct im_error *err);

/* Gives each candidate its agreement. Inputs that were too many to be timed are run now, until
 * `end_ns`; this leaves the sides' cases at other inputs. `target` may be NULL. */
void im_outputs_check(struct im_target *target, struct im_side *sides, size_t count, int64_t end_ns,
                      struct im_comparison *comparison);

#endif
