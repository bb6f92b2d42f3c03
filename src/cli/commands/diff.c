#include "judge/diff.h"

#include "cli/gates.h"
#include "saved/load.h"

struct own {
    struct im_criteria criteria;
    struct im_output_limits limits;
};

static const struct im_option options[] = {
    IM_CRITERIA_OPTIONS(offsetof(struct own, criteria)),
    {.name = "min-cosine",
     .value = "X",
     .offset = offsetof(struct own, limits.min_cosine),
     .type = IM_OPTION_NUMBER,
     .max = 1,
     .help = "Exit with 3 if the saved fingerprints show a lower cosine between the outputs."},
    {0},
};

static int run(struct im_call *call) {
    struct own *own = call->own;
    struct im_error err = {0};
    IM_AUTO_SAVED baseline = {0};
    IM_AUTO_SAVED current = {0};

    im_output_limits_add(&own->limits, &own->criteria, call->arena);
    if (!im_saved_load(call->operands.items[0], NULL, &baseline, &err) ||
        !im_saved_load(call->operands.items[1], NULL, &current, &err))
        return im_cli_fail(&err);
    g_autoptr(im_comparison) comparison = im_diff(&baseline, &current, &own->criteria, &err);

    if (!comparison)
        return im_cli_fail(&err);
    return im_cli_finish_comparison(
        call, &(struct im_collection){.results = current.results, .comparison = comparison});
}

const struct im_command im_command_diff = {
    .name = "diff",
    .operands = "BASELINE CURRENT",
    .summary = "check whether a saved run is slower than its baseline",
    .details =
        "Each is a store or its folder, JSON or CSV from infermeter or OVMobileBench, or the "
        "output of benchmark_app or llama-bench. Cases match by model name and settings. An "
        "interval needs "
        "several fresh processes on both sides, as a default bench has.\n"
        "\n"
        "  infermeter bench model.onnx -o today.json\n"
        "  infermeter diff yesterday.json today.json --fail-if-slower 3%\n",
    .section = IM_SECTION_RESULTS,
    .position = 1,
    .min_operands = 2,
    .max_operands = 2,
    .own_options = options,
    .own_defaults = &(const struct own){IM_CRITERIA_DEFAULT, {NAN, NAN, NAN}},
    .own_bytes = sizeof(struct own),
    .formats = im_comparison_formats,
    .run = run,
};
