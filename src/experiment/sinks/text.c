/* The json and csv sinks. Only their text is held in memory, never all the records. */
#include <string.h>

#include "experiment/sinks/records.h"
#include "table/table.h"

struct json_sink {
    GString *out;
    size_t flags, count;
};

static int append(const char *bytes, size_t size, void *out) {
    g_string_append_len(out, bytes, (gssize)size);
    return 0;
}

/* Written as a list of one, which indents it; the brackets are then taken off. */
static void add_json(json_t *record, void *context) {
    struct json_sink *sink = context;
    g_autoptr(json_t) list = json_pack("[O]", record);
    size_t start = sink->out->len;

    json_dump_callback(list, append, sink->out, sink->flags);
    if (sink->count++)
        sink->out->str[start] = ',';
    while (sink->out->str[sink->out->len - 1] != '}')
        g_string_truncate(sink->out, sink->out->len - 1);
}

bool im_records_write_json(struct im_store *store, const struct im_experiment *experiment,
                           const struct im_sink_entry *sink, GString *out, struct im_error *err) {
    struct json_sink state = {out, JSON_INDENT((size_t)sink->indent) | JSON_REAL_PRECISION(15), 0};

    if (!im_records_each(store, experiment, add_json, &state, err))
        return false;
    g_string_append(out, !state.count ? "[]\n" : sink->indent ? "\n]\n" : "]\n");
    return true;
}

struct csv_sink {
    char separator;
    GHashTable *numbers; /* a column's name to its number, from 1, in order of appearance */
    GPtrArray *rows; /* of arrays of cells by that number; a short one lacks the later columns */
    GStringChunk *cells;
    GString *scratch;
};

/* As Python writes it, so that a reader gives a column the same type whatever its values. */
static char *cell_text(const json_t *value) {
    if (json_is_boolean(value))
        return g_strdup(json_is_true(value) ? "True" : "False");
    g_autofree char *text = im_json_plain(value);

    return json_is_real(value) && !strpbrk(text, ".e") ? g_strconcat(text, ".0", NULL)
                                                       : g_steal_pointer(&text);
}

static void add_cell(const char *name, json_t *value, void *context) {
    struct csv_sink *sink = context;
    GPtrArray *row = sink->rows->pdata[sink->rows->len - 1];
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(sink->numbers, name));
    g_autofree char *text = cell_text(value);

    if (!number) {
        number = g_hash_table_size(sink->numbers) + 1;
        g_hash_table_insert(sink->numbers, g_strdup(name), GUINT_TO_POINTER(number));
    }
    if (!text)
        return;
    if (row->len < number)
        g_ptr_array_set_size(row, (int)number);
    im_csv_append_text(g_string_truncate(sink->scratch, 0), text, sink->separator);
    row->pdata[number - 1] = g_string_chunk_insert(sink->cells, sink->scratch->str);
}

static void add_csv(json_t *record, void *context) {
    struct csv_sink *sink = context;

    g_ptr_array_add(sink->rows, g_ptr_array_sized_new(g_hash_table_size(sink->numbers)));
    im_record_flatten(record, add_cell, sink);
}

static int by_bytes(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void write_rows(const struct csv_sink *sink, bool numbered, GString *out) {
    guint count;
    g_autofree const char **names =
        (const char **)g_hash_table_get_keys_as_array(sink->numbers, &count);
    g_autofree guint *order = g_new(guint, count);

    qsort((void *)names, count, sizeof *names, by_bytes);
    g_string_append(out, numbered ? "index" : "");
    for (guint i = 0; i < count; i++) {
        order[i] = GPOINTER_TO_UINT(g_hash_table_lookup(sink->numbers, names[i])) - 1;
        if (i || numbered)
            g_string_append_c(out, sink->separator);
        im_csv_append_text(out, names[i], sink->separator);
    }
    g_string_append(out, "\r\n");
    for (guint line = 0; line < sink->rows->len; line++) {
        const GPtrArray *row = sink->rows->pdata[line];

        if (numbered)
            g_string_append_printf(out, "%u", line);
        for (guint i = 0; i < count; i++) {
            if (i || numbered)
                g_string_append_c(out, sink->separator);
            if (order[i] < row->len && row->pdata[order[i]])
                g_string_append(out, row->pdata[order[i]]);
        }
        g_string_append(out, "\r\n");
    }
}

static void free_row(void *row) {
    g_ptr_array_unref(row);
}

bool im_records_write_csv(struct im_store *store, const struct im_experiment *experiment,
                          const struct im_sink_entry *sink, GString *out, struct im_error *err) {
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(free_row);
    g_autoptr(GStringChunk) cells = g_string_chunk_new(1 << 16);
    g_autoptr(GString) scratch = g_string_new(NULL);
    struct csv_sink state = {sink->separator[0], numbers, rows, cells, scratch};

    if (!im_records_each(store, experiment, add_csv, &state, err))
        return false;
    if (rows->len)
        write_rows(&state, sink->index, out);
    return true;
}
