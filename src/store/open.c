#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "store/sql.h"
#include "util/log.h"

enum {
    APPLICATION_ID = 0x494d5452 /* "IMTR" */,
    BUSY_TIMEOUT_MS = 60000,
    LARGE_BATCH_ROWS = 1000,
    READER_PATIENCE_MS = 2000
};

bool im_store_recognize(const void *bytes, size_t size) {
    static const char magic[] = "SQLite format 3";

    return size >= sizeof magic && memcmp(bytes, magic, sizeof magic) == 0;
}

static void finalize(void *statement) {
    sqlite3_finalize(statement);
}

static bool connect_to(struct im_store *store, const char *path, int flags, struct im_error *err) {
    if (sqlite3_open_v2(path, &store->db, flags, NULL) != SQLITE_OK)
        return im_sql_fail(store, err);
    sqlite3_busy_timeout(store->db, BUSY_TIMEOUT_MS);
    /* A store may come from anyone. */
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    return true;
}

static bool read_number(struct im_store *store, const char *sql, int64_t *number,
                        struct im_error *err) {
    g_autoptr(sqlite3_stmt) row = im_sql_query(store, err, sql, "");

    if (!row)
        return false;
    if (sqlite3_step(row) != SQLITE_ROW)
        return im_sql_fail(store, err);
    *number = sqlite3_column_int64(row, 0);
    return true;
}

/* Version 0 is an empty file, as left by a run that was killed at its start. */
static bool read_version(struct im_store *store, int64_t *version, struct im_error *err) {
    int64_t application = 0, tables = 0;

    if (!read_number(store, "PRAGMA application_id", &application, err) ||
        !read_number(store, "PRAGMA user_version", version, err))
        return false;
    if (application == APPLICATION_ID && *version > IM_STORE_VERSION)
        return im_fail(err, IM_ERR_FILE,
                       "%s was written by a newer release of infermeter (store version %" PRId64
                       "; this release reads up to %d); upgrade to open it",
                       store->path, *version, IM_STORE_VERSION);
    if (application == APPLICATION_ID && *version > 0)
        return true;
    if (!read_number(store, "SELECT count(*) FROM sqlite_master", &tables, err))
        return false;
    return (application == 0 && *version == 0 && tables == 0) ||
           im_fail(err, IM_ERR_FILE, "%s is an SQLite database, but not a store of infermeter",
                   store->path);
}

static bool migrate(struct im_store *store, struct im_error *err) {
    g_autofree char *stamp = g_strdup_printf("PRAGMA application_id = %d; PRAGMA user_version = %d",
                                             APPLICATION_ID, IM_STORE_VERSION);
    int64_t version = 0;

    /* Read again under the lock: another process may have done it meanwhile. */
    if (!im_store_begin(store, err) || !read_version(store, &version, err))
        return false;
    for (; version < IM_STORE_VERSION; version++) {
        if (!im_sql_run(store, im_store_migrations[version], err))
            return false;
    }
    return im_store_put_views(store, err) && im_sql_run(store, stamp, err) &&
           im_store_commit(store, err);
}

/* Reading never changes the file, so an older one is brought up to date in a temporary copy. */
static bool switch_to_copy(struct im_store *store, struct im_error *err) {
    sqlite3 *original = store->db;
    bool copied = connect_to(store, "", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, err);

    if (copied) {
        sqlite3_backup *backup = sqlite3_backup_init(store->db, "main", original, "main");

        copied = backup && sqlite3_backup_step(backup, -1) == SQLITE_DONE;
        copied = (sqlite3_backup_finish(backup) == SQLITE_OK && copied) || im_sql_fail(store, err);
    }
    sqlite3_close(original);
    return copied;
}

/* After each commit, so that the one file holds every result even if we are killed. */
static int empty_log(void *context, sqlite3 *db, const char *name, int pages) {
    struct im_store *store = context;
    int copied = 0;

    sqlite3_busy_timeout(db, store->told_of_log ? 0 : READER_PATIENCE_MS);
    int code = sqlite3_wal_checkpoint_v2(db, name, SQLITE_CHECKPOINT_FULL, &pages, &copied);

    sqlite3_busy_timeout(db, BUSY_TIMEOUT_MS);
    if (code != SQLITE_OK && !store->told_of_log)
        im_log(IM_LOG_WARNING,
               "The newest results are only in %s-wal for now, as %s. Keep that file with the "
               "store.",
               store->path,
               code == SQLITE_BUSY ? "another program is reading the store" : sqlite3_errstr(code));
    store->told_of_log = code != SQLITE_OK;
    return SQLITE_OK;
}

/* A writer takes this mark off the header when it closes the store. The header is read through
 * SQLite, as closing a descriptor of our own would drop its locks. */
static bool was_left_open(const struct im_store *store) {
    enum { WRITE_VERSION_AT = 18, WITH_LOG = 2 };
    sqlite3_file *file = NULL;
    unsigned char mark = 0;

    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    return file && file->pMethods &&
           file->pMethods->xRead(file, &mark, 1, WRITE_VERSION_AT) == SQLITE_OK && mark == WITH_LOG;
}

