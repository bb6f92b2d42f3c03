/* Sends the files that a target lacks. */
#ifndef IM_TARGET_UPLOAD_H
#define IM_TARGET_UPLOAD_H

#include <sys/stat.h>

#include "target/state.h"
#include "util/hash.h"

struct im_upload {
    const char *source; /* a path here; NULL for `bytes` */
    GBytes *bytes;
    struct stat status; /* of the source, from before it was hashed */
    bool settled;       /* the source was old enough then for any later write to change its times */
    int64_t size;
    char sha256[IM_SHA256_TEXT_BYTES];
    const char *path; /* there: in the cache, or `beside` it in the push folder */
    bool beside;
};

/* Before sending any, checks that they fit on the disk and, unless they go `beside`, that the
 * target can load the libraries among them. */
bool im_upload_missing(struct im_target *target, const struct im_upload *files, size_t count,
                       struct im_error *err);
/* Marks a folder in the push folder as in use. */
bool im_upload_keep(struct im_target *target, const char *name, struct im_error *err);

#endif
