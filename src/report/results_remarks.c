/* The warnings and notes of results, in the form that comparisons and evaluations give theirs. */
#include "report/remarks.h"
#include "report/results.h"

static void add_result(struct im_remarks *remarks, const struct im_result *result,
                       const char *label, size_t first_warning) {
    for (size_t i = first_warning; i < result->warnings.count; i++) {
        const struct im_warning *warning = &result->warnings.items[i];
        const char *gate = g_strcmp0(warning->code, "gate_tripped") == 0     ? "Not met"
                           : g_strcmp0(warning->code, "gate_undecided") == 0 ? "Undecided"
                                                                             : NULL;

        im_remarks_add(remarks, gate ? gate : "Warning", gate ? IM_INK_RED : IM_INK_YELLOW, label,
                       g_strdup(warning->message));
    }
    for (size_t i = 0; i < result->notes.count; i++)
        im_remarks_add(remarks, "Note", IM_INK_GREY, label, g_strdup(result->notes.items[i]));
}

static void write_gathered(struct im_remarks *gathered, size_t all, const struct im_style *style,
                           GString *out) {
    g_autoptr(GPtrArray) remarks = im_remarks_finish(gathered, all);

    if (style)
        im_remarks_write_text(remarks, style, out);
    else if (im_remarks_write_markdown(remarks, out))
        im_comment_end_shortened(out);
}

void im_result_write_disturbance(const struct im_result *result, const struct im_style *style,
                                 GString *out) {
    if (!result->disturbed || result->warnings.count == 0)
        return;
    im_remark_write_line("Disturbed:", IM_INK_RED, result->warnings.items[0].message, style, out);
    g_string_append_c(out, '\n');
}

void im_result_write_remarks(const struct im_result *result, const struct im_style *style,
                             GString *out) {
    struct im_remarks gathered = im_remarks_start();

    add_result(&gathered, result, NULL, style && result->disturbed);
    write_gathered(&gathered, 1, style, out);
}

void im_results_write_remarks(const GPtrArray *results, const struct im_style *style,
                              GString *out) {
    struct im_remarks gathered = im_remarks_start();

    for (size_t i = 0; i < results->len; i++) {
        const struct im_result *result = results->pdata[i];

        if (!result->error && !result->warnings.count && !result->notes.count)
            continue;
        const char *label = im_results_label(results, result);

        if (!style)
            im_remarks_add(&gathered, "Failed", IM_INK_RED, label, g_strdup(result->error));
        add_result(&gathered, result, label, 0);
    }
    write_gathered(&gathered, results->len, style, out);
}
