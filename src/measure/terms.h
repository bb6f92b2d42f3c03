/* Puts sides on different runtimes on equal terms. One runtime takes a single thread by default and
 * another every core; one computes in f32 and another in bf16. */
#ifndef IM_MEASURE_TERMS_H
#define IM_MEASURE_TERMS_H

#include "measure/worker.h"

/* Gives all cases the same threads and precision, unless any has those already, and notes that. A
 * case may be NULL. Returns whether their runtimes differ. */
bool im_terms_equalize(struct im_case *const *subjects, size_t count,
                       const struct im_target *target, struct im_warnings *warnings,
                       struct im_arena *arena);

#endif
