/* A report on the terminal, and as Markdown, CSV and JSON. */
#include <math.h>

#include "report/digest/digest.h"
#include "util/text.h"

enum { TIES_NAMED = 4, CASES_NAMED = 3, NOTICES_SHOWN = 20 };

/* The terminal and Markdown say the same, and differ in marks and escaping. */
struct writer {
    const struct im_report *report;
    const struct im_style *style; /* NULL: Markdown */
    GString *out;
};

static void write_text(const struct writer *writer, enum im_ink ink, const char *text) {
    g_autofree char *printable = im_text_one_line(text);

    if (writer->style)
        im_style_print(writer->style, writer->out, ink, "%s", printable);
    else
        im_markdown_append_text(writer->out, text);
}

static void write_heading(const struct writer *writer, const char *text) {
    g_string_append(writer->out, writer->style ? "\n" : "\n## ");
    write_text(writer, IM_INK_BOLD, text);
    g_string_append(writer->out, writer->style ? "\n" : "\n\n");
}

static void start_item(const struct writer *writer, int depth) {
    g_string_append_printf(writer->out, "%*s%s", 2 * depth, "", writer->style ? "  " : "- ");
}

static void write_winner(const struct writer *writer, const struct im_group *group) {
    enum im_goal metric = writer->report->metric;
    const GPtrArray *ranked = group->ranked[metric];

    start_item(writer, 0);
    write_text(writer, IM_INK_CYAN, group->title);
    g_autofree char *verdict = ranked->len ? im_group_verdict(group, metric) : NULL;

    g_string_append(writer->out, ": ");
    write_text(writer, IM_INK_GREY, verdict ? verdict : "no result");
    g_string_append_c(writer->out, '\n');
    for (size_t i = 0; i < ranked->len && i <= MIN(group->ties[metric], TIES_NAMED); i++) {
        const struct im_row *row = ranked->pdata[i];
        g_autofree char *figure = im_goal_text(metric, row->estimates[metric].value);
        g_autofree char *label = im_group_row_label(writer->report, group, row);

        start_item(writer, 1);
        write_text(writer, group->ties[metric] ? IM_INK_YELLOW : IM_INK_GREEN, figure);
        g_string_append(writer->out, " with ");
        write_text(writer, IM_INK_PLAIN, label);
        g_string_append_c(writer->out, '\n');
    }
}

static void write_winners(const struct writer *writer) {
    const GPtrArray *groups = writer->report->groups;
    bool any = false;

    for (size_t i = 0; i < groups->len; i++) {
        const struct im_group *group = groups->pdata[i];

        if (group->rows->len < 2)
            continue;
        if (!any)
            write_heading(writer, im_goal_title(writer->report->metric));
        any = true;
        write_winner(writer, group);
    }
}

static void write_notices(const struct writer *writer, const char *heading, const char *kind,
                          enum im_ink ink, const GPtrArray *notices) {
    if (notices->len)
        write_heading(writer, heading);
    for (size_t i = 0; i < MIN(notices->len, NOTICES_SHOWN); i++) {
        const struct im_notice *notice = notices->pdata[i];
        g_autofree char *lead = im_notice_heading(notice, kind);

        start_item(writer, 0);
        write_text(writer, ink, lead);
        g_string_append_c(writer->out, ' ');
        write_text(writer, IM_INK_PLAIN, notice->text);
        g_string_append_c(writer->out, '\n');
        for (size_t j = 0; j < MIN(notice->rows->len, CASES_NAMED + 1); j++) {
            g_autofree char *name =
                j < CASES_NAMED ? im_row_name(writer->report, notice->rows->pdata[j])
                                : g_strdup_printf("and %u more", notice->rows->len - CASES_NAMED);

            start_item(writer, 1);
            write_text(writer, IM_INK_GREY, name);
            g_string_append_c(writer->out, '\n');
        }
    }
    if (notices->len > NOTICES_SHOWN) {
        start_item(writer, 0);
        g_string_append_printf(writer->out, "and %u more, which the HTML page has\n",
                               notices->len - NOTICES_SHOWN);
    }
}

static void write_table(const struct writer *writer, const struct im_table *table) {
    if (writer->style)
        im_table_write_text(table, writer->style, writer->out);
    else
        im_table_write_markdown(table, writer->out);
}

static void write_summary(const struct writer *writer) {
    g_autoptr(im_table) changes = im_report_change_table(writer->report, IM_FOR_TERMINAL);
    g_autoptr(im_table) table = im_report_table(writer->report, IM_FOR_TERMINAL);
    g_autofree char *census = im_report_census(writer->report);

    write_text(writer, IM_INK_PLAIN, census);
    g_string_append_c(writer->out, '\n');
    if (im_table_rows(table)) {
        g_string_append_c(writer->out, '\n');
        write_table(writer, table);
    }
    if (im_table_rows(changes)) {
        write_heading(writer, "Comparison");
        write_table(writer, changes);
    }
    if (!im_report_is_comparison(writer->report))
        write_winners(writer);
    write_notices(writer, "Failures", "Failed", IM_INK_RED, writer->report->failures);
    write_notices(writer, "Warnings", "Warning", IM_INK_YELLOW, writer->report->warnings);
}

static bool write_terminal(const void *report, const struct im_style *style, GString *out,
                           struct im_error *err) {
    (void)err;
    write_summary(&(struct writer){report, style, out});
    return true;
}

static bool write_markdown(const void *report, const struct im_style *style, GString *out,
                           struct im_error *err) {
    (void)style;
    (void)err;
    g_string_append(out, "# ");
    im_markdown_append_text(out, im_report_title(report));
    g_string_append(out, "\n\n");
    write_summary(&(struct writer){report, NULL, out});
    return true;
}

static bool write_csv(const void *report, const struct im_style *style, GString *out,
                      struct im_error *err) {
    g_autoptr(im_table) table = im_report_table(report, IM_FOR_SHEET);

    (void)style;
    (void)err;
    im_table_write_csv(table, out);
    return true;
}

static bool write_json(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    const struct im_report *report = subject;
    g_autoptr(im_table) best = im_report_best_table(report);
    g_autoptr(im_table) table = im_report_table(report, IM_FOR_SHEET);
    g_autoptr(json_t) document = im_json_document();

    (void)style;
    (void)err;
    im_json_set_text(document, "title", im_report_title(report));
    im_json_set_text(document, "metric", report->metric == IM_LATENCY ? "latency" : "throughput");
    im_json_set(document, "best", im_table_json(best));
    im_json_set(document, "rows", im_table_json(table));
    im_json_print(document, out);
    return true;
}

const struct im_format im_format_report_text = {"table", ".txt", false, write_terminal};
const struct im_format im_format_report_markdown = {"markdown", ".md", false, write_markdown};
const struct im_format im_format_report_csv = {"csv", ".csv", false, write_csv};
const struct im_format im_format_report_json = {"json", ".json", false, write_json};
