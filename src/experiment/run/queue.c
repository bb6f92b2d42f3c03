/* Measures the runs of one target. Each is on the disk before the next begins. */
#include <string.h>

#include "experiment/run/connection.h"
#include "experiment/run/dataset.h"
#include "measure/peak/peak.h"
#include "protocol/clock.h"
#include "result/identity.h"
#include "util/interrupt.h"
#include "util/log.h"
#include "util/text.h"

enum { MOST_ERRORS_SHOWN = 10, UNREACHED_PER_COMMIT = 4000 };

struct work {
    struct im_queue *queue;
    struct im_connection connection;
    bool *model_warmed, *case_warmed;
    GHashTable *errors_shown;
    GPtrArray *unsaved, *unsaved_slots;
};

static void show_doing(struct im_queue *queue, const char *text) {
    g_mutex_lock(&queue->run->lock);
    g_strlcpy(queue->doing, text, sizeof queue->doing);
    g_mutex_unlock(&queue->run->lock);
}

/* The discarded run of run.warmup. If it fails, the case that follows tells why. */
static void warm_model(struct work *work, const struct im_case *subject) {
    const struct im_choices *fixed = &work->queue->run->plan->experiment->run.warmup_options;
    g_autoptr(im_settings) settings = im_settings_new();
    const GArray *given = subject->settings->given;
    struct im_error ignored;

    for (guint i = 0; i < given->len; i++) {
        const struct im_given *next = &g_array_index(given, struct im_given, i);

        /* A compiled model in the cache would spare the first case its cold load. */
        if (next->option->group != IM_OPTIONS_LENGTH &&
            strcmp(next->option->name, "cache-dir") != 0)
            im_settings_set(settings, next->option->name, next->text, NULL, &ignored);
    }
    for (size_t i = 0; i < fixed->count; i++)
        im_settings_set(settings, fixed->items[i].option->name, fixed->items[i].standard, NULL,
                        &ignored);
    g_autoptr(im_case) brief = im_case_new(subject->model, settings, &ignored);

    if (!brief)
        return;
    brief->secrets = subject->secrets;
    im_result_free(im_bench_run(work->connection.session.target, brief, NULL));
}

static void warm_up(struct work *work, const struct im_queue_case *view,
                    struct im_planned_run planned, const struct im_case *subject) {
    const struct im_experiment *experiment = work->queue->run->plan->experiment;
    bool *case_warmed = &work->case_warmed[planned.case_index - work->queue->first_case];

    if (experiment->run.warmup && !work->model_warmed[view->subject->model])
        warm_model(work, subject);
    for (int64_t i = 0; !*case_warmed && i < experiment->run.warmup_runs; i++) {
        g_autoptr(im_result) discarded =
            im_bench_run(work->connection.session.target, subject, NULL);

        if (discarded->error)
            break;
    }
    work->model_warmed[view->subject->model] = *case_warmed = true;
}

static void add_profile(struct work *work, const struct im_case *subject,
                        struct im_result *result) {
    struct im_error err = {0};
    g_autoptr(im_stages) stages =
        im_session_profile(&work->connection.session, subject, result, &err);

    if (stages && im_peak_add_limits(work->connection.session.target, subject->settings, stages,
                                     result, &err))
        return;
    if (err.kind == IM_ERR_INTERRUPTED)
        im_result_fail(result, &err);
    else
        im_result_warn(result, "no_profile", "The profile could not be taken: %s", err.message);
}

static struct im_case *prepare(struct work *work, const struct im_queue_case *view,
                               struct im_settings *settings, struct im_error *err) {
    if (!im_connection_ready(&work->connection, settings, err))
        return NULL;
    g_autoptr(im_case) subject = im_case_new(view->model->path, settings, err);
    g_autoptr(im_result) foreseen = subject ? im_case_start_result(subject) : NULL;

    if (subject)
        subject->secrets = work->queue->run->plan->experiment->secrets;
    return subject && im_queue_case_check(view, foreseen, err) &&
                   im_session_rest(&work->connection.session, settings, err)
               ? g_steal_pointer(&subject)
               : NULL;
}

static struct im_result *measure(struct work *work, const struct im_queue_case *view,
                                 struct im_planned_run planned) {
    const struct im_session *session = &work->connection.session;
    struct im_error err = {0};
    g_autoptr(im_settings) settings = im_queue_case_settings(view, &err);
    g_autoptr(im_case) subject = err.kind ? NULL : prepare(work, view, settings, &err);

    if (subject) {
        /* No rest comes between the warm-up and the run. */
        warm_up(work, view, planned, subject);
        g_autoptr(im_result) result = im_bench_run(session->target, subject, session->observer);

        if (work->queue->run->plan->experiment->run.profile && planned.repeat == 0 &&
            !result->error)
            add_profile(work, subject, result);
        if (work->queue->run->plan->experiment->dataset.input && planned.repeat == 0 &&
            !result->error)
            im_queue_case_evaluate(view, session->target, settings, result);
        if (im_queue_case_check(view, result, &err))
            return g_steal_pointer(&result);
    }
    struct im_result *failed = im_case_failed_result(view->model->path, settings, &err);

    if (session->target)
        failed->target = json_deep_copy(im_target_facts(session->target));
    return failed;
}

