#include "experiment/sinks/gate.h"

#include <math.h>

#include "compare/diff.h"
#include "compare/write.h"
#include "results/load.h"

static void reword_single_process(json_t *item) {
    const json_t *warnings = json_object_get(item, "warnings");

    for (size_t i = 0; i < json_array_size(warnings); i++) {
        if (im_comparison_says(json_array_get(warnings, i), "code", "single_process"))
            im_json_set_text(json_array_get(warnings, i), "message",
                             "A single run cannot tell a change from noise, so the figure alone "
                             "decided. Raise run.repeats.");
    }
}

/* `diff` wants the whole interval past the threshold, but this key has always been about the
 * figure itself. Only repeats that show it may be noise excuse a figure that is past it. */
static void judge_figures(json_t *comparison, double limit) {
    const json_t *items = im_comparison_items(comparison);

    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);
        bool excused = json_is_array(json_object_get(item, "interval")) &&
                       !im_comparison_says(item, "verdict", "slower");

        reword_single_process(item);
        if (im_json_get_number(item, "ratio") > 1 + limit && !excused) {
            im_json_set_text(item, "gate", im_gate_name(IM_GATE_TRIPPED));
            im_json_set(comparison, "gate_tripped", json_true());
        }
    }
}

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
    if (*comparison)
        judge_figures(*comparison, criteria.fail_if_slower);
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
