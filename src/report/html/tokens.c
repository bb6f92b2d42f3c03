/* How a language model's tokens slow down as its cache fills. */
#include <math.h>

#include "report/html/plot.h"
#include "report/html/sections.h"

/* Cases that differ only in these lie on one line. */
static const char *const lengths[] = {"depth", "prompt_tokens", "new_tokens", NULL};

/* A case that covers less of its line's depths is one point, as its tokens would be a scribble. */
static const double least_share = 0.2;

static int shallowest_first(const void *a, const void *b) {
    double x = ((const struct im_token_time *)a)->depth,
           y = ((const struct im_token_time *)b)->depth;

    return (x > y) - (x < y);
}

static double span_of(const struct im_row *const *rows, size_t count) {
    double low = INFINITY, high = -INFINITY;

    for (size_t i = 0; i < count; i++) {
        const struct im_sketch *sketch = rows[i]->typical->sketch;

        low = fmin(low, sketch->tokens[0].depth);
        high = fmax(high, sketch->tokens[sketch->token_count - 1].depth);
    }
    return high - low;
}

static bool is_narrow(const struct im_row *row, const GPtrArray *rows) {
    return span_of(&row, 1) < least_share * span_of((const void *)rows->pdata, rows->len);
}

static struct im_token_time middle_of(const struct im_row *row, const GPtrArray *rows) {
    const struct im_sketch *sketch = row->typical->sketch;
    struct im_token_time middle = sketch->tokens[sketch->token_count / 2];

    if (is_narrow(row, rows) && row->figures.token_median_ms > 0)
        middle.ms = row->figures.token_median_ms;
    return middle;
}

static GArray *points_of(const GPtrArray *rows) {
    GArray *points = g_array_new(FALSE, FALSE, sizeof(struct im_token_time));

    for (guint i = 0; i < rows->len; i++) {
        const struct im_row *row = rows->pdata[i];
        const struct im_sketch *sketch = row->typical->sketch;
        struct im_token_time middle = middle_of(row, rows);

        if (is_narrow(row, rows))
            g_array_append_val(points, middle);
        else
            g_array_append_vals(points, sketch->tokens, (guint)sketch->token_count);
    }
    g_array_sort(points, shallowest_first);
    return points;
}

static void cover(struct im_plot *plot, const GPtrArray *rows) {
    g_autoptr(GArray) points = points_of(rows);

    for (guint i = 0; i < points->len; i++) {
        im_axis_cover(&plot->x, g_array_index(points, struct im_token_time, i).depth);
        im_axis_cover(&plot->y, g_array_index(points, struct im_token_time, i).ms);
    }
}

static void draw_series(struct im_plot *plot, const struct im_report *report, const GPtrArray *rows,
                        int series) {
    g_autoptr(GArray) points = points_of(rows);

    im_path_begin(plot, "line", series);
    for (guint i = 0; i < points->len; i++)
        im_path_add(plot, g_array_index(points, struct im_token_time, i).depth,
                    g_array_index(points, struct im_token_time, i).ms);
    im_path_end(plot);
    for (guint i = 0; i < rows->len; i++) {
        const struct im_row *row = rows->pdata[i];
        struct im_token_time middle = middle_of(row, rows);
        g_autofree char *name = im_row_name(report, row);
        g_autofree char *tip = g_strdup_printf("%s: %s at depth %.0f", name,
                                               im_format_ms(middle.ms).text, middle.depth);

        im_plot_marker(plot, series, middle.depth, middle.ms, row, tip);
    }
}

static void draw_chart(const struct im_report *report, const GPtrArray *series, guint first,
                       const GPtrArray *keys, GString *out) {
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    const struct im_row *row = ((GPtrArray *)series->pdata[first])->pdata[0];
    g_autofree char *caption =
        g_ptr_array_find((GPtrArray *)keys, im_report_field(report, "model"), NULL)
            ? g_strdup(row->identity.target ? row->identity.target : "All models")
            : im_row_subject(row);
    struct im_plot plot = {.out = out,
                           .x = im_axis("Tokens in the cache", IM_AXIS_TIGHT),
                           .y = im_axis_ms("Time per token", IM_AXIS_FROM_ZERO)};

    for (guint i = first; i < MIN(series->len, first + IM_PLOT_SERIES); i++) {
        const GPtrArray *rows = series->pdata[i];

        g_ptr_array_add(labels, im_row_label(report, rows->pdata[0], keys, NULL));
        cover(&plot, rows);
    }
    im_plot_begin(&plot, caption);
    for (guint i = 0; i < labels->len; i++)
        draw_series(&plot, report, series->pdata[first + i], (int)i);
    im_plot_end(&plot);
    im_plot_legend(&plot, labels);
    im_plot_close(&plot, NULL);
}

static void draw_target(const struct im_report *report, const GPtrArray *rows, GString *out) {
    g_autoptr(GPtrArray) keys = im_rows_varying(report, rows);

    for (const char *const *key = lengths; *key; key++)
        g_ptr_array_remove(keys, im_report_field(report, *key));
    g_autoptr(GPtrArray) series = im_rows_split(report, rows, keys);

    for (guint first = 0; first < series->len; first += IM_PLOT_SERIES)
        draw_chart(report, series, first, keys, out);
}

void im_section_tokens(const struct im_report *report, GString *out) {
    g_autoptr(GPtrArray) rows = g_ptr_array_new();

    for (guint i = 0; i < report->rows->len; i++) {
        const struct im_row *row = report->rows->pdata[i];

        if (row->typical->sketch && row->typical->sketch->token_count && !row->disturbed &&
            !row->superseded)
            g_ptr_array_add(rows, report->rows->pdata[i]);
    }
    if (rows->len == 0)
        return;
    g_autoptr(GPtrArray) targets = im_rows_split_by(report, rows, (const char *[]){"target", NULL});

    im_html(out, "<div class=\"charts\">\n");
    for (guint i = 0; i < targets->len; i++)
        draw_target(report, targets->pdata[i], out);
    im_html(out, "</div>\n");
}
