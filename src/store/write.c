#include "store/sql.h"

static GBytes *pack_samples(const struct im_round *round) {
    uint64_t *words = g_new(uint64_t, 2 * round->count);

    for (size_t i = 0; i < round->count; i++) {
        words[2 * i] = GUINT64_TO_LE((uint64_t)round->samples[i].start_ns);
        words[2 * i + 1] = GUINT64_TO_LE((uint64_t)round->samples[i].duration_ns);
    }
    return g_bytes_new_take(words, round->count * IM_STORE_SAMPLE_BYTES);
}

static GBytes *pack_tokens(const struct im_round *round) {
    size_t count = round->token_ns ? round->count * round->tokens_each : 0;
    int64_t *words = g_new(int64_t, count);

    for (size_t i = 0; i < count; i++)
        words[i] = GINT64_TO_LE(round->token_ns[i]);
    return g_bytes_new_take(words, count * sizeof *words);
}

static const char insert_round[] =
    "INSERT INTO rounds (result, round, samples, tokens) VALUES (?, ?, ?, nullif(?, x''))";
static const char insert_result[] =
    "INSERT INTO results (id, attempt, slot, status, document, log) VALUES (?, ?, ?, ?, ?, ?) "
    "ON CONFLICT (id) DO NOTHING";

static bool insert(struct im_store *store, const struct im_result *result, const char *attempt,
                   const char *slot, struct im_error *err) {
    g_autoptr(json_t) document = im_result_to_json(result, IM_WITHOUT_SAMPLES);
    g_autofree char *id = result->id ? g_strdup(result->id) : g_uuid_string_random();
    g_autofree char *log = result->log ? g_utf8_make_valid(result->log, -1) : NULL;

    json_object_del(document, "log");
    g_autofree char *text = im_sql_json(document);

    if (!im_sql_change(store, err, insert_result, "tttttt", id, attempt, slot,
                       result->error ? "failed" : "ok", text, log))
        return false;
    if (sqlite3_changes(store->db) == 0)
        return true;
    int64_t number = sqlite3_last_insert_rowid(store->db);

    for (guint i = 0; i < result->rounds->len; i++) {
        const struct im_round *round = &g_array_index(result->rounds, struct im_round, i);
        g_autoptr(GBytes) samples = round->samples ? pack_samples(round) : NULL;
        g_autoptr(GBytes) tokens = pack_tokens(round);

        if (samples &&
            !im_sql_change(store, err, insert_round, "iibb", number, (int64_t)i, samples, tokens))
            return false;
    }
    return true;
}

static bool start_change(struct im_store *store, struct im_error *err) {
    return im_sql_change(store, err, "SAVEPOINT change", "");
}

static bool end_change(struct im_store *store, bool keep, struct im_error *err) {
    if (keep && im_sql_change(store, err, "RELEASE change", ""))
        return true;
    sqlite3_exec(store->db, "ROLLBACK TO change; RELEASE change", NULL, NULL, NULL);
    return false;
}

bool im_store_add(struct im_store *store, const struct im_result *result, const char *attempt,
                  const char *slot, struct im_error *err) {
    return start_change(store, err) &&
           end_change(store, insert(store, result, attempt, slot, err), err);
}

/* An attempt's plan comes along only if the source knows as many of its results as we do: an
 * older copy of a store must not undo a plan that changed on resuming. */
