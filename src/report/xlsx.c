/* A report as a workbook. Text goes in as strings, so no cell is ever a formula. */
#include "report/xlsx.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>
#include <xlsxwriter.h>

#include "report/comparison/tables.h"
#include "report/digest/digest.h"
#include "util/file.h"
#include "util/text.h"

enum { LONGEST_CELL = 32767, WIDEST_COLUMN = 48, MOST_BARS = 40 };

struct book {
    const struct im_report *report; /* or NULL, for `sheets` alone */
    const struct im_sheet *sheets;
    lxw_workbook *workbook;
    lxw_format *header, *by_type[IM_COLUMN_BAR + 1];
};

static void add_formats(struct book *book) {
    static const char *const patterns[] = {
        [IM_COLUMN_TEXT] = "General",  [IM_COLUMN_COUNT] = "#,##0", [IM_COLUMN_NUMBER] = "#,##0.00",
        [IM_COLUMN_MS] = "#,##0.000#", [IM_COLUMN_BYTES] = "#,##0", [IM_COLUMN_SI] = "#,##0",
        [IM_COLUMN_SHARE] = "0.0%",    [IM_COLUMN_BAR] = "0.0%",
    };

    book->header = workbook_add_format(book->workbook);
    format_set_bold(book->header);
    format_set_bg_color(book->header, 0xE1E4EA);
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++) {
        book->by_type[i] = workbook_add_format(book->workbook);
        format_set_num_format(book->by_type[i], patterns[i]);
    }
}

/* Returns the width that the text takes. */
static size_t write_string(lxw_worksheet *sheet, size_t row, size_t column, const char *text,
                           lxw_format *format) {
    g_autofree char *one_line = g_strdelimit(g_strdup(text), "\n", ' ');
    g_autofree char *printable = im_text_printable(one_line);

    if (strlen(printable) > LONGEST_CELL)
        g_strlcpy(g_utf8_find_prev_char(printable, printable + LONGEST_CELL - sizeof "…"), "…",
                  sizeof "…");
    worksheet_write_string(sheet, (lxw_row_t)row, (lxw_col_t)column, printable, format);
    return im_text_width(printable);
}

/* A setting such as "4" sorts and filters better as a number. Names and tags stay text. */
static double setting_number(const char *text) {
    double number;

    return text[0] != '0' && !text[strspn(text, G_CSET_DIGITS)] && im_text_to_double(text, &number)
               ? number
               : NAN;
}

static void write_column(const struct book *book, lxw_worksheet *sheet,
                         const struct im_table *table, size_t index, size_t rows) {
    const struct im_column *column = &g_array_index(table->columns, struct im_column, index);
    size_t width = write_string(sheet, 0, index, column->key, book->header) + 2; /* filter arrow */
    const struct im_report_field *field =
        book->report ? im_report_field(book->report, column->key) : NULL;
    bool setting = field && field->kind == IM_FIELD_SETTING;

    for (size_t i = 0; i < rows; i++) {
        const struct im_cell *cell = im_table_cell(table, i, index);
        double number = cell->text && setting ? setting_number(cell->text) : cell->number;

        if (!isnan(number)) {
            worksheet_write_number(sheet, (lxw_row_t)i + 1, (lxw_col_t)index, number,
                                   book->by_type[column->type]);
        } else if (cell->text) {
            size_t text_width = write_string(sheet, i + 1, index, cell->text, NULL);

            width = MAX(width, text_width);
        }
    }
    worksheet_set_column(sheet, (lxw_col_t)index, (lxw_col_t)index,
                         (double)MIN(width, WIDEST_COLUMN) + 2, NULL);
}

static lxw_worksheet *add_sheet(const struct book *book, const char *name,
                                const struct im_table *table) {
    lxw_worksheet *sheet = workbook_add_worksheet(book->workbook, name);
    size_t rows = im_table_rows(table), columns = MIN(table->columns->len, LXW_COL_MAX);

    for (size_t i = 0; i < columns; i++)
        write_column(book, sheet, table, i, rows);
    worksheet_freeze_panes(sheet, 1, 1);
    worksheet_autofilter(sheet, 0, 0, (lxw_row_t)rows, (lxw_col_t)(columns - 1));
    return sheet;
}

static void add_sheet_if_filled(const struct book *book, const char *name,
                                const struct im_table *table) {
    if (im_table_rows(table))
        add_sheet(book, name, table);
}

