/* What the supervisor keeps on a target. The cache is the supervisor's own folder. Bundles lie
 * beside it in the push folder, among other people's files. */
#ifndef IM_RUNNER_SUPERVISOR_FILES_H
#define IM_RUNNER_SUPERVISOR_FILES_H

#include <sys/stat.h>

#include "runner/supervisor/state.h"

#ifdef __APPLE__
#define st_ctim st_ctimespec
#define st_mtim st_mtimespec
#endif

/* In the cache: files that last one session. */
#define IM_SCRATCH "scratch"
/* In the cache: a link for each SHA-256, to the file that was last put with that content. */
#define IM_INDEX "index"
/* In the cache: the names of the bundles' files, as fields. */
#define IM_MANIFEST "manifest"

/* files.c. The caller frees the buffers that are returned. */
/* A path in the cache. */
struct im_buf im_files_path(const struct im_supervisor *supervisor, const char *name);
struct im_buf im_files_join(const char *folder, const char *name);
struct im_buf im_files_parent(const char *path);
/* Whether a name is relative and never goes up. */
bool im_files_stays_inside(const char *name);
/* What a folder holds, as fields of name and path. */
struct im_buf im_files_list(const char *path);
/* Appends up to `limit_bytes` of a file. */
bool im_files_read(const char *path, size_t limit_bytes, struct im_buf *content);
/* Removes a file or a whole folder, following no link. Returns the bytes freed. */
int64_t im_files_remove(const char *path);
/* Removes the empty folders above `path` whose own paths are longer than `kept_length`. */
void im_files_remove_empty(const char *path, size_t kept_length);
/* Makes the cache, which must be ours alone, with an empty scratch folder. */
bool im_files_prepare(const struct im_supervisor *supervisor, struct im_error *err);
/* Removes the scratch folder, and the cache if nothing else is in it. */
void im_files_tidy(const struct im_supervisor *supervisor);
/* Negative if unknown. */
int64_t im_files_free_bytes(const struct im_supervisor *supervisor);

/* uploads.c */
bool im_uploads_missing(struct im_supervisor *supervisor, const struct im_frame *request,
                        struct im_buf *answer, struct im_error *err);
bool im_uploads_put(struct im_supervisor *supervisor, const struct im_frame *request,
                    struct im_buf *answer, struct im_error *err);
bool im_uploads_copy(struct im_supervisor *supervisor, const struct im_frame *request,
                     struct im_buf *answer, struct im_error *err);

/* bundles.c */
/* Adds a file to the manifest, before it appears. */
bool im_bundles_note(const struct im_supervisor *supervisor, const char *name);
/* The manifest's files that exist, each once and in byte order, as fields of name and path. */
struct im_buf im_bundles_list(const char *cache);
/* False for a file that someone has changed or replaced since it was put: it is now theirs. */
bool im_bundles_is_ours(const struct stat *status);
/* Removes one of those fields' files, and the folders of its bundle that it leaves empty. */
int64_t im_bundles_remove(const struct im_field *file);
/* Drops the names of files that are gone. */
void im_bundles_forget_removed(const struct im_supervisor *supervisor);

/* cache.c */
/* Keeps a file, or a whole bundle, from being evicted in this session. */
void im_cache_use(struct im_supervisor *supervisor, const char *name, bool beside);
/* Makes a path the most recently used. */
void im_cache_touch(const char *path);
/* After the lock is taken: what changes from now on belongs to this session. */
void im_cache_begin(struct im_supervisor *supervisor);
/* Evicts until the cache and the bundles fit the session's limit, if it has one. */
void im_cache_trim(struct im_supervisor *supervisor);
bool im_cache_make_room(struct im_supervisor *supervisor, const struct im_frame *request,
                        struct im_buf *answer, struct im_error *err);

/* clean.c */
bool im_clean(struct im_supervisor *supervisor, const struct im_frame *request,
              struct im_buf *answer, struct im_error *err);

#endif
