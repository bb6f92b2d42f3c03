/* Charts over many cases. */
#include "report/html/plot.h"
#include "report/html/sections.h"

enum { CHARTS_ACROSS = 3, SUBJECTS_OPEN = 6, MOST_RUNS = 60 };

/* Lines over named positions: the values of a setting, or runs. */
struct lines {
    const struct im_report *report;
    enum im_goal goal;
    const struct im_report_field *axis;
    const GPtrArray *label_keys;
    GPtrArray *series; /* arrays of rows */
};

/* Those whose figure is the model's own. Only history has the superseded ones. */
static GPtrArray *rows_with(const GPtrArray *rows, const struct im_metric *metric,
                            bool superseded) {
    GPtrArray *kept = g_ptr_array_new();

    for (size_t i = 0; i < rows->len; i++) {
        const struct im_row *row = im_row_at(rows, i);

        if (im_figure_get(&row->figures, metric) >= 0 && !row->disturbed &&
            !im_repeats_are_disturbed(&row->repeats, metric) && (superseded || !row->superseded))
            g_ptr_array_add(kept, rows->pdata[i]);
    }
    return kept;
}

static const struct im_row *best_of(const GPtrArray *rows, const struct im_metric *metric) {
    const struct im_row *best = im_row_at(rows, 0);

    for (size_t i = 1; i < rows->len; i++) {
        if (im_row_compare(im_row_at(rows, i), best, metric) < 0)
            best = im_row_at(rows, i);
    }
    return best;
}

static int better_series_first(const void *a, const void *b, void *metric) {
    return im_row_compare(best_of(*(GPtrArray *const *)a, metric),
                          best_of(*(GPtrArray *const *)b, metric), metric);
}

/* Returns a note on what was left out, or NULL. */
static char *keep_best_series(GPtrArray *series, const struct im_metric *metric) {
    guint all = series->len;

    if (all <= IM_PLOT_SERIES)
        return NULL;
    g_ptr_array_sort_with_data(series, better_series_first, (void *)metric);
    g_ptr_array_set_size(series, IM_PLOT_SERIES);
    return g_strdup_printf("The best %d of %u series; the table has all.", IM_PLOT_SERIES, all);
}

static const char *position_name(const struct lines *lines, const struct im_row *row) {
    const char *name = im_row_cell(lines->report, row, lines->axis).text;

    return name ? name : "default";
}

static int name_order(const void *a, const void *b) {
    return im_cell_compare((struct im_cell){*(const char *const *)a, NAN},
                           (struct im_cell){*(const char *const *)b, NAN});
}

static void add_name(GPtrArray *names, GHashTable *seen, const char *name) {
    if (g_hash_table_add(seen, (char *)name))
        g_ptr_array_add(names, (char *)name);
}

/* Drops the series that stay at one position. */
static void split_series(struct lines *lines, const GPtrArray *rows) {
    g_autoptr(GPtrArray) keys = g_ptr_array_copy((GPtrArray *)lines->label_keys, NULL, NULL);

    g_ptr_array_remove(keys, (void *)lines->axis);
    g_autoptr(GPtrArray) parts = im_rows_split(lines->report, rows, keys);

    lines->series = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (size_t i = 0; i < parts->len; i++) {
        GPtrArray *part = parts->pdata[i];
        bool moves = false;

        for (size_t j = 1; j < part->len; j++)
            moves |= !g_str_equal(position_name(lines, im_row_at(part, j)),
                                  position_name(lines, im_row_at(part, 0)));
        if (moves)
            g_ptr_array_add(lines->series, g_ptr_array_ref(part));
    }
}

static void draw_series(struct im_plot *plot, const struct lines *lines, int index,
                        const char *label) {
    const GPtrArray *rows = lines->series->pdata[index], *names = plot->x.names;
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    /* Side by side, so that whiskers do not hide each other. */
    double shift = (index - (lines->series->len - 1) / 2.0) * 0.04;

    for (size_t i = 0; i < rows->len; i++)
        g_hash_table_insert(by_name, (char *)position_name(lines, im_row_at(rows, i)),
                            rows->pdata[i]);
    im_path_begin(plot, "line", index);
    for (size_t i = 0; i < names->len; i++) {
        const struct im_row *row = g_hash_table_lookup(by_name, names->pdata[i]);

        im_path_add(plot, (double)i + shift, row ? row->places[lines->goal].estimate.value : NAN);
    }
    im_path_end(plot);
    for (size_t i = 0; i < names->len; i++) {
        const struct im_row *row = g_hash_table_lookup(by_name, names->pdata[i]);

        if (!row)
            continue;
        struct im_interval spread = im_html_spread(&row->places[lines->goal]);
        g_autofree char *tip = g_strconcat(
            label, *label ? ", " : "", lines->axis->key, "=", names->pdata[i], ": ",
            im_html_metric(lines->report->goals[lines->goal], spread.estimate).text, NULL);

        im_plot_whisker(plot, index, (double)i + shift, spread.low, spread.high);
        im_plot_marker(plot, index, (double)i + shift, spread.estimate, row, tip);
    }
}

