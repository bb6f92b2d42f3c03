/* Compares saved results, case by case. */
#ifndef IM_JUDGE_DIFF_H
#define IM_JUDGE_DIFF_H

#include "judge/comparison.h"

/* What a file or a store holds. */
struct im_saved {
    GPtrArray *results; /* struct im_result */
    GPtrArray *missing; /* NULL, or the label of each planned run that has no result */
};

/* Fails with IM_ERR_FILE when no case can be compared. Keeps no pointer into its arguments. */
struct im_comparison *im_diff(const struct im_saved *baseline, const struct im_saved *current,
                              const struct im_criteria *criteria, struct im_error *err);

/* Holds results to the requirements where there is no baseline. Failed cases and missing runs keep
 * the gate from passing. */
void im_diff_require(const struct im_saved *saved, const struct im_criteria *criteria,
                     struct im_checks *checks, struct im_arena *arena);

#endif
