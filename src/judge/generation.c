#include "judge/generation.h"

#include "judge/words.h"

/* Eight-bit weights stay within this, even in a small model; four-bit ones often do not. */
static const double most_divergence = 0.05;

const struct im_metric *im_phase_metric(enum im_phase phase) {
    return phase == IM_PHASE_PREFILL ? IM_METRIC(ttft_ms) : IM_METRIC(decode_tokens_per_s);
}

const struct im_change *im_candidate_phase(const struct im_candidate *candidate,
                                           enum im_phase phase) {
    return phase == IM_PHASE_PREFILL ? candidate->prefill : candidate->decode;
}

void im_phase_judge(struct im_comparison *comparison, struct im_candidate *candidate,
                    enum im_phase phase, struct im_interval change, const char *advice) {
    const struct im_criteria *criteria = &comparison->criteria;
    struct im_change found = im_change_of(change, im_verdict_of(change, criteria->tolerance));

    if (isnan(change.estimate) || candidate->error)
        return;
    *(phase == IM_PHASE_PREFILL ? &candidate->prefill : &candidate->decode) =
        im_arena_copy(comparison->arena, &found, sizeof found);
    if (isnan(criteria->fail_if_slower))
        return;
    struct im_check check = {candidate->label, "fail_if_slower",
                             .gate = im_gate_at_most(change, log1p(criteria->fail_if_slower))};
    struct im_figure limit = im_words_percent(criteria->fail_if_slower);
    g_autofree char *words = im_words_change_and_interval(&found);

    if (check.gate == IM_GATE_UNDECIDED)
        im_checks_add(&comparison->checks, comparison->arena, check,
                      "A slowdown of more than %s in %s is not ruled out: %s. %s", limit.text,
                      im_phase_names[phase], words, advice);
    else
        im_checks_add(&comparison->checks, comparison->arena, check,
                      "%s by more than %s in %s: %s.",
                      check.gate == IM_GATE_TRIPPED ? "Slower" : "Not slower", limit.text,
                      im_phase_names[phase], words);
    candidate->gate = MAX(candidate->gate, check.gate);
}

double im_divergence_figure(const struct im_agreement *agreement, const struct im_metric *metric) {
    return metric == IM_METRIC(kl_divergence)    ? agreement->kl_divergence
           : metric == IM_METRIC(top1_agreement) ? agreement->figures.top1_agreement
           : metric == IM_METRIC(max_abs_diff)   ? agreement->figures.max_abs_diff
                                                 : NAN;
}

static void check_limits(const struct im_agreement *agreement, const char *label,
                         const struct im_criteria *criteria, struct im_checks *checks,
                         struct im_arena *arena) {
    if (agreement->reason)
        im_checks_add(checks, arena, (struct im_check){label, "outputs", .gate = IM_GATE_UNDECIDED},
                      "The outputs could not all be checked: %s.", agreement->reason);
    for (size_t i = 0; i < criteria->require.count; i++) {
        const struct im_metric *metric = im_criteria_requirement(criteria, i).metric;
        double value = im_divergence_figure(agreement, metric);

        if (metric->against_baseline)
            im_checks_require(checks, arena, label, criteria, i,
                              (struct im_interval){value, value, value},
                              "A language model has kl_divergence, top1_agreement and "
                              "max_abs_diff.");
    }
}

void im_divergence_judge(struct im_agreement *agreement, const char *label,
                         const struct im_criteria *criteria, struct im_checks *checks,
                         struct im_arena *arena) {
    size_t first = checks->count;

    if (agreement->nan_differs && im_criteria_have_gate(criteria))
        im_checks_add(checks, arena, (struct im_check){label, "outputs", .gate = IM_GATE_TRIPPED},
                      "The logits have NaN or infinity on one side only: %jd values, against %jd "
                      "in the baseline.",
                      (intmax_t)agreement->figures.candidate_nan,
                      (intmax_t)agreement->figures.baseline_nan);
    else if (im_criteria_need_baseline(criteria))
        check_limits(agreement, label, criteria, checks, arena);
    for (size_t i = first; i < checks->count; i++)
        agreement->gate = MAX(agreement->gate, checks->items[i].gate);
    /* Limits that the user has set say how much is acceptable. */
    bool differs =
        agreement->gate == IM_GATE_TRIPPED ||
        (agreement->gate != IM_GATE_PASSED && agreement->kl_divergence > most_divergence);

    agreement->status = differs || agreement->nan_differs      ? IM_AGREEMENT_DIFFERENT
                        : agreement->reason                    ? IM_AGREEMENT_PARTIAL
                        : agreement->figures.max_abs_diff == 0 ? IM_AGREEMENT_IDENTICAL
                                                               : IM_AGREEMENT_CLOSE;
}
