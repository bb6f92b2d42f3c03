/* Holds candidates' outputs against those of the first model in f32. */
#include <string.h>

#include "compare/divergence.h"
#include "judge/generation.h"
#include "protocol/clock.h"
#include "runtimes/kinds.h"
#include "tune/search.h"
#include "tune/twins.h"
#include "util/interrupt.h"

/* With the reference, as many as `evaluate` keeps loaded. */
enum { MOST_AT_ONCE = 7 };

/* Each is tried if the reference fails in the one before. */
enum reference_form { ON_CPU_IN_F32, IN_F32, AS_IT_RAN };

static bool reads_data(const struct im_settings *settings) {
    return settings->input.count || settings->tokens;
}

/* The reference takes its settings: the defaults, or else any in which the first model ran. */
static const struct im_tune_candidate *find_source(const struct im_search *search) {
    const char *model = im_search_defaults(search)->variant.model;

    for (size_t i = 0; i < search->candidates->len; i++) {
        const struct im_tune_candidate *next = search->candidates->pdata[i];

        if (next->score.processes && !next->side.result->error &&
            strcmp(next->variant.model, model) == 0)
            return next;
    }
    return NULL;
}

static bool stays_on_cpu(const struct im_option *option) {
    return option->group != IM_OPTIONS_RUNTIME ||
           g_strv_contains((const char *[]){"runtime", "env", "threads", NULL}, option->name);
}

static struct im_settings *reference_settings(const struct im_tune_candidate *source,
                                              const struct im_settings *work,
                                              enum reference_form form) {
    const struct im_settings *const from[] = {source->variant.settings, work};
    struct im_settings *settings = im_settings_new();
    struct im_error impossible;

    for (size_t part = 0; part < G_N_ELEMENTS(from); part++) {
        for (size_t i = 0; i < from[part]->given->len; i++) {
            const struct im_given *given = &g_array_index(from[part]->given, struct im_given, i);

            if (im_twins_option_is_work(given->option)
                    ? part == 1
                    : part == 0 && (form != ON_CPU_IN_F32 || stays_on_cpu(given->option)))
                im_settings_set(settings, given->option->name, given->text, NULL, &impossible);
        }
    }
    if (form != AS_IT_RAN &&
        im_runtime_kind_honours(im_runtime_kind_named(source->side.result->runtime.name),
                                "precision"))
        im_settings_set(settings, "precision", "f32", NULL, &impossible);
    return settings;
}

/* Then the labels say what is good enough, and another model altogether may be. */
static bool goes_by_accuracy(const struct im_criteria *criteria) {
    for (size_t i = 0; i < criteria->require.count; i++) {
        const struct im_metric *metric = im_criteria_requirement(criteria, i).metric;

        if (metric->of_quality && !metric->against_baseline && metric->unit == IM_COLUMN_SHARE)
            return true;
    }
    return false;
}

static const char *describe_difference(const struct im_agreement *outputs, struct im_arena *arena) {
    const struct im_agreement_figures *figures = &outputs->figures;

    if (outputs->nan_differs)
        return "gives NaN where the reference does not, or the reverse";
    if (!isnan(outputs->kl_divergence))
        return im_arena_printf(arena, "gives other logits (KL divergence %.3g)",
                               outputs->kl_divergence);
    if (!isnan(figures->box_agreement))
        return im_arena_printf(arena, "gives other boxes (%.0f%% match)",
                               100 * figures->box_agreement);
    if (figures->top1_agreement < 1)
        return im_arena_printf(arena, "gives other classes (%.1f%% agree)",
                               100 * figures->top1_agreement);
    return im_arena_printf(arena, "gives other outputs (off by %.0f%%)", 100 * outputs->error);
}

/* Outputs that are random, or no numbers, cannot be compared even with their own. */
static bool is_like_reference(const struct im_tune_candidate *candidate,
                              const struct im_tune_candidate *source) {
    const struct im_result *own = candidate->side.result, *theirs = source->side.result;
    static const char *const keys[] = {"device", "precision"};

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (g_strcmp0(im_json_get_text(own->effective, keys[i]),
                      im_json_get_text(theirs->effective, keys[i])) != 0)
            return false;
    }
    return g_strcmp0(own->model.sha256, theirs->model.sha256) == 0 &&
           g_strcmp0(own->runtime.sha256, theirs->runtime.sha256) == 0;
}

static struct im_agreement *copy_agreement(const struct im_agreement *outputs,
                                           struct im_arena *arena) {
    g_autoptr(json_t) saved = im_mapping_write(&im_agreement_mapping, outputs, json_object());
    struct im_agreement *copy = im_agreement_new(arena);

    im_mapping_read(&im_agreement_mapping, saved, copy, arena);
    return copy;
}

