#include "compare/findings.h"

#include "compare/phases.h"
#include "evaluate/agreement.h"
#include "judge/conditions.h"

static const double disagreement = 0.05, unequal_waiting = 0.1;
/* A longer budget is no advice that anyone would take. */
static const double longest_advised_s = 3600;

static double time_ms(const struct im_result *result, bool throughput) {
    return throughput ? 1e3 / result->figures.throughput_fps : result->figures.median_ms;
}

/* Rounded up to two digits, as it is only an estimate. */
static double time_needed_s(const struct im_side *side, double spent_s) {
    double seconds = spent_s * im_tally_pairs_needed(&side->tally) / side->tally.typical->len;
    double step = fmax(pow(10, floor(log10(seconds)) - 1), 1);

    return seconds <= longest_advised_s ? ceil(seconds / step) * step : NAN;
}

/* Turns cancel other work that costs both sides alike. One with more threads loses more to it, as
 * each thread that waits holds up the rest. */
static void warn_of_contention(struct im_candidate *candidate, const struct im_result *baseline,
                               struct im_arena *arena) {
    const struct im_result *result = candidate->result;
    int64_t before = im_json_get_count(baseline->effective, "threads");
    int64_t after = im_json_get_count(result->effective, "threads");
    double gap = fabs(result->figures.cpu_wait_share - baseline->figures.cpu_wait_share);
    bool alike = before == after && gap < unequal_waiting &&
                 g_strcmp0(baseline->runtime.name, result->runtime.name) == 0 &&
                 candidate->basis != IM_BY_THROUGHPUT;

    if ((baseline->contended || result->contended) && !alike)
        im_warnings_add(&candidate->warnings, arena, "contention_differs",
                        "Other work may have changed the ratio itself: this side waited for a core "
                        "%.0f%% of the time and the baseline %.0f%%%s. Compare again on a quiet "
                        "machine.",
                        result->figures.cpu_wait_share * 100,
                        baseline->figures.cpu_wait_share * 100,
                        before != after ? ", with different thread counts" : "");
}

static void warn(struct im_candidate *candidate, const struct im_result *baseline,
                 struct im_arena *arena) {
    const struct im_result *result = candidate->result;
    double overall = candidate->candidate_ms / candidate->baseline_ms;

    /* The table shows both, and they must not contradict each other without a word. */
    if (overall > candidate->change.high * exp(disagreement) ||
        overall < candidate->change.low / exp(disagreement))
        im_warnings_add(&candidate->warnings, arena, "figures_disagree",
                        "The figures over all inferences disagree with the ratio, which goes by "
                        "the least disturbed ones. Either the machine was busy, or only some "
                        "inferences changed.");
    warn_of_contention(candidate, baseline, arena);
    im_conditions_check_settings(baseline, result, &candidate->warnings, arena);
    if (candidate->basis != IM_BY_THROUGHPUT && result->batch != baseline->batch)
        im_warnings_add(&candidate->warnings, arena, "batch_differs",
                        "The batch is %jd; the baseline's is %jd. Times are per inference: add "
                        "--api async to compare them per item.",
                        (intmax_t)result->batch, (intmax_t)baseline->batch);
}

static void check_outputs(struct im_comparison *comparison, struct im_candidate *candidate,
                          const struct im_side *side, const struct im_side *baseline) {
    struct im_figures *figures = &side->result->figures;

    candidate->outputs = side->agreement;
    im_agreement_copy_figures(candidate->outputs, figures);
    if (!isnan(figures->max_abs_diff) && !baseline->subject->generation)
        im_agreement_warn_of_inputs(baseline->subject, &comparison->warnings, comparison->arena);
}

static void add_candidate(struct im_comparison *comparison, const struct im_side *side,
                          const struct im_side *baseline) {
    struct im_candidate *candidate =
        im_comparison_add(comparison, &comparison->candidates, side->variant->label);
    struct im_time_changes changes = im_tally_final_changes(&side->tally);
    bool throughput = side->tally.throughput;
    struct im_repeats repeats = {0};

    if (side->result->error)
        changes.typical = changes.mean = changes.tail = (struct im_interval){NAN, NAN, NAN};
    candidate->result = side->result;
    candidate->error = side->result->error;
    candidate->basis = throughput ? IM_BY_THROUGHPUT : IM_BY_LATENCY;
    candidate->baseline_ms = time_ms(baseline->result, throughput);
    candidate->candidate_ms = time_ms(side->result, throughput);
    candidate->pairs = side->tally.typical->len;
    candidate->layers = side->layers;
    if (!isnan(changes.typical.estimate))
        check_outputs(comparison, candidate, side, baseline);
    if (!isnan(changes.typical.estimate) && !im_tally_decides(&side->tally, &changes))
        candidate->time_needed_s = time_needed_s(side, comparison->duration_s);
    g_autofree char *advice =
        isnan(candidate->time_needed_s)
            ? g_strdup("A longer --budget or a quieter machine may decide it.")
            : g_strdup_printf("A --budget of about %.0f s would decide it.",
                              candidate->time_needed_s);

    im_repeats_add(&repeats, side->result, comparison->arena);
    im_comparison_judge(comparison, candidate, &changes, &repeats, advice);
    im_phases_judge(comparison, candidate, side, advice);
    if (candidate->change.verdict != IM_VERDICT_NONE)
        warn(candidate, baseline->result, comparison->arena);
}

/* What places a side. One that loses in its mean is placed by that. */
static struct im_change standing(const struct im_candidate *candidate) {
    struct im_change change = candidate->change;

    if (im_candidate_hides(candidate, candidate->mean) &&
        candidate->mean->verdict == IM_VERDICT_SLOWER)
        return *candidate->mean;
    if (change.verdict == IM_VERDICT_SAME) {
        change.low = fmin(change.low, 1);
        change.high = fmax(change.high, 1);
    }
    return change;
}

/* All the intervals hold together, so an order between those that do not overlap holds too. */
static int64_t rank_of(const struct im_comparison *comparison, double low) {
    int64_t rank = 1 + (low > 1);

    for (size_t i = 0; i < comparison->candidates.count; i++)
        rank += standing(&comparison->candidates.items[i]).high < low;
    return rank;
}

void im_findings(struct im_comparison *comparison, struct im_side *sides, size_t count) {
    comparison->baseline = sides->result;
    comparison->baseline_label = im_arena_strdup(comparison->arena, sides->variant->label);
    for (size_t i = 1; i < count; i++)
        add_candidate(comparison, &sides[i], sides);
    for (size_t i = 0; i < comparison->candidates.count; i++) {
        struct im_candidate *candidate = &comparison->candidates.items[i];

        if (candidate->change.verdict == IM_VERDICT_NONE)
            continue;
        candidate->rank = rank_of(comparison, standing(candidate).low);
        comparison->baseline_rank = rank_of(comparison, 1);
    }
    if (sides->result->error && im_criteria_have_gate(&comparison->criteria))
        im_checks_add(&comparison->checks, comparison->arena,
                      (struct im_check){sides->variant->label, "failed", .gate = IM_GATE_FAILED},
                      "The baseline failed, so no gate can pass.");
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(comparison->results, g_steal_pointer(&sides[i].result));
    im_comparison_finish(comparison);
}
