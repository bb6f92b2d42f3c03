#include <stdint.h>
#include <unistd.h>

#include "cli/experiment.h"
#include "cli/gates.h"
#include "experiment/sinks/gate.h"
#include "report/report.h"

struct own {
    struct im_experiment_flags experiment; /* first, as IM_FLAG_AT() counts from here */
    struct im_report_options report;
    struct im_criteria criteria;
};

#define AT(member) offsetof(struct own, member)

static const struct im_option options[] = {
    {.name = "filter",
     .aliases = "--where",
     .value = "FIELD=VALUE",
     .help = "Keep the cases that pass. Also !=, <, <=, > and >=; 'a,b' is either, and * any text. "
             "A figure may have a unit: 'peak_rss_bytes<=150MB'. May be repeated.",
     .offset = AT(report.filters),
     .type = IM_OPTION_LIST},
    {.name = "group-by",
     .value = "FIELD,...",
     .help = "Find the best case for each value of these fields. Default: model,target.",
     .offset = AT(report.group_by),
     .type = IM_OPTION_TEXT},
    {.name = "metric",
     .aliases = "--goal",
     .value = "NAME",
     .help = "The figure to rank by: latency, throughput, p99, memory, energy, or any FIELD.",
     .offset = AT(report.metric),
     .type = IM_OPTION_TEXT,
     .examples = (const char *const[]){"latency", "throughput", "p99_ms", "load_ms", "memory",
                                       "energy", NULL}},
    {.name = "sort",
     .value = "FIELD,...",
     .help = "Order the table by these fields; -FIELD puts the largest first.",
     .offset = AT(report.sort),
     .type = IM_OPTION_TEXT},
    {.name = "best",
     .help = "List only the best case of each group, and those that tie with it.",
     .offset = AT(report.only_best),
     .type = IM_OPTION_FLAG},
    {.name = "each-repeat",
     .help = "Give each repeat of a case a row of its own.",
     .offset = AT(report.each_repeat),
     .type = IM_OPTION_FLAG},
    {.name = "all-runs",
     .help = "Also list the results that a later run of their experiment has superseded.",
     .offset = AT(report.all_runs),
     .type = IM_OPTION_FLAG},
    {.name = "title",
     .value = "TEXT",
     .help = "The report's heading.",
     .offset = AT(report.title),
     .type = IM_OPTION_TEXT},
    IM_REQUIRE_OPTIONS(AT(criteria)),
    IM_ALLOW_MISSING_OPTION(AT(criteria)),
    IM_FILE_OPTIONS,
    {.name = "store",
     .value = "FILE",
     IM_FLAG_AT(store),
     .type = IM_OPTION_PATH,
     .help = "With -c: the store to read. Default: artifacts/<run_id>/results.db."},
    {0},
};

/* `gate` is an experiment's own, or NULL. */
static int write_report(const struct im_call *call, const char *store, struct im_comparison *gate) {
    const struct own *own = call->own;
    g_autoptr(im_report) report = im_report_new(&own->report);
    struct im_error err = {0};
    bool read =
        !store || (im_call_spares(call, store, &err) && im_report_read(report, store, &err));

    for (size_t i = 0; read && i < call->operands.count; i++)
        read = im_report_read(report, call->operands.items[i], &err);
    if (gate && (gate->candidates.count || own->criteria.require.count))
        im_report_add_comparison(report, gate);
    else if (gate)
        im_report_set_checks(report, &gate->checks, &gate->criteria);
    if (!read || !im_report_finish(report, &err))
        return im_cli_fail(&err);
    const struct im_checks *checks =
        own->criteria.require.count ? im_report_require(report, &own->criteria) : NULL;
    int status = im_call_write(call, report, &err) ? IM_EXIT_OK : im_cli_fail(&err);

    if (!checks)
        return status;
    /* On a terminal the report has just said it all; a log must have the reason beside the status.
     */
    return im_cli_style(STDOUT_FILENO).width && !call->format
               ? im_cli_gate_status(im_checks_outcome(checks, &own->criteria), status)
               : im_cli_tell_checks(checks, &own->criteria, status);
}

