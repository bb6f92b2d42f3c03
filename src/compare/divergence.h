/* The output check of language models: every side reads the same tokens, and each candidate's
 * logits are held against the baseline's. */
#ifndef IM_COMPARE_DIVERGENCE_H
#define IM_COMPARE_DIVERGENCE_H

#include "compare/side.h"

/* As im_outputs_check(), for a baseline that generates. One side is loaded at a time, and only a
 * window of the baseline's logits is kept, however long --tokens is. */
void im_divergence_check(struct im_target *target, struct im_side *sides, size_t count,
                         int64_t end_ns, struct im_comparison *comparison);

#endif
