/* What tells rows apart, and the labels that are made of it. */
#include <string.h>

#include "report/digest/digest.h"
#include "util/text.h"

enum { HASH_DIGITS = 8 };

GPtrArray *im_report_fields(const struct im_report *report, const char *const *keys) {
    GPtrArray *fields = g_ptr_array_new();

    for (; *keys; keys++) {
        struct im_report_field *field = im_report_field(report, *keys);

        if (field)
            g_ptr_array_add(fields, field);
    }
    return fields;
}

GPtrArray *im_rows_split(const struct im_report *report, const GPtrArray *rows,
                         const GPtrArray *fields) {
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) key = g_string_new(NULL);
    GPtrArray *parts = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);

    for (size_t i = 0; i < rows->len; i++) {
        g_string_truncate(key, 0);
        for (size_t j = 0; j < fields->len; j++) {
            struct im_cell cell = im_row_cell(report, rows->pdata[i], fields->pdata[j]);

            if (cell.text)
                g_string_append(key, cell.text);
            else if (!isnan(cell.number))
                g_string_append_printf(key, "%.17g", cell.number);
            g_string_append_c(key, '\xff'); /* in no valid text */
        }
        GPtrArray *part = g_hash_table_lookup(by_key, key->str);

        if (!part) {
            part = g_ptr_array_new();
            g_ptr_array_add(parts, part);
            g_hash_table_insert(by_key, g_strdup(key->str), part);
        }
        g_ptr_array_add(part, rows->pdata[i]);
    }
    return parts;
}

GPtrArray *im_rows_split_by(const struct im_report *report, const GPtrArray *rows,
                            const char *const *keys) {
    g_autoptr(GPtrArray) fields = im_report_fields(report, keys);

    return im_rows_split(report, rows, fields);
}

static int by_arrival(const void *a, const void *b) {
    size_t x = (*(struct im_row *const *)a)->arrival, y = (*(struct im_row *const *)b)->arrival;

    return (x > y) - (x < y);
}

GPtrArray *im_report_split(const struct im_report *report, const char *const *keys) {
    g_autoptr(GPtrArray) rows = g_ptr_array_copy(report->rows, NULL, NULL);

    g_ptr_array_sort(rows, by_arrival);
    return im_rows_split_by(report, rows, keys);
}

/* "streams=1" on one runtime and nothing on another is no difference. */
static const char *telling_text(const struct im_report *report, const struct im_row *row,
                                const struct im_report_field *field) {
    const struct im_setting *setting =
        field->unset ? im_identity_setting(&row->identity, field->key) : NULL;

    return field->unset && (!setting || setting->unset) ? NULL
                                                        : im_row_cell(report, row, field).text;
}

static bool varies(const struct im_report *report, const GPtrArray *rows,
                   const struct im_report_field *field) {
    const char *first = rows->len ? telling_text(report, rows->pdata[0], field) : NULL;

    for (size_t i = 1; i < rows->len; i++) {
        if (g_strcmp0(first, telling_text(report, rows->pdata[i], field)) != 0)
            return true;
    }
    return false;
}

/* Whether two rows that agree in the text at `same` are known to differ in that at `other`. */
static bool varies_within(const GPtrArray *rows, size_t same, size_t other) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

    for (size_t i = 0; i < rows->len; i++) {
        char *key = G_STRUCT_MEMBER(char *, rows->pdata[i], same);
        char *value = G_STRUCT_MEMBER(char *, rows->pdata[i], other);
        const char *earlier = key && value ? g_hash_table_lookup(seen, key) : NULL;

        if (earlier && strcmp(earlier, value) != 0)
            return true;
        if (key && value)
            g_hash_table_insert(seen, key, value);
    }
    return false;
}

#define VARIES_WITHIN(rows, same, other)                                                           \
    varies_within(rows, offsetof(struct im_row, same), offsetof(struct im_row, other))

/* FP16/net.xml and INT8/net.xml have one name, and so has a file before and after a change. */
static const char *model_content_key(const GPtrArray *rows) {
    bool paths = VARIES_WITHIN(rows, model, identity.model_path);

    if (!VARIES_WITHIN(rows, model, identity.content))
        return NULL;
    if (paths && !VARIES_WITHIN(rows, identity.model_path, identity.model_sha256))
        return "model_path";
    return VARIES_WITHIN(rows, model, identity.model_sha256) ? "model_sha256" : NULL;
}

