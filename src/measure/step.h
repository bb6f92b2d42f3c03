/* What a language model's profile calls an inference: the prompt, or one new token. `step` is a
 * generation whose phase says which. */
#ifndef IM_MEASURE_STEP_H
#define IM_MEASURE_STEP_H

#include "measure/generation.h"

/* Reads `model` again, with the shapes of a mean step, and so with its MACs and bytes. `signature`
 * is the one that ran, or NULL. */
struct im_graph *im_step_graph(const struct im_graph *model, const char *signature,
                               const struct im_generation *step, struct im_error *err);
/* Equal for steps of about the same work. They are numbered from a worker's first. */
uint64_t im_step_group(const struct im_generation *step, int64_t number);

#endif
