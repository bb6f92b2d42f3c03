#include "compare/diff.h"

#include "cli/comparison.h"
#include "saved/load.h"

static const struct im_option options[] = {IM_CRITERIA_OPTIONS(0), {0}};

static int run(struct im_call *call) {
    struct im_error err = {0};
    g_autoptr(GPtrArray) baseline = im_results_load(call->operands.items[0], &err);
    g_autoptr(GPtrArray) current = baseline ? im_results_load(call->operands.items[1], &err) : NULL;
    g_autoptr(json_t) document = current ? im_diff(baseline, current, call->own, &err) : NULL;

    if (!document)
        return im_cli_fail(&err);
    return im_cli_finish_comparison(
        call, &(struct im_collection){.results = current, .comparison = document});
}

const struct im_command im_command_diff = {
    .name = "diff",
    .operands = "BASELINE CURRENT",
    .summary = "is a saved run slower than its baseline?",
    .details = "Each is a store or its folder, JSON or CSV from infermeter or OVMobileBench, or a "
               "log of benchmark_app. Cases match by model name and settings. An interval needs "
               "repeats in fresh processes on both sides.\n"
               "\n"
               "  infermeter bench model.onnx --reload --rounds 5 -o today.json\n"
               "  infermeter diff yesterday.json today.json --fail-if-slower 3%\n",
    .section = IM_SECTION_RESULTS,
    .position = 1,
    .min_operands = 2,
    .max_operands = 2,
    .own_options = options,
    .own_defaults = &(const struct im_criteria)IM_CRITERIA_DEFAULT,
    .own_bytes = sizeof(struct im_criteria),
    .formats = im_comparison_formats,
    .run = run,
};
