#include "store/attempt.h"

#include <inttypes.h>
#include <string.h>

#include "store/sql.h"

bool im_store_put_attempt(struct im_store *store, const struct im_attempt *attempt,
                          struct im_error *err) {
    g_autofree char *document = im_sql_json(attempt->document);

    return im_sql_change(store, err, "REPLACE INTO attempts VALUES (?, ?, ?, ?, ?, ?)", "ttttdt",
                         attempt->id, attempt->run_id, attempt->shard, attempt->plan_sha256,
                         attempt->started_unix_s, document) &&
           im_sql_change(store, err, "DELETE FROM slots WHERE attempt = ?", "t", attempt->id);
}

bool im_store_plan_slot(struct im_store *store, const char *attempt, const char *slot,
                        int64_t position, const char *label, struct im_error *err) {
    return im_sql_change(store, err, "INSERT INTO slots VALUES (?, ?, ?, ?)", "titt", attempt,
                         position, slot, label);
}

bool im_store_find_attempt(struct im_store *store, const char *run_id, const char *shard, char **id,
                           double *started_unix_s, struct im_error *err) {
    g_autoptr(sqlite3_stmt) row =
        im_sql_query(store, err,
                     "SELECT id, started_unix_s FROM attempts WHERE run_id = ? AND shard IS ? "
                     "ORDER BY started_unix_s DESC, id LIMIT 1",
                     "tt", run_id, shard);

    if (!row)
        return false;
    int step = sqlite3_step(row);

    if (step != SQLITE_ROW)
        return step == SQLITE_DONE || im_sql_fail(store, err);
    *id = g_strdup(im_sql_text(row, 0));
    *started_unix_s = sqlite3_column_double(row, 1);
    return true;
}

json_t *im_store_attempt_document(struct im_store *store, const char *run_id, const char *shard,
                                  struct im_error *err) {
    g_autoptr(sqlite3_stmt) row =
        im_sql_query(store, err,
                     "SELECT document FROM attempts WHERE run_id = ? AND shard IS ? "
                     "ORDER BY started_unix_s DESC, id LIMIT 1",
                     "tt", run_id, shard);

    return row && sqlite3_step(row) == SQLITE_ROW ? json_loads(im_sql_text(row, 0), 0, NULL) : NULL;
}

GHashTable *im_store_finished_slots(struct im_store *store, const char *attempt,
                                    struct im_error *err) {
    g_autoptr(GHashTable) slots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(sqlite3_stmt) rows = im_sql_query(
        store, err, "SELECT slot FROM results WHERE attempt = ? AND status = 'ok'", "t", attempt);
    int step;

    if (!rows)
        return NULL;
    while ((step = sqlite3_step(rows)) == SQLITE_ROW)
        g_hash_table_add(slots, g_strdup(im_sql_text(rows, 0)));
    if (step != SQLITE_DONE) {
        im_sql_fail(store, err);
        return NULL;
    }
    return g_steal_pointer(&slots);
}

bool im_store_complete_failure(struct im_store *store, const char *attempt, const char *slot,
                               struct im_result *result, struct im_error *err) {
    if (!result->error || result->effective)
        return true;
    g_autofree char *stem = g_strndup(slot, strcspn(slot, "."));
    g_autoptr(sqlite3_stmt) row =
        im_sql_query(store, err,
                     "SELECT json_extract(document, '$.runtime.version') "
                     "FROM results WHERE attempt = ?1 AND slot BETWEEN ?2 || '.' AND ?2 || '/' "
                     "AND status = 'ok' LIMIT 1",
                     "tt", attempt, stem);

    if (!row)
        return false;
    int step = sqlite3_step(row);

    if (step == SQLITE_ROW)
        result->runtime.version =
            im_arena_strdup(result->arena, (const char *)sqlite3_column_text(row, 0));
    return step == SQLITE_ROW || step == SQLITE_DONE || im_sql_fail(store, err);
}

/* `present_text` has a line for each shard that has an attempt. */
static void tally_absent_shards(const char *document_text, const char *present_text,
                                struct im_store_tally *tally, GPtrArray *missing) {
    g_autoptr(json_t) document = json_loads(document_text, 0, NULL);
    g_auto(GStrv) present = g_strsplit(present_text, "\n", -1);
    const json_t *shards = json_object_get(document, "shards");

    for (size_t i = 0; i < json_array_size(shards); i++) {
        const json_t *shard = json_array_get(shards, i);
        const char *id = im_json_get_text(shard, "id"), *label = im_json_get_text(shard, "label");
        int64_t runs = CLAMP(im_json_get_count(shard, "runs"), 0, INT32_MAX);

        if (!id || !label || g_strv_contains((const char *const *)present, id))
            continue;
        tally->missing += runs;
        if (missing)
            g_ptr_array_add(missing,
                            g_strdup_printf("shard %s, %s: all %" PRId64 " runs", id, label, runs));
    }
}

bool im_store_tally(struct im_store *store, const char *run_id, struct im_store_tally *tally,
                    GPtrArray *missing, struct im_error *err) {
    g_autoptr(sqlite3_stmt) shards =
        im_sql_query(store, err,
                     "SELECT document, group_concat(shard, char(10)) FROM latest_attempts "
                     "WHERE shard IS NOT NULL AND run_id = coalesce(?, run_id) GROUP BY run_id",
                     "t", run_id);
    g_autoptr(sqlite3_stmt) slots =
        im_sql_query(store, err,
                     "SELECT r.status, s.label FROM latest_slots s "
                     "LEFT JOIN results r ON r.number = s.result "
                     "WHERE s.run_id = coalesce(?, s.run_id) ORDER BY s.run_id, s.position",
                     "t", run_id);
    int step;

    *tally = (struct im_store_tally){0};
    if (!shards || !slots)
        return false;
    while ((step = sqlite3_step(shards)) == SQLITE_ROW)
        tally_absent_shards(im_sql_text(shards, 0), im_sql_text(shards, 1), tally, missing);
    if (step != SQLITE_DONE)
        return im_sql_fail(store, err);
    while ((step = sqlite3_step(slots)) == SQLITE_ROW) {
        const char *status = im_sql_text(slots, 0);

        if (strcmp(status, "ok") == 0) {
            tally->ok++;
        } else if (*status) {
            tally->failed++;
        } else {
            tally->missing++;
            if (missing)
                g_ptr_array_add(missing, g_strdup(im_sql_text(slots, 1)));
        }
    }
    return step == SQLITE_DONE || im_sql_fail(store, err);
}

bool im_store_list_failures(struct im_store *store, const char *run_id, GPtrArray *failed,
                            struct im_error *err) {
    g_autoptr(sqlite3_stmt) rows = im_sql_query(
        store, err,
        "SELECT s.label, iif(json_valid(r.document), json_extract(r.document, '$.error'), '') "
        "FROM latest_slots s JOIN results r ON r.number = s.result "
        "WHERE s.run_id = ? AND r.status != 'ok' ORDER BY s.position",
        "t", run_id);
    int step;

    if (!rows)
        return false;
    while ((step = sqlite3_step(rows)) == SQLITE_ROW) {
        const char *cause = im_sql_text(rows, 1);

        g_ptr_array_add(failed, g_strdup_printf("%s: %.*s", im_sql_text(rows, 0),
                                                (int)strcspn(cause, "\n"), cause));
    }
    return step == SQLITE_DONE || im_sql_fail(store, err);
}
