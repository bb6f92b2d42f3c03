/* Holds a candidate's outputs against the baseline's, one set of inputs at a time. */
#ifndef IM_COMPARE_AGREEMENT_H
#define IM_COMPARE_AGREEMENT_H

#include "judge/agreement.h"
#include "measure/outputs.h"

/* An agreement while input sets are added to it. It lives in the arena. */
struct im_agreement_sum;

struct im_agreement_sum *im_agreement_sum_new(const struct im_criteria *criteria,
                                              struct im_arena *arena);
/* The arrays hold struct im_outputs, one for each set of `inputs`. False if one lacks some. */
bool im_agreement_sum_add(struct im_agreement_sum *sum, const GPtrArray *baseline,
                          const GPtrArray *candidate, const struct im_inputs *inputs);
/* Says why not all can be compared. The first reason stays, and is not copied. */
void im_agreement_sum_stop(struct im_agreement_sum *sum, const char *reason);
/* It is not judged yet. */
struct im_agreement *im_agreement_sum_finish(struct im_agreement_sum *sum);

#endif
