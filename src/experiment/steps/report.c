/* Writes the sinks from the store, and holds the results against the baseline. */
#include "report/report.h"

#include <string.h>

#include "experiment/sinks/files.h"
#include "experiment/sinks/gate.h"
#include "experiment/sinks/paths.h"
#include "experiment/sinks/records.h"
#include "experiment/sinks/types.h"
#include "experiment/steps/steps.h"
#include "util/file.h"
#include "util/log.h"

struct reporting {
    const struct im_experiment *experiment;
    const char *store_path;
    struct im_store *store;
    struct im_comparison *comparison;
    bool replaces_baseline;
    struct im_report *report; /* made for the first sink that needs it */
};

struct im_report *im_step_new_report(const struct im_experiment *experiment) {
    const struct im_strings *fields = &experiment->report.group_by;
    g_autofree char *group_by = fields->count ? g_strjoinv(",", (char **)fields->items) : NULL;

    return im_report_new(
        &(struct im_report_options){.title = experiment->name,
                                    .run_id = experiment->run_id,
                                    .group_by = im_arena_strdup(experiment->arena, group_by),
                                    .metric = experiment->report.metric});
}

static bool write_page(struct reporting *reporting, const struct im_format *format, GString *out,
                       struct im_error *err) {
    if (!reporting->report) {
        g_autoptr(im_report) report = im_step_new_report(reporting->experiment);

        if (!im_report_read(report, reporting->store_path, err))
            return false;
        if (reporting->comparison && reporting->comparison->candidates.count)
            im_report_add_comparison(report, reporting->comparison);
        else if (reporting->comparison)
            im_report_set_checks(report, &reporting->comparison->checks,
                                 &reporting->comparison->criteria);
        if (!im_report_finish(report, err))
            return false;
        reporting->report = g_steal_pointer(&report);
    }
    return format->write(reporting->report, &(struct im_style){.unicode = true}, out, err);
}

/* The sink is a store too, and keeps the results that it has. */
static bool write_store(const struct reporting *reporting, const struct im_experiment *experiment,
                        const char *path, struct im_error *err) {
    int64_t added;

    if (im_file_same(path, reporting->store_path))
        return true;
    g_autoptr(im_store) sink = im_step_open_store(path, err);

    return sink && im_store_merge(sink, reporting->store_path, &added, err) &&
           im_records_write_table(reporting->store, experiment, sink, err);
}

static bool write_sink(struct reporting *reporting, const struct im_sink_entry *sink,
                       struct im_error *err) {
    g_autofree char *folder = g_path_get_dirname(sink->path);
    g_autoptr(GString) text = g_string_new(NULL);
    struct im_experiment experiment = *reporting->experiment;
    bool made;

    /* A case that the baseline lacked would never be compared again. */
    if (im_path_is_baseline(&experiment, sink->path))
        experiment.report.min_throughput_fps = experiment.report.max_latency_ms = NAN;
    im_log_progress(-1, "writing %s", sink->path);
    if (strcmp(sink->type, "sqlite") == 0)
        return write_store(reporting, &experiment, sink->path, err);
    if (strcmp(sink->type, "json") == 0)
        made = im_records_write_json(reporting->store, &experiment, sink, text, err);
    else if (strcmp(sink->type, "csv") == 0)
        made = im_records_write_csv(reporting->store, &experiment, sink, text, err);
    else
        made = write_page(reporting, im_sink_page_format(sink->type), text, err);
    /* No records make no file, but an earlier one must not pass for this run's. */
    if (made && text->len == 0 && !g_file_test(sink->path, G_FILE_TEST_EXISTS))
        return true;
    return made && im_folder_make(folder, err) &&
           im_file_replace(sink->path, text->str, text->len, err);
}

