/* Measures the runs of one target. Each is on the disk before the next begins. */
#include <string.h>

#include "experiment/run/connection.h"
#include "measure/bench.h"
#include "measure/profile.h"
#include "protocol/clock.h"
#include "util/interrupt.h"
#include "util/log.h"
#include "util/text.h"

enum { MOST_ERRORS_SHOWN = 10, UNREACHED_PER_COMMIT = 4000 };

struct work {
    struct im_lane *lane;
    struct im_connection connection;
    bool *model_warmed, *case_warmed;
    bool has_run;
    GHashTable *errors_shown;
    GPtrArray *unsaved, *unsaved_slots;
};

static void show_doing(struct im_lane *lane, const char *text) {
    g_mutex_lock(&lane->run->lock);
    g_strlcpy(lane->doing, text, sizeof lane->doing);
    g_mutex_unlock(&lane->run->lock);
}

/* The pause comes between runs; the wait for a temperature comes before the first too. */
static bool cool_down(struct work *work, const struct im_settings *settings, struct im_error *err) {
    struct im_settings pause = *settings;

    if (!work->has_run)
        pause.cooldown_s = 0;
    work->has_run = true;
    return im_target_cool_down(work->connection.target, &pause, err);
}

/* OVMobileBench's warm-up. If it fails, the case that follows tells why. */
static void warm_model(struct work *work, const struct im_case *subject) {
    static const char *const fixed[][2] = {{"device", "CPU"},
                                           {"api", "sync"},
                                           {"iterations", "10"},
                                           {"warmup", "1"},
                                           {"timeout", "30"}};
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
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
        im_settings_set(settings, fixed[i][0], fixed[i][1], NULL, &ignored);
    g_autoptr(im_case) brief = im_case_new(subject->model, settings, &ignored);

    if (brief)
        im_result_free(im_bench_run(work->connection.target, brief, NULL));
}

static void warm_up(struct work *work, const struct im_lane_case *view, struct im_slot slot,
                    const struct im_case *subject) {
    const struct im_experiment *experiment = work->lane->run->plan->experiment;
    bool *case_warmed = &work->case_warmed[slot.case_index - work->lane->first_case];

    if (experiment->run.warmup && !work->model_warmed[view->subject->model])
        warm_model(work, subject);
    for (int64_t i = 0; !*case_warmed && i < experiment->run.warmup_runs; i++) {
        g_autoptr(im_result) discarded = im_bench_run(work->connection.target, subject, NULL);

        if (discarded->error)
            break;
    }
    work->model_warmed[view->subject->model] = *case_warmed = true;
}

static void add_profile(struct work *work, const struct im_case *subject,
                        struct im_result *result) {
    struct im_error err = {0};

    if (im_profile_run(work->connection.target, subject, result, &err))
        return;
    if (err.kind == IM_ERR_INTERRUPTED)
        im_result_fail(result, &err);
    else
        im_result_warn(result, "no_profile", "The profile could not be taken: %s", err.message);
}

static struct im_result *measure(struct work *work, const struct im_lane_case *view,
                                 struct im_slot slot) {
    const struct im_plan *plan = work->lane->run->plan;
    struct im_error err = {0};
    g_autoptr(im_settings) settings = im_plan_target_settings(work->lane->target, &err);
    g_autoptr(im_case) subject = NULL;

    if (!settings) {
        work->connection.failure = err;
        settings = im_settings_new();
    }
    if (im_plan_apply(plan, view->subject, view->choices, settings, &err) &&
        im_connection_ready(&work->connection, view, settings, &err))
        subject = im_case_new(view->model->path, settings, &err);
    if (!subject || !cool_down(work, settings, &err)) {
        struct im_result *failed = im_case_failed_result(view->model->path, settings, &err);

        if (work->connection.target)
            failed->target = json_deep_copy(im_target_facts(work->connection.target));
        return failed;
    }
    warm_up(work, view, slot, subject);
    struct im_result *result = im_bench_run(work->connection.target, subject, NULL);

    if (plan->experiment->run.profile && slot.repeat == 0 && !result->error)
        add_profile(work, subject, result);
    return result;
}

