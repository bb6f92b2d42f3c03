/* The keys of an experiment file are rows. The reader and the JSON Schema both walk them. */
#ifndef IM_EXPERIMENT_FILE_KEYS_H
#define IM_EXPERIMENT_FILE_KEYS_H

#include "experiment/experiment.h"

enum im_key_kind {
    IM_KEY_VALUE,   /* as `option` says; a list may be given as one value */
    IM_KEY_SECTION, /* a map of `keys`, whose fields are in the same struct */
    IM_KEY_ITEMS,   /* a struct im_items of `item`; a bare value stands for an item's first key */
    /* The rest keep the node, for code that knows its form. */
    IM_KEY_MAP,        /* any names */
    IM_KEY_ANY,        /* any form */
    IM_KEY_OPTIONS,    /* a map of measuring options */
    IM_KEY_MATRIX,     /* a map of lists of them */
    IM_KEY_EXCLUSIONS, /* a list of such maps */
};

struct im_item_type {
    const char *name;
    const struct im_key *keys;
    const void *defaults;
    size_t bytes;
};

/* Tables end with a row whose name is NULL. */
struct im_key {
    struct im_option option;
    const char *alias; /* loses if both are given */
    enum im_key_kind kind;
    bool required;
    bool vital; /* a slip in its name is an error, as less would be measured or checked */
    const struct im_key *keys; /* for items: the keys of a map that may stand in their place */
    const struct im_item_type *item;
};

extern const struct im_key im_experiment_keys[];
extern const struct im_experiment im_experiment_defaults;

struct im_reading {
    struct im_experiment *experiment;
    struct im_arena *arena;
    struct im_problems *problems;
};

/* Fills `object` from `map`, which messages call `section`. */
void im_keys_read(const struct im_reading *reading, const struct im_key *keys,
                  const struct im_yaml *map, const char *section, void *object);

/* Whether it is the user's own, as a key that only holds an anchor is by custom. */
bool im_key_is_private(const char *name);

/* Whether an experiment may set this measuring option; the device section sets the others. */
bool im_choice_allowed(const struct im_option *option);
/* The name under which records and labels show it. Free it with g_free(). */
char *im_choice_name(const struct im_option *option);
/* Finds the experiment's secrets. */
void im_variables_find_secrets(struct im_experiment *experiment);
/* Appends NAME=VALUE for each variable that the file uses and that holds no secret. */
void im_variables_list_plain(const struct im_experiment *experiment, struct im_strings *pairs,
                             struct im_arena *arena);
/* Each reports what is wrong and goes on. */
void im_choices_read(const struct im_reading *reading);
void im_matrix_read(const struct im_reading *reading);

/* For those two. NULL, and reported, if `key` names no option that is allowed. */
const struct im_option *im_choice_find(const struct im_reading *reading, const struct im_yaml *key,
                                       const char *section, bool is_axis);
bool im_choice_read(const struct im_reading *reading, const struct im_option *option,
                    const struct im_yaml *node, const char *what, struct im_choice *choice);

#endif
