/* What `compare` and `diff` found: ratios with their intervals, and the layers behind them. */
#include "judge/generation.h"
#include "judge/words.h"
#include "report/comparison/remarks.h"
#include "report/digest/digest.h"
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

static void write_change_row(const struct im_candidate *candidate, double reach, GString *out) {
    const char *verdict = candidate->error ? "failed" : im_verdict_names[candidate->change.verdict];
    const struct im_change *change = &candidate->change;
    g_autofree char *interval = im_words_interval(change);

    im_html(out, "<tr><td>%s<td>", candidate->label);
    if (verdict)
        im_html(out, "<span class=\"badge %s\">%s</span>", tone_of(verdict), verdict);
    if (candidate->gate == IM_GATE_TRIPPED)
        im_html(out, " <span class=\"badge failed\">over the limit</span>");
    im_html(out, "<td class=\"n\">%s<td class=\"n\">%s", im_words_change(change->ratio).text,
            interval ? interval : "");
    im_html(out, "<td class=\"n\">%s<td class=\"n\">%s", im_format_ms(candidate->baseline_ms).text,
            im_format_ms(candidate->candidate_ms).text);
    write_mark(verdict, log(change->ratio), log(change->low), log(change->high), reach, out);
}

static double phase_ms(const struct im_result *result, enum im_phase phase) {
    return result ? im_result_phase_ms(result, phase) : NAN;
}

/* Each candidate, followed by its phases as if they were candidates too. */
static struct im_candidates list_changes(const struct im_comparison *comparison,
                                         struct im_arena *arena) {
    struct im_candidates changes = {0};

    for (size_t i = 0; i < comparison->candidates.count; i++) {
        const struct im_candidate *candidate = &comparison->candidates.items[i];

        *IM_LIST_ADD(&changes, arena) = *candidate;
        for (enum im_phase phase = IM_PHASE_PREFILL; phase <= IM_PHASE_DECODE; phase++) {
            if (im_candidate_phase(candidate, phase))
                *IM_LIST_ADD(&changes, arena) = (struct im_candidate){
                    .change = *im_candidate_phase(candidate, phase),
                    .label =
                        im_arena_printf(arena, "%s: %s", candidate->label, im_phase_names[phase]),
                    .baseline_ms = phase_ms(comparison->baseline, phase),
                    .candidate_ms = phase_ms(candidate->result, phase)};
        }
    }
    return changes;
}

static void end_heading(const char *left, const char *right, GString *out) {
    im_html(out, "<th class=\"change\"><span>← %s</span><span>%s →</span>\n", left, right);
}

static void write_changes(const struct im_candidates *changes, bool candidates, GString *out) {
    double reach = log(1.05);

    for (size_t i = 0; i < changes->count; i++) {
        const struct im_change *change = &changes->items[i].change;
        const double ends[] = {change->ratio, change->low, change->high};

        for (size_t j = 0; j < G_N_ELEMENTS(ends); j++)
            reach = ends[j] > 0 ? fmax(reach, fabs(log(ends[j]))) : reach;
    }
    im_html(out,
            "<div class=\"scroll\" tabindex=\"0\"><table class=\"changes\"><tr><th>%s<th>Verdict"
            "<th class=\"n\">Change<th class=\"n\">Interval<th class=\"n\">Baseline"
            "<th class=\"n\">%s",
            candidates ? "Candidate" : "Case", candidates ? "Candidate" : "Current");
    end_heading("faster", "slower", out);
    for (size_t i = 0; i < changes->count; i++)
        write_change_row(&changes->items[i], reach, out);
    im_html(out, "</table></div>");
}

static void write_layer_row(const struct im_layer_change *layer, double reach_ms, GString *out) {
    g_autofree char *status =
        g_strdelimit(g_strdup(im_layer_status_names[layer->status]), "_", ' ');

    im_html(out, "<tr><td>%s<td>%s<td>", layer->name, layer->op);
    if (layer->status == IM_LAYER_KERNEL_CHANGED)
        im_html(out, "%s → %s", layer->baseline_kernel, layer->candidate_kernel);
    else if (layer->status != IM_LAYER_MATCHED)
        im_html(out, "%s", status);
    else
        im_html(out, "%s", im_layer_change_stands_out(layer) ? "" : "within noise");
    im_html(out, "<td class=\"n\">%s<td class=\"n\">%s<td class=\"n\">%s%s",
            im_format_ms(layer->baseline_ms).text, im_format_ms(layer->candidate_ms).text,
            layer->change_ms < 0 ? "-" : "+", im_format_ms(fabs(layer->change_ms)).text);
    write_mark(layer->change_ms < 0 ? "faster" : "slower", NAN, 0, layer->change_ms, reach_ms, out);
}

static void write_layers(const struct im_candidate *candidate, GString *out) {
    const struct im_layer_changes *layers = &candidate->layers;
    size_t shown = MIN(layers->count, LAYERS_SHOWN);
    double reach_ms = 1e-9;

    if (shown == 0)
        return;
    for (size_t i = 0; i < shown; i++)
        reach_ms = fmax(reach_ms, fabs(layers->items[i].change_ms));
    im_html(out,
            "<h4>The layers of %s that changed most</h4><div class=\"scroll\" tabindex=\"0\">"
            "<table class=\"layer-changes\"><tr><th>Layer<th>Operator<td><th class=\"n\">Baseline"
            "<th class=\"n\">Candidate<th class=\"n\">Change",
            candidate->label);
    end_heading("saved", "added", out);
    for (size_t i = 0; i < shown; i++)
        write_layer_row(&layers->items[i], reach_ms, out);
    im_html(out, "</table></div><p class=\"note\">");
    if (layers->count > shown)
        im_html(out, "%zu more changed less. ", layers->count - shown);
    im_html(out, "Layer times come from profiled passes.</p>");
}

void im_html_remarks(const GPtrArray *remarks, GString *out) {
    for (guint i = 0; i < remarks->len; i++) {
        const struct im_remark *remark = remarks->pdata[i];
        g_autofree char *heading = im_remark_heading(remark);

        im_html(out, "<p class=\"%s\"><strong>%s</strong> %s</p>",
                remark->ink == IM_INK_RED      ? "notice failed"
                : remark->ink == IM_INK_YELLOW ? "notice tie"
                                               : "note",
                heading, remark->text);
    }
}

static void write_comparison(const struct im_comparison *comparison, GString *out) {
    g_autoptr(im_arena) arena = im_arena_new();
    struct im_candidates changes = list_changes(comparison, arena);
    g_autoptr(GPtrArray) remarks = im_comparison_remarks(comparison);

    im_html(out, "<article class=\"card verdict\"><h3>%s</h3>", comparison->summary);
    if (comparison->gate != IM_GATE_NONE)
        im_html(out, "<p class=\"notice %s\"><strong>%s</strong></p>",
                comparison->gate == IM_GATE_PASSED ? "plain" : "failed",
                im_words_gate(comparison->gate));
    if (!comparison->of_saved)
        im_html(out, "<p class=\"note\">The baseline is %s.</p>", comparison->baseline_label);
    write_changes(&changes, !comparison->of_saved, out);
    im_html_remarks(remarks, out);
    for (size_t i = 0; i < comparison->candidates.count; i++)
        write_layers(&comparison->candidates.items[i], out);
    im_html(out, "</article>\n");
}

void im_section_comparisons(const struct im_report *report, GString *out) {
    for (guint i = 0; i < report->comparisons->len; i++)
        write_comparison(report->comparisons->pdata[i], out);
}
