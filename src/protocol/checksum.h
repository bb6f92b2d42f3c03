/* A Fletcher checksum of 32-bit words, which verifies a transfer. SHA-256 names the files, but on a
 * small board it is slower than the link. */
#ifndef IM_PROTOCOL_CHECKSUM_H
#define IM_PROTOCOL_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* Start from {0}. */
struct im_checksum {
    uint64_t sums[4];
};

struct im_checksum_text {
    char text[65];
};

/* Only the last piece may have a size that is no multiple of 4. */
void im_checksum_add(struct im_checksum *checksum, const uint8_t *bytes, size_t size);
struct im_checksum_text im_checksum_text(const struct im_checksum *checksum);

#endif
