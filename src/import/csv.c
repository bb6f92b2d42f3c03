#include "import/csv.h"

#include <math.h>
#include <string.h>

#include "util/text.h"

/* Also no-break spaces, which come with cells pasted from a page. */
static char *trim(const GString *field) {
    const char *start = field->str, *end = field->str + field->len;

    while (start < end && g_unichar_isspace(g_utf8_get_char(start)))
        start = g_utf8_next_char(start);
    while (start < end && g_unichar_isspace(g_utf8_get_char(g_utf8_prev_char(end))))
        end = g_utf8_prev_char(end);
    return g_strndup(start, (gsize)(end - start));
}

static void read_quoted(struct im_csv *csv, GString *field) {
    for (csv->next++; *csv->next; csv->next++) {
        if (*csv->next == '"' && *++csv->next != '"')
            return;
        csv->lines_read += *csv->next == '\n';
        g_string_append_c(field, *csv->next);
    }
    csv->unclosed = true;
}

static char *read_field(struct im_csv *csv) {
    g_autoptr(GString) field = g_string_new(NULL);

    csv->next += strspn(csv->next, " ");
    if (*csv->next == '"')
        read_quoted(csv, field);
    for (; *csv->next && *csv->next != '\n' && *csv->next != csv->separator; csv->next++)
        g_string_append_c(field, *csv->next);
    return trim(field);
}

char **im_csv_next(struct im_csv *csv) {
    while (*csv->next) {
        g_autoptr(GStrvBuilder) row = g_strv_builder_new();
        bool any_text = false;
        char end;

        csv->line = ++csv->lines_read;
        do {
            g_autofree char *field = read_field(csv);

            any_text |= *field != '\0';
            g_strv_builder_add(row, field);
            end = *csv->next;
            csv->next += end != '\0';
        } while (end == csv->separator);
        if (any_text)
            return g_strv_builder_end(row);
    }
    return NULL;
}

char *im_csv_key(const char *label) {
    GString *key = g_string_new(NULL);
    bool gap = false;

    for (; *label; label++) {
        if (!g_ascii_isalnum(*label) && (unsigned char)*label < 0x80) {
            gap = key->len > 0;
            continue;
        }
        if (gap)
            g_string_append_c(key, '_');
        g_string_append_c(key, g_ascii_tolower(*label));
        gap = false;
    }
    return g_string_free(key, FALSE);
}

/* Without the blanks and apostrophes that can only group digits. */
static char *ungrouped(const char *field) {
    GString *digits = g_string_new(NULL);

    for (; *field; field = g_utf8_next_char(field)) {
        gunichar c = g_utf8_get_char(field);

        if (!g_unichar_isspace(c) && c != '\'' && c != 0x2019)
            g_string_append_unichar(digits, c);
    }
    return g_string_free(digits, FALSE);
}

/* NaN unless the text is a number with this decimal mark and, if any, whole groups of three. */
static double read_with_mark(const char *text, char mark) {
    const char grouping = mark == '.' ? ',' : '.';
    g_autoptr(GString) plain = g_string_new(NULL);
    size_t leading = strspn(text, G_CSET_DIGITS);
    double value;

    g_string_append_len(plain, text, (gssize)leading);
    const char *rest = text + leading;
    if (leading >= 1 && leading <= 3 && *text != '0') {
        for (; *rest == grouping && strspn(rest + 1, G_CSET_DIGITS) == 3; rest += 4)
            g_string_append_len(plain, rest + 1, 3);
    }
    if (strchr(rest, grouping))
        return NAN;
    for (; *rest; rest++)
        g_string_append_c(plain, *rest == mark ? '.' : *rest);
    return im_text_to_double(plain->str, &value) ? value : NAN;
}

void im_decimals_learn(struct im_decimals *decimals, const char *field) {
    g_autofree char *text = ungrouped(field);
    bool with_point = !isnan(read_with_mark(text, '.'));
    bool with_comma = !isnan(read_with_mark(text, ','));

    decimals->point |= with_point && !with_comma && strchr(text, '.');
    decimals->comma |= with_comma && !with_point && strchr(text, ',');
}

static bool means_unknown(const char *text) {
    static const char *const words[] = {"", "-", "nan", "na", "n/a", "#n/a", "null", "none", NULL};
    g_autofree char *lower = g_ascii_strdown(text, -1);

    return g_strv_contains(words, lower);
}

bool im_decimals_read(const struct im_decimals *decimals, const char *field, double *value,
                      struct im_error *err) {
    g_autofree char *text = ungrouped(field);
    double with_point = read_with_mark(text, '.'), with_comma = read_with_mark(text, ',');

    *value = isnan(with_point) ? with_comma : with_point;
    if (isnan(*value))
        return means_unknown(text) || im_fail(err, IM_ERR_FILE, "'%.60s' is not a number", field);
    /* A spreadsheet that expects decimal commas turns 12.345678 into 12.345.678. */
    if (isnan(with_point) && !strchr(text, ',') && !decimals->comma)
        return im_fail(err, IM_ERR_FILE,
                       "'%.60s' is ambiguous: a spreadsheet may have taken a decimal point for a "
                       "thousands mark; use the file as it was first written",
                       field);
    if (isnan(with_point) || isnan(with_comma) || with_point == with_comma)
        return true;
    if (decimals->point == decimals->comma)
        return im_fail(err, IM_ERR_FILE,
                       "'%.60s' is ambiguous: it may be %.10g or %.10g; save the file with "
                       "decimal points and no thousands marks",
                       field, with_point, with_comma);
    *value = decimals->point ? with_point : with_comma;
    return true;
}
