/* Measures several models or settings against the first, until each verdict is clear. */
#ifndef IM_COMPARE_COMPARE_H
#define IM_COMPARE_COMPARE_H

#include "compare/variants.h"
#include "evaluate/kinds.h"
#include "judge/comparison.h"

struct im_compare_options {
    struct im_criteria criteria;
    double budget_s; /* NaN: the default */
    bool layers;
    struct im_output_choice outputs;
};

/* Opens the target of the first variant's settings, and always returns a comparison: what failed is
 * in its results. Ctrl-C keeps the evidence so far. */
struct im_comparison *im_compare(const GPtrArray *variants,
                                 const struct im_compare_options *options);

#endif
