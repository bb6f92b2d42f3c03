/* Ties a result to its case in the plan. */
#include <string.h>

#include "experiment/dialect/dialect.h"
#include "experiment/run/run.h"

struct im_queue_case im_queue_case_get(const struct im_queue *queue, size_t case_index) {
    const struct im_plan *plan = queue->run->plan;
    const struct im_plan_case *subject = im_plan_case(plan, case_index);

    return (struct im_queue_case){.queue = queue,
                                  .subject = subject,
                                  .model = im_plan_model(plan, subject->model),
                                  .planned = &queue->cases[case_index - queue->first_case],
                                  .choices = im_plan_choices(plan, subject, queue->target)};
}

void im_queue_case_clear(struct im_queue_case *view) {
    g_ptr_array_unref(view->choices);
}

struct im_settings *im_queue_case_settings(const struct im_queue_case *view, struct im_error *err) {
    const struct im_plan *plan = view->queue->run->plan;
    struct im_settings *settings = im_plan_target_settings(view->queue->target, err);

    settings = settings ? settings : im_settings_new();
    if (im_plan_apply(plan, view->choices, settings, err) &&
        im_plan_uses_own_runtime(plan, view->choices))
        im_settings_set(settings, "runtime", view->queue->own_runtime, "openvino", err);
    return settings;
}

char *im_queue_case_slot(const struct im_queue_case *view, uint32_t repeat) {
    return g_strdup_printf("%s.%u", view->planned->key, repeat);
}

static const char *what_changed(const struct im_queue_case *view, const struct im_result *result) {
    const struct im_result *files = view->planned->files, *runtime = view->planned->runtime;

    if (!files || g_strcmp0(files->model.sha256, result->model.sha256) != 0)
        return view->model->path;
    for (size_t i = 0; i < result->content.count; i++) {
        const struct im_pair *content = &result->content.items[i];

        if (g_strcmp0(im_pairs_get(&files->content, content->name), content->value) != 0)
            return "an input or config file";
    }
    if (result->runtime.sha256 &&
        (!runtime || strcmp(runtime->runtime.sha256, result->runtime.sha256) != 0))
        return "the runtime";
    return NULL;
}

bool im_queue_case_check(const struct im_queue_case *view, const struct im_result *result,
                         struct im_error *err) {
    const char *changed = what_changed(view, result);

    return !changed ||
           im_fail(err, IM_ERR_FILE,
                   "%s changed after the run was planned; --resume measures it as it is now",
                   changed);
}

static void hide_in_json(const struct im_experiment *experiment, json_t *value) {
    const char *key;
    json_t *item;

    json_object_foreach (value, key, item)
        hide_in_json(experiment, item);
    for (size_t i = 0; i < json_array_size(value); i++)
        hide_in_json(experiment, json_array_get(value, i));
    if (!json_is_string(value))
        return;
    g_autofree char *shown = im_experiment_hide(experiment, json_string_value(value));

    json_string_set(value, shown);
}

static void hide_in_text(const struct im_experiment *experiment, struct im_result *result,
                         const char **text) {
    g_autofree char *shown = *text ? im_experiment_hide(experiment, *text) : NULL;

    *text = im_arena_strdup(result->arena, shown);
}

/* Options hide what looks like a secret. Only the file tells which other values are one. */
static void hide_secrets(const struct im_experiment *experiment, struct im_result *result) {
    const char **texts[] = {&result->command, &result->log, &result->error};

    hide_in_json(experiment, result->requested);
    hide_in_json(experiment, result->effective);
    hide_in_json(experiment, result->properties);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        hide_in_text(experiment, result, texts[i]);
    for (size_t i = 0; i < result->warnings.count; i++)
        hide_in_text(experiment, result, &result->warnings.items[i].message);
    for (size_t i = 0; i < result->notes.count; i++)
        hide_in_text(experiment, result, &result->notes.items[i]);
    for (size_t i = 0; i < result->inputs.count; i++)
        hide_in_text(experiment, result, &result->inputs.items[i].source);
}

/* A choice that is not passed to the runtime still tells its case apart. */
static json_t *record_axes(const struct im_queue_case *view, json_t *requested) {
    const struct im_space *columns = &view->queue->run->plan->experiment->run.columns;
    json_t *axes = json_object();

    for (size_t i = 0; i < columns->count; i++) {
        const struct im_option *option = columns->items[i].option;
        const struct im_choice *choice = im_choices_find(view->choices, option->name);
        g_autofree char *key = im_option_key(option);

        if (!choice)
            continue;
        im_json_set_text(axes, key, choice->text);
        if (!json_object_get(requested, key))
            im_json_set_text(requested, key, choice->text);
    }
    return axes;
}

/* A failed run stays a repeat of its case, whatever it found in its place. */
static void adopt_plan(const struct im_planned_case *planned, struct im_result *result) {
    const struct im_result *files = planned->files, *runtime = planned->runtime;
    struct im_arena *arena = result->arena;

    if (files && !result->cut_short) {
        result->model.sha256 = im_arena_strdup(arena, files->model.sha256);
        for (size_t i = 0; i < files->content.count; i++)
            im_pairs_set(&result->content, arena, files->content.items[i].name,
                         files->content.items[i].value);
    }
    if (runtime && !result->runtime.sha256) {
        result->runtime.name = im_arena_strdup(arena, runtime->runtime.name);
        result->runtime.version = im_arena_strdup(arena, runtime->runtime.version);
        result->runtime.sha256 = im_arena_strdup(arena, runtime->runtime.sha256);
    }
}

void im_queue_case_identify(const struct im_queue_case *view, struct im_result *result) {
    const struct im_experiment *experiment = view->queue->run->plan->experiment;

    if (result->error)
        adopt_plan(view->planned, result);
    result->model.name = im_arena_strdup(result->arena, view->model->name);
    if (!result->target)
        result->target = json_object();
    im_json_set_text(result->target, "name", view->queue->target->name);
    if (experiment->secrets.count)
        hide_secrets(experiment, result);
    result->run.axes = record_axes(view, result->requested);
}

void im_queue_case_mark(const struct im_queue_case *view, uint32_t repeat,
                        struct im_result *result) {
    const struct im_plan_target *target = view->queue->target;
    const struct im_attempt *attempt = &view->queue->run->attempt;
    const struct im_experiment *experiment = view->queue->run->plan->experiment;

    im_queue_case_identify(view, result);
    im_dialect_warn_of_withheld(experiment, view->choices, result);
    result->run.id = im_arena_strdup(result->arena, attempt->run_id);
    result->run.attempt = im_arena_strdup(result->arena, attempt->id);
    result->run.attempt_started_unix_s = attempt->started_unix_s;
    result->run.shard = im_arena_strdup(result->arena, attempt->shard);
    result->run.repeat = repeat;
    result->run.device_serial = im_arena_strdup(result->arena, target->name);
    result->run.device_info = im_dialect_device_info(target, result->target);
    result->run.model_precision = im_arena_strdup(result->arena, view->model->precision);
    /* Copies, as the queues share the originals. */
    result->run.project = im_experiment_project(experiment);
    result->run.tags = json_deep_copy(experiment->report.tags);
    result->run.model_tags = json_deep_copy(view->model->tags);
}
