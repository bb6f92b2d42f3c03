/* Numbers in a CSV file, and strings in lines of text. */
#include <math.h>
#include <string.h>

#include "import/csv.h"
#include "inputs/elements.h"
#include "inputs/readers.h"
#include "util/text.h"

struct sheet {
    struct im_csv body; /* at the first row of numbers */
    struct im_decimals decimals;
    size_t first_column; /* 1 where pandas wrote its index */
};

static char *decode(GBytes *file, struct im_error *err) {
    if (g_bytes_get_size(file) <= IM_MAX_TEXT_BYTES)
        return im_text_decode(g_bytes_get_data(file, NULL), g_bytes_get_size(file));
    im_error_set(err, IM_ERR_FILE, "it is above the limit of %d MiB for text; give a .npy file",
                 IM_MAX_TEXT_BYTES >> 20);
    return NULL;
}

/* Of the last line that has a digit, since titles have none. numpy.savetxt() writes blanks. */
static char find_separator(const char *text) {
    size_t digit = strlen(text);

    while (digit > 0 && !g_ascii_isdigit(text[digit]))
        digit--;
    return im_csv_separator(text, digit, true);
}

static bool has_number(char **row) {
    const struct im_decimals either = {.point = true};
    struct im_error ignored = {0};
    double value;

    for (; *row; row++) {
        if (im_decimals_read(&either, *row, &value, &ignored) && !isnan(value))
            return true;
    }
    return false;
}

static bool counts_from_zero(char **row) {
    for (size_t i = 0; row[i]; i++) {
        if (!g_ascii_isdigit(*row[i]) || g_ascii_strtoull(row[i], NULL, 10) != i)
            return false;
    }
    return row[0] != NULL;
}

/* Above a single column, a name is its header; "1O1", "<s>" or "nan" is its first value. `rest` is
 * at the next row. */
static bool starts_a_column(char **row, struct im_csv rest) {
    g_auto(GStrv) next = im_csv_next(&rest);
    bool is_name = g_unichar_isalpha(g_utf8_get_char(*row)) || strchr("#_", **row);

    return !row[1] && next && !next[1] && (!is_name || g_ascii_strcasecmp(*row, "nan") == 0);
}

/* Rows without a number are titles and headers. So is pandas' ",0,1,2". */
static void skip_headers(struct sheet *sheet) {
    for (struct im_csv csv = sheet->body;; sheet->body = csv) {
        g_auto(GStrv) row = im_csv_next(&csv);

        if (!row || starts_a_column(row, csv) ||
            (has_number(row) && (*row[0] || !counts_from_zero(row + 1))))
            return;
        sheet->first_column = !*row[0];
    }
}

static void learn_decimals(struct sheet *sheet) {
    struct im_csv csv = sheet->body;

    /* Where commas part the fields, numbers have decimal points unless quotes hide others. */
    if (csv.separator != ',' || strchr(csv.next, '"')) {
        for (char **row; (row = im_csv_next(&csv)); g_strfreev(row)) {
            for (char **field = row; *field; field++)
                im_decimals_learn(&sheet->decimals, *field);
        }
    }
    sheet->decimals.point |= strchr(", ", csv.separator) && !sheet->decimals.comma;
}

static bool read_row(const struct sheet *sheet, char **row, GByteArray *values, size_t *count,
                     struct im_error *err) {
    size_t end = g_strv_length(row);

    while (end > 0 && !*row[end - 1])
        end--;
    for (size_t i = sheet->first_column; i < end; i++) {
        uint8_t element[sizeof(double)];
        double value;

        if (!*row[i] && sheet->body.separator == ' ')
            continue;
        if (!*row[i])
            return im_fail(err, IM_ERR_FILE, "column %zu is empty; write a number, or nan", i + 1);
        if (!im_decimals_read(&sheet->decimals, row[i], &value, err))
            return false;
        im_element_write(element, IM_DTYPE_FLOAT64, 0, value);
        g_byte_array_append(values, element, sizeof element);
        ++*count;
    }
    return true;
}

bool im_numbers_read(GBytes *file, struct im_array *array, struct im_error *err) {
    g_autofree char *text = decode(file, err);
    g_autoptr(GByteArray) values = g_byte_array_new();
    size_t rows = 0, columns = 0;

    if (!text)
        return false;
    struct sheet sheet = {.body = {.next = text, .separator = find_separator(text)}};

    skip_headers(&sheet);
    learn_decimals(&sheet);
    for (struct im_csv csv = sheet.body;; rows++) {
        g_auto(GStrv) row = im_csv_next(&csv);
        size_t count = 0;

        if (!row)
            break;
        if (csv.unclosed)
            return im_fail(err, IM_ERR_FILE, "line %zu: a quote is not closed", csv.line);
        if (!read_row(&sheet, row, values, &count, err))
            return im_context(err, "line %zu", csv.line);
        if (rows && count != columns)
            return im_fail(err, IM_ERR_FILE, "line %zu has %zu values, but those before have %zu",
                           csv.line, count, columns);
        columns = count;
    }
    array->type = IM_DTYPE_FLOAT64;
    array->shape = rows > 1 && columns > 1
                       ? (struct im_shape){.rank = 2, .dims = {(int64_t)rows, (int64_t)columns}}
                       : (struct im_shape){.rank = 1, .dims = {(int64_t)(rows * columns)}};
    im_array_take(array, g_byte_array_free_to_bytes(g_steal_pointer(&values)));
    return columns > 0 || im_fail(err, IM_ERR_FILE, "it holds no numbers");
}

bool im_lines_read(GBytes *file, struct im_array *array, struct im_error *err) {
    g_autofree char *text = decode(file, err);

    if (!text)
        return false;
    array->type = IM_DTYPE_STRING;
    array->texts = g_ptr_array_new_with_free_func(g_free);
    for (const char *at = g_strchomp(text); *at;) {
        size_t length = strcspn(at, "\n");

        g_ptr_array_add(array->texts, g_strndup(at, length));
        at += length + (at[length] == '\n');
    }
    array->shape = (struct im_shape){.rank = 1, .dims = {array->texts->len}};
    return array->texts->len || im_fail(err, IM_ERR_FILE, "it holds no text");
}
