/* Writes the sinks from the store, and holds the results against the baseline. */
#include "report/report.h"

#include <inttypes.h>
#include <string.h>

#include "experiment/sinks/files.h"
#include "experiment/sinks/gate.h"
#include "experiment/sinks/records.h"
#include "experiment/sinks/types.h"
#include "experiment/stages/stages.h"
#include "judge/comparison.h"
#include "util/file.h"
#include "util/log.h"

struct reporting {
    const struct im_experiment *experiment;
    const char *store_path;
    struct im_store *store;
    struct im_comparison *comparison;
    struct im_report *report; /* made for the first sink that needs it */
};

static bool write_page(struct reporting *reporting, const struct im_format *format, GString *out,
                       struct im_error *err) {
    if (!reporting->report) {
        g_autoptr(im_report) report = im_report_new(&(struct im_report_options){
            .title = reporting->experiment->name, .run_id = reporting->experiment->run_id});

        if (!im_report_read(report, reporting->store_path, err))
            return false;
        if (reporting->comparison)
            im_report_add_comparison(report, reporting->comparison);
        if (!im_report_finish(report, err))
            return false;
        reporting->report = g_steal_pointer(&report);
    }
    return format->write(reporting->report, &(struct im_style){.unicode = true}, out, err);
}

/* The sink is a store too, and keeps the results that it has. */
static bool write_store(const struct reporting *reporting, const char *path, struct im_error *err) {
    int64_t added;

    if (im_file_same(path, reporting->store_path))
        return true;
    g_autoptr(im_store) sink = im_stage_open_store(path, err);

    return sink && im_store_merge(sink, reporting->store_path, &added, err) &&
           im_records_write_table(reporting->store, reporting->experiment, sink, err);
}

static bool write_sink(struct reporting *reporting, const struct im_sink_entry *sink,
                       struct im_error *err) {
    g_autofree char *folder = g_path_get_dirname(sink->path);
    g_autoptr(GString) text = g_string_new(NULL);
    bool made;

    im_log_progress(-1, "writing %s", sink->path);
    if (strcmp(sink->type, "sqlite") == 0)
        return write_store(reporting, sink->path, err);
    if (im_file_same(sink->path, reporting->store_path))
        return im_fail(err, IM_ERR_FILE, "%s would overwrite the store", sink->path);
    if (strcmp(sink->type, "json") == 0)
        made = im_records_write_json(reporting->store, reporting->experiment, sink, text, err);
    else if (strcmp(sink->type, "csv") == 0)
        made = im_records_write_csv(reporting->store, reporting->experiment, sink, text, err);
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

        if (!write_sink(reporting, sink, &err)) {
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

enum im_stage_outcome im_stage_report(struct im_stage_call *stage, struct im_error *err) {
    const struct im_experiment *experiment = stage->experiment;
    g_autofree char *path = im_stage_store_path(stage);
    bool stored = g_file_test(path, G_FILE_TEST_EXISTS);
    struct im_store_tally tally;

    if (!experiment->report.enabled || (!experiment->run.enabled && !stored)) {
        g_string_append_printf(stage->summary, "skipped, as %s.enabled is false",
                               experiment->report.enabled ? "run" : "report");
        return IM_STAGE_DONE;
    }
    if (!stored) {
        im_fail(err, IM_ERR_FILE, "there are no results at %s; run the stage 'run' first", path);
        return IM_STAGE_FAILED;
    }
    g_autoptr(im_store) store = im_store_open(path, IM_STORE_READ, err);

    if (!store || !im_store_tally(store, experiment->run_id, &tally, NULL, err))
        return IM_STAGE_FAILED;
    if (tally.ok + tally.failed + tally.missing == 0) {
        im_fail(err, IM_ERR_FILE, "%s has no results with the run_id '%s'", path,
                experiment->run_id);
        return IM_STAGE_FAILED;
    }
    if (tally.missing)
        im_log(IM_LOG_WARNING, "%" PRId64 " runs have no result yet; --resume measures them",
               tally.missing);
    im_stage_print_tally(&tally, stage->summary);
    struct reporting reporting = {experiment, path, store, NULL, NULL};
    /* First, because a sink may be the baseline of the next run. */
    enum im_stage_outcome outcome = im_baseline_check(stage, path, &reporting.comparison, err);
    size_t failed = write_sinks(&reporting, stage->summary);

    if (outcome == IM_STAGE_DONE && tally.missing && experiment->report.baseline_path) {
        im_fail(err, IM_ERR_RUNTIME, "some runs are missing, so the gate cannot pass");
        outcome = IM_STAGE_PARTLY;
    }
    im_report_free(reporting.report);
    im_comparison_free(reporting.comparison);
    if (failed == 0 || outcome != IM_STAGE_DONE)
        return outcome;
    im_fail(err, IM_ERR_FILE, "the report is incomplete; the results are safe in %s", path);
    return IM_STAGE_FAILED;
}