/* Its `quality_figures` are set. Outputs must agree also where no requirement says so. */
static void take_check(struct im_search *search, struct im_tune_candidate *candidate,
                       const struct im_agreement *outputs, const struct im_checks *checks) {
    struct im_arena *arena = search->tuning->arena;
    struct im_tune_check *check = &candidate->quality;
    bool excused = goes_by_accuracy(&search->tuning->criteria) && !outputs->nan_differs;

    *check =
        im_search_sum_checks(search, checks, candidate->variant.label, &candidate->quality_figures);
    candidate->checked_as = candidate;
    candidate->outputs = copy_agreement(outputs, arena);
    if (check->misses || excused || outputs->status == IM_AGREEMENT_IDENTICAL ||
        outputs->status == IM_AGREEMENT_CLOSE)
        return;
    const char *reason = outputs->reason ? outputs->reason : "none of them has numbers";

    if (outputs->status == IM_AGREEMENT_DIFFERENT)
        *check = (struct im_tune_check){IM_GATE_TRIPPED, describe_difference(outputs, arena),
                                        .distance = 1};
    else if (check->gate > IM_GATE_PASSED)
        return;
    else if (is_like_reference(candidate, find_source(search)))
        im_warnings_add(&search->tuning->warnings, arena, "outputs_unchecked",
                        "The first model's outputs could not all be checked, as %s. So no other "
                        "model, runtime, device or precision can win without --allow-undecided.",
                        reason);
    else
        *check = (struct im_tune_check){IM_GATE_UNDECIDED,
                                        im_arena_printf(arena, "could not be checked: %s", reason),
                                        .distance = 1};
}

static void take_evaluation(struct im_search *search, const GPtrArray *batch,
                            const struct im_evaluation *evaluation) {
    for (size_t i = 0; i < batch->len; i++) {
        struct im_tune_candidate *candidate = batch->pdata[i];
        const struct im_evaluated *model = &evaluation->models.items[i + 1];
        struct im_error failure = {0};

        if (model->result->error) {
            im_error_set(&failure, model->result->error_kind, "%s", model->result->error);
            im_result_fail(candidate->side.result, &failure);
            continue;
        }
        candidate->quality_figures = im_figures_unknown();
        im_evaluated_copy_figures(model, &candidate->quality_figures);
        take_check(search, candidate, model->outputs, &evaluation->checks);
    }
    for (size_t i = 0; i < evaluation->warnings.count; i++)
        im_warnings_add(&search->tuning->warnings, search->tuning->arena,
                        evaluation->warnings.items[i].code, "%s",
                        evaluation->warnings.items[i].message);
}

static bool evaluate(struct im_search *search, const struct im_variant *reference,
                     const GPtrArray *batch, struct im_error *err) {
    struct im_evaluate_model models[MOST_AT_ONCE + 1] = {
        {reference->label, reference->model, reference->settings}};
    struct im_evaluate_options options = {
        .criteria = search->tuning->criteria, .scoring = search->options->scoring, .brief = true};

    for (size_t i = 0; i < batch->len; i++) {
        const struct im_variant *variant = &im_tune_candidate_at(batch, i)->variant;

        models[i + 1] =
            (struct im_evaluate_model){variant->label, variant->model, variant->settings};
    }
    g_autoptr(im_evaluation) evaluation =
        im_evaluate(search->session.target, models, batch->len + 1, &options, err);

    if (!evaluation || !im_interrupt_check(err))
        return false;
    take_evaluation(search, batch, evaluation);
    return true;
}

static bool compare_logits(struct im_search *search, const struct im_variant *reference,
                           const GPtrArray *batch, struct im_error *err) {
    g_autoptr(im_comparison) scratch = im_comparison_new(&search->tuning->criteria, false);
    struct im_side sides[MOST_AT_ONCE + 1];
    const struct im_result *ran = find_source(search)->side.result;

    im_side_init(sides, reference, &scratch->criteria, 1);
    sides->result->generation.vocabulary = ran->generation.vocabulary;
    for (size_t i = 0; i < batch->len; i++)
        sides[i + 1] = im_tune_candidate_at(batch, i)->side;
    if (!sides->result->error)
        im_divergence_check(search->session.target, sides, batch->len + 1, INT64_MAX, scratch);
    bool checked = sides->result->error
                       ? im_fail(err, sides->result->error_kind, "%s", sides->result->error)
                       : im_interrupt_check(err);

    for (size_t i = 0; checked && i < batch->len; i++) {
        struct im_tune_candidate *candidate = batch->pdata[i];
        struct im_agreement *outputs = sides[i + 1].agreement;

        im_divergence_judge(outputs, candidate->variant.label, &scratch->criteria, &scratch->checks,
                            scratch->arena);
        candidate->quality_figures = im_figures_unknown();
        im_agreement_copy_figures(outputs, &candidate->quality_figures);
        if (!candidate->side.result->error)
            take_check(search, candidate, outputs, &scratch->checks);
    }
    im_side_clear(sides);
    return checked;
}

