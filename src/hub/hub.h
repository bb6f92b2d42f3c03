/* Models from Hugging Face, with the files that they need beside them. */
#ifndef IM_HUB_HUB_H
#define IM_HUB_HUB_H

#include "util/hub_name.h"

/* The model's file in the cache; `pinned` gets its name with the commit. Free both with g_free().
 * A name means one commit for as long as the process lives. Safe in any thread. */
char *im_hub_fetch(const char *model, char **pinned, struct im_error *err);

#endif
