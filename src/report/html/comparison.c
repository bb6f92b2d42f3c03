/* What `compare` and `diff` found: ratios with their intervals, and the layers behind them. */
#include <math.h>
#include <stdio.h>

#include "report/digest/changes.h"
#include "report/html/markup.h"
#include "report/html/sections.h"

enum { LAYERS_SHOWN = 15 };

static const char *tone_of(const char *verdict) {
    static const char *const tones[][2] = {{"faster", "faster"},
                                           {"slower", "regression"},
                                           {"inconclusive", "inconclusive"},
                                           {"failed", "failed"}};

    for (size_t i = 0; i < G_N_ELEMENTS(tones); i++) {
        if (g_strcmp0(verdict, tones[i][0]) == 0)
            return tones[i][1];
    }
    return "plain";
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

static void write_change_row(const struct im_change *change, double reach, GString *out) {
    im_html(out, "<tr><td>%s<td>", change->label);
    if (change->verdict)
        im_html(out, "<span class=\"badge %s\">%s</span>", tone_of(change->verdict),
                change->verdict);
    if (g_strcmp0(im_json_get_text(change->source, "gate"), "tripped") == 0)
        im_html(out, " <span class=\"badge failed\">over the limit</span>");
    im_html(out, "<td class=\"n\">%s<td class=\"n\">", signed_percent(change->ratio).text);
    if (!isnan(change->low))
        im_html(out, "%s to %s", signed_percent(change->low).text,
                signed_percent(change->high).text);
    im_html(out, "<td class=\"n\">%s<td class=\"n\">%s", im_html_ms(change->before_ms).text,
            im_html_ms(change->after_ms).text);
    write_mark(change->verdict, log(change->ratio), log(change->low), log(change->high), reach,
               out);
}

static void end_heading(const char *left, const char *right, GString *out) {
    im_html(out, "<th class=\"change\"><span>← %s</span><span>%s →</span>\n", left, right);
}

static void write_changes(const GArray *changes, bool candidates, GString *out) {
    double reach = log(1.05);

    for (size_t i = 0; i < changes->len; i++) {
        const struct im_change *change = &g_array_index(changes, struct im_change, i);
        const double ends[] = {change->ratio, change->low, change->high};

        for (size_t j = 0; j < G_N_ELEMENTS(ends); j++)
            reach = ends[j] > 0 ? fmax(reach, fabs(log(ends[j]))) : reach;
    }
    im_html(out,
            "<div class=\"scroll\" tabindex=\"0\"><table class=\"changes\"><tr><th>%s<th>Verdict"
            "<th class=\"n\">Change in time<th class=\"n\">Interval<th class=\"n\">Baseline"
            "<th class=\"n\">%s",
            candidates ? "Candidate" : "Case", candidates ? "Candidate" : "Current");
    end_heading("faster", "slower", out);
    for (size_t i = 0; i < changes->len; i++)
        write_change_row(&g_array_index(changes, struct im_change, i), reach, out);
    im_html(out, "</table></div>");
}

/* A layer that only one side has takes no time on the other. */
static double gained_ms(const struct im_change *layer) {
    return fmax(layer->after_ms, 0) - fmax(layer->before_ms, 0);
}

static void write_layer_row(const struct im_change *layer, double reach_ms, GString *out) {
    g_autofree char *status =
        g_strdelimit(g_strdup(layer->verdict ? layer->verdict : ""), "_", ' ');
    double change_ms = gained_ms(layer);

    im_html(out, "<tr><td>%s<td>%s<td>", layer->label, im_json_get_text(layer->source, "op"));
    if (g_str_equal(status, "kernel changed"))
        im_html(out, "%s → %s", im_json_get_text(layer->source, "baseline_kernel"),
                im_json_get_text(layer->source, "candidate_kernel"));
    else if (!g_str_equal(status, "matched"))
        im_html(out, "%s", status);
    im_html(out, "<td class=\"n\">%s<td class=\"n\">%s<td class=\"n\">%s%s",
            im_html_ms(layer->before_ms).text, im_html_ms(layer->after_ms).text,
            change_ms < 0 ? "-" : "+", im_html_ms(fabs(change_ms)).text);
    write_mark(change_ms < 0 ? "faster" : "slower", NAN, 0, change_ms, reach_ms, out);
}

static void write_layers(const struct im_change *change, GString *out) {
    g_autoptr(GArray) layers = im_change_layers(change);

    if (layers->len == 0)
        return;
    double reach_ms = fmax(fabs(gained_ms(&g_array_index(layers, struct im_change, 0))), 1e-9);

    im_html(out,
            "<h4>The layers of %s that changed most</h4><div class=\"scroll\" tabindex=\"0\">"
            "<table class=\"layer-changes\"><tr><th>Layer<th>Operator<td><th class=\"n\">Baseline"
            "<th class=\"n\">Candidate<th class=\"n\">Change",
            change->label);
    end_heading("saved", "added", out);
    for (size_t i = 0; i < MIN(layers->len, LAYERS_SHOWN); i++)
        write_layer_row(&g_array_index(layers, struct im_change, i), reach_ms, out);
    im_html(out, "</table></div><p class=\"note\">");
    if (layers->len > LAYERS_SHOWN)
        im_html(out, "%zu more changed less. ", (size_t)layers->len - LAYERS_SHOWN);
    im_html(out, "Layer times come from a profiled pass, and have no interval.</p>");
}

static void write_outputs(const struct im_change *change, GString *out) {
    const json_t *outputs = json_object_get(change->source, "outputs");
    const char *reason = im_json_get_text(outputs, "reason");
    double difference = im_json_get_number(outputs, "max_abs_diff");
    double cosine = im_json_get_number(outputs, "cosine");
    bool doubtful = reason || g_strcmp0(im_json_get_text(outputs, "status"), "different") == 0;

    if (!reason && isnan(difference))
        return;
    im_html(out, "<p class=\"%s\">Outputs of %s: %s", doubtful ? "notice tie" : "note",
            change->label, reason ? reason : im_json_get_text(outputs, "status"));
    if (difference > 0)
        im_html(out, "; largest difference %s", im_format_number(difference).text);
    if (difference > 0 && !isnan(cosine))
        im_html(out, ", cosine %g", round(cosine * 1e6) / 1e6);
    im_html(out, ".</p>");
}

/* For each message, the changes that have it. */
static json_t *labels_by_warning(const GArray *changes) {
    json_t *labels = json_object(), *warning;
    size_t index;

    for (size_t i = 0; i < changes->len; i++) {
        const struct im_change *change = &g_array_index(changes, struct im_change, i);

        json_array_foreach (json_object_get(change->source, "warnings"), index, warning) {
            const char *text = im_json_get_text(warning, "message");

            if (text && !json_object_get(labels, text))
                json_object_set_new(labels, text, json_array());
            if (text)
                json_array_append_new(json_object_get(labels, text), im_json_text(change->label));
        }
    }
    return labels;
}

static void write_warnings(const json_t *document, const GArray *changes, GString *out) {
    g_autoptr(json_t) by_warning = labels_by_warning(changes);
    const char *text;
    size_t index;
    json_t *item;

    json_object_foreach (by_warning, text, item) {
        im_html(out, "<p class=\"notice tie\"><strong>%s",
                json_string_value(json_array_get(item, 0)));
        if (json_array_size(item) > 1)
            im_html(out, " and %zu more", json_array_size(item) - 1);
        im_html(out, ":</strong> %s</p>", text);
    }
    json_array_foreach (json_object_get(document, "warnings"), index, item)
        im_html(out, "<p class=\"note\">%s</p>", im_json_get_text(item, "message"));
}

static void write_unmatched(const json_t *cases, const char *side, GString *out) {
    size_t index;
    json_t *item;

    json_array_foreach (cases, index, item)
        im_html(out, "<p class=\"note\">Only in the %s: %s</p>", side,
                im_json_get_text(item, "label"));
}

static void write_comparison(const json_t *document, GString *out) {
    g_autoptr(GArray) changes = im_comparison_changes(document);
    bool candidates = im_comparison_has_baseline(document);

    im_html(out, "<article class=\"card verdict\"><h3>%s</h3>",
            im_json_get_text(document, "summary"));
    if (candidates)
        im_html(out, "<p class=\"note\">The baseline is %s.</p>",
                im_comparison_baseline_label(document));
    write_changes(changes, candidates, out);
    for (size_t i = 0; i < changes->len; i++) {
        const struct im_change *change = &g_array_index(changes, struct im_change, i);
        const char *error = im_json_get_text(change->source, "error");

        if (error)
            im_html(out, "<p class=\"notice failed\">%s: %s</p>", change->label, error);
        write_outputs(change, out);
    }
    write_unmatched(json_object_get(document, "missing"), "baseline", out);
    write_unmatched(json_object_get(document, "new"), "current run", out);
    write_warnings(document, changes, out);
    for (size_t i = 0; i < changes->len; i++)
        write_layers(&g_array_index(changes, struct im_change, i), out);
    im_html(out, "</article>\n");
}

void im_section_comparisons(const struct im_report *report, GString *out) {
    for (size_t i = 0; i < json_array_size(report->comparisons); i++)
        write_comparison(json_array_get(report->comparisons, i), out);
}
