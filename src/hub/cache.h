/* The downloaded files of a repository, in hub/OWNER/REPO of INFERMETER_HOME:
 *
 *   files/COMMIT/PATH   plain files, as runtimes refuse weights that a link leads to
 *   sums/COMMIT/KEY     "SHA256 CHECKSUM" of a file that arrived whole, or "absent"
 *   names/KEY           what a model's name last stood for
 *   partial/KEY         a download that has not ended
 */
#ifndef IM_HUB_CACHE_H
#define IM_HUB_CACHE_H

#include "hub/client.h"

/* One process at a time has a repository open. Start from {.lock = -1}. */
struct im_hub_cache {
    char *folder;
    int lock;
    bool offline; /* ask nothing of the hub */
};

bool im_hub_cache_open(struct im_hub_cache *cache, const char *repository, struct im_error *err);
void im_hub_cache_close(struct im_hub_cache *cache);
#define IM_AUTO_HUB_CACHE __attribute__((cleanup(im_hub_cache_close))) struct im_hub_cache

/* Here and below, a `file` has a commit as its revision. Free the path with g_free(). */
char *im_hub_cache_path(const struct im_hub_cache *cache, const struct im_hub_name *file);
/* With IM_HUB_FOUND, the file is whole at its path. Any other answer sets `err`. */
enum im_hub_answer im_hub_cache_get(const struct im_hub_cache *cache,
                                    const struct im_hub_name *file, struct im_error *err);

/* The file that this name stood for when it was last fetched, or NULL. */
struct im_hub_name *im_hub_cache_recall(const struct im_hub_cache *cache,
                                        const struct im_hub_name *name);
void im_hub_cache_remember(const struct im_hub_cache *cache, const struct im_hub_name *name,
                           const struct im_hub_name *file);

#endif
