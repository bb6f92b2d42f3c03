#include "judge/words.h"

#include <math.h>
#include <stdio.h>

#include "judge/generation.h"

static const double widest_shown = 1000;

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

    snprintf(figure.text, sizeof figure.text, "%.4g%%", fraction * 100);
    return figure;
}

/* Its ends would be figures such as -100% and +4e+18%. */
static bool is_too_wide(const struct im_change *change) {
    return change->high > widest_shown * change->low;
}

char *im_words_interval(const struct im_change *change) {
    if (isnan(change->low))
        return NULL;
    if (is_too_wide(change))
        return g_strdup("very wide");
    return g_strdup_printf("%s to %s", im_words_change(change->low).text,
                           im_words_change(change->high).text);
}

char *im_words_change_and_interval(const struct im_change *change) {
    g_autofree char *interval = im_words_interval(change);

    if (isnan(change->ratio))
        return g_strdup("there is no figure");
    return g_strdup_printf("%s (%s)", im_words_change(change->ratio).text,
                           interval ? interval : "no interval");
}

static void append_ratio(GString *out, const struct im_comparison *comparison,
                         const struct im_candidate *candidate) {
    const struct im_change *change = &candidate->change;

    g_string_append_printf(out, " takes %.3f times as long%s", change->ratio,
                           candidate->basis == IM_BY_THROUGHPUT ? " per item" : "");
    if (is_too_wide(change))
        g_string_append(out, " (with a very wide interval)");
    else if (!isnan(change->low))
        g_string_append_printf(out, " (%s interval %.3f to %.3f)",
                               im_words_percent(comparison->criteria.confidence).text, change->low,
                               change->high);
}

static void append_caveats(GString *out, const struct im_candidate *candidate) {
    size_t start = out->len;

    if (im_candidate_hides(candidate, candidate->mean))
        g_string_append_printf(out, ", but %.3f times as long in the mean", candidate->mean->ratio);
    if (im_candidate_hides(candidate, candidate->tail))
        g_string_append_printf(out, ", %s its tail is %s", out->len > start ? "and" : "but",
                               im_verdict_names[candidate->tail->verdict]);
    if (candidate->outputs && candidate->outputs->status == IM_AGREEMENT_DIFFERENT)
        g_string_append_printf(out, ", %s its outputs differ", out->len > start ? "and" : "but");
}

static void append_phases(GString *out, const struct im_candidate *candidate) {
    const char *separator = ";";

    for (enum im_phase phase = IM_PHASE_PREFILL; phase <= IM_PHASE_DECODE; phase++) {
        const struct im_change *change = im_candidate_phase(candidate, phase);

        if (!change)
            continue;
        g_string_append_printf(out, "%s %s is %s%s", separator, im_phase_names[phase],
                               change->verdict == IM_VERDICT_SAME ? "the " : "",
                               im_verdict_names[change->verdict]);
        separator = " and";
    }
}

static void append_verdict(GString *out, const struct im_comparison *comparison,
                           const char *baseline) {
    const struct im_candidate *candidate = comparison->candidates.items;
    enum im_verdict verdict = candidate->change.verdict;
    const char *label = candidate->label;

    if (verdict == IM_VERDICT_NONE) {
        g_string_printf(out, "%s %s", label, candidate->error ? "failed" : "could not be compared");
        return;
    }
    if (verdict == IM_VERDICT_SAME)
        g_string_printf(out, "%s is the same as %s, within %s", label, baseline,
                        im_words_percent(comparison->criteria.tolerance).text);
    else if (verdict == IM_VERDICT_INCONCLUSIVE)
        g_string_printf(out, "%s against %s is inconclusive", label, baseline);
    else
        g_string_printf(out, "%s is %s than %s", label, im_verdict_names[verdict], baseline);
    g_string_append(out, im_candidate_hides(candidate, candidate->mean) ||
                                 im_candidate_hides(candidate, candidate->tail)
                             ? ": its typical inference"
                             : ": it");
    append_ratio(out, comparison, candidate);
    append_caveats(out, candidate);
    append_phases(out, candidate);
    if (verdict == IM_VERDICT_INCONCLUSIVE && candidate->time_needed_s > 0)
        g_string_append_printf(out, "; an answer needs a --budget of about %.0f s",
                               candidate->time_needed_s);
}

static void append_counts(GString *out, const struct im_comparison *comparison) {
    const char *separator = ":";

    for (size_t verdict = G_N_ELEMENTS(im_verdict_names); verdict-- > 0;) {
        size_t count = im_comparison_count(comparison, (enum im_verdict)verdict);

        if (count == 0)
            continue;
        g_string_append_printf(out, "%s %zu %s", separator, count,
                               verdict ? im_verdict_names[verdict] : "not compared");
        separator = ",";
    }
}

/* Among those with a clear verdict: an inconclusive one may lead by chance. */
static void append_best(GString *out, const struct im_comparison *comparison) {
    const struct im_candidate *best = NULL;

    for (size_t i = 0; i < comparison->candidates.count; i++) {
        const struct im_candidate *next = &comparison->candidates.items[i];

        if (next->change.verdict >= IM_VERDICT_SAME &&
            (!best || next->change.ratio < best->change.ratio))
            best = next;
    }
    if (!best || (best->change.verdict != IM_VERDICT_FASTER &&
                  im_comparison_count(comparison, IM_VERDICT_INCONCLUSIVE)))
        return;
    g_string_append_printf(out, "; at best, %s", best->label);
    append_ratio(out, comparison, best);
    append_caveats(out, best);
}

char *im_words_summary(const struct im_comparison *comparison) {
    const char *baseline = comparison->of_saved ? "the baseline" : comparison->baseline_label;
    size_t count = comparison->candidates.count;
    GString *out = g_string_new(NULL);

    if (comparison->baseline && comparison->baseline->error &&
        im_comparison_count(comparison, IM_VERDICT_NONE) == count) {
        g_string_printf(out, "The baseline, %s, failed, so nothing was compared", baseline);
    } else if (count == 1) {
        append_verdict(out, comparison, baseline);
    } else {
        g_string_printf(out, "%zu %s against %s", count,
                        comparison->of_saved ? "cases" : "candidates", baseline);
        append_counts(out, comparison);
        if (!comparison->of_saved)
            append_best(out, comparison);
    }
    if (comparison->missing.count)
        g_string_append_printf(out, "; %zu of the baseline's %s missing", comparison->missing.count,
                               comparison->missing.count == 1 ? "cases is" : "cases are");
    return g_string_free(g_string_append_c(out, '.'), FALSE);
}

const char *im_words_gate(enum im_gate gate) {
    static const char *const sentences[] = {
        [IM_GATE_PASSED] = "The gate passed.",
        [IM_GATE_UNDECIDED] = "The gate is undecided, so it has not passed.",
        [IM_GATE_FAILED] = "The gate cannot pass, as a case failed or is missing.",
        [IM_GATE_TRIPPED] = "The gate tripped.",
    };

    return sentences[gate];
}
