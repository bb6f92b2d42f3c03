/* Finds a runtime's C library among other files, and all else that it needs. */
#ifndef IM_RUNTIMES_TREE_H
#define IM_RUNTIMES_TREE_H

#include "runtimes/runtimes.h"

GPtrArray *im_runtime_copies_new(void);
/* The copy that a C library belongs to, without `files`; NULL if it is none, or damaged. */
struct im_runtime_copy *im_runtime_copy_at(const char *library, const char *source);

/* Adds the C libraries that lie right in `folder`, each once however many names it has. */
void im_tree_scan_folder(const char *folder, const char *source, GPtrArray *copies);

struct im_tree {
    GPtrArray *files;  /* absolute paths of its libraries; the shallowest first */
    GPtrArray *copies; /* one for each runtime and platform; never empty */
};

/* Searches a folder to any depth, or takes one library with the tree that it stands in. */
bool im_tree_open(struct im_tree *tree, const char *path, struct im_error *err);
void im_tree_clear(struct im_tree *tree);
#define IM_AUTO_TREE __attribute__((cleanup(im_tree_clear))) struct im_tree

/* Whether a file of this path can matter to a runtime: a filter for unpacking. */
bool im_tree_wants(const char *path);

/* All that the copy needs, as a map from the name that each file must have relative to the C
 * library's folder to where it is now. `tree` may be NULL. */
GTree *im_tree_parts(const struct im_runtime_copy *copy, const struct im_tree *tree);
/* Sets `files`. If some lie elsewhere, the copy moves to a folder of links in INFERMETER_HOME. */
bool im_tree_complete(struct im_runtime_copy *copy, const struct im_tree *tree,
                      struct im_error *err);

#endif