static struct im_plot_axis metric_axis(const struct im_metric *metric) {
    if (metric->unit == IM_COLUMN_MS)
        return im_axis_ms(metric == IM_METRIC(median_ms) ? "Median latency" : metric->title,
                          IM_AXIS_WIDE);
    return im_axis(metric == IM_METRIC(throughput_fps) ? "Throughput (items/s)" : metric->key,
                   IM_AXIS_WIDE);
}

static void draw_lines(const struct lines *lines, const GPtrArray *names, const char *caption,
                       const char *note, GString *out) {
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    struct im_plot plot = {.out = out,
                           .x = im_axis(lines->axis->key, IM_AXIS_EXACT),
                           .y = metric_axis(lines->report->goals[lines->goal])};

    plot.x.names = names;
    for (size_t i = 0; i < lines->series->len; i++) {
        const GPtrArray *rows = lines->series->pdata[i];

        g_ptr_array_add(labels, im_row_label(lines->report, im_row_at(rows, 0), lines->label_keys,
                                             lines->axis));
        for (size_t j = 0; j < rows->len; j++) {
            struct im_interval spread = im_html_spread(&im_row_at(rows, j)->places[lines->goal]);

            im_axis_cover(&plot.y, spread.estimate);
            im_axis_cover(&plot.y, spread.low);
            im_axis_cover(&plot.y, spread.high);
        }
    }
    im_plot_begin(&plot, caption);
    for (int i = 0; i < (int)lines->series->len; i++)
        draw_series(&plot, lines, i, labels->pdata[i]);
    im_plot_end(&plot);
    im_plot_legend(&plot, labels);
    im_plot_close(&plot, note);
}

/* These settings trade latency away, so latency alone would show them as useless. */
static enum im_goal goal_for(const struct im_report *report, const struct im_report_field *axis) {
    static const char *const for_throughput[] = {"streams", "requests", "batch",
                                                 "api",     "hint",     NULL};

    return !report->options.metric && g_strv_contains(for_throughput, axis->key) &&
                   report->goals[IM_OTHER_GOAL] == IM_METRIC(throughput_fps)
               ? IM_OTHER_GOAL
               : IM_MAIN_GOAL;
}

static void draw_sweep(const struct im_report *report, const GPtrArray *all,
                       const struct im_report_field *axis, GString *out) {
    g_autoptr(GPtrArray) keys = im_rows_varying(report, all);
    struct lines lines = {report, goal_for(report, axis), axis, keys, NULL};
    g_autoptr(GPtrArray) rows = rows_with(all, report->goals[lines.goal], false);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

    split_series(&lines, rows);
    g_autoptr(GPtrArray) series = lines.series;
    g_autofree char *note = keep_best_series(series, report->goals[lines.goal]);
    g_autofree char *subject = im_row_subject(im_row_at(all, 0));
    g_autofree char *caption = g_strconcat(subject, ", by ", axis->key, NULL);

    for (size_t i = 0; i < series->len; i++) {
        for (size_t j = 0; j < ((GPtrArray *)series->pdata[i])->len; j++)
            add_name(names, seen, position_name(&lines, im_row_at(series->pdata[i], j)));
    }
    g_ptr_array_sort(names, name_order);
    if (series->len)
        draw_lines(&lines, names, caption, note, out);
}

/* Puts what `draw` makes of each part in a grid, and folds away all but the first few. Returns
 * whether there was anything to draw. */
static bool write_grid(const struct im_report *report, const GPtrArray *parts,
                       const struct im_report_field *axis,
                       void (*draw)(const struct im_report *, const GPtrArray *,
                                    const struct im_report_field *, GString *),
                       GString *out) {
    g_autoptr(GString) figure = g_string_new(NULL);
    size_t drawn = 0;

    for (size_t i = 0; i < parts->len; i++) {
        g_string_truncate(figure, 0);
        draw(report, parts->pdata[i], axis, figure);
        if (figure->len == 0)
            continue;
        if (drawn == SUBJECTS_OPEN)
            im_html(out, "</div><details class=\"more\"><summary>More charts</summary>");
        if (drawn == 0 || drawn == SUBJECTS_OPEN)
            im_html(out, "<div class=\"charts\">\n");
        g_string_append_len(out, figure->str, (gssize)figure->len);
        drawn++;
    }
    if (drawn)
        im_html(out, drawn > SUBJECTS_OPEN ? "</div></details>\n" : "</div>\n");
    return drawn > 0;
}

