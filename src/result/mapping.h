/* A struct as a JSON object and back, from one table of its members. */
#ifndef IM_RESULT_MAPPING_H
#define IM_RESULT_MAPPING_H

#include "util/arena.h"
#include "util/json.h"

/* What is unknown is NULL, NaN or IM_UNKNOWN in the struct, and null in JSON. */
enum im_member_type {
    IM_MEMBER_TEXT,    /* const char * */
    IM_MEMBER_NUMBER,  /* double */
    IM_MEMBER_COUNT,   /* int64_t */
    IM_MEMBER_FLAG,    /* bool */
    IM_MEMBER_WORD,    /* an enum, by its `words`; its first value stands for any other word */
    IM_MEMBER_ENDS,    /* two doubles, as [low, high] */
    IM_MEMBER_SHAPE,   /* struct im_shape */
    IM_MEMBER_PAIRS,   /* struct im_pairs, as an object */
    IM_MEMBER_JSON,    /* json_t *, an object that the struct owns */
    IM_MEMBER_LIST,    /* IM_LIST_OF() what `inner` describes */
    IM_MEMBER_POINTER, /* to what `inner` describes */
};

struct im_member {
    const char *name;    /* NULL ends the table */
    const char *section; /* the object that holds it, if that is not the top one */
    enum im_member_type type;
    size_t offset;
    const struct im_mapping *inner;
    const char *const *words;
    size_t word_count;
    bool optional; /* left out when it is unknown, empty or false */
    bool nullable; /* a list that is unknown, and not empty, while its `items` are NULL */
};

struct im_mapping {
    size_t bytes;
    /* One member named "" maps a bare value, as for a list of texts. */
    const struct im_member *members;
    const struct im_mapping *then; /* optional: further members of the same struct */
};

/* Rows for the struct that IM_MAPPED names where they are written. */
#define IM_MEMBER(key, kind, field)                                                                \
    .name = (key), .type = IM_MEMBER_##kind, .offset = offsetof(IM_MAPPED, field)
#define IM_FIELD(kind, field) IM_MEMBER(#field, kind, field)
#define IM_WORDS(list) .words = (list), .word_count = G_N_ELEMENTS(list)
#define IM_MAPPING(...)                                                                            \
    .bytes = sizeof(IM_MAPPED), .members = (const struct im_member[]) {                            \
        __VA_ARGS__, {                                                                             \
            0                                                                                      \
        }                                                                                          \
    }

struct im_pair {
    const char *name, *value;
};

struct im_pairs {
    struct im_pair *items;
    size_t count;
};

/* NULL if it has none of that name. */
const char *im_pairs_get(const struct im_pairs *pairs, const char *name);
/* Copies both, and replaces a value of the same name. */
void im_pairs_set(struct im_pairs *pairs, struct im_arena *arena, const char *name,
                  const char *value);

extern const struct im_mapping im_texts_mapping, im_counts_mapping;

/* Adds the members to `object`, and returns it. */
json_t *im_mapping_write(const struct im_mapping *mapping, const void *value, json_t *object);
/* Sets every member, with strings and lists in `arena`. A key of another type is unknown. */
void im_mapping_read(const struct im_mapping *mapping, const json_t *object, void *value,
                     struct im_arena *arena);
bool im_mapping_has_key(const struct im_mapping *mapping, const char *key);

#endif
