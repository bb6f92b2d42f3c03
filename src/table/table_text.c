/* A table for the terminal. */
#include <math.h>
#include <string.h>

#include "table/table.h"
#include "util/text.h"

enum { GAP = 2, BAR_WIDTH = 12, NARROWEST_TEXT = 12, READABLE_NAME = 24, WIDEST_PADDING = 120 };

static const struct im_column *column_at(const struct im_table *table, size_t index) {
    return &g_array_index(table->columns, struct im_column, index);
}

static char *draw_bar(double fraction, const struct im_style *style) {
    static const char *const parts[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    long eighths = isnan(fraction) ? 0 : lround(CLAMP(fraction, 0, 1) * BAR_WIDTH * 8);
    GString *bar = g_string_new(NULL);

    for (; eighths >= 8; eighths -= 8)
        g_string_append(bar, style->unicode ? "█" : "#");
    g_string_append(bar, style->unicode ? parts[eighths] : eighths >= 4 ? "#" : "");
    return g_string_free(bar, FALSE);
}

static char *shown_cell(const struct im_table *table, size_t row, size_t column,
                        const struct im_style *style) {
    if (column_at(table, column)->type == IM_COLUMN_BAR)
        return draw_bar(im_table_cell(table, row, column)->number, style);
    g_autofree char *text = im_table_cell_text(table, row, column);

    return im_text_printable(text);
}

/* A column that is not shown has the width 0. */
static size_t *measure_columns(const struct im_table *table, const struct im_style *style) {
    size_t *widths = g_new0(size_t, table->columns->len + 1);

    for (size_t column = 0; column < table->columns->len; column++) {
        if (!column_at(table, column)->title)
            continue;
        g_autofree char *title = im_text_printable(column_at(table, column)->title);

        widths[column] = im_text_width(title);
        for (size_t row = 0; row < im_table_rows(table); row++) {
            g_autofree char *text = shown_cell(table, row, column, style);

            /* One huge name must not pad every row to its length. */
            widths[column] = MAX(widths[column], MIN(im_text_width(text), WIDEST_PADDING));
        }
    }
    return widths;
}

static size_t total_width(const struct im_table *table, const size_t *widths) {
    size_t total = 0;

    for (size_t i = 0; i < table->columns->len; i++)
        total += widths[i] ? widths[i] + GAP : 0;
    return total;
}

static bool is_uniform(const struct im_table *table, size_t column) {
    const struct im_cell *first = im_table_cell(table, 0, column);

    for (size_t row = 1; row < im_table_rows(table); row++) {
        const struct im_cell *cell = im_table_cell(table, row, column);

        if (g_strcmp0(cell->text, first->text) != 0 || islessgreater(cell->number, first->number) ||
            !isnan(cell->number) != !isnan(first->number))
            return false;
    }
    return true;
}

/* Makes room for the names: a column that says the same in every row moves to `note`. */
static void fold_columns(const struct im_table *table, size_t *widths, const struct im_style *style,
                         GString *note) {
    for (size_t i = 1; im_table_rows(table) > 1 && i < table->columns->len; i++) {
        const struct im_column *column = column_at(table, i);

        if (total_width(table, widths) <= style->width + GAP)
            return;
        if (!widths[i] || (column->type != IM_COLUMN_TEXT && column->type != IM_COLUMN_SI) ||
            !is_uniform(table, i))
            continue;
        g_autofree char *title = im_text_printable(column->title);
        g_autofree char *text = shown_cell(table, 0, i, style);

        widths[i] = 0;
        if (*text && !g_str_equal(text, "-"))
            g_string_append_printf(note, "%s %s %s", note->len ? "," : "In every row:", title,
                                   text);
    }
}

/* Narrows the widest text, a character at a time. The first text names the row, and keeps
 * `name_width`. Returns whether the table then fits. */
static bool narrow_columns(const struct im_table *table, size_t *widths, size_t limit,
                           size_t name_width) {
    for (size_t total = total_width(table, widths); total > limit + GAP; total--) {
        size_t *widest = NULL, least = name_width;

        for (size_t i = 0; i < table->columns->len; i++) {
            if (column_at(table, i)->type != IM_COLUMN_TEXT || !widths[i])
                continue;
            if (widths[i] > least && (!widest || widths[i] > *widest))
                widest = &widths[i];
            least = NARROWEST_TEXT;
        }
        if (!widest)
            return false;
        --*widest;
    }
    return true;
}

/* A bar only repeats a number, so it goes before the names are cut past reading. */
static void fit_columns(const struct im_table *table, size_t *widths, size_t limit) {
    g_autofree size_t *tried = g_memdup2(widths, table->columns->len * sizeof *widths);
    bool has_room = narrow_columns(table, tried, limit, READABLE_NAME);

    for (size_t i = 0; !has_room && i < table->columns->len; i++)
        widths[i] = column_at(table, i)->type == IM_COLUMN_BAR ? 0 : widths[i];
    if (!narrow_columns(table, widths, limit, READABLE_NAME))
        narrow_columns(table, widths, limit, NARROWEST_TEXT);
}

/* Cuts the middle: layer names differ at their ends. */
static char *shorten(const char *text, size_t width, const struct im_style *style) {
    const char *mark = style->unicode ? "…" : "..";
    size_t length = (size_t)g_utf8_strlen(text, -1);

    for (size_t kept = MIN(length, width);; kept--) {
        size_t head = kept / 3;
        char *cut = g_strdup_printf(
            "%.*s%s%s", (int)(g_utf8_offset_to_pointer(text, (glong)head) - text), text, mark,
            g_utf8_offset_to_pointer(text, (glong)(length - (kept - head))));

        if (kept == 0 || im_text_width(cut) <= width)
            return cut;
        g_free(cut);
    }
}

static void write_cell(const char *text, enum im_column_type type, size_t width, enum im_ink ink,
                       const struct im_style *style, GString *out) {
    g_autofree char *cut =
        style->width && im_text_width(text) > width ? shorten(text, width, style) : NULL;
    const char *shown = cut ? cut : text;
    int padding = (int)(width - MIN(im_text_width(shown), width));
    bool left = type == IM_COLUMN_TEXT || type == IM_COLUMN_BAR;

    g_string_append_printf(out, "%*s", left ? 0 : padding, "");
    im_style_print(style, out, *shown ? ink : IM_INK_PLAIN, "%s", shown);
    g_string_append_printf(out, "%*s", (left ? padding : 0) + GAP, "");
}

static void end_line(GString *out) {
    while (out->len && out->str[out->len - 1] == ' ')
        g_string_truncate(out, out->len - 1);
    g_string_append_c(out, '\n');
}

void im_table_write_text(const struct im_table *table, const struct im_style *style, GString *out) {
    g_autofree size_t *widths = measure_columns(table, style);
    g_autoptr(GString) note = g_string_new(NULL);

    if (style->width) {
        fold_columns(table, widths, style, note);
        fit_columns(table, widths, style->width);
    }
    for (size_t line = 0; line <= im_table_rows(table); line++) {
        for (size_t i = 0; i < table->columns->len; i++) {
            const struct im_column *column = column_at(table, i);

            if (!widths[i])
                continue;
            g_autofree char *text =
                line ? shown_cell(table, line - 1, i, style) : im_text_printable(column->title);
            enum im_ink ink = column->type == IM_COLUMN_BAR ? IM_INK_CYAN : IM_INK_PLAIN;

            write_cell(text, column->type, widths[i], line ? ink : IM_INK_BOLD, style, out);
        }
        end_line(out);
    }
    if (note->len) {
        im_style_print(style, out, IM_INK_GREY, "%s", note->str);
        g_string_append_c(out, '\n');
    }
}
