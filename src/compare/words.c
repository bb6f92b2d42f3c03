#include "compare/words.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "compare/verdict.h"

struct im_figure im_words_change(double ratio) {
    struct im_figure figure = {"-"};
    double percent = (ratio - 1) * 100;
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

char *im_words_interval(const json_t *item) {
    if (isnan(end_of(item, 0)))
        return NULL;
    return g_strdup_printf("%s to %s", im_words_change(end_of(item, 0)).text,
                           im_words_change(end_of(item, 1)).text);
}

static void append_ratio(GString *out, const json_t *document, const json_t *item) {
    double ratio = im_json_get_number(item, "ratio");
    bool rate = im_comparison_says(item, "metric", "throughput");

    g_string_append_printf(out, ": it takes %.3f times as long%s", ratio, rate ? " per item" : "");
    if (!isnan(end_of(item, 0)))
        g_string_append_printf(out, " (%s interval %.3f to %.3f)",
                               im_words_percent(im_json_get_number(document, "confidence")).text,
                               end_of(item, 0), end_of(item, 1));
}

static void append_time_needed(GString *out, const json_t *item) {
    double needed_s = im_json_get_number(item, "time_needed_s");

    if (needed_s > 0)
        g_string_append_printf(out, "; an answer needs a --budget of about %.0f s", needed_s);
}

char *im_words_verdict(const json_t *document, const json_t *item, const char *baseline) {
    const char *label = im_json_get_text(item, "label");
    const char *verdict = im_json_get_text(item, "verdict");
    const char *tail = im_json_get_text(json_object_get(item, "tail"), "verdict");
    GString *out = g_string_new(NULL);

    if (!verdict) {
        g_string_printf(out, "%s %s", label,
                        im_json_get_text(item, "error") ? "failed" : "could not be compared");
    } else if (strcmp(verdict, "same") == 0) {
        g_string_printf(out, "%s is the same as %s, within %s", label, baseline,
                        im_words_percent(im_json_get_number(document, "tolerance")).text);
    } else if (strcmp(verdict, "inconclusive") == 0) {
        g_string_printf(out, "%s against %s is inconclusive", label, baseline);
    } else {
        g_string_printf(out, "%s is %s than %s", label, verdict, baseline);
    }
    if (!isnan(im_json_get_number(item, "ratio")))
        append_ratio(out, document, item);
    if (im_comparison_tail_differs(item))
        g_string_append_printf(out, ", but its tail is %s", tail);
    if (im_comparison_says(json_object_get(item, "outputs"), "status", "different"))
        g_string_append_printf(out, ", %s its outputs differ",
                               im_comparison_tail_differs(item) ? "and" : "but");
    if (g_strcmp0(verdict, "inconclusive") == 0)
        append_time_needed(out, item);
    g_string_append_c(out, '.');
    return g_string_free(out, FALSE);
}
