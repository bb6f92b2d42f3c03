/* The makers' wheels. pip fetches them, so that the user's mirror and proxy apply. */
#ifndef IM_RUNTIMES_WHEEL_H
#define IM_RUNTIMES_WHEEL_H

#include <glib.h>

#include "runtimes/kinds.h"

bool im_wheel_exists_for(const char *platform);
/* Downloads into `folder`, and adds to `paths` the wheel and then those of its extra libraries. The
 * version is exact, a prefix, or NULL for the newest. */
bool im_wheel_download(const struct im_runtime_spec *spec, const char *platform, const char *folder,
                       GPtrArray *paths, struct im_error *err);
/* Checks the files that were unpacked into `folder` against the wheel's own record of hashes. */
bool im_wheel_verify(const char *folder, struct im_error *err);

#endif
