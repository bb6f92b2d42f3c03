/* The files that a case reads, by content. A result is recorded under their hashes, so a file that
 * changes meanwhile fails the case. */
#ifndef IM_MEASURE_CONTENT_H
#define IM_MEASURE_CONTENT_H

#include "runtimes/runtimes.h"
#include "util/arena.h"

struct im_content;

struct im_content *im_content_new(struct im_arena *arena);
/* Remembers these files (ending with NULL), and returns a hash of them in the arena: for one file,
 * its SHA-256. A `folder` goes before each path. */
const char *im_content_add(struct im_content *content, const char *folder, const char *const *paths,
                           struct im_error *err);
/* Fails if any has changed since. */
bool im_content_check(struct im_content *content, struct im_error *err);

/* A result's runtime.sha256, in `arena`. */
const char *im_content_of_runtime(const struct im_runtime_copy *runtime, struct im_arena *arena,
                                  struct im_error *err);

#endif
