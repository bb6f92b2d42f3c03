/* A Fletcher checksum of 32-bit words, which verifies a transfer. SHA-256 names the files, but on a
 * small board it is slower than the link. */
#ifndef IM_PROTOCOL_CHECKSUM_H
#define IM_PROTOCOL_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* Each word of a row has sums of its own, so that vector instructions can add a row at a time. */
enum { IM_CHECKSUM_ROW_WORDS = 4, IM_CHECKSUM_ORDERS = 4 };

/* Start from {0}. */
struct im_checksum {
    uint64_t sums[IM_CHECKSUM_ORDERS * IM_CHECKSUM_ROW_WORDS];
    uint64_t size;
};

struct im_checksum_text {
    char text[2 * sizeof(struct im_checksum) + 1];
};

/* Only the last piece may have a size that is no multiple of 16. */
void im_checksum_add(struct im_checksum *checksum, const uint8_t *bytes, size_t size);
struct im_checksum_text im_checksum_text(const struct im_checksum *checksum);

#endif
