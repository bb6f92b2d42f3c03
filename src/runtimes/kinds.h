/* What is known of each runtime before any copy of it is seen, and how versions are named. */
#ifndef IM_RUNTIMES_KINDS_H
#define IM_RUNTIMES_KINDS_H

#include <stddef.h>

#include "protocol/error.h"

/* Lists end with NULL; names of files are shell patterns. */
struct im_runtime_kind {
    const char *name;
    const char *package;           /* the makers' wheel, as its files spell it */
    const char *wheel_folder;      /* of its libraries */
    const char *first_wheel;       /* the oldest that holds a C library which we can use */
    const char *const *formats;    /* that it reads; the first is its own */
    const char *format_title;      /* of its own format */
    const char *const *libraries;  /* the C library, best first */
    const char *const *companions; /* opened at run time, so that no header names them */
    const char *log_error_prefix;  /* where it returns a bare status and prints the cause */
    bool has_streams;
    bool profile_is_bounded; /* it keeps means, not an event for each layer and inference */
    bool profile_ends_when_read;
};

/* In the order of preference; ends with a NULL name. */
extern const struct im_runtime_kind im_runtime_kinds[];

const struct im_runtime_kind *im_runtime_kind_named(const char *name);
/* "a, b and c". Free it with g_free(). */
char *im_runtime_kind_names(void);
/* By the base name of its C library; NULL if it is none. `rank` gets the place in `libraries`. */
const struct im_runtime_kind *im_runtime_kind_of_library(const char *file_name, size_t *rank);
/* Reads NAME[@VERSION]. `version` points into `wanted`, or is NULL. */
const struct im_runtime_kind *im_runtime_kind_parse(const char *wanted, const char **version,
                                                    struct im_error *err);

bool im_name_matches(const char *file_name, const char *const *patterns);
/* Whether the name is that of a shared library on any system. */
bool im_name_is_library(const char *file_name);

/* Letters, digits and ".+_-", so that it can name a folder. */
bool im_version_valid(const char *version);
/* Negative if `a` is newer. Labels come after numbers, and NULL last. */
int im_version_order(const char *a, const char *b);
/* "2025" matches "2025.4.1" but "1.2" does not match "1.20.1". A NULL `prefix` matches all. */
bool im_version_matches(const char *version, const char *prefix);

#endif