/* With few models and targets, a heading for each setting would stand over rows half empty. */
static void write_sweeps_together(const struct im_report *report, const GPtrArray *subjects,
                                  GString *out) {
    g_autoptr(GString) figures = g_string_new(NULL);

    for (size_t i = 0; i < report->varying->len; i++) {
        const struct im_report_field *axis = report->varying->pdata[i];

        for (size_t j = 0; axis->kind == IM_FIELD_SETTING && j < subjects->len; j++)
            draw_sweep(report, subjects->pdata[j], axis, figures);
    }
    if (figures->len)
        g_string_append_printf(out, "<div class=\"charts\">\n%s</div>\n", figures->str);
}

void im_section_sweeps(const struct im_report *report, GString *out) {
    g_autoptr(GPtrArray) subjects =
        im_report_split(report, (const char *[]){"model", "target", NULL});

    if (subjects->len < CHARTS_ACROSS) {
        write_sweeps_together(report, subjects, out);
        return;
    }
    for (size_t i = 0; i < report->varying->len; i++) {
        const struct im_report_field *axis = report->varying->pdata[i];
        size_t start = out->len;

        if (axis->kind != IM_FIELD_SETTING)
            continue;
        im_html(out, "<h3>By %s</h3>", axis->key);
        if (!write_grid(report, subjects, axis, draw_sweep, out))
            g_string_truncate(out, start);
    }
}

/* A line goes on across releases of the runtime and of the model: those are what it is to show. */
static void draw_history(const struct im_report *report, const GPtrArray *all,
                         const struct im_report_field *axis, GString *out) {
    g_autoptr(GPtrArray) rows = rows_with(all, report->goals[IM_MAIN_GOAL], true);
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    struct lines lines = {report, IM_MAIN_GOAL, axis, keys, NULL};

    for (size_t i = 0; i < rows->len; i++)
        add_name(names, seen, im_row_at(rows, i)->run);
    if (names->len < 2)
        return;
    guint older = names->len - MIN(names->len, MOST_RUNS);

    g_ptr_array_remove_range(names, 0, older);
    g_autoptr(GPtrArray) varying = im_rows_varying(report, rows);
    g_autoptr(GPtrArray) runs = im_rows_split_by(report, rows, (const char *[]){"run", NULL});
    g_autoptr(GPtrArray) in_one_run = im_rows_varying(report, runs->pdata[runs->len - 1]);

    for (size_t i = 0; i < varying->len; i++) {
        const struct im_report_field *field = varying->pdata[i];

        if (field->kind == IM_FIELD_SETTING || g_str_equal(field->key, "runtime") ||
            g_ptr_array_find(in_one_run, field, NULL))
            g_ptr_array_add(keys, varying->pdata[i]);
    }
    split_series(&lines, rows);
    g_autoptr(GPtrArray) series = lines.series;
    g_autofree char *note = keep_best_series(series, report->goals[lines.goal]);
    g_autofree char *subject = im_row_subject(im_row_at(all, 0));
    g_autofree char *caption =
        older ? g_strdup_printf("%s, without %u older runs", subject, older) : g_strdup(subject);

    if (series->len)
        draw_lines(&lines, names, caption, note, out);
}

void im_section_history(const struct im_report *report, GString *out) {
    g_autoptr(GPtrArray) subjects =
        im_rows_split_by(report, report->history, (const char *[]){"model", "target", NULL});

    write_grid(report, subjects, im_report_field(report, "run"), draw_history, out);
}

/* The rows of one model by target and runtime, and in `keys` what tells those apart. */
static GPtrArray *split_platforms(const struct im_report *report, const GPtrArray *rows,
                                  GPtrArray *keys) {
    g_autoptr(GPtrArray) varying = im_rows_varying(report, rows);

    for (size_t i = 0; i < varying->len; i++) {
        const char *key = ((struct im_report_field *)varying->pdata[i])->key;

        if (g_str_equal(key, "target") || g_str_has_prefix(key, "runtime") ||
            g_str_equal(key, "device"))
            g_ptr_array_add(keys, varying->pdata[i]);
    }
    return im_rows_split(report, rows, keys);
}

