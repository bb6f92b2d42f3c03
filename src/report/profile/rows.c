/* A profile's rows as a table: chosen, sorted and cut. */
#include <math.h>
#include <string.h>

#include "report/profile/profile_formats.h"

enum { BY_LAYER = 1, BY_STAGE = 2, BY_OP = 4, BY_ANY = 7, BY_STEP = BY_LAYER | BY_STAGE };

struct field {
    struct im_column column;
    const char *json_key; /* NULL: the column's key */
    int views;
    size_t least_width; /* of a terminal that shows it */
};

static const struct field fields[] = {
    {{"index", "#", IM_COLUMN_COUNT}, NULL, BY_STEP, 0},
    {{"name", "Layer", IM_COLUMN_TEXT}, NULL, BY_LAYER, 0},
    {{"name", "Stage", IM_COLUMN_TEXT}, NULL, BY_STAGE, 0},
    {{"op", "Op", IM_COLUMN_TEXT}, NULL, BY_ANY, 0},
    {{"count", "Count", IM_COLUMN_COUNT}, NULL, BY_OP, 0},
    {{"time_ms", "Time", IM_COLUMN_MS}, NULL, BY_ANY, 0},
    {{"stddev_ms", "SD", IM_COLUMN_MS}, NULL, BY_ANY, 150},
    {{"share", "Share", IM_COLUMN_SHARE}, NULL, BY_ANY, 0},
    {{NULL, "", IM_COLUMN_BAR}, "share", BY_ANY, 0},
    {{"macs", "MACs", IM_COLUMN_SI}, NULL, BY_ANY, 125},
    {{"gmacs_per_s", "GMAC/s", IM_COLUMN_NUMBER}, NULL, BY_ANY, 90},
    {{"kernel", "Kernel", IM_COLUMN_TEXT}, NULL, BY_STEP, 100},
    {{"precision", "Type", IM_COLUMN_TEXT}, NULL, BY_STEP, 115},
    {{"device", "Device", IM_COLUMN_TEXT}, NULL, BY_STEP, 140},
    {{"fused", "Fused", IM_COLUMN_TEXT}, NULL, BY_LAYER, 0},
    {{"layers", "Layers", IM_COLUMN_TEXT}, NULL, BY_STAGE, 0},
    {{"layout", NULL, IM_COLUMN_TEXT}, NULL, BY_STAGE, 0},
    {{"calls", NULL, IM_COLUMN_NUMBER}, NULL, BY_STAGE, 0},
    {{"inserted", NULL, IM_COLUMN_TEXT}, NULL, BY_ANY, 0},
    {{"conversion", NULL, IM_COLUMN_TEXT}, NULL, BY_ANY, 0},
    {{"min_ms", NULL, IM_COLUMN_MS}, NULL, BY_ANY, 0},
    {{"median_ms", NULL, IM_COLUMN_MS}, NULL, BY_ANY, 0},
    {{"p90_ms", NULL, IM_COLUMN_MS}, NULL, BY_ANY, 0},
    {{"max_ms", NULL, IM_COLUMN_MS}, NULL, BY_ANY, 0},
};

static const char *key_of(const struct field *field) {
    return field->json_key ? field->json_key : field->column.key;
}

struct entry {
    const json_t *row;
    size_t position;
};

static int compare_entries(const void *first, const void *second, void *sort) {
    const struct entry *a = first, *b = second;

    if (strcmp(sort, "order") == 0)
        return (a->position > b->position) - (a->position < b->position);
    if (strcmp(sort, "name") == 0) {
        const char *key = json_object_get(a->row, "name") ? "name" : "op";

        return g_strcmp0(im_json_get_text(a->row, key), im_json_get_text(b->row, key));
    }
    const char *key = strcmp(sort, "macs") == 0 ? "macs" : "time_ms";
    double x = fmax(im_json_get_number(a->row, key), 0),
           y = fmax(im_json_get_number(b->row, key), 0);

    return (x < y) - (x > y);
}

/* Takes the rows past `top` out, and returns them as one; or NULL. */
static json_t *cut(GArray *entries, size_t top, const char *label_key) {
    double time_ms = 0, share = 0;

    if (top == 0 || top >= entries->len)
        return NULL;
    json_t *rest = json_object();

    g_array_sort_with_data(entries, compare_entries, "time");
    for (size_t i = top; i < entries->len; i++) {
        time_ms += im_json_get_number(g_array_index(entries, struct entry, i).row, "time_ms");
        share += im_json_get_number(g_array_index(entries, struct entry, i).row, "share");
    }
    im_json_set(rest, label_key, json_sprintf("(%zu more)", entries->len - top));
    im_json_set_number(rest, "time_ms", time_ms);
    im_json_set_number(rest, "share", share);
    g_array_set_size(entries, (guint)top);
    return rest;
}

