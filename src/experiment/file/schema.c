/* The JSON Schema, made from the same rows that the reader walks. */
#include <string.h>

#include "experiment/file/keys.h"

static json_t *reference(const char *name) {
    g_autofree char *path = g_strconcat("#/definitions/", name, NULL);

    return json_pack("{ss}", "$ref", path);
}

static json_t *either(json_t *first, json_t *second) {
    return json_pack("{s[oo]}", "anyOf", first, second);
}

static json_t *one_or_list(json_t *item) {
    return either(json_incref(item), json_pack("{ssso}", "type", "array", "items", item));
}

static json_t *number_schema(const struct im_option *option) {
    json_t *schema =
        json_pack("{sssI}", "type", option->type == IM_OPTION_COUNT ? "integer" : "number",
                  "minimum", (json_int_t)option->min);

    if (option->max != 0)
        im_json_set(schema, "maximum", json_integer((json_int_t)option->max));
    return either(schema, reference("quoted_number"));
}

/* Of one value. */
static json_t *value_schema(const struct im_option *option) {
    if (option->choices && !option->check) {
        json_t *words = json_array();
        bool truth;

        for (const char *const *choice = option->choices; *choice; choice++) {
            json_array_append_new(words, json_string(*choice));
            if (im_yaml_truth(*choice, &truth))
                json_array_append_new(words, json_boolean(truth));
        }
        return either(json_pack("{so}", "enum", words), reference("variable"));
    }
    switch (option->type) {
    case IM_OPTION_FLAG:
        return reference("truth");
    case IM_OPTION_TEXT:
    case IM_OPTION_PATH:
    case IM_OPTION_LIST:
        return reference("text");
    default:
        return number_schema(option);
    }
}

/* A description beside a reference would be ignored. */
static json_t *described(json_t *schema, const char *help) {
    if (json_object_get(schema, "$ref"))
        schema = json_pack("{s[o]}", "allOf", schema);
    im_json_set_text(schema, "description", help);
    return schema;
}

static json_t *object_schema(json_t *properties) {
    return json_pack("{sssos{s{}}sb}", "type", "object", "properties", properties,
                     "patternProperties", "^(x-|[._])", "additionalProperties", false);
}

static json_t *options_schema(bool lists) {
    json_t *properties = json_object();

    for (const struct im_option *option = im_options; option->name; option++) {
        if (!im_choice_allowed(option) || option->hidden)
            continue;
        g_autofree char *old_name = im_choice_name(option);
        g_autofree char *name = im_option_key(option);
        bool any_form = option->type == IM_OPTION_LIST || g_str_has_suffix(name, "_values");
        json_t *schema = any_form ? json_object()
                         : lists  ? one_or_list(value_schema(option))
                                  : value_schema(option);

        schema = described(schema, option->help);
        if (strcmp(name, old_name) != 0)
            json_object_set(properties, old_name, schema);
        im_json_set(properties, name, schema);
    }
    if (lists)
        im_json_set(properties, "exclude", reference("exclusions"));
    return object_schema(properties);
}

static json_t *section_schema(const struct im_key *keys);

static json_t *key_schema(const struct im_key *key) {
    json_t *items;

    switch (key->kind) {
    case IM_KEY_VALUE:
        return key->option.type == IM_OPTION_LIST ? one_or_list(value_schema(&key->option))
                                                  : value_schema(&key->option);
    case IM_KEY_SECTION:
        return section_schema(key->keys);
    case IM_KEY_ITEMS:
        items = one_or_list(reference(key->item->name));
        return key->keys ? either(items, section_schema(key->keys)) : items;
    case IM_KEY_MAP:
        return json_pack("{ss}", "type", "object");
    case IM_KEY_OPTIONS:
        return reference("options");
    case IM_KEY_MATRIX:
        return options_schema(true);
    case IM_KEY_EXCLUSIONS:
        return reference("exclusions");
    default:
        return json_object();
    }
}

static json_t *section_schema(const struct im_key *keys) {
    json_t *properties = json_object(), *schema = object_schema(properties);
    g_autoptr(json_t) required = json_array();

    for (const struct im_key *key = keys; key->option.name; key++) {
        json_t *value = described(key_schema(key), key->option.help);

        im_json_set(properties, key->option.name, value);
        if (key->alias)
            json_object_set(properties, key->alias, value);
        if (key->required && key->alias)
            im_json_set(
                schema, "anyOf",
                json_pack("[{s[s]}{s[s]}]", "required", key->option.name, "required", key->alias));
        else if (key->required)
            json_array_append_new(required, json_string(key->option.name));
    }
    if (json_array_size(required))
        json_object_set(schema, "required", required);
    return schema;
}

static void define_items(const struct im_key *keys, json_t *definitions) {
    for (const struct im_key *key = keys; key && key->option.name; key++) {
        if (key->item)
            im_json_set(
                definitions, key->item->name,
                either(section_schema(key->item->keys), value_schema(&key->item->keys[0].option)));
        define_items(key->keys, definitions);
    }
}

static json_t *pattern(const char *expression) {
    return json_pack("{ssss}", "type", "string", "pattern", expression);
}

json_t *im_experiment_schema(void) {
    json_t *schema = json_pack("{ssss}", "$schema", "http://json-schema.org/draft-07/schema#",
                               "title", "infermeter experiment");
    json_t *definitions = json_object();

    json_object_update_new(schema, section_schema(im_experiment_keys));
    im_json_set(definitions, "text", json_pack("{s[sss]}", "type", "string", "number", "boolean"));
    im_json_set(definitions, "variable", pattern("\\$\\{"));
    im_json_set(definitions, "quoted_number", pattern("^-?[0-9.]|\\$\\{"));
    im_json_set(
        definitions, "truth",
        either(json_pack("{s[bbiissssssssssss]}", "enum", true, false, 1, 0, "true", "false", "yes",
                         "no", "on", "off", "YES", "NO", "ON", "OFF", "1", "0"),
               reference("variable")));
    im_json_set(definitions, "exclusions", one_or_list(json_pack("{ss}", "type", "object")));
    im_json_set(definitions, "options", options_schema(false));
    define_items(im_experiment_keys, definitions);
    im_json_set(schema, "definitions", definitions);
    return schema;
}
