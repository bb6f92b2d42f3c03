#include "evaluate/label_table.h"

#include <math.h>
#include <string.h>

#include "import/csv.h"
#include "inputs/source.h"

enum { SURVEYED_ROWS = 50, NO_COLUMN = -1 };

/* What a header may call the labels, the likeliest first. */
static const char *const label_words[] = {
    "label",      "labels",      "label_id", "class_id", "class_index", "class_idx",    "target",
    "class",      "category_id", "category", "y",        "class_name",  "label_name",   "digit",
    "true_label", "truth",       "answer",   "classes",  "targets",     "ground_truth", NULL};

struct table {
    const struct im_label_reader *reader;
    struct im_csv body; /* at the first row of data */
    char **header;      /* or NULL */
    int file, label;    /* columns */
};

bool im_label_number(const char *label, double *number) {
    static const struct im_decimals unknown = {0};
    struct im_error ignored;

    if (!g_ascii_isdigit(label[strspn(label, "-'")]))
        return false;
    if (!im_decimals_read(&unknown, label, number, &ignored)) {
        *number = NAN;
        return !label[strspn(label, G_CSET_DIGITS "-.,")];
    }
    *number = *number == floor(*number) ? *number : NAN;
    return true;
}

static bool is_number(const char *cell) {
    double number;

    return im_label_number(cell, &number);
}

/* Blanks in a row count as one separator, and a line that starts with "# " is a comment. */
static char **next_row(struct im_csv *csv) {
    char **row;

    while ((row = im_csv_next(csv)) && row[0][0] == '#' && (!row[0][1] || row[0][1] == ' '))
        g_strfreev(row);
    size_t kept = 0;

    for (size_t i = 0; row && csv->separator == ' ' && row[i]; i++) {
        char *cell = g_steal_pointer(&row[i]);

        if (*cell)
            row[kept++] = cell;
        else
            g_free(cell);
    }
    return row;
}

static const char *cell_at(char **row, int column) {
    return row && column >= 0 && (guint)column < g_strv_length(row) ? row[column] : "";
}

static size_t filled_cells(char **row) {
    size_t count = 0;

    for (; *row; row++)
        count += **row != '\0';
    return count;
}

static bool has_file_ending(const char *cell) {
    enum im_file_kind kind = im_file_kind_by_ending(cell);

    return kind != IM_FILE_UNKNOWN && kind != IM_FILE_CSV;
}

static int label_word(const char *cell) {
    g_autofree char *key = im_csv_key(cell);

    for (int i = 0; label_words[i]; i++) {
        if (strcmp(key, label_words[i]) == 0)
            return i;
    }
    return INT_MAX;
}

static int named_label_column(char **header) {
    int best = NO_COLUMN;

    for (int i = 0; header && header[i]; i++) {
        if (label_word(header[i]) < label_word(cell_at(header, best)))
            best = i;
    }
    return best;
}

/* A number may pass for a file's name without its ending, so a cell with an ending goes first. */
static int file_column(const struct table *table, char **row, bool needs_ending) {
    int label = named_label_column(table->header);

    for (int i = 0; filled_cells(row) > 1 && row[i]; i++) {
        bool is_index = table->header && i == 0 && !*table->header[0] && filled_cells(row) > 2;

        if (needs_ending ? has_file_ending(row[i])
                         : *row[i] && i != label && !is_index &&
                               table->reader->names_sample(row[i], table->reader->context))
            return i;
    }
    return NO_COLUMN;
}

/* Finds the first row that names a file. The one before it is the header, if it is as wide. */
static bool find_files(struct table *table, const char *text, char separator, bool needs_ending) {
    struct im_csv csv = {.next = text, .separator = separator};

    g_clear_pointer(&table->header, g_strfreev);
    for (int i = 0; i < SURVEYED_ROWS; i++) {
        table->body = csv;
        g_auto(GStrv) row = next_row(&csv);

        if (!row)
            break;
        table->file = file_column(table, row, needs_ending);
        /* A title may mention a file. */
        if (table->file != NO_COLUMN &&
            (separator != ' ' || filled_cells(row) == 2 ||
             table->reader->names_sample(row[table->file], table->reader->context)))
            return true;
        g_strfreev(table->header);
        table->header = filled_cells(row) > 1 ? g_steal_pointer(&row) : NULL;
    }
    return false;
}

