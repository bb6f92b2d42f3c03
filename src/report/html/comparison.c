/* What `compare` and `diff` found: ratios with their intervals, and the layers behind them. */
#include <math.h>
#include <stdio.h>

#include "report/digest/changes.h"
#include "report/html/markup.h"
#include "report/html/sections.h"

enum { LAYERS_SHOWN = 20, CHANGES_WITH_LAYERS = 50 };

static const char *tone_of(const char *verdict) {
    return g_strcmp0(verdict, "faster") == 0         ? "faster"
           : g_strcmp0(verdict, "slower") == 0       ? "regression"
           : g_strcmp0(verdict, "inconclusive") == 0 ? "inconclusive"
                                                     : "plain";
}

static struct im_figure signed_percent(double ratio) {
    struct im_figure figure = {"-"};

    if (isfinite(ratio))
        snprintf(figure.text, sizeof figure.text, ratio < 1e6 ? "%+.1f%%" : "%+.2g%%",
                 (ratio - 1) * 100);
    return figure;
}

/* Percent of the cell's width: "no change" is in the middle, and `reach` at either end. */
static double place(double value, double reach) {
    return round(500 + 480 * CLAMP(value / reach, -1, 1)) / 10;
}

static void write_mark(const char *verdict, double value, double from, double to, double reach,
                       GString *out) {
    im_html(out,
            "<td class=\"change %s\"><svg aria-hidden=\"true\"><line class=\"zero\" x1=\"50%%\" "
            "x2=\"50%%\" y1=\"-6\" y2=\"22\"/>",
            tone_of(verdict));
    if (isfinite(from) && isfinite(to))
        im_html(out, "<line class=\"interval\" x1=\"%g%%\" x2=\"%g%%\" y1=\"8\" y2=\"8\"/>",
                place(from, reach), place(to, reach));
    if (isfinite(value))
        im_html(out, "<line class=\"estimate\" x1=\"%g%%\" x2=\"%g%%\" y1=\"1\" y2=\"15\"/>",
                place(value, reach), place(value, reach));
    im_html(out, "</svg></td>");
}

static void write_change_row(const struct im_change *change, GString *out) {
    im_html(out, "<tr><td>%s</td><td>", change->label);
    if (change->verdict)
        im_html(out, "<span class=\"badge %s\">%s</span>", tone_of(change->verdict),
                change->verdict);
    im_html(out, "</td><td class=\"n\">%s</td><td class=\"n\">",
            signed_percent(change->ratio).text);
    if (!isnan(change->low))
        im_html(out, "%s to %s", signed_percent(change->low).text,
                signed_percent(change->high).text);
    im_html(out, "</td><td class=\"n\">%s</td><td class=\"n\">%s</td>",
            im_html_ms(change->before_ms).text, im_html_ms(change->after_ms).text);
}

static void begin_table(const char *subject, const char *scale, GString *out) {
    im_html(out,
            "<div class=\"scroll\" tabindex=\"0\"><table><tr><th>%s</th><th>Verdict</th><th "
            "class=\"n\">Change in time</th><th class=\"n\">Interval</th><th "
            "class=\"n\">Baseline</th><th class=\"n\">Now</th><th class=\"change\">%s</th></tr>\n",
            subject, scale);
}

static void write_changes(const GArray *changes, const char *subject, GString *out) {
    double reach = log(1.05);

    for (size_t i = 0; i < changes->len; i++) {
        const struct im_change *change = &g_array_index(changes, struct im_change, i);
        const double ends[] = {change->ratio, change->low, change->high};

        for (size_t j = 0; j < G_N_ELEMENTS(ends); j++)
            reach = ends[j] > 0 ? fmax(reach, fabs(log(ends[j]))) : reach;
    }
    begin_table(subject, "← faster | slower →", out);
    for (size_t i = 0; i < changes->len; i++) {
        const struct im_change *change = &g_array_index(changes, struct im_change, i);

        write_change_row(change, out);
        write_mark(change->verdict, log(change->ratio), log(change->low), log(change->high), reach,
                   out);
        im_html(out, "</tr>\n");
    }
    im_html(out, "</table></div>");
}

/* A layer that only one side has takes no time on the other. */
static double gained_ms(const struct im_change *layer) {
    return fmax(layer->after_ms, 0) - fmax(layer->before_ms, 0);
}

static void write_layers(const struct im_change *change, GString *out) {
    g_autoptr(GArray) layers = im_change_layers(change);

    if (layers->len == 0)
        return;
    double reach_ms = fmax(fabs(gained_ms(&g_array_index(layers, struct im_change, 0))), 1e-9);

    im_html(out, "<h4>Layers of %s, by the time that they gained or lost</h4>", change->label);
    begin_table("Layer", "← time saved | time added →", out);
    for (size_t i = 0; i < MIN(layers->len, LAYERS_SHOWN); i++) {
        const struct im_change *layer = &g_array_index(layers, struct im_change, i);

        write_change_row(layer, out);
        write_mark(layer->verdict, gained_ms(layer), 0, gained_ms(layer), reach_ms, out);
        im_html(out, "</tr>\n");
    }
    im_html(out, "</table></div>");
    if (layers->len > LAYERS_SHOWN)
        im_html(out, "<p class=\"note\">%zu more changed less.</p>",
                (size_t)layers->len - LAYERS_SHOWN);
}

static void write_outputs(const struct im_change *change, GString *out) {
    double difference = im_json_get_number(change->outputs, "max_abs_diff");
    double cosine = im_json_get_number(change->outputs, "cosine");

    if (isnan(difference))
        return;
    im_html(out, "<p class=\"note\">Outputs of %s differ from the baseline's by at most %s",
            change->label, im_format_number(difference).text);
    if (!isnan(cosine))
        im_html(out, "; their cosine is %g", round(cosine * 1e6) / 1e6);
    im_html(out, ".</p>");
}

static void write_comparison(const json_t *document, GString *out) {
    g_autoptr(GArray) changes = im_comparison_changes(document);
    bool candidates = im_comparison_has_baseline(document);

    im_html(out, "<article class=\"card verdict\"><h3>Against %s</h3>",
            candidates ? im_comparison_baseline_label(document) : "the baseline");
    write_changes(changes, candidates ? "Candidate" : "Case", out);
    for (size_t i = 0; i < MIN(changes->len, CHANGES_WITH_LAYERS); i++)
        write_outputs(&g_array_index(changes, struct im_change, i), out);
    for (size_t i = 0; i < MIN(changes->len, CHANGES_WITH_LAYERS); i++)
        write_layers(&g_array_index(changes, struct im_change, i), out);
    im_html(out, "</article>\n");
}

void im_section_comparisons(const struct im_report *report, GString *out) {
    for (size_t i = 0; i < json_array_size(report->comparisons); i++)
        write_comparison(json_array_get(report->comparisons, i), out);
}
