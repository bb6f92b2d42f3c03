#include "experiment/sinks/gate.h"

#include <math.h>

#include "compare/diff.h"
#include "compare/write.h"
#include "saved/load.h"
#include "util/log.h"

static const char remedy[] = "Set run.repeats to 5 or more, for the baseline too.";

/* Cases that were compared, but with too few runs on a side to give an interval. */
static size_t count_single_runs(const json_t *comparison) {
    const json_t *items = im_comparison_items(comparison);
    size_t count = 0;

    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);

        count += MIN(im_json_get_count(item, "baseline_processes"),
                     im_json_get_count(item, "current_processes")) == 1;
    }
    return count;
}

void im_baseline_foresee(const struct im_experiment *experiment) {
    const char *path = experiment->report.baseline_path;
    const struct im_criteria criteria = IM_CRITERIA_DEFAULT;
    struct im_error err = {0};

    if (!path || !experiment->report.enabled)
        return;
    if (experiment->run.repeats == 1)
        im_log(IM_LOG_WARNING,
               "report.comparison can never trip with run.repeats: 1, as one run cannot tell a "
               "regression from noise. %s",
               remedy);
    g_autoptr(GPtrArray) baseline = im_results_load(path, &err);
    g_autoptr(json_t) itself = baseline ? im_diff(baseline, baseline, &criteria, &err) : NULL;
    size_t single = count_single_runs(itself);

    if (!itself)
        im_log(IM_LOG_WARNING, "report.comparison cannot use its baseline now: %s", err.message);
    else if (single)
        im_log(IM_LOG_WARNING,
               "report.comparison can never trip for %zu of the %zu cases in %s, which have one "
               "run each. %s",
               single, json_array_size(im_comparison_items(itself)), path, remedy);
}

/* Exit status 0 must not pass for a clean bill. */
static void tell_undecided(const json_t *comparison, double percent, GString *summary) {
    const json_t *items = im_comparison_items(comparison);
    size_t undecided = im_comparison_count(items, "gate", im_gate_name(IM_GATE_UNDECIDED));
    bool single = count_single_runs(comparison) > 0;

    if (undecided == 0)
        return;
    g_string_append_printf(summary, "; the gate is undecided for %zu of %zu cases", undecided,
                           json_array_size(items));
    im_log(IM_LOG_WARNING,
           "report.comparison has not ruled out a regression of more than %g%%: %s. %s", percent,
           single ? "it can never trip on one run" : "too few runs succeeded for their spread",
           single ? remedy : "Raise run.repeats, for the baseline too.");
}

enum im_stage_outcome im_baseline_check(struct im_stage_call *stage, const char *store_path,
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

    for (guint i = current ? current->len : 0; i-- > 0;) {
        if (!im_result_is_of_run(current->pdata[i], stage->experiment->run_id))
            g_ptr_array_remove_index(current, i);
    }
    *comparison = current ? im_diff(baseline, current, &criteria, err) : NULL;
    if (!*comparison ||
        !im_format_comparison_text.write(&(struct im_collection){.comparison = *comparison},
                                         &stage->style, stage->details, err)) {
        im_context(err, "report.comparison");
        return IM_STAGE_FAILED;
    }
    tell_undecided(*comparison, percent, stage->summary);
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