static void tell(struct work *work, const struct im_result *result, const char *label,
                 struct im_planned_run planned) {
    const char *target = work->queue->target->name;
    guint shown = g_hash_table_size(work->errors_shown);

    if (!result->error)
        im_log(IM_LOG_DETAIL, "%s: %s, repeat %u: median %s", target, label, planned.repeat,
               im_format_ms(result->figures.median_ms).text);
    else if (shown < MOST_ERRORS_SHOWN && !im_interrupted() &&
             g_hash_table_add(work->errors_shown, g_strdup(result->error)))
        im_log(IM_LOG_ERROR, "%s: %s: %s", target,
               work->connection.session.failure.kind ? "all cases that are left" : label,
               result->error);
}

static bool store_unsaved(struct work *work, struct im_error *err) {
    const struct im_run *run = work->queue->run;

    if (!im_store_begin(run->store, err))
        return false;
    for (guint i = 0; i < work->unsaved->len; i++) {
        struct im_result *result = work->unsaved->pdata[i];
        const char *slot = work->unsaved_slots->pdata[i];

        if (!im_store_complete_failure(run->store, run->attempt.id, slot, result, err))
            return false;
        im_identity_stamp(result);
        if (!im_store_add(run->store, result, run->attempt.id, slot, err))
            return false;
    }
    return im_store_commit(run->store, err);
}

static bool save(struct work *work) {
    struct im_queue *queue = work->queue;
    struct im_error *failure = &queue->run->store_failure;

    g_mutex_lock(&queue->run->lock);
    bool saved = !failure->kind && (work->unsaved->len == 0 || store_unsaved(work, failure));

    for (guint i = 0; saved && i < work->unsaved->len; i++)
        queue->failed += ((const struct im_result *)work->unsaved->pdata[i])->error != NULL;
    queue->done += saved ? work->unsaved->len : 0;
    queue->latest_ns = im_clock_ns();
    g_mutex_unlock(&queue->run->lock);
    g_ptr_array_set_size(work->unsaved, 0);
    g_ptr_array_set_size(work->unsaved_slots, 0);
    return saved;
}

static bool take_turn(struct work *work, struct im_planned_run planned) {
    IM_AUTO_QUEUE_CASE view = im_queue_case_get(work->queue, planned.case_index);
    g_autofree char *label = im_plan_label(work->queue->run->plan, view.subject);

    show_doing(work->queue, label);
    g_autoptr(im_result) result = measure(work, &view, planned);

    /* A run that was interrupted before its first sample stays missing. */
    if (result->error && !result->cut_short && im_interrupted())
        return false;
    im_queue_case_mark(&view, planned.repeat, result);
    tell(work, result, label, planned);
    g_ptr_array_add(work->unsaved, g_steal_pointer(&result));
    g_ptr_array_add(work->unsaved_slots, im_queue_case_slot(&view, planned.repeat));
    /* The failures of a target that is gone cost nothing to make again. */
    return (work->connection.session.failure.kind && work->unsaved->len < UNREACHED_PER_COMMIT) ||
           save(work);
}

void *im_queue_run(void *context) {
    struct im_queue *queue = context;
    g_autofree bool *model_warmed = g_new0(bool, queue->run->plan->models->len);
    g_autofree bool *case_warmed = g_new0(bool, queue->case_count);
    g_autoptr(GHashTable) errors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) unsaved = im_results_new();
    g_autoptr(GPtrArray) slots = g_ptr_array_new_with_free_func(g_free);
    struct work work = {.queue = queue,
                        .connection = {.queue = queue, .session.failure = queue->unreachable},
                        .model_warmed = model_warmed,
                        .case_warmed = case_warmed,
                        .errors_shown = errors,
                        .unsaved = unsaved,
                        .unsaved_slots = slots};

    for (guint i = 0; i < queue->pending->len && !im_interrupted(); i++) {
        if (!take_turn(&work, g_array_index(queue->pending, struct im_planned_run, i)))
            break;
    }
    save(&work);
    im_connection_release(&work.connection);
    g_mutex_lock(&queue->run->lock);
    queue->ended = true;
    g_cond_signal(&queue->run->queue_ended);
    g_mutex_unlock(&queue->run->lock);
    return NULL;
}
