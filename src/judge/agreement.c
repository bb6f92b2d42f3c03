#include "judge/agreement.h"

/* Rounding in float16 or bfloat16 stays within these; a wrong result seldom does. */
static const double least_cosine = 0.99, most_error = 0.1, least_share = 0.9;

enum { MANY_SAMPLES = 20 };

const char *const im_output_kind_names[] = {
    NULL, "values", "scores", "classes", "embedding", "first-token", "signal", "boxes", NULL};
const char *const im_agreement_status_names[] = {"not_possible", "partial", "identical", "close",
                                                 "different"};

/* clang-format off */
#define IM_MAPPED struct im_agreement_figures
static const struct im_mapping sample_mapping = {IM_MAPPING(
    {IM_FIELD(NUMBER, max_abs_diff)},
    {IM_FIELD(NUMBER, cosine)},
    {IM_FIELD(NUMBER, sqnr_db)},
    {IM_FIELD(NUMBER, top1_agreement)},
    {IM_FIELD(NUMBER, top5_agreement)},
    {IM_FIELD(NUMBER, box_agreement)},
    {IM_FIELD(COUNT, baseline_nan)},
    {IM_FIELD(COUNT, candidate_nan)})};
static const struct im_mapping figures_mapping = {.then = &sample_mapping, IM_MAPPING(
    {IM_FIELD(NUMBER, mean_max_abs_diff)},
    {IM_FIELD(NUMBER, mean_cosine)},
    {IM_FIELD(NUMBER, mean_sqnr_db)},
    {IM_FIELD(NUMBER, worst_box_agreement)})};
#undef IM_MAPPED

#define IM_MAPPED struct im_input_agreement
static const struct im_mapping input_mapping = {.then = &sample_mapping, IM_MAPPING(
    {IM_FIELD(TEXT, input)})};
#undef IM_MAPPED

#define IM_MAPPED struct im_tensor_agreement
static const struct im_mapping tensor_mapping = {.then = &figures_mapping, IM_MAPPING(
    {IM_FIELD(TEXT, name)},
    {IM_FIELD(TEXT, candidate_name)},
    {IM_FIELD(WORD, kind), .words = im_output_kind_names, .word_count = IM_OUTPUT_BOXES + 1},
    {IM_FIELD(TEXT, reason)})};
#undef IM_MAPPED

#define IM_MAPPED struct im_agreement
const struct im_mapping im_agreement_mapping = {.then = &figures_mapping, IM_MAPPING(
    {IM_FIELD(WORD, status), IM_WORDS(im_agreement_status_names)},
    {IM_FIELD(TEXT, reason)},
    {IM_FIELD(WORD, gate), IM_WORDS(im_gate_names)},
    {IM_FIELD(COUNT, samples)},
    {IM_FIELD(COUNT, agreeing_samples)},
    {IM_FIELD(NUMBER, kl_divergence), .optional = true},
    {IM_FIELD(TEXT, worst_input)},
    {IM_FIELD(LIST, worst_inputs), .inner = &input_mapping},
    {IM_FIELD(FLAG, masked)},
    {IM_FIELD(LIST, tensors), .inner = &tensor_mapping})};
/* clang-format on */

struct im_agreement *im_agreement_new(struct im_arena *arena) {
    struct im_agreement *agreement = im_arena_alloc(arena, sizeof *agreement);

    im_mapping_read(&im_agreement_mapping, NULL, agreement, arena);
    return agreement;
}

struct im_agreement_figures im_agreement_figures_unknown(void) {
    return (struct im_agreement_figures){NAN, NAN, NAN, NAN, NAN,        NAN,
                                         NAN, NAN, NAN, NAN, IM_UNKNOWN, IM_UNKNOWN};
}

bool im_agreement_has_kind(const struct im_agreement *agreement, enum im_output_kind kind) {
    for (size_t i = 0; i < agreement->tensors.count; i++) {
        if (agreement->tensors.items[i].kind == kind)
            return true;
    }
    return false;
}

double im_sqnr_db(double signal, double noise) {
    double ratio_db = noise == 0 ? INFINITY : 10 * log10(signal / noise);

    return CLAMP(ratio_db, -IM_HIGHEST_SQNR_DB, IM_HIGHEST_SQNR_DB);
}

void im_agreement_copy_figures(const struct im_agreement *agreement, struct im_figures *to) {
    const struct im_agreement_figures *from = &agreement->figures;

    to->max_abs_diff = from->max_abs_diff;
    to->kl_divergence = agreement->kl_divergence;
    to->cosine = from->cosine;
    to->mean_cosine = from->mean_cosine;
    to->sqnr_db = from->sqnr_db;
    to->mean_sqnr_db = from->mean_sqnr_db;
    to->top1_agreement = from->top1_agreement;
    to->top5_agreement = from->top5_agreement;
    to->box_agreement = from->box_agreement;
}

/* The lowest that the user asks of a figure, or NaN. */
static double limit_on(const struct im_criteria *criteria, const struct im_metric *metric) {
    double limit = NAN;

    for (size_t i = 0; i < criteria->require.count; i++) {
        struct im_requirement requirement = im_criteria_requirement(criteria, i);

        if (requirement.metric == metric && requirement.at_least)
            limit = fmin(limit, requirement.limit);
    }
    return limit;
}

