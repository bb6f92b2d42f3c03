/* A report on the terminal, and as Markdown, CSV and JSON. */
#include "judge/words.h"
#include "report/comparison/tables.h"
#include "report/comparison/write.h"
#include "report/digest/digest.h"
#include "util/log.h"
#include "util/text.h"

enum { LEADERS_NAMED = 5, CASES_NAMED = 3, NOTICES_SHOWN = 20 };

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

static void write_item(const struct writer *writer, int depth, enum im_ink ink, const char *lead,
                       const char *separator, const char *text) {
    g_string_append_printf(writer->out, "%*s%s", 2 * depth, "", writer->style ? "  " : "- ");
    write_text(writer, ink, lead);
    if (text) {
        g_string_append(writer->out, separator);
        write_text(writer, IM_INK_PLAIN, text);
    }
    g_string_append_c(writer->out, '\n');
}

static void write_rest(const struct writer *writer, int depth, size_t count, size_t shown) {
    g_autofree char *text = g_strdup_printf("and %zu more", count - shown);

    if (count > shown)
        write_item(writer, depth, IM_INK_GREY, text, NULL, NULL);
}

static void write_paragraph(const struct writer *writer, enum im_ink ink, const char *text) {
    write_text(writer, ink, text);
    g_string_append_c(writer->out, '\n');
}

static void write_winner(const struct writer *writer, const struct im_group *group) {
    const struct im_report *report = writer->report;
    const GPtrArray *ranked = group->ranked[IM_MAIN_GOAL];
    size_t leaders = MIN(ranked->len, group->ties[IM_MAIN_GOAL] + 1);
    g_autofree char *verdict = leaders ? im_group_verdict(report, group, IM_MAIN_GOAL) : NULL;

    write_item(writer, 0, IM_INK_CYAN, group->title, ": ", verdict ? verdict : "nothing to rank");
    for (size_t i = 0; i < MIN(leaders, LEADERS_NAMED); i++) {
        const struct im_row *row = ranked->pdata[i];
        const struct im_row_figure *place = &row->places[IM_MAIN_GOAL];
        g_autofree char *figure = im_goal_text(report->goals[IM_MAIN_GOAL], place->estimate.value);
        g_autofree char *label = im_group_row_label(report, group, row);

        write_item(writer, 1, place->standing == IM_BEST ? IM_INK_GREEN : IM_INK_YELLOW, figure,
                   " with ", label);
    }
    write_rest(writer, 1, leaders, LEADERS_NAMED);
}

static void write_winners(const struct writer *writer) {
    const GPtrArray *groups = writer->report->groups;
    const char *advice = im_report_ranking_advice(writer->report);
    g_autofree char *title = im_goal_title(writer->report->goals[IM_MAIN_GOAL]);
    bool any = false;

    for (size_t i = 0; i < groups->len; i++) {
        const struct im_group *group = groups->pdata[i];

        if (group->rows->len < 2)
            continue;
        if (!any)
            write_heading(writer, title);
        any = true;
        write_winner(writer, group);
    }
    if (advice) {
        g_string_append_c(writer->out, '\n');
        write_paragraph(writer, IM_INK_GREY, advice);
    }
}

static void write_notices(const struct writer *writer, const char *heading, const char *kind,
                          enum im_ink ink, const GPtrArray *notices) {
    if (notices->len)
        write_heading(writer, heading);
    for (size_t i = 0; i < MIN(notices->len, NOTICES_SHOWN); i++) {
        const struct im_notice *notice = notices->pdata[i];
        g_autofree char *lead = im_notice_heading(notice, kind);

        write_item(writer, 0, ink, lead, " ", notice->text);
        for (size_t j = 0; j < MIN(notice->rows->len, CASES_NAMED); j++) {
            g_autofree char *name = im_row_name(writer->report, notice->rows->pdata[j]);

            write_item(writer, 1, IM_INK_GREY, name, NULL, NULL);
        }
        write_rest(writer, 1, notice->rows->len, CASES_NAMED);
    }
    write_rest(writer, 0, notices->len, NOTICES_SHOWN);
}

static void write_missing(const struct writer *writer) {
    const struct im_strings *missing = &writer->report->missing;

    if (missing->count)
        write_heading(writer, "Planned, and missing");
    for (size_t i = 0; i < MIN(missing->count, NOTICES_SHOWN); i++)
        write_item(writer, 0, IM_INK_RED, missing->items[i], NULL, NULL);
    write_rest(writer, 0, missing->count, NOTICES_SHOWN);
}

static void write_gate(const struct writer *writer) {
    const struct im_checks *checks = &writer->report->checks;
    size_t count = 0;

    if (checks->count)
        write_heading(writer, im_words_gate(im_checks_outcome(checks, &writer->report->criteria)));
    for (enum im_gate gate = IM_GATE_TRIPPED; gate > IM_GATE_PASSED; gate--) {
        for (size_t i = 0; i < checks->count; i++) {
            const struct im_check *check = &checks->items[i];

            if (check->gate == gate && count++ < NOTICES_SHOWN)
                write_item(writer, 0, gate == IM_GATE_UNDECIDED ? IM_INK_YELLOW : IM_INK_RED,
                           check->label ? check->label : im_gate_names[gate], ": ", check->message);
        }
    }
    write_rest(writer, 0, count, NOTICES_SHOWN);
}

