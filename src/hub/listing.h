/* The models among a repository's files. */
#ifndef IM_HUB_LISTING_H
#define IM_HUB_LISTING_H

#include "util/hub_name.h"
#include "util/json.h"

/* The path of the only model in the folder that `name` names, borrowed from the listing. Else, and
 * always for a whole repository, NULL with an error that lists the models to choose from. */
const char *im_hub_choose(const json_t *listing, const struct im_hub_name *name,
                          struct im_error *err);

/* Whether the file is a framework's checkpoint, which is not worth a download. */
bool im_hub_is_for_training(const char *path);

/* For one part of a GGUF file that is split, the paths of all; else just `path`. Free them with
 * g_strfreev(). */
char **im_hub_parts(const char *path);

#endif
