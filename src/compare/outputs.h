/* The check of each candidate's outputs against the baseline's, over all of the inputs. */
#ifndef IM_COMPARE_OUTPUTS_H
#define IM_COMPARE_OUTPUTS_H

#include "compare/side.h"
#include "evaluate/kinds.h"

/* Keeps the outputs for each input set that the side's worker holds. A runtime that cannot hand
 * them over is no error: it can still be timed. */
bool im_side_fetch_outputs(struct im_side *side, struct im_error *err);

/* Gives each candidate its agreement: on generated inputs from the outputs that were kept, and on
 * files as `evaluate` does. `target` may be NULL. `reload` keeps only one side loaded. */
void im_outputs_check(struct im_target *target, struct im_side *sides, size_t count,
                      const struct im_output_choice *choice, bool reload,
                      struct im_comparison *comparison);

#endif