/* Every case that competes if there are few, else the leader of each group. */
static struct im_table *chart_table(const struct im_report *report, size_t *wanted) {
    const struct im_metric *metric = report->goals[IM_MAIN_GOAL];
    const struct im_column columns[] = {{.key = "name"}, {metric->key, NULL, metric->unit}};
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));
    bool all = report->rows->len <= MOST_BARS || report->groups->len == 1;

    for (size_t i = 0; i < report->groups->len; i++) {
        const GPtrArray *ranked =
            ((struct im_group *)report->groups->pdata[i])->ranked[IM_MAIN_GOAL];

        for (size_t j = 0; j < ranked->len; j++) {
            const struct im_row *row = ranked->pdata[j];

            *wanted += row->number > 0;
            if (!row->number || (j > 0 && !all) || im_table_rows(table) == MOST_BARS)
                continue;
            g_autofree char *name = im_row_name(report, row);

            im_table_text(table, name);
            im_table_number(table, row->places[IM_MAIN_GOAL].estimate.value);
        }
    }
    return table;
}

static void add_chart(const struct book *book) {
    const struct im_metric *metric = book->report->goals[IM_MAIN_GOAL];
    size_t wanted = 0;
    g_autoptr(im_table) table = chart_table(book->report, &wanted);
    lxw_row_t bars = (lxw_row_t)im_table_rows(table);
    g_autoptr(GString) title =
        g_string_new(metric->better == IM_HIGHER_IS_BETTER ? "Longer" : "Shorter");

    if (bars == 0)
        return;
    lxw_worksheet *sheet = add_sheet(book, "Chart", table);
    lxw_chart *chart = workbook_add_chart(book->workbook, LXW_CHART_BAR);
    lxw_chart_series *series = chart_add_series(chart, NULL, NULL);

    g_string_append(title, " is better");
    if (bars < wanted)
        g_string_append_printf(title, " (%u of %zu cases)", bars, wanted);
    chart_series_set_categories(series, "Chart", 1, 0, bars, 0);
    chart_series_set_values(series, "Chart", 1, 1, bars, 1);
    chart_series_set_fill(series, &(lxw_chart_fill){.color = 0x0072B2});
    chart_title_set_name(chart, title->str);
    chart_axis_set_reverse(chart->y_axis);
    chart_axis_set_name(chart->x_axis, metric->key);
    chart_legend_set_position(chart, LXW_CHART_LEGEND_NONE);
    worksheet_insert_chart_opt(sheet, 1, 3, chart,
                               &(lxw_chart_options){.x_scale = 2, .y_scale = 0.6 + 0.07 * bars});
}

/* Adds the keys of `object` to a new record for the case, with flags and lists as text. */
static void add_record(json_t *records, const char *name, json_t *object) {
    json_t *record = json_object(), *value;
    const char *key;

    im_json_set_text(record, "case", name);
    json_object_foreach (object, key, value) {
        g_autoptr(GString) text = g_string_new(json_is_true(value) ? "true" : NULL);

        for (size_t i = 0; i < json_array_size(value); i++) {
            g_autofree char *item = im_json_plain(json_array_get(value, i));

            g_string_append_printf(text, "%s%s", i ? "; " : "", item ? item : "");
        }
        im_json_set(record, key, text->len ? im_json_text(text->str) : json_incref(value));
    }
    json_array_append_new(records, record);
}

/* What one sheet has no room for goes on in the next. */
static void add_record_sheets(const struct book *book, const char *name, const json_t *records) {
    enum { ROOM = LXW_ROW_MAX - 1 };

    for (size_t first = 0; first < json_array_size(records); first += ROOM) {
        g_autoptr(im_table) table = im_table_new(&(struct im_column){.key = "case"}, 1);
        g_autoptr(json_t) part = json_array();
        g_autofree char *numbered = g_strdup_printf("%s %zu", name, first / ROOM + 1);

        for (size_t i = first; i < MIN(first + ROOM, json_array_size(records)); i++) {
            json_array_append(part, json_array_get(records, i));
            im_table_text(table, im_json_get_text(json_array_get(records, i), "case"));
        }
        im_table_extend(table, part);
        add_sheet(book, first ? numbered : name, table);
    }
}