static bool says_something(const struct field *field, const GArray *entries) {
    const char *key = key_of(field);
    const json_t *first = NULL;

    for (size_t i = 0; i < entries->len; i++) {
        const json_t *value = json_object_get(g_array_index(entries, struct entry, i).row, key);

        first = i ? first : value;
        if (strcmp(key, "device") == 0 ? !json_equal(first, value) : !json_is_null(value))
            return true;
    }
    return false;
}

/* TFLite's converter joins the names of all that it fused, the last layer's first. */
static void append_name(GString *text, const char *name, bool for_people) {
    enum { LONGEST_WHOLE = 48 };
    size_t first_part = strcspn(name, ";");

    if (for_people && name[first_part] && first_part > 0 && strlen(name) > LONGEST_WHOLE)
        g_string_append_printf(text, "%.*s;...", (int)first_part, name);
    else
        g_string_append(text, name);
}

static void append_names(GString *text, const json_t *names, bool for_people) {
    enum { MOST_SHOWN = 4 };
    size_t count = json_array_size(names);
    size_t shown = for_people && count > MOST_SHOWN ? MOST_SHOWN - 1 : count;

    for (size_t i = 0; i < shown; i++) {
        g_string_append(text, i ? ", " : "");
        append_name(text, json_string_value(json_array_get(names, i)), for_people);
    }
    if (shown < count)
        g_string_append_printf(text, " and %zu more", count - shown);
}

static void add_text(struct im_table *table, const json_t *row, const char *key, bool for_people) {
    const json_t *value = json_object_get(row, key);
    g_autoptr(GString) text = g_string_new(NULL);
    bool by_op = json_object_get(row, "count");

    if (json_is_array(value))
        append_names(text, value, for_people);
    else if (json_is_string(value))
        append_name(text, json_string_value(value), for_people);
    else if (json_is_boolean(value))
        g_string_append(text, json_is_true(value) ? "true" : "false");
    if (for_people && (by_op || json_is_array(value)) &&
        json_is_true(json_object_get(row, "inserted")))
        g_string_append_printf(text, "%s(%s)", by_op ? " " : "",
                               json_is_true(json_object_get(row, "conversion")) ? "inserted"
                                                                                : "not traced");
    im_table_text(table, json_is_null(value) ? NULL : text->str);
}

static void add_row(struct im_table *table, const GPtrArray *shown, const json_t *row,
                    bool for_people) {
    for (size_t i = 0; i < shown->len; i++) {
        const struct field *field = shown->pdata[i];

        if (field->column.type == IM_COLUMN_TEXT)
            add_text(table, row, key_of(field), for_people);
        else
            im_table_number(table, im_json_get_number(row, key_of(field)));
    }
}

static int view_bit(const struct im_profile_view *view) {
    return strcmp(view->by, "op") == 0      ? BY_OP
           : strcmp(view->by, "stage") == 0 ? BY_STAGE
                                            : BY_LAYER;
}

struct im_table *im_profile_table(const struct im_profile_view *view, const struct im_style *style,
                                  GString *left_out) {
    int by = view_bit(view);
    const json_t *list =
        json_object_get(im_profile_view_result(view)->extra, by == BY_OP      ? "operators"
                                                             : by == BY_STAGE ? "stages"
                                                                              : "layers");
    const char *sort = view->sort ? view->sort : view->top || by == BY_OP ? "time" : "order";
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    struct im_table *table = im_table_new(NULL, 0);

    for (size_t i = 0; i < json_array_size(list); i++)
        g_array_append_val(entries, ((struct entry){json_array_get(list, i), i}));
    g_autoptr(json_t) rest = cut(entries, (size_t)view->top, by == BY_OP ? "op" : "name");

    g_array_sort_with_data(entries, compare_entries, (char *)sort);
    for (const struct field *field = fields; field < fields + G_N_ELEMENTS(fields); field++) {
        if (!(field->views & by) || (style && !says_something(field, entries)))
            continue;
        if (left_out && style && style->width && style->width < field->least_width && by != BY_OP) {
            g_string_append_printf(left_out, "%s%s", left_out->len ? ", " : "",
                                   field->column.title);
            continue;
        }
        g_ptr_array_add(shown, (void *)field);
        im_table_add_column(table, &field->column);
    }
    for (size_t i = 0; i < entries->len; i++)
        add_row(table, shown, g_array_index(entries, struct entry, i).row, style != NULL);
    if (rest && style)
        add_row(table, shown, rest, true);
    return table;
}
