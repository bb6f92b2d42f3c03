#include "experiment/file/yaml.h"

#include <string.h>
#include <yaml.h>

struct parser {
    yaml_parser_t yaml;
    yaml_event_t event;
    const char *bytes;
    size_t size;
    GHashTable *anchors;
    struct im_arena *arena;
    struct im_problems *problems;
};

static struct im_place place_of(yaml_mark_t mark) {
    return (struct im_place){mark.line + 1, mark.column + 1};
}

/* libyaml gives a fault of the encoding only as an offset. */
static struct im_place place_of_offset(const struct parser *parser, size_t offset) {
    struct im_place place = {1, 1};

    for (size_t i = 0; i < MIN(offset, parser->size); i++)
        place = parser->bytes[i] == '\n' ? (struct im_place){place.line + 1, 1}
                                         : (struct im_place){place.line, place.column + 1};
    return place;
}

static const char *unseen_cause(const struct parser *parser) {
    g_autofree char *text = g_strndup(parser->bytes, parser->size);

    if (parser->yaml.error == YAML_READER_ERROR)
        return "; save the file as plain text in UTF-8";
    if (text[0] == '\t' || strstr(text, "\n\t"))
        return "; indent with spaces, not tabs";
    return strstr(text, "\u00a0") ? "; replace the file's no-break spaces with plain ones" : "";
}

static bool advance(struct parser *parser) {
    yaml_parser_t *yaml = &parser->yaml;

    yaml_event_delete(&parser->event);
    if (yaml_parser_parse(yaml, &parser->event))
        return true;
    struct im_place place = yaml->error == YAML_READER_ERROR
                                ? place_of_offset(parser, yaml->problem_offset)
                                : place_of(yaml->problem_mark);
    g_autofree char *context = yaml->context ? g_strdup_printf(" (%s from line %zu)", yaml->context,
                                                               yaml->context_mark.line + 1)
                                             : g_strdup("");

    im_problems_error(parser->problems, place, "invalid YAML: %s%s%s",
                      yaml->problem ? yaml->problem : "out of memory", context,
                      unseen_cause(parser));
    return false;
}

static struct im_yaml *new_node(struct parser *parser, enum im_yaml_kind kind) {
    struct im_yaml *node = im_arena_alloc(parser->arena, sizeof *node);

    node->kind = kind;
    node->place = place_of(parser->event.start_mark);
    node->text = "";
    node->total_values = 1;
    return node;
}

static struct im_yaml *read_scalar(struct parser *parser) {
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL", NULL};
    struct im_yaml *node = new_node(parser, IM_YAML_SCALAR);
    const char *value = (const char *)parser->event.data.scalar.value;

    node->total_bytes = parser->event.data.scalar.length;
    node->plain = parser->event.data.scalar.plain_implicit;
    if (strlen(value) != node->total_bytes)
        im_problems_error(parser->problems, node->place, "a value cannot hold a zero byte");
    if (node->plain && g_strv_contains(nulls, value))
        node->kind = IM_YAML_NULL;
    else
        node->text = im_arena_strdup(parser->arena, value);
    return node;
}

static bool refuse_depth(struct parser *parser, struct im_place place) {
    im_problems_error(parser->problems, place, "nested deeper than the limit of %d levels",
                      IM_YAML_DEPTH_LIMIT);
    return false;
}

static bool count_child(struct parser *parser, struct im_yaml *node, const struct im_yaml *child) {
    node->total_values += child->total_values;
    node->total_bytes += child->total_bytes;
    node->depth = MAX(node->depth, child->depth + 1);
    if (node->depth > IM_YAML_DEPTH_LIMIT)
        return refuse_depth(parser, node->place);
    if (node->total_values <= IM_YAML_VALUE_LIMIT && node->total_bytes <= IM_YAML_TEXT_LIMIT_BYTES)
        return true;
    im_problems_error(parser->problems, node->place,
                      "with its aliases written out, this passes the limit of %d values or %d MiB",
                      IM_YAML_VALUE_LIMIT, IM_YAML_TEXT_LIMIT_BYTES >> 20);
    return false;
}

static const struct im_yaml **keep(struct parser *parser, const GPtrArray *nodes) {
    return nodes->len ? im_arena_copy(parser->arena, nodes->pdata, nodes->len * sizeof(void *))
                      : NULL;
}

struct pairs {
    GPtrArray *keys, *values;
    GHashTable *own, *added; /* key text to key */
};

static void add_pair(struct pairs *pairs, const struct im_yaml *key, const struct im_yaml *value) {
    if (!g_hash_table_add(pairs->added, (void *)key->text))
        return;
    g_ptr_array_add(pairs->keys, (void *)key);
    g_ptr_array_add(pairs->values, (void *)value);
}

/* A map's own keys win over merged ones, and earlier merged ones over later. */
static void merge_into(struct parser *parser, struct pairs *pairs, const struct im_yaml *sources) {
    for (size_t i = 0; i < im_yaml_length(sources); i++) {
        const struct im_yaml *source = im_yaml_item(sources, i);

        if (source->kind != IM_YAML_MAP) {
            im_problems_error(parser->problems, source->place, "'<<' can only merge maps");
            continue;
        }
        for (size_t k = 0; k < source->count; k++) {
            if (!g_hash_table_contains(pairs->own, source->keys[k]->text))
                add_pair(pairs, source->keys[k], source->items[k]);
        }
    }
}

static bool is_merge(const struct im_yaml *key) {
    return key->plain && strcmp(key->text, "<<") == 0;
}

