
#include <string.h>

#include "cli/bench_progress.h"
#include "cli/gates.h"
#include "cli/output.h"
#include "measure/peak/peak.h"
#include "measure/session.h"
#include "report/profile/profile_formats.h"
#include "report/report.h"
#include "report/results.h"
#include "util/interrupt.h"

struct own {
    struct im_profile_view view;
    struct im_criteria criteria;
    const char *phase;
};

static const struct im_option options[] = {
    {
        .name = "by",
        .value = "layer|stage|op|block",
        .choices = (const char *const[]){"layer", "stage", "op", "block", NULL},
        .offset = offsetof(struct own, view.by),
        .help = "What a row is: a layer of the model, a stage that the runtime runs, an operator, "
                "or a block of a language model. Default: layer, or op for a language model.",
    },
    {
        .name = "phase",
        .value = "prefill|decode",
        .choices = (const char *const[]){"prefill", "decode", NULL},
        .offset = offsetof(struct own, phase),
        .help = "Profile a language model's prompt, or one new token. Default: decode.",
    },
    {
        .name = "sort",
        .value = "order|time|headroom|macs|name",
        .choices = (const char *const[]){"order", "time", "headroom", "macs", "name", NULL},
        .offset = offsetof(struct own, view.sort),
        .help = "The order of the rows; headroom puts those with the most to win first. Default: "
                "as they run, or time with --top or --by op.",
    },
    {
        .name = "top",
        .value = "N",
        .type = IM_OPTION_COUNT,
        .min = 1,
        .offset = offsetof(struct own, view.top),
        .help = "Show only the N slowest rows, or with --sort headroom those with the most to win. "
                "JSON, trace and SVG always hold all.",
    },
    IM_REQUIRE_OPTIONS(offsetof(struct own, criteria)),
    IM_CONFIDENCE_OPTION(offsetof(struct own, criteria), "--require"),
    {0},
};

static bool choose_view(struct own *own, struct im_case *subject, struct im_error *err) {
    bool by_block = g_strcmp0(own->view.by, "block") == 0;
    enum im_phase phase = im_phase_named(own->phase);

    if (!own->view.by)
        own->view.by = subject->generation ? "op" : "layer";
    if (!subject->generation && (own->phase || by_block))
        return im_fail(err, IM_ERR_USAGE, "%s is for a language model that generates tokens",
                       by_block ? "--by block" : "--phase");
    if (subject->generation && phase == IM_PHASE_DECODE && subject->generation->new_tokens == 1)
        return im_fail(err, IM_ERR_USAGE,
                       "decoding begins with the second token: raise --new-tokens");
    if (own->phase)
        subject->profiled_phase = phase;
    return true;
}

static struct im_result *measure_latency(struct im_session *session,
                                         const struct im_case *subject) {
    g_autoptr(im_bench_observer) progress = im_bench_progress_new();

    session->observer = progress;
    struct im_result *result = im_session_bench(session, subject);

    result->command = im_arena_printf(result->arena, "infermeter profile %s",
                                      result->command + strlen("infermeter bench "));
    return result;
}

static struct im_result *measure(const struct im_case *subject, struct im_stages **stages) {
    IM_AUTO_SESSION session = {0};
    struct im_result *result = measure_latency(&session, subject);
    struct im_error err = {0};

    if (result->error)
        return result;
    *stages = im_session_profile(&session, subject, result, &err);
    if (!*stages || !im_peak_add_limits(session.target, subject->settings, *stages, result, &err))
        im_result_fail(result, &err);
    return result;
}

/* Of all formats, only JSON can tell of a failure. */
static int report_failure(const struct im_call *call, const struct im_profile_view *view) {
    const struct im_result *result = im_profile_view_result(view);
    g_autoptr(GString) text = g_string_new(NULL);
    struct im_error err = {0};
    int status = im_cli_fail_result(result);

    if (status == IM_EXIT_FAILED && call->format && g_ascii_strcasecmp(call->format, "json") == 0 &&
        im_format_results_json.write(view, &(struct im_style){0}, text, &err))
        im_cli_print(text, &err);
    return status;
}

static int run(struct im_call *call) {
    struct own *own = call->own;
    struct im_profile_view *view = &own->view;
    struct im_error err = {0};

    if (!im_cli_check_requirements(&own->criteria, &err))
        return im_cli_fail(&err);
    im_interrupt_catch();
    g_autoptr(im_case) subject = im_case_new_alone(call->operands.items[0], call->settings, &err);
    g_autoptr(im_stages) stages = NULL;
    g_autoptr(im_result) result =
        subject && choose_view(own, subject, &err)
            ? measure(subject, &stages)
            : im_case_failed_result(call->operands.items[0], call->settings, &err);
    g_autoptr(GPtrArray) results = g_ptr_array_new();

    g_ptr_array_add(results, result);
    view->collection.results = results;
    view->stages = stages;
    if (result->error)
        return report_failure(call, view);
    enum im_gate gate = im_cli_require(result, result->model.name, &own->criteria);

    return im_cli_gate_status(gate,
                              im_call_write(call, view, &err) ? IM_EXIT_OK : im_cli_fail(&err));
}

static const struct im_format *const formats[] = {
    &im_profile_format_table, &im_format_results_json,
    &im_profile_format_csv,   &im_profile_format_markdown,
    &im_profile_format_trace, &im_profile_format_svg,
    &im_profile_format_graph, &im_format_html,
    &im_format_xlsx,          NULL,
};

const struct im_command im_command_profile = {
    .name = "profile",
    .operands = "MODEL",
    .summary = "where does the time go, layer by layer?",
    .details = "Measures the latency as bench does, then runs the model again with the runtime's\n"
               "profiler on. Rows carry the model's own layer names and add up to the latency.\n"
               "Each is set against the hardware's limits, which the first profile on a target\n"
               "measures as peak does.\n"
               "\n"
               "  infermeter profile model.onnx --top 10\n"
               "  infermeter profile model.onnx --sort headroom -o roofline.svg\n"
               "  infermeter profile model.xml --by stage -o run.trace.json -o run.graph.svg\n"
               "  infermeter profile model.gguf --phase prefill --by block\n",
    .section = IM_SECTION_MAIN,
    .position = 1,
    .min_operands = 1,
    .max_operands = 1,
    .takes_models = true,
    .groups = IM_OPTIONS_ALL,
    .own_options = options,
    .own_defaults = &(const struct own){.criteria = IM_CRITERIA_DEFAULT},
    .own_bytes = sizeof(struct own),
    .formats = formats,
    .run = run,
};
