#include <string.h>

#include "import/csv.h"
#include "saved/records.h"

enum { TITLE_ROWS = 50, MOST_COLUMNS = 2000 };

struct sheet {
    struct im_csv body; /* just after the header */
    char **keys;
    struct im_decimals decimals;
};

static char **header_keys(char **row) {
    g_autoptr(GStrvBuilder) keys = g_strv_builder_new();
    g_autoptr(json_t) record = json_object();

    if (g_strv_length(row) > MOST_COLUMNS)
        return NULL;
    for (char **label = row; *label; label++) {
        g_autofree char *key = im_record_key(*label);

        im_json_set(record, key, NULL);
        g_strv_builder_add(keys, key);
    }
    return im_record_recognize(record) ? g_strv_builder_end(keys) : NULL;
}

static bool find_header(const char *text, struct sheet *sheet) {
    for (const char *separator = IM_CSV_SEPARATORS; *separator; separator++) {
        sheet->body = (struct im_csv){.next = text, .separator = *separator};
        for (size_t i = 0; i < TITLE_ROWS; i++) {
            g_auto(GStrv) row = im_csv_next(&sheet->body);

            if (!row)
                break;
            if ((sheet->keys = header_keys(row)))
                return true;
        }
    }
    return false;
}

static bool check_header(char **keys, struct im_error *err) {
    for (char **key = keys; *key; key++) {
        if (**key && g_strv_contains((const char *const *)key + 1, *key))
            return im_fail(err, IM_ERR_FILE, "two columns are called '%.60s'; remove one", *key);
    }
    return true;
}

static void learn_decimals(struct sheet *sheet) {
    struct im_csv csv = sheet->body;

    for (char **row; (row = im_csv_next(&csv)); g_strfreev(row)) {
        for (size_t i = 0; row[i] && sheet->keys[i]; i++) {
            if (strpbrk(row[i], ".,") && im_record_holds_number(sheet->keys[i], row[i]))
                im_decimals_learn(&sheet->decimals, row[i]);
        }
    }
    /* Where commas part the fields, a spreadsheet writes decimal points. */
    sheet->decimals.point |= csv.separator == ',' && !sheet->decimals.comma;
}

static bool fill_record(const struct sheet *sheet, char **row, json_t *record,
                        struct im_error *err) {
    size_t columns = g_strv_length(sheet->keys);

    for (size_t i = 0; row[i]; i++) {
        double number;

        if (!*row[i] && i < columns)
            im_json_set(record, sheet->keys[i], NULL);
        if (!*row[i])
            continue;
        if (i >= columns)
            return im_fail(err, IM_ERR_FILE,
                           "the row has more fields than the header's %zu; quote text and "
                           "decimal commas that hold the separator",
                           columns);
        if (!im_record_holds_number(sheet->keys[i], row[i]))
            im_json_set_text(record, sheet->keys[i], im_csv_unguarded(row[i]));
        else if (im_decimals_read(&sheet->decimals, row[i], &number, err))
            im_json_set_number(record, sheet->keys[i], number);
        else
            return im_context(err, "column %s", sheet->keys[i]);
    }
    return true;
}

/* A note or a total under the table, or the header again where files were joined. */
static bool is_no_record(const struct sheet *sheet, char **row) {
    g_autofree char *first_key = im_record_key(row[0]);
    size_t filled = 0;

    for (char **field = row; *field; field++)
        filled += **field != '\0';
    if (filled < 2 || im_csv_is_total(row))
        return true;
    if (strcmp(first_key, sheet->keys[0]) != 0)
        return false;
    g_auto(GStrv) keys = header_keys(row);

    return keys && g_strv_equal((const char *const *)keys, (const char *const *)sheet->keys);
}

static struct im_result *read_row(const struct sheet *sheet, const struct im_csv *csv, char **row,
                                  const char *name, struct im_error *err) {
    g_autoptr(json_t) record = json_object();

    if (csv->unclosed) {
        im_error_set(err, IM_ERR_FILE, "a quote is never closed");
        return NULL;
    }
    if (!*csv->next && csv->next[-1] != '\n' && g_strv_length(row) < g_strv_length(sheet->keys)) {
        im_error_set(err, IM_ERR_FILE, "the file ends in the middle of this row");
        return NULL;
    }
    return fill_record(sheet, row, record, err) ? im_record_read(record, name, csv->line, err)
                                                : NULL;
}

static const char *field_of(const struct sheet *sheet, char **row, const char *key) {
    for (size_t i = 0; row[i] && sheet->keys[i]; i++) {
        if (strcmp(sheet->keys[i], key) == 0)
            return im_csv_unguarded(row[i]);
    }
    return "";
}

static bool read_rows(const struct sheet *sheet, const char *name,
                      const struct im_results_sink *sink, struct im_error *err) {
    struct im_csv csv = sheet->body;

    for (;;) {
        g_auto(GStrv) row = im_csv_next(&csv);

        if (!row)
            return true;
        if (!csv.unclosed && is_no_record(sheet, row))
            continue;
        /* A report has such a row for each planned run without a result. */
        if (!csv.unclosed && g_ascii_strcasecmp(field_of(sheet, row, "status"), "missing") == 0) {
            if (sink->missing)
                sink->missing(field_of(sheet, row, "error"), sink->context);
            continue;
        }
        struct im_result *result = read_row(sheet, &csv, row, name, err);

        if (!result)
            return im_context(err, "%s:%zu", name, csv.line);
        if (!sink->result(result, sink->context, err))
            return false;
    }
}

bool im_records_read_csv(const char *text, const char *name, const struct im_results_sink *sink,
                         bool *recognized, struct im_error *err) {
    struct sheet sheet = {0};

    *recognized = find_header(text, &sheet);
    if (!*recognized)
        return true;
    g_auto(GStrv) keys = sheet.keys;

    if (!check_header(keys, err))
        return im_context(err, "%s:%zu", name, sheet.body.line);
    learn_decimals(&sheet);
    return read_rows(&sheet, name, sink, err);
}
