/* Begins or resumes an attempt, writes its plan to the store, and has the queues work it off. */
#include "experiment/run/run.h"

#include <inttypes.h>
#include <string.h>

#include "experiment/steps/steps.h"
#include "protocol/fields.h"
#include "util/interrupt.h"
#include "util/log.h"

static const struct im_shard *find_shard(const GArray *shards, const char *wanted,
                                         struct im_error *err) {
    int64_t number;

    for (guint i = 0; i < shards->len; i++) {
        if (strcmp(g_array_index(shards, struct im_shard, i).id, wanted) == 0)
            return &g_array_index(shards, struct im_shard, i);
    }
    if (im_parse_int(wanted, &number) && number >= 1 && number <= shards->len)
        return &g_array_index(shards, struct im_shard, number - 1);
    im_fail(err, IM_ERR_USAGE,
            "--shard: '%.200s' is neither an id from 'plan --shards' nor a number from 1 to %u",
            wanted, shards->len);
    return NULL;
}

static void add_queue(struct im_run *run, const struct im_plan_target *target, size_t first_case) {
    run->queues[run->queue_count++] =
        (struct im_queue){run, target, first_case,
                          .pending = g_array_new(FALSE, FALSE, sizeof(struct im_planned_run))};
}

static void add_all_queues(struct im_run *run) {
    for (guint i = 0; i < run->plan->cases->len; i++) {
        const struct im_plan_case *next = im_plan_case(run->plan, i);

        if (i == 0 || next->target != next[-1].target)
            add_queue(run, im_plan_target(run->plan, next->target), i);
        run->queues[run->queue_count - 1].case_count++;
    }
}

static json_t *describe_attempt(const struct im_plan *plan, const GArray *shards) {
    json_t *document = json_pack("{so}", "project", im_experiment_project(plan->experiment));
    json_t *listed = json_array();

    im_json_set_text(document, "host", g_get_host_name());
    im_json_set_text(document, "infermeter_version", IM_VERSION);
    for (guint i = 0; shards && i < shards->len; i++) {
        const struct im_shard *shard = &g_array_index(shards, struct im_shard, i);
        g_autofree char *label = g_strconcat(shard->model, " on ", shard->class_name, NULL);
        json_t *entry = json_pack("{ssso}", "id", shard->id, "label", im_json_text(label));

        im_json_set_count(entry, "runs",
                          (int64_t)shard->case_count * plan->experiment->run.repeats);
        json_array_append_new(listed, entry);
    }
    im_json_set(document, "shards", listed);
    im_json_set(document, "phones", json_deep_copy(plan->phones));
    return document;
}

/* `earlier` gets the document of the attempt that is to be resumed, if there is one. */
static bool choose_attempt(struct im_run *run, bool resume, json_t **earlier,
                           struct im_error *err) {
    struct im_attempt *attempt = &run->attempt;
    g_autofree char *id = NULL;
    double latest_unix_s = 0;

    if (!im_store_find_attempt(run->store, attempt->run_id, attempt->shard, &id, &latest_unix_s,
                               err))
        return false;
    if (id && resume)
        *earlier = im_store_attempt_document(run->store, attempt->run_id, attempt->shard, err);
    bool continued = json_object_get(*earlier, "targets");

    if (id && !continued)
        im_log(IM_LOG_NOTICE, "Measuring everything again; earlier results stay in the store. %s",
               resume ? "They are from an earlier release, which did not record the runtime's "
                        "build, so they cannot be resumed."
                      : "To run only what is missing, use --resume.");
    /* The newest attempt is the one reported, so this one must be, even if the clock went back. A
     * resumed shard is the newest of all shards too, as it has seen the files as they are now. */
    attempt->started_unix_s =
        continued && !attempt->shard
            ? latest_unix_s
            : MAX((double)g_get_real_time() / G_USEC_PER_SEC, latest_unix_s + 0.001);
    g_autofree char *fresh = g_uuid_string_random();

    attempt->id = im_arena_strdup(run->plan->arena, continued ? id : fresh);
    return true;
}

/* Each case once, then each again. Every other pass goes backwards, so that no case is always
 * measured on the coolest device. */
static int by_turn(const void *left, const void *right) {
    const struct im_planned_run *a = left, *b = right;

    if (a->repeat != b->repeat)
        return a->repeat < b->repeat ? -1 : 1;
    return (a->case_index < b->case_index) == (a->repeat % 2 == 0) ? -1 : 1;
}

/* Takes the planned runs out of `finished`. */
static bool plan_queue(struct im_queue *queue, GHashTable *finished, struct im_error *err) {
    const struct im_run *run = queue->run;
    int64_t repeats = run->plan->experiment->run.repeats;

    for (size_t i = queue->first_case; i < queue->first_case + queue->case_count; i++) {
        IM_AUTO_QUEUE_CASE view = im_queue_case_get(queue, i);
        g_autofree char *words = im_plan_label(run->plan, view.subject);

        for (struct im_planned_run next = {(uint32_t)i, 0}; next.repeat < repeats; next.repeat++) {
            g_autofree char *name = im_queue_case_slot(&view, next.repeat);
            g_autofree char *label =
                g_strdup_printf("%s: %s, repeat %u", queue->target->name, words, next.repeat);

            if (!im_store_plan_slot(run->store, run->attempt.id, name,
                                    (int64_t)i * repeats + next.repeat, label, err))
                return false;
            if (!g_hash_table_remove(finished, name))
                g_array_append_val(queue->pending, next);
        }
    }
    g_array_sort(queue->pending, by_turn);
    return true;
}

