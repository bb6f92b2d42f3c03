/* The input sets that a case runs: whose they are, and what a result says of them. */
#ifndef IM_MEASURE_CASE_INPUTS_H
#define IM_MEASURE_CASE_INPUTS_H

#include "measure/case.h"

/* Has the case share the inputs of `owner`, unless their options ask for different inputs. */
bool im_case_share_inputs(struct im_case *subject, const struct im_case *owner);
/* For a case that shares inputs, once neither plan is pending: takes the owner's guessed sizes, and
 * finds out whether their inputs correspond. */
void im_case_pair_inputs(const struct im_case *subject);
/* Sets the result's notes, batch, MACs, seconds of sound and shapes from the plan as it now is. */
void im_case_record_inputs(const struct im_case *subject, struct im_result *result);
/* Whether the model may keep a state from one inference to the next. */
bool im_case_is_stateful(const struct im_case *subject);

#endif
