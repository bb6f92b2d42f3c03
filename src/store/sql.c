#include "store/sql.h"

#include <stdarg.h>
#include <stdlib.h>

bool im_sql_fail(const struct im_store *store, struct im_error *err) {
    int code = sqlite3_errcode(store->db);
    int cause =
        code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(store->db) : 0;

    return im_fail(err, IM_ERR_FILE, "cannot %s the store %s: %s%s%s",
                   store->mode == IM_STORE_WRITE ? "write" : "read", store->path,
                   sqlite3_errmsg(store->db), cause ? ": " : "", cause ? g_strerror(cause) : "");
}

bool im_sql_run(struct im_store *store, const char *sql, struct im_error *err) {
    return sqlite3_exec(store->db, sql, NULL, NULL, NULL) == SQLITE_OK || im_sql_fail(store, err);
}

static int bind_bytes(sqlite3_stmt *statement, int index, GBytes *bytes) {
    size_t size;
    const void *data = g_bytes_get_data(bytes, &size);

    return sqlite3_bind_blob64(statement, index, data ? data : "", size, SQLITE_TRANSIENT);
}

static bool bind(sqlite3_stmt *statement, const char *types, va_list values) {
    int code = SQLITE_OK;

    for (int i = 1; code == SQLITE_OK && *types; i++, types++) {
        if (*types == 't')
            code =
                sqlite3_bind_text(statement, i, va_arg(values, const char *), -1, SQLITE_TRANSIENT);
        else if (*types == 'i')
            code = sqlite3_bind_int64(statement, i, va_arg(values, int64_t));
        else if (*types == 'd')
            code = sqlite3_bind_double(statement, i, va_arg(values, double));
        else
            code = bind_bytes(statement, i, va_arg(values, GBytes *));
    }
    return code == SQLITE_OK;
}

sqlite3_stmt *im_sql_query(struct im_store *store, struct im_error *err, const char *sql,
                           const char *types, ...) {
    g_autoptr(sqlite3_stmt) statement = NULL;
    va_list values;

    va_start(values, types);
    bool ready = sqlite3_prepare_v2(store->db, sql, -1, &statement, NULL) == SQLITE_OK &&
                 bind(statement, types, values);
    va_end(values);
    if (!ready) {
        im_sql_fail(store, err);
        return NULL;
    }
    return g_steal_pointer(&statement);
}

sqlite3_stmt *im_sql_kept(struct im_store *store, const char *sql, struct im_error *err) {
    sqlite3_stmt *statement = g_hash_table_lookup(store->statements, sql);

    if (!statement && (statement = im_sql_query(store, err, sql, "")))
        g_hash_table_insert(store->statements, (void *)sql, statement);
    return statement;
}

bool im_sql_change(struct im_store *store, struct im_error *err, const char *sql, const char *types,
                   ...) {
    sqlite3_stmt *statement = im_sql_kept(store, sql, err);
    va_list values;

    if (!statement)
        return false;
    va_start(values, types);
    bool done = (bind(statement, types, values) && sqlite3_step(statement) == SQLITE_DONE) ||
                im_sql_fail(store, err);
    va_end(values);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return done;
}

const char *im_sql_text(sqlite3_stmt *row, int column) {
    const char *text = (const char *)sqlite3_column_text(row, column);

    return text ? text : "";
}

char *im_sql_json(const json_t *value) {
    char *dumped = json_dumps(value, JSON_COMPACT);
    char *copy = g_strdup(dumped ? dumped : "{}");

    free(dumped);
    return copy;
}
