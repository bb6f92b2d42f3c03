#include "evaluate/evaluate.h"

#include "evaluate/agreement.h"
#include "evaluate/classifier.h"
#include "evaluate/labels.h"
#include "evaluate/save.h"
#include "measure/precision.h"
#include "protocol/clock.h"

enum { TOP = 5, FEW_SAMPLES = 10, SHIFT_GAIN = 4 };

/* A model while it runs. */
struct entrant {
    struct im_agreement_sum *agreement; /* NULL for the reference */
    struct im_classifier classifier;
    bool classifies, comparable;
    bool right; /* of the present sample */
    struct im_accuracy_counts counts;
    int64_t one_below, one_above; /* samples whose best class is so far from the label */
};

struct work {
    const struct im_evaluate_options *options;
    struct im_output_choice choice;
    struct im_evaluation *evaluation;
    size_t count, top;
    struct im_stream_side *sides;
    struct entrant *entrants;
    struct im_labels *labels;
    struct im_class_names *names;
    struct im_saver *saver;
};

static bool open_saver(struct work *work, struct im_error *err) {
    g_autofree const char **labels = g_new0(const char *, work->count + 1);

    for (size_t i = 0; i < work->count; i++)
        labels[i] = work->evaluation->models.items[i].label;
    work->saver = im_saver_new(work->options->save_outputs, labels, err);
    return work->saver != NULL;
}

static bool begin(const struct im_dataset *dataset, void *context, struct im_error *err) {
    struct work *work = context;
    const struct im_evaluate_options *options = work->options;
    const struct im_scoring *scoring = &options->scoring;

    if (!im_dataset_check_whole(dataset, err) ||
        (scoring->class_names && !(work->names = im_class_names_read(scoring->class_names, err))) ||
        !im_labels_read(&work->labels, dataset, scoring->labels, err))
        return false;
    work->evaluation->all_samples = (int64_t)dataset->sample_count;
    work->choice.wants_scores |=
        work->names || options->top > 0 || (work->labels && !work->labels->implied);
    work->top = options->top != IM_UNKNOWN                                 ? (size_t)options->top
                : work->count == 1 && dataset->sample_count <= FEW_SAMPLES ? TOP
                                                                           : 0;
    for (size_t i = 1; i < work->count; i++) {
        const struct im_case *subject = work->sides[i].subject;

        /* Files are read for each model in the way that it needs, but generated values are not. */
        work->entrants[i].comparable =
            subject && (dataset->leader || im_case_fed(subject) == dataset->inputs);
        if (!work->entrants[i].comparable)
            im_agreement_sum_stop(work->entrants[i].agreement, "the two have different inputs");
    }
    return !options->save_outputs || open_saver(work, err);
}

static bool check_names(const struct work *work, int64_t classes, struct im_error *err) {
    int64_t offset = work->options->scoring.label_offset;

    if (!work->names || classes == IM_UNKNOWN || (int64_t)work->names->count + offset == classes)
        return true;
    im_fail(err, IM_ERR_FILE, "%s has %zu lines, but the output has %jd classes", work->names->path,
            work->names->count, (intmax_t)classes);
    return (int64_t)work->names->count + 1 == classes &&
           im_advise(err, "If its first class is the background, add --label-offset 1.");
}

/* Subfolders that the user did not call labels may be none. */
static void doubt_implied_labels(struct work *work) {
    const struct entrant *reference = work->entrants;
    struct im_evaluation *evaluation = work->evaluation;

    if (!work->labels || !work->labels->implied)
        return;
    if (reference->classifies &&
        im_labels_can_number(work->labels, work->names, work->options->scoring.label_offset,
                             reference->classifier.classes))
        return;
    if (reference->classifies)
        im_warnings_add(&evaluation->warnings, evaluation->arena, "folders_not_labels",
                        "There is no accuracy, as %s are not as many as the model's classes. If "
                        "they are some of them, list all in --class-names FILE.",
                        work->labels->source);
    g_clear_pointer(&work->labels, im_labels_free);
}

