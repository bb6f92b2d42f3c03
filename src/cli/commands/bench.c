#include "cli/bench_progress.h"
#include "cli/output.h"
#include "report/report.h"
#include "report/results.h"
#include "util/interrupt.h"

/* The target is opened for the first model that can be read, and shared by the rest. */
struct shared_target {
    const struct im_settings *settings;
    struct im_target *target;
    struct im_error failure;
};

static bool ready_target(struct shared_target *shared, struct im_error *err) {
    if (shared->target)
        return im_target_cool_down(shared->target, shared->settings, err);
    if (!shared->failure.kind)
        shared->target = im_target_open(shared->settings, &shared->failure);
    *err = shared->failure;
    if (!shared->target)
        return false;
    /* Nothing has run yet, so only the temperature is worth waiting for. */
    struct im_settings without_pause = *shared->settings;

    without_pause.cooldown_s = 0;
    return im_target_cool_down(shared->target, &without_pause, err);
}

static struct im_result *measure(struct shared_target *shared, const char *model) {
    struct im_error err = {0};
    g_autoptr(im_case) subject = im_case_new_alone(model, shared->settings, &err);

    if (!subject || !ready_target(shared, &err))
        return im_case_failed_result(model, shared->settings, &err);
    g_autoptr(im_bench_observer) progress = im_bench_progress_new();

    return im_bench_run(shared->target, subject, progress);
}

static int run(struct im_call *call) {
    g_autoptr(GPtrArray) results = g_ptr_array_new_with_free_func((GDestroyNotify)im_result_free);
    struct shared_target shared = {.settings = call->settings};
    struct im_error err = {0};
    int status = IM_EXIT_OK;
    bool measured = false;

    im_interrupt_catch();
    for (size_t i = 0; i < call->operands.count && (i == 0 || !im_interrupted()); i++) {
        struct im_result *result = measure(&shared, call->operands.items[i]);
        int case_status = result->error ? im_cli_fail_result(result) : IM_EXIT_OK;

        g_ptr_array_add(results, result);
        status = MAX(status, case_status);
        measured |= result->iterations > 0;
    }
    im_target_close(shared.target);
    if (im_interrupted())
        status = IM_EXIT_INTERRUPTED;
    if (!measured && status != IM_EXIT_FAILED)
        return status;
    if (!measured)
        im_call_spare_existing_files(call);
    if (!im_call_write(call, &(struct im_collection){.results = results}, &err)) {
        im_cli_fail(&err);
        return MAX(status, IM_EXIT_FAILED);
    }
    return status;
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
    .summary = "latency, throughput, load time and memory",
    .details = "MODEL is an ONNX, OpenVINO IR or TFLite file, builtin:mobileone-s0 to -s4, or\n"
               "builtin:alexnet. With no length given, it warms up and stops when the median is\n"
               "steady. benchmark_app's spellings work too.\n"
               "\n"
               "  infermeter bench model.onnx\n"
               "  infermeter bench model.xml --hint throughput --time 10 -o result.json\n"
               "  infermeter bench model.tflite --on adb --cpus big\n",
    .section = IM_SECTION_MEASURE,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .takes_models = true,
    .groups = IM_OPTIONS_ALL,
    .formats = formats,
    .run = run,
};
