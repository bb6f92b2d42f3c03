/* Puts sides on different runtimes on equal terms. One runtime takes a single thread by default and
 * another every core; one computes in f32 and another in bf16. */
#ifndef IM_COMPARE_TERMS_H
#define IM_COMPARE_TERMS_H

#include "compare/side.h"
#include "judge/comparison.h"

/* Gives all sides the same threads and precision, unless any has those already, and notes that. */
void im_terms_equalize(struct im_side *sides, size_t count, const struct im_target *target,
                       struct im_comparison *comparison);

#endif
