/* An option is one row. Every source (flag, YAML, axis) hands its value over as text, so checks
 * and messages are the same everywhere. */
#ifndef IM_OPTIONS_OPTION_H
#define IM_OPTIONS_OPTION_H

#include <stddef.h>

#include "util/arena.h"
#include "util/json.h"

/* Start from {0}. Lives in an arena. Unless it is empty, NULL follows the last item. */
struct im_strings {
    const char **items;
    size_t count;
};

/* Copies `text`. */
void im_strings_add(struct im_strings *strings, struct im_arena *arena, const char *text);

enum im_option_type {
    IM_OPTION_TEXT,    /* const char *; one of `choices`, in any letter case, if there are any */
    IM_OPTION_PATH,    /* const char *; completes as a file */
    IM_OPTION_LIST,    /* struct im_strings; may be repeated */
    IM_OPTION_FLAG,    /* bool; takes no value on the command line, except as --flag=no */
    IM_OPTION_COUNT,   /* int64_t, from `min` to `max` */
    IM_OPTION_NUMBER,  /* double, from `min` to `max` */
    IM_OPTION_SECONDS, /* double, from `min` to `max`; also "500ms", "2s", "5m", "1h" */
    IM_OPTION_PERCENT, /* double, as a fraction; "3%" and "3" are 0.03; `min` and `max` in percent
                        */
};

/* The sections of the shared table. A command says which ones it takes. */
enum im_option_group {
    IM_OPTIONS_RUNTIME = 1 << 0,
    IM_OPTIONS_SHAPE = 1 << 1,
    IM_OPTIONS_INPUT = 1 << 2,
    IM_OPTIONS_LENGTH = 1 << 3,
    IM_OPTIONS_TARGET = 1 << 4,
    IM_OPTIONS_ALL = (1 << 5) - 1,
    IM_OPTIONS_CONNECTION = 1 << 5, /* those of IM_OPTIONS_TARGET that say how to reach it */
};

/* What an option means for a case's identity: see result/identity.h. */
enum im_option_role {
    IM_ROLE_SETTING, /* changes what is measured */
    IM_ROLE_METHOD,  /* changes how it is measured, so a baseline with another value still serves */
    IM_ROLE_NONE,
};

/* Tables end with a row whose name is NULL. */
struct im_option {
    const char *name; /* "cache-dir": --cache-dir, and cache_dir in YAML and JSON */
    const char
        *aliases;      /* other spellings with their dashes, parted by spaces: "-cdir -cache_dir" */
    const char *value; /* for help: "DIR" */
    const char *help;
    size_t offset; /* of the field that it sets */
    enum im_option_type type;
    enum im_option_group group;
    double min, max;             /* max 0: no upper limit */
    const char *const *choices;  /* ends with NULL */
    const char *const *examples; /* for completion, where other values are valid too; likewise */
    /* Optional, for text and lists: returns the value to keep (g_free() it), or NULL. */
    char *(*check)(const char *text, struct im_error *err);
    /* Optional: returns the value without its secrets (g_free() it). */
    char *(*hide)(const char *text);
    enum im_option_role role;
    const char *unset; /* the value that is the same as giving none, if there is one */
    bool any_case;     /* values that differ only in letter case are the same */
    bool keyed;        /* a list of NAME=VALUE, whose order means nothing */
    bool bracketed;    /* its value is written in brackets, so YAML may give it as a list */
    bool names_files;  /* on this machine, whose content is then part of a case */
    bool hidden;       /* left out of help */
};

/* Checks `text` and stores it in `object`, with strings in `arena`. Returns the value in its
 * standard spelling, also in `arena`, or NULL with an IM_ERR_USAGE that says what is valid. */
const char *im_option_parse(const struct im_option *option, const char *text, void *object,
                            struct im_arena *arena, struct im_error *err);
/* A value as results, labels and logs may show it. Free it with g_free(). */
char *im_option_shown(const struct im_option *option, const char *text);
/* Its name in JSON, CSV and YAML: "cache_dir". Free it with g_free(). */
char *im_option_key(const struct im_option *option);
/* The field's present value. */
json_t *im_option_json(const struct im_option *option, const void *object);
/* Whether the word after a flag is its value: the Python benchmark_app writes "-flag false". */
bool im_option_spells_flag(const char *word);
/* By name or alias, with any number of dashes before it and with '_' for '-'. NULL if unknown. */
const struct im_option *im_option_find(const struct im_option *table, const char *spelling);

#endif
