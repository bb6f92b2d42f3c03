#include "result/mapping.h"

#include <math.h>
#include <string.h>

/* Every IM_LIST_OF() has this layout. */
struct list {
    char *items;
    size_t count;
};

const struct im_mapping im_texts_mapping = {
    .bytes = sizeof(char *),
    .members = (const struct im_member[]){{.name = "", .type = IM_MEMBER_TEXT}, {0}}};
const struct im_mapping im_counts_mapping = {
    .bytes = sizeof(int64_t),
    .members = (const struct im_member[]){{.name = "", .type = IM_MEMBER_COUNT}, {0}}};

static struct im_pair *find_pair(const struct im_pairs *pairs, const char *name) {
    for (size_t i = 0; i < pairs->count; i++) {
        if (strcmp(pairs->items[i].name, name) == 0)
            return &pairs->items[i];
    }
    return NULL;
}

const char *im_pairs_get(const struct im_pairs *pairs, const char *name) {
    const struct im_pair *pair = find_pair(pairs, name);

    return pair ? pair->value : NULL;
}

void im_pairs_set(struct im_pairs *pairs, struct im_arena *arena, const char *name,
                  const char *value) {
    struct im_pair *pair = find_pair(pairs, name);

    *(pair ? pair : IM_LIST_ADD(pairs, arena)) =
        (struct im_pair){im_arena_strdup(arena, name), im_arena_strdup(arena, value)};
}

static json_t *member_json(const struct im_member *member, const void *field);

static json_t *item_json(const struct im_mapping *mapping, const void *item) {
    return *mapping->members->name ? im_mapping_write(mapping, item, json_object())
                                   : member_json(mapping->members, item);
}

static json_t *list_json(const struct im_member *member, const void *field) {
    const struct im_mapping *mapping = member->inner;
    struct list list;

    memcpy(&list, field, sizeof list);
    json_t *array = member->nullable && !list.items ? json_null() : json_array();

    for (size_t i = 0; list.items && i < list.count; i++)
        json_array_append_new(array, item_json(mapping, list.items + i * mapping->bytes));
    return array;
}

static json_t *pairs_json(const struct im_pairs *pairs) {
    json_t *object = json_object();

    for (size_t i = 0; i < pairs->count; i++)
        im_json_set_text(object, pairs->items[i].name, pairs->items[i].value);
    return object;
}

static json_t *member_json(const struct im_member *member, const void *field) {
    const double *number = field;
    void *pointer;

    switch (member->type) {
    case IM_MEMBER_TEXT:
        return im_json_text(*(const char *const *)field);
    case IM_MEMBER_NUMBER:
        return im_json_number(*number);
    case IM_MEMBER_COUNT:
        return im_json_count(*(const int64_t *)field);
    case IM_MEMBER_FLAG:
        return json_boolean(*(const bool *)field);
    case IM_MEMBER_WORD:
        return im_json_text(member->words[*(const unsigned *)field]);
    case IM_MEMBER_ENDS:
        return isfinite(number[0] + number[1]) ? json_pack("[ff]", number[0], number[1])
                                               : json_null();
    case IM_MEMBER_SHAPE:
        return im_json_shape(field);
    case IM_MEMBER_PAIRS:
        return pairs_json(field);
    case IM_MEMBER_LIST:
        return list_json(member, field);
    default:
        memcpy(&pointer, field, sizeof pointer);
        if (member->type == IM_MEMBER_JSON)
            return pointer ? json_incref(pointer) : member->optional ? json_null() : json_object();
        return pointer ? item_json(member->inner, pointer) : json_null();
    }
}

static bool says_nothing(const struct im_member *member, const json_t *value) {
    return json_is_null(value) || json_is_false(value) ||
           (member->type == IM_MEMBER_LIST && !json_array_size(value)) ||
           (member->type == IM_MEMBER_PAIRS && !json_object_size(value));
}

json_t *im_mapping_write(const struct im_mapping *mapping, const void *value, json_t *object) {
    for (const struct im_member *member = mapping->members; member->name; member++) {
        g_autoptr(json_t) json = member_json(member, (const char *)value + member->offset);

        if (!member->optional || !says_nothing(member, json))
            im_json_set(im_json_section(object, member->section), member->name,
                        g_steal_pointer(&json));
    }
    return mapping->then ? im_mapping_write(mapping->then, value, object) : object;
}

