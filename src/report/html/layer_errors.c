/* The error along a network: what each layer's result has of it, and where it enters. */
#include "report/evaluation/parts.h"
#include "report/html/plot.h"
#include "report/html/sections.h"

enum { ROWS_OPEN = 15, MOST_MARKED = 60, MOST_LETTERS = 30, LETTER_WIDTH = 7, WIDEST_BAR = 14 };

/* Above this, layers differ only by rounding. */
static const double highest_db = 100;
static const struct im_row no_case; /* for markers, which lead nowhere here */

static struct im_plot_axis layer_axis(const struct im_layer_errors *layers) {
    struct im_plot_axis axis = im_axis("Layer, from input to output", IM_AXIS_EXACT);

    im_axis_cover(&axis, 0.5);
    im_axis_cover(&axis, (double)MAX(layers->count, 4) + 0.5); /* keeps the ticks whole */
    return axis;
}

static char *tip_of(const struct im_layer_error *row, size_t index) {
    g_autofree char *name = im_text_brief_name(row->name);

    return g_strdup_printf("%zu. %s (%s): %s after it, %s its own; %s of the error enters here",
                           index + 1, name, row->op, im_layer_decibels(row->sqnr_db).text,
                           im_layer_decibels(row->own_sqnr_db).text,
                           im_html_percent(row->error_share).text);
}

/* The values that a quantizer cuts off before a ReLU would be a dip that means nothing. */
static double drawn_db(const struct im_layer_error *row, double sqnr_db) {
    return row->clipped_next ? NAN : sqnr_db;
}

static void draw_sqnr(const struct im_layer_errors *layers, GString *out) {
    struct im_plot plot = {.out = out,
                           .x = layer_axis(layers),
                           .y = im_axis("SNR (dB); lower is worse", IM_AXIS_TIGHT)};
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    bool off_the_top = false;

    for (const struct im_layer_error *row = layers->items; row < layers->items + layers->count;
         row++) {
        double after = drawn_db(row, row->sqnr_db), own = drawn_db(row, row->own_sqnr_db);

        im_axis_cover(&plot.y, after < highest_db ? after : NAN);
        im_axis_cover(&plot.y, own < highest_db ? own : NAN);
        off_the_top |= after >= highest_db;
    }
    if (off_the_top)
        im_axis_cover(&plot.y, fmin(plot.y.high + 20, highest_db));
    im_plot_begin(&plot, "The error along the network");
    for (size_t i = 0; i < layers->count; i++) {
        const struct im_layer_error *row = &layers->items[i];
        g_autofree char *tip = tip_of(row, i);

        if (drawn_db(row, row->own_sqnr_db) < highest_db)
            im_plot_marker(&plot, 1, (double)i + 1, row->own_sqnr_db, &no_case, tip);
    }
    im_path_begin(&plot, "line", 0);
    for (size_t i = 0; i < layers->count; i++)
        im_path_add(&plot, (double)i + 1, drawn_db(&layers->items[i], layers->items[i].sqnr_db));
    im_path_end(&plot);
    for (size_t i = 0; layers->count <= MOST_MARKED && i < layers->count; i++) {
        const struct im_layer_error *row = &layers->items[i];
        g_autofree char *tip = tip_of(row, i);

        if (!isnan(drawn_db(row, row->sqnr_db)))
            im_plot_marker(&plot, 0, (double)i + 1, row->sqnr_db, &no_case, tip);
    }
    im_plot_end(&plot);
    g_ptr_array_add(names, "after the layer");
    g_ptr_array_add(names, "its own, if more than rounding");
    im_plot_legend(&plot, names);
    im_plot_close(&plot,
                  off_the_top ? "Along the top edge, the models differ only by rounding." : NULL);
}