static bool shapes_the_report(const struct im_call *call) {
    const struct im_report_options *asked = &((const struct own *)call->own)->report;

    return call->operands.count || call->outputs.count || call->format || asked->title ||
           asked->filters.count || asked->group_by || asked->sort || asked->metric ||
           asked->only_best || asked->all_runs || asked->each_repeat ||
           ((const struct own *)call->own)->criteria.require.count;
}

static int report_experiment(const struct im_call *call) {
    struct own *own = call->own;
    struct im_experiment_flags flags = own->experiment;

    flags.allowed = own->criteria;
    if (!shapes_the_report(call))
        return im_cli_run_steps(call, &flags, IM_STEP_REPORT);
    IM_AUTO_LOADED loaded = {0};
    int status = im_loaded_read(&loaded, &flags, NULL);

    if (status != IM_EXIT_OK)
        return status;
    g_autofree char *store = im_step_store_path(
        &(struct im_step_call){.experiment = loaded.experiment, .store = flags.store});

    const struct im_experiment *experiment = loaded.experiment;
    const struct im_strings *fields = &experiment->report.group_by;
    g_autofree char *group_by = fields->count ? g_strjoinv(",", (char **)fields->items) : NULL;
    struct im_error told_later = {0};
    g_autoptr(im_comparison) gate = im_criteria_have_gate(&experiment->report.criteria)
                                        ? im_gate_judge(experiment, store, &told_later)
                                        : NULL;

    if (!own->report.group_by)
        own->report.group_by = im_arena_strdup(call->arena, group_by);
    if (!own->report.metric)
        own->report.metric = im_arena_strdup(call->arena, experiment->report.metric);
    status = write_report(call, store, gate);
    return status == IM_EXIT_USAGE || !g_file_test(store, G_FILE_TEST_EXISTS)
               ? status
               : im_cli_judge_experiment(&loaded, &flags, status);
}

static int run(struct im_call *call) {
    const struct im_experiment_flags *flags = &((const struct own *)call->own)->experiment;
    struct im_error err = {0};

    if (flags->config)
        return report_experiment(call);
    if (call->operands.count || flags->store)
        return write_report(call, flags->store, NULL);
    im_error_set(&err, IM_ERR_USAGE, "name the results to report on, or an experiment with -c");
    return im_cli_fail(&err);
}

const struct im_command im_command_report = {
    .name = "report",
    .operands = "RESULTS...",
    .summary = "tables and charts from saved results",
    .details = "RESULTS are stores or their folders, JSON or CSV from infermeter or OVMobileBench, "
               "or the output of benchmark_app or llama-bench. A FIELD is a column of --format "
               "csv. With -c "
               "it checks the experiment's gate, and with nothing more it writes its sinks.\n"
               "\n"
               "  infermeter report artifacts/nightly -o report.html -o report.xlsx\n"
               "  infermeter report results.db --filter 'model=resnet*' --filter 'threads<=4'\n"
               "  infermeter report results.db --group-by model --metric throughput --best\n"
               "  infermeter report results.db --require 'p99_ms<=20'\n"
               "  infermeter report -c experiment.yaml",
    .section = IM_SECTION_MAIN,
    .position = 5,
    .max_operands = SIZE_MAX,
    .own_options = options,
    .own_defaults = &(const struct own){.criteria = IM_CRITERIA_DEFAULT},
    .own_bytes = sizeof(struct own),
    .formats =
        (const struct im_format *const[]){&im_format_report_text, &im_format_report_html,
                                          &im_format_report_xlsx, &im_format_report_csv,
                                          &im_format_report_markdown, &im_format_report_json, NULL},
    .run = run,
};
