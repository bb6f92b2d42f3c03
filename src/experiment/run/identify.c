/* Before anything is measured: what each target is, and what each case reads and runs on. A case's
 * name in the store follows from these, so a result of anything else never stands in for it. */
#include <string.h>

#include "experiment/run/dataset.h"
#include "experiment/steps/steps.h"
#include "measure/case.h"
#include "result/identity.h"
#include "target/target.h"
#include "util/interrupt.h"
#include "util/log.h"

/* Returns {platform, machine}, or NULL. */
static void *ask_target(void *context) {
    static const char *const facts[] = {"hostname", "model", "cpu"};
    struct im_queue *queue = context;
    g_autoptr(im_settings) settings = im_plan_target_settings(queue->target, &queue->unreachable);
    g_autoptr(im_target) target =
        settings ? im_target_connect(settings, &queue->unreachable) : NULL;
    g_autoptr(GString) machine = g_string_new(queue->target->on);

    if (!target)
        return NULL;
    queue->unreachable = (struct im_error){0};
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++) {
        const char *fact = im_json_get_text(im_target_facts(target), facts[i]);

        g_string_append_printf(machine, ", %s", fact ? fact : "");
    }
    return json_pack("{ssso}", "platform", im_target_platform(target), "machine",
                     im_json_text(machine->str));
}

static void ask_targets(struct im_run *run, const json_t *earlier) {
    g_autofree GThread **threads = g_new(GThread *, run->queue_count);

    for (size_t i = 0; i < run->queue_count; i++)
        threads[i] = g_thread_new("ask", ask_target, &run->queues[i]);
    for (size_t i = 0; i < run->queue_count; i++) {
        struct im_queue *queue = &run->queues[i];
        json_t *known = g_thread_join(threads[i]);

        if (!known)
            known = json_deep_copy(json_object_get(earlier, queue->target->name));
        queue->platform = im_json_get_text(known, "platform");
        queue->machine = im_json_get_text(known, "machine");
        im_json_set(im_json_section(run->document, "targets"), queue->target->name, known);
    }
}

/* A build tree is large, so it is searched once. If it holds nothing for the target, the cases are
 * given the tree, and fail with the reason. */
static bool find_own_runtime(struct im_queue *queue, struct im_error *err) {
    const struct im_plan *plan = queue->run->plan;
    g_autofree char *tree = im_step_runtime_tree(plan->experiment, err);
    struct im_error ignored;
    g_autoptr(im_runtime_copy) copy =
        tree ? im_runtimes_from_tree(tree, "openvino", queue->platform, &ignored) : NULL;

    queue->own_runtime = im_arena_strdup(plan->arena, copy ? copy->library : tree);
    return tree != NULL;
}

/* Shards are reported together only while what each one used is what the others have seen since. */
static void note(const struct im_run *run, const char *subject, const struct im_result *found,
                 bool used) {
    g_autoptr(GString) hashes = g_string_new(found->runtime.sha256);

    if (!run->attempt.shard)
        return;
    g_string_append(hashes, found->model.sha256 ? found->model.sha256 : "");
    for (size_t i = 0; i < found->content.count; i++)
        g_string_append_printf(hashes, " %s", found->content.items[i].value);
    g_autofree char *shown = im_experiment_hide(run->plan->experiment, subject);

    im_json_set_text(im_json_section(run->document, "seen"), shown, hashes->str);
    if (used)
        im_json_set_text(im_json_section(run->document, "used"), shown, hashes->str);
}

/* A model that cannot be read is no error here: its cases fail. */
static const struct im_result *find_files(const struct im_run *run, const char *model,
                                          const GPtrArray *choices, bool used) {
    g_autoptr(GString) subject = g_string_new(model);
    struct im_error ignored;

    for (guint i = 0; i < choices->len; i++) {
        const struct im_choice *choice = choices->pdata[i];

        if (choice->option->names_files || choice->option->group == IM_OPTIONS_SHAPE)
            g_string_append_printf(subject, " %s=%s", choice->option->name, choice->standard);
    }
    struct im_result *found = g_hash_table_lookup(run->found, subject->str);

    if (!found) {
        g_autoptr(im_settings) settings = im_settings_new();
        g_autoptr(im_case) opened = im_plan_apply(run->plan, choices, settings, &ignored)
                                        ? im_case_new_unplaced(model, settings, &ignored)
                                        : NULL;

        if (!opened)
            return NULL;
        found = im_case_start_result(opened);
        g_hash_table_insert(run->found, g_strdup(subject->str), found);
    }
    note(run, subject->str, found, used);
    return found;
}

