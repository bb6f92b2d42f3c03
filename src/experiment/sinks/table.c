/* The sqlite sink's table of records. */
#include "experiment/sinks/records.h"
#include "store/records.h"

struct table_sink {
    struct im_store_records *table;
    struct im_error *err;
    bool failed;
};

static void add_value(const char *name, json_t *value, void *row) {
    json_object_set(row, name, value);
}

static void add_row(json_t *record, void *context) {
    struct table_sink *sink = context;
    g_autoptr(json_t) row = json_object();

    im_record_flatten(record, add_value, row);
    sink->failed = sink->failed || !im_store_records_add(sink->table, row, sink->err);
}

bool im_records_write_table(struct im_store *store, const struct im_experiment *experiment,
                            struct im_store *sink, struct im_error *err) {
    g_autoptr(im_store_records) table =
        im_store_begin(sink, err) ? im_store_records_new(sink, err) : NULL;
    struct table_sink state = {table, err, false};

    return table && im_records_each(store, experiment, add_row, &state, err) && !state.failed &&
           im_store_commit(sink, err);
}
