/* Holds a candidate's outputs against the baseline's, one sample at a time. */
#ifndef IM_EVALUATE_AGREEMENT_H
#define IM_EVALUATE_AGREEMENT_H

#include "evaluate/kinds.h"
#include "evaluate/stream.h"

/* An agreement while samples are added to it. It lives in the arena, and borrows the rest. */
struct im_agreement_sum;

struct im_agreement_sum *im_agreement_sum_new(const struct im_case *baseline,
                                              const struct im_output_choice *choice,
                                              const struct im_criteria *criteria,
                                              struct im_arena *arena);
/* Adds the sample's outputs of `side`. Fails only if the choice does not suit the outputs. */
bool im_agreement_sum_add(struct im_agreement_sum *sum, const struct im_stream_sample *sample,
                          size_t side, struct im_error *err);
/* Says why not all can be compared. The first reason stays, and is not copied. */
void im_agreement_sum_stop(struct im_agreement_sum *sum, const char *reason);
/* The same for Ctrl-C, which leaves a gate undecided. */
void im_agreement_sum_interrupt(struct im_agreement_sum *sum, size_t done, size_t all);
/* It is not judged yet. */
struct im_agreement *im_agreement_sum_finish(struct im_agreement_sum *sum);

/* Warns if the baseline's inputs are unlike those that it will see in use. */
void im_agreement_warn_of_inputs(const struct im_case *baseline, struct im_warnings *warnings,
                                 struct im_arena *arena);

#endif