static void read_member(const struct im_member *member, const json_t *json, void *field,
                        struct im_arena *arena);

static void *read_item(const struct im_mapping *mapping, const json_t *json, void *item,
                       struct im_arena *arena) {
    if (*mapping->members->name)
        im_mapping_read(mapping, json, item, arena);
    else
        read_member(mapping->members, json, item, arena);
    return item;
}

static void read_list(const struct im_member *member, const json_t *array, void *field,
                      struct im_arena *arena) {
    const struct im_mapping *mapping = member->inner;
    struct list list = {0};

    if (member->nullable && json_is_array(array))
        list.items = im_arena_alloc(arena, mapping->bytes);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *item = json_array_get(array, i);

        /* A NULL would end a list of texts early. */
        if (mapping == &im_texts_mapping && !json_is_string(item))
            continue;
        list.items = im_arena_grow(arena, list.items, list.count, mapping->bytes);
        read_item(mapping, item, list.items + list.count++ * mapping->bytes, arena);
    }
    memcpy(field, &list, sizeof list);
}

static void read_pairs(const json_t *object, struct im_pairs *pairs, struct im_arena *arena) {
    const char *name;
    json_t *value;

    *pairs = (struct im_pairs){0};
    json_object_foreach ((json_t *)object, name, value) {
        if (json_is_string(value))
            *IM_LIST_ADD(pairs, arena) = (struct im_pair){
                im_arena_strdup(arena, name), im_arena_strdup(arena, json_string_value(value))};
    }
}

static unsigned read_word(const struct im_member *member, const char *word) {
    for (unsigned i = 0; word && i < member->word_count; i++) {
        if (g_strcmp0(word, member->words[i]) == 0)
            return i;
    }
    return 0;
}

static void read_member(const struct im_member *member, const json_t *json, void *field,
                        struct im_arena *arena) {
    void *pointer = NULL;

    switch (member->type) {
    case IM_MEMBER_TEXT:
        *(const char **)field = im_arena_strdup(arena, json_string_value(json));
        break;
    case IM_MEMBER_NUMBER:
        *(double *)field = im_json_as_number(json);
        break;
    case IM_MEMBER_COUNT:
        *(int64_t *)field = im_json_as_count(json);
        break;
    case IM_MEMBER_FLAG:
        *(bool *)field = json_is_true(json);
        break;
    case IM_MEMBER_WORD:
        *(unsigned *)field = read_word(member, json_string_value(json));
        break;
    case IM_MEMBER_ENDS:
        for (size_t i = 0; i < 2; i++)
            ((double *)field)[i] = im_json_as_number(json_array_get(json, i));
        break;
    case IM_MEMBER_SHAPE:
        im_json_as_shape(json, field);
        break;
    case IM_MEMBER_PAIRS:
        read_pairs(json, field, arena);
        break;
    case IM_MEMBER_LIST:
        read_list(member, json, field, arena);
        break;
    default:
        if (json_is_object(json))
            pointer = member->type == IM_MEMBER_JSON
                          ? json_incref((json_t *)json)
                          : read_item(member->inner, json,
                                      im_arena_alloc(arena, member->inner->bytes), arena);
        memcpy(field, &pointer, sizeof pointer);
    }
}

void im_mapping_read(const struct im_mapping *mapping, const json_t *object, void *value,
                     struct im_arena *arena) {
    for (; mapping; mapping = mapping->then) {
        for (const struct im_member *member = mapping->members; member->name; member++) {
            const json_t *holder =
                member->section ? json_object_get(object, member->section) : object;

            read_member(member, json_object_get(holder, member->name),
                        (char *)value + member->offset, arena);
        }
    }
}

bool im_mapping_has_key(const struct im_mapping *mapping, const char *key) {
    for (const struct im_member *member = mapping->members; member->name; member++) {
        const char *own = member->section ? member->section : member->name;

        if (*own == *key && strcmp(own, key) == 0)
            return true;
    }
    return mapping->then && im_mapping_has_key(mapping->then, key);
}
