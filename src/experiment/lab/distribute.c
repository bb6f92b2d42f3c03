/* Gives shards out until each has come back whole. */
#include <stdio.h>
#include <string.h>

#include "experiment/lab/hosts.h"
#include "experiment/plan_files.h"
#include "measure/content.h"
#include "util/file.h"
#include "util/log.h"

static bool has_host(const struct im_lab *lab, const char *class_name, bool only_answered) {
    const struct im_host_entry *hosts = lab->plan->experiment->hosts.items;

    for (size_t i = 0; i < lab->plan->experiment->hosts.count; i++) {
        if ((lab->answered[i] || !only_answered) && im_lab_host_has(&hosts[i], class_name))
            return true;
    }
    return false;
}

static bool check_hosts(const struct im_lab *lab, const GArray *shards, struct im_error *err) {
    if (lab->plan->experiment->hosts.count == 0)
        return im_fail(err, IM_ERR_USAGE, "%s lists no hosts; add 'hosts: [HOST, ...]'",
                       lab->options->config);
    for (guint i = 0; i < shards->len; i++) {
        const char *class_name = g_array_index(shards, struct im_shard, i).class_name;

        if (!has_host(lab, class_name, false))
            return im_fail(err, IM_ERR_USAGE, "hosts: none has '%s' among its classes", class_name);
    }
    return true;
}

static void hash_plan_and_files(struct im_lab *lab, char hex[IM_SHA256_TEXT_BYTES]) {
    g_autoptr(GString) files = g_string_new(im_lab_files_name(lab));
    struct im_error ignored;

    for (size_t i = 0; i < lab->files.count; i++) {
        const char *hash = im_content_add(im_content_new(lab->arena), NULL,
                                          (const char *[]){lab->files.items[i], NULL}, &ignored);

        g_string_append(files, hash ? hash : "");
    }
    im_plan_hash(lab->plan, files->str, hex);
}

/* A series is one pass over the lab. It is continued only for the same plan and files. */
static bool begin_series(struct im_lab *lab, bool resume, struct im_error *err) {
    g_autofree char *shards = im_experiment_path(lab->plan->experiment, "shards");
    g_autofree char *note = g_build_filename(shards, "series.txt", NULL);
    g_autofree char *uuid = g_uuid_string_random();
    char plan_sha256[IM_SHA256_TEXT_BYTES];
    struct im_error ignored;

    hash_plan_and_files(lab, plan_sha256);
    g_autofree char *last = resume ? im_file_read_text(note, 100, &ignored) : NULL;
    bool continued = last && strncmp(last, plan_sha256, 8) == 0 &&
                     last[strspn(last, "0123456789abcdef")] == '\0';

    lab->series = continued ? im_arena_strdup(lab->arena, last)
                            : im_arena_printf(lab->arena, "%.8s%.8s", plan_sha256, uuid);
    lab->folder = im_arena_printf(lab->arena, "%s/%s", shards, lab->series);
    return im_folder_make(lab->folder, err) &&
           im_file_replace(note, lab->series, strlen(lab->series), err);
}

static char *store_of(const struct im_lab *lab, const struct im_shard *shard) {
    return g_strdup_printf("%s/%s.db", lab->folder, shard->id);
}

static bool came_back(const struct im_lab *lab, const struct im_shard *shard,
                      bool only_without_failures) {
    g_autofree char *path = store_of(lab, shard);
    struct im_error ignored;
    g_autoptr(im_store) store = im_store_open(path, IM_STORE_READ, &ignored);
    struct im_store_tally tally;

    return store && im_store_tally(store, NULL, &tally, NULL, &ignored) &&
           tally.ok + (only_without_failures ? 0 : tally.failed) ==
               (int64_t)shard->case_count * lab->plan->experiment->run.repeats;
}

/* Another host's store is about to take the place of this one, which must not be lost. */
static void set_aside(const struct im_lab *lab, const struct im_shard *shard) {
    g_autofree char *path = store_of(lab, shard), *uuid = g_uuid_string_random();
    g_autofree char *aside = g_strdup_printf("%s/earlier-%.8s.db", lab->folder, uuid);

    rename(path, aside);
}

static bool give_out(struct im_lab *lab, const GArray *shards, struct im_error *err) {
    for (int64_t round = 0; round <= lab->options->retries; round++) {
        g_autoptr(GPtrArray) pending = g_ptr_array_new();

        for (guint i = 0; i < shards->len; i++) {
            if (!came_back(lab, &g_array_index(shards, struct im_shard, i), round == 0))
                g_ptr_array_add(pending, &g_array_index(shards, struct im_shard, i));
        }
        if (pending->len && !im_lab_call_hosts(lab, err))
            return false;
        for (guint i = pending->len; i-- > 0;) {
            if (has_host(lab, ((const struct im_shard *)pending->pdata[i])->class_name, true))
                set_aside(lab, pending->pdata[i]);
            else
                g_ptr_array_remove_index(pending, i);
        }
        if (pending->len == 0)
            break;
        im_log(IM_LOG_NOTICE, "%s %u of %u shards", round ? "Retrying" : "Running", pending->len,
               shards->len);
        if (!im_lab_run_parallel(lab, pending, err))
            return false;
    }
    return true;
}

enum im_step_outcome im_lab_distribute(struct im_step_call *step,
                                       const struct im_lab_options *options, struct im_error *err) {
    g_autoptr(im_arena) arena = im_arena_new();
    g_autoptr(GArray) shards = im_plan_shards(step->plan);
    g_autoptr(GPtrArray) stores = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *path = im_step_store_path(step);
    struct im_lab lab = {
        step->plan, options, arena, .files = im_plan_files(step->plan, arena),
        .answered = im_arena_array(arena, step->experiment->hosts.count + 1, sizeof(bool))};

    if (!check_hosts(&lab, shards, err))
        return IM_STEP_FAILED;
    IM_AUTO_LOCK lock = im_step_lock(step->experiment, "distribute", false, err);

    if (lock < 0 || !begin_series(&lab, step->resume, err) || !give_out(&lab, shards, err))
        return IM_STEP_FAILED;
    if (im_lab_find_stores(lab.folder, stores, err))
        return im_lab_merge(stores, path, step->summary, err);
    im_fail(err, IM_ERR_TARGET, "no shard came back");
    return IM_STEP_FAILED;
}
