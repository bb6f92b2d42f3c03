#include "compare/compare.h"

#include "cli/gates.h"
#include "cli/output.h"
#include "util/interrupt.h"

struct own {
    struct im_compare_options compare;
    struct im_output_limits limits;
    struct im_strings vary;
};

#define AT(member) offsetof(struct own, member)

/* clang-format off */
static const struct im_option options[] = {
    {.name = "vary", .value = "OPTION=V1,V2", .offset = AT(vary), .type = IM_OPTION_LIST,
     .help = "Compare these values of an option; the first is the baseline. May be repeated."},
    {.name = "budget", .value = "SECONDS", .offset = AT(compare.budget_s),
     .type = IM_OPTION_SECONDS, .min = 0.001, .max = 7 * 24 * 3600,
     .help = "Stop timing after this long, clear or not. Default: 30 for each candidate, or as long "
             "as 12 pairs of processes take."},
    IM_CRITERIA_OPTIONS(AT(compare.criteria)),
    {.name = "layers", .offset = AT(compare.layers), .type = IM_OPTION_FLAG,
     .help = "Also show which layers account for the change."},
    IM_OUTPUT_OPTIONS(AT(limits), AT(compare.outputs)),
    {0},
};
/* clang-format on */

static int report_failures(const GPtrArray *results) {
    int status = IM_EXIT_OK;

    for (size_t i = 0; i < results->len; i++) {
        const struct im_result *result = results->pdata[i];
        int own_status = result->error ? im_cli_fail_result(result) : IM_EXIT_OK;

        status = MAX(status, own_status);
    }
    return status;
}

static int run(struct im_call *call) {
    struct own *own = call->own;
    struct im_error err = {0};
    g_autoptr(GPtrArray) variants =
        im_variants_expand(&call->operands, &own->vary, call->settings, IM_TO_COMPARE, &err);

    if (!variants || !im_cli_refuse_labels(&own->compare.criteria, &err))
        return im_cli_fail(&err);
    im_interrupt_catch();
    im_output_limits_add(&own->limits, &own->compare.criteria, call->arena);
    g_autoptr(im_comparison) comparison = im_compare(variants, &own->compare);
    int failure = report_failures(comparison->results);

    if (!(comparison->baseline->figures.iterations > 0)) {
        if (failure != IM_EXIT_FAILED)
            return failure;
        im_call_spare_existing_files(call);
    }
    int status = im_cli_finish_comparison(
        call, &(struct im_collection){.results = comparison->results, .comparison = comparison});

    return im_interrupted() ? IM_EXIT_INTERRUPTED : status;
}

const struct im_command im_command_compare = {
    .name = "compare",
    .operands = "MODEL...",
    .summary = "did a change make it faster or slower?",
    .details = "The first model, or the first value of --vary, is the baseline. Fresh processes "
               "of each side take short turns until the answer is clear: faster, "
               "slower, same or, when the budget ends, inconclusive. Their outputs are compared "
               "too. --iterations and --time set the length of a turn.\n"
               "\n"
               "  infermeter compare old.onnx new.onnx --layers\n"
               "  infermeter compare model.xml --vary threads=1,2,4\n"
               "  infermeter compare model.onnx --vary runtime=onnxruntime,openvino\n"
               "  infermeter compare old.onnx new.onnx --fail-if-slower 3% -o comment.md\n",
    .section = IM_SECTION_MAIN,
    .position = 2,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .takes_models = true,
    .groups = IM_OPTIONS_ALL,
    .own_options = options,
    .own_defaults = &(const struct own){.compare = {IM_CRITERIA_DEFAULT, .budget_s = NAN},
                                        .limits = {NAN, NAN, NAN}},
    .own_bytes = sizeof(struct own),
    .formats = im_comparison_formats,
    .run = run,
};