static bool meet_model(struct work *work, const struct im_stream_sample *sample, size_t side,
                       struct im_error *err) {
    const struct im_outputs *outputs = sample->outputs[side];
    struct entrant *entrant = &work->entrants[side];
    struct im_evaluated *model = &work->evaluation->models.items[side];
    struct im_result *result = model->result;
    struct im_output_choice choice = work->choice;
    struct im_output_roles roles;

    /* The user's names are those of the reference. */
    if (side > 0) {
        choice.kinds = (struct im_strings){0};
        choice.wants_scores |= work->entrants->classifies;
    }
    if (!im_output_roles_find(&roles, work->sides[side].subject, outputs, sample->mask, &choice,
                              result->arena, err))
        return false;
    for (size_t i = 0; i < roles.count; i++) {
        enum im_output_kind kind = roles.items[i].kind;

        model->gives_classes |= kind == IM_OUTPUT_SCORES || kind == IM_OUTPUT_CLASSES;
        model->gives_boxes |= kind == IM_OUTPUT_BOXES;
    }
    entrant->classifies = im_classifier_find(&entrant->classifier, &roles, outputs);
    if (side == 0)
        doubt_implied_labels(work);
    if (!entrant->classifies)
        return (!work->labels && work->options->top <= 0) ||
               im_fail(err, IM_ERR_FILE,
                       "no output of %s is one row of scores or one class, as %s\n--output-kind "
                       "says what an output is.",
                       result->model.path, work->labels ? "labels need" : "--top needs");
    int64_t classes = entrant->classifier.classes;

    entrant->counts.output =
        im_arena_strdup(result->arena, outputs->tensors.items[entrant->classifier.output].name);
    entrant->counts.ranks = classes != IM_UNKNOWN;
    return check_names(work, classes, err) &&
           (!work->labels ||
            ((side > 0 || im_labels_settle(work->labels, work->names,
                                           work->options->scoring.label_offset, classes, err)) &&
             im_labels_check(work->labels, classes, err)));
}

static bool count_accuracy(struct work *work, const struct im_stream_sample *sample, size_t side,
                           struct im_error *err) {
    struct entrant *entrant = &work->entrants[side];
    int32_t label = work->labels->classes[sample->index];
    size_t rank;
    double best;

    if (!im_classifier_rank(&entrant->classifier, sample->outputs[side], label, &rank, &best, err))
        return im_context(err, "%s", sample->name);
    entrant->one_below += best == label - 1;
    entrant->one_above += best == label + 1;
    entrant->right = rank == 0;
    entrant->counts.samples++;
    entrant->counts.top1 += rank == 0;
    entrant->counts.top5 += rank < TOP;
    entrant->counts.lost += work->entrants->right && !entrant->right;
    entrant->counts.gained += !work->entrants->right && entrant->right;
    return true;
}

static bool take_side(struct work *work, const struct im_stream_sample *sample, size_t side,
                      struct im_error *err) {
    struct im_evaluated *model = &work->evaluation->models.items[side];
    struct entrant *entrant = &work->entrants[side];
    struct im_arena *arena = work->evaluation->arena;

    if ((sample->index == 0 && !meet_model(work, sample, side, err)) ||
        (work->labels && !count_accuracy(work, sample, side, err)))
        return false;
    if (work->top && entrant->classifies) {
        struct im_prediction *prediction = IM_LIST_ADD(&model->predictions, arena);

        prediction->input = im_arena_strdup(arena, sample->name);
        im_classifier_predict(&entrant->classifier, sample->outputs[side], work->top, work->names,
                              work->options->scoring.label_offset, prediction, arena);
    }
    return !entrant->comparable || im_agreement_sum_add(entrant->agreement, sample, side, err);
}

static bool take(const struct im_stream_sample *sample, void *context, struct im_error *err) {
    struct work *work = context;

    for (size_t i = 0; i < work->count; i++) {
        if (!sample->outputs[i] || take_side(work, sample, i, err))
            continue;
        if (i == 0)
            return false;
        im_result_fail(work->sides[i].result, err);
    }
    work->evaluation->samples++;
    return !work->saver || im_saver_add(work->saver, sample, err);
}

static bool open_models(struct work *work, const struct im_evaluate_model *models,
                        struct im_error *err) {
    struct im_evaluation *evaluation = work->evaluation;

    for (size_t i = 0; i < work->count; i++) {
        struct im_stream_side *side = &work->sides[i];

        side->subject =
            im_stream_case_new(models[i].model, models[i].settings, work->sides->subject, err);
        if (!work->sides->subject)
            return false;
        if (side->subject)
            side->subject->secrets = work->options->secrets;
        side->result = side->subject
                           ? im_case_start_result(side->subject)
                           : im_case_failed_result(models[i].model, models[i].settings, err);
        *IM_LIST_ADD(&evaluation->models, evaluation->arena) = (struct im_evaluated){
            .label = im_arena_strdup(evaluation->arena, models[i].label), .result = side->result};
        if (i > 0)
            work->entrants[i].agreement = im_agreement_sum_new(
                work->sides->subject, &work->choice, &evaluation->criteria, evaluation->arena);
    }
    return true;
}

