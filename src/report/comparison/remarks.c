#include "report/comparison/remarks.h"

#include "judge/words.h"

struct remarks {
    const struct im_comparison *comparison;
    GPtrArray *list;
    GHashTable *by_text;
};

static void free_remark(void *remark) {
    g_free(((struct im_remark *)remark)->text);
    g_free(remark);
}

/* Takes `text`. The same words on several cases are said once. */
static void add(struct remarks *remarks, const char *title, enum im_ink ink, const char *label,
                char *text) {
    struct im_remark *remark = text ? g_hash_table_lookup(remarks->by_text, text) : NULL;

    if (remark) {
        remark->count += g_strcmp0(remark->last_label, label) != 0;
        remark->last_label = label;
        g_free(text);
    } else if (text) {
        remark = g_new(struct im_remark, 1);
        *remark = (struct im_remark){title, ink, text, label, label, 1};
        g_hash_table_insert(remarks->by_text, text, remark);
        g_ptr_array_add(remarks->list, remark);
    }
}

static void add_checks(struct remarks *remarks) {
    static const char *const titles[] = {[IM_GATE_UNDECIDED] = "Undecided",
                                         [IM_GATE_FAILED] = "Not checked",
                                         [IM_GATE_TRIPPED] = "Regression"};
    const struct im_comparison *comparison = remarks->comparison;

    for (size_t i = 0; i < comparison->checks.count; i++) {
        const struct im_check *check = &comparison->checks.items[i];
        bool allowed = im_check_outcome(check, &comparison->criteria) != check->gate;

        if (check->gate > IM_GATE_PASSED)
            add(remarks, titles[check->gate], allowed ? IM_INK_YELLOW : IM_INK_RED, check->label,
                g_strdup(check->message));
    }
}

/* Of a single inconclusive candidate, the summary has said it. */
static void add_time_needed(struct remarks *remarks) {
    const struct im_comparison *comparison = remarks->comparison;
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

    add(remarks, "Note", IM_INK_GREY, NULL,
        g_strdup_printf("What is still open needs a --budget of about %.0f s%s.", least_s, rest));
}

