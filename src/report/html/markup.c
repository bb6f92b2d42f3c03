#include "report/html/markup.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* A large page has a million pieces, and GLib before 2.76 appends each by way of an insertion. */
static void append(GString *out, const char *text, size_t length) {
    if (out->len + length < out->allocated_len) {
        memcpy(out->str + out->len, text, length);
        out->len += length;
        out->str[out->len] = '\0';
    } else {
        g_string_append_len(out, text, (gssize)length);
    }
}

static void append_printable(GString *out, const char *text, size_t length) {
    g_autofree char *part = g_strndup(text, length);
    g_autofree char *printable = im_text_printable(part);

    g_string_append(out, printable);
}

static bool is_plain(char c) {
    return (c >= ' ' && c <= '~') || c == '\n';
}

static void append_escaped(GString *out, const char *text) {
    while (*text) {
        size_t length = 0;

        while (is_plain(text[length]) && text[length] != '<' && text[length] != '>' &&
               text[length] != '&' && text[length] != '"' && text[length] != '\'')
            length++;
        append(out, text, length);
        text += length;
        if (*text && is_plain(*text)) {
            g_string_append_printf(out, "&#%d;", *text++);
            continue;
        }
        for (length = 0; text[length] && !is_plain(text[length]);)
            length++;
        if (length)
            append_printable(out, text, length);
        text += length;
    }
}

/* Coordinates are so many that printf() would take most of the time. */
static void append_integer(GString *out, int64_t value) {
    char digits[24], *start = digits + sizeof digits;
    uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;

    do {
        *--start = (char)('0' + size % 10);
    } while (size /= 10);
    if (value < 0)
        *--start = '-';
    append(out, start, (size_t)(digits + sizeof digits - start));
}

void im_html(GString *out, const char *format, ...) {
    va_list arguments;
    char number[32];

    va_start(arguments, format);
    for (const char *mark; (mark = strchr(format, '%')); format = mark + (mark[1] == 'z' ? 3 : 2)) {
        append(out, format, (size_t)(mark - format));
        if (mark[1] == 's') {
            const char *text = va_arg(arguments, const char *);

            append_escaped(out, text ? text : "");
        } else if (mark[1] == 'd') {
            append_integer(out, va_arg(arguments, int));
        } else if (mark[1] == 'z') {
            append_integer(out, (int64_t)va_arg(arguments, size_t));
        } else if (mark[1] == 'g') {
            snprintf(number, sizeof number, "%.9g", va_arg(arguments, double));
            g_string_append(out, number);
        } else {
            g_assert(mark[1] == '%');
            g_string_append_c(out, '%');
        }
    }
    va_end(arguments);
    append(out, format, strlen(format));
}

struct im_figure im_html_percent(double fraction) {
    struct im_figure figure = {"-"};

    if (isfinite(fraction))
        snprintf(figure.text, sizeof figure.text, fabs(fraction) < 1 ? "%.1f%%" : "%.3g%%",
                 fraction * 100);
    return figure;
}

struct im_figure im_html_metric(const struct im_metric *metric, double value) {
    g_autofree char *text = im_goal_text(metric, value);
    struct im_figure figure;

    g_strlcpy(figure.text, text, sizeof figure.text);
    return figure;
}

void im_html_badges(GString *out, const struct im_row *row) {
    if (row->disturbed)
        im_html(out, " <span class=\"badge failed\">disturbed</span>");
    if (row->superseded)
        im_html(out, " <span class=\"badge plain\">superseded</span>");
    if (g_strcmp0(row->origin, "imported") == 0)
        im_html(out, " <span class=\"badge plain\">imported</span>");
}

void im_html_name(GString *out, const char *text) {
    enum { LONGEST_PART = 16 };

    while (text && strlen(text) > LONGEST_PART) {
        size_t length = MIN(strcspn(text, "_,/[- ") + 1, LONGEST_PART);

        /* Not within a character. */
        while ((text[length] & 0xC0) == 0x80)
            length++;
        g_autofree char *part = g_strndup(text, length);

        im_html(out, "%s<wbr>", part);
        text += length;
    }
    im_html(out, "%s", text);
}

void im_html_row_link(GString *out, const struct im_row *row, const char *text) {
    if (row->number)
        im_html(out, "<a href=\"#case-%zu\">%s</a>", row->number, text);
    else
        im_html(out, "%s", text);
}

static int thousandths(double fraction) {
    return fraction > 0 ? (int)lround(fmin(fraction, 1) * 1000) : 0;
}

void im_html_bar(GString *out, int series, double length, double from, double to) {
    int end = thousandths(length), start = thousandths(from), span = thousandths(to) - start;

    im_html(out, "<div class=\"bar s%d\"><i style=\"width:%d.%d%%\"></i>", series, end / 10,
            end % 10);
    if (!isnan(from) && span >= 0)
        im_html(out, "<b style=\"left:%d.%d%%;width:%d.%d%%\"></b>", start / 10, start % 10,
                span / 10, span % 10);
    im_html(out, "</div>");
}

struct im_interval im_html_spread(const struct im_row_figure *place) {
    const struct im_estimate *estimate = &place->estimate;

    return isnan(place->margin)
               ? (struct im_interval){estimate->value, NAN, NAN}
               : (struct im_interval){estimate->value, estimate->least, estimate->most};
}

double im_html_bar_reach(const struct im_row_figure *place) {
    return fmax(place->estimate.value, im_html_spread(place).high);
}

void im_html_place_bar(GString *out, int series, const struct im_metric *metric,
                       const struct im_row_figure *place, double longest) {
    struct im_interval spread = im_html_spread(place);

    im_html(out, "<strong>%s</strong>", im_html_metric(metric, spread.estimate).text);
    im_html_bar(out, series, spread.estimate / longest, spread.low / longest,
                spread.high / longest);
}

void im_html_table(const struct im_table *table, GString *out) {
    im_html(out, "<div class=\"scroll card\" tabindex=\"0\"><table>");
    for (size_t row = 0; row <= im_table_rows(table); row++) {
        im_html(out, "\n<tr>");
        for (size_t i = 0; i < table->columns->len; i++) {
            const struct im_column *column = &g_array_index(table->columns, struct im_column, i);
            g_autofree char *text = row ? im_table_cell_text(table, row - 1, i) : NULL;

            if (column->title)
                im_html(out, "<%s class=\"%s\">%s", row ? "td" : "th",
                        column->type == IM_COLUMN_TEXT ? "t" : "n", row ? text : column->title);
        }
    }
    im_html(out, "</table></div>\n");
}
