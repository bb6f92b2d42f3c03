#include <inttypes.h>
#include <string.h>

#include "store/sql.h"

struct im_store_reader {
    struct im_store *store;
    enum im_samples samples;
    /* Only numbers are sorted, so the memory that a pass takes is that of one result. */
    sqlite3_stmt *numbers, *result;
    bool ended;
};

static const char *const orders[] = {
    [IM_STORE_HISTORY] =
        "SELECT r.number, r.attempt IS NOT NULL AND r.number NOT IN "
        "  (SELECT result FROM latest_slots WHERE result IS NOT NULL) "
        "FROM results r LEFT JOIN attempts a ON a.id = r.attempt "
        "WHERE r.status = 'ok' OR r.attempt IS NULL OR NOT EXISTS (SELECT 1 FROM results later "
        "  WHERE later.attempt = r.attempt AND later.slot = r.slot "
        "  AND (later.number > r.number OR later.status = 'ok')) "
        "ORDER BY a.started_unix_s, r.attempt, r.number",
    [IM_STORE_LATEST] =
        "SELECT result, 0 FROM (SELECT result, run_id, position FROM latest_slots "
        "  UNION ALL SELECT number, NULL, number FROM results WHERE attempt IS NULL) "
        "WHERE result IS NOT NULL ORDER BY run_id IS NULL, run_id, position",
};

struct im_store_reader *im_store_read(struct im_store *store, enum im_store_scope scope,
                                      enum im_samples samples, struct im_error *err) {
    g_autoptr(im_store_reader) reader = g_new0(struct im_store_reader, 1);

    reader->store = store;
    reader->samples = samples;
    reader->numbers = im_sql_query(store, err, orders[scope], "");
    if (reader->numbers)
        reader->result = im_sql_query(store, err,
                                      "SELECT id, iif(?2 IS 1 AND json_valid(document), "
                                      "json_remove(document, '$.properties'), "
                                      "document), log FROM results WHERE number = ?1",
                                      "");
    return reader->result ? g_steal_pointer(&reader) : NULL;
}

void im_store_skip_properties(struct im_store_reader *reader) {
    sqlite3_bind_int(reader->result, 2, 1);
}

void im_store_reader_free(struct im_store_reader *reader) {
    if (!reader)
        return;
    sqlite3_finalize(reader->numbers);
    sqlite3_finalize(reader->result);
    g_free(reader);
}

static bool unpack_tokens(sqlite3_stmt *row, struct im_round *round) {
    const void *blob = sqlite3_column_blob(row, 2);
    size_t size = (size_t)sqlite3_column_bytes(row, 2);

    if (size == 0)
        return true;
    if (round->count == 0 || size % (round->count * sizeof *round->token_ns) != 0)
        return false;
    g_free(round->token_ns);
    round->token_ns = g_memdup2(blob, size);
    round->tokens_each = size / sizeof *round->token_ns / round->count;
    for (size_t i = 0; i < round->count * round->tokens_each; i++)
        round->token_ns[i] = GINT64_FROM_LE(round->token_ns[i]);
    return true;
}

static bool unpack_round(sqlite3_stmt *row, struct im_result *result) {
    int64_t index = sqlite3_column_int64(row, 0);
    const void *blob = sqlite3_column_blob(row, 1);
    size_t size = (size_t)sqlite3_column_bytes(row, 1);

    if (index < 0 || index >= result->rounds->len)
        return false;
    struct im_round *round = &g_array_index(result->rounds, struct im_round, index);

    if (size % IM_STORE_SAMPLE_BYTES != 0 || size / IM_STORE_SAMPLE_BYTES != round->count)
        return false;
    G_STATIC_ASSERT(sizeof(struct im_sample) == IM_STORE_SAMPLE_BYTES);
    g_free(round->samples);
    round->samples = g_memdup2(blob, size);
#if G_BYTE_ORDER == G_BIG_ENDIAN
    for (size_t i = 0; i < round->count; i++) {
        round->samples[i].start_ns = GINT64_FROM_LE(round->samples[i].start_ns);
        round->samples[i].duration_ns = GINT64_FROM_LE(round->samples[i].duration_ns);
    }
#endif
    return unpack_tokens(row, round);
}

bool im_store_load_samples(struct im_store *store, struct im_result *result, struct im_error *err) {
    sqlite3_stmt *rows = im_sql_kept(store,
                                     "SELECT round, samples, tokens FROM rounds WHERE result = "
                                     "(SELECT number FROM results WHERE id = ?)",
                                     err);
    int step;

    if (!rows)
        return false;
    sqlite3_bind_text(rows, 1, result->id, -1, SQLITE_TRANSIENT);
    while ((step = sqlite3_step(rows)) == SQLITE_ROW && unpack_round(rows, result))
        continue;
    if (step == SQLITE_ROW)
        im_error_set(err, IM_ERR_FILE, "%s is damaged: the samples of result %s do not fit it",
                     store->path, result->id);
    else if (step != SQLITE_DONE)
        im_sql_fail(store, err);
    sqlite3_reset(rows);
    return step == SQLITE_DONE;
}

static struct im_result *parse_result(sqlite3_stmt *row, struct im_error *err) {
    const char *text = im_sql_text(row, 1);
    g_autoptr(json_t) document = im_json_parse(text, strlen(text), "document", err);
    struct im_result *result = document ? im_result_from_json(document, err) : NULL;

    if (result) {
        result->id = im_arena_strdup(result->arena, im_sql_text(row, 0));
        result->log = im_arena_strdup(result->arena, (const char *)sqlite3_column_text(row, 2));
    }
    return result;
}

bool im_store_next(struct im_store_reader *reader, struct im_result **result,
                   struct im_error *err) {
    int step = reader->ended ? SQLITE_DONE : sqlite3_step(reader->numbers);

    *result = NULL;
    reader->ended = step != SQLITE_ROW;
    if (reader->ended)
        return step == SQLITE_DONE || im_sql_fail(reader->store, err);
    int64_t number = sqlite3_column_int64(reader->numbers, 0);

    sqlite3_reset(reader->result);
    sqlite3_bind_int64(reader->result, 1, number);
    if (sqlite3_step(reader->result) != SQLITE_ROW)
        return im_sql_fail(reader->store, err);
    g_autoptr(im_result) next = parse_result(reader->result, err);

    if (!next)
        return im_context(err, "%s is damaged: result %" PRId64, reader->store->path, number);
    next->run.superseded = sqlite3_column_int(reader->numbers, 1) != 0;
    if (reader->samples == IM_WITH_SAMPLES && !im_store_load_samples(reader->store, next, err))
        return false;
    *result = g_steal_pointer(&next);
    return true;
}