static void add_profile_sheets(const struct book *book) {
    static const char *const lists[][2] = {{"layers", "Layers"},
                                           {"stages", "Stages"},
                                           {"operators", "Operators"},
                                           {"blocks", "Blocks"},
                                           {"findings", "Findings"}};
    g_autoptr(json_t) sheets = json_pack("[[],[],[],[],[]]"), totals = json_array();

    for (size_t i = 0; i < book->report->rows->len; i++) {
        const struct im_row *row = book->report->rows->pdata[i];

        if (!im_row_profile(row))
            continue;
        g_autofree char *name = im_row_name(book->report, row);
        g_autoptr(json_t) profile =
            im_mapping_write(&im_profile_mapping, im_row_profile(row), json_object());

        for (size_t j = 0; j < G_N_ELEMENTS(lists); j++) {
            const json_t *list = json_object_get(profile, lists[j][0]);

            for (size_t k = 0; k < json_array_size(list); k++)
                add_record(json_array_get(sheets, j), name, json_array_get(list, k));
            json_object_del(profile, lists[j][0]);
        }
        json_object_del(profile, "limits");
        add_record(totals, name, profile);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        add_record_sheets(book, lists[i][1], json_array_get(sheets, i));
    add_record_sheets(book, "Profiles", totals);
}

static void add_layer_changes(json_t *records, const struct im_comparison *comparison) {
    g_autoptr(json_t) document = im_comparison_to_json(comparison);
    const json_t *candidates = json_object_get(document, "candidates");

    for (size_t i = 0; i < json_array_size(candidates); i++) {
        const struct im_candidate *candidate = &comparison->candidates.items[i];
        const json_t *layers = json_object_get(json_array_get(candidates, i), "layers");

        for (size_t j = 0; j < json_array_size(layers); j++) {
            json_t *layer = json_array_get(layers, j);

            json_object_del(layer, "interval");
            im_json_set_number(layer, "ratio_low", candidate->layers.items[j].change.low);
            im_json_set_number(layer, "ratio_high", candidate->layers.items[j].change.high);
            add_record(records, candidate->label, layer);
        }
    }
}

static void add_sheets(const struct book *book) {
    const struct im_report *report = book->report;
    g_autoptr(im_table) cases = im_report_records(report, false);
    g_autoptr(im_table) problems = im_report_problem_table(report);
    g_autoptr(im_table) checks = im_report_check_table(report);
    g_autoptr(im_table) best = im_report_best_table(report);
    g_autoptr(im_table) changes = im_comparison_records_new();
    g_autoptr(json_t) layer_changes = json_array();

    for (guint i = 0; i < report->comparisons->len; i++) {
        im_comparison_add_records(changes, report->comparisons->pdata[i]);
        add_layer_changes(layer_changes, report->comparisons->pdata[i]);
    }
    add_sheet_if_filled(book, "Problems", problems);
    add_sheet(book, "Cases", cases);
    add_sheet_if_filled(book, "Gate", checks);
    add_sheet_if_filled(book, "Comparison", changes);
    add_record_sheets(book, "Layer changes", layer_changes);
    if (report->rows->len > 1 && !im_report_is_comparison(report))
        add_sheet(book, "Best", best);
    add_chart(book);
    add_profile_sheets(book);
}

static bool save_workbook(struct book book, char *folder, GString *out, struct im_error *err) {
    g_autofree char *path = g_build_filename(folder, "report.xlsx", NULL);

    book.workbook = workbook_new_opt(path, &(lxw_workbook_options){.tmpdir = folder});
    add_formats(&book);
    if (book.report)
        add_sheets(&book);
    for (const struct im_sheet *sheet = book.sheets; sheet && sheet->name; sheet++)
        add_sheet_if_filled(&book, sheet->name, sheet->table);
    lxw_error status = workbook_close(book.workbook);

    if (status != LXW_NO_ERROR)
        return im_fail(err, IM_ERR_FILE, "cannot make the workbook: %s", lxw_strerror(status));
    g_autoptr(GBytes) bytes = im_file_map(path, err);

    if (bytes)
        g_string_append_len(out, g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes));
    return bytes != NULL;
}

/* libxlsxwriter 1.1.4 can only write to a file. */
static bool write_book(struct book book, GString *out, struct im_error *err) {
    struct im_error ignored = {0};
    g_autofree char *folder = g_build_filename(g_get_tmp_dir(), "infermeter-XXXXXX", NULL);

    if (!g_mkdtemp(folder))
        return im_fail(err, IM_ERR_FILE, "cannot make a folder in %s: %s", g_get_tmp_dir(),
                       g_strerror(errno));
    bool saved = save_workbook(book, folder, out, err);

    im_folder_remove(folder, &ignored);
    return saved;
}

bool im_xlsx_write_sheets(const struct im_sheet *sheets, GString *out, struct im_error *err) {
    for (const struct im_sheet *sheet = sheets; sheet->name; sheet++) {
        if (im_table_rows(sheet->table) >= LXW_ROW_MAX)
            return im_fail(err, IM_ERR_FILE, "a sheet holds %d rows at most; use JSON",
                           LXW_ROW_MAX - 1);
    }
    return write_book((struct book){.sheets = sheets}, out, err);
}

static bool write_workbook(const void *subject, const struct im_style *style, GString *out,
                           struct im_error *err) {
    const struct im_report *report = subject;

    (void)style;
    if (report->rows->len >= LXW_ROW_MAX)
        return im_fail(err, IM_ERR_FILE, "a sheet holds %d cases at most; use --filter or CSV",
                       LXW_ROW_MAX - 1);
    return write_book((struct book){.report = report}, out, err);
}

static bool write_collection(const void *collection, const struct im_style *style, GString *out,
                             struct im_error *err) {
    g_autoptr(im_report) report = im_report_of(collection);

    return write_workbook(report, style, out, err);
}

const struct im_format im_format_report_xlsx = {"xlsx", ".xlsx", true, write_workbook};
const struct im_format im_format_xlsx = {"xlsx", ".xlsx", true, write_collection};
