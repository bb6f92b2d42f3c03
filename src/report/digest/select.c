/* Filtering and sorting by fields. */
#include <string.h>

#include "report/digest/digest.h"
#include "util/text.h"

static double number_in(struct im_cell cell) {
    double number;

    return !cell.text ? cell.number : im_text_to_double(cell.text, &number) ? number : NAN;
}

/* "n=16" comes before "n=128". */
static int compare_texts(const char *a, const char *b) {
    for (; *a && *b; a++, b++) {
        size_t digits = strspn(a, G_CSET_DIGITS), others = strspn(b, G_CSET_DIGITS);

        if (digits && others && digits != others)
            return digits < others ? -1 : 1;
        if (*a != *b)
            break;
    }
    return (unsigned char)*a - (unsigned char)*b;
}

int im_cell_compare(struct im_cell a, struct im_cell b) {
    double x = number_in(a), y = number_in(b);

    if (!isnan(x) && !isnan(y))
        return (x > y) - (x < y);
    if (!isnan(x) || !isnan(y))
        return isnan(x) ? 1 : -1;
    return a.text && b.text ? compare_texts(a.text, b.text) : !a.text - !b.text;
}

struct filter {
    const struct im_report_field *field;
    char relation[3];
    char **values;
    double *numbers; /* of the values, where the filter compares numbers */
};

static void clear_filter(struct filter *filter) {
    g_strfreev(filter->values);
    g_free(filter->numbers);
}

static bool matches(const struct im_report_field *field, struct im_cell cell, const char *wanted) {
    if (!im_cell_is_known(cell))
        cell.text = field->unset ? field->unset : "";
    if (im_cell_compare(cell, (struct im_cell){wanted, NAN}) == 0)
        return true;
    if (!cell.text)
        return false;
    g_autoptr(im_arena) arena = im_arena_new();
    g_autoptr(json_t) value = im_json_text(wanted);
    const char *standard = im_identity_spelling(field->key, value, arena);
    g_autofree char *pattern = g_utf8_casefold(standard ? standard : wanted, -1),
                    *text = g_utf8_make_valid(cell.text, -1);
    g_autofree char *folded = g_utf8_casefold(text, -1);

    /* A flag that is off has no value. */
    return (!standard && !*folded) || g_pattern_match_simple(pattern, folded);
}

static bool passes(const struct filter *filter, struct im_cell cell) {
    double number = number_in(cell);
    bool any = false;

    if (filter->numbers && strchr("<>", *filter->relation)) {
        if (number == *filter->numbers)
            return filter->relation[1] == '=';
        return *filter->relation == '<' ? number < *filter->numbers : number > *filter->numbers;
    }
    for (size_t i = 0; filter->values[i]; i++)
        any |= filter->numbers && *filter->values[i]
                   ? number == filter->numbers[i]
                   : matches(filter->field, cell, filter->values[i]);
    return any == (*filter->relation == '=');
}

static bool parse_values(struct filter *filter, const char *text, struct im_error *err) {
    const struct im_report_field *field = filter->field;
    const struct im_metric like = {.key = field->key, .unit = field->type};
    bool bound = strchr("<>", *filter->relation);

    /* Commas in brackets belong to a shape. */
    filter->values = g_regex_split_simple(bound ? "\n" : ",(?![^\\[]*\\])", text, 0, 0);
    if (bound || field->type != IM_COLUMN_TEXT)
        filter->numbers = g_new0(double, g_strv_length(filter->values));
    for (size_t i = 0; filter->values[i]; i++) {
        const char *value = g_strstrip(filter->values[i]);

        if (filter->numbers && (bound || *value) &&
            !im_metric_parse(&like, value, &filter->numbers[i], err))
            return false;
    }
    return true;
}

static bool parse_filter(struct im_report *report, const char *text, struct filter *filter,
                         struct im_error *err) {
    static const char *const relations[] = {"=", "==", "!=", "<", "<=", ">", ">=", NULL};
    size_t name_length = strcspn(text, "=!<>");
    size_t relation_length = text[name_length] ? 1 + (text[name_length + 1] == '=') : 0;
    g_autofree char *name = g_strstrip(g_strndup(text, name_length));
    g_autofree char *value = g_utf8_make_valid(text + name_length + relation_length, -1);

    memcpy(filter->relation, text + name_length, relation_length);
    if (!g_strv_contains(relations, filter->relation))
        return im_fail(err, IM_ERR_USAGE, "write FIELD=VALUE, or use !=, <, <=, > or >=");
    filter->field = im_field_resolve(report, name, err);
    return filter->field && parse_values(filter, *value ? value : " ", err);
}

bool im_rows_filter(struct im_report *report, GPtrArray *rows, enum im_field_kind first,
                    enum im_field_kind last, struct im_error *err) {
    for (size_t i = 0; i < report->options.filters.count; i++) {
        __attribute__((cleanup(clear_filter))) struct filter filter = {0};
        guint kept = 0;

        if (!parse_filter(report, report->options.filters.items[i], &filter, err))
            return im_context(err, "--filter %s", report->options.filters.items[i]);
        if (filter.field->kind < first || filter.field->kind > last)
            continue;
        for (size_t j = 0; j < rows->len; j++) {
            if (passes(&filter, im_row_cell(report, rows->pdata[j], filter.field)))
                rows->pdata[kept++] = rows->pdata[j];
        }
        g_ptr_array_set_size(rows, (gint)kept);
    }
    return true;
}

GPtrArray *im_fields_parse(struct im_report *report, const char *list, struct im_error *err) {
    g_autoptr(GPtrArray) fields = g_ptr_array_new();
    g_auto(GStrv) names = g_strsplit(list, ",", -1);

    for (char **name = names; *name; name++) {
        struct im_report_field *field = im_field_resolve(report, g_strstrip(*name), err);

        if (!field)
            return NULL;
        g_ptr_array_add(fields, field);
    }
    return g_steal_pointer(&fields);
}

struct order {
    const struct im_report *report;
    const struct im_report_field *field;
    bool descending;
};

static int in_order(const void *a, const void *b, void *context) {
    const struct order *order = context;
    struct im_cell x = im_row_cell(order->report, *(struct im_row *const *)a, order->field);
    struct im_cell y = im_row_cell(order->report, *(struct im_row *const *)b, order->field);

    return order->descending && im_cell_is_known(x) && im_cell_is_known(y) ? im_cell_compare(y, x)
                                                                           : im_cell_compare(x, y);
}

bool im_rows_sort(struct im_report *report, GPtrArray *rows, const char *list,
                  struct im_error *err) {
    g_auto(GStrv) names = g_strsplit(list, ",", -1);

    /* The sort is stable, so the first field is applied last. */
    for (guint i = g_strv_length(names); i-- > 0;) {
        bool descending = *g_strstrip(names[i]) == '-';
        struct order order = {report, im_field_resolve(report, names[i] + descending, err),
                              descending};

        if (!order.field)
            return false;
        g_ptr_array_sort_with_data(rows, in_order, &order);
    }
    return true;
}
