/* Reading values out of the YAML tree. */
#include <inttypes.h>
#include <string.h>

#include "experiment/file/yaml.h"
#include "protocol/fields.h"
#include "util/text.h"

const struct im_yaml *im_yaml_get(const struct im_yaml *map, const char *key) {
    for (size_t i = 0; map && map->kind == IM_YAML_MAP && i < map->count; i++) {
        if (strcmp(map->keys[i]->text, key) == 0)
            return map->items[i]->kind == IM_YAML_NULL ? NULL : map->items[i];
    }
    return NULL;
}

struct im_place im_yaml_place(const struct im_yaml *map, const char *key) {
    const struct im_yaml *value = im_yaml_get(map, key);

    return value ? value->place : map ? map->place : (struct im_place){0};
}

size_t im_yaml_length(const struct im_yaml *node) {
    if (!node || node->kind == IM_YAML_NULL)
        return 0;
    return node->kind == IM_YAML_LIST ? node->count : 1;
}

const struct im_yaml *im_yaml_item(const struct im_yaml *node, size_t index) {
    return node->kind == IM_YAML_LIST ? node->items[index] : node;
}

/* Appends what the reference at `text` stands for, and returns what follows it, or NULL. */
static const char *expand_reference(const char *text, const struct im_yaml *node, GString *out,
                                    struct im_problems *problems) {
    const char *start = text + strlen("${");
    const char *after = start + strspn(start, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_");
    const char *end = strchr(after, '}');
    bool has_default = g_str_has_prefix(after, ":-");

    if (!end || after == start || (after != end && !has_default)) {
        im_problems_error(problems, node->place,
                          "'${' must begin ${NAME} or ${NAME:-DEFAULT}; write '$${' to keep it");
        return NULL;
    }
    g_autofree char *name = g_strndup(start, (size_t)(after - start));
    const char *value = g_getenv(name);

    if (has_default && (!value || !*value)) {
        g_string_append_len(out, after + 2, end - after - 2);
    } else if (value) {
        g_string_append(out, value);
    } else {
        im_problems_error(problems, node->place,
                          "the environment variable %.80s is not set; set it, or give a default "
                          "with ${NAME:-DEFAULT}",
                          name);
        return NULL;
    }
    return end + 1;
}

const char *im_yaml_text(const struct im_yaml *node, const char *what, struct im_arena *arena,
                         struct im_problems *problems) {
    static const char *const kinds[] = {"nothing", "", "a list", "a map"};

    if (node->kind != IM_YAML_SCALAR) {
        im_problems_error(problems, node->place, "%s: expected one value, found %s", what,
                          kinds[node->kind]);
        return NULL;
    }
    if (!strstr(node->text, "${"))
        return node->text;
    g_autoptr(GString) out = g_string_new(NULL);

    for (const char *at = node->text; *at;) {
        if (at[0] == '$' && at[1] == '$' && at[2] == '{') {
            g_string_append(out, "${");
            at += 3;
        } else if (at[0] != '$' || at[1] != '{') {
            g_string_append_c(out, *at++);
        } else if (!(at = expand_reference(at, node, out, problems))) {
            return NULL;
        }
        if (out->len > IM_YAML_FILE_LIMIT_BYTES) {
            im_problems_error(problems, node->place, "%s: longer than the limit of %d MiB", what,
                              IM_YAML_FILE_LIMIT_BYTES >> 20);
            return NULL;
        }
    }
    return im_arena_strdup(arena, out->str);
}

bool im_yaml_truth(const char *text, bool *value) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};

    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (g_ascii_strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

/* A number only if it is written back the same, so that 1.10 and 007 stay what they are. */
static json_t *typed(const char *text) {
    char again[G_ASCII_DTOSTR_BUF_SIZE];
    int64_t integer;
    double real;
    bool truth;

    if (im_yaml_truth(text, &truth))
        return json_boolean(truth);
    if (im_parse_int(text, &integer)) {
        g_snprintf(again, sizeof again, "%" PRId64, integer);
        return strcmp(again, text) == 0 ? json_integer(integer) : im_json_text(text);
    }
    if (im_text_to_double(text, &real) && strchr(text, '.')) {
        g_ascii_formatd(again, sizeof again, "%.15g", real);
        if (!strchr(again, '.'))
            g_strlcat(again, ".0", sizeof again);
        if (strcmp(again, text) == 0)
            return json_real(real);
    }
    return im_json_text(text);
}

json_t *im_yaml_json(const struct im_yaml *node, const char *what, struct im_arena *arena,
                     struct im_problems *problems) {
    if (node->kind == IM_YAML_NULL)
        return json_null();
    if (node->kind == IM_YAML_SCALAR) {
        const char *text = im_yaml_text(node, what, arena, problems);

        return node->plain && text == node->text ? typed(text) : im_json_text(text);
    }
    json_t *value = node->kind == IM_YAML_MAP ? json_object() : json_array();

    for (size_t i = 0; i < node->count; i++) {
        json_t *item = im_yaml_json(node->items[i], what, arena, problems);

        if (node->kind == IM_YAML_MAP)
            im_json_set(value, node->keys[i]->text, item);
        else
            json_array_append_new(value, item);
    }
    return value;
}
