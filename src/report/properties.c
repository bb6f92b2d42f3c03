#include "report/properties.h"

#include "report/results.h"

static struct im_table *properties_table(const struct im_result *result) {
    static const struct im_column columns[] = {
        {"name", "Property", IM_COLUMN_TEXT},
        {"device", "Answered by", IM_COLUMN_TEXT},
        {"value", "Value", IM_COLUMN_TEXT},
    };
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));

    for (size_t i = 0; i < json_array_size(result->properties); i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(columns); j++)
            im_table_text(table,
                          im_json_get_text(json_array_get(result->properties, i), columns[j].key));
    }
    return table;
}

static bool write_text(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    g_autoptr(im_table) table = properties_table(subject);

    (void)err;
    im_result_write_heading(subject, style, out);
    g_string_append_c(out, '\n');
    im_table_write_text(table, style, out);
    im_result_write_remarks(subject, style, out);
    return true;
}

static json_t *names_of(const json_t *properties) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    json_t *names = json_array();

    for (size_t i = 0; i < json_array_size(properties); i++) {
        const char *name = im_json_get_text(json_array_get(properties, i), "name");

        if (g_hash_table_add(seen, (char *)name))
            json_array_append_new(names, json_string(name));
    }
    return names;
}

static bool write_json(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    static const char *const kept[] = {"warnings", "model",    "runtime",
                                       "target",   "settings", "properties"};
    const struct im_result *result = subject;
    g_autoptr(json_t) whole = im_result_to_json(result, IM_WITHOUT_SAMPLES);
    g_autoptr(json_t) document = im_json_document();

    (void)style, (void)err;
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        json_object_set(document, kept[i], json_object_get(whole, kept[i]));
    im_json_set(document, "supported_properties", names_of(result->properties));
    im_json_print(document, out);
    return true;
}

static bool write_csv(const void *subject, const struct im_style *style, GString *out,
                      struct im_error *err) {
    g_autoptr(im_table) table = properties_table(subject);

    (void)style, (void)err;
    im_table_write_csv(table, out);
    return true;
}

static bool write_markdown(const void *subject, const struct im_style *style, GString *out,
                           struct im_error *err) {
    g_autoptr(im_table) table = properties_table(subject);

    (void)style, (void)err;
    im_table_write_markdown(table, out);
    im_result_write_remarks(subject, NULL, out);
    return true;
}

const struct im_format *const im_properties_formats[] = {
    &(const struct im_format){"table", ".txt", .write = write_text},
    &(const struct im_format){"json", ".json", .write = write_json},
    &(const struct im_format){"csv", ".csv", .write = write_csv},
    &(const struct im_format){"markdown", ".md", .write = write_markdown},
    NULL,
};
