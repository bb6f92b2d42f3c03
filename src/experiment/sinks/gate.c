#include "experiment/sinks/gate.h"

#include <math.h>

#include "judge/diff.h"
#include "judge/words.h"
#include "report/comparison/write.h"
#include "saved/load.h"
#include "util/log.h"

static const char remedy[] = "Set run.repeats to 5 or more, for the baseline too.";

/* Cases that were compared, but with too few runs on a side to give an interval. */
static size_t count_single_runs(const struct im_comparison *comparison) {
    size_t count = 0;

    for (size_t i = 0; comparison && i < comparison->candidates.count; i++)
        count += MIN(comparison->candidates.items[i].baseline_processes,
                     comparison->candidates.items[i].current_processes) == 1;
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
    IM_AUTO_SAVED baseline = {0};
    g_autoptr(im_comparison) itself = im_saved_load(path, NULL, &baseline, &err)
                                          ? im_diff(&baseline, &baseline, &criteria, &err)
                                          : NULL;
    size_t single = count_single_runs(itself);

    if (!itself)
        im_log(IM_LOG_WARNING, "report.comparison cannot use its baseline now: %s", err.message);
    else if (single)
        im_log(IM_LOG_WARNING,
               "report.comparison can never trip for %zu of the %zu cases in %s, which have one "
               "run each. %s",
               single, itself->candidates.count, path, remedy);
}

enum im_stage_outcome im_baseline_check(struct im_stage_call *stage, const char *store_path,
                                        struct im_comparison **comparison, struct im_error *err) {
    const char *baseline_path = stage->experiment->report.baseline_path;
    double percent = fabs(stage->experiment->report.regression_threshold);
    struct im_criteria criteria = IM_CRITERIA_DEFAULT;

    if (!baseline_path)
        return IM_STAGE_DONE;
    /* The threshold is a loss of throughput, and the gate's a gain in time. */
    criteria.fail_if_slower = 1 / (1 - percent / 100) - 1;
    IM_AUTO_SAVED baseline = {0};
    IM_AUTO_SAVED current = {0};

    if (im_saved_load(baseline_path, NULL, &baseline, err) &&
        im_saved_load(store_path, stage->experiment->run_id, &current, err))
        *comparison = im_diff(&baseline, &current, &criteria, err);
    if (!*comparison ||
        !im_format_comparison_text.write(&(struct im_collection){.comparison = *comparison},
                                         &stage->style, stage->details, err)) {
        im_context(err, "report.comparison");
        return IM_STAGE_FAILED;
    }
    if ((*comparison)->gate == IM_GATE_PASSED)
        return IM_STAGE_DONE;
    if ((*comparison)->gate != IM_GATE_TRIPPED) {
        im_fail(err, IM_ERR_RUNTIME, "%s", im_words_gate((*comparison)->gate));
        return IM_STAGE_PARTLY;
    }
    im_fail(err, IM_ERR_RUNTIME, "a regression of more than %g%% against %s", percent,
            baseline_path);
    return IM_STAGE_REGRESSED;
}
