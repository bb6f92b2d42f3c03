/* A profile's rows as a table: chosen, sorted and cut. */
#include <math.h>
#include <string.h>

#include "report/profile/profile_formats.h"
#include "util/text.h"

enum {
    BY_LAYER = 1,
    BY_STAGE = 2,
    BY_OP = 4,
    BY_BLOCK = 8,
    BY_LAYER_OR_STAGE = BY_LAYER | BY_STAGE,
    BY_ANY = BY_LAYER_OR_STAGE | BY_OP | BY_BLOCK
};

/* Which member of a row a column shows, and how. */
struct field {
    struct im_column column;
    size_t offset;
    enum im_member_type type;
    int views;
    size_t least_width; /* of a terminal that shows it */
    const char *sort;   /* if set, people see it only under this order */
};

#define FIELD(key, title, unit, kind, member)                                                      \
    .column = {key, title, IM_COLUMN_##unit}, .type = IM_MEMBER_##kind,                            \
    .offset = offsetof(struct im_profile_row, member)

static const struct field fields[] = {
    {FIELD("index", "#", COUNT, COUNT, index), .views = BY_LAYER_OR_STAGE},
    {FIELD("name", "Layer", TEXT, TEXT, name), .views = BY_LAYER},
    {FIELD("name", "Stage", TEXT, TEXT, name), .views = BY_STAGE},
    {FIELD("name", "Block", TEXT, TEXT, name), .views = BY_BLOCK},
    {FIELD("op", "Operator", TEXT, TEXT, op), .views = BY_ANY & ~BY_BLOCK},
    {FIELD("count", "Count", COUNT, COUNT, count), .views = BY_OP | BY_BLOCK},
    {FIELD("time_ms", "Time", MS, NUMBER, time_ms), .views = BY_ANY},
    {FIELD("stddev_ms", "Deviation", MS, NUMBER, stddev_ms), .views = BY_ANY, .least_width = 180},
    {FIELD("share", "Share", SHARE, NUMBER, share), .views = BY_ANY},
    {FIELD(NULL, "", BAR, NUMBER, share), .views = BY_ANY},
    {FIELD("limit_ms", "Limit", MS, NUMBER, limit_ms), .views = BY_ANY, .least_width = 90},
    {FIELD("headroom_ms", "To win", MS, NUMBER, headroom_ms), .views = BY_ANY, .sort = "headroom"},
    {FIELD("efficiency", "Eff.", SHARE, NUMBER, efficiency), .views = BY_ANY},
    {FIELD("bound", "Bound", TEXT, WORD, bound), .views = BY_ANY},
    {FIELD("macs", "MACs", SI, COUNT, macs), .views = BY_ANY, .least_width = 150},
    {FIELD("bytes", "Bytes", BYTES, COUNT, bytes), .views = BY_ANY, .least_width = 160},
    {FIELD("gmacs_per_s", "GMAC/s", NUMBER, NUMBER, gmacs_per_s), .views = BY_ANY,
     .least_width = 110},
    {FIELD("kernel", "Kernel", TEXT, TEXT, kernel), .views = BY_LAYER_OR_STAGE, .least_width = 120},
    {FIELD("precision", "Precision", TEXT, TEXT, precision), .views = BY_LAYER_OR_STAGE,
     .least_width = 135},
    {FIELD("device", "Device", TEXT, TEXT, device), .views = BY_LAYER_OR_STAGE, .least_width = 145},
    {FIELD("fused", "Fused", TEXT, LIST, layers), .views = BY_LAYER},
    {FIELD("layers", "Layers", TEXT, LIST, layers), .views = BY_STAGE},
    {FIELD("layout", NULL, TEXT, TEXT, layout), .views = BY_STAGE},
    {FIELD("calls", NULL, NUMBER, NUMBER, calls), .views = BY_STAGE},
    {FIELD("inserted", NULL, TEXT, FLAG, inserted), .views = BY_ANY},
    {FIELD("conversion", NULL, TEXT, FLAG, conversion), .views = BY_ANY},
    {FIELD("min_ms", NULL, MS, NUMBER, min_ms), .views = BY_ANY},
    {FIELD("median_ms", NULL, MS, NUMBER, median_ms), .views = BY_ANY},
    {FIELD("p90_ms", NULL, MS, NUMBER, p90_ms), .views = BY_ANY},
    {FIELD("max_ms", NULL, MS, NUMBER, max_ms), .views = BY_ANY},
    {FIELD("over_limit", NULL, TEXT, TEXT, over_limit), .views = BY_ANY},
};

static const struct im_profile_row *row_at(const GPtrArray *rows, size_t index) {
    return rows->pdata[index];
}

static const char *text_of(const struct field *field, const struct im_profile_row *row) {
    if (field->type == IM_MEMBER_WORD)
        return im_bound_names[row->bound];
    return field->type == IM_MEMBER_TEXT ? G_STRUCT_MEMBER(const char *, row, field->offset) : NULL;
}

static double number_of(const struct field *field, const struct im_profile_row *row) {
    if (field->type == IM_MEMBER_NUMBER)
        return G_STRUCT_MEMBER(double, row, field->offset);
    int64_t count =
        field->type == IM_MEMBER_COUNT ? G_STRUCT_MEMBER(int64_t, row, field->offset) : IM_UNKNOWN;

    return count >= 0 ? (double)count : NAN;
}

/* What is unknown comes last. */
static double weight_of(const struct im_profile_row *row, const char *sort) {
    if (strcmp(sort, "headroom") == 0)
        return fmax(row->headroom_ms, -1);
    return fmax(strcmp(sort, "macs") == 0 ? (double)row->macs : row->time_ms, 0);
}

static int compare_rows(const void *first, const void *second, void *sort) {
    const struct im_profile_row *a = *(const struct im_profile_row *const *)first;
    const struct im_profile_row *b = *(const struct im_profile_row *const *)second;

    if (strcmp(sort, "order") == 0)
        return (a > b) - (a < b);
    if (strcmp(sort, "name") == 0)
        return a->name ? g_strcmp0(a->name, b->name) : g_strcmp0(a->op, b->op);
    double x = weight_of(a, sort), y = weight_of(b, sort);

    if (x < 0 && y < 0)
        return compare_rows(first, second, "time");
    return (x < y) - (x > y);
}

/* Takes the rows past `top` out, and sums them up in `rest`. Returns how many there were. */
static size_t cut(GPtrArray *rows, size_t top, const char *sort, struct im_profile_row *rest) {
    size_t count = top && top < rows->len ? rows->len - top : 0;

    *rest = im_profile_row_unknown();
    rest->time_ms = rest->share = 0;
    if (count == 0)
        return 0;
    g_ptr_array_sort_with_data(rows, compare_rows,
                               strcmp(sort, "headroom") == 0 ? "headroom" : "time");
    for (size_t i = top; i < rows->len; i++) {
        rest->time_ms += row_at(rows, i)->time_ms;
        rest->share += row_at(rows, i)->share;
    }
    g_ptr_array_set_size(rows, (gint)top);
    return count;
}

static bool says_something(const struct field *field, const GPtrArray *rows) {
    for (size_t i = 0; i < rows->len; i++) {
        const struct im_profile_row *row = row_at(rows, i);

        if (field->offset == offsetof(struct im_profile_row, device)
                ? g_strcmp0(row_at(rows, 0)->device, row->device) != 0
                : text_of(field, row) || !isnan(number_of(field, row)) ||
                      field->type == IM_MEMBER_LIST || field->type == IM_MEMBER_FLAG)
            return true;
    }
    return false;
}

static void append_name(GString *text, const char *name, bool for_people) {
    g_autofree char *brief = for_people ? im_text_brief_name(name) : NULL;

    g_string_append(text, brief ? brief : name);
}

static void append_names(GString *text, const struct im_strings *names, bool for_people) {
    enum { MOST_SHOWN = 4 };
    size_t count = names->count;
    size_t shown = for_people && count > MOST_SHOWN ? MOST_SHOWN - 1 : count;

    for (size_t i = 0; i < shown; i++) {
        g_string_append(text, i ? ", " : "");
        append_name(text, names->items[i], for_people);
    }
    if (shown < count)
        g_string_append_printf(text, " and %zu more", count - shown);
}

static void add_text(struct im_table *table, const struct im_profile_row *row,
                     const struct field *field, bool for_people) {
    g_autoptr(GString) text = g_string_new(NULL);
    bool by_op = row->count >= 0, is_list = field->type == IM_MEMBER_LIST;

    if (is_list)
        append_names(text, &row->layers, for_people);
    else if (field->type == IM_MEMBER_FLAG)
        g_string_append(text, G_STRUCT_MEMBER(bool, row, field->offset) ? "true" : "false");
    else if (text_of(field, row))
        append_name(text, text_of(field, row), for_people);
    if (for_people && (by_op || is_list) && row->inserted && field->type != IM_MEMBER_WORD)
        g_string_append_printf(text, "%s(%s)", by_op ? " " : "",
                               row->conversion ? "inserted" : "not traced");
    bool unknown =
        !is_list && field->type != IM_MEMBER_FLAG && !text_of(field, row) && row->index >= 0;

    im_table_text(table, unknown ? NULL : text->str);
}

static void add_row(struct im_table *table, const GPtrArray *shown,
                    const struct im_profile_row *row, bool for_people) {
    for (size_t i = 0; i < shown->len; i++) {
        const struct field *field = shown->pdata[i];

        if (field->column.type == IM_COLUMN_TEXT)
            add_text(table, row, field, for_people);
        else
            im_table_number(table, number_of(field, row));
    }
}

static int view_bit(const struct im_profile_view *view) {
    return strcmp(view->by, "op") == 0      ? BY_OP
           : strcmp(view->by, "stage") == 0 ? BY_STAGE
           : strcmp(view->by, "block") == 0 ? BY_BLOCK
                                            : BY_LAYER;
}

const struct im_profile_rows *im_profile_view_rows(const struct im_profile_view *view) {
    const struct im_profile *profile = im_profile_view_result(view)->profile;
    int by = view_bit(view);

    return by == BY_OP      ? &profile->operators
           : by == BY_STAGE ? &profile->stages
           : by == BY_BLOCK ? &profile->blocks
                            : &profile->layers;
}

struct im_table *im_profile_table(const struct im_profile_view *view, const struct im_style *style,
                                  GString *left_out) {
    int by = view_bit(view);
    const struct im_profile_rows *list = im_profile_view_rows(view);
    const char *sort = view->sort ? view->sort : view->top || by == BY_OP ? "time" : "order";
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    struct im_profile_row rest;
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    struct im_table *table = im_table_new(NULL, 0);

    for (size_t i = 0; i < list->count; i++)
        g_ptr_array_add(rows, &list->items[i]);
    size_t more = cut(rows, (size_t)view->top, sort, &rest);

    *(by == BY_OP ? &rest.op : &rest.name) = im_arena_printf(table->arena, "(%zu more)", more);
    g_ptr_array_sort_with_data(rows, compare_rows, (char *)sort);
    for (const struct field *field = fields; field < fields + G_N_ELEMENTS(fields); field++) {
        if (!(field->views & by) || (style && !says_something(field, rows)) ||
            (style && field->sort && strcmp(field->sort, sort) != 0))
            continue;
        if (left_out && style && style->width && style->width < field->least_width &&
            (by & BY_LAYER_OR_STAGE)) {
            g_string_append_printf(left_out, "%s%s", left_out->len ? ", " : "",
                                   field->column.title);
            continue;
        }
        g_ptr_array_add(shown, (void *)field);
        im_table_add_column(table, &field->column);
    }
    for (size_t i = 0; i < rows->len; i++)
        add_row(table, shown, row_at(rows, i), style != NULL);
    if (more && style)
        add_row(table, shown, &rest, true);
    return table;
}
