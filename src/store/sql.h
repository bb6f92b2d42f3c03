/* What the files of store/ share. */
#ifndef IM_STORE_SQL_H
#define IM_STORE_SQL_H

#include <sqlite3.h>

#include "store/store.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

enum { IM_STORE_SAMPLE_BYTES = 16 };

struct im_store {
    sqlite3 *db;
    char *path;
    enum im_store_mode mode;
    int64_t changes_before_batch;
    bool told_of_log;
    GHashTable *statements; /* by the address of their text */
};

/* Item N takes a store from version N to N + 1. */
extern const char *const im_store_migrations[IM_STORE_VERSION];
/* Makes them anew. Call it within a batch. */
bool im_store_put_views(struct im_store *store, struct im_error *err);

/* Sets the error from SQLite's last one, and gives false. */
bool im_sql_fail(const struct im_store *store, struct im_error *err);
bool im_sql_run(struct im_store *store, const char *sql, struct im_error *err);
/* `types` has a letter per argument: t (text or NULL), i (int64_t), d (double), b (GBytes). The
 * values are copied. The caller finalizes the statement. */
sqlite3_stmt *im_sql_query(struct im_store *store, struct im_error *err, const char *sql,
                           const char *types, ...);
/* `sql` is a literal: its compiled form is kept, and belongs to the store. Reset it after use. */
sqlite3_stmt *im_sql_kept(struct im_store *store, const char *sql, struct im_error *err);
/* Runs a statement without rows, which is kept likewise. `types` is as for a query. */
bool im_sql_change(struct im_store *store, struct im_error *err, const char *sql, const char *types,
                   ...);
/* Never NULL. */
const char *im_sql_text(sqlite3_stmt *row, int column);
/* Compact JSON that keeps every bit of a number. Free it with g_free(). */
char *im_sql_json(const json_t *value);

#endif
