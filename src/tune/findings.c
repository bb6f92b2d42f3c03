/* What the search found: each candidate's outcome, the frontier, and how to get the best. */
#include <string.h>

#include "runtimes/setup.h"
#include "tune/search.h"
#include "util/interrupt.h"
#include "util/text.h"

/* By less than these, a candidate is no better than another. */
static const double cosine_margin = 0.0005, divergence_margin = 0.002;

struct row {
    struct im_tuned tuned;
    const struct im_tune_candidate *candidate;
    double order; /* within its outcome */
};

static void copy_precision(const struct im_result *from, struct im_result *to) {
    static const char *const keys[] = {"precision", "float_precision"};

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        json_t *value = json_object_get(from->effective, keys[i]);

        if (value)
            json_object_set(to->effective, keys[i], value);
        else
            json_object_del(to->effective, keys[i]);
    }
}

/* Finding a quantized model's precision takes a load, so a family's first one tells for all. */
static void finish_results(const struct im_search *search) {
    g_autoptr(GHashTable) firsts = g_hash_table_new(g_str_hash, g_str_equal);
    struct im_target *target = search->session.target;

    for (size_t i = 0; i < search->candidates->len; i++) {
        struct im_tune_candidate *candidate = search->candidates->pdata[i];
        struct im_result *result = candidate->side.result;
        const struct im_result *first = g_hash_table_lookup(firsts, candidate->family);

        if (!result || candidate->twin)
            continue;
        im_side_finish(&candidate->side, first ? NULL : target);
        if (first && !result->error)
            copy_precision(first, result);
        else if (!result->error && result->rounds->len)
            g_hash_table_insert(firsts, (char *)candidate->family, result);
        for (const struct im_metric *metric = im_metrics; candidate->outputs && metric->key;
             metric++) {
            if (metric->of_quality)
                im_figure_set(&im_tune_candidate_result(candidate)->figures, metric,
                              im_figure_get(&candidate->quality_figures, metric));
        }
    }
}

static const char *describe_tie(const struct im_tune_candidate *own,
                                const struct im_tune_candidate *best) {
    if (im_tune_candidate_threads(own) > im_tune_candidate_threads(best))
        return "ties, with more threads";
    return own->side.result->figures.peak_rss_bytes >
                   (1 + IM_FIGURE_MARGIN) * best->side.result->figures.peak_rss_bytes
               ? "ties, with more memory"
               : "ties";
}

/* The confirmation knows better than the race how the defaults stand. */
static double gap_of(const struct im_search *search, const struct im_tune_candidate *own,
                     const struct im_tune_candidate *best) {
    const struct im_tuning *tuning = search->tuning;

    return own->index == 0 && tuning->confirmed && !isnan(tuning->cost.ratio)
               ? -log(tuning->cost.ratio)
               : own->score.level.value - best->score.level.value;
}

static void place(const struct im_search *search, struct row *row,
                  const struct im_tune_candidate *best) {
    const struct im_tune_candidate *own = row->candidate;
    struct im_score score = own->score;
    struct im_tuned *tuned = &row->tuned;

    row->order = gap_of(search, own, best);
    score.level.value = best->score.level.value + row->order;
    bool behind = im_score_is_behind(&score, &best->score, &search->timed) ||
                  (own->index == 0 && search->tuning->cost.verdict == IM_VERDICT_FASTER);

    tuned->outcome = IM_TUNED_BEHIND;
    if (own == best) {
        tuned->outcome = IM_TUNED_BEST;
    } else if (own->overtaken) {
        tuned->reason = "lost to the defaults on fresh processes";
    } else if (!behind && im_score_ties(&score, &best->score, &search->timed)) {
        tuned->outcome = IM_TUNED_TIE;
        tuned->reason = describe_tie(own, best);
    } else {
        tuned->reason = im_arena_printf(search->tuning->arena, "%s %.0f%% behind",
                                        behind ? "is" : "seems", 100 * expm1(row->order));
    }
}

static void judge_measured(const struct im_search *search, struct row *row,
                           const struct im_tune_candidate *best) {
    const struct im_tune_candidate *own = row->candidate;
    struct im_arena *arena = search->tuning->arena;
    enum im_gate gate = im_search_gate(search, own);
    /* What was undecided of one that is behind anyway is not why it lost. */
    bool dropped = best && own->needs_processes && own->quality.gate <= IM_GATE_PASSED &&
                   im_score_is_behind(&own->score, &best->score, &search->timed);
    bool unchecked = !own->checked_as && own != best && (!best || gap_of(search, own, best) < 0);

    if (best && !unchecked && (gate <= IM_GATE_PASSED || dropped)) {
        place(search, row, best);
        return;
    }
    const char *limits = own->limits.reason, *quality = own->quality.reason;

    row->tuned.outcome = gate == IM_GATE_TRIPPED ? IM_TUNED_MISSED : IM_TUNED_UNDECIDED;
    row->tuned.reason = limits && quality ? im_arena_printf(arena, "%s, and %s", limits, quality)
                        : limits          ? limits
                        : quality         ? quality
                                          : "has outputs that were not checked";
    row->order = best ? own->score.level.value : own->limits.distance + own->quality.distance;
}

