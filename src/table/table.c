#include "table/table.h"

#include <math.h>

#include "util/text.h"

struct im_table *im_table_new(const struct im_column *columns, size_t count) {
    struct im_table *table = g_new0(struct im_table, 1);

    table->arena = im_arena_new();
    table->columns = g_array_new(FALSE, FALSE, sizeof(struct im_column));
    table->cells = g_array_new(FALSE, FALSE, sizeof(struct im_cell));
    for (size_t i = 0; i < count; i++)
        im_table_add_column(table, &columns[i]);
    return table;
}

void im_table_free(struct im_table *table) {
    if (!table)
        return;
    g_array_unref(table->columns);
    g_array_unref(table->cells);
    im_arena_free(table->arena);
    g_free(table);
}

void im_table_add_column(struct im_table *table, const struct im_column *column) {
    struct im_column copy = {im_arena_strdup(table->arena, column->key),
                             im_arena_strdup(table->arena, column->title), column->type};

    g_assert(table->cells->len == 0);
    g_array_append_val(table->columns, copy);
}

void im_table_text(struct im_table *table, const char *text) {
    struct im_cell cell = {im_arena_strdup(table->arena, text), NAN};

    g_array_append_val(table->cells, cell);
}

void im_table_number(struct im_table *table, double number) {
    struct im_cell cell = {NULL, isfinite(number) ? number : NAN};

    g_array_append_val(table->cells, cell);
}

void im_table_count(struct im_table *table, int64_t count) {
    im_table_number(table, count >= 0 ? (double)count : NAN);
}

static void add_missing_columns(struct im_table *table, const json_t *records) {
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    const char *key;
    json_t *value;

    for (size_t i = 0; i < table->columns->len; i++) {
        if ((key = g_array_index(table->columns, struct im_column, i).key))
            g_hash_table_add(keys, (char *)key);
    }
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_object_foreach (json_array_get(records, i), key, value) {
            if (g_hash_table_add(keys, (char *)key))
                im_table_add_column(table, &(struct im_column){.key = key});
        }
    }
}

void im_table_extend(struct im_table *table, const json_t *records) {
    g_autoptr(GArray) cells = table->cells;
    guint width = table->columns->len;

    table->cells = g_array_new(FALSE, FALSE, sizeof(struct im_cell));
    add_missing_columns(table, records);
    for (size_t row = 0; row < json_array_size(records); row++) {
        g_array_append_vals(table->cells, &g_array_index(cells, struct im_cell, row * width),
                            width);
        for (size_t i = width; i < table->columns->len; i++) {
            const json_t *value =
                json_object_get(json_array_get(records, row),
                                g_array_index(table->columns, struct im_column, i).key);

            if (json_is_string(value))
                im_table_text(table, json_string_value(value));
            else if (json_is_boolean(value))
                im_table_text(table, json_is_true(value) ? "true" : "false");
            else
                im_table_number(table, im_json_as_number(value));
        }
    }
}

size_t im_table_rows(const struct im_table *table) {
    return table->columns->len ? table->cells->len / table->columns->len : 0;
}

const struct im_cell *im_table_cell(const struct im_table *table, size_t row, size_t column) {
    return &g_array_index(table->cells, struct im_cell, row * table->columns->len + column);
}

static struct im_figure format_size(enum im_column_type type, double size) {
    switch (type) {
    case IM_COLUMN_COUNT:
        return im_format_count(size);
    case IM_COLUMN_MS:
        return im_format_ms(size);
    case IM_COLUMN_BYTES:
        return im_format_bytes(size);
    case IM_COLUMN_SI:
        return im_format_si(size);
    default:
        return im_format_rate(size);
    }
}

char *im_table_number_text(enum im_column_type type, double number) {
    if (isnan(number))
        return g_strdup("-");
    if (type == IM_COLUMN_SHARE || type == IM_COLUMN_BAR)
        return g_strdup_printf("%.1f%%", number * 100);
    return g_strconcat(number < 0 ? "-" : "", format_size(type, fabs(number)).text, NULL);
}

char *im_table_cell_text(const struct im_table *table, size_t row, size_t column) {
    const struct im_cell *cell = im_table_cell(table, row, column);
    enum im_column_type type = g_array_index(table->columns, struct im_column, column).type;

    return cell->text ? g_strdup(cell->text) : im_table_number_text(type, cell->number);
}