static bool choose_label_column(struct table *table, struct im_error *err) {
    struct im_csv csv = table->body;
    g_auto(GStrv) row = next_row(&csv);
    size_t others = 0;

    table->label = named_label_column(table->header);
    if (table->label != NO_COLUMN && table->label != table->file)
        return true;
    for (int i = 0; row && row[i]; i++) {
        bool is_index = table->header && i == 0 && !*table->header[0];

        if (i == table->file || !*row[i] || is_index)
            continue;
        others++;
        table->label = i;
    }
    return others == 1 ||
           im_fail(err, IM_ERR_FILE,
                   "line %zu: it is ambiguous which column holds the label\nAdd a header that "
                   "calls one 'label'.",
                   csv.line);
}

/* Of the last line that is more than separators, since titles may have none. */
static char find_separator(const char *text) {
    size_t end = strlen(text);

    while (end > 0 && strchr(IM_CSV_SEPARATORS " \n", text[end - 1]))
        end--;
    return im_csv_separator(text, end, false);
}

/* For labels in order. A row of words is a title or a header if it says so, or if numbers follow.
 */
static void skip_titles(struct table *table, const char *text) {
    struct im_csv csv = {.next = text, .separator = find_separator(text)};

    g_clear_pointer(&table->header, g_strfreev);
    table->body = csv;
    table->file = NO_COLUMN;
    for (int i = 0; i < SURVEYED_ROWS; i++) {
        struct im_csv before = csv;
        g_auto(GStrv) row = next_row(&csv);
        bool numbers = row != NULL;

        for (char **cell = row; cell && *cell; cell++)
            numbers &= !**cell || is_number(*cell);
        if (numbers)
            table->body = before;
        if (!row || numbers)
            return;
        if (named_label_column(row) != NO_COLUMN) {
            table->header = g_steal_pointer(&row);
            table->body = csv;
            return;
        }
    }
}

/* Without files or a header: one column, one row, or a count and a column. */
static bool read_unnamed(const struct table *table, struct im_error *err) {
    struct im_csv csv = table->body;
    double first = NAN, count;

    for (size_t rows = 0;; rows++) {
        g_auto(GStrv) row = next_row(&csv);
        struct im_csv rest = csv;
        g_auto(GStrv) after = row && rows == 0 ? next_row(&rest) : NULL;

        if (!row)
            return true;
        bool alone = rows == 0 && !after;
        bool counted = !alone && filled_cells(row) == 2 && im_label_number(row[0], &count) &&
                       (rows ? count == first + (double)rows : (first = count) <= 1);

        if (!alone && !counted && filled_cells(row) > 1)
            return im_fail(err, IM_ERR_FILE,
                           "line %zu: '%.200s' names no file of the data set\nWrite lines of "
                           "'file,label', or one label on each line.",
                           csv.line, row[0]);
        for (char **cell = row + counted; *cell; cell++) {
            if (**cell && !table->reader->take(NULL, *cell, csv.line, table->reader->context, err))
                return im_context(err, "line %zu", csv.line);
        }
    }
}

static bool read_row(const struct table *table, char **row, size_t line, struct im_error *err) {
    const char *file = table->file == NO_COLUMN ? NULL : cell_at(row, table->file);
    const char *label = cell_at(row, table->label);

    /* Files that were joined each bring their header. */
    if (table->header && g_strv_equal((const char *const *)row, (const char *const *)table->header))
        return true;
    if (!*label)
        return im_fail(err, IM_ERR_FILE, "'%.200s' has no label", file && *file ? file : row[0]);
    return table->reader->take(file, label, line, table->reader->context, err);
}

static bool read_rows(const struct table *table, struct im_error *err) {
    for (struct im_csv csv = table->body;;) {
        g_auto(GStrv) row = next_row(&csv);

        if (!row)
            return true;
        if (csv.unclosed)
            return im_fail(err, IM_ERR_FILE, "line %zu: a quote is not closed", csv.line);
        if (!read_row(table, row, csv.line, err))
            return im_context(err, "line %zu", csv.line);
    }
}

static bool read_table(struct table *table, const char *text, struct im_error *err) {
    for (int needs_ending = 1; needs_ending >= 0; needs_ending--) {
        for (const char *separator = ";\t|, "; *separator; separator++) {
            if (find_files(table, text, *separator, needs_ending))
                return choose_label_column(table, err) && read_rows(table, err);
        }
    }
    skip_titles(table, text);
    table->label = named_label_column(table->header);
    return table->header && filled_cells(table->header) == 1 ? read_rows(table, err)
                                                             : read_unnamed(table, err);
}

bool im_label_table_read(const char *text, const struct im_label_reader *reader,
                         struct im_error *err) {
    struct table table = {.reader = reader};
    bool read = read_table(&table, text, err);

    g_strfreev(table.header);
    return read;
}
