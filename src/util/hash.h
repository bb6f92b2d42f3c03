#ifndef IM_UTIL_HASH_H
#define IM_UTIL_HASH_H

#include <sys/stat.h>

#include "protocol/error.h"

enum { IM_SHA256_TEXT_BYTES = 65 };

/* What sha256sum prints. Hashes of large files are remembered in INFERMETER_HOME by inode, size
 * and times. Reads in blocks, so the file never counts as our memory. */
bool im_hash_file(const char *path, char hex[IM_SHA256_TEXT_BYTES], struct im_error *err);
/* Whether a file that looked like `then` is surely unchanged. */
bool im_hash_still_holds(const struct stat *then, const struct stat *now);

#endif