/* The candidates all do the same work. */
static bool check_batch(struct im_search *search, const GPtrArray *batch, struct im_error *err) {
    const struct im_tune_candidate *source = find_source(search);
    const struct im_settings *work = im_tune_candidate_at(batch, 0)->variant.settings;

    if (!source)
        return im_fail(err, IM_ERR_RUNTIME,
                       "no outputs can be checked, as the first model failed: %s",
                       im_search_defaults(search)->side.result->error);
    for (enum reference_form form = source->index ? IN_F32 : ON_CPU_IN_F32; form <= AS_IT_RAN;
         form++) {
        g_autoptr(im_settings) settings = reference_settings(source, work, form);
        struct im_variant reference = {source->variant.model, "the reference", settings};

        *err = (struct im_error){0};
        if ((source->side.subject->generation ? compare_logits : evaluate)(search, &reference,
                                                                           batch, err))
            return true;
        if (err->kind != IM_ERR_RUNTIME)
            break;
    }
    if (err->kind == IM_ERR_INTERRUPTED || im_target_lost(search->session.target) ||
        im_twins_do_same_work(work, source->variant.settings))
        return false;
    for (size_t i = 0; i < batch->len; i++) {
        struct im_tune_candidate *candidate = batch->pdata[i];

        candidate->checked_as = candidate;
        candidate->quality_figures = im_figures_unknown();
        candidate->quality = (struct im_tune_check){
            IM_GATE_UNDECIDED, "could not be checked: the first model does not take its inputs",
            .distance = 1};
    }
    *err = (struct im_error){0};
    return true;
}

static bool gave_same(const struct im_tune_candidate *a, const struct im_tune_candidate *b) {
    return a->outputs_key && g_strcmp0(a->outputs_key, b->outputs_key) == 0 &&
           im_twins_do_same_work(a->variant.settings, b->variant.settings);
}

void im_search_share_quality(const struct im_search *search) {
    for (size_t i = 0; i < search->candidates->len; i++) {
        const struct im_tune_candidate *checked = search->candidates->pdata[i];

        for (size_t j = 0; checked->checked_as == checked && j < search->candidates->len; j++) {
            struct im_tune_candidate *other = search->candidates->pdata[j];

            if (other->checked_as || !gave_same(checked, other))
                continue;
            other->checked_as = checked;
            other->quality = checked->quality;
            other->quality_figures = checked->quality_figures;
            other->outputs = checked->outputs;
        }
    }
}

static bool fits_batch(const GPtrArray *batch, const struct im_tune_candidate *candidate) {
    for (size_t i = 0; i < batch->len; i++) {
        if (gave_same(batch->pdata[i], candidate))
            return false;
    }
    return batch->len == 0 ||
           (batch->len < MOST_AT_ONCE &&
            im_twins_do_same_work(im_tune_candidate_at(batch, 0)->variant.settings,
                                  candidate->variant.settings));
}

/* The outputs that were timed are all there is, unless the data or the tokens go on. */
static bool lacks_check(const struct im_tune_candidate *candidate, bool own) {
    bool more = reads_data(candidate->variant.settings) || candidate->side.subject->generation;

    return !candidate->side.result->error &&
           (!candidate->checked_as || (own && more && candidate->checked_as != candidate));
}

bool im_search_check_quality(struct im_search *search, const GPtrArray *candidates, bool own,
                             struct im_error *err) {
    for (;;) {
        g_autoptr(GPtrArray) batch = g_ptr_array_new();
        int64_t start_ns = im_clock_ns();

        for (size_t i = 0; i < candidates->len; i++) {
            if (lacks_check(candidates->pdata[i], own) && fits_batch(batch, candidates->pdata[i]))
                g_ptr_array_add(batch, candidates->pdata[i]);
        }
        if (batch->len == 0)
            return true;
        im_search_show_progress(search, "Checking outputs");
        if (!check_batch(search, batch, err))
            return false;
        im_search_share_quality(search);
        /* A data set is read to its end however long that takes, so it is outside the budget. */
        if (reads_data(im_tune_candidate_at(batch, 0)->variant.settings))
            search->start_ns += im_clock_ns() - start_ns;
    }
}
