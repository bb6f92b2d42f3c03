#include "options/config.h"

#include <string.h>

static void add_pair(struct im_strings *pairs, struct im_arena *arena, const char *key,
                     const char *value) {
    g_autofree char *pair = g_strconcat(key, "=", value, NULL);

    im_strings_add(pairs, arena, pair);
}

/* As OpenVINO reads values: YES and NO, and {KEY:VALUE,...} for a map. */
static bool append_value(GString *out, json_t *value) {
    const char *key, *separator = "";
    json_t *inner;

    if (json_is_boolean(value)) {
        g_string_append(out, json_is_true(value) ? "YES" : "NO");
        return true;
    }
    if (json_is_string(value) || json_is_number(value)) {
        g_autofree char *plain = im_json_plain(value);

        g_string_append(out, plain);
        return true;
    }
    g_string_append_c(out, '{');
    json_object_foreach (value, key, inner) {
        g_string_append_printf(out, "%s%s:", separator, key);
        separator = ",";
        if (!append_value(out, inner))
            return false;
    }
    g_string_append_c(out, '}');
    return json_is_object(value);
}

static bool add_property(const char *key, json_t *value, const char *path, struct im_strings *pairs,
                         struct im_arena *arena, struct im_error *err) {
    g_autoptr(GString) text = g_string_new(NULL);

    if (!*key || strchr(key, '=') || !append_value(text, value))
        return im_fail(err, IM_ERR_FILE,
                       "%s: '%.200s' is no property with a text, number or boolean as its value",
                       path, key);
    add_pair(pairs, arena, key, text->str);
    return true;
}

/* "BATCH:CPU(4)" names BATCH and CPU; "GPU.1" names GPU too. */
static bool names_section(const char *device, const char *section) {
    g_auto(GStrv) words = g_strsplit_set(device, ":,()", -1);

    for (char **word = words; *word; word++) {
        if (g_ascii_strcasecmp(*word, section) == 0)
            return true;
        (*word)[strcspn(*word, ".")] = '\0';
        if (g_ascii_strcasecmp(*word, section) == 0)
            return true;
    }
    return false;
}

static bool parse_json(const char *text, const char *path, const char *device,
                       struct im_strings *pairs, struct im_arena *arena, struct im_error *err) {
    g_autoptr(json_t) root = im_json_parse(text, strlen(text), path, err);
    const char *key, *inner_key;
    json_t *value, *inner;
    bool applies = false;

    if (!root)
        return false;
    if (!json_is_object(root))
        return im_fail(err, IM_ERR_FILE, "%s: write it as {\"CPU\": {\"KEY\": \"VALUE\"}}", path);
    json_object_foreach (root, key, value) {
        if (!json_is_object(value) || strcmp(key, "DEVICE_PROPERTIES") == 0) {
            applies = true;
            if (!add_property(key, value, path, pairs, arena, err))
                return false;
        } else if (names_section(device, key)) {
            applies = true;
            json_object_foreach (value, inner_key, inner) {
                if (!add_property(inner_key, inner, path, pairs, arena, err))
                    return false;
            }
        }
    }
    if (!applies && json_object_size(root) > 0)
        return im_fail(err, IM_ERR_FILE,
                       "%s has no section for the device %s\nAdd one, or choose with --device.",
                       path, device);
    return true;
}

static bool parse_lines(const char *text, const char *path, struct im_strings *pairs,
                        struct im_arena *arena, struct im_error *err) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

    for (size_t i = 0; lines[i]; i++) {
        char *key = g_strstrip(g_strdelimit(lines[i], "\t", ' '));
        char *comment = strstr(key, " #");

        if (!*key || *key == '#')
            continue;
        if (comment)
            *comment = '\0';
        size_t key_length = strspn(key, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_.-");
        char *value = key + key_length + strspn(key + key_length, " ");

        value += *value == '=' || *value == ':';
        if (key_length == 0 || value == key + key_length || !*g_strstrip(value))
            return im_fail(err, IM_ERR_FILE, "%s:%zu: '%.200s' is not of the form KEY VALUE", path,
                           i + 1, key);
        key[key_length] = '\0';
        add_pair(pairs, arena, key, value);
    }
    return true;
}

bool im_config_parse(const char *text, const char *path, const char *device,
                     struct im_strings *pairs, struct im_arena *arena, struct im_error *err) {
    char first = text[strspn(text, " \t\n")];

    if (first == '{' || first == '[')
        return parse_json(text, path, device, pairs, arena, err);
    return parse_lines(text, path, pairs, arena, err);
}
