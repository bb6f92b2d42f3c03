#include <stdint.h>

#include "cli/command.h"
#include "report/report.h"
#include "report/results.h"
#include "saved/load.h"

struct own {
    const char *model, *target;
};

static const struct im_option options[] = {
    {.name = "model",
     .value = "NAME",
     .help = "Call the model this. Logs of the Python tool do not name its file.",
     .offset = offsetof(struct own, model),
     .type = IM_OPTION_TEXT},
    {.name = "target",
     .value = "NAME",
     .help = "The machine that the runs were made on, which no log names.",
     .offset = offsetof(struct own, target),
     .type = IM_OPTION_TEXT},
    {0},
};

/* An array even of one, as a script cannot know how many runs a log holds. */
static bool write_array(const void *subject, const struct im_style *style, GString *out,
                        struct im_error *err) {
    const GPtrArray *results = ((const struct im_collection *)subject)->results;
    g_autoptr(json_t) array = json_array();

    (void)style;
    (void)err;
    for (size_t i = 0; i < results->len; i++)
        json_array_append_new(array, im_result_to_json(results->pdata[i], IM_WITH_SAMPLES));
    im_json_print(array, out);
    return true;
}

static bool write_summary(const void *subject, const struct im_style *style, GString *out,
                          struct im_error *err) {
    g_autoptr(im_report) report = im_report_of(subject);

    return im_format_report_text.write(report, style, out, err);
}

static const struct im_format format_array = {"json", ".json", false, write_array};
static const struct im_format format_summary = {"table", ".txt", false, write_summary};

static void name_result(const struct own *own, struct im_result *result) {
    if (own->model && result->source.tool)
        result->source.model = result->model.name ? result->model.name : "";
    if (own->model)
        result->model.name = own->model;
    if (own->target && !result->target)
        result->target = json_object();
    if (own->target)
        im_json_set_text(result->target, "name", own->target);
}

static bool import_file(const struct own *own, const char *path, GPtrArray *results,
                        struct im_error *err) {
    IM_AUTO_SAVED found = {0};
    guint before = results->len;

    if (!im_saved_load(path, NULL, &found, err))
        return false;
    g_ptr_array_extend_and_steal(results, g_steal_pointer(&found.results));
    for (size_t i = before; i < results->len; i++)
        name_result(own, results->pdata[i]);
    return results->len > before || im_fail(err, IM_ERR_FILE, "%s: no result found", path);
}

static int run(struct im_call *call) {
    g_autoptr(GPtrArray) results = im_results_new();
    struct im_error err = {0};
    int status = IM_EXIT_OK;

    /* One bad file among many must not cost the others. */
    for (size_t i = 0; i < call->operands.count; i++) {
        if (!import_file(call->own, call->operands.items[i], results, &err))
            status = im_cli_fail(&err);
    }
    if (results->len && !im_call_write(call, &(struct im_collection){.results = results}, &err))
        return im_cli_fail(&err);
    return status;
}

const struct im_command im_command_import = {
    .name = "import",
    .operands = "LOG...",
    .summary = "read the output of benchmark_app or llama-bench as results",
    .details = "A LOG is the console output of the C++ or Python benchmark_app, with any number of "
               "runs, or one of its CSV or JSON reports; or what llama-bench printed as Markdown, "
               "CSV or JSON. - is stdin. 'report' and 'diff' also read "
               "these files directly.\n"
               "\n"
               "  infermeter import ci.log --format table\n"
               "  infermeter import logs/*.log --model resnet50 --target pixel8 -o old.json",
    .section = IM_SECTION_RESULTS,
    .position = 20,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .own_options = options,
    .own_defaults = &(const struct own){0},
    .own_bytes = sizeof(struct own),
    .formats =
        (const struct im_format *const[]){&format_array, &format_summary, &im_format_results_csv,
                                          &im_format_results_markdown, &im_format_html,
                                          &im_format_xlsx, NULL},
    .run = run,
};