/* One that fails does not keep the others from being written. */
static size_t write_sinks(struct reporting *reporting, GString *summary) {
    const struct im_items *sinks = &reporting->experiment->report.sinks;
    struct im_error err = {0};
    size_t failed = 0, written = 0;

    for (size_t i = 0; i < sinks->count; i++) {
        const struct im_sink_entry *sink = (const struct im_sink_entry *)sinks->items + i;

        if (!reporting->replaces_baseline &&
            im_path_is_baseline(reporting->experiment, sink->path)) {
            im_log(IM_LOG_WARNING,
                   "%s is the baseline, so only a run that passes is written to it. This run's "
                   "results are in %s.",
                   sink->path, reporting->store_path);
        } else if (!write_sink(reporting, sink, &err)) {
            im_log(IM_LOG_ERROR, "%s", err.message);
            failed++;
        } else if (g_file_test(sink->path, G_FILE_TEST_EXISTS)) {
            g_string_append_printf(summary, "%s%s", written++ ? ", " : "; wrote ", sink->path);
        }
    }
    if (!im_artifacts_write(reporting->store, reporting->experiment, &err)) {
        im_log(IM_LOG_ERROR, "%s", err.message);
        failed++;
    }
    return failed;
}

static bool name_faults(struct im_store *store, const char *run_id, struct im_store_tally *tally,
                        struct im_error *err) {
    g_autoptr(GPtrArray) failed = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) missing = g_ptr_array_new_with_free_func(g_free);

    if (!im_store_tally(store, run_id, tally, missing, err) ||
        !im_store_list_failures(store, run_id, failed, err))
        return false;
    im_step_name_runs("failed", failed);
    im_step_name_runs("missing", missing);
    return true;
}

static struct im_store *open_results(const char *path, struct im_error *err) {
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return im_store_open(path, IM_STORE_READ, err);
    im_fail(err, IM_ERR_FILE, "there are no results at %s; run the step 'run' first", path);
    return NULL;
}

/* IM_STEP_FAILED means that there is nothing to report. */
static enum im_step_outcome judge(struct im_step_call *step, struct im_store *store,
                                  const char *path, struct im_error *err) {
    const struct im_experiment *experiment = step->experiment;
    const struct im_criteria *criteria = &experiment->report.criteria;
    struct im_store_tally tally;

    if (!store || !name_faults(store, experiment->run_id, &tally, err))
        return IM_STEP_FAILED;
    if (tally.ok + tally.failed + tally.missing == 0) {
        im_fail(err, IM_ERR_FILE, "%s has no results with the run_id '%s'", path,
                experiment->run_id);
        return IM_STEP_FAILED;
    }
    im_step_print_tally(&tally, step->summary);
    if (im_criteria_have_gate(criteria) && !(step->gate = im_gate_judge(experiment, path, err)))
        return IM_STEP_PARTLY;
    if (tally.failed || (tally.missing && !criteria->allow_missing)) {
        im_fail(err, IM_ERR_RUNTIME, "some runs %s; --resume measures them",
                tally.failed ? "failed" : "have no result");
        return IM_STEP_PARTLY;
    }
    return step->gate && step->gate->gate > IM_GATE_PASSED ? IM_STEP_REJECTED : IM_STEP_DONE;
}

enum im_step_outcome im_step_judge(struct im_step_call *step, struct im_error *err) {
    g_autofree char *path = im_step_store_path(step);
    g_autoptr(im_store) store = open_results(path, err);

    return judge(step, store, path, err);
}

enum im_step_outcome im_step_report(struct im_step_call *step, struct im_error *err) {
    const struct im_experiment *experiment = step->experiment;
    g_autofree char *path = im_step_store_path(step);

    if (!experiment->report.enabled ||
        (!experiment->run.enabled && !g_file_test(path, G_FILE_TEST_EXISTS))) {
        g_string_append_printf(step->summary, "skipped, as %s.enabled is false",
                               experiment->report.enabled ? "run" : "report");
        return IM_STEP_DONE;
    }
    g_autoptr(im_store) store = open_results(path, err);
    enum im_step_outcome outcome = judge(step, store, path, err);

    if (outcome == IM_STEP_FAILED)
        return outcome;
    bool starts_baseline = outcome == IM_STEP_REJECTED && step->gate->gate == IM_GATE_UNDECIDED &&
                           im_gate_awaits_baseline(experiment);
    struct reporting reporting = {.experiment = experiment,
                                  .store_path = path,
                                  .store = store,
                                  .comparison = step->gate,
                                  .replaces_baseline = outcome == IM_STEP_DONE || starts_baseline};
    size_t failed = write_sinks(&reporting, step->summary);

    im_report_free(reporting.report);
    if (failed == 0)
        return outcome;
    im_fail(err, IM_ERR_FILE, "the report is incomplete; the results are safe in %s", path);
    return IM_STEP_PARTLY;
}
