#include "tune/tune.h"

#include <string.h>
#include <unistd.h>

#include "cli/gates.h"
#include "cli/output.h"
#include "report/tuning/formats.h"
#include "util/interrupt.h"
#include "util/log.h"

struct own {
    struct im_tune_options tune;
    struct im_output_limits limits;
    const char *goal;
};

#define AT(member) offsetof(struct own, member)

/* clang-format off */
static const struct im_option options[] = {
    {.name = "goal", .aliases = "--metric", .value = "NAME", .offset = AT(goal),
     .choices = im_tune_goal_names,
     .help = "The figure to rank by: latency, p99, throughput, memory or energy. Default: latency."},
    {.name = "require", .value = "FIELD<=VALUE", .type = IM_OPTION_LIST,
     .offset = AT(tune.criteria.require), .check = im_requirement_check,
     .help = "Only a candidate that is shown to meet this can win, such as 'cosine>=0.99', "
             "'top1>=70%', 'p99_ms<=20' or 'peak_rss_bytes<=150MB'. May be repeated."},
    {.name = "allow-undecided", .type = IM_OPTION_FLAG, .offset = AT(tune.criteria.allow_undecided),
     .help = "Let a candidate win although a requirement, or its outputs, could not be decided."},
    {.name = "vary", .value = "OPTION=V1,V2", .offset = AT(tune.vary), .type = IM_OPTION_LIST,
     .help = "Try these values of an option, in place of the usual ones. May be repeated."},
    {.name = "budget", .value = "SECONDS", .offset = AT(tune.budget_s), .type = IM_OPTION_SECONDS,
     .min = 0.001, .max = 7 * 24 * 3600,
     .help = "About how long it may take, less the reading of a data set. Default: 45, and more "
             "for a slow model."},
    {.name = "dry-run", .type = IM_OPTION_FLAG, .offset = AT(tune.dry_run),
     .help = "List the candidates, and measure nothing."},
    {.name = "tolerance", .value = "PERCENT", .type = IM_OPTION_PERCENT, .max = 1000,
     .offset = AT(tune.criteria.tolerance),
     .help = "A candidate that is behind by less than this ties. Default: 1%."},
    IM_CONFIDENCE_OPTION(AT(tune.criteria), "the stated gain and each requirement"),
    IM_LABEL_OPTIONS(AT(tune.scoring)),
    IM_OUTPUT_OPTIONS(AT(limits), AT(tune.scoring.outputs)),
    {0},
};
/* clang-format on */

static int finish(struct im_call *call, const struct im_tuning *tuning) {
    struct im_error err = {0};
    int status = IM_EXIT_OK;

    if (!tuning->planned && im_tuning_tried(tuning) == im_tuning_count(tuning, IM_TUNED_FAILED))
        im_call_spare_existing_files(call);
    if (!im_call_write(call, tuning, &err)) {
        im_cli_fail(&err);
        status = IM_EXIT_FAILED;
    }
    /* On a terminal the table has just said it; a log must have the reason beside the status. */
    if (tuning->gate > IM_GATE_PASSED && (!im_cli_style(STDOUT_FILENO).width || call->format))
        im_log(IM_LOG_ERROR, "%s", tuning->summary);
    return im_cli_gate_status(tuning->gate, status);
}

static int run(struct im_call *call) {
    struct own *own = call->own;
    struct im_error err = {0};

    while (own->goal && strcmp(im_tune_goal_names[own->tune.goal], own->goal) != 0)
        own->tune.goal++;
    im_output_limits_add(&own->limits, &own->tune.criteria, call->arena);
    if (!im_call_spares_data(call, &own->tune.scoring, &err))
        return im_cli_fail(&err);
    im_interrupt_catch();
    g_autoptr(im_tuning) tuning = im_tune(&call->operands, call->settings, &own->tune, &err);
    int status = tuning ? finish(call, tuning) : im_cli_fail(&err);

    return im_interrupted() ? IM_EXIT_INTERRUPTED : status;
}

static const struct im_format *const formats[] = {&im_format_tuning_text,
                                                  &im_format_tuning_json,
                                                  &im_format_tuning_markdown,
                                                  &im_format_tuning_csv,
                                                  &im_format_tuning_html,
                                                  &im_format_tuning_xlsx,
                                                  NULL};

const struct im_command im_command_tune = {
    .name = "tune",
    .operands = "MODEL...",
    .summary = "which model, runtime and settings should I ship?",
    .details =
        "Races the models on each installed runtime, device, precision and count of threads, "
        "checks their outputs against the first model's, and confirms the winner on fresh "
        "processes. An option that is given is held fixed. Exits with 3 if nothing meets the "
        "requirements.\n"
        "\n"
        "  infermeter tune model.onnx\n"
        "  infermeter tune model.onnx int8.onnx --input val/ --require 'cosine>=0.99' --on adb\n"
        "  infermeter tune model.onnx --goal throughput --require 'p99_ms<=50' -o tune.html\n"
        "  infermeter tune f16.gguf q8_0.gguf q4_0.gguf --require 'kl_divergence<=0.05'\n",
    .section = IM_SECTION_MAIN,
    .position = 4,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .takes_models = true,
    .groups = IM_OPTIONS_ALL,
    .own_options = options,
    .own_defaults = &(const struct own){.tune = {.criteria = IM_CRITERIA_DEFAULT, .budget_s = NAN},
                                        .limits = {NAN, NAN, NAN}},
    .own_bytes = sizeof(struct own),
    .formats = formats,
    .run = run,
};
