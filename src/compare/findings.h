/* The comparison that the finished sides of `compare` give. */
#ifndef IM_COMPARE_FINDINGS_H
#define IM_COMPARE_FINDINGS_H

#include "compare/side.h"
#include "judge/comparison.h"

/* Adds the candidates and finishes the comparison. It takes the sides' results. */
void im_findings(struct im_comparison *comparison, struct im_side *sides, size_t count);

#endif
