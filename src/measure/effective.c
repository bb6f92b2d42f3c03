#include "measure/effective.h"

#include <math.h>
#include <string.h>

#include "options/secrets.h"
#include "protocol/dtype.h"
#include "protocol/fields.h"

static json_t *typed_value(const char *key, const char *text) {
    int64_t number;

    if (strcmp(key, "loaded_from_cache") == 0)
        return json_boolean(strchr("1yYtT", text[0]) && text[0]);
    if (strcmp(key, "cpus") != 0 && im_parse_int(text, &number))
        return json_integer(number);
    return im_json_text(text);
}

/* Such values leave the choice to the runtime. */
static bool is_open_choice(const char *requested) {
    static const char *const words[] = {"0", "-1", "auto", "none", "dynamic", NULL};
    g_autofree char *word = g_ascii_strdown(requested, -1);

    return g_strv_contains(words, word);
}

static bool same_value(const char *a, const char *b) {
    enum im_dtype type = im_dtype_from_name(a);

    return g_ascii_strcasecmp(a, b) == 0 ||
           (type != IM_DTYPE_UNKNOWN && type == im_dtype_from_name(b));
}

static void warn_of_difference(struct im_result *result, const char *request,
                               const char *effective) {
    im_result_warn(result, "setting_differs",
                   "%s was requested, but the runtime uses %s. The figures are for %s.", request,
                   effective, effective);
}

const char *im_effective_sole_device(const struct im_result *result) {
    const char *name = im_json_get_text(result->effective, "execution_devices");

    name = name ? name : im_json_get_text(result->effective, "device");
    return name && !strpbrk(name, " ,:(") ? name : NULL;
}

/* Picks from "CPU:2,GPU:1", in which "GPU" stands for "GPU.1" too. NULL if it is not named. */
static char *value_for_device(const char *list, const char *device) {
    g_auto(GStrv) entries = g_strsplit(list, ",", -1);

    for (char **entry = entries; *entry; entry++) {
        size_t length = strcspn(*entry, ":");

        if ((*entry)[length] && g_ascii_strncasecmp(*entry, device, length) == 0 &&
            strchr(".", device[length]))
            return g_strdup(*entry + length + 1);
    }
    return NULL;
}

static void check_option(struct im_result *result, const char *name) {
    g_autofree char *requested = im_json_plain(json_object_get(result->requested, name));
    g_autofree char *effective = im_json_plain(json_object_get(result->effective, name));
    const char *hardware = im_effective_sole_device(result);

    if (!requested || !effective || (strchr(requested, ':') && !hardware))
        return;
    g_autofree char *request = g_strdup_printf("--%s %s", name, requested);
    g_autofree char *value =
        strchr(requested, ':') ? value_for_device(requested, hardware) : g_strdup(requested);

    if (!value)
        im_result_warn(result, "setting_ignored", "%s has no effect: the model runs on %s", request,
                       hardware);
    else if (!is_open_choice(value) && !same_value(value, effective))
        warn_of_difference(result, request, effective);
}

void im_effective_warnings(struct im_result *result, const struct im_buf *answer) {
    const char *code = NULL;

    for (struct im_field field = {0}; im_fields_next(answer, &field);) {
        if (strcmp(field.key, "warning") == 0)
            code = field.value;
        else if (strcmp(field.key, "message") == 0 && code)
            im_result_warn(result, code, "%s", field.value);
    }
}

void im_effective_record(struct im_result *result, const struct im_buf *answer) {
    static const char *const options[] = {"threads", "streams",  "precision", "hint",
                                          "api",     "requests", "pin"};
    static const char prefix[] = "effective.";

    if (!result->effective)
        result->effective = json_object();
    for (struct im_field field = {0}; im_fields_next(answer, &field);) {
        const char *key = field.key;

        if (g_str_has_prefix(key, prefix) || !strcmp(key, "api") || !strcmp(key, "requests")) {
            key += g_str_has_prefix(key, prefix) ? strlen(prefix) : 0;
            im_json_set(result->effective, key, typed_value(key, field.value));
        }
    }
    im_effective_warnings(result, answer);
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        check_option(result, options[i]);
}

/* A runtime may answer in another spelling, as YES for true, so only like is set against like. */
static bool is_comparable(const char *a, const char *b) {
    static const char *const kinds[] = {"^[0-9]+$", "^(yes|no)$", "^(true|false)$",
                                        "^(latency|(cumulative_)?throughput)$"};

    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (g_regex_match_simple(kinds[i], a, G_REGEX_CASELESS, 0))
            return g_regex_match_simple(kinds[i], b, G_REGEX_CASELESS, 0);
    }
    return im_dtype_from_name(a) != IM_DTYPE_UNKNOWN && im_dtype_from_name(b) != IM_DTYPE_UNKNOWN;
}

const char *im_effective_property(const struct im_result *result, const char *name) {
    for (size_t i = 0; i < json_array_size(result->properties); i++) {
        json_t *property = json_array_get(result->properties, i);

        if (g_strcmp0(im_json_get_text(property, "name"), name) == 0)
            return im_json_get_text(property, "value");
    }
    return NULL;
}

void im_effective_check_properties(struct im_result *result, const struct im_strings *pairs) {
    for (size_t i = 0; i < pairs->count; i++) {
        g_auto(GStrv) pair = g_strsplit(pairs->items[i], "=", 2);
        const char *effective = im_effective_property(result, pair[0]);

        if (effective && !is_open_choice(pair[1]) && is_comparable(pair[1], effective) &&
            !same_value(pair[1], effective))
            warn_of_difference(result, pairs->items[i], effective);
    }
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

double im_effective_figure(const struct im_buf *answer, const char *key) {
    int64_t value = im_fields_get_int(answer, key, IM_UNKNOWN);

    return value >= 0 ? (double)value : NAN;
}

void im_effective_hide_secrets(struct im_result *result, const struct im_case *subject) {
    for (size_t i = 0; i < json_array_size(result->properties); i++) {
        json_t *property = json_array_get(result->properties, i);
        const char *value = im_json_get_text(property, "value");
        g_autofree char *pair = g_strjoin("=", im_json_get_text(property, "name"), value, NULL);

        /* Only where something was given that may be a secret, as this is slow. */
        if (!value || !*value || subject->properties.count + subject->settings->env.count == 0)
            continue;
        g_autofree char *hidden = im_secrets_hide_property(pair);
        g_autofree char *shown = im_case_scrub(subject, strchr(hidden, '=') + 1);

        im_json_set_text(property, "value", shown);
    }
    for (size_t i = 0; i < result->warnings.count; i++) {
        g_autofree char *shown = im_case_scrub(subject, result->warnings.items[i].message);

        result->warnings.items[i].message = im_arena_strdup(result->arena, shown);
    }
}
