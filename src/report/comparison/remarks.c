#include "report/comparison/remarks.h"

#include "judge/words.h"
#include "report/evaluation/parts.h"

/* Of a single inconclusive candidate, the summary has said it. */
static void add_time_needed(struct im_remarks *remarks, const struct im_comparison *comparison) {
    double least_s = NAN, most_s = NAN;

    for (size_t i = 0; !comparison->of_saved && i < comparison->candidates.count; i++) {
        least_s = fmin(least_s, comparison->candidates.items[i].time_needed_s);
        most_s = fmax(most_s, comparison->candidates.items[i].time_needed_s);
    }
    if (isnan(most_s) || comparison->candidates.count == 1)
        return;
    g_autofree char *rest =
        most_s > least_s ? g_strdup_printf(" for the nearest answer, and %.0f s for all", most_s)
                         : g_strdup("");

    im_remarks_add(
        remarks, "Note", IM_INK_GREY, NULL,
        g_strdup_printf("What is still open needs a --budget of about %.0f s%s.", least_s, rest));
}

static void add_hidden(struct im_remarks *remarks, const struct im_candidate *candidate,
                       const struct im_change *part, const char *title, const char *subject) {
    if (!im_candidate_hides(candidate, part))
        return;
    g_autofree char *change = im_words_change_and_interval(part);

    im_remarks_add(
        remarks, title, IM_INK_YELLOW, candidate->label,
        g_strdup_printf("%s is %s: %s.", subject, im_verdict_names[part->verdict], change));
}

static void append_divergence(GString *text, const struct im_agreement *outputs) {
    if (outputs->status != IM_AGREEMENT_IDENTICAL)
        g_string_append_printf(text, "; KL divergence %.3g, top-1 agreement %.3g%%,",
                               outputs->kl_divergence, outputs->figures.top1_agreement * 100);
    g_string_append_printf(text, " over %jd tokens", (intmax_t)outputs->samples);
}

static void append_output_figures(GString *text, const struct im_agreement *outputs) {
    const struct im_agreement_figures *figures = &outputs->figures;
    bool differs = outputs->status >= IM_AGREEMENT_CLOSE || figures->max_abs_diff > 0;

    if (outputs->samples > 1)
        g_string_append_printf(text, "; %jd of %jd samples agree",
                               (intmax_t)outputs->agreeing_samples, (intmax_t)outputs->samples);
    if (figures->max_abs_diff > 0)
        g_string_append_printf(text, "; largest difference %.3g,", figures->max_abs_diff);
    if (differs && !isnan(figures->cosine))
        g_string_append_printf(text, "%s cosine %.6f",
                               figures->max_abs_diff > 0 ? "" : "; estimated", figures->cosine);
    if (differs && outputs->samples > 1 && outputs->worst_input)
        g_string_append_printf(text, " at worst (%s)", outputs->worst_input);
    if (figures->max_abs_diff > 0 && !isnan(figures->top1_agreement))
        g_string_append_printf(text, ", top-1 agreement %.3g%%", figures->top1_agreement * 100);
    if (differs && !isnan(figures->box_agreement))
        g_string_append_printf(text, ", %.3g%% of the boxes match", figures->box_agreement * 100);
    if (differs && im_agreement_has_kind(outputs, IM_OUTPUT_SIGNAL) && !isnan(figures->sqnr_db))
        g_string_append_printf(text, ", signal-to-noise ratio %.1f dB", figures->sqnr_db);
}

static void append_nan(GString *text, const struct im_agreement_figures *figures) {
    if (figures->baseline_nan >= 0 && MAX(figures->baseline_nan, figures->candidate_nan) > 0)
        g_string_append_printf(text, "; %jd NaN or infinite, against %jd in the baseline",
                               (intmax_t)figures->candidate_nan, (intmax_t)figures->baseline_nan);
}

