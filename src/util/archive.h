#ifndef IM_UTIL_ARCHIVE_H
#define IM_UTIL_ARCHIVE_H

#include "protocol/error.h"

/* Unpacks a zip (wheel, AAR) or a tar, compressed or not, into `folder`, which it creates.
 * Refuses an entry or link that leads out of the folder, more than 16 GiB and more than 500,000
 * entries; skips devices and pipes. `wanted` gets each entry's path, and may be NULL for all. A
 * failure leaves what was unpacked so far: unpack into a fresh folder, then rename it. */
bool im_archive_unpack(const char *path, const char *folder, bool (*wanted)(const char *entry),
                       struct im_error *err);

#endif
