#include "experiment/sinks/gate.h"

#include <math.h>

#include "compare/diff.h"
#include "compare/write.h"
#include "results/load.h"

enum im_stage_outcome im_baseline_check(struct im_stage *stage, const char *store_path,
                                        json_t **comparison, struct im_error *err) {
    const char *baseline_path = stage->experiment->report.baseline_path;
    double percent = fabs(stage->experiment->report.regression_threshold);
    struct im_criteria criteria = IM_CRITERIA_DEFAULT;

    if (!baseline_path)
        return IM_STAGE_DONE;
    /* The threshold is a loss of throughput, and the gate's a gain in time. */
    criteria.fail_if_slower = 1 / (1 - percent / 100) - 1;
    g_autoptr(GPtrArray) baseline = im_results_load(baseline_path, err);
    g_autoptr(GPtrArray) current = baseline ? im_results_load(store_path, err) : NULL;

    *comparison = current ? im_diff(baseline, current, &criteria, err) : NULL;
    if (!*comparison ||
        !im_format_comparison_text.write(&(struct im_collection){.comparison = *comparison},
                                         &stage->style, stage->details, err)) {
        im_context(err, "report.comparison");
        return IM_STAGE_FAILED;
    }
    if (!im_comparison_tripped(*comparison) && !im_comparison_failed(*comparison))
        return IM_STAGE_DONE;
    if (!im_comparison_tripped(*comparison)) {
        im_fail(err, IM_ERR_RUNTIME, "a case failed, so it cannot be held against %s",
                baseline_path);
        return IM_STAGE_PARTLY;
    }
    im_fail(err, IM_ERR_RUNTIME, "a regression of more than %g%% against %s", percent,
            baseline_path);
    return IM_STAGE_REGRESSED;
}
