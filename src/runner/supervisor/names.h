/* A set of names that is quick to search. */
#ifndef IM_RUNNER_SUPERVISOR_NAMES_H
#define IM_RUNNER_SUPERVISOR_NAMES_H

#include "protocol/fields.h"

struct im_names {
    const char **items; /* the caller frees the array */
    size_t count;
};

/* The values of `fields`, each once and in byte order. They point into the buffer. */
struct im_names im_names_sort(const struct im_buf *fields);
bool im_names_have(const struct im_names *names, const char *name);

#endif
