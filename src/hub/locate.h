/* From what a user calls a model to its file: a path, builtin:NAME or hf:OWNER/REPO/PATH. */
#ifndef IM_HUB_LOCATE_H
#define IM_HUB_LOCATE_H

#include "protocol/error.h"

/* Writes or downloads the model if need be. `exact`, unless NULL, gets the name that will always
 * mean this model: for the hub, with the commit as its revision. Free both with g_free(). */
char *im_model_locate(const char *model, char **exact, struct im_error *err);
/* Its name in tables, which is the same in every revision. Free it with g_free(). */
char *im_model_name(const char *model);
bool im_model_is_path(const char *model);

#endif
