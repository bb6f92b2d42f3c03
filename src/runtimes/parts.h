/* All the files that a copy of a runtime needs. A worker finds them in one folder. */
#ifndef IM_RUNTIMES_PARTS_H
#define IM_RUNTIMES_PARTS_H

#include "runtimes/runtimes.h"

/* Each member may be NULL. */
struct im_parts_search {
    const char *device;          /* only what this device can use; NULL: everything */
    const GPtrArray *tree_files; /* paths of the libraries in the tree that the copy stands in */
    const GPtrArray *addons;     /* folders of further libraries */
    bool addons_win;             /* over the copy's own files of the same name */
};

struct im_parts {
    GTree *files;   /* from the name relative to the C library's folder to the present path */
    GTree *missing; /* from a library without which nothing runs to the path of one that links it */
};

void im_parts_gather(struct im_parts *parts, const struct im_runtime_copy *copy,
                     const struct im_parts_search *search);
void im_parts_clear(struct im_parts *parts);
#define IM_AUTO_PARTS __attribute__((cleanup(im_parts_clear))) struct im_parts

/* Fails with the names of the missing libraries that the copy's platform cannot be expected to
 * have.
 */
bool im_parts_check(const struct im_parts *parts, const struct im_runtime_copy *copy,
                    struct im_error *err);

/* Sets `files`. If some lie elsewhere, the copy moves to a folder of links in INFERMETER_HOME. */
bool im_parts_complete(struct im_runtime_copy *copy, const struct im_parts_search *search,
                       struct im_error *err);

#endif
