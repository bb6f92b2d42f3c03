#include "judge/agreement.h"

/* Rounding in float16 or bfloat16 stays within these; a wrong result seldom does. */
static const double least_cosine = 0.99, most_error = 0.1, least_top1 = 0.9;

static const char *const status_names[] = {"not_possible", "partial", "identical", "close",
                                           "different"};

/* clang-format off */
#define IM_MAPPED struct im_agreement_figures
static const struct im_mapping figures_mapping = {IM_MAPPING(
    {IM_FIELD(NUMBER, max_abs_diff)},
    {IM_FIELD(NUMBER, cosine)},
    {IM_FIELD(NUMBER, top1_agreement)},
    {IM_FIELD(COUNT, baseline_nan)},
    {IM_FIELD(COUNT, candidate_nan)})};
#undef IM_MAPPED

#define IM_MAPPED struct im_tensor_agreement
static const struct im_mapping tensor_mapping = {.then = &figures_mapping, IM_MAPPING(
    {IM_FIELD(TEXT, name)},
    {IM_FIELD(TEXT, candidate_name)},
    {IM_FIELD(TEXT, reason)})};
#undef IM_MAPPED

#define IM_MAPPED struct im_agreement
const struct im_mapping im_agreement_mapping = {.then = &figures_mapping, IM_MAPPING(
    {IM_FIELD(WORD, status), IM_WORDS(status_names)},
    {IM_FIELD(TEXT, reason)},
    {IM_FIELD(WORD, gate), IM_WORDS(im_gate_names)},
    {IM_FIELD(COUNT, samples)},
    {IM_FIELD(COUNT, agreeing_samples)},
    {IM_FIELD(NUMBER, mean_cosine)},
    {IM_FIELD(NUMBER, kl_divergence), .optional = true},
    {IM_FIELD(TEXT, worst_input)},
    {IM_FIELD(LIST, tensors), .inner = &tensor_mapping})};
/* clang-format on */

struct im_agreement *im_agreement_new(struct im_arena *arena) {
    struct im_agreement *agreement = im_arena_alloc(arena, sizeof *agreement);

    im_mapping_read(&im_agreement_mapping, NULL, agreement, arena);
    return agreement;
}

struct im_agreement_figures im_agreement_figures_unknown(void) {
    return (struct im_agreement_figures){NAN, NAN, NAN, IM_UNKNOWN, IM_UNKNOWN};
}

static double lowest_limit(const struct im_criteria *criteria, const struct im_metric *metric,
                           double ours) {
    for (size_t i = 0; i < criteria->require.count; i++) {
        struct im_requirement requirement = im_criteria_requirement(criteria, i);

        if (requirement.metric == metric && requirement.at_least)
            ours = fmin(ours, requirement.limit);
    }
    return ours;
}

bool im_agreement_differs(const struct im_agreement *agreement,
                          const struct im_criteria *criteria) {
    double cosine = lowest_limit(criteria, IM_METRIC(cosine), least_cosine);
    /* A lower cosine implies a larger error, but is no excuse for another scale. */
    bool too_far = cosine < least_cosine ? agreement->scale_error > most_error + (1 - cosine)
                                         : agreement->error > most_error;

    return agreement->nan_differs || too_far || agreement->figures.cosine < cosine ||
           agreement->figures.top1_agreement <
               lowest_limit(criteria, IM_METRIC(top1_agreement), least_top1);
}

static enum im_agreement_status status_of(const struct im_agreement *agreement,
                                          const struct im_criteria *criteria) {
    if (im_agreement_differs(agreement, criteria))
        return IM_AGREEMENT_DIFFERENT;
    if (isnan(agreement->figures.cosine))
        return IM_AGREEMENT_NOT_POSSIBLE;
    if (agreement->reason)
        return IM_AGREEMENT_PARTIAL;
    return agreement->error == 0 ? IM_AGREEMENT_IDENTICAL : IM_AGREEMENT_CLOSE;
}

static struct im_interval figure_of(const struct im_agreement *agreement,
                                    const struct im_metric *metric) {
    const struct im_agreement_figures *figures = &agreement->figures;
    double value = metric == IM_METRIC(cosine)          ? figures->cosine
                   : metric == IM_METRIC(kl_divergence) ? agreement->kl_divergence
                   : metric == IM_METRIC(max_abs_diff)  ? figures->max_abs_diff
                                                        : figures->top1_agreement;

    return metric == IM_METRIC(cosine) && agreement->estimated
               ? (struct im_interval){value, agreement->cosine_low, agreement->cosine_high}
               : (struct im_interval){value, value, value};
}

/* Outputs that were at hand and still could not be compared are not the baseline's. Fingerprints
 * that could not may only be too old or too coarse. */
static void check_limits(const struct im_agreement *agreement, const char *label,
                         const struct im_criteria *criteria, struct im_checks *checks,
                         struct im_arena *arena) {
    struct im_check check = {label, "outputs",
                             .gate = agreement->estimated ? IM_GATE_UNDECIDED : IM_GATE_TRIPPED};

    if (agreement->reason)
        im_checks_add(checks, arena, check, "The outputs could not all be checked: %s.",
                      agreement->reason);
    for (size_t i = 0; i < criteria->require.count; i++) {
        const struct im_metric *metric = im_criteria_requirement(criteria, i).metric;
        struct im_interval figure = figure_of(agreement, metric);

        if (!metric->against_baseline || (agreement->reason && isnan(figure.estimate)))
            continue;
        if (isnan(figure.estimate) && !agreement->estimated)
            im_checks_add(checks, arena, check, "%s finds no output that %s.",
                          criteria->require.items[i],
                          metric == IM_METRIC(top1_agreement)  ? "is rows of scores"
                          : metric == IM_METRIC(kl_divergence) ? "is a language model's logits"
                                                               : "is finite");
        else
            im_checks_require(checks, arena, label, criteria, i, figure,
                              "'infermeter compare' checks the outputs in full.");
    }
}

void im_agreement_judge(struct im_agreement *agreement, const char *label,
                        const struct im_criteria *criteria, struct im_checks *checks,
                        struct im_arena *arena) {
    struct im_check tripped = {label, "outputs", .gate = IM_GATE_TRIPPED};
    bool limited = im_criteria_need_baseline(criteria);
    size_t first = checks->count;

    agreement->status = status_of(agreement, criteria);
    if (agreement->nan_differs && im_criteria_have_gate(criteria))
        im_checks_add(checks, arena, tripped,
                      "The outputs have NaN or infinity on one side only: %jd values, against %jd "
                      "in the baseline.",
                      (intmax_t)agreement->figures.candidate_nan,
                      (intmax_t)agreement->figures.baseline_nan);
    else if (limited)
        check_limits(agreement, label, criteria, checks, arena);
    for (size_t i = first; i < checks->count; i++)
        agreement->gate = MAX(agreement->gate, checks->items[i].gate);
    if (agreement->gate == IM_GATE_PASSED && agreement->status == IM_AGREEMENT_DIFFERENT)
        agreement->gate = im_checks_add(
            checks, arena, tripped, "The outputs are different, although within the limit: %s.",
            agreement->figures.top1_agreement <
                    lowest_limit(criteria, IM_METRIC(top1_agreement), least_top1)
                ? "too few have the baseline's best class. --min-top1 says how many must"
                : "their values are too far from the baseline's. A --min-cosine under 0.99 allows "
                  "more, but no other scale");
}
