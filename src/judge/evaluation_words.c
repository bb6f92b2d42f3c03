/* An evaluation in one sentence. */
#include "judge/evaluation.h"
#include "util/text.h"

const char *im_evaluated_preprocessing(const struct im_evaluated *model) {
    if (model->result->preprocessing || model->result->error)
        return model->result->preprocessing;
    return json_object_get(model->result->requested, "input")
               ? "none: the values are as in the files"
               : "none: the values are generated";
}

/* The figure that the outputs go by, or NULL. */
static char *main_figure(const struct im_agreement *outputs) {
    const struct im_agreement_figures *figures = &outputs->figures;
    bool pooled = im_agreement_has_kind(outputs, IM_OUTPUT_EMBEDDING) ||
                  im_agreement_has_kind(outputs, IM_OUTPUT_FIRST_TOKEN);

    if (!isnan(figures->box_agreement))
        return g_strdup_printf("%.2f%% of the boxes match", figures->box_agreement * 100);
    if (figures->top1_agreement >= 0.9 && !isnan(figures->cosine) &&
        outputs->status == IM_AGREEMENT_DIFFERENT) /* the classes are not why */
        return g_strdup_printf("the top-1 agreement is %.2f%%, and the cosine %.4f at worst",
                               figures->top1_agreement * 100, figures->cosine);
    if (!isnan(figures->top1_agreement))
        return g_strdup_printf("the top-1 agreement is %.2f%%", figures->top1_agreement * 100);
    if (isnan(figures->cosine))
        return NULL;
    if (im_agreement_has_kind(outputs, IM_OUTPUT_SIGNAL))
        return outputs->samples == 1
                   ? g_strdup_printf("the signal-to-noise ratio is %.1f dB", figures->sqnr_db)
                   : g_strdup_printf(
                         "the signal-to-noise ratio is %.1f dB in the mean and %.1f dB at worst",
                         figures->mean_sqnr_db, figures->sqnr_db);
    if (outputs->samples == 1)
        return g_strdup_printf("the %scosine is %.6f", pooled ? "pooled " : "", figures->cosine);
    return g_strdup_printf("the %scosine is %.6f in the mean and %.6f at worst",
                           pooled ? "pooled " : "", figures->mean_cosine, figures->cosine);
}

static void append_outputs(GString *out, const struct im_evaluated *model, const char *reference) {
    static const char *const phrases[] = {[IM_AGREEMENT_NOT_POSSIBLE] = "cannot be compared with",
                                          [IM_AGREEMENT_PARTIAL] = "was partly compared with",
                                          [IM_AGREEMENT_IDENTICAL] = "is identical to",
                                          [IM_AGREEMENT_CLOSE] = "is close to",
                                          [IM_AGREEMENT_DIFFERENT] = "differs from"};
    const struct im_agreement *outputs = model->outputs;
    g_autofree char *figure = main_figure(outputs);

    g_string_append_printf(out, "%s %s %s", model->label, phrases[outputs->status], reference);
    if (outputs->nan_differs)
        g_string_append(out, ": only one of them gives NaN or infinity");
    else if (figure && outputs->status != IM_AGREEMENT_IDENTICAL)
        g_string_append_printf(out, ": %s", figure);
}

static void append_change(GString *out, const struct im_accuracy *accuracy,
                          const struct im_accuracy *reference) {
    const struct im_accuracy_change *change = accuracy->change;

    g_string_append_printf(out, ". Its top-1 accuracy is %.2f%% against %.2f%%",
                           accuracy->top1 * 100, reference->top1 * 100);
    if (change->top1 != 0)
        g_string_append_printf(out, ", a %s that %s", change->top1 < 0 ? "loss" : "gain",
                               change->verdict ? "is real" : "may be chance");
}

static void append_counts(GString *out, const struct im_evaluation *evaluation) {
    static const char *const words[] = {"not comparable", "partly compared", "identical",
                                        "close",          "different",       "failed"};
    size_t counts[G_N_ELEMENTS(words)] = {0}, worse = 0;
    const char *separator = ":";

    for (size_t i = 1; i < evaluation->models.count; i++) {
        const struct im_evaluated *model = &evaluation->models.items[i];

        counts[model->outputs ? model->outputs->status : G_N_ELEMENTS(words) - 1]++;
        worse += model->accuracy && model->accuracy->change->verdict == IM_ACCURACY_WORSE;
    }
    g_string_append_printf(out, "%zu candidates against %s", evaluation->models.count - 1,
                           evaluation->models.items->label);
    for (size_t i = G_N_ELEMENTS(words); i-- > 0;) {
        if (counts[i])
            g_string_append_printf(out, "%s %zu %s", separator, counts[i], words[i]);
        separator = counts[i] ? "," : separator;
    }
    if (evaluation->labels)
        g_string_append_printf(out, "; %zu with a real loss of accuracy", worse);
}

char *im_evaluation_summarize(const struct im_evaluation *evaluation) {
    const struct im_evaluated *reference = evaluation->models.items;
    const struct im_evaluated *last = &reference[evaluation->models.count - 1];
    GString *out =
        g_string_new(evaluation->partial ? "Partial, as it was interrupted. On " : "On ");

    if (evaluation->samples < evaluation->all_samples)
        g_string_append_printf(out, "%s of ", im_format_count((double)evaluation->samples).text);
    g_string_append_printf(out, "%s sample%s, ",
                           im_format_count((double)evaluation->all_samples).text,
                           evaluation->all_samples == 1 ? "" : "s");
    if (evaluation->models.count > 2)
        append_counts(out, evaluation);
    else if (last->outputs)
        append_outputs(out, last, reference->label);
    else if (last->accuracy)
        g_string_append_printf(out, "%s gets %s right: a top-1 accuracy of %.2f%%", last->label,
                               im_format_count((double)last->accuracy->correct).text,
                               last->accuracy->top1 * 100);
    else
        g_string_append_printf(
            out, "%s %s", last->label,
            last->result->error ? "failed" : "ran, with no labels or second model to check it");
    if (evaluation->models.count == 2 && last->accuracy)
        append_change(out, last->accuracy, reference->accuracy);
    return g_string_free(g_string_append_c(out, '.'), FALSE);
}