static void judge_untried(const struct im_search *search, struct row *row) {
    const struct im_tune_candidate *own = row->candidate, *twin = own->twin;
    struct im_arena *arena = search->tuning->arena;
    const char *excuse = twin ? NULL : im_search_excuse(search, own);

    while (twin && twin->twin)
        twin = twin->twin;
    row->tuned.outcome = twin ? IM_TUNED_SAME : IM_TUNED_UNTRIED;
    row->tuned.spared = excuse != NULL;
    if (twin)
        row->tuned.reason = im_arena_printf(arena, "has the settings of %s", twin->variant.label);
    else if (excuse)
        row->tuned.reason =
            im_arena_printf(arena, "was not tried: without %s, %s", own->refinement, excuse);
    else
        row->tuned.reason = im_interrupted() ? "was not tried before the interruption"
                                             : "was not tried within the budget";
}

static const char *command_of(const struct im_tune_candidate *candidate, struct im_arena *arena) {
    const struct im_case *subject = candidate->side.subject;
    g_autoptr(im_result) named =
        im_case_failed_result(subject ? subject->model : candidate->variant.model,
                              candidate->variant.settings, &(struct im_error){0});

    return im_arena_strdup(arena, named->command);
}

static struct row row_of(const struct im_search *search, const struct im_tune_candidate *own,
                         const struct im_tune_candidate *best) {
    const struct im_tuning *tuning = search->tuning;
    struct im_result *raced = own->side.result, *result = im_tune_candidate_result(own);
    struct row row = {{own->variant.label, command_of(own, tuning->arena), .figure = NAN},
                      own,
                      .order = (double)own->index};

    if (own->twin || !raced || (!raced->error && own->score.processes == 0)) {
        judge_untried(search, &row);
        return row;
    }
    row.tuned.result = raced->error ? raced : result;
    row.tuned.race_result = row.tuned.result == raced ? NULL : raced;
    row.tuned.outputs = own->outputs;
    if (row.tuned.result->error) {
        const char *error = row.tuned.result->error;

        row.tuned.outcome = IM_TUNED_FAILED;
        row.tuned.reason =
            im_arena_printf(tuning->arena, "failed: %.*s", (int)strcspn(error, "\n"), error);
        return row;
    }
    judge_measured(search, &row, best);
    row.tuned.figure = im_figure_get(&result->figures, tuning->metric);
    if (best && tuning->metric->timed)
        row.tuned.figure = im_figure_get(&im_tune_candidate_result(best)->figures, tuning->metric) *
                           exp(gap_of(search, own, best) *
                               (tuning->metric->better == IM_HIGHER_IS_BETTER ? -1 : 1));
    return row;
}

static int in_order_of_table(const void *left, const void *right) {
    const struct row *a = left, *b = right;

    if (a->tuned.outcome != b->tuned.outcome)
        return (int)a->tuned.outcome - (int)b->tuned.outcome;
    return (a->order > b->order) - (a->order < b->order);
}

static const struct im_metric *choose_quality(const struct im_tuning *tuning) {
    const struct im_metric *const telling[] = {IM_METRIC(top1), IM_METRIC(kl_divergence),
                                               IM_METRIC(box_agreement), IM_METRIC(cosine),
                                               IM_METRIC(top1_agreement)};

    for (size_t i = 0; i < G_N_ELEMENTS(telling); i++) {
        for (size_t j = 0; j < tuning->candidates.count; j++) {
            const struct im_result *result = tuning->candidates.items[j].result;

            if (result && !isnan(im_figure_get(&result->figures, telling[i])))
                return telling[i];
        }
    }
    return NULL;
}

/* Whether it has anything over one that is at least as good by the goal. */
static bool adds_to(const struct im_tuning *tuning, const struct im_figures *own,
                    const struct im_figures *better) {
    const struct im_metric *quality = tuning->quality;
    const struct im_metric *other = im_tuning_second_metric(tuning);
    double gain = quality ? im_figure_get(own, quality) - im_figure_get(better, quality) : 0;

    if (quality == IM_METRIC(kl_divergence)
            ? -gain > divergence_margin
            : gain > (quality == IM_METRIC(cosine) ? cosine_margin : 0))
        return true;
    return im_figure_get(own, other) * (1 + IM_FIGURE_MARGIN) < im_figure_get(better, other);
}

static void find_frontier(struct im_tuning *tuning, const struct im_search *search,
                          const struct row *rows) {
    struct im_tuned *all = tuning->candidates.items;

    for (size_t i = 0; tuning->best && i < tuning->candidates.count; i++) {
        all[i].on_frontier = i == 0 || (all[i].outcome <= IM_TUNED_BEHIND &&
                                        im_search_qualifies(search, rows[i].candidate));
        for (size_t j = 0; all[i].on_frontier && j < i; j++)
            all[i].on_frontier = !all[j].on_frontier ||
                                 adds_to(tuning, &all[i].result->figures, &all[j].result->figures);
    }
}