static void write_comparison(const struct writer *writer, struct im_comparison *comparison) {
    const struct im_format *format =
        writer->style ? &im_format_comparison_text : &im_format_comparison_markdown;
    struct im_error cannot_fail;

    write_heading(writer, "Comparison");
    format->write(&(struct im_collection){.comparison = comparison}, writer->style, writer->out,
                  &cannot_fail);
}

static void write_summary(const struct writer *writer) {
    const struct im_report *report = writer->report;
    g_autoptr(im_table) table = im_report_table(report);
    g_autofree char *census = im_report_census(report);
    g_autofree char *disturbance = im_report_disturbance(report);

    if (disturbance) {
        write_paragraph(writer, IM_INK_RED, disturbance);
        g_string_append_c(writer->out, '\n');
    }
    write_paragraph(writer, IM_INK_PLAIN, census);
    if (im_table_rows(table) && writer->style)
        im_table_write_text(table, writer->style, g_string_append_c(writer->out, '\n'));
    else if (im_table_rows(table))
        im_table_write_markdown(table, g_string_append_c(writer->out, '\n'));
    for (guint i = 0; i < report->comparisons->len; i++)
        write_comparison(writer, report->comparisons->pdata[i]);
    /* A comparison has told its own errors and warnings. */
    if (!im_report_is_comparison(report)) {
        write_winners(writer);
        write_notices(writer, "Warnings", "Warning", IM_INK_YELLOW, report->warnings);
        write_notices(writer, "Failures", "Failed", IM_INK_RED, report->failures);
    }
    write_missing(writer);
    write_gate(writer);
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

static void tell_beside_csv(const struct im_report *report, bool with_missing) {
    size_t problems = with_missing ? 0 : report->missing.count;
    g_autofree char *disturbance = im_report_disturbance(report);
    bool layers = false;

    if (disturbance)
        im_log(IM_LOG_WARNING, "%s", disturbance);
    for (size_t i = 0; i < report->covered->len; i++) {
        const struct im_row *row = report->covered->pdata[i];

        problems += !row->number && row->repeats.failed;
        layers |= row->number && im_row_profile(row);
    }
    if (problems)
        im_log(IM_LOG_WARNING, "the CSV leaves out %zu failed or missing case%s", problems,
               problems == 1 ? "" : "s");
    if (layers || report->comparisons->len)
        im_log(IM_LOG_NOTICE, "The CSV has a row per case. For %s, write XLSX or JSON.",
               layers ? "the layers" : "all of the comparison");
}

static bool write_csv(const void *subject, const struct im_style *style, GString *out,
                      struct im_error *err) {
    const struct im_report *report = subject;
    bool only_changes = report->all_rows->len == 0 && report->comparisons->len;
    bool whole = !report->options.only_best && !report->options.filters.count;
    g_autoptr(im_table) table =
        only_changes ? im_comparison_records_new() : im_report_records(report, whole);

    (void)style, (void)err;
    for (guint i = 0; only_changes && i < report->comparisons->len; i++)
        im_comparison_add_records(table, report->comparisons->pdata[i]);
    tell_beside_csv(report, whole);
    im_table_write_csv(table, out);
    return true;
}

static json_t *rows_json(const struct im_report *report) {
    static const char *const flags[] = {"disturbed", "contended", NULL};
    g_autoptr(im_table) table = im_report_records(report, false);
    json_t *rows = im_table_json(table);

    for (size_t i = 0; i < report->rows->len; i++) {
        const struct im_profile *profile = im_row_profile(report->rows->pdata[i]);
        json_t *row = json_array_get(rows, i);

        /* A table has only texts and numbers. */
        for (const char *const *flag = flags; *flag; flag++)
            im_json_set(row, *flag, json_boolean(!g_strcmp0(im_json_get_text(row, *flag), "true")));
        if (profile)
            im_json_set(row, "profile",
                        im_mapping_write(&im_profile_mapping, profile, json_object()));
    }
    return rows;
}

static bool write_json(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    const struct im_report *report = subject;
    g_autoptr(im_table) best = im_report_best_table(report);
    g_autoptr(im_table) problems = im_report_problem_table(report);
    g_autoptr(im_table) checks = im_report_check_table(report);
    g_autoptr(json_t) document = im_json_document();
    json_t *missing = json_array(), *comparisons = json_array();

    (void)style, (void)err;
    for (size_t i = 0; i < report->missing.count; i++)
        json_array_append_new(missing, im_json_text(report->missing.items[i]));
    for (guint i = 0; i < report->comparisons->len; i++)
        json_array_append_new(comparisons, im_comparison_to_json(report->comparisons->pdata[i]));
    im_json_set_text(document, "title", im_report_title(report));
    im_json_set(document, "problems", im_table_json(problems));
    im_json_set(document, "missing", missing);
    im_json_set_text(document, "gate", im_gate_names[im_report_gate(report)]);
    im_json_set(document, "checks", im_table_json(checks));
    im_json_set_text(document, "metric", im_goal_name(report->goals[IM_MAIN_GOAL]));
    im_json_set(document, "best", im_table_json(best));
    im_json_set(document, "rows", rows_json(report));
    im_json_set(document, "comparisons", comparisons);
    im_json_print(document, out);
    return true;
}

const struct im_format im_format_report_text = {"table", ".txt", false, write_terminal};
const struct im_format im_format_report_markdown = {"markdown", ".md", false, write_markdown};
const struct im_format im_format_report_csv = {"csv", ".csv", false, write_csv};
const struct im_format im_format_report_json = {"json", ".json", false, write_json};
