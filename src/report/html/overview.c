/* The gate, what went wrong, the table, and the targets. */
#include <string.h>

#include "judge/words.h"
#include "report/html/markup.h"
#include "report/html/sections.h"

enum { CASES_OPEN = 3, CASES_NAMED = 100, NOTICES_OPEN = 6, ROOMY_COLUMNS = 14 };

/* Folds away what follows the first `open` of `count`. Call it before each, and once after all. */
static void fold(size_t index, size_t open, size_t count, const char *what, GString *out) {
    if (index == open && count > open)
        im_html(out, "<details class=\"more\"><summary>More %s: %zu</summary>\n", what,
                count - open);
    else if (index == count && count > open)
        im_html(out, "</details>\n");
}

void im_section_gate(const struct im_report *report, GString *out) {
    const struct im_checks *checks = &report->checks;
    enum im_gate outcome = im_checks_outcome(checks, &report->criteria);
    size_t written = 0, open = 0;

    if (checks->count == 0)
        return;
    for (size_t i = 0; i < checks->count; i++)
        open += checks->items[i].gate > IM_GATE_PASSED;
    open = MIN(open ? open : checks->count, NOTICES_OPEN);
    im_html(out, "<article class=\"card verdict\"><h3>%s</h3>", im_words_gate(outcome));
    for (enum im_gate gate = IM_GATE_TRIPPED; gate >= IM_GATE_PASSED; gate--) {
        for (size_t i = 0; i < checks->count; i++) {
            const struct im_check *check = &checks->items[i];

            if (check->gate != gate)
                continue;
            fold(written++, open, checks->count, "checks", out);
            im_html(out, "<p class=\"notice %s\"><strong>%s%s</strong> %s</p>",
                    gate == IM_GATE_PASSED                                         ? "best"
                    : im_check_outcome(check, &report->criteria) == IM_GATE_PASSED ? "tie"
                                                                                   : "failed",
                    check->label, check->label ? ":" : "", check->message);
        }
    }
    fold(checks->count, open, checks->count, "checks", out);
    im_html(out, "</article>\n");
}

static void write_notice(const struct im_report *report, const struct im_notice *notice,
                         bool failure, GString *out) {
    g_autofree char *heading = im_notice_heading(notice, failure ? "Failed" : "Warning");
    size_t count = notice->rows->len;

    im_html(out, "<div class=\"notice %s\"><p><strong>%s</strong> %s</p>",
            failure ? "failed" : "tie", heading, notice->text);
    if (count > CASES_OPEN)
        im_html(out, "<details><summary class=\"note\">Which cases</summary>");
    im_html(out, "<ul class=\"note\">");
    for (size_t i = 0; i < MIN(count, CASES_NAMED); i++) {
        g_autofree char *name = im_row_name(report, notice->rows->pdata[i]);

        im_html(out, "<li>");
        im_html_row_link(out, notice->rows->pdata[i], name);
    }
    if (count > CASES_NAMED)
        im_html(out, "<li>and %zu more", count - CASES_NAMED);
    im_html(out, count > CASES_OPEN ? "</ul></details></div>\n" : "</ul></div>\n");
}

static void write_notices(const struct im_report *report, const GPtrArray *notices, bool failure,
                          GString *out) {
    size_t open = failure ? NOTICES_OPEN : NOTICES_OPEN / 2;

    for (size_t i = 0; i < notices->len; i++) {
        fold(i, open, notices->len, failure ? "errors" : "warnings", out);
        write_notice(report, notices->pdata[i], failure, out);
    }
    fold(notices->len, open, notices->len, NULL, out);
}

static void write_missing(const struct im_strings *missing, GString *out) {
    if (missing->count == 0)
        return;
    im_html(out, "<div class=\"notice failed\"><p><strong>Missing:</strong> planned, and with no "
                 "result here.</p>");
    for (size_t i = 0; i < missing->count; i++) {
        fold(i, CASES_OPEN, missing->count, "runs", out);
        im_html(out, "<p class=\"note\">%s</p>", missing->items[i]);
    }
    fold(missing->count, CASES_OPEN, missing->count, NULL, out);
    im_html(out, "</div>\n");
}

void im_section_notices(const struct im_report *report, GString *out) {
    write_missing(&report->missing, out);
    if (report->covered->len == 1 && report->rows->len == 1) /* the case is open, and has them */
        return;
    write_notices(report, report->failures, true, out);
    write_notices(report, report->warnings, false, out);
}

/* One unit for a whole column lets the eye compare. */
static struct im_figure cell_figure(const struct im_report_field *field, double number) {
    if (field->type == IM_COLUMN_BYTES)
        return im_format_rate(number / 1e6);
    if (field->metric && field->type != IM_COLUMN_MS && !im_rate_unit(field->metric))
        return im_html_metric(field->metric, number);
    return field->type == IM_COLUMN_COUNT ? im_format_count(number) : im_format_rate(number);
}

/* The figure that cases are ranked by stays in view on a narrow screen, which has no room for a
 * target or runtime that all share. */
