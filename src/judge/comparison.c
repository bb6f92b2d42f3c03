#include "judge/comparison.h"

#include "judge/generation.h"
#include "judge/words.h"

/* A mean that moved less than this beyond the ratio's interval tells nothing new. */
static const double hidden_change = 1.05;

const char *const im_layer_status_names[] = {"matched", "kernel_changed", "layers_changed", "added",
                                             "removed", "folded",         "unfolded"};
const char *const im_time_basis_names[] = {"latency", "throughput", "mean_latency"};

struct im_change im_change_of(struct im_interval logarithm, enum im_verdict verdict) {
    return (struct im_change){exp(logarithm.estimate), exp(logarithm.low), exp(logarithm.high),
                              verdict};
}

bool im_layer_change_stands_out(const struct im_layer_change *layer) {
    return isnan(layer->baseline_ms) != isnan(layer->candidate_ms) ||
           layer->change.verdict >= IM_VERDICT_FASTER;
}

struct im_comparison *im_comparison_new(const struct im_criteria *criteria, bool of_saved) {
    struct im_arena *arena = im_arena_new();
    struct im_comparison *comparison = im_arena_alloc(arena, sizeof *comparison);

    *comparison = (struct im_comparison){.arena = arena,
                                         .of_saved = of_saved,
                                         .criteria = *criteria,
                                         .results = im_results_new(),
                                         .baseline_rank = IM_UNKNOWN,
                                         .duration_s = NAN};
    comparison->criteria.require = (struct im_strings){0};
    for (size_t i = 0; i < criteria->require.count; i++)
        im_strings_add(&comparison->criteria.require, arena, criteria->require.items[i]);
    return comparison;
}

void im_comparison_free(struct im_comparison *comparison) {
    if (!comparison)
        return;
    g_ptr_array_unref(comparison->results);
    im_arena_free(comparison->arena);
}

struct im_candidate *im_comparison_add(struct im_comparison *comparison, struct im_candidates *list,
                                       const char *label) {
    struct im_candidate *candidate = IM_LIST_ADD(list, comparison->arena);

    *candidate = (struct im_candidate){.change = {NAN, NAN, NAN, IM_VERDICT_NONE},
                                       .label = im_arena_strdup(comparison->arena, label),
                                       .baseline_ms = NAN,
                                       .candidate_ms = NAN,
                                       .rank = IM_UNKNOWN,
                                       .time_needed_s = NAN};
    return candidate;
}

static struct im_change *part_of(struct im_arena *arena, struct im_interval change,
                                 double tolerance) {
    struct im_change part = im_change_of(change, im_verdict_beyond(change, tolerance));

    return isnan(change.estimate) ? NULL : im_arena_copy(arena, &part, sizeof part);
}

static void check_time(struct im_comparison *comparison, const struct im_candidate *candidate,
                       const struct im_time_changes *changes, const char *advice) {
    double limit = comparison->criteria.fail_if_slower;
    const struct im_interval *decider;
    struct im_check check = {candidate->label, "fail_if_slower",
                             .gate = im_time_gate(changes, limit, &decider)};
    struct im_change change = im_change_of(*decider, IM_VERDICT_NONE);
    g_autofree char *found = im_words_change_and_interval(&change);
    const char *where = decider == &changes->mean   ? " in the mean"
                        : decider == &changes->tail ? " in the slowest tenth"
                                                    : "";
    struct im_figure shown =
        im_words_percent(decider == &changes->tail ? fmax(limit, IM_TAIL_TOLERANCE) : limit);

    if (check.gate == IM_GATE_UNDECIDED)
        im_checks_add(&comparison->checks, comparison->arena, check,
                      "A slowdown of more than %s%s is not ruled out: %s. %s", shown.text, where,
                      found, advice);
    else if (check.gate != IM_GATE_NONE)
        im_checks_add(&comparison->checks, comparison->arena, check, "%s by more than %s%s: %s.",
                      check.gate == IM_GATE_TRIPPED ? "Slower" : "Not slower", shown.text, where,
                      found);
}

/* A case with a data set answers for its own figures. Of saved outputs, only the cosine can be held
 * against the baseline's too. */
static struct im_criteria criteria_for_outputs(const struct im_criteria *criteria,
                                               const struct im_repeats *repeats,
                                               struct im_arena *arena) {
    struct im_criteria left = *criteria;

    if (!im_repeats_are_evaluated(repeats))
        return left;
    left.require = (struct im_strings){0};
    for (size_t i = 0; i < criteria->require.count; i++) {
        const struct im_metric *metric = im_criteria_requirement(criteria, i).metric;

        if (!metric->against_baseline || metric == IM_METRIC(cosine))
            im_strings_add(&left.require, arena, criteria->require.items[i]);
    }
    return left;
}

void im_comparison_judge(struct im_comparison *comparison, struct im_candidate *candidate,
                         const struct im_time_changes *changes, const struct im_repeats *repeats,
                         const char *advice) {
    const struct im_criteria *criteria = &comparison->criteria;
    struct im_checks *checks = &comparison->checks;
    struct im_arena *arena = comparison->arena;
    struct im_criteria of_outputs = criteria_for_outputs(criteria, repeats, arena);
    size_t first = checks->count;

    candidate->change =
        im_change_of(changes->typical, im_time_verdict(changes, criteria->tolerance));
    candidate->mean = part_of(arena, changes->mean, criteria->tolerance);
    candidate->tail = part_of(arena, changes->tail, fmax(criteria->tolerance, IM_TAIL_TOLERANCE));
    if (!candidate->error)
        check_time(comparison, candidate, changes, advice);
    if (candidate->outputs && !isnan(candidate->outputs->kl_divergence))
        im_divergence_judge(candidate->outputs, candidate->label, &of_outputs, checks, arena);
    else if (candidate->outputs)
        im_agreement_judge(candidate->outputs, candidate->label, &of_outputs, checks, arena);
    else if (!candidate->error && im_criteria_need_baseline(&of_outputs))
        im_checks_add(checks, arena,
                      (struct im_check){candidate->label, "outputs", .gate = IM_GATE_UNDECIDED},
                      "The outputs were not compared. %s", advice);
    if (im_criteria_have_gate(criteria))
        im_checks_judge(checks, arena, candidate->label, criteria, repeats);
    for (size_t i = first; i < checks->count; i++)
        candidate->gate = MAX(candidate->gate, checks->items[i].gate);
}

void im_comparison_finish(struct im_comparison *comparison) {
    g_autofree char *summary = im_words_summary(comparison);

    comparison->gate = im_checks_outcome(&comparison->checks, &comparison->criteria);
    comparison->summary = im_arena_strdup(comparison->arena, summary);
}

size_t im_comparison_count(const struct im_comparison *comparison, enum im_verdict verdict) {
    size_t count = 0;

    for (size_t i = 0; i < comparison->candidates.count; i++)
        count += comparison->candidates.items[i].change.verdict == verdict;
    return count;
}

bool im_comparison_failed(const struct im_comparison *comparison) {
    for (size_t i = 0; i < comparison->candidates.count; i++) {
        if (comparison->candidates.items[i].error)
            return true;
    }
    return comparison->baseline && comparison->baseline->error;
}

bool im_candidate_hides(const struct im_candidate *candidate, const struct im_change *part) {
    const struct im_change *own = &candidate->change;

    if (!part || part->verdict < IM_VERDICT_FASTER)
        return false;
    return part->verdict == IM_VERDICT_SLOWER
               ? !(own->low > 1) || part->low > own->high * hidden_change
               : !(own->high < 1) || part->high < own->low / hidden_change;
}
