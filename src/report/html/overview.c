/* What went wrong, the table, and the targets. */
#include <math.h>
#include <string.h>

#include "report/html/markup.h"
#include "report/html/sections.h"

enum { CASES_OPEN = 3, CASES_NAMED = 100, NOTICES_OPEN = 6 };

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
        if (i == open)
            im_html(out, "<details class=\"more\"><summary>More %s: %zu</summary>\n",
                    failure ? "errors" : "warnings", notices->len - i);
        write_notice(report, notices->pdata[i], failure, out);
    }
    if (notices->len > open)
        im_html(out, "</details>\n");
}

void im_section_notices(const struct im_report *report, GString *out) {
    if (report->rows->len < 2) /* the one case is open, and has them */
        return;
    write_notices(report, report->failures, true, out);
    write_notices(report, report->warnings, false, out);
}

static const struct im_column *column_at(const struct im_table *table, size_t index) {
    return &g_array_index(table->columns, struct im_column, index);
}

/* One unit for a whole column lets the eye compare. */
static struct im_figure cell_figure(const struct im_column *column, double number) {
    switch (column->type) {
    case IM_COLUMN_SHARE:
        return im_html_percent(number);
    case IM_COLUMN_BYTES:
        return im_format_rate(number / 1e6);
    case IM_COLUMN_COUNT:
        return im_format_count(number);
    default:
        return im_format_rate(number);
    }
}

/* The figure that cases are ranked by stays in view on a narrow screen. */
static const char *class_of(const struct im_report *report, const struct im_column *column) {
    if (g_str_equal(column->key, report->metric == IM_LATENCY ? "median_ms" : "throughput_fps"))
        return "n key";
    return column->type == IM_COLUMN_TEXT ? "t" : "n";
}

static void write_cell(const struct im_report *report, const struct im_column *column,
                       const struct im_cell *cell, const struct im_row *row, GString *out) {
    if (g_str_equal(column->key, "model")) {
        im_html(out, "<td>");
        im_html_row_link(out, row, cell->text ? cell->text : "unnamed model");
        if (g_strcmp0(row->origin, "imported") == 0)
            im_html(out, " <span class=\"badge plain\">imported</span>");
        im_html(out, "</td>");
    } else if (cell->text && g_str_equal(column->key, "standing")) {
        im_html(out, "<td><span class=\"badge %s\">%s</span></td>", cell->text, cell->text);
    } else if (column->type == IM_COLUMN_TEXT) {
        im_html(out, "<td>%s</td>", cell->text);
    } else if (isnan(cell->number)) {
        im_html(out, "<td class=\"%s\"></td>", class_of(report, column));
    } else {
        im_html(out, "<td class=\"%s\" data-value=\"%g\">%s%s%s</td>", class_of(report, column),
                cell->number, g_str_equal(column->key, "margin") ? "±" : "",
                cell_figure(column, cell->number).text,
                g_str_equal(column->key, "ratio_to_best") ? "×" : "");
    }
}

static void write_table_head(const struct im_report *report, const struct im_table *table,
                             GString *out) {
    im_html(out, "<thead><tr>");
    for (size_t i = 0; i < table->columns->len; i++) {
        const struct im_column *column = column_at(table, i);
        const char *unit = column->type == IM_COLUMN_MS      ? " (ms)"
                           : column->type == IM_COLUMN_BYTES ? " (MB)"
                                                             : "";

        if (column->title)
            im_html(out, "<th scope=\"col\" class=\"%s\" data-key=\"%s\">%s%s</th>",
                    class_of(report, column), column->key, column->title, unit);
    }
    im_html(out, "</tr></thead>\n");
}

void im_section_table(const struct im_report *report, GString *out) {
    if (report->rows->len < 2)
        return;
    g_autoptr(im_table) table = im_report_table(report, IM_FOR_PAGE);

    im_html(out, "<form id=\"filters\" role=\"search\" hidden><label>Search <input type=\"search\" "
                 "placeholder=\"any text, or threads=2\"></label><output></output></form>\n"
                 "<div class=\"scroll card\" tabindex=\"0\" role=\"region\" aria-label=\"All "
                 "cases\"><table id=\"results\">");
    write_table_head(report, table, out);
    im_html(out, "<tbody>\n");
    for (size_t i = 0; i < im_table_rows(table); i++) {
        im_html(out, "<tr data-number=\"%zu\">", i + 1);
        for (size_t j = 0; j < table->columns->len; j++) {
            if (column_at(table, j)->title)
                write_cell(report, column_at(table, j), im_table_cell(table, i, j),
                           report->rows->pdata[i], out);
        }
        im_html(out, "</tr>\n");
    }
    im_html(out,
            "</tbody></table></div>\n<p class=\"note\">Cases are ranked by %s. The margin is half "
            "of a 95%% interval, from the repeats of a case or else from the stretches of its only "
            "run. Latencies of several repeats are the median of theirs, and throughput is the "
            "mean.</p>\n",
            report->metric == IM_LATENCY ? "median latency" : "throughput");
}

void im_section_targets(const struct im_report *report, GString *out) {
    g_autoptr(GPtrArray) targets =
        im_rows_split(report, report->rows, (const char *[]){"target", NULL});
    size_t start = out->len;
    const char *key;
    json_t *value;

    for (size_t i = 0; i < targets->len; i++) {
        const GPtrArray *rows = targets->pdata[i];
        const struct im_row *row = rows->pdata[0];

        if (json_object_size(row->target_facts) < 2)
            continue;
        if (out->len == start)
            im_html(out, "<div class=\"cards\">\n");
        im_html(out, "<article class=\"card\"><h3>%s</h3><dl class=\"facts\">", row->target);
        json_object_foreach (row->target_facts, key, value) {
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
