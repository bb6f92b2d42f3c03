/* Requests to the hub at HF_ENDPOINT, with HF_TOKEN. */
#ifndef IM_HUB_CLIENT_H
#define IM_HUB_CLIENT_H

#include "util/hub_name.h"
#include "util/json.h"

enum im_hub_answer {
    IM_HUB_FOUND,
    IM_HUB_ABSENT,      /* no such repository, revision or file */
    IM_HUB_UNREACHABLE, /* says nothing of the file, so a copy in the cache may serve */
    IM_HUB_FAILED,
};

struct im_hub_file {
    char commit[41];
    char checksum[65];  /* its SHA-256, or git's SHA-1 of a small file; "" if the hub gives none */
    int64_t size_bytes; /* or IM_UNKNOWN */
};

/* Whether HF_HUB_OFFLINE forbids requests. */
bool im_hub_is_offline(void);
void im_hub_hide_token(GString *text);

/* Any answer but IM_HUB_FOUND sets `err`. */
enum im_hub_answer im_hub_describe(const struct im_hub_name *name, struct im_hub_file *file,
                                   struct im_error *err);
/* The repository at that revision: {sha, siblings: [{rfilename, size}]}. */
enum im_hub_answer im_hub_list(const struct im_hub_name *name, json_t **listing,
                               struct im_error *err);
/* Adds the rest of the file to what `partial` holds. Checks nothing. */
bool im_hub_download(const struct im_hub_name *name, const struct im_hub_file *file,
                     const char *partial, struct im_error *err);

#endif
