#include "store/records.h"

#include "store/sql.h"

struct im_store_records {
    struct im_store *store;
    GHashTable *numbers; /* a key to the number of its column, from 1 */
    GHashTable *taken;   /* the columns' names in lower case, as SQLite compares them */
    sqlite3_stmt *insert;
};

struct im_store_records *im_store_records_new(struct im_store *store, struct im_error *err) {
    if (!im_sql_run(store, "DROP TABLE IF EXISTS records; CREATE TABLE records (model_name)", err))
        return NULL;
    struct im_store_records *table = g_new0(struct im_store_records, 1);

    table->store = store;
    table->numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    table->taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_insert(table->numbers, g_strdup("model_name"), GINT_TO_POINTER(1));
    g_hash_table_add(table->taken, g_strdup("model_name"));
    return table;
}

void im_store_records_free(struct im_store_records *table) {
    if (!table)
        return;
    sqlite3_finalize(table->insert);
    g_hash_table_unref(table->numbers);
    g_hash_table_unref(table->taken);
    g_free(table);
}

static bool add_column(struct im_store_records *table, const char *key, struct im_error *err) {
    g_autoptr(GString) name = g_string_new(key);
    int number = (int)g_hash_table_size(table->numbers) + 1;

    while (!g_hash_table_add(table->taken, g_ascii_strdown(name->str, -1)))
        g_string_append_c(name, '_');
    g_string_replace(name, "\"", "\"\"", 0);
    g_autofree char *sql = g_strdup_printf("ALTER TABLE records ADD COLUMN \"%s\"", name->str);

    g_clear_pointer(&table->insert, sqlite3_finalize);
    g_hash_table_insert(table->numbers, g_strdup(key), GINT_TO_POINTER(number));
    return im_sql_run(table->store, sql, err);
}

static sqlite3_stmt *prepare_insert(struct im_store_records *table, struct im_error *err) {
    g_autoptr(GString) sql = g_string_new("INSERT INTO records VALUES (?");

    for (guint i = 1; i < g_hash_table_size(table->numbers); i++)
        g_string_append(sql, ", ?");
    return im_sql_query(table->store, err, g_string_append_c(sql, ')')->str, "");
}

static int bind_value(sqlite3_stmt *insert, int number, const json_t *value) {
    if (json_is_real(value))
        return sqlite3_bind_double(insert, number, json_real_value(value));
    if (json_is_integer(value) || json_is_boolean(value))
        return sqlite3_bind_int64(insert, number,
                                  json_is_true(value) ? 1 : json_integer_value(value));
    return sqlite3_bind_text(insert, number, im_json_plain(value), -1, g_free);
}

bool im_store_records_add(struct im_store_records *table, json_t *row, struct im_error *err) {
    const char *key;
    json_t *value;
    bool bound = true;

    json_object_foreach (row, key, value) {
        if (!g_hash_table_contains(table->numbers, key) && !add_column(table, key, err))
            return false;
    }
    if (!table->insert)
        table->insert = prepare_insert(table, err);
    if (!table->insert)
        return false;
    json_object_foreach (row, key, value) {
        int number = GPOINTER_TO_INT(g_hash_table_lookup(table->numbers, key));

        bound = bound && bind_value(table->insert, number, value) == SQLITE_OK;
    }
    bool added =
        (bound && sqlite3_step(table->insert) == SQLITE_DONE) || im_sql_fail(table->store, err);

    sqlite3_reset(table->insert);
    sqlite3_clear_bindings(table->insert);
    return added;
}
