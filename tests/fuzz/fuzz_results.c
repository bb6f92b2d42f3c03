/* Saved results of any kind but a store, read and then written in each text format. */
#include <string.h>

#include "report/report.h"
#include "saved/load.h"

static bool keep_result(struct im_result *result, void *collection, struct im_error *err) {
    (void)err;
    g_ptr_array_add(((struct im_collection *)collection)->results, result);
    return true;
}

static void keep_comparison(struct im_comparison *comparison, void *context) {
    struct im_collection *collection = context;

    im_comparison_free(collection->comparison);
    collection->comparison = comparison;
}

static void write_all(const struct im_collection *collection) {
    const struct im_format *const formats[] = {&im_format_report_text, &im_format_report_markdown,
                                               &im_format_report_csv, &im_format_report_json,
                                               &im_format_report_html};
    g_autoptr(im_report) report = im_report_of(collection);
    g_autoptr(GString) out = g_string_new(NULL);
    struct im_error err = {0};

    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        g_string_truncate(out, 0);
        bool written = formats[i]->write(report, &(struct im_style){.width = 80}, out, &err);

        g_assert(written && g_utf8_validate(out->str, (gssize)out->len, NULL));
    }
    g_assert(strstr(out->str, "</script>") == g_strrstr(out->str, "</script>"));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    g_autoptr(GPtrArray) results = im_results_new();
    struct im_collection collection = {.results = results};
    const struct im_results_sink sink = {keep_result, keep_comparison, .context = &collection};
    struct im_error err = {0};

    if (im_results_parse(bytes, size, "file", &sink, &err))
        write_all(&collection);
    else
        g_assert(strstr(err.message, "file"));
    im_comparison_free(collection.comparison);
    return 0;
}