static void add_outputs(struct im_remarks *remarks, const struct im_candidate *candidate,
                        bool of_saved) {
    static const char *const phrases[] = {[IM_AGREEMENT_NOT_POSSIBLE] = "A check is not possible",
                                          [IM_AGREEMENT_PARTIAL] = "Only some could be checked",
                                          [IM_AGREEMENT_IDENTICAL] = "Identical",
                                          [IM_AGREEMENT_CLOSE] = "Close",
                                          [IM_AGREEMENT_DIFFERENT] = "Different"};
    const struct im_agreement *outputs = candidate->outputs;

    /* Of many saved cases, only a difference is news. */
    if (!outputs || (of_saved && outputs->status != IM_AGREEMENT_DIFFERENT))
        return;
    GString *text = g_string_new(phrases[outputs->status]);
    bool doubtful = outputs->reason || outputs->status == IM_AGREEMENT_DIFFERENT;

    if (outputs->reason)
        g_string_append_printf(text, ": %s", outputs->reason);
    if (isnan(outputs->kl_divergence))
        append_output_figures(text, outputs);
    else
        append_divergence(text, outputs);
    append_nan(text, &outputs->figures);
    im_remarks_add(remarks, "Outputs", doubtful ? IM_INK_YELLOW : IM_INK_GREY, candidate->label,
                   g_string_free(g_string_append_c(text, '.'), FALSE));
    if (outputs->status >= IM_AGREEMENT_CLOSE)
        im_remarks_add(remarks, "Compared", IM_INK_GREY, NULL, im_agreement_kinds_text(outputs));
}

static void add_result(struct im_remarks *remarks, const struct im_result *result,
                       const char *label) {
    if (!result)
        return;
    /* The first warning then says so, in words that are meant for a result alone. */
    size_t skipped = result->contended && result->warnings.count ? 1 : 0;

    if (result->contended)
        im_remarks_add(
            remarks, "Note", IM_INK_GREY, label,
            g_strdup("Other work was running. The turns allow for that in the ratio, but the times "
                     "themselves may be too long."));
    im_remarks_add_warnings(
        remarks,
        &(struct im_warnings){skipped ? result->warnings.items + 1 : result->warnings.items,
                              result->warnings.count - skipped},
        label);
    if (result->preprocessing)
        im_remarks_add(remarks, "Preprocessing", IM_INK_GREY, label,
                       g_strconcat(result->preprocessing, ".", NULL));
    for (size_t i = 0; i < result->notes.count; i++)
        im_remarks_add(remarks, "Note", IM_INK_GREY, label, g_strdup(result->notes.items[i]));
}

static void add_unmatched(struct im_remarks *remarks, const struct im_candidates *cases,
                          const char *title) {
    for (size_t i = 0; i < cases->count; i++) {
        struct im_remark remark = {
            title, IM_INK_YELLOW,
            g_strconcat(cases->items[i].label, cases->items[i].error ? " (failed)" : NULL, NULL),
            .count = 1};

        g_ptr_array_add(remarks->list, g_memdup2(&remark, sizeof remark));
    }
}

GPtrArray *im_comparison_remarks(const struct im_comparison *comparison) {
    struct im_remarks remarks = im_remarks_start();
    const struct im_result *baseline = comparison->baseline;
    size_t all = comparison->candidates.count + comparison->missing.count + (baseline != NULL);

    im_remarks_add(&remarks, "Failed", IM_INK_RED, comparison->baseline_label,
                   g_strdup(baseline ? baseline->error : NULL));
    add_result(&remarks, baseline, comparison->baseline_label);
    for (size_t i = 0; i < comparison->candidates.count; i++) {
        const struct im_candidate *candidate = &comparison->candidates.items[i];

        im_remarks_add(&remarks, "Failed", IM_INK_RED, candidate->label,
                       g_strdup(candidate->error));
        add_hidden(&remarks, candidate, candidate->mean, "Mean", "The mean of all inferences");
        add_hidden(&remarks, candidate, candidate->tail, "Tail",
                   "The slowest tenth of the inferences");
        add_outputs(&remarks, candidate, comparison->of_saved);
        im_remarks_add_warnings(&remarks, &candidate->warnings, candidate->label);
        add_result(&remarks, candidate->result, candidate->label);
    }
    im_remarks_add_checks(&remarks, &comparison->checks, &comparison->criteria);
    add_unmatched(&remarks, &comparison->missing, "Missing");
    add_unmatched(&remarks, &comparison->added, "New");
    add_time_needed(&remarks, comparison);
    im_remarks_add_warnings(&remarks, &comparison->warnings, NULL);
    return im_remarks_finish(&remarks, all);
}