GPtrArray *im_rows_varying(const struct im_report *report, const GPtrArray *rows) {
    static const char *const names[] = {"model", "target", "runtime", NULL};
    bool versions = VARIES_WITHIN(rows, identity.runtime, identity.version);
    bool builds = !versions && VARIES_WITHIN(rows, case_key, identity.runtime_sha256);
    const char *const others[] = {
        versions ? "runtime_version" : NULL,
        builds && !im_report_field(report, "runtime_path") ? "runtime_sha256" : NULL,
        model_content_key(rows),
        VARIES_WITHIN(rows, case_key, run)      ? "run"
        : VARIES_WITHIN(rows, case_key, source) ? "source"
                                                : NULL,
    };
    GPtrArray *fields = g_ptr_array_new();

    for (size_t i = 0; i < report->fields->len; i++) {
        struct im_report_field *field = report->fields->pdata[i];
        bool tells = field->kind == IM_FIELD_SETTING ||
                     (field->kind == IM_FIELD_NAME && g_strv_contains(names, field->key));

        tells = tells && varies(report, rows, field);
        for (size_t j = 0; field->kind == IM_FIELD_NAME && j < G_N_ELEMENTS(others); j++)
            tells |= g_strcmp0(field->key, others[j]) == 0;
        if (tells)
            g_ptr_array_add(fields, field);
    }
    return fields;
}

static bool is_version(const struct im_report_field *field) {
    return field->offset == offsetof(struct im_row, identity.version);
}

static bool is_hash(const struct im_report_field *field) {
    return field->offset == offsetof(struct im_row, identity.model_sha256) ||
           field->offset == offsetof(struct im_row, identity.runtime_sha256);
}

struct im_cell im_row_brief_cell(const struct im_report *report, const struct im_row *row,
                                 const struct im_report_field *field) {
    struct im_cell cell = im_row_cell(report, row, field);

    if (is_version(field))
        cell.text = row->short_version;
    else if (cell.text && is_hash(field))
        cell.text = im_arena_printf(report->arena, "%.*s", HASH_DIGITS, cell.text);
    return cell;
}

char *im_row_label(const struct im_report *report, const struct im_row *row,
                   const GPtrArray *fields, const struct im_report_field *except) {
    GString *label = g_string_new(NULL);

    for (size_t i = 0; i < fields->len; i++) {
        const struct im_report_field *field = fields->pdata[i];
        struct im_cell cell = im_row_brief_cell(report, row, field);

        if (!im_cell_is_known(cell) || field == except)
            continue;
        if (label->len)
            g_string_append(label, is_version(field) ? " " : ", ");
        if (field->kind != IM_FIELD_NAME || is_hash(field))
            g_string_append_c(g_string_append(label, field->key), '=');
        g_string_append(label, cell.text ? cell.text : im_format_number(cell.number).text);
    }
    return g_string_free(label, FALSE);
}

char *im_row_subject(const struct im_row *row) {
    return g_strjoin(" on ", row->model ? row->model : "unnamed model", row->identity.target, NULL);
}

char *im_row_name(const struct im_report *report, const struct im_row *row) {
    g_autoptr(GPtrArray) fields = g_ptr_array_new();
    g_autofree char *subject = im_row_subject(row);

    for (size_t i = 0; i < report->varying->len; i++) {
        struct im_report_field *field = report->varying->pdata[i];

        if (!g_str_equal(field->key, "model") && !g_str_equal(field->key, "target"))
            g_ptr_array_add(fields, field);
    }
    g_autofree char *label = im_row_label(report, row, fields, NULL);

    return g_strjoin(": ", subject, *label ? label : NULL, NULL);
}

char *im_group_row_label(const struct im_report *report, const struct im_group *group,
                         const struct im_row *row) {
    g_autoptr(GPtrArray) all = im_report_fields(report, (const char *[]){"runtime", NULL});

    for (size_t i = 0; group->varying->len == 0 && i < report->fields->len; i++) {
        if (((struct im_report_field *)report->fields->pdata[i])->kind == IM_FIELD_SETTING)
            g_ptr_array_add(all, report->fields->pdata[i]);
    }
    g_autofree char *label =
        im_row_label(report, row, group->varying->len ? group->varying : all, NULL);

    return g_strdup(*label ? label : "default settings");
}
