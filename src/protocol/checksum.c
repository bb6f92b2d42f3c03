#include "protocol/checksum.h"

#include <inttypes.h>
#include <stdio.h>

#include "protocol/buf.h"

static inline void add_word(struct im_checksum *checksum, uint64_t word) {
    checksum->sums[0] += word;
    checksum->sums[1] += checksum->sums[0];
    checksum->sums[2] += checksum->sums[1];
    checksum->sums[3] += checksum->sums[2];
}

void im_checksum_add(struct im_checksum *checksum, const uint8_t *bytes, size_t size) {
    struct im_checksum running = *checksum;

    for (; size >= 4; bytes += 4, size -= 4)
        add_word(&running, (uint32_t)bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 |
                               (uint32_t)bytes[3] << 24);
    if (size)
        add_word(&running, im_read_le(bytes, size));
    *checksum = running;
}

struct im_checksum_text im_checksum_text(const struct im_checksum *checksum) {
    struct im_checksum_text out;

    for (size_t i = 0; i < 4; i++)
        snprintf(out.text + 16 * i, 17, "%016" PRIx64, checksum->sums[i]);
    return out;
}
