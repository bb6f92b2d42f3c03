/* A table as CSV and as Markdown. */
#include <math.h>
#include <string.h>

#include "table/table.h"
#include "util/text.h"

/* Text that only looks guarded is guarded too, so that reading gives it back. */
static bool needs_guard(const char *text) {
    const char *start = text + strspn(text, " '");
    double number;

    return *start && strchr("=+-@\t\r", *start) && !im_text_to_double(start, &number);
}

const char *im_csv_unguarded(const char *field) {
    return *field == '\'' && needs_guard(field) ? field + 1 : field;
}

void im_csv_append_text(GString *out, const char *text, char separator) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    bool quoted = strchr(valid, separator) || strpbrk(valid, "\"\r\n");

    if (quoted)
        g_string_append_c(out, '"');
    if (needs_guard(valid))
        g_string_append_c(out, '\'');
    for (const char *c = valid; *c; c++) {
        if (*c == '"')
            g_string_append_c(out, '"');
        g_string_append_c(out, *c);
    }
    if (quoted)
        g_string_append_c(out, '"');
}

void im_table_write_csv(const struct im_table *table, GString *out) {
    for (size_t line = 0; line <= im_table_rows(table); line++) {
        const char *separator = "";

        for (size_t i = 0; i < table->columns->len; i++) {
            const char *key = g_array_index(table->columns, struct im_column, i).key;
            const struct im_cell *cell = line ? im_table_cell(table, line - 1, i) : NULL;

            if (!key)
                continue;
            g_string_append(out, separator);
            separator = ",";
            if (!cell || cell->text)
                im_csv_append_text(out, cell ? cell->text : key, ',');
            else if (!isnan(cell->number))
                g_string_append_printf(out, "%.15g", cell->number);
        }
        g_string_append_c(out, '\n');
    }
}

static bool inside_word(const char *start, const char *c) {
    return c > start && g_ascii_isalnum(c[-1]) && g_ascii_isalnum(c[1]);
}

void im_markdown_append_text(GString *out, const char *text) {
    g_autofree char *one_line = g_strdelimit(g_strdup(text), "\r\n", ' ');
    g_autofree char *printable = im_text_printable(one_line);

    for (const char *c = printable; *c; c++) {
        if (strchr("<>&", *c)) {
            g_string_append(out, *c == '<' ? "&lt;" : *c == '>' ? "&gt;" : "&amp;");
            continue;
        }
        if (strchr("\\`*[]|~#$", *c) || (*c == '_' && !inside_word(printable, c)))
            g_string_append_c(out, '\\');
        g_string_append_c(out, *c);
    }
}

void im_table_write_markdown(const struct im_table *table, GString *out) {
    enum { TITLE_LINE, RULE_LINE, FIRST_ROW_LINE };

    for (size_t line = 0; line < im_table_rows(table) + FIRST_ROW_LINE; line++) {
        for (size_t i = 0; i < table->columns->len; i++) {
            const struct im_column *column = &g_array_index(table->columns, struct im_column, i);

            if (!column->title || column->type == IM_COLUMN_BAR)
                continue;
            if (line == RULE_LINE) {
                g_string_append(out, column->type == IM_COLUMN_TEXT ? "|:---" : "|---:");
                continue;
            }
            g_autofree char *text = line == TITLE_LINE
                                        ? g_strdup(column->title)
                                        : im_table_cell_text(table, line - FIRST_ROW_LINE, i);

            g_string_append(out, "| ");
            im_markdown_append_text(out, text);
            g_string_append_c(out, ' ');
        }
        g_string_append(out, "|\n");
    }
}

json_t *im_table_json(const struct im_table *table) {
    json_t *rows = json_array();

    for (size_t i = 0; i < im_table_rows(table); i++) {
        json_t *row = json_object();

        for (size_t j = 0; j < table->columns->len; j++) {
            const struct im_column *column = &g_array_index(table->columns, struct im_column, j);
            const struct im_cell *cell = im_table_cell(table, i, j);
            bool whole = column->type == IM_COLUMN_COUNT || column->type == IM_COLUMN_BYTES ||
                         column->type == IM_COLUMN_TEXT;

            if (cell->text)
                im_json_set_text(row, column->key, cell->text);
            else if (whole && fabs(cell->number) < 1e18)
                im_json_set_count(row, column->key, llround(cell->number));
            else
                im_json_set_number(row, column->key, cell->number);
        }
        json_array_append_new(rows, row);
    }
    return rows;
}