static const struct im_result *
find_runtime(const struct im_queue *queue, const struct im_settings *settings, const char *format) {
    const struct im_run *run = queue->run;
    struct im_runtime_need need = {.wanted = settings->runtime,
                                   .format = format,
                                   .platform = queue->platform,
                                   .device = settings->device,
                                   .ask = im_log_ask};
    g_autofree char *subject = g_strdup_printf(
        "runtime %s for %s on %s %s, from %s", need.wanted ? need.wanted : "-", format,
        need.platform, need.device ? need.device : "CPU", g_get_host_name());
    struct im_result *found = g_hash_table_lookup(run->found, subject);
    struct im_error ignored;

    if (found)
        return found->runtime.sha256 ? found : NULL;
    g_autoptr(im_runtime_copy) copy = im_runtimes_obtain(&need, &ignored);

    found = im_result_new();
    g_hash_table_insert(run->found, g_strdup(subject), found);
    if (!copy)
        return NULL;
    found->runtime.name = im_arena_strdup(found->arena, copy->name);
    found->runtime.version = im_arena_strdup(found->arena, copy->version);
    found->runtime.sha256 = im_content_of_runtime(copy, found->arena, &ignored);
    if (!found->runtime.sha256)
        return NULL;
    note(run, subject, found, true);
    return found;
}

static void name_case(const struct im_queue_case *view, const struct im_settings *settings,
                      const char *data) {
    const struct im_plan *plan = view->queue->run->plan;
    g_autoptr(im_result) result =
        im_case_failed_result(view->model->path, settings, &(struct im_error){0});

    im_queue_case_identify(view, result);
    g_autofree char *identity =
        im_identity_key(im_identity_of(result, result->arena), IM_IDENTITY_EXACT);
    /* An axis such as `cooldown` is no part of the identity, and still gives a case of its own. */
    g_autofree char *label = im_plan_label(plan, view->subject);
    /* Whether it generates follows from its file, and may be in no setting. */
    bool generates = view->planned->files && im_result_generates(view->planned->files);
    g_autofree char *parts =
        g_strdup_printf("%s%s\n%s\n%s\n%jd%s", identity, generates ? " generates" : "", label,
                        view->queue->machine ? view->queue->machine : "",
                        (intmax_t)plan->experiment->run.numa_node, data);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, parts, -1);

    g_strlcpy(view->planned->key, hash, sizeof view->planned->key);
}

static bool needs_own_runtime(const struct im_queue_case *view) {
    return !view->queue->own_runtime &&
           im_plan_uses_own_runtime(view->queue->run->plan, view->choices);
}

/* Figures of quality depend on all of the data set, and on the reference too. */
static bool describe_data(struct im_queue *queue, const struct im_queue_case *view,
                          GHashTable *hashes, GString *data, struct im_error *err) {
    IM_AUTO_QUEUE_CASE reference = im_queue_case_reference(view);
    const struct im_result *files =
        find_files(queue->run, reference.model->path, reference.choices, true);
    g_autofree char *own = im_queue_case_dataset_hash(view, hashes);
    g_autofree char *other = im_queue_case_dataset_hash(&reference, hashes);

    g_string_printf(data, "\n%s %s %s", own, other, files ? files->model.sha256 : "");
    return !needs_own_runtime(&reference) || find_own_runtime(queue, err);
}

static bool identify_case(struct im_queue *queue, size_t case_index, GHashTable *hashes,
                          struct im_error *err) {
    g_autoptr(GString) data = g_string_new(NULL);
    IM_AUTO_QUEUE_CASE view = im_queue_case_get(queue, case_index);
    struct im_planned_case *planned = view.planned;
    struct im_error ignored;

    if ((needs_own_runtime(&view) && !find_own_runtime(queue, err)) ||
        (queue->run->plan->experiment->dataset.input &&
         !describe_data(queue, &view, hashes, data, err)))
        return false;
    g_autoptr(im_settings) settings = im_queue_case_settings(&view, &ignored);

    planned->files = find_files(queue->run, view.model->path, view.choices, true);
    if (planned->files && queue->platform)
        planned->runtime = find_runtime(queue, settings, planned->files->model.format);
    name_case(&view, settings, data->str);
    return im_interrupt_check(err);
}

static void see_other_shards(const struct im_run *run) {
    const struct im_plan *plan = run->plan;

    for (guint i = 0; i < plan->cases->len && !im_interrupted(); i++) {
        const struct im_plan_case *subject = im_plan_case(plan, i);
        g_autoptr(GPtrArray) choices =
            im_plan_choices(plan, subject, im_plan_target(plan, subject->target));

        find_files(run, im_plan_model(plan, subject->model)->path, choices, false);
    }
}

bool im_run_identify(struct im_run *run, const json_t *earlier, struct im_error *err) {
    g_autoptr(GHashTable) hashes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    ask_targets(run, json_object_get(earlier, "targets"));
    for (struct im_queue *queue = run->queues; queue < run->queues + run->queue_count; queue++) {
        queue->cases = im_arena_array(run->plan->arena, queue->case_count, sizeof *queue->cases);
        for (size_t i = 0; i < queue->case_count; i++) {
            if (!identify_case(queue, queue->first_case + i, hashes, err))
                return false;
        }
    }
    if (run->attempt.shard)
        see_other_shards(run);
    return im_interrupt_check(err);
}
