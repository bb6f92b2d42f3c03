#include "import/csv.h"

#include <csv.h>
#include <math.h>
#include <string.h>

#include "util/text.h"

struct row {
    GStrvBuilder *fields;
    bool has_text, ended;
};

/* Trims no-break spaces too, which come with cells pasted from a page. */
static void add_field(void *text, size_t size, void *context) {
    const char *start = text, *end = start + size;
    struct row *row = context;

    while (start < end && g_unichar_isspace(g_utf8_get_char(start)))
        start = g_utf8_next_char(start);
    while (start < end && g_unichar_isspace(g_utf8_get_char(g_utf8_prev_char(end))))
        end = g_utf8_prev_char(end);
    g_autofree char *field = g_strndup(start, (gsize)(end - start));

    row->has_text |= start < end;
    g_strv_builder_add(row->fields, field);
}

static void end_row(int terminator, void *context) {
    (void)terminator;
    ((struct row *)context)->ended = true;
}

/* libcsv gets a line at a time, so that it stops at the row's end and we can count lines. */
char **im_csv_next(struct im_csv *csv) {
    while (*csv->next) {
        g_autoptr(GStrvBuilder) fields = g_strv_builder_new();
        struct row row = {.fields = fields};
        struct csv_parser parser;

        csv_init(&parser, CSV_REPALL_NL);
        csv_set_delim(&parser, (unsigned char)csv->separator);
        for (csv->line = csv->lines_read + 1; *csv->next && !row.ended; csv->lines_read++) {
            size_t length = strcspn(csv->next, "\n");

            length += csv->next[length] == '\n';
            csv_set_blk_size(&parser, csv_get_buffer_size(&parser) + length);
            csv_parse(&parser, csv->next, length, add_field, end_row, &row);
            csv->next += length;
        }
        csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
        csv->unclosed = csv_fini(&parser, add_field, end_row, &row) != 0;
        csv_free(&parser);
        if (csv->unclosed)
            g_strv_builder_add(fields, "");
        if (row.has_text || csv->unclosed)
            return g_strv_builder_end(fields);
    }
    return NULL;
}

char im_csv_separator(const char *text, size_t at, bool blanks) {
    const char *line = text + at;

    while (line > text && line[-1] != '\n')
        line--;
    for (const char *separator = blanks ? ";\t|, " : ";\t|,"; *separator; separator++) {
        if (memchr(line, *separator, strcspn(line, "\n")))
            return *separator;
    }
    return ',';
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

bool im_csv_is_total(char **row) {
    static const char *const names[] = {"total", "totals", "grand_total", "sum", "average", NULL};
    const char *word = NULL;

    for (char **field = row; *field; field++) {
        if (!**field || g_ascii_isdigit(**field))
            continue;
        if (word)
            return false;
        word = *field;
    }
    g_autofree char *key = im_csv_key(word ? word : "");

    return g_strv_contains(names, key);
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
    double value;

    if (*text == '-')
        g_string_append_c(plain, *text++);
    size_t leading = strspn(text, G_CSET_DIGITS);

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