static void tell(struct work *work, const struct im_result *result, const char *label,
                 struct im_slot slot) {
    const char *target = work->lane->target->name;
    guint shown = g_hash_table_size(work->errors_shown);

    if (!result->error)
        im_log(IM_LOG_DETAIL, "%s: %s, repeat %u: median %s", target, label, slot.repeat,
               im_format_ms(result->figures.median_ms).text);
    else if (shown < MOST_ERRORS_SHOWN &&
             g_hash_table_add(work->errors_shown, g_strdup(result->error)))
        im_log(IM_LOG_ERROR, "%s: %s: %s", target,
               work->connection.failure.kind ? "all cases that are left" : label, result->error);
}

static bool store_unsaved(struct work *work, struct im_error *err) {
    const struct im_run *run = work->lane->run;

    if (!im_store_begin(run->store, err))
        return false;
    for (guint i = 0; i < work->unsaved->len; i++) {
        struct im_result *result = work->unsaved->pdata[i];
        const char *slot = work->unsaved_slots->pdata[i];

        if (!im_store_identify_failure(run->store, run->attempt.id, slot, result, err) ||
            !im_store_add(run->store, result, run->attempt.id, slot, err))
            return false;
    }
    return im_store_commit(run->store, err);
}

static bool save(struct work *work) {
    struct im_lane *lane = work->lane;
    struct im_error *failure = &lane->run->store_failure;

    g_mutex_lock(&lane->run->lock);
    bool saved = !failure->kind && (work->unsaved->len == 0 || store_unsaved(work, failure));

    for (guint i = 0; saved && i < work->unsaved->len; i++)
        lane->failed += ((const struct im_result *)work->unsaved->pdata[i])->error != NULL;
    lane->done += saved ? work->unsaved->len : 0;
    lane->latest_ns = im_clock_ns();
    g_mutex_unlock(&lane->run->lock);
    g_ptr_array_set_size(work->unsaved, 0);
    g_ptr_array_set_size(work->unsaved_slots, 0);
    return saved;
}

static bool take_turn(struct work *work, struct im_slot slot) {
    IM_AUTO_LANE_CASE view = im_lane_case_get(work->lane, slot.case_index);
    g_autofree char *label = im_lane_case_label(&view);

    show_doing(work->lane, label);
    g_autoptr(im_result) result = measure(work, &view, slot);

    /* A run that was cut short is not a failure: it stays missing. */
    if (result->error && im_interrupted())
        return false;
    im_lane_case_mark(&view, slot.repeat, result);
    tell(work, result, label, slot);
    g_ptr_array_add(work->unsaved, g_steal_pointer(&result));
    g_ptr_array_add(work->unsaved_slots, im_lane_case_slot(&view, slot.repeat));
    /* The failures of a target that is gone cost nothing to make again. */
    return (work->connection.failure.kind && work->unsaved->len < UNREACHED_PER_COMMIT) ||
           save(work);
}

void *im_lane_run(void *context) {
    struct im_lane *lane = context;
    g_autofree bool *model_warmed = g_new0(bool, lane->run->plan->models->len);
    g_autofree bool *case_warmed = g_new0(bool, lane->case_count);
    g_autoptr(GHashTable) errors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) unsaved = im_results_new();
    g_autoptr(GPtrArray) slots = g_ptr_array_new_with_free_func(g_free);
    struct work work = {lane,  {.lane = lane}, model_warmed, case_warmed,
                        false, errors,         unsaved,      slots};

    for (guint i = 0; i < lane->pending->len && !im_interrupted(); i++) {
        if (!take_turn(&work, g_array_index(lane->pending, struct im_slot, i)))
            break;
    }
    save(&work);
    im_connection_release(&work.connection);
    g_mutex_lock(&lane->run->lock);
    lane->ended = true;
    g_cond_signal(&lane->run->lane_ended);
    g_mutex_unlock(&lane->run->lock);
    return NULL;
}