static void write_setup(struct im_tuning *tuning, const struct im_tune_candidate *best) {
    const struct im_case *subject = best->side.subject;
    struct im_setup setup = {.path = g_file_test(subject->model, G_FILE_TEST_IS_REGULAR)
                                         ? subject->model
                                         : subject->path,
                             .settings = subject->settings,
                             .result = im_tune_candidate_result(best),
                             .properties = &subject->properties,
                             .dims = &subject->inputs->dims};

    for (size_t i = 0; i < subject->inputs->count; i++) {
        const struct im_input *input = &subject->inputs->items[i];

        if (input->reshaped)
            *IM_LIST_ADD(&setup.reshaped, tuning->arena) =
                (struct im_tensor_info){.name = input->tensor->name, .shape = input->common_shape};
    }
    g_autofree char *python = im_setup_code(&setup, IM_LANGUAGE_PYTHON);
    g_autofree char *cpp = im_setup_code(&setup, IM_LANGUAGE_CPP);

    tuning->python = im_arena_strdup(tuning->arena, python);
    tuning->cpp = im_arena_strdup(tuning->arena, cpp);
}

/* A candidate that the budget left out might have qualified. */
static enum im_gate gate_of(const struct im_tuning *tuning) {
    if (tuning->best)
        return !tuning->confirmed               ? IM_GATE_UNDECIDED
               : tuning->criteria.require.count ? IM_GATE_PASSED
                                                : IM_GATE_NONE;
    if (im_tuning_count(tuning, IM_TUNED_UNDECIDED) || im_tuning_count(tuning, IM_TUNED_UNTRIED))
        return IM_GATE_UNDECIDED;
    return im_tuning_count(tuning, IM_TUNED_MISSED) ? IM_GATE_TRIPPED : IM_GATE_FAILED;
}

static bool has_better_that_differs(const struct im_search *search,
                                    const struct im_tune_candidate *first) {
    for (size_t i = 0; i < search->candidates->len; i++) {
        const struct im_tune_candidate *other = search->candidates->pdata[i];

        if (other->outputs && other->quality.gate == IM_GATE_TRIPPED && !other->quality.misses &&
            other->limits.gate <= IM_GATE_PASSED &&
            other->score.level.value <= first->score.level.value)
            return true;
    }
    return false;
}

static void warn(const struct im_search *search, const struct im_tune_candidate *first) {
    struct im_tuning *tuning = search->tuning;
    const struct im_result *defaults = im_search_defaults(search)->side.result;
    const char *advice = first->limits.advice ? first->limits.advice : first->quality.advice;
    size_t disturbed = 0, processes = 0;

    for (size_t i = 0; i < search->candidates->len; i++) {
        const struct im_score *score = &im_tune_candidate_at(search->candidates, i)->score;

        processes += score->processes;
        disturbed += score->processes - score->calm_processes;
    }
    if (4 * disturbed > processes)
        im_warnings_add(&tuning->warnings, tuning->arena, "disturbed",
                        "Other work disturbed %zu of %zu processes throughout, which costs more "
                        "threads more. On a quiet machine, another candidate may win.",
                        disturbed, processes);
    if (has_better_that_differs(search, first))
        im_warnings_add(&tuning->warnings, tuning->arena, "outputs_differ",
                        "A candidate that would do better is out for its outputs alone. To accept "
                        "it, say how far they may differ, as with --min-cosine, --min-top1 or "
                        "--require 'kl_divergence<=0.2'.");
    if (advice)
        im_warnings_add(&tuning->warnings, tuning->arena, "gate_undecided", "%s: %s",
                        first->variant.label, advice);
    if (tuning->best && defaults && defaults->error)
        im_warnings_add(
            &tuning->warnings, tuning->arena, "baseline_failed",
            "The first model failed with the default settings, so no gain is stated: %s",
            defaults->error);
}

void im_search_conclude(struct im_search *search, struct im_tune_candidate *choice) {
    struct im_tuning *tuning = search->tuning;
    struct im_tune_candidate *defaults = im_search_defaults(search);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct row));

    finish_results(search);
    for (size_t i = !defaults->competes; i < search->candidates->len; i++) {
        struct row row = row_of(search, search->candidates->pdata[i], choice);

        g_array_append_val(rows, row);
    }
    g_array_sort(rows, in_order_of_table);
    for (guint i = 0; i < rows->len; i++)
        *IM_LIST_ADD(&tuning->candidates, tuning->arena) = g_array_index(rows, struct row, i).tuned;
    if (tuning->candidates.items->outcome == IM_TUNED_BEST) {
        tuning->best = tuning->candidates.items;
        write_setup(tuning, choice);
    }
    tuning->quality = choose_quality(tuning);
    find_frontier(tuning, search, (const void *)rows->data);
    tuning->gate = tuning->planned ? IM_GATE_NONE : gate_of(tuning);
    if (!tuning->baseline || choice == defaults)
        tuning->baseline = im_tune_candidate_result(defaults);
    warn(search, g_array_index(rows, struct row, 0).candidate);
}
