/* llama.cpp's release archives. */
#ifndef IM_RUNTIMES_RELEASE_H
#define IM_RUNTIMES_RELEASE_H

#include "runtimes/kinds.h"

/* How the package's archives name the platform; NULL if it has none for it. */
const char *im_release_platform(const struct im_runtime_package *package, const char *platform);
/* Downloads into `folder`, from INFERMETER_LLAMACPP_URL if that is set, and returns the archive's
 * path. `version` gets what to install it as: "9222", or "12359+1.0.0" for a numbered release, and
 * then the variant. Free both with g_free(). */
char *im_release_download(const struct im_runtime_spec *spec, const char *platform,
                          const char *folder, char **version, struct im_error *err);

#endif
