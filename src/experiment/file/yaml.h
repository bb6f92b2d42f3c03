/* A YAML document as a tree of text, with aliases and merges resolved. */
#ifndef IM_EXPERIMENT_FILE_YAML_H
#define IM_EXPERIMENT_FILE_YAML_H

#include "experiment/file/problems.h"
#include "util/json.h"

/* Depth, values and text are counted as if each alias were written out. */
enum {
    IM_YAML_FILE_LIMIT_BYTES = 4 << 20,
    IM_YAML_TEXT_LIMIT_BYTES = 16 << 20,
    IM_YAML_VALUE_LIMIT = 200000,
    IM_YAML_DEPTH_LIMIT = 32,
};

enum im_yaml_kind { IM_YAML_NULL, IM_YAML_SCALAR, IM_YAML_LIST, IM_YAML_MAP };

struct im_yaml {
    enum im_yaml_kind kind;
    struct im_place place;
    const char *text; /* of a scalar; "" for the others */
    bool plain;       /* without quotes, so it may stand for a number or a truth value */
    const struct im_yaml **keys, **items; /* `keys` only of a map */
    size_t count;
    size_t total_values, total_bytes, depth;
};

/* NULL if it cannot be read at all. An empty document is a null. */
const struct im_yaml *im_yaml_parse(const void *bytes, size_t size, struct im_arena *arena,
                                    struct im_problems *problems);

/* NULL if `map` is NULL or no map, or if the key is absent or null. */
const struct im_yaml *im_yaml_get(const struct im_yaml *map, const char *key);
/* Where the key's value is, or else the map. */
struct im_place im_yaml_place(const struct im_yaml *map, const char *key);
/* Any value as a list: NULL and null are empty, and what is no list is its only item. */
size_t im_yaml_length(const struct im_yaml *node);
const struct im_yaml *im_yaml_item(const struct im_yaml *node, size_t index);

/* A scalar with ${NAME} and ${NAME:-DEFAULT} filled in; $${ stands for ${. Anything else is an
 * error about `what`, and gives NULL. */
const char *im_yaml_text(const struct im_yaml *node, const char *what, struct im_arena *arena,
                         struct im_problems *problems);
/* Whether it is true, yes, on, false, no or off, in any letter case. */
bool im_yaml_truth(const char *text, bool *value);
/* A new reference, with plain scalars as numbers and truth values. */
json_t *im_yaml_json(const struct im_yaml *node, const char *what, struct im_arena *arena,
                     struct im_problems *problems);

#endif
