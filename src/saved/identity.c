#include "saved/identity.h"

#include <stdlib.h>
#include <string.h>

/* How long a case ran, how its target is reached, and what the other parts say already. */
static const char *const no_part[] = {
    "iterations", "time",      "rounds",    "warmup", "no_warmup", "trim",    "percentile",
    "timeout",    "cooldown",  "cool_to",   "on",     "push_dir",  "ssh_key", "trace_link",
    "runtime",    "cache_dir", "stabilize", "reload", "method",    NULL,
};

static const char *const defaults[][2] = {
    {"device", "CPU"}, {"api", "sync"}, {"requests", "1"},
    {"streams", "1"},  {"batch", "1"},  {"hint", "none"},
};

static const char *const spellings[][2] = {
    {"fp32", "f32"},    {"float32", "f32"},     {"fp16", "f16"},
    {"float16", "f16"}, {"bfloat16", "bf16"},   {"int8", "i8"},
    {"uint8", "u8"},    {"tput", "throughput"}, {"ctput", "cumulative_throughput"},
};

static char *list_text(const json_t *list) {
    GString *text = g_string_new(NULL);
    size_t index;
    json_t *item;

    json_array_foreach (list, index, item) {
        g_autofree char *plain = im_json_plain(item);

        g_string_append_printf(text, "%s%s", index ? " " : "", plain ? plain : "");
    }
    return g_string_free(text, FALSE);
}

char *im_identity_spelling(const char *key, const char *value) {
    static const char *const any_case[] = {"api",         "hint", "precision", "input_type",
                                           "output_type", "pin",  NULL};

    if (strcmp(key, "device") == 0 || strcmp(key, "streams") == 0)
        return g_ascii_strup(value, -1);
    if (!g_strv_contains(any_case, key))
        return g_strdup(value);
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        if (g_ascii_strcasecmp(value, spellings[i][0]) == 0)
            return g_strdup(spellings[i][1]);
    }
    return g_ascii_strdown(value, -1);
}

static char *standard_value(const char *key, const json_t *value) {
    double number = json_number_value(value);
    g_autofree char *text = json_is_real(value)    ? g_strdup_printf("%.12g", number)
                            : json_is_array(value) ? list_text(value)
                            : json_is_false(value) ? NULL
                                                   : im_json_plain(value);

    return text && *text ? im_identity_spelling(key, text) : NULL;
}

const char *im_identity_default(const char *key) {
    for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++) {
        if (strcmp(key, defaults[i][0]) == 0)
            return defaults[i][1];
    }
    return NULL;
}

/* With `async` or a throughput hint, the runtime chooses requests and streams, so 1 says something.
 */
static bool is_default(const char *key, const char *value, const json_t *stated) {
    const char *api = im_json_get_text(stated, "api"), *hint = im_json_get_text(stated, "hint");
    bool runtime_chooses = (api && g_ascii_strcasecmp(api, "async") == 0) ||
                           (hint && (strstr(hint, "put") || strstr(hint, "PUT")));

    if (runtime_chooses && (strcmp(key, "requests") == 0 || strcmp(key, "streams") == 0))
        return false;
    return g_strcmp0(value, im_identity_default(key)) == 0;
}

static int by_text(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool from_benchmark_app(const struct im_result *result) {
    const char *tool = im_json_get_text(json_object_get(result->extra, "source"), "tool");

    return g_strcmp0(tool, "benchmark_app") == 0;
}

json_t *im_identity_stated(const struct im_result *result) {
    /* A log without its command line says only what was in force. */
    bool only_effective = from_benchmark_app(result) && !result->model.path;
    json_t *source = only_effective ? result->effective : result->requested;
    g_autofree const char **keys = g_new(const char *, json_object_size(source) + 1);
    json_t *stated = json_object(), *value;
    const char *key;
    size_t count = 0;

    json_object_foreach (source, key, value) {
        if (!g_strv_contains(no_part, key))
            keys[count++] = key;
    }
    qsort(keys, count, sizeof *keys, by_text);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *text = standard_value(keys[i], json_object_get(source, keys[i]));

        if (text)
            im_json_set_text(stated, keys[i], text);
    }
    return stated;
}

json_t *im_identity_settings(const struct im_result *result) {
    g_autoptr(json_t) stated = im_identity_stated(result);
    json_t *settings = json_object(), *value;
    const char *key;

    json_object_foreach (stated, key, value) {
        if (!is_default(key, json_string_value(value), stated))
            json_object_set(settings, key, value);
    }
    return settings;
}

static char *settings_text(const struct im_result *result) {
    g_autoptr(json_t) settings = im_identity_settings(result);
    GString *text = g_string_new(NULL);
    const char *key;
    json_t *value;

    json_object_foreach (settings, key, value)
        g_string_append_printf(text, "%s%s=%s", text->len ? " " : "", key,
                               json_string_value(value));
    return g_string_free(text, FALSE);
}

/* A run whose model file is unknown is a repeat of no other, until someone names its model. */
static char *content_text(const struct im_result *result) {
    if (result->model.sha256 || result->model.path)
        return g_strdup(result->model.sha256 ? result->model.sha256 : result->model.path);
    const json_t *source = json_object_get(result->extra, "source");

    return from_benchmark_app(result) && !json_object_get(source, "model") ? im_json_plain(source)
                                                                           : NULL;
}

/* NULL if the result does not state it. */
static char *part_text(const struct im_result *result, unsigned part) {
    switch (part) {
    case IM_IDENTITY_MODEL:
        return g_strdup(result->model.name);
    case IM_IDENTITY_TARGET:
        return g_strdup(im_json_get_text(result->target, "name"));
    case IM_IDENTITY_RUNTIME:
        return g_strdup(result->runtime.name);
    case IM_IDENTITY_SETTINGS:
        return settings_text(result);
    case IM_IDENTITY_VERSION:
        return g_strdup(result->runtime.version);
    default:
        return content_text(result);
    }
}

char *im_identity_key(const struct im_result *result, unsigned parts) {
    GString *key = g_string_new(NULL);

    for (unsigned part = 1; part & IM_IDENTITY_EXACT; part <<= 1) {
        g_autofree char *text = parts & part ? part_text(result, part) : NULL;

        if (text)
            g_string_append_printf(key, "%zu:%s", strlen(text), text);
        g_string_append_c(key, ';');
    }
    return g_string_free(key, FALSE);
}

char *im_identity_label(const struct im_result *result, unsigned parts) {
    static const unsigned order[] = {IM_IDENTITY_MODEL, IM_IDENTITY_TARGET, IM_IDENTITY_RUNTIME,
                                     IM_IDENTITY_VERSION, IM_IDENTITY_SETTINGS};
    GString *label = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
        g_autofree char *text = parts & order[i] ? part_text(result, order[i]) : NULL;

        if (!text || !*text)
            continue;
        if (label->len)
            g_string_append(label, order[i] == IM_IDENTITY_VERSION ? " " : ", ");
        g_string_append(label, text);
    }
    return g_string_free(label, FALSE);
}
