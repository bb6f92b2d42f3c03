/* Changes to INFERMETER_HOME/runtimes. A copy is put together in a hidden folder there, and enters
 * or leaves runtimes/PLATFORM/NAME/VERSION by one rename. */
#ifndef IM_RUNTIMES_HOME_H
#define IM_RUNTIMES_HOME_H

#include "runtimes/runtimes.h"

/* Start from {.lock = -1}. */
struct im_staging {
    char *folder; /* for downloads and unpacking; removed on closing */
    int lock;
};

/* Waits until no other process changes the runtimes. */
bool im_staging_open(struct im_staging *staging, struct im_error *err);
void im_staging_close(struct im_staging *staging);
#define IM_AUTO_STAGING __attribute__((cleanup(im_staging_close))) struct im_staging

/* NULL if exactly this version is not installed. */
struct im_runtime_copy *im_home_find(const char *platform, const char *name, const char *version);
/* Installs `files`, as in struct im_parts, and returns the installed copy. A `label` becomes the
 * version, and replaces the copy that had it; without one, no other build is replaced. */
struct im_runtime_copy *im_home_store(const struct im_staging *staging,
                                      const struct im_runtime_copy *copy, GTree *files,
                                      const char *label, struct im_error *err);
bool im_home_remove(const struct im_staging *staging, const struct im_runtime_copy *copy,
                    struct im_error *err);

#endif
