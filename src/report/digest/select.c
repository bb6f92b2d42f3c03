/* Filtering and sorting by fields. */
#include <math.h>
#include <string.h>

#include "options/settings.h"
#include "report/digest/digest.h"
#include "result/identity.h"
#include "util/text.h"

struct filter {
    const char *key;
    char relation[3];
    char **values; /* for = and != */
    double bound;  /* for the others */
};

static bool equals(const char *key, struct im_cell cell, const char *wanted) {
    const struct im_option *option = im_option_find(im_options, key);

    if (!cell.text && isnan(cell.number))
        cell.text = option && option->unset ? option->unset : "";
    if (im_cell_compare(cell, (struct im_cell){wanted, NAN}) == 0)
        return true;
    if (!cell.text)
        return false;
    g_autoptr(im_arena) arena = im_arena_new();
    g_autoptr(json_t) value = im_json_text(wanted);
    const char *standard = im_identity_spelling(key, value, arena);
    g_autofree char *pattern = g_utf8_casefold(standard ? standard : wanted, -1),
                    *text = g_utf8_make_valid(cell.text, -1);
    g_autofree char *folded = g_utf8_casefold(text, -1);

    return g_pattern_match_simple(pattern, folded);
}

static bool passes(const struct filter *filter, struct im_cell cell) {
    double number = cell.number;

    if (filter->values) {
        bool any = false;

        for (char **value = filter->values; *value; value++)
            any |= equals(filter->key, cell, g_strstrip(*value));
        return any == (filter->relation[0] == '=');
    }
    if (cell.text && !im_text_to_double(cell.text, &number))
        return false;
    if (number == filter->bound)
        return filter->relation[1] == '=';
    return filter->relation[0] == '<' ? number < filter->bound : number > filter->bound;
}

static bool parse_filter(const struct im_report *report, const char *text, struct filter *filter,
                         struct im_error *err) {
    static const char *const relations[] = {"=", "==", "!=", "<", "<=", ">", ">=", NULL};
    size_t name_length = strcspn(text, "=!<>");
    size_t relation_length = text[name_length] ? 1 + (text[name_length + 1] == '=') : 0;
    g_autofree char *name = g_strstrip(g_strndup(text, name_length));
    g_autofree char *value =
        g_strstrip(g_utf8_make_valid(text + name_length + relation_length, -1));

    memcpy(filter->relation, text + name_length, relation_length);
    if (!g_strv_contains(relations, filter->relation))
        return im_fail(err, IM_ERR_USAGE, "write FIELD=VALUE, or use !=, <, <=, > or >=");
    filter->key = im_field_resolve(report, name, err);
    if (!filter->key)
        return false;
    if (strchr("=!", filter->relation[0])) {
        /* Commas in brackets belong to a shape. */
        filter->values = g_regex_split_simple(",(?![^\\[]*\\])", *value ? value : " ", 0, 0);
        return true;
    }
    return im_text_to_double(value, &filter->bound) ||
           im_fail(err, IM_ERR_USAGE, "%s needs a plain number, not '%s'", filter->relation, value);
}

bool im_rows_filter(const struct im_report *report, GPtrArray *rows, const char *text,
                    struct im_error *err) {
    struct filter filter = {0};
    guint kept = 0;

    if (!parse_filter(report, text, &filter, err))
        return im_context(err, "--filter %s", text);
    for (size_t i = 0; i < rows->len; i++) {
        if (passes(&filter, im_row_field(report, rows->pdata[i], filter.key)))
            rows->pdata[kept++] = rows->pdata[i];
    }
    g_ptr_array_set_size(rows, (gint)kept);
    g_strfreev(filter.values);
    return true;
}

GPtrArray *im_fields_parse(const struct im_report *report, const char *list, bool signs,
                           struct im_error *err) {
    g_autoptr(GPtrArray) keys = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    g_auto(GStrv) names = g_strsplit(list, ",", -1);

    for (char **name = names; *name; name++) {
        bool descending = signs && *g_strstrip(*name) == '-';
        const char *key = im_field_resolve(report, g_strstrip(*name) + descending, err);

        if (!key)
            return NULL;
        g_ptr_array_add(keys, im_arena_printf(report->arena, "%s%s", descending ? "-" : "", key));
    }
    return g_steal_pointer(&keys);
}

struct order {
    const struct im_report *report;
    const GPtrArray *keys;
};

static int in_order(const void *a, const void *b, void *context) {
    const struct order *order = context;

    for (size_t i = 0; i < order->keys->len; i++) {
        const char *key = order->keys->pdata[i];
        bool descending = *key == '-';
        struct im_cell x =
            im_row_field(order->report, *(struct im_row *const *)a, key + descending);
        struct im_cell y =
            im_row_field(order->report, *(struct im_row *const *)b, key + descending);
        bool both_known = (x.text || !isnan(x.number)) && (y.text || !isnan(y.number));
        int sign = im_cell_compare(x, y);

        if (sign != 0)
            return descending && both_known ? -sign : sign;
    }
    return 0;
}

void im_rows_sort(const struct im_report *report, GPtrArray *rows, const GPtrArray *keys) {
    g_ptr_array_sort_with_data(rows, in_order, &(struct order){report, keys});
}
