/* How a model on Hugging Face is named: hf:OWNER/REPO[@REVISION][/PATH]. */
#ifndef IM_UTIL_HUB_NAME_H
#define IM_UTIL_HUB_NAME_H

#include "util/arena.h"

#define IM_HUB_PREFIX "hf:"

enum { IM_HUB_NAME_LIMIT_BYTES = 1024 };

/* No part of `repository` or `path` is empty, "." or "..", so both are safe below a folder. */
struct im_hub_name {
    char *repository; /* "OWNER/REPO" */
    char *revision;   /* a branch, tag or commit; "main" if none is given */
    char *path;       /* of a file or folder; "" for the whole repository */
};

/* NULL with an IM_ERR_USAGE if `text` is not such a name. */
struct im_hub_name *im_hub_name_parse(const char *text, struct im_error *err);
void im_hub_name_free(struct im_hub_name *name);
IM_DEFINE_AUTOPTR(im_hub_name, im_hub_name_free)

/* The name of `path` at `revision` of the same repository. Free it with g_free(). */
char *im_hub_name_print(const struct im_hub_name *name, const char *revision, const char *path);
bool im_hub_is_path(const char *text);
bool im_hub_is_commit(const char *revision);
/* The commit that a model's name is pinned to, or NULL. Accepts NULL. Free it with g_free(). */
char *im_hub_commit_of(const char *model);

#endif