/* `children` alternate between key and value. */
static void build_map(struct parser *parser, struct im_yaml *map, const GPtrArray *children) {
    g_autoptr(GPtrArray) keys = g_ptr_array_new(), values = g_ptr_array_new();
    g_autoptr(GHashTable) own = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) added = g_hash_table_new(g_str_hash, g_str_equal);
    struct pairs pairs = {keys, values, own, added};

    for (guint i = 0; i + 1 < children->len; i += 2) {
        const struct im_yaml *key = children->pdata[i];
        const struct im_yaml *first = g_hash_table_lookup(own, key->text);

        if (key->kind != IM_YAML_SCALAR)
            im_problems_error(parser->problems, key->place, "a key must be a name");
        else if (first)
            im_problems_error(parser->problems, key->place,
                              "duplicate key '%.80s'; it is on line %zu too", key->text,
                              first->place.line);
        else if (!is_merge(key))
            g_hash_table_insert(own, (void *)key->text, (void *)key);
    }
    for (guint i = 0; i + 1 < children->len; i += 2) {
        const struct im_yaml *key = children->pdata[i];

        if (is_merge(key))
            merge_into(parser, &pairs, children->pdata[i + 1]);
        else if (key->kind == IM_YAML_SCALAR)
            add_pair(&pairs, key, children->pdata[i + 1]);
    }
    map->keys = keep(parser, keys);
    map->items = keep(parser, values);
    map->count = keys->len;
}

static const struct im_yaml *read_node(struct parser *parser, size_t depth);

static struct im_yaml *read_collection(struct parser *parser, enum im_yaml_kind kind,
                                       size_t depth) {
    struct im_yaml *node = new_node(parser, kind);
    g_autoptr(GPtrArray) children = g_ptr_array_new();

    if (depth >= IM_YAML_DEPTH_LIMIT) {
        refuse_depth(parser, node->place);
        return NULL;
    }
    for (;;) {
        if (!advance(parser))
            return NULL;
        if (parser->event.type == YAML_SEQUENCE_END_EVENT ||
            parser->event.type == YAML_MAPPING_END_EVENT)
            break;
        const struct im_yaml *child = read_node(parser, depth + 1);

        if (!child || !count_child(parser, node, child))
            return NULL;
        g_ptr_array_add(children, (void *)child);
    }
    if (kind == IM_YAML_MAP) {
        build_map(parser, node, children);
    } else {
        node->items = keep(parser, children);
        node->count = children->len;
    }
    return node;
}

static const struct im_yaml *read_node(struct parser *parser, size_t depth) {
    const yaml_event_t *event = &parser->event;
    const struct im_yaml *node;

    if (event->type == YAML_ALIAS_EVENT) {
        node = g_hash_table_lookup(parser->anchors, event->data.alias.anchor);
        if (!node)
            im_problems_error(parser->problems, place_of(event->start_mark),
                              "an alias needs an anchor that ends before it; if this is text that "
                              "begins with '*', put it in quotes");
        return node;
    }
    bool is_scalar = event->type == YAML_SCALAR_EVENT;
    bool is_map = event->type == YAML_MAPPING_START_EVENT;
    const yaml_char_t *name = is_scalar ? event->data.scalar.anchor
                              : is_map  ? event->data.mapping_start.anchor
                                        : event->data.sequence_start.anchor;
    char *anchor = im_arena_strdup(parser->arena, (const char *)name);

    node = is_scalar ? read_scalar(parser)
                     : read_collection(parser, is_map ? IM_YAML_MAP : IM_YAML_LIST, depth);
    if (node && anchor)
        g_hash_table_insert(parser->anchors, anchor, (void *)node);
    return node;
}

/* Empty documents, as a stray "---" makes, do not count. */
static const struct im_yaml *read_stream(struct parser *parser) {
    const struct im_yaml *root = new_node(parser, IM_YAML_NULL);

    while (advance(parser)) {
        if (parser->event.type == YAML_STREAM_END_EVENT)
            return root;
        if (parser->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        const struct im_yaml *document = advance(parser) ? read_node(parser, 0) : NULL;

        if (!document)
            return NULL;
        if (document->kind == IM_YAML_NULL)
            continue;
        if (root->kind != IM_YAML_NULL) {
            im_problems_error(parser->problems, document->place,
                              "a second document begins here; a file holds one experiment");
            return NULL;
        }
        root = document;
    }
    return NULL;
}

const struct im_yaml *im_yaml_parse(const void *bytes, size_t size, struct im_arena *arena,
                                    struct im_problems *problems) {
    if (size > IM_YAML_FILE_LIMIT_BYTES) {
        im_problems_error(problems, (struct im_place){0}, "larger than the limit of %d MiB",
                          IM_YAML_FILE_LIMIT_BYTES >> 20);
        return NULL;
    }
    g_autoptr(GHashTable) anchors = g_hash_table_new(g_str_hash, g_str_equal);
    struct parser parser = {.bytes = size ? bytes : "",
                            .size = size,
                            .anchors = anchors,
                            .arena = arena,
                            .problems = problems};

    if (!yaml_parser_initialize(&parser.yaml))
        g_error("out of memory");
    yaml_parser_set_input_string(&parser.yaml, (const unsigned char *)parser.bytes, size);
    const struct im_yaml *root = read_stream(&parser);

    yaml_event_delete(&parser.event);
    yaml_parser_delete(&parser.yaml);
    return root;
}