/* Readers of a log share an index in a file beside it. Where that cannot be made, as in a read-only
 * copy, the store is read without locks and with an index in memory. */
static bool connect_to_frozen(struct im_store *store, const char *path, bool has_log,
                              struct im_error *err) {
    g_autofree char *file = g_filename_to_uri(path, NULL, NULL);
    g_autofree char *uri = g_strconcat(file, has_log ? "?vfs=unix-none" : "?immutable=1", NULL);

    sqlite3_close(store->db);
    return connect_to(store, uri, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, err) &&
           im_sql_run(store, "PRAGMA locking_mode = EXCLUSIVE", err);
}

static bool open_version(struct im_store *store, const char *path, bool has_log, int64_t *version,
                         struct im_error *err) {
    bool writing = store->mode == IM_STORE_WRITE;

    /* A reader asks for write access too, to roll back what a killed writer left half done. */
    if (!connect_to(store, path, SQLITE_OPEN_READWRITE | (writing ? SQLITE_OPEN_CREATE : 0), err))
        return false;
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    if (read_version(store, version, err)) {
        sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
        return true;
    }
    int code = sqlite3_errcode(store->db);

    return !writing && (code == SQLITE_CANTOPEN || code == SQLITE_READONLY) &&
           was_left_open(store) && connect_to_frozen(store, path, has_log, err) &&
           read_version(store, version, err);
}

/* Version 1 kept its newest results in the log until it was closed. */
static bool check_lost_log(struct im_store *store, struct im_error *err) {
    int64_t results = 0;

    if (!read_number(store, "SELECT count(*) FROM results", &results, err))
        return false;
    if (results == 0)
        return im_fail(err, IM_ERR_FILE,
                       "%s has no results: its run was killed, and what it had measured was in "
                       "%s-wal\nCopy that file too.",
                       store->path, store->path);
    im_log(IM_LOG_WARNING, "%s is of a run that was killed; without %s-wal it may lack results",
           store->path, store->path);
    return true;
}

static bool prepare(struct im_store *store, struct im_error *err) {
    bool writing = store->mode == IM_STORE_WRITE;
    /* Absolute, so that no name is taken for a URI or for ":memory:". */
    g_autofree char *path = g_canonicalize_filename(store->path, NULL);
    struct stat info;
    int64_t version = 0;

    if (stat(path, &info) == 0) {
        if (!S_ISREG(info.st_mode))
            return im_fail(err, IM_ERR_FILE, "the store %s is not a regular file", store->path);
    } else if (!writing) {
        return im_fail(err, IM_ERR_FILE, "cannot read %s: %s", store->path, g_strerror(errno));
    }
    g_autofree char *log = g_strconcat(path, "-wal", NULL);
    bool has_log = stat(log, &info) == 0 && info.st_size > 0;

    if (!open_version(store, path, has_log, &version, err))
        return false;
    if (version == 1 && store->mode == IM_STORE_READ && !has_log && was_left_open(store) &&
        !check_lost_log(store, err))
        return false;
    /* A writer always brings the views up to date, as this release may know more figures. */
    if ((writing || version < IM_STORE_VERSION) &&
        !((writing || switch_to_copy(store, err)) && migrate(store, err)))
        return false;
    if (writing)
        sqlite3_wal_hook(store->db, empty_log, store);
    /* The indexes are visited in no order, so a large batch or report needs them in memory. */
    if (store->mode != IM_STORE_READ_SAMPLES &&
        !im_sql_run(store, "PRAGMA cache_size = -32768", err))
        return false;
    /* The log lets people query a store while a run fills it. A reader holds one snapshot. */
    return im_sql_run(store,
                      writing ? "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"
                              : "PRAGMA query_only = ON; BEGIN",
                      err);
}

static void release(struct im_store *store) {
    g_hash_table_unref(store->statements);
    sqlite3_close(store->db);
    g_free(store->path);
    g_free(store);
}

struct im_store *im_store_open(const char *path, enum im_store_mode mode, struct im_error *err) {
    struct im_store *store = g_new0(struct im_store, 1);

    store->path = g_strdup(path);
    store->mode = mode;
    store->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    if (prepare(store, err))
        return store;
    release(store);
    return NULL;
}

void im_store_close(struct im_store *store) {
    if (!store)
        return;
    sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    if (store->mode == IM_STORE_WRITE) {
        /* At rest it is one file that can be read from anywhere. If this fails, as it does while
         * someone is reading, the log stays and nothing is lost. */
        sqlite3_busy_timeout(store->db, 0);
        sqlite3_exec(store->db, "PRAGMA journal_mode = DELETE", NULL, NULL, NULL);
    }
    release(store);
}

bool im_store_begin(struct im_store *store, struct im_error *err) {
    store->changes_before_batch = sqlite3_total_changes64(store->db);
    return im_sql_change(store, err, "BEGIN IMMEDIATE", "");
}

bool im_store_commit(struct im_store *store, struct im_error *err) {
    bool committed = im_sql_change(store, err, "COMMIT", "");

    /* A run that adds one result at a time would only fill the cache. */
    if (sqlite3_total_changes64(store->db) - store->changes_before_batch < LARGE_BATCH_ROWS)
        sqlite3_db_release_memory(store->db);
    return committed;
}
