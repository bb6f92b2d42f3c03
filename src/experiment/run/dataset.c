#include "experiment/run/dataset.h"

#include "evaluate/evaluate.h"
#include "experiment/plan_files.h"
#include "measure/content.h"

static bool on_same_data(const struct im_space *space, const struct im_plan_case *a,
                         const struct im_plan_case *b) {
    static const char *const options[] = {"input", "fill", "seed", "shape", "dim", NULL};

    for (size_t i = 0; i < space->count; i++) {
        if (g_strv_contains(options, space->items[i].option->name) &&
            im_space_value(space, a->combination, i) != im_space_value(space, b->combination, i))
            return false;
    }
    return true;
}

struct im_queue_case im_queue_case_reference(const struct im_queue_case *view) {
    const struct im_plan *plan = view->queue->run->plan;
    struct im_plan_case wanted = *view->subject;

    wanted.model = im_plan_reference(plan, view->model);
    /* If run.exclude leaves the model no such case, it gets this one's settings. */
    for (guint i = 0; i < plan->cases->len; i++) {
        const struct im_plan_case *next = im_plan_case(plan, i);

        if (next->target == wanted.target && next->model == wanted.model &&
            on_same_data(&plan->experiment->run.space, next, &wanted)) {
            wanted = *next;
            break;
        }
    }
    bool itself =
        wanted.model == view->subject->model && wanted.combination == view->subject->combination;

    return (struct im_queue_case){.queue = view->queue,
                                  .subject = itself ? view->subject : NULL,
                                  .model = im_plan_model(plan, wanted.model),
                                  .choices = im_plan_choices(plan, &wanted, view->queue->target)};
}

/* A file that cannot be read is no error here: the case fails on it. */
static const char *hash_of(const char *text, GHashTable *hashes) {
    if (text && !g_hash_table_contains(hashes, text)) {
        g_autoptr(im_arena) arena = im_arena_new();
        struct im_strings paths = {0};
        struct im_error ignored;

        im_plan_add_files(text, &paths, arena);
        g_autoptr(GString) all = g_string_new(
            paths.count ? im_content_add(im_content_new(arena), NULL, paths.items, &ignored)
                        : NULL);

        /* A file that moves to another folder may change its class. */
        for (size_t i = 0; i < paths.count; i++)
            g_string_append_printf(all, "\n%s", paths.items[i]);
        g_hash_table_insert(hashes, g_strdup(text),
                            g_compute_checksum_for_string(G_CHECKSUM_SHA256, all->str, -1));
    }
    return text ? g_hash_table_lookup(hashes, text) : "";
}

char *im_queue_case_dataset_hash(const struct im_queue_case *view, GHashTable *hashes) {
    const struct im_scoring *scoring = &view->queue->run->plan->experiment->dataset.scoring;
    g_autoptr(GString) all = g_string_new(NULL);

    g_string_printf(all, "%s %s %jd %g", hash_of(scoring->labels, hashes),
                    hash_of(scoring->class_names, hashes), (intmax_t)scoring->label_offset,
                    scoring->outputs.box_score);
    for (size_t i = 0; i < scoring->outputs.kinds.count; i++)
        g_string_append_printf(all, " %s", scoring->outputs.kinds.items[i]);
    for (guint i = 0; i < view->choices->len; i++) {
        const struct im_choice *choice = view->choices->pdata[i];

        if (choice->option->role == IM_ROLE_SETTING)
            g_string_append_printf(all, " %s=%s", choice->option->name,
                                   choice->option->names_files ? hash_of(choice->standard, hashes)
                                                               : choice->standard);
    }
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, all->str, -1);
}

static void keep_findings(const struct im_evaluation *evaluation, struct im_result *result) {
    const struct im_evaluated *model = &evaluation->models.items[evaluation->models.count - 1];
    const struct im_agreement *outputs = model->outputs;
    const char *reference = evaluation->models.items->label;

    im_evaluated_copy_figures(model, &result->figures);
    for (size_t i = 0; i < evaluation->warnings.count; i++)
        im_result_warn(result, evaluation->warnings.items[i].code, "%s",
                       evaluation->warnings.items[i].message);
    if (outputs && (outputs->reason || outputs->nan_differs))
        im_result_warn(
            result, "not_compared", "The outputs have no figures against %s: %s.", reference,
            outputs->reason ? outputs->reason : "only one of them gives NaN or infinity");
    else if (outputs)
        im_result_note(result,
                       im_arena_printf(evaluation->arena,
                                       "Its outputs are held against those of %s.", reference));
}

void im_queue_case_evaluate(const struct im_queue_case *view, struct im_target *target,
                            const struct im_settings *settings, struct im_result *result) {
    const struct im_experiment *experiment = view->queue->run->plan->experiment;
    IM_AUTO_QUEUE_CASE reference = im_queue_case_reference(view);
    struct im_error err = {0};
    g_autoptr(im_settings) reference_settings = im_queue_case_settings(&reference, &err);
    const struct im_evaluate_model models[] = {
        {reference.model->name, reference.model->path, reference_settings},
        {view->model->name, view->model->path, settings}};
    const struct im_evaluate_options options = {experiment->report.criteria,
                                                experiment->dataset.scoring, .brief = true,
                                                .secrets = experiment->secrets};
    size_t count = reference.subject ? 1 : 2;
    g_autoptr(im_evaluation) evaluation =
        err.kind ? NULL : im_evaluate(target, models, count, &options, &err);
    const struct im_result *own = evaluation ? evaluation->models.items[count - 1].result : NULL;

    if (evaluation && evaluation->partial)
        im_fail(&err, IM_ERR_INTERRUPTED, "interrupted");
    else if (own && own->error)
        im_fail(&err, own->error_kind, "%s", own->error);
    if (evaluation && !err.kind) {
        keep_findings(evaluation, result);
        return;
    }
    im_context(&err, "dataset");
    im_result_fail(result, &err);
}