static const char *class_of(const struct im_report *report, const struct im_report_field *field) {
    if (field->metric == report->goals[IM_MAIN_GOAL])
        return "n key";
    if (field->kind == IM_FIELD_NAME && field->shown == IM_FOR_PAGE &&
        !g_ptr_array_find(report->varying, field, NULL))
        return "t shared";
    return field->type == IM_COLUMN_TEXT ? "t" : "n";
}

static void write_cell(const struct im_report *report, const struct im_report_field *field,
                       const struct im_row *row, GString *out) {
    struct im_cell cell = im_row_brief_cell(report, row, field);

    if (g_str_equal(field->key, "model")) {
        im_html(out, "<td><a href=\"#case-%zu\">", row->number);
        im_html_name(out, cell.text ? cell.text : "unnamed model");
        im_html(out, "</a>");
        im_html_badges(out, row);
    } else if (!im_cell_is_known(cell)) {
        im_html(out, "<td class=\"%s\">", class_of(report, field));
    } else if (field->kind == IM_FIELD_RANK && cell.text) {
        im_html(out, "<td><span class=\"badge %s\">%s</span>", cell.text, cell.text);
    } else if (cell.text) {
        im_html(out, "<td class=\"%s\">", class_of(report, field));
        im_html_name(out, cell.text);
    } else if (g_str_equal(field->key, "margin")) {
        g_autofree char *text =
            im_place_margin_text(report->goals[IM_MAIN_GOAL], &row->places[IM_MAIN_GOAL]);

        im_html(out, "<td class=\"n ends\" data-value=\"%g\">%s", cell.number, text);
    } else {
        im_html(out, "<td class=\"%s\" data-value=\"%g\">%s%s", class_of(report, field),
                cell.number, cell_figure(field, cell.number).text,
                field->kind == IM_FIELD_RANK ? "×" : "");
    }
}

void im_section_table(const struct im_report *report, GString *out) {
    if (report->rows->len < 2)
        return;
    g_autoptr(GPtrArray) columns = im_report_columns(report, IM_FOR_PAGE);

    im_html(out,
            "<form id=\"filters\" role=\"search\" hidden><label>Search <input type=\"search\" "
            "placeholder=\"any text, or threads=2\"></label><output></output></form>\n"
            "<div class=\"scroll card\" tabindex=\"0\" role=\"region\" aria-label=\"All "
            "cases\"><table id=\"results\" class=\"%s\"><thead><tr>",
            columns->len > ROOMY_COLUMNS ? "dense" : "");
    for (size_t i = 0; i < columns->len; i++) {
        const struct im_report_field *field = columns->pdata[i];

        im_html(out, "<th scope=\"col\" class=\"%s\" data-key=\"%s\">%s%s", class_of(report, field),
                field->key, field->title,
                field->type == IM_COLUMN_MS      ? " (ms)"
                : field->type == IM_COLUMN_BYTES ? " (MB)"
                                                 : "");
    }
    im_html(out, "</thead>\n<tbody>");
    for (size_t i = 0; i < report->rows->len; i++) {
        im_html(out, "<tr data-number=\"%zu\">", i + 1);
        for (size_t j = 0; j < columns->len; j++)
            write_cell(report, columns->pdata[j], report->rows->pdata[i], out);
        im_html(out, "</tr>\n");
    }
    im_html(
        out,
        "</tbody></table></div>\n<p class=\"note\">Cases are ranked by %s. The margin is that of "
        "a 95%% interval over the processes that measured a case; a wide one is given by its "
        "ends.</p>\n",
        report->goals[IM_MAIN_GOAL]->key);
}

void im_section_targets(const struct im_report *report, GString *out) {
    g_autoptr(GPtrArray) targets =
        im_rows_split_by(report, report->rows, (const char *[]){"target", NULL});
    size_t start = out->len;
    const char *key;
    json_t *value;

    for (size_t i = 0; i < targets->len; i++) {
        const GPtrArray *rows = targets->pdata[i];
        const struct im_row *row = rows->pdata[0];
        json_t *facts = row->typical->result->target;

        if (json_object_size(facts) < 2)
            continue;
        if (out->len == start)
            im_html(out, "<div class=\"cards\">\n");
        im_html(out, "<article class=\"card\"><h3>%s</h3><dl class=\"facts\">",
                row->identity.target);
        json_object_foreach (facts, key, value) {
            g_autofree char *text =
                json_is_object(value) || json_is_array(value) ? NULL : im_json_plain(value);
            bool bytes = g_str_has_suffix(key, "_bytes") && json_is_number(value);
            g_autofree char *name = g_strndup(key, strlen(key) - (bytes ? strlen("_bytes") : 0));

            if (text && !g_str_equal(key, "name"))
                im_html(out, "<dt>%s</dt><dd>%s</dd>", g_strdelimit(name, "_", ' '),
                        bytes ? im_format_bytes(json_number_value(value)).text : text);
        }
        im_html(out, "</dl></article>\n");
    }
    if (out->len > start)
        im_html(out, "</div>\n");
}
