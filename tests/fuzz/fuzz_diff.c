/* Saved results of any kind, compared with themselves and written in every format. */
#include "judge/diff.h"
#include "report/comparison/write.h"
#include "saved/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static bool keep(struct im_result *result, void *results, struct im_error *err) {
    (void)err;
    g_ptr_array_add(results, result);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const struct im_format *const formats[] = {
        &im_format_comparison_text, &im_format_comparison_markdown, &im_format_comparison_csv,
        &im_format_comparison_json};
    g_autoptr(GPtrArray) results = im_results_new();
    const struct im_results_sink sink = {.result = keep, .context = results};
    struct im_error err = {0};

    if (!im_results_parse(bytes, size, "input", &sink, &err))
        return 0;
    struct im_saved saved = {.results = results};
    const char *require[] = {"p99_ms<=20", "cosine>=0.99", NULL};
    g_autoptr(im_comparison) document = im_diff(
        &saved, &saved, &(struct im_criteria){0.95, 0.01, 0.03, .require = {require, 2}}, &err);
    g_autoptr(GString) out = g_string_new(NULL);

    for (size_t i = 0; document && i < G_N_ELEMENTS(formats); i++)
        formats[i]->write(&(struct im_collection){.comparison = document},
                          &(struct im_style){.width = 60}, out, &err);
    return 0;
}
