/* Begins or resumes an attempt, writes its plan to the store, and has the lanes work it off. */
#include "experiment/run/run.h"

#include <inttypes.h>
#include <string.h>

#include "experiment/option_files.h"
#include "experiment/stages/stages.h"
#include "protocol/fields.h"
#include "runtimes/runtimes.h"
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

static void add_lane(struct im_run *run, const struct im_plan_target *target, size_t first_case) {
    run->lanes[run->lane_count++] = (struct im_lane){
        run, target, first_case, .pending = g_array_new(FALSE, FALSE, sizeof(struct im_slot))};
}

static void add_all_lanes(struct im_run *run) {
    for (guint i = 0; i < run->plan->cases->len; i++) {
        const struct im_plan_case *next = im_plan_case(run->plan, i);

        if (i == 0 || next->target != next[-1].target)
            add_lane(run, im_plan_target(run->plan, next->target), i);
        run->lanes[run->lane_count - 1].case_count++;
    }
}

/* A rebuilt runtime makes its cases new ones, so that resuming cannot mix two builds. */
static bool find_own_runtime(struct im_run *run, struct im_error *err) {
    g_autofree char *tree = im_stage_runtime_tree(run->plan->experiment, err);
    g_autoptr(im_runtime_copy) copy =
        tree ? im_runtimes_from_tree(tree, "openvino", NULL, err) : NULL;
    g_autoptr(GChecksum) all = g_checksum_new(G_CHECKSUM_SHA256);
    char hex[IM_SHA256_TEXT_BYTES];

    if (!copy)
        return false;
    for (char **file = copy->files; *file; file++) {
        g_autofree char *path = g_build_filename(copy->folder, *file, NULL);

        if (!im_hash_file(path, hex, err))
            return false;
        g_checksum_update(all, (const guchar *)hex, -1);
    }
    run->runtime_tree = im_arena_strdup(run->plan->arena, tree);
    g_strlcpy(run->runtime_sha256, g_checksum_get_string(all), sizeof run->runtime_sha256);
    return true;
}

/* A model that is missing is no error here: its cases fail. */
static bool find_files(struct im_run *run, const struct im_lane *lane, struct im_error *err) {
    const struct im_plan *plan = run->plan;
    struct im_error ignored;

    for (size_t i = lane->first_case; i < lane->first_case + lane->case_count; i++) {
        const struct im_plan_case *subject = im_plan_case(plan, i);
        struct im_model_files *files = &run->models[subject->model];

        if (!files->path && (i == lane->first_case || subject->model != subject[-1].model))
            im_model_files_find(im_plan_model(plan, subject->model)->path, plan->arena, files,
                                &ignored);
        if (run->runtime_tree || !plan->experiment->openvino.mode)
            continue;
        g_autoptr(GPtrArray) choices = im_plan_choices(plan, subject, lane->target);

        if (im_plan_uses_own_runtime(plan, choices) && !find_own_runtime(run, err))
            return false;
    }
    return im_interrupt_check(err);
}

/* Once, so that a case keeps its name in the store if a file changes meanwhile. */
static GHashTable *hash_option_files(const struct im_plan *plan) {
    g_autoptr(GPtrArray) choices = im_option_files_choices(plan);
    GHashTable *hashes = g_hash_table_new_full(NULL, NULL, NULL, g_free);

    for (guint i = 0; i < choices->len; i++) {
        g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);

        im_option_files_hash(choices->pdata[i], checksum);
        g_hash_table_insert(hashes, choices->pdata[i], g_strdup(g_checksum_get_string(checksum)));
    }
    return hashes;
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

/* Returns the slots that are finished. */
static GHashTable *choose_attempt(struct im_run *run, bool resume, struct im_error *err) {
    struct im_attempt *attempt = &run->attempt;
    g_autofree char *id = NULL;
    double latest_unix_s = 0;

    if (!im_store_find_attempt(run->store, attempt->run_id, attempt->shard, &id, &latest_unix_s,
                               err))
        return NULL;
    if (id && !resume)
        im_log(IM_LOG_NOTICE, "Measuring everything again; earlier results stay in the store. To "
                              "run only what is missing, use --resume.");
    /* The newest attempt is the one reported, so this one must be, even if the clock went back. */
    attempt->started_unix_s =
        MAX((double)g_get_real_time() / G_USEC_PER_SEC, latest_unix_s + 0.001);
    if (id && resume) {
        attempt->started_unix_s = latest_unix_s;
    } else {
        g_free(id);
        id = g_uuid_string_random();
    }
    attempt->id = im_arena_strdup(run->plan->arena, id);
    return im_store_finished_slots(run->store, attempt->id, err);
}

/* Each case once, then each again. Every other pass goes backwards, so that no case is always
 * measured on the coolest device. */
static int by_turn(const void *left, const void *right) {
    const struct im_slot *a = left, *b = right;

    if (a->repeat != b->repeat)
        return a->repeat < b->repeat ? -1 : 1;
    return (a->case_index < b->case_index) == (a->repeat % 2 == 0) ? -1 : 1;
}

static bool plan_lane(struct im_lane *lane, GHashTable *finished, struct im_error *err) {
    const struct im_run *run = lane->run;
    int64_t repeats = run->plan->experiment->run.repeats;

    for (size_t i = lane->first_case; i < lane->first_case + lane->case_count; i++) {
        IM_AUTO_LANE_CASE view = im_lane_case_get(lane, i);
        g_autofree char *words = im_lane_case_label(&view);

        for (struct im_slot slot = {(uint32_t)i, 0}; slot.repeat < repeats; slot.repeat++) {
            g_autofree char *name = im_lane_case_slot(&view, slot.repeat);
            g_autofree char *label =
                g_strdup_printf("%s: %s, repeat %u", lane->target->name, words, slot.repeat);

            if (!im_store_plan_slot(run->store, run->attempt.id, name,
                                    (int64_t)i * repeats + slot.repeat, label, err))
                return false;
            if (!g_hash_table_contains(finished, name))
                g_array_append_val(lane->pending, slot);
        }
    }
    g_array_sort(lane->pending, by_turn);
    return true;
}

