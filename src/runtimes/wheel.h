/* The makers' wheels. pip fetches them, so that the user's mirror and proxy apply. */
#ifndef IM_RUNTIMES_WHEEL_H
#define IM_RUNTIMES_WHEEL_H

#include <glib.h>

#include "runtimes/kinds.h"

bool im_wheel_exists_for(const char *platform);
/* Downloads into `folder`, and returns the wheel's path. `version` is exact, a prefix, or NULL for
 * the newest. Free the result with g_free(). */
char *im_wheel_download(const struct im_runtime_kind *kind, const char *version,
                        const char *platform, const char *folder, struct im_error *err);
/* Checks the files that were unpacked into `folder` against the wheel's own record of hashes. */
bool im_wheel_verify(const char *folder, struct im_error *err);

#endif