static void draw_points(struct im_plot *plot, const struct im_report *report, const GPtrArray *rows,
                        int series) {
    for (size_t i = 0; i < rows->len; i++) {
        const struct im_row *row = im_row_at(rows, i);
        g_autofree char *name = im_row_name(report, row);
        g_autofree char *tip = g_strconcat(
            name, ": ", im_format_ms(row->figures.median_ms).text, ", ",
            im_html_metric(IM_METRIC(throughput_fps), row->figures.throughput_fps).text, NULL);

        im_plot_marker(plot, series, row->figures.median_ms, row->figures.throughput_fps, row, tip);
    }
}

static void draw_tradeoff(const struct im_report *report, const GPtrArray *all,
                          G_GNUC_UNUSED const struct im_report_field *axis, GString *out) {
    g_autoptr(GPtrArray) timed = rows_with(all, IM_METRIC(median_ms), false);
    g_autoptr(GPtrArray) rows = rows_with(timed, IM_METRIC(throughput_fps), false);
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    struct im_plot plot = {.out = out,
                           .x = metric_axis(IM_METRIC(median_ms)),
                           .y = metric_axis(IM_METRIC(throughput_fps))};

    if (rows->len < 2)
        return;
    g_autoptr(GPtrArray) series = split_platforms(report, rows, keys);
    g_autofree char *note = keep_best_series(series, report->goals[IM_MAIN_GOAL]);

    g_ptr_array_set_size(rows, 0);
    for (size_t i = 0; i < series->len; i++) {
        g_ptr_array_extend(rows, series->pdata[i], NULL, NULL);
        g_ptr_array_add(labels, im_row_label(report, im_row_at(series->pdata[i], 0), keys, NULL));
    }
    g_autofree struct im_plot_point *points = g_new(struct im_plot_point, rows->len);

    for (size_t i = 0; i < rows->len; i++) {
        const struct im_figures *figures = &im_row_at(rows, i)->figures;

        points[i] = (struct im_plot_point){figures->median_ms, figures->throughput_fps};
        im_axis_cover(&plot.x, points[i].x);
        im_axis_cover(&plot.y, points[i].y);
    }
    im_plot_begin(&plot, im_row_at(rows, 0)->model);
    im_plot_front(&plot, points, rows->len, IM_METRIC(median_ms), IM_METRIC(throughput_fps));
    for (int i = 0; i < (int)series->len; i++)
        draw_points(&plot, report, series->pdata[i], i);
    im_plot_end(&plot);
    im_plot_legend(&plot, labels);
    im_plot_close(&plot, note);
}

void im_section_tradeoff(const struct im_report *report, GString *out) {
    g_autoptr(GPtrArray) models = im_report_split(report, (const char *[]){"model", NULL});

    if (!im_report_is_comparison(report))
        write_grid(report, models, NULL, draw_tradeoff, out);
}

static void draw_platforms(const struct im_report *report, const GPtrArray *all,
                           G_GNUC_UNUSED const struct im_report_field *axis, GString *out) {
    const struct im_metric *metric = report->goals[IM_MAIN_GOAL];
    g_autoptr(GPtrArray) rows = rows_with(all, metric, false);
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    g_autoptr(GPtrArray) platforms = split_platforms(report, rows, keys);
    double longest = 0;

    if (platforms->len < 2)
        return;
    for (size_t i = 0; i < platforms->len; i++)
        longest =
            fmax(longest,
                 im_html_bar_reach(&best_of(platforms->pdata[i], metric)->places[IM_MAIN_GOAL]));
    im_html(
        out,
        "<figure><figcaption>%s <small>%s, %s is better</small></figcaption><ul class=\"bars\">",
        im_row_at(rows, 0)->model, im_goal_name(metric),
        metric->better == IM_HIGHER_IS_BETTER ? "longer" : "shorter");
    for (size_t i = 0; i < platforms->len; i++) {
        const struct im_row *row = best_of(platforms->pdata[i], metric);
        g_autoptr(GPtrArray) settings = im_rows_varying(report, platforms->pdata[i]);
        g_autofree char *label = im_row_label(report, row, keys, NULL);
        g_autofree char *choice = im_row_label(report, row, settings, NULL);

        im_html(out, "<li><span>");
        im_html_row_link(out, row, *label ? label : "default");
        im_html(out, " <small>%s</small></span>", choice);
        im_html_place_bar(out, (int)(i % IM_PLOT_SERIES), metric, &row->places[IM_MAIN_GOAL],
                          longest);
        im_html(out, "</li>");
    }
    im_html(out, "</ul></figure>\n");
}

void im_section_side_by_side(const struct im_report *report, GString *out) {
    g_autoptr(GPtrArray) models = im_report_split(report, (const char *[]){"model", NULL});

    if (!im_report_is_comparison(report))
        write_grid(report, models, NULL, draw_platforms, out);
}
