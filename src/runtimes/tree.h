/* Finds a runtime's C library among other files. */
#ifndef IM_RUNTIMES_TREE_H
#define IM_RUNTIMES_TREE_H

#include "runtimes/kinds.h"
#include "runtimes/runtimes.h"

GPtrArray *im_runtime_copies_new(void);
/* The copy that a C library belongs to, without `files`; NULL if it is none, or damaged. */
struct im_runtime_copy *im_runtime_copy_at(const char *library, const char *source);

/* Adds the C libraries that lie right in `folder`, each once however many names it has. */
void im_tree_scan_folder(const char *folder, const char *source, GPtrArray *copies);

struct im_tree {
    GPtrArray *files;  /* absolute paths of its libraries; the shallowest first */
    GPtrArray *copies; /* one for each runtime and platform */
};

/* Searches a folder to any depth, or takes one library. */
bool im_tree_read(struct im_tree *tree, const char *path, struct im_error *err);
/* Fails, naming `path`, if the tree holds no copy. */
bool im_tree_check(const struct im_tree *tree, const char *path, struct im_error *err);
void im_tree_clear(struct im_tree *tree);
#define IM_AUTO_TREE __attribute__((cleanup(im_tree_clear))) struct im_tree

/* Whether a file of this path can matter to a runtime: a filter for unpacking. */
bool im_tree_wants(const char *path);

/* The runtime in whose wheel's folder this file lies, or NULL. */
const struct im_runtime_kind *im_tree_wheel_kind(const char *file);

/* Adds the folders that match a shell pattern relative to `root`, which may be NULL. */
void im_tree_expand(const char *root, const char *pattern, GPtrArray *folders);
/* Points into `path`. */
const char *im_tree_base_name(const char *path);

#endif
