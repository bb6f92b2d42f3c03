/* Holds a candidate's outputs against the baseline's, one set of inputs at a time. */
#ifndef IM_COMPARE_AGREEMENT_H
#define IM_COMPARE_AGREEMENT_H

#include "judge/agreement.h"
#include "measure/outputs.h"

/* Both arrays hold a struct im_outputs for each of the sets of `inputs`. `obstacle`, unless NULL,
 * says why there is nothing to compare. The agreement lives in `arena`, and is not judged yet. */
struct im_agreement *im_agreement_of(const GPtrArray *baseline, const GPtrArray *candidate,
                                     const struct im_inputs *inputs, const char *obstacle,
                                     const struct im_criteria *criteria, struct im_arena *arena);

#endif