/* Above its bar. A long name keeps its end, which tells layers apart. */
static void name_source(const struct im_plot *plot, const struct im_layer_error *source,
                        double at) {
    g_autofree char *brief = im_text_brief_name(source->name);
    g_autofree char *name = g_utf8_make_valid(brief, -1);
    glong length = g_utf8_strlen(name, -1), cut = MAX(length - MOST_LETTERS, 0);
    int reach = (int)(length - cut + 1) * LETTER_WIDTH / 2, x = im_plot_x(plot, at);
    int left = im_plot_x(plot, plot->x.low) + reach, right = im_plot_x(plot, plot->x.high) - reach;

    im_html(plot->out, "<text class=\"source\" x=\"%d\" y=\"%d\">%s%s</text>",
            CLAMP(x, left, right), im_plot_y(plot, 100 * source->error_share) - 5, cut ? "…" : "",
            g_utf8_offset_to_pointer(name, cut));
}

static void draw_shares(const struct im_layer_errors *layers, const struct im_layer_error *source,
                        GString *out) {
    struct im_plot plot = {.out = out,
                           .x = layer_axis(layers),
                           .y = im_axis("% of the outputs' error", IM_AXIS_EXACT)};

    im_axis_cover(&plot.y, 0);
    im_axis_cover(&plot.y, 112 * source->error_share); /* with room for its name */
    im_plot_begin(&plot, "Where it enters");
    int width = CLAMP((im_plot_x(&plot, 2) - im_plot_x(&plot, 1)) * 3 / 4, 2, WIDEST_BAR);

    for (size_t i = 0; i < layers->count; i++) {
        const struct im_layer_error *row = &layers->items[i];
        int top = im_plot_y(&plot, 100 * row->error_share);
        g_autofree char *tip = tip_of(row, i);

        if (top < plot.bottom)
            im_html(out, "<path class=\"bins s1\" d=\"M%d %dh%dV%dh-%dz\"><title>%s</title></path>",
                    im_plot_x(&plot, (double)i + 1) - width / 2, top, width, plot.bottom, width,
                    tip);
    }
    name_source(&plot, source, (double)(source - layers->items) + 1);
    im_plot_end(&plot);
    im_plot_close(&plot, "A layer without a bar only passes the error on.");
}

static void write_table(const struct im_layer_errors *layers, const struct im_layer_error *source,
                        GString *out) {
    im_html(out,
            "<div class=\"scroll card%s\" tabindex=\"0\"><table class=\"layer-errors\"><tr><th "
            "class=\"n\">#"
            "<th>Layer<th>Operator<th class=\"n\">Cosine<th class=\"n\">SNR<th class=\"n\">Own SNR"
            "<th class=\"n\">Enters<td><td>",
            layers->count > ROWS_OPEN ? " long" : "");
    for (size_t i = 0; i < layers->count; i++) {
        const struct im_layer_error *row = &layers->items[i];
        g_autofree char *name = im_text_brief_name(row->name);
        g_autofree char *cosine = isnan(row->cosine) ? NULL : g_strdup_printf("%.6f", row->cosine);

        im_html(out,
                "<tr><td class=\"n\">%zu<td>%s<td>%s<td class=\"n\">%s<td class=\"n\">%s"
                "<td class=\"n\">%s<td class=\"n\">%s<td>",
                i + 1, name, row->op, cosine ? cosine : "-", im_layer_decibels(row->sqnr_db).text,
                im_layer_decibels(row->own_sqnr_db).text, im_html_percent(row->error_share).text);
        if (source)
            im_html_bar(out, 1, row->error_share / source->error_share, NAN, NAN);
        im_html(out, "<td>%s", im_layer_error_remark(row));
    }
    im_html(out, "</table></div>");
}

void im_html_layer_errors(const struct im_evaluated *model, GString *out) {
    g_autoptr(GPtrArray) ranked = im_layer_errors_ranked(&model->layers, 1);
    const struct im_layer_error *source = ranked->len ? ranked->pdata[0] : NULL;

    im_html(out, "<section class=\"along\"><h2>Layers of %s</h2><p class=\"lead\">%s</p>\n",
            model->label, model->layer_check->summary);
    if (source) {
        im_html(out, "<div class=\"charts\">");
        draw_sqnr(&model->layers, out);
        draw_shares(&model->layers, source, out);
        im_html(out, "</div>");
    }
    write_table(&model->layers, source, out);
    im_html(out, "</section>\n");
}
