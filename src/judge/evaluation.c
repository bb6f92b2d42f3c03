#include "judge/evaluation.h"

#include "stats/proportion.h"

struct im_evaluation *im_evaluation_new(const struct im_criteria *criteria) {
    struct im_arena *arena = im_arena_new();
    struct im_evaluation *evaluation = im_arena_alloc(arena, sizeof *evaluation);

    *evaluation = (struct im_evaluation){.arena = arena, .criteria = *criteria, .duration_s = NAN};
    evaluation->criteria.fail_if_slower = NAN;
    evaluation->criteria.require = (struct im_strings){0};
    for (size_t i = 0; i < criteria->require.count; i++) {
        if (im_criteria_requirement(criteria, i).metric->of_quality)
            im_strings_add(&evaluation->criteria.require, arena, criteria->require.items[i]);
    }
    return evaluation;
}

void im_evaluation_free(struct im_evaluation *evaluation) {
    if (!evaluation)
        return;
    for (size_t i = 0; i < evaluation->models.count; i++)
        im_result_free(evaluation->models.items[i].result);
    im_arena_free(evaluation->arena);
}

static struct im_accuracy_change *change_of(const struct im_accuracy_counts *counts,
                                            const struct im_evaluation *evaluation) {
    /* The candidates share the chance of a false alarm. */
    double alpha = (1 - evaluation->criteria.confidence) / (double)(evaluation->models.count - 1);
    struct im_interval top1 =
        im_stats_paired_change(counts->lost, counts->gained, counts->samples, alpha);
    struct im_accuracy_change change = {
        top1.estimate, top1.low,       top1.high,
        counts->lost,  counts->gained, .p_value = im_stats_mcnemar(counts->lost, counts->gained)};

    if (change.p_value < alpha)
        change.verdict = change.top1 < 0 ? IM_ACCURACY_WORSE : IM_ACCURACY_BETTER;
    return im_arena_copy(evaluation->arena, &change, sizeof change);
}

struct im_accuracy *im_accuracy_new(const struct im_accuracy_counts *counts, bool is_candidate,
                                    const struct im_evaluation *evaluation) {
    double alpha = 1 - evaluation->criteria.confidence;
    struct im_interval top1 = im_stats_wilson(counts->top1, counts->samples, alpha);
    struct im_interval top5 = counts->ranks ? im_stats_wilson(counts->top5, counts->samples, alpha)
                                            : (struct im_interval){NAN, NAN, NAN};
    struct im_accuracy accuracy = {.output = counts->output,
                                   .samples = counts->samples,
                                   .correct = counts->top1,
                                   .top1 = top1.estimate,
                                   .top1_low = top1.low,
                                   .top1_high = top1.high,
                                   .top5 = top5.estimate,
                                   .top5_low = top5.low,
                                   .top5_high = top5.high,
                                   .change = is_candidate ? change_of(counts, evaluation) : NULL};

    return im_arena_copy(evaluation->arena, &accuracy, sizeof accuracy);
}

/* Outputs that could not all be compared, or have NaN on one side, give no figure that could pass.
 */
static void set_figures(const struct im_evaluation *evaluation, struct im_evaluated *model) {
    static const struct im_agreement itself = {.kl_divergence = NAN,
                                               .figures = {.cosine = 1,
                                                           .mean_cosine = 1,
                                                           .sqnr_db = IM_HIGHEST_SQNR_DB,
                                                           .mean_sqnr_db = IM_HIGHEST_SQNR_DB,
                                                           .top1_agreement = 1,
                                                           .top5_agreement = 1,
                                                           .box_agreement = 1}};
    const struct im_agreement *outputs = model->outputs ? model->outputs : &itself;
    struct im_figures *figures = &model->result->figures;

    figures->evaluated_samples = (double)evaluation->samples;
    if (!outputs->reason && !outputs->nan_differs)
        im_agreement_copy_figures(outputs, figures);
    if (!model->outputs && !model->gives_classes)
        figures->top1_agreement = figures->top5_agreement = NAN;
    if (!model->outputs && !model->gives_boxes)
        figures->box_agreement = NAN;
    if (!model->accuracy)
        return;
    figures->top1 = model->accuracy->top1;
    figures->top5 = model->accuracy->top5;
    figures->top1_loss = model->accuracy->change ? 0 - model->accuracy->change->top1 : 0;
}

/* The data set is the user's own measure, so a figure goes by its value on that. */
static void check_accuracy(struct im_evaluation *evaluation, const struct im_evaluated *model) {
    const struct im_criteria *criteria = &evaluation->criteria;

    for (size_t i = 0; i < criteria->require.count; i++) {
        const struct im_metric *metric = im_criteria_requirement(criteria, i).metric;
        double value = im_figure_get(&model->result->figures, metric);

        if (!metric->against_baseline)
            im_checks_require(&evaluation->checks, evaluation->arena, model->label, criteria, i,
                              (struct im_interval){value, value, value}, "It needs --labels.");
    }
}

static void judge_model(struct im_evaluation *evaluation, struct im_evaluated *model) {
    struct im_checks *checks = &evaluation->checks;
    size_t first = checks->count;

    if (model->result->error && im_criteria_have_gate(&evaluation->criteria))
        im_checks_add(checks, evaluation->arena,
                      (struct im_check){model->label, "failed", .gate = IM_GATE_FAILED},
                      "It failed, so no gate can pass.");
    if (!model->result->error) {
        set_figures(evaluation, model);
        check_accuracy(evaluation, model);
    }
    if (model->outputs)
        im_agreement_judge(model->outputs, model->label, &evaluation->criteria, checks,
                           evaluation->arena);
    for (size_t i = first; i < checks->count; i++)
        model->gate = MAX(model->gate, checks->items[i].gate);
}

/* Not even --allow-undecided lets a part of the data pass for the whole. */
static void fail_partial(struct im_evaluation *evaluation) {
    size_t kept = 0;

    for (size_t i = 0; i < evaluation->checks.count; i++) {
        if (evaluation->checks.items[i].gate > IM_GATE_UNDECIDED)
            evaluation->checks.items[kept++] = evaluation->checks.items[i];
    }
    evaluation->checks.count = kept;
    im_checks_add(&evaluation->checks, evaluation->arena,
                  (struct im_check){.rule = "failed", .gate = IM_GATE_FAILED},
                  "It was interrupted, so no gate can pass.");
    for (size_t i = 0; i < evaluation->models.count; i++) {
        struct im_evaluated *model = &evaluation->models.items[i];

        model->gate = MAX(model->gate, IM_GATE_FAILED);
        if (model->outputs)
            model->outputs->gate = MAX(model->outputs->gate, IM_GATE_FAILED);
    }
}

void im_evaluation_judge(struct im_evaluation *evaluation) {
    evaluation->checks = (struct im_checks){0};
    for (size_t i = 0; i < evaluation->models.count; i++)
        judge_model(evaluation, &evaluation->models.items[i]);
    if (evaluation->partial && im_criteria_have_gate(&evaluation->criteria))
        fail_partial(evaluation);
    g_autofree char *summary = im_evaluation_summarize(evaluation);

    evaluation->gate = im_checks_outcome(&evaluation->checks, &evaluation->criteria);
    evaluation->summary = im_arena_strdup(evaluation->arena, summary);
}

void im_evaluated_copy_figures(const struct im_evaluated *model, struct im_figures *to) {
    for (const struct im_metric *metric = im_metrics; metric->key; metric++) {
        if (metric->of_quality)
            im_figure_set(to, metric, im_figure_get(&model->result->figures, metric));
    }
}
