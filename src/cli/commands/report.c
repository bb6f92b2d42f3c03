#include <stdint.h>

#include "cli/saved_results.h"
#include "report/report.h"

struct own {
    struct im_report_options report;
};

#define AT(member) offsetof(struct own, member)

static const struct im_option options[] = {
    {.name = "filter",
     .aliases = "--where",
     .value = "FIELD=VALUE",
     .help = "Keep the cases that pass. Also !=, <, <=, > and >=; 'a,b' is either, and * any text. "
             "May be repeated.",
     .offset = AT(report.filters),
     .type = IM_OPTION_LIST},
    {.name = "group-by",
     .value = "FIELD,...",
     .help = "Find the best case for each value of these fields (default: model,target).",
     .offset = AT(report.group_by),
     .type = IM_OPTION_TEXT},
    {.name = "metric",
     .value = "NAME",
     .help = "What is best: the lowest median latency, or the highest throughput.",
     .offset = AT(report.metric),
     .type = IM_OPTION_TEXT,
     .choices = (const char *const[]){"latency", "throughput", NULL}},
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
     .help = "Also list the cases that their experiment has since measured again.",
     .offset = AT(report.all_runs),
     .type = IM_OPTION_FLAG},
    {.name = "title",
     .value = "TEXT",
     .help = "The report's heading.",
     .offset = AT(report.title),
     .type = IM_OPTION_TEXT},
    {0},
};

static bool write_report(const struct im_call *call, const struct own *own, struct im_error *err) {
    g_autoptr(im_report) report = im_report_new(&own->report);

    if (call->operands.count == 0)
        return im_fail(err, IM_ERR_USAGE,
                       "name the results to report on, or an experiment with -c");
    if (!im_cli_check_sources_kept(call, err))
        return false;
    for (size_t i = 0; i < call->operands.count; i++) {
        if (!im_report_read(report, call->operands.items[i], err))
            return false;
    }
    return im_report_finish(report, err) && im_call_write(call, report, err);
}

static int run(struct im_call *call) {
    const struct own *own = call->own;
    struct im_error err = {0};

    return write_report(call, own, &err) ? IM_EXIT_OK : im_cli_fail(&err);
}

const struct im_command im_command_report = {
    .name = "report",
    .operands = "RESULTS...",
    .summary = "tables and charts from saved results",
    .details = "RESULTS are stores or their folders, JSON or CSV from infermeter or OVMobileBench, "
               "or logs and reports of benchmark_app. A FIELD is a column of --format csv.\n"
               "\n"
               "  infermeter report artifacts/nightly -o report.html -o report.xlsx\n"
               "  infermeter report results.db --filter 'model=resnet*' --filter 'threads<=4'\n"
               "  infermeter report results.db --group-by model --metric throughput --best\n"
               "  infermeter report -c experiment.yaml",
    .section = IM_SECTION_RESULTS,
    .position = 0,
    .max_operands = SIZE_MAX,
    .own_options = options,
    .own_defaults = &(const struct own){.report = {0}},
    .own_bytes = sizeof(struct own),
    .formats =
        (const struct im_format *const[]){&im_format_report_text, &im_format_report_html,
                                          &im_format_report_xlsx, &im_format_report_csv,
                                          &im_format_report_markdown, &im_format_report_json, NULL},
    .run = run,
};