static bool merge_attempt(struct im_store *store, struct im_store *source, sqlite3_stmt *attempt,
                          struct im_error *err) {
    const char *id = im_sql_text(attempt, 0);
    g_autoptr(sqlite3_stmt) ours =
        im_sql_query(store, err,
                     "SELECT count(*), (SELECT started_unix_s FROM attempts WHERE id = ?1) "
                     "FROM results WHERE attempt = ?1",
                     "t", id);
    g_autoptr(sqlite3_stmt) slots = im_sql_query(
        source, err, "SELECT position, slot, label FROM slots WHERE attempt = ?", "t", id);
    int step;

    if (!ours || !slots)
        return false;
    if (sqlite3_step(ours) != SQLITE_ROW)
        return im_sql_fail(store, err);
    if (sqlite3_column_int64(ours, 0) > sqlite3_column_int64(attempt, 6) ||
        sqlite3_column_double(ours, 1) > sqlite3_column_double(attempt, 4))
        return true;
    if (!im_sql_change(store, err, "REPLACE INTO attempts VALUES (?, ?, ?, ?, ?, ?)", "ttttdt", id,
                       im_sql_text(attempt, 1), sqlite3_column_text(attempt, 2),
                       im_sql_text(attempt, 3), sqlite3_column_double(attempt, 4),
                       im_sql_text(attempt, 5)) ||
        !im_sql_change(store, err, "DELETE FROM slots WHERE attempt = ?", "t", id))
        return false;
    while ((step = sqlite3_step(slots)) == SQLITE_ROW) {
        if (!im_sql_change(store, err, "INSERT INTO slots VALUES (?, ?, ?, ?)", "titt", id,
                           (int64_t)sqlite3_column_int64(slots, 0), im_sql_text(slots, 1),
                           im_sql_text(slots, 2)))
            return false;
    }
    return step == SQLITE_DONE || im_sql_fail(source, err);
}

static GBytes *blob_at(sqlite3_stmt *row, int column) {
    const void *blob = sqlite3_column_blob(row, column);

    return g_bytes_new_static(blob, (size_t)sqlite3_column_bytes(row, column));
}

/* Row by row and unparsed, so that keys which this release does not know survive. */
static bool merge_result(struct im_store *store, struct im_store *source, sqlite3_stmt *result,
                         struct im_error *err) {
    if (!im_sql_change(store, err, insert_result, "tttttt", im_sql_text(result, 1),
                       sqlite3_column_text(result, 2), sqlite3_column_text(result, 3),
                       im_sql_text(result, 4), im_sql_text(result, 5),
                       sqlite3_column_text(result, 6)))
        return false;
    if (sqlite3_changes(store->db) == 0)
        return true;
    int64_t number = sqlite3_last_insert_rowid(store->db);
    g_autoptr(sqlite3_stmt) rounds =
        im_sql_query(source, err, "SELECT round, samples, tokens FROM rounds WHERE result = ?", "i",
                     (int64_t)sqlite3_column_int64(result, 0));
    int step;

    if (!rounds)
        return false;
    while ((step = sqlite3_step(rounds)) == SQLITE_ROW) {
        g_autoptr(GBytes) samples = blob_at(rounds, 1);
        g_autoptr(GBytes) tokens = blob_at(rounds, 2);

        if (!im_sql_change(store, err, insert_round, "iibb", number,
                           (int64_t)sqlite3_column_int64(rounds, 0), samples, tokens))
            return false;
    }
    return step == SQLITE_DONE || im_sql_fail(source, err);
}

static bool merge_rows(struct im_store *store, struct im_store *source, const char *sql,
                       bool (*merge)(struct im_store *, struct im_store *, sqlite3_stmt *,
                                     struct im_error *),
                       struct im_error *err) {
    g_autoptr(sqlite3_stmt) rows = im_sql_query(source, err, sql, "");
    int step;

    if (!rows)
        return false;
    while ((step = sqlite3_step(rows)) == SQLITE_ROW) {
        if (!merge(store, source, rows, err))
            return false;
    }
    return step == SQLITE_DONE || im_sql_fail(source, err);
}

static int64_t last_number(struct im_store *store, struct im_error *err) {
    g_autoptr(sqlite3_stmt) row = im_sql_query(store, err, "SELECT max(number) FROM results", "");

    return row && sqlite3_step(row) == SQLITE_ROW ? sqlite3_column_int64(row, 0) : 0;
}

bool im_store_merge(struct im_store *store, const char *path, int64_t *added,
                    struct im_error *err) {
    g_autoptr(im_store) source = im_store_open(path, IM_STORE_READ, err);

    if (!source || !start_change(store, err))
        return false;
    int64_t before = last_number(store, err);
    bool merged =
        merge_rows(store, source,
                   "SELECT id, run_id, shard, plan_sha256, started_unix_s, document, "
                   "(SELECT count(*) FROM results WHERE attempt = attempts.id) FROM attempts",
                   merge_attempt, err) &&
        merge_rows(store, source,
                   "SELECT number, id, attempt, slot, status, document, log FROM results "
                   "ORDER BY number",
                   merge_result, err);

    *added = last_number(store, err) - before;
    return end_change(store, merged, err);
}
