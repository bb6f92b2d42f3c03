/* A folder of files with a manifest, and its archive. The same files give the same bytes. */
#ifndef IM_BUNDLE_BUNDLE_H
#define IM_BUNDLE_BUNDLE_H

#include "util/arena.h"
#include "util/json.h"

struct im_bundle_file {
    const char *path;     /* inside the bundle */
    const char *source;   /* the file to copy, or NULL */
    const char *text;     /* the content, if there is no source */
    const char *platform; /* NULL: it is for every target */
    const char *strip;    /* NULL, or the program that strips the copy */
    bool executable;
};

struct im_bundle {
    struct im_arena *arena;
    GTree *files;  /* path to struct im_bundle_file */
    json_t *facts; /* goes into the manifest */
};

struct im_bundle *im_bundle_new(void);
void im_bundle_free(struct im_bundle *bundle);
IM_DEFINE_AUTOPTR(im_bundle, im_bundle_free)

/* Copies the strings. Refuses a path that leads outside, or that another source has. */
bool im_bundle_add(struct im_bundle *bundle, const struct im_bundle_file *file,
                   struct im_error *err);

/* Makes `folder` and, beside it, the archive and its checksum; if they are up to date, it only
 * sets `unchanged`. `compression` is gzip, bzip2, xz, zstd or none. Returns the archive's path. */
char *im_bundle_write(const struct im_bundle *bundle, const char *folder, const char *compression,
                      bool *unchanged, struct im_error *err);

/* Whether im_bundle_write() made this folder. */
bool im_bundle_is_at(const char *folder);
/* The manifest, once each file has been checked against it. */
json_t *im_bundle_verify(const char *folder, struct im_error *err);
/* The paths that a target of this platform needs. Free them with g_strfreev(). */
char **im_bundle_paths(const json_t *manifest, const char *platform);

#endif
