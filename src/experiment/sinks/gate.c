#include "experiment/sinks/gate.h"

#include "experiment/sinks/paths.h"
#include "saved/load.h"
#include "util/log.h"

static const struct im_sink_entry *baseline_sink(const struct im_experiment *experiment) {
    const struct im_sink_entry *sinks = experiment->report.sinks.items;

    for (size_t i = 0; i < experiment->report.sinks.count; i++) {
        if (im_path_is_baseline(experiment, sinks[i].path))
            return &sinks[i];
    }
    return NULL;
}

bool im_gate_awaits_baseline(const struct im_experiment *experiment) {
    return baseline_sink(experiment) &&
           !g_file_test(experiment->report.baseline_path, G_FILE_TEST_EXISTS);
}

/* A store that is a sink gathers every run_id that passed, and the last of them is the baseline. */
static void keep_newest_run(GPtrArray *results) {
    g_autofree char *newest = NULL;
    double newest_unix_s = 0;

    for (guint i = 0; i < results->len; i++) {
        const struct im_result *next = results->pdata[i];

        if (next->run.attempt_started_unix_s > newest_unix_s) {
            newest_unix_s = next->run.attempt_started_unix_s;
            g_free(newest);
            newest = g_strdup(next->run.id);
        }
    }
    for (guint i = results->len; newest && i-- > 0;) {
        if (g_strcmp0(((const struct im_result *)results->pdata[i])->run.id, newest) != 0)
            g_ptr_array_remove_index(results, i);
    }
}

static bool load_baseline(const struct im_experiment *experiment, struct im_saved *baseline,
                          struct im_error *err) {
    const struct im_sink_entry *sink = baseline_sink(experiment);

    if (!im_saved_load(experiment->report.baseline_path, NULL, baseline, err))
        return false;
    if (sink && g_str_equal(sink->type, "sqlite"))
        keep_newest_run(baseline->results);
    return true;
}

void im_gate_foresee(const struct im_experiment *experiment) {
    IM_AUTO_SAVED baseline = {0};
    struct im_error err = {0};

    if (experiment->report.baseline_path && experiment->report.enabled &&
        !im_gate_awaits_baseline(experiment) && !load_baseline(experiment, &baseline, &err))
        im_log(IM_LOG_WARNING, "report.comparison cannot use its baseline now: %s", err.message);
}

static struct im_comparison *judge_alone(const struct im_experiment *experiment,
                                         const struct im_saved *current) {
    const struct im_criteria *criteria = &experiment->report.criteria;
    struct im_comparison *comparison = im_comparison_new(criteria, true);

    im_diff_require(current, criteria, &comparison->checks, comparison->arena);
    /* A job that has lost its baseline must not pass as if it had been compared. */
    if (experiment->report.baseline_path)
        im_checks_add(&comparison->checks, comparison->arena,
                      (struct im_check){.rule = "fail_if_slower", .gate = IM_GATE_UNDECIDED},
                      "There was no %s to compare with. The first run without a failure becomes "
                      "that baseline, and later runs are held to it.",
                      experiment->report.baseline_path);
    comparison->gate = im_checks_outcome(&comparison->checks, criteria);
    return comparison;
}

struct im_comparison *im_gate_judge(const struct im_experiment *experiment, const char *store_path,
                                    struct im_error *err) {
    IM_AUTO_SAVED baseline = {0};
    IM_AUTO_SAVED current = {0};

    if (!im_saved_load(store_path, experiment->run_id, &current, err))
        return NULL;
    if (!experiment->report.baseline_path || im_gate_awaits_baseline(experiment))
        return judge_alone(experiment, &current);
    struct im_comparison *comparison =
        load_baseline(experiment, &baseline, err)
            ? im_diff(&baseline, &current, &experiment->report.criteria, err)
            : NULL;

    if (!comparison)
        im_context(err, "report.comparison");
    return comparison;
}
