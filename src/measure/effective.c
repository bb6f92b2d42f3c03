#include "measure/effective.h"

#include <string.h>

#include "common/dtype.h"
#include "common/fields.h"

static json_t *typed_value(const char *key, const char *text) {
    int64_t number;

    if (strcmp(key, "loaded_from_cache") == 0)
        return json_boolean(strchr("1yYtT", text[0]) && text[0]);
    if (strcmp(key, "cpus") != 0 && im_parse_int(text, &number))
        return json_integer(number);
    return im_json_text(text);
}

/* Such values leave the choice to the runtime, or are for one device among several. */
static bool is_open_choice(const char *requested) {
    static const char *const words[] = {"0", "auto", "none", "dynamic", NULL};

    return g_strv_contains(words, requested) || strchr(requested, ':');
}

static bool same_value(const char *a, const char *b) {
    enum im_dtype type = im_dtype_from_name(a);

    return g_ascii_strcasecmp(a, b) == 0 ||
           (type != IM_DTYPE_UNKNOWN && type == im_dtype_from_name(b));
}

static void warn_of_differences(struct im_result *result) {
    static const char *const keys[] = {"threads", "streams",  "precision", "hint",
                                       "api",     "requests", "pin"};

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *requested = im_json_plain(json_object_get(result->requested, keys[i]));
        g_autofree char *effective = im_json_plain(json_object_get(result->effective, keys[i]));

        if (requested && effective && !is_open_choice(requested) &&
            !same_value(requested, effective))
            im_result_warn(
                result, "setting_differs",
                "--%s %s was requested, but the runtime uses %s. The figures are for %s.", keys[i],
                requested, effective, effective);
    }
}

void im_effective_record(struct im_result *result, const struct im_buf *answer) {
    static const char prefix[] = "effective.";
    const char *warning_code = NULL;

    if (!result->effective)
        result->effective = json_object();
    for (struct im_field field = {0}; im_fields_next(answer, &field);) {
        const char *key = field.key;

        if (g_str_has_prefix(key, prefix) || !strcmp(key, "api") || !strcmp(key, "requests")) {
            key += g_str_has_prefix(key, prefix) ? strlen(prefix) : 0;
            im_json_set(result->effective, key, typed_value(key, field.value));
        } else if (strcmp(key, "warning") == 0) {
            warning_code = field.value;
        } else if (strcmp(key, "message") == 0 && warning_code) {
            im_result_warn(result, warning_code, "%s", field.value);
        }
    }
    warn_of_differences(result);
}

json_t *im_effective_properties(const struct im_buf *records) {
    json_t *properties = json_array();
    json_t *property = NULL;

    for (struct im_field field = {0}; im_fields_next(records, &field);) {
        if (strcmp(field.key, "name") == 0) {
            property = json_pack("{snsnsn}", "name", "value", "device");
            json_array_append_new(properties, property);
        }
        if (property)
            im_json_set_text(property, field.key, field.value);
    }
    return properties;
}
