/* A report as a workbook. Text goes in as strings, so no cell is ever a formula. */
#include <errno.h>
#include <glib/gstdio.h>
#include <math.h>
#include <string.h>
#include <xlsxwriter.h>

#include "report/digest/digest.h"
#include "util/file.h"
#include "util/text.h"

enum { LONGEST_CELL = 32000, WIDEST_COLUMN = 48, MOST_BARS = 40 };

struct book {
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
    g_autofree char *one_line = g_strdelimit(g_strndup(text, LONGEST_CELL / 4), "\n", ' ');
    g_autofree char *printable = im_text_printable(one_line);

    worksheet_write_string(sheet, (lxw_row_t)row, (lxw_col_t)column, printable, format);
    return im_text_width(printable);
}

/* A setting such as "4" sorts and filters better as a number. Names and tags stay text. */
static double setting_number(const char *key, const char *text) {
    double number;

    return !im_field_info(key) && !g_str_has_prefix(key, "tags_") && !g_str_equal(key, "name") &&
                   text[0] != '0' && !text[strspn(text, G_CSET_DIGITS)] &&
                   im_text_to_double(text, &number)
               ? number
               : NAN;
}

static void write_column(const struct book *book, lxw_worksheet *sheet,
                         const struct im_table *table, size_t index, size_t rows) {
    const struct im_column *column = &g_array_index(table->columns, struct im_column, index);
    size_t width = write_string(sheet, 0, index, column->key, book->header) + 2; /* filter arrow */

    for (size_t i = 0; i < rows; i++) {
        const struct im_cell *cell = im_table_cell(table, i, index);
        double number = cell->text ? setting_number(column->key, cell->text) : cell->number;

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

/* Every case if there are few, else the best of each group. */
static struct im_table *chart_table(const struct im_report *report) {
    const struct im_column columns[] = {
        {"name", NULL, IM_COLUMN_TEXT},
        {report->metric == IM_LATENCY ? "median_ms" : "throughput_fps", NULL, IM_COLUMN_MS},
    };
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));
    bool all = report->rows->len <= MOST_BARS || report->groups->len == 1;
    size_t count = all ? report->rows->len : report->groups->len;

    for (size_t i = 0; i < count && im_table_rows(table) < MOST_BARS; i++) {
        const struct im_group *group = all ? NULL : report->groups->pdata[i];

        if (group && group->ranked[report->metric]->len == 0)
            continue;
        const struct im_row *row =
            group ? group->ranked[report->metric]->pdata[0] : report->rows->pdata[i];
        g_autofree char *name = im_row_name(report, row);

        if (!isnan(row->estimates[report->metric].value)) {
            im_table_text(table, name);
            im_table_number(table, row->estimates[report->metric].value);
        }
    }
    return table;
}

static void add_chart(const struct book *book, const struct im_report *report) {
    g_autoptr(im_table) table = chart_table(report);
    lxw_row_t bars = (lxw_row_t)im_table_rows(table);
    bool latency = report->metric == IM_LATENCY;

    if (bars == 0)
        return;
    lxw_worksheet *sheet = add_sheet(book, "Chart", table);
    lxw_chart *chart = workbook_add_chart(book->workbook, LXW_CHART_BAR);
    lxw_chart_series *series = chart_add_series(chart, NULL, NULL);

    chart_series_set_categories(series, "Chart", 1, 0, bars, 0);
    chart_series_set_values(series, "Chart", 1, 1, bars, 1);
    chart_series_set_fill(series, &(lxw_chart_fill){.color = 0x0072B2});
    chart_title_set_name(chart, latency ? "Shorter is better" : "Longer is better");
    chart_axis_set_reverse(chart->y_axis);
    chart_axis_set_name(chart->x_axis, latency ? "Median latency (ms)" : "Throughput (items/s)");
    chart_legend_set_position(chart, LXW_CHART_LEGEND_NONE);
    worksheet_insert_chart_opt(sheet, 1, 3, chart,
                               &(lxw_chart_options){.x_scale = 2, .y_scale = 0.6 + 0.07 * bars});
}