/* Labels that leave out a model's background class all lie within its output, and so give no error.
 */
static void warn_of_shift(const struct work *work) {
    const struct entrant *reference = work->entrants;
    int64_t shift = reference->one_above > reference->one_below ? 1 : -1;
    int64_t right = MAX(reference->one_above, reference->one_below);

    if (right >= FEW_SAMPLES / 2 && 2 * right > reference->counts.samples &&
        right > SHIFT_GAIN * reference->counts.top1 && reference->classifier.classes != 2)
        im_warnings_add(&work->evaluation->warnings, work->evaluation->arena, "labels_shifted",
                        "The labels seem to be off by one: with --label-offset %jd, the top-1 "
                        "accuracy would be %.2f%%.",
                        (intmax_t)(work->options->scoring.label_offset + shift),
                        100 * (double)right / (double)reference->counts.samples);
}

static void finish_model(const struct work *work, struct im_target *target, size_t side) {
    struct im_evaluation *evaluation = work->evaluation;
    struct im_evaluated *model = &evaluation->models.items[side];
    const struct entrant *entrant = &work->entrants[side];
    struct im_error ignored; /* the figures stand without the precision */

    if (model->result->error) {
        model->predictions.count = 0;
        return;
    }
    if (entrant->agreement && evaluation->partial)
        im_agreement_sum_interrupt(entrant->agreement, (size_t)evaluation->samples,
                                   (size_t)evaluation->all_samples);
    if (entrant->agreement)
        model->outputs = im_agreement_sum_finish(entrant->agreement);
    if (work->labels)
        model->accuracy = im_accuracy_new(&entrant->counts, side > 0, evaluation);
    if (!work->options->brief && !evaluation->partial)
        im_precision_find(target, work->sides[side].subject, model->result, &ignored);
}

static bool run(struct work *work, struct im_target *target, struct im_error *err) {
    const struct im_stream_options options = {work->options->brief ? NULL : "Evaluating",
                                              work->sides->subject->settings->reload, begin, take,
                                              work};
    struct im_evaluation *evaluation = work->evaluation;

    evaluation->partial = !im_stream_run(target, work->sides, work->count, &options, err);
    if (evaluation->partial && (err->kind != IM_ERR_INTERRUPTED || evaluation->samples == 0))
        return false;
    if (work->saver && !im_saver_finish(work->saver, &evaluation->warnings, evaluation->arena, err))
        return false;
    evaluation->labels =
        im_arena_strdup(evaluation->arena, work->labels ? work->labels->source : NULL);
    im_agreement_warn_of_inputs(work->sides->subject, &evaluation->warnings, evaluation->arena);
    warn_of_shift(work);
    for (size_t i = 0; i < work->count; i++)
        finish_model(work, target, i);
    *err = (struct im_error){0};
    return true;
}

struct im_evaluation *im_evaluate(struct im_target *target, const struct im_evaluate_model *models,
                                  size_t count, const struct im_evaluate_options *options,
                                  struct im_error *err) {
    g_autoptr(im_evaluation) evaluation = im_evaluation_new(&options->criteria);
    g_autofree struct im_stream_side *sides = g_new0(struct im_stream_side, count);
    g_autofree struct entrant *entrants = g_new0(struct entrant, count);
    struct work work = {
        options,        im_output_choice_for(&options->scoring.outputs, &options->criteria),
        evaluation,     count,
        .sides = sides, .entrants = entrants};
    int64_t start_ns = im_clock_ns();
    bool done = open_models(&work, models, err) && run(&work, target, err);

    im_saver_free(work.saver);
    im_labels_free(work.labels);
    im_class_names_free(work.names);
    for (size_t i = count; i-- > 0;)
        im_case_free(sides[i].subject);
    if (!done)
        return NULL;
    evaluation->duration_s = (double)(im_clock_ns() - start_ns) / 1e9;
    im_evaluation_judge(evaluation);
    return g_steal_pointer(&evaluation);
}
