/* Walks the YAML tree beside the tables of keys. */
#include <string.h>

#include "experiment/file/keys.h"
#include "util/text.h"

static const struct im_key *find_key(const struct im_key *keys, const char *name) {
    for (; keys->option.name; keys++) {
        if (strcmp(keys->option.name, name) == 0 || g_strcmp0(keys->alias, name) == 0)
            return keys;
    }
    return NULL;
}

bool im_key_is_private(const char *name) {
    return name[0] == '.' || name[0] == '_' || g_str_has_prefix(name, "x-");
}

static void report_unknown_keys(const struct im_reading *reading, const struct im_key *keys,
                                const struct im_yaml *map, const char *section) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (const struct im_key *key = keys; key->option.name; key++) {
        g_ptr_array_add(names, (void *)key->option.name);
        if (key->alias)
            g_ptr_array_add(names, (void *)key->alias);
    }
    g_ptr_array_add(names, NULL);
    for (size_t i = 0; i < map->count; i++) {
        const struct im_yaml *name = map->keys[i];

        if (find_key(keys, name->text) || im_key_is_private(name->text))
            continue;
        const char *meant = im_text_nearest(name->text, (const char *const *)names->pdata);

        im_problems_unknown_key(reading->problems, name->place, name->text, section,
                                (const char *const *)names->pdata,
                                meant && find_key(keys, meant)->vital);
    }
}

static void read_value(const struct im_reading *reading, const struct im_option *option,
                       const struct im_yaml *node, const char *what, void *object) {
    const char *text = im_yaml_text(node, what, reading->arena, reading->problems);
    struct im_error err = {0};

    if (!text)
        return;
    if (option->type == IM_OPTION_LIST && !option->check) {
        im_strings_add((void *)((char *)object + option->offset), reading->arena, text);
        return;
    }
    if (option->type == IM_OPTION_TEXT && !option->choices && !option->check) {
        if (*text)
            memcpy((char *)object + option->offset, &text, sizeof text);
        return;
    }
    g_autofree char *value = option->type == IM_OPTION_PATH ? im_experiment_expand_home(text)
                                                            : g_strstrip(g_strdup(text));

    if ((*value || option->type != IM_OPTION_PATH) &&
        !im_option_parse(option, value, object, reading->arena, &err))
        im_problems_error(reading->problems, node->place, "%s: %s", what, err.message);
}

static void read_items(const struct im_reading *reading, const struct im_key *key,
                       const struct im_yaml *node, const char *what, struct im_items *items) {
    const struct im_item_type *type = key->item;

    items->count = im_yaml_length(node);
    items->items = im_arena_array(reading->arena, items->count, type->bytes);
    for (size_t i = 0; i < items->count; i++) {
        const struct im_yaml *item = im_yaml_item(node, i);
        char *object = (char *)items->items + i * type->bytes;

        memcpy(object, type->defaults, type->bytes);
        memcpy(object, (const void *)&item, sizeof(void *));
        if (item->kind == IM_YAML_SCALAR && *item->text)
            read_value(reading, &type->keys[0].option, item, what, object);
        else
            im_keys_read(reading, type->keys, item, what, object);
    }
}

static void read_key(const struct im_reading *reading, const struct im_key *key,
                     const struct im_yaml *node, const char *what, void *object) {
    void *field = (char *)object + key->option.offset;
    bool is_map = node->kind == IM_YAML_MAP;

    switch (key->kind) {
    case IM_KEY_VALUE:
        if (key->option.type != IM_OPTION_LIST)
            read_value(reading, &key->option, node, what, object);
        for (size_t i = 0; key->option.type == IM_OPTION_LIST && i < im_yaml_length(node); i++)
            read_value(reading, &key->option, im_yaml_item(node, i), what, object);
        break;
    case IM_KEY_SECTION:
        im_keys_read(reading, key->keys, node, what, object);
        break;
    case IM_KEY_ITEMS:
        if (key->keys && is_map && !im_yaml_get(node, key->item->keys[0].option.name))
            im_keys_read(reading, key->keys, node, what, object);
        else
            read_items(reading, key, node, what, field);
        break;
    default:
        if (is_map || key->kind == IM_KEY_ANY || key->kind == IM_KEY_EXCLUSIONS)
            memcpy(field, (const void *)&node, sizeof(void *));
        else
            im_problems_error(reading->problems, node->place,
                              "%s: expected a map of 'name: value' lines", what);
    }
}

static bool is_empty_text(const struct im_key *key, const void *object) {
    const char *text;

    if (key->kind != IM_KEY_VALUE)
        return false;
    memcpy((void *)&text, (const char *)object + key->option.offset, sizeof text);
    return !text;
}

void im_keys_read(const struct im_reading *reading, const struct im_key *keys,
                  const struct im_yaml *map, const char *section, void *object) {
    if (map->kind != IM_YAML_MAP) {
        im_problems_error(reading->problems, map->place,
                          "%s: expected a map with keys such as '%s'",
                          *section ? section : "the file", keys[0].option.name);
        return;
    }
    report_unknown_keys(reading, keys, map, section);
    for (const struct im_key *key = keys; key->option.name; key++) {
        const struct im_yaml *node = im_yaml_get(map, key->option.name);
        const struct im_yaml *other = key->alias ? im_yaml_get(map, key->alias) : NULL;
        g_autofree char *what = g_strconcat(section, *section ? "." : "", key->option.name, NULL);
        size_t errors = reading->problems->errors;

        if (node && other && (node->kind != IM_YAML_SCALAR || strcmp(node->text, other->text) != 0))
            im_problems_warn(reading->problems, other->place, "'%s' is ignored, as %s is given too",
                             key->alias, what);
        node = node ? node : other;
        if (keys == im_experiment_keys && node && strcmp(what, "build") == 0 &&
            im_yaml_get(map, "openvino")) {
            im_problems_warn(reading->problems, node->place,
                             "build is ignored, as openvino is given too");
            continue;
        }
        if (node)
            read_key(reading, key, node, what, object);
        if (key->required && errors == reading->problems->errors &&
            (!node || is_empty_text(key, object)))
            im_problems_error(reading->problems, node ? node->place : map->place, "%s is required",
                              what);
    }
}
