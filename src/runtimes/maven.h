/* The makers' AARs, from their Maven repository or the mirror in INFERMETER_MAVEN_URL. */
#ifndef IM_RUNTIMES_MAVEN_H
#define IM_RUNTIMES_MAVEN_H

#include "protocol/error.h"

/* Downloads GROUP:ARTIFACT into `folder`, checks it against the repository's checksum, and returns
 * its path. `version` is exact, a prefix, or NULL for the newest release. g_free() the result. */
char *im_maven_download(const char *repository, const char *coordinates, const char *version,
                        const char *folder, struct im_error *err);

#endif
