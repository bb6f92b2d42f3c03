/* Quality against latency, for cases that were run on a data set. */
#include "judge/agreement.h"
#include "report/html/plot.h"
#include "report/html/sections.h"

/* In the unit of the axis. Equal outputs have no place on a scale of noise. */
static double quality_of(const struct im_row *row, const struct im_metric *metric) {
    double value = im_figure_get(&row->figures, metric);

    if (row->disturbed || row->superseded || isnan(row->figures.median_ms) ||
        isnan(row->figures.evaluated_samples) || value >= IM_HIGHEST_SQNR_DB)
        return NAN;
    return metric->unit == IM_COLUMN_SHARE ? value * 100 : value;
}

/* Models past the last colour share it. */
static void draw_points(struct im_plot *plot, const struct im_report *report,
                        const GPtrArray *models, const struct im_metric *metric,
                        GPtrArray *labels) {
    for (guint i = 0; i < models->len; i++) {
        const GPtrArray *rows = models->pdata[i];

        if (i < IM_PLOT_SERIES)
            g_ptr_array_add(
                labels, i + 1 == IM_PLOT_SERIES && models->len > IM_PLOT_SERIES
                            ? "others"
                            : (char *)(im_row_at(rows, 0)->model ? im_row_at(rows, 0)->model : ""));
        for (size_t j = 0; j < rows->len; j++) {
            const struct im_row *row = im_row_at(rows, j);
            g_autofree char *name = im_row_name(report, row);
            g_autofree char *figure = im_metric_text(metric, im_figure_get(&row->figures, metric));
            g_autofree char *tip = g_strconcat(
                name, ": ", im_format_ms(row->figures.median_ms).text, ", ", figure, NULL);

            im_plot_marker(plot, (int)MIN(i, IM_PLOT_SERIES - 1), row->figures.median_ms,
                           quality_of(row, metric), row, tip);
        }
    }
}

static bool draw_quality(const struct im_report *report, const GPtrArray *all,
                         const struct im_metric *metric, GString *out) {
    g_autoptr(GPtrArray) rows = g_ptr_array_new(), labels = g_ptr_array_new();
    g_autofree struct im_plot_point *points = g_new(struct im_plot_point, all->len);
    g_autofree char *title =
        g_strconcat(metric->title, metric->unit == IM_COLUMN_SHARE ? " (%)" : "", NULL);
    struct im_plot plot = {.out = out,
                           .x = im_axis_ms("Median latency", IM_AXIS_WIDE),
                           .y = im_axis(title, IM_AXIS_TIGHT)};

    for (size_t i = 0; i < all->len; i++) {
        const struct im_row *row = im_row_at(all, i);
        struct im_plot_point point = {row->figures.median_ms, quality_of(row, metric)};

        if (isnan(point.y))
            continue;
        points[rows->len] = point;
        g_ptr_array_add(rows, all->pdata[i]);
        im_axis_cover(&plot.x, point.x);
        im_axis_cover(&plot.y, point.y);
    }
    if (rows->len == 0)
        return false;
    g_autoptr(GPtrArray) models = im_rows_split_by(report, rows, (const char *[]){"model", NULL});
    const char *target = im_row_at(rows, 0)->identity.target;
    g_autofree char *caption =
        g_strconcat(metric->title, " on ", target ? target : "the target", NULL);

    im_plot_begin(&plot, caption);
    im_plot_front(&plot, points, rows->len, IM_METRIC(median_ms), metric);
    draw_points(&plot, report, models, metric, labels);
    im_plot_end(&plot);
    im_plot_legend(&plot, labels);
    im_plot_close(&plot, NULL);
    return true;
}

void im_section_quality(const struct im_report *report, GString *out) {
    g_autoptr(GPtrArray) targets = im_report_split(report, (const char *[]){"target", NULL});
    g_autoptr(GString) figures = g_string_new(NULL);

    for (size_t i = 0; i < targets->len; i++) {
        const GPtrArray *own = targets->pdata[i];
        bool drawn = draw_quality(report, own, IM_METRIC(top1), figures);

        drawn |= draw_quality(report, own, IM_METRIC(top1_agreement), figures);
        drawn |= draw_quality(report, own, IM_METRIC(box_agreement), figures);
        if (drawn)
            continue;
        draw_quality(report, own, IM_METRIC(mean_cosine), figures);
        draw_quality(report, own, IM_METRIC(mean_sqnr_db), figures);
    }
    if (figures->len)
        g_string_append_printf(out, "<div class=\"charts\">\n%s</div>\n", figures->str);
}
