/* What `tune` found, as a page of its own. */
#include "report/html/plot.h"
#include "report/html/sections.h"
#include "report/tuning/formats.h"
#include "report/tuning/parts.h"

enum series { BEST, FRONTIER, OUT, BEHIND = IM_HTML_GREY };

static enum series series_of(const struct im_tuning *tuning, const struct im_tuned *candidate) {
    if (candidate == tuning->best)
        return BEST;
    return candidate->on_frontier ? FRONTIER : candidate->outcome > IM_TUNED_BEHIND ? OUT : BEHIND;
}

/* In the unit of its axis. */
static double value_of(const struct im_tuning *tuning, const struct im_tuned *candidate,
                       const struct im_metric *metric) {
    if (!candidate->result || candidate->result->error)
        return NAN;
    double value = metric == tuning->metric ? candidate->figure
                                            : im_figure_get(&candidate->result->figures, metric);

    return metric->unit == IM_COLUMN_BYTES   ? value / 1e6
           : metric->unit == IM_COLUMN_SHARE ? value * 100
                                             : value;
}

static struct im_plot_axis axis_of(const struct im_metric *metric, enum im_axis_kind kind,
                                   struct im_arena *arena) {
    const char *unit = metric->unit == IM_COLUMN_BYTES   ? " (MB)"
                       : metric->unit == IM_COLUMN_SHARE ? " (%)"
                                                         : "";

    return (metric->unit == IM_COLUMN_MS ? im_axis_ms : im_axis)(
        im_arena_printf(arena, "%s%s", metric->title, unit), kind);
}

/* The best one comes last, so that it lies on top. */
static void draw_points(struct im_plot *plot, const struct im_tuning *tuning,
                        const struct im_metric *metric, GPtrArray *legend) {
    static const char *const names[] = {[BEST] = "best",
                                        [FRONTIER] = "a trade-off",
                                        [OUT] = "does not qualify",
                                        [BEHIND] = "no better in anything"};

    for (size_t i = tuning->candidates.count; i-- > 0;) {
        const struct im_tuned *candidate = &tuning->candidates.items[i];
        double x = value_of(tuning, candidate, tuning->metric);
        double y = value_of(tuning, candidate, metric);
        enum series series = series_of(tuning, candidate);
        g_autofree char *figure = im_tuning_figure_text(tuning->metric, candidate->figure);
        g_autofree char *tip =
            g_strconcat(candidate->label, ": ", figure, candidate->reason ? "; it " : NULL,
                        candidate->reason, NULL);

        if (isnan(x + y))
            continue;
        im_plot_marker(plot, (int)series, x, y, NULL, tip);
        legend->pdata[series] = (char *)names[series];
    }
}

static void draw_chart(const struct im_tuning *tuning, const struct im_metric *metric,
                       GString *out) {
    g_autoptr(im_arena) arena = im_arena_new();
    g_autoptr(GPtrArray) legend = g_ptr_array_new();
    IM_LIST_OF(struct im_plot_point) front = {0};
    struct im_plot plot = {
        .out = out,
        .x = axis_of(tuning->metric, IM_AXIS_WIDE, arena),
        .y = axis_of(metric, metric->of_quality ? IM_AXIS_TIGHT : IM_AXIS_WIDE, arena)};

    for (size_t i = 0; i < tuning->candidates.count; i++) {
        const struct im_tuned *candidate = &tuning->candidates.items[i];
        struct im_plot_point point = {value_of(tuning, candidate, tuning->metric),
                                      value_of(tuning, candidate, metric)};

        im_axis_cover(&plot.x, point.x);
        im_axis_cover(&plot.y, point.y);
        if (candidate->on_frontier && !isnan(point.x + point.y))
            *IM_LIST_ADD(&front, arena) = point;
    }
    /* Differences in the last digits would fill the chart. */
    if (isnan(plot.x.low + plot.y.low) || (metric->of_quality && plot.y.high - plot.y.low < 1e-4))
        return;
    while (legend->len < IM_PLOT_SERIES)
        g_ptr_array_add(legend, "");
    im_plot_begin(
        &plot, im_arena_printf(arena, "%s: %s and %s is better", metric->title,
                               metric->better == IM_HIGHER_IS_BETTER ? "up" : "down",
                               tuning->metric->better == IM_HIGHER_IS_BETTER ? "right" : "left"));
    im_plot_front(&plot, front.items, front.count, tuning->metric, metric);
    draw_points(&plot, tuning, metric, legend);
    im_plot_end(&plot);
    im_plot_legend(&plot, legend);
    im_plot_close(&plot, NULL);
}

static void write_charts(const struct im_tuning *tuning, GString *out) {
    g_autoptr(GString) figures = g_string_new(NULL);

    draw_chart(tuning, im_tuning_second_metric(tuning), figures);
    if (tuning->quality)
        draw_chart(tuning, tuning->quality, figures);
    if (figures->len)
        g_string_append_printf(
            out,
            "<section id=\"frontier\"><h2>Frontier</h2>\n<p class=\"lead\">Dashes "
            "join the candidates that no other beats on both axes.</p>\n"
            "<div class=\"charts\">\n%s</div>\n</section>\n",
            figures->str);
}

static void write_answer(const struct im_tuning *tuning, GString *out) {
    g_autoptr(GPtrArray) remarks = im_tuning_remarks(tuning);
    struct im_tuning_recipe recipes[IM_TUNING_RECIPES];

    im_html(out,
            "<section id=\"answer\"><h2>Answer</h2><article class=\"card verdict\"><h3>%s</h3>",
            tuning->summary);
    im_html_remarks(remarks, out);
    for (size_t i = 0; i < im_tuning_recipes(tuning, recipes); i++)
        im_html(out, "<h4>%s</h4><pre>%s</pre>", recipes[i].title, recipes[i].code);
    im_html(out, "</article></section>\n");
}

static void write_header(const struct im_tuning *tuning, GString *out) {
    const struct im_result *first = tuning->baseline;
    g_autofree char *title =
        g_strconcat("Tuning", first ? " " : NULL, first ? first->model.name : NULL, NULL);
    g_autofree char *date = first ? im_date_text(first->started_unix_s, " · %F %R UTC") : NULL;

    im_page_begin(title, out);
    im_html(out, "<p class=\"census\">Goal: %s", im_tune_goal_names[tuning->goal]);
    for (size_t i = 0; i < tuning->criteria.require.count; i++)
        im_html(out, " · %s", tuning->criteria.require.items[i]);
    im_html(out, "%s</p>", date);
    if (tuning->best && !tuning->confirmed)
        im_html(out, "<span class=\"badge failed\">unconfirmed</span>");
    im_html(out, "</header>\n");
}

static bool write_page(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    const struct im_tuning *tuning = subject;

    (void)style, (void)err;
    write_header(tuning, out);
    im_html(out, "<main>\n");
    write_answer(tuning, out);
    write_charts(tuning, out);
    for (enum im_tuning_part part = IM_TUNING_FRONTIER; part <= IM_TUNING_SKIPPED; part++) {
        g_autoptr(im_table) table = im_tuning_table(tuning, part);

        if (im_table_rows(table) == 0)
            continue;
        im_html(out, "<section><h2>%s</h2>\n", im_tuning_heading(tuning, part));
        im_html_table(table, out);
        im_html(out, "</section>\n");
    }
    im_html(out, "</main>\n");
    im_page_end(out);
    return true;
}

const struct im_format im_format_tuning_html = {"html", ".html", false, write_page};
