/* Compares saved results, case by case. */
#ifndef IM_COMPARE_DIFF_H
#define IM_COMPARE_DIFF_H

#include "compare/verdict.h"
#include "result/result.h"

/* Both arrays hold struct im_result, as from im_results_load(); repeats of a case are found by
 * their identity. Returns the document of `diff`, which im_comparison_tripped() judges and the
 * formats of compare/write.h print. Fails with IM_ERR_FILE when no case can be compared. */
json_t *im_diff(const GPtrArray *baseline, const GPtrArray *current,
                const struct im_criteria *criteria, struct im_error *err);

#endif
