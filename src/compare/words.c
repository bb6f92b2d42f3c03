#include "compare/words.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "compare/verdict.h"

static const double widest_shown = 10;

struct im_figure im_words_change(double ratio) {
    struct im_figure figure = {"-"};
    double percent = fabs(ratio - 1) < 5e-5 ? 0 : (ratio - 1) * 100;
    int decimals = fabs(percent) < 1 ? 2 : fabs(percent) < 100 ? 1 : 0;

    if (fabs(percent) < 1e7)
        snprintf(figure.text, sizeof figure.text, "%+.*f%%", decimals, percent);
    else if (isfinite(percent))
        snprintf(figure.text, sizeof figure.text, "%+.2g%%", percent);
    return figure;
}

struct im_figure im_words_percent(double fraction) {
    struct im_figure figure;

    snprintf(figure.text, sizeof figure.text, "%g%%", fraction * 100);
    return figure;
}

static double end_of(const json_t *item, size_t index) {
    const json_t *end = json_array_get(json_object_get(item, "interval"), index);

    return end ? json_number_value(end) : NAN;
}

/* Its ends would be figures such as -100% and +4e+18%. */
static bool is_too_wide(const json_t *item) {
    return end_of(item, 1) > widest_shown * end_of(item, 0);
}

char *im_words_interval(const json_t *item) {
    if (isnan(end_of(item, 0)))
        return NULL;
    if (is_too_wide(item))
        return g_strdup("very wide");
    return g_strdup_printf("%s to %s", im_words_change(end_of(item, 0)).text,
                           im_words_change(end_of(item, 1)).text);
}

static void append_ratio(GString *out, const json_t *document, const json_t *item) {
    double ratio = im_json_get_number(item, "ratio");
    bool rate = im_comparison_says(item, "metric", "throughput");

    g_string_append_printf(out, " takes %.3f times as long%s", ratio, rate ? " per item" : "");
    if (is_too_wide(item))
        g_string_append(out, " (with a very wide interval)");
    else if (!isnan(end_of(item, 0)))
        g_string_append_printf(out, " (%s interval %.3f to %.3f)",
                               im_words_percent(im_json_get_number(document, "confidence")).text,
                               end_of(item, 0), end_of(item, 1));
}

static void append_time_needed(GString *out, const json_t *item) {
    double needed_s = im_json_get_number(item, "time_needed_s");

    if (needed_s > 0)
        g_string_append_printf(out, "; an answer needs a --budget of about %.0f s", needed_s);
}

static void append_caveats(GString *out, const json_t *item) {
    bool tail_differs = im_comparison_tail_differs(item);

    if (tail_differs)
        g_string_append_printf(out, ", but its tail is %s",
                               im_json_get_text(json_object_get(item, "tail"), "verdict"));
    if (im_comparison_says(json_object_get(item, "outputs"), "status", "different"))
        g_string_append_printf(out, ", %s its outputs differ", tail_differs ? "and" : "but");
}

static void append_verdict(GString *out, const json_t *document, const json_t *item,
                           const char *baseline) {
    const char *label = im_json_get_text(item, "label");
    const char *verdict = im_json_get_text(item, "verdict");
    bool inconclusive = g_strcmp0(verdict, "inconclusive") == 0;

    if (!verdict) {
        g_string_printf(out, "%s %s", label,
                        im_json_get_text(item, "error") ? "failed" : "could not be compared");
        return;
    }
    if (strcmp(verdict, "same") == 0)
        g_string_printf(out, "%s is the same as %s, within %s", label, baseline,
                        im_words_percent(im_json_get_number(document, "tolerance")).text);
    else if (inconclusive)
        g_string_printf(out, "%s against %s is inconclusive", label, baseline);
    else
        g_string_printf(out, "%s is %s than %s", label, verdict, baseline);
    append_ratio(g_string_append(out, ": it"), document, item);
    append_caveats(out, item);
    if (inconclusive)
        append_time_needed(out, item);
}

static void append_counts(GString *out, const json_t *items) {
    static const char *const verdicts[] = {"slower", "faster", "same", "inconclusive", NULL};
    const char *separator = ":";

    for (size_t i = 0; i < G_N_ELEMENTS(verdicts); i++) {
        size_t count = im_comparison_count(items, "verdict", verdicts[i]);

        if (count == 0)
            continue;
        g_string_append_printf(out, "%s %zu %s", separator, count,
                               verdicts[i] ? verdicts[i] : "not compared");
        separator = ",";
    }
}

/* Among those with a clear verdict: an inconclusive one may lead by chance. */
static void append_best(GString *out, const json_t *document) {
    const json_t *items = im_comparison_items(document), *best = NULL;

    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);

        if (im_json_get_text(item, "verdict") &&
            !im_comparison_says(item, "verdict", "inconclusive") &&
            !(im_json_get_number(best, "ratio") <= im_json_get_number(item, "ratio")))
            best = item;
    }
    if (!best || (!im_comparison_says(best, "verdict", "faster") &&
                  im_comparison_count(items, "verdict", "inconclusive")))
        return;
    g_string_append_printf(out, "; at best, %s", im_json_get_text(best, "label"));
    append_ratio(out, document, best);
    append_caveats(out, best);
}

char *im_words_summary(const json_t *document) {
    const json_t *items = im_comparison_items(document);
    const char *baseline = im_json_get_text(document, "baseline_label");
    size_t count = json_array_size(items);
    GString *out = g_string_new(NULL);

    if (im_json_get_text(json_object_get(document, "baseline"), "error") &&
        im_comparison_count(items, "verdict", NULL) == count) {
        g_string_printf(out, "The baseline, %s, failed, so nothing was compared", baseline);
    } else if (count == 1) {
        append_verdict(out, document, json_array_get(items, 0),
                       baseline ? baseline : "the baseline");
    } else {
        g_string_printf(out, "%zu %s against %s", count, baseline ? "candidates" : "cases",
                        baseline ? baseline : "the baseline");
        append_counts(out, items);
        if (baseline)
            append_best(out, document);
    }
    return g_string_free(g_string_append_c(out, '.'), FALSE);
}
