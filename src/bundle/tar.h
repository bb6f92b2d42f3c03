#ifndef IM_BUNDLE_TAR_H
#define IM_BUNDLE_TAR_H

#include "protocol/error.h"

/* ".tar.gz" and so on. */
const char *im_tar_extension(const char *compression);
/* Archives `folder` under its own name, in byte order, without owners or times. */
bool im_tar_write(const char *folder, const char *path, const char *compression,
                  struct im_error *err);

#endif