static struct im_table *layer_table(const struct im_report *report) {
    static const struct im_column columns[] = {
        {"case", NULL, IM_COLUMN_TEXT},  {"name", NULL, IM_COLUMN_TEXT},
        {"op", NULL, IM_COLUMN_TEXT},    {"kernel", NULL, IM_COLUMN_TEXT},
        {"time_ms", NULL, IM_COLUMN_MS}, {"share", NULL, IM_COLUMN_SHARE},
    };
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));

    for (size_t i = 0; i < report->rows->len; i++) {
        const struct im_layer_times *profile = im_row_profile(report->rows->pdata[i]);
        g_autofree char *name = im_row_name(report, report->rows->pdata[i]);

        for (size_t j = 0; j < profile->count && im_table_rows(table) + 1 < LXW_ROW_MAX; j++) {
            const struct im_layer_time *layer = &profile->layers[j];

            im_table_text(table, name);
            im_table_text(table, layer->name);
            im_table_text(table, layer->op);
            im_table_text(table, layer->kernel);
            im_table_number(table, layer->time_ms);
            im_table_number(table, layer->time_ms / profile->total_ms);
        }
    }
    return table;
}

static void add_sheets(const struct book *book, const struct im_report *report) {
    g_autoptr(im_table) cases = im_report_table(report, IM_FOR_SHEET);
    g_autoptr(im_table) best = im_report_best_table(report);
    g_autoptr(im_table) changes = im_report_change_table(report, IM_FOR_SHEET);
    g_autoptr(im_table) layers = layer_table(report);

    add_sheet(book, "Cases", cases);
    if (im_table_rows(changes))
        add_sheet(book, "Comparison", changes);
    if (report->rows->len > 1 && !im_report_is_comparison(report))
        add_sheet(book, "Best", best);
    add_chart(book, report);
    if (im_table_rows(layers))
        add_sheet(book, "Layers", layers);
}

static bool save_workbook(const struct im_report *report, char *folder, GString *out,
                          struct im_error *err) {
    g_autofree char *path = g_build_filename(folder, "report.xlsx", NULL);
    struct book book = {.workbook =
                            workbook_new_opt(path, &(lxw_workbook_options){.tmpdir = folder})};

    add_formats(&book);
    add_sheets(&book, report);
    lxw_error status = workbook_close(book.workbook);

    if (status != LXW_NO_ERROR)
        return im_fail(err, IM_ERR_FILE, "cannot make the workbook: %s", lxw_strerror(status));
    g_autoptr(GBytes) bytes = im_file_map(path, err);

    if (bytes)
        g_string_append_len(out, g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes));
    return bytes != NULL;
}

/* libxlsxwriter 1.1.4 can only write to a file. */
static bool write_workbook(const void *subject, const struct im_style *style, GString *out,
                           struct im_error *err) {
    const struct im_report *report = subject;
    struct im_error ignored = {0};

    (void)style;
    if (report->rows->len >= LXW_ROW_MAX)
        return im_fail(err, IM_ERR_FILE, "a sheet holds %d cases at most; use --filter or CSV",
                       LXW_ROW_MAX - 1);
    g_autofree char *folder = g_build_filename(g_get_tmp_dir(), "infermeter-XXXXXX", NULL);

    if (!g_mkdtemp(folder))
        return im_fail(err, IM_ERR_FILE, "cannot make a folder in %s: %s", g_get_tmp_dir(),
                       g_strerror(errno));
    bool saved = save_workbook(report, folder, out, err);

    im_folder_remove(folder, &ignored);
    return saved;
}

static bool write_collection(const void *collection, const struct im_style *style, GString *out,
                             struct im_error *err) {
    g_autoptr(im_report) report = im_report_of(collection);

    return write_workbook(report, style, out, err);
}

const struct im_format im_format_report_xlsx = {"xlsx", ".xlsx", true, write_workbook};
const struct im_format im_format_xlsx = {"xlsx", ".xlsx", true, write_collection};
