/* Measures several models or settings against the first, until each verdict is clear. */
#ifndef IM_COMPARE_COMPARE_H
#define IM_COMPARE_COMPARE_H

#include "compare/outputs.h"
#include "compare/variants.h"
#include "compare/verdict.h"
#include "result/result.h"

struct im_compare_options {
    struct im_criteria criteria;
    struct im_output_limits limits;
    double budget_s; /* NaN: the default */
    bool layers;
};

/* Opens the target of the first variant's settings, and always returns the document of `compare`:
 * what failed is in its results, which are also added to `results`. Ctrl-C keeps the evidence so
 * far. */
json_t *im_compare(const GPtrArray *variants, const struct im_compare_options *options,
                   GPtrArray *results);

#endif