static bool begin(struct im_run *run, const struct im_stage_call *stage, const char *path,
                  struct im_error *err) {
    for (size_t i = 0; i < run->lane_count; i++) {
        if (!find_files(run, &run->lanes[i], err))
            return false;
    }
    run->store = im_stage_open_store(path, err);
    g_autoptr(GHashTable) finished = run->store ? choose_attempt(run, stage->resume, err) : NULL;

    if (!finished || !im_store_begin(run->store, err) ||
        !im_store_put_attempt(run->store, &run->attempt, err))
        return false;
    for (size_t i = 0; i < run->lane_count; i++) {
        if (!plan_lane(&run->lanes[i], finished, err))
            return false;
    }
    return im_store_commit(run->store, err);
}

static enum im_stage_outcome conclude(const struct im_run *run, struct im_stage_call *stage,
                                      const char *path, struct im_error *err) {
    struct im_store_tally tally = {0};
    int64_t earlier = 0;

    for (const struct im_lane *lane = run->lanes; lane < run->lanes + run->lane_count; lane++) {
        int64_t planned = (int64_t)lane->case_count * stage->experiment->run.repeats;

        earlier += planned - lane->pending->len;
        tally.ok += planned - lane->pending->len + (int64_t)(lane->done - lane->failed);
        tally.failed += (int64_t)lane->failed;
        tally.missing += (int64_t)(lane->pending->len - lane->done);
    }
    im_stage_print_tally(&tally, stage->summary);
    if (earlier)
        g_string_append_printf(stage->summary, " (%" PRId64 " done earlier)", earlier);
    g_string_append_printf(stage->summary, ", in %s", path);
    *err = run->store_failure;
    if (err->kind || !im_interrupt_check(err)) {
        im_advise(err, "The finished runs are kept. To continue, run again with --resume.");
        return IM_STAGE_FAILED;
    }
    if (tally.failed == 0)
        return IM_STAGE_DONE;
    im_fail(err, IM_ERR_RUNTIME,
            "%" PRId64 " of %" PRId64 " runs failed; --resume tries them again", tally.failed,
            tally.ok + tally.failed);
    return IM_STAGE_PARTLY;
}

static char *store_path(const struct im_stage_call *stage, const struct im_shard *shard) {
    g_autofree char *relative = shard ? g_strconcat("shards/", shard->id, ".db", NULL) : NULL;

    return shard && !stage->store ? im_experiment_path(stage->experiment, relative)
                                  : im_stage_store_path(stage);
}

static enum im_stage_outcome run_lanes(struct im_run *run, struct im_stage_call *stage,
                                       const GArray *shards, const struct im_shard *shard,
                                       struct im_error *err) {
    g_autofree char *path = store_path(stage, shard);
    g_autoptr(json_t) document = describe_attempt(run->plan, shards);
    char plan_sha256[IM_SHA256_TEXT_BYTES];
    enum im_stage_outcome outcome = IM_STAGE_FAILED;

    im_plan_hash(run->plan, stage->series, plan_sha256);
    run->attempt = (struct im_attempt){.run_id = stage->experiment->run_id,
                                       .shard = shard ? shard->id : NULL,
                                       .plan_sha256 = plan_sha256,
                                       .document = document};
    g_mutex_init(&run->lock);
    g_cond_init(&run->lane_ended);
    if (begin(run, stage, path, err)) {
        im_run_schedule(run);
        outcome = conclude(run, stage, path, err);
    }
    im_store_close(run->store);
    g_cond_clear(&run->lane_ended);
    g_mutex_clear(&run->lock);
    for (size_t i = 0; i < run->lane_count; i++)
        g_array_unref(run->lanes[i].pending);
    return outcome;
}

enum im_stage_outcome im_stage_run(struct im_stage_call *stage, struct im_error *err) {
    const struct im_plan *plan = stage->plan;

    if (!stage->experiment->run.enabled) {
        g_string_append(stage->summary, "skipped, as run.enabled is false");
        return IM_STAGE_DONE;
    }
    g_autoptr(GArray) shards = stage->shard ? im_plan_shards(plan) : NULL;
    const struct im_shard *shard = shards ? find_shard(shards, stage->shard, err) : NULL;
    g_autofree char *lock_name =
        g_strconcat("run", shard ? "-" : NULL, shard ? shard->id : NULL, NULL);
    /* A shard may be given out again while its first process is still ending. */
    IM_AUTO_LOCK lock =
        shards && !shard ? -1 : im_stage_lock(stage->experiment, lock_name, shard != NULL, err);
    IM_AUTO_LOCK machine_lock = -1;
    struct im_plan_target machine;

    if (lock < 0 ||
        (shard && !im_run_pick_machine(plan, shard->class_name, &machine, &machine_lock, err)))
        return IM_STAGE_FAILED;
    g_autoptr(GHashTable) file_hashes = hash_option_files(plan);
    struct im_run run = {
        .plan = plan,
        .file_hashes = file_hashes,
        .models = im_arena_array(plan->arena, plan->models->len, sizeof *run.models),
        .lanes = im_arena_array(plan->arena, plan->targets->len, sizeof *run.lanes),
    };

    if (shard) {
        add_lane(&run, &machine, shard->first_case);
        run.lanes[0].case_count = shard->case_count;
    } else {
        add_all_lanes(&run);
    }
    return run_lanes(&run, stage, shards, shard, err);
}