static void add_hidden(struct remarks *remarks, const struct im_candidate *candidate,
                       const struct im_change *part, const char *title, const char *subject) {
    if (!im_candidate_hides(candidate, part))
        return;
    g_autofree char *change = im_words_change_and_interval(part);

    add(remarks, title, IM_INK_YELLOW, candidate->label,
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
        g_string_append_printf(text, "; %jd of %jd inputs agree",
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
}

static void append_nan(GString *text, const struct im_agreement_figures *figures) {
    if (figures->baseline_nan >= 0 && MAX(figures->baseline_nan, figures->candidate_nan) > 0)
        g_string_append_printf(text, "; %jd NaN or infinite, against %jd in the baseline",
                               (intmax_t)figures->candidate_nan, (intmax_t)figures->baseline_nan);
}

static void add_outputs(struct remarks *remarks, const struct im_candidate *candidate) {
    static const char *const phrases[] = {[IM_AGREEMENT_NOT_POSSIBLE] = "A check is not possible",
                                          [IM_AGREEMENT_PARTIAL] = "Only some could be checked",
                                          [IM_AGREEMENT_IDENTICAL] = "Identical",
                                          [IM_AGREEMENT_CLOSE] = "Close",
                                          [IM_AGREEMENT_DIFFERENT] = "Different"};
    const struct im_agreement *outputs = candidate->outputs;

    /* Of many saved cases, only a difference is news. */
    if (!outputs || (remarks->comparison->of_saved && outputs->status != IM_AGREEMENT_DIFFERENT))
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
    add(remarks, "Outputs", doubtful ? IM_INK_YELLOW : IM_INK_GREY, candidate->label,
        g_string_free(g_string_append_c(text, '.'), FALSE));
}

static void add_warnings(struct remarks *remarks, const struct im_warnings *warnings,
                         const char *label) {
    for (size_t i = 0; i < warnings->count; i++)
        add(remarks, label ? "Warning" : "Note", label ? IM_INK_YELLOW : IM_INK_GREY, label,
            g_strdup(warnings->items[i].message));
}

static void add_result(struct remarks *remarks, const struct im_result *result, const char *label) {
    if (!result)
        return;
    /* The first warning then says so, in words that are meant for a result alone. */
    size_t skipped = result->contended && result->warnings.count ? 1 : 0;

    if (result->contended)
        add(remarks, "Note", IM_INK_GREY, label,
            g_strdup("Other work was running. The turns allow for that in the ratio, but the times "
                     "themselves may be too long."));
    add_warnings(
        remarks,
        &(struct im_warnings){skipped ? result->warnings.items + 1 : result->warnings.items,
                              result->warnings.count - skipped},
        label);
    for (size_t i = 0; i < result->notes.count; i++)
        add(remarks, "Note", IM_INK_GREY, label, g_strdup(result->notes.items[i]));
}

static void add_unmatched(struct remarks *remarks, const struct im_candidates *cases,
                          const char *title) {
    for (size_t i = 0; i < cases->count; i++) {
        struct im_remark remark = {
            title, IM_INK_YELLOW,
            g_strconcat(cases->items[i].label, cases->items[i].error ? " (failed)" : NULL, NULL),
            .count = 1};

        g_ptr_array_add(remarks->list, g_memdup2(&remark, sizeof remark));
    }
}

static int gravity(const struct im_remark *remark) {
    if (remark->ink == IM_INK_RED || remark->ink == IM_INK_YELLOW)
        return remark->ink == IM_INK_RED ? 3 : 2;
    return !g_str_equal(remark->title, "Note");
}

static int gravest_first(const void *a, const void *b) {
    return gravity(*(struct im_remark *const *)b) - gravity(*(struct im_remark *const *)a);
}

GPtrArray *im_comparison_remarks(const struct im_comparison *comparison) {
    g_autoptr(GHashTable) by_text = g_hash_table_new(g_str_hash, g_str_equal);
    struct remarks remarks = {comparison, g_ptr_array_new_with_free_func(free_remark), by_text};
    const struct im_result *baseline = comparison->baseline;
    size_t all = comparison->candidates.count + comparison->missing.count + (baseline != NULL);

    add(&remarks, "Error", IM_INK_RED, comparison->baseline_label,
        g_strdup(baseline ? baseline->error : NULL));
    add_result(&remarks, baseline, comparison->baseline_label);
    for (size_t i = 0; i < comparison->candidates.count; i++) {
        const struct im_candidate *candidate = &comparison->candidates.items[i];

        add(&remarks, "Error", IM_INK_RED, candidate->label, g_strdup(candidate->error));
        add_hidden(&remarks, candidate, candidate->mean, "Mean", "The mean of all inferences");
        add_hidden(&remarks, candidate, candidate->tail, "Tail",
                   "The slowest tenth of the inferences");
        add_outputs(&remarks, candidate);
        add_warnings(&remarks, &candidate->warnings, candidate->label);
        add_result(&remarks, candidate->result, candidate->label);
    }
    add_checks(&remarks);
    add_unmatched(&remarks, &comparison->missing, "Missing");
    add_unmatched(&remarks, &comparison->added, "New");
    add_time_needed(&remarks);
    add_warnings(&remarks, &comparison->warnings, NULL);
    for (size_t i = 0; i < remarks.list->len; i++) {
        struct im_remark *remark = remarks.list->pdata[i];

        if (remark->count == all)
            remark->label = NULL;
    }
    g_ptr_array_sort(remarks.list, gravest_first);
    return remarks.list;
}

char *im_remark_heading(const struct im_remark *remark) {
    if (remark->count > 1 && remark->label)
        return g_strdup_printf("%s (%s and %zu more):", remark->title, remark->label,
                               remark->count - 1);
    return remark->label ? g_strdup_printf("%s (%s):", remark->title, remark->label)
                         : g_strconcat(remark->title, ":", NULL);
}