static bool begin(struct im_run *run, const struct im_step_call *step, const char *path,
                  struct im_error *err) {
    g_autoptr(json_t) earlier = NULL;

    run->store = im_step_open_store(path, err);
    if (!run->store || !choose_attempt(run, step->resume, &earlier, err) ||
        !im_run_identify(run, earlier, err))
        return false;
    g_autoptr(GHashTable) finished = im_store_finished_slots(run->store, run->attempt.id, err);

    if (!finished || !im_store_begin(run->store, err) ||
        !im_store_put_attempt(run->store, &run->attempt, err))
        return false;
    for (size_t i = 0; i < run->queue_count; i++) {
        if (!plan_queue(&run->queues[i], finished, err))
            return false;
    }
    if (g_hash_table_size(finished))
        im_log(IM_LOG_NOTICE,
               "%u earlier result%s will only be history: the plan, a model, an input, a runtime "
               "or a machine has changed.",
               g_hash_table_size(finished), g_hash_table_size(finished) == 1 ? "" : "s");
    return im_store_commit(run->store, err);
}

static enum im_step_outcome conclude(const struct im_run *run, struct im_step_call *step,
                                     const char *path, struct im_error *err) {
    struct im_store_tally tally = {0};
    int64_t earlier = 0;

    for (const struct im_queue *queue = run->queues; queue < run->queues + run->queue_count;
         queue++) {
        int64_t planned = (int64_t)queue->case_count * step->experiment->run.repeats;

        earlier += planned - queue->pending->len;
        tally.ok += planned - queue->pending->len + (int64_t)(queue->done - queue->failed);
        tally.failed += (int64_t)queue->failed;
        tally.missing += (int64_t)(queue->pending->len - queue->done);
    }
    im_step_print_tally(&tally, step->summary);
    if (earlier)
        g_string_append_printf(step->summary, " (%" PRId64 " done earlier)", earlier);
    g_string_append_printf(step->summary, ", in %s", path);
    *err = run->store_failure;
    if (err->kind || !im_interrupt_check(err)) {
        im_advise(err, "The finished runs are kept. To continue, run again with --resume.");
        return IM_STEP_FAILED;
    }
    if (tally.failed == 0)
        return IM_STEP_DONE;
    im_fail(err, IM_ERR_RUNTIME,
            "%" PRId64 " of %" PRId64 " runs failed; --resume tries them again", tally.failed,
            tally.ok + tally.failed);
    return IM_STEP_PARTLY;
}

static char *store_path(const struct im_step_call *step, const struct im_shard *shard) {
    g_autofree char *relative = shard ? g_strconcat("shards/", shard->id, ".db", NULL) : NULL;

    return shard && !step->store ? im_experiment_path(step->experiment, relative)
                                 : im_step_store_path(step);
}

static enum im_step_outcome run_queues(struct im_run *run, struct im_step_call *step,
                                       const GArray *shards, const struct im_shard *shard,
                                       struct im_error *err) {
    g_autofree char *path = store_path(step, shard);
    g_autoptr(json_t) document = describe_attempt(run->plan, shards);
    char plan_sha256[IM_SHA256_TEXT_BYTES];
    enum im_step_outcome outcome = IM_STEP_FAILED;

    run->document = document;
    im_plan_hash(run->plan, step->series, plan_sha256);
    run->attempt = (struct im_attempt){.run_id = step->experiment->run_id,
                                       .shard = shard ? shard->id : NULL,
                                       .plan_sha256 = plan_sha256,
                                       .document = document};
    g_mutex_init(&run->lock);
    g_cond_init(&run->queue_ended);
    if (begin(run, step, path, err)) {
        im_run_schedule(run);
        outcome = conclude(run, step, path, err);
    }
    im_store_close(run->store);
    g_cond_clear(&run->queue_ended);
    g_mutex_clear(&run->lock);
    for (size_t i = 0; i < run->queue_count; i++)
        g_array_unref(run->queues[i].pending);
    return outcome;
}

enum im_step_outcome im_step_run(struct im_step_call *step, struct im_error *err) {
    const struct im_plan *plan = step->plan;

    if (!step->experiment->run.enabled) {
        g_string_append(step->summary, "skipped, as run.enabled is false");
        return IM_STEP_DONE;
    }
    g_autoptr(GArray) shards = step->shard ? im_plan_shards(plan) : NULL;
    const struct im_shard *shard = shards ? find_shard(shards, step->shard, err) : NULL;
    g_autofree char *lock_name =
        g_strconcat("run", shard ? "-" : NULL, shard ? shard->id : NULL, NULL);
    /* A shard may be given out again while its first process is still ending. */
    IM_AUTO_LOCK lock =
        shards && !shard ? -1 : im_step_lock(step->experiment, lock_name, shard != NULL, err);
    IM_AUTO_LOCK machine_lock = -1;
    struct im_plan_target machine;

    if (lock < 0 ||
        (shard && !im_run_pick_machine(plan, shard->class_name, &machine, &machine_lock, err)))
        return IM_STEP_FAILED;
    g_autoptr(GHashTable) found =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)im_result_free);
    struct im_run run = {
        .plan = plan,
        .found = found,
        .queues = im_arena_array(plan->arena, plan->targets->len, sizeof *run.queues),
    };

    if (shard) {
        add_queue(&run, &machine, shard->first_case);
        run.queues[0].case_count = shard->case_count;
    } else {
        add_all_queues(&run);
    }
    return run_queues(&run, step, shards, shard, err);
}
