#include "cli/bench_progress.h"
#include "cli/gates.h"
#include "cli/output.h"
#include "compare/variants.h"
#include "measure/session.h"
#include "report/report.h"
#include "report/results.h"
#include "util/interrupt.h"

struct own {
    struct im_criteria criteria;
    struct im_strings vary;
};

/* clang-format off */
static const struct im_option options[] = {
    {.name = "vary", .value = "OPTION=V1,V2", .offset = offsetof(struct own, vary),
     .type = IM_OPTION_LIST,
     .help = "Measure each of these values of an option, and print one table. May be repeated."},
    IM_REQUIRE_OPTIONS(offsetof(struct own, criteria)),
    IM_CONFIDENCE_OPTION(offsetof(struct own, criteria), "--require"),
    {0},
};
/* clang-format on */

/* The target is opened for the first model that can be read, and shared by the rest. */
static struct im_result *measure(struct im_session *session, const char *model,
                                 const struct im_settings *settings) {
    struct im_error err = {0};
    g_autoptr(im_case) subject = im_case_new_alone(model, settings, &err);

    if (!subject)
        return im_case_failed_result(model, settings, &err);
    g_autoptr(im_bench_observer) progress = im_bench_progress_new();

    session->observer = progress;
    return im_session_bench(session, subject);
}

static int run(struct im_call *call) {
    const struct own *own = call->own;
    g_autoptr(GPtrArray) results = im_results_new();
    struct im_session session = {0};
    enum im_gate gate = IM_GATE_NONE;
    struct im_error err = {0};
    int status = IM_EXIT_OK;
    bool measured = false;
    g_autoptr(GPtrArray) variants =
        im_variants_expand(&call->operands, &own->vary, call->settings, IM_TO_BENCH, &err);

    if (!variants || !im_cli_check_requirements(&own->criteria, &err))
        return im_cli_fail(&err);
    im_interrupt_catch();
    for (size_t i = 0; i < variants->len && (i == 0 || !im_interrupted()); i++) {
        const struct im_variant *variant = variants->pdata[i];
        struct im_result *result = measure(&session, variant->model, variant->settings);
        const char *label = own->vary.count ? variant->label : result->model.name;
        enum im_gate case_gate = im_cli_require(result, label, &own->criteria);
        int case_status = result->error ? im_cli_fail_result(result) : IM_EXIT_OK;

        g_ptr_array_add(results, result);
        status = MAX(status, case_status);
        gate = MAX(gate, case_gate);
        measured |= result->figures.iterations > 0;
    }
    im_session_close(&session);
    if (im_interrupted())
        status = IM_EXIT_INTERRUPTED;
    if (!measured && status != IM_EXIT_FAILED)
        return status;
    if (!measured)
        im_call_spare_existing_files(call);
    if (!im_call_write(call, &(struct im_collection){.results = results}, &err)) {
        im_cli_fail(&err);
        status = MAX(status, IM_EXIT_FAILED);
    }
    return im_cli_gate_status(gate, status);
}

static const struct im_format *const formats[] = {&im_format_results_text,
                                                  &im_format_results_json,
                                                  &im_format_results_csv,
                                                  &im_format_results_markdown,
                                                  &im_format_html,
                                                  &im_format_xlsx,
                                                  NULL};

const struct im_command im_command_bench = {
    .name = "bench",
    .operands = "MODEL...",
    .summary = "how fast is it? Latency, throughput, load time and memory",
    .details =
        "MODEL is an ONNX, OpenVINO IR or TFLite file, builtin:mobileone-s0 to -s4, or\n"
        "builtin:alexnet. With no length given, it measures several fresh processes for a few\n"
        "seconds. benchmark_app's spellings work too. A language model, which may be a GGUF file\n"
        "or a folder, is measured by generating tokens.\n"
        "\n"
        "  infermeter bench model.onnx\n"
        "  infermeter bench hf:Xenova/all-MiniLM-L6-v2/onnx/model.onnx\n"
        "  infermeter bench model.xml --hint throughput --time 10 -o result.json\n"
        "  infermeter bench model.gguf --prompt-tokens 512 --new-tokens 128\n"
        "  infermeter bench model.onnx --vary threads=1,2,4 --vary batch=1,8\n"
        "  infermeter bench model.tflite --on adb --cpus big\n",
    .section = IM_SECTION_MAIN,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .takes_models = true,
    .groups = IM_OPTIONS_ALL,
    .own_options = options,
    .own_defaults = &(const struct own){.criteria = IM_CRITERIA_DEFAULT},
    .own_bytes = sizeof(struct own),
    .formats = formats,
    .run = run,
};