/* Among many samples some are always far off, and for a classifier the user has said what counts.
 */
static bool goes_by_classes(const struct im_agreement *agreement,
                            const struct im_criteria *criteria) {
    for (size_t i = 0; i < agreement->tensors.count; i++) {
        enum im_output_kind kind = agreement->tensors.items[i].kind;

        if (kind != IM_OUTPUT_SCORES && kind != IM_OUTPUT_CLASSES)
            return false;
    }
    return agreement->samples >= MANY_SAMPLES && !isnan(agreement->figures.top1_agreement) &&
           !isnan(limit_on(criteria, IM_METRIC(top1_agreement)));
}

static bool values_differ(const struct im_agreement *agreement,
                          const struct im_criteria *criteria) {
    const struct im_agreement_figures *figures = &agreement->figures;
    double cosine = limit_on(criteria, IM_METRIC(cosine));
    double mean_cosine = limit_on(criteria, IM_METRIC(mean_cosine));
    double sqnr_db = limit_on(criteria, IM_METRIC(sqnr_db));
    double mean_sqnr_db = limit_on(criteria, IM_METRIC(mean_sqnr_db));
    bool far = agreement->error > most_error || figures->cosine < least_cosine;

    if (far && !isnan(fmin(sqnr_db, mean_sqnr_db)) && !isnan(figures->sqnr_db))
        return figures->sqnr_db < sqnr_db || figures->mean_sqnr_db < mean_sqnr_db;
    /* A lower cosine implies a larger error, but is no excuse for another scale. */
    if (far && (!isnan(cosine) || !isnan(mean_cosine + figures->mean_cosine)))
        return figures->cosine < fmin(cosine, isnan(cosine) ? NAN : least_cosine) ||
               figures->mean_cosine < mean_cosine ||
               agreement->scale_error > most_error + 1 - fmin(cosine, mean_cosine);
    return far;
}

static bool classes_differ(const struct im_agreement *agreement,
                           const struct im_criteria *criteria) {
    return agreement->figures.top1_agreement <
           fmin(limit_on(criteria, IM_METRIC(top1_agreement)), least_share);
}

static bool boxes_differ(const struct im_agreement *agreement, const struct im_criteria *criteria) {
    return agreement->figures.box_agreement <
           fmin(limit_on(criteria, IM_METRIC(box_agreement)), least_share);
}

bool im_agreement_differs(const struct im_agreement *agreement,
                          const struct im_criteria *criteria) {
    return agreement->nan_differs ||
           (!goes_by_classes(agreement, criteria) && values_differ(agreement, criteria)) ||
           classes_differ(agreement, criteria) || boxes_differ(agreement, criteria);
}

static enum im_agreement_status status_of(const struct im_agreement *agreement,
                                          const struct im_criteria *criteria) {
    const struct im_agreement_figures *figures = &agreement->figures;

    if (im_agreement_differs(agreement, criteria))
        return IM_AGREEMENT_DIFFERENT;
    if (isnan(figures->cosine) && isnan(figures->top1_agreement))
        return IM_AGREEMENT_NOT_POSSIBLE;
    if (agreement->reason)
        return IM_AGREEMENT_PARTIAL;
    return agreement->error > 0 || figures->max_abs_diff > 0 || figures->box_agreement < 1
               ? IM_AGREEMENT_CLOSE
               : IM_AGREEMENT_IDENTICAL;
}

static struct im_interval figure_of(const struct im_agreement *agreement,
                                    const struct im_metric *metric) {
    struct im_figures figures = im_figures_unknown();

    im_agreement_copy_figures(agreement, &figures);
    double value = im_figure_get(&figures, metric);

    return metric == IM_METRIC(cosine) && agreement->estimated
               ? (struct im_interval){value, agreement->cosine_low, agreement->cosine_high}
               : (struct im_interval){value, value, value};
}

/* What an output must be to give the figure. */
static const char *output_for(const struct im_metric *metric) {
    if (metric == IM_METRIC(top1_agreement) || metric == IM_METRIC(top5_agreement))
        return "is rows of scores; --output-kind says what one is";
    if (metric == IM_METRIC(box_agreement))
        return "has any box; see --output-kind and --box-score";
    return metric == IM_METRIC(kl_divergence) ? "is a language model's logits"
                                              : "has finite values";
}

/* Outputs that were at hand and still could not be compared are not the baseline's. Fingerprints
 * that could not may only be too old or too coarse. */
static void check_limits(const struct im_agreement *agreement, const char *label,
                         const struct im_criteria *criteria, struct im_checks *checks,
                         struct im_arena *arena) {
    bool open = agreement->estimated || agreement->open;
    struct im_check check = {label, "outputs", .gate = open ? IM_GATE_UNDECIDED : IM_GATE_TRIPPED};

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
                          criteria->require.items[i], output_for(metric));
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
            classes_differ(agreement, criteria)
                ? "too few have the baseline's best class. --min-top1 says how many must"
            : boxes_differ(agreement, criteria)
                ? "too few boxes match. --require 'box_agreement>=80%' says how many must"
                : "their values are too far from the baseline's. A --min-cosine under 0.99 allows "
                  "more, but no other scale");
}
