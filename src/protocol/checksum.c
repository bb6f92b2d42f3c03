#include "protocol/checksum.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are read as they lie in memory");

enum { ROW_BYTES = IM_CHECKSUM_ROW_WORDS * sizeof(uint32_t), SUM_DIGITS = 16 };

#define PAIR uint64_t __attribute__((vector_size(ROW_BYTES)))

/* Of two words of each row. Each order is the running sum of the one before. */
struct sums {
    PAIR first, second, third, fourth;
};

static inline void add_words(struct sums *sums, PAIR words) {
    sums->first += words;
    sums->second += sums->first;
    sums->third += sums->second;
    sums->fourth += sums->third;
}

static void add_rows(struct im_checksum *checksum, const uint8_t *bytes, size_t count) {
    uint64_t *upper = checksum->sums + sizeof(struct sums) / sizeof(uint64_t);
    struct sums even, odd;
    PAIR row;

    memcpy(&even, checksum->sums, sizeof even);
    memcpy(&odd, upper, sizeof odd);
    for (size_t i = 0; i < count; i++) {
        memcpy(&row, bytes + i * ROW_BYTES, ROW_BYTES);
        add_words(&even, row & UINT32_MAX);
        add_words(&odd, row >> 32);
    }
    memcpy(checksum->sums, &even, sizeof even);
    memcpy(upper, &odd, sizeof odd);
}

void im_checksum_add(struct im_checksum *checksum, const uint8_t *bytes, size_t size) {
    size_t rest = size % ROW_BYTES;
    uint8_t last[ROW_BYTES] = {0};

    add_rows(checksum, bytes, size / ROW_BYTES);
    if (rest) {
        memcpy(last, bytes + size - rest, rest);
        add_rows(checksum, last, 1);
    }
    checksum->size += size;
}

struct im_checksum_text im_checksum_text(const struct im_checksum *checksum) {
    size_t count = sizeof checksum->sums / sizeof *checksum->sums;
    struct im_checksum_text out;

    for (size_t i = 0; i <= count; i++)
        snprintf(out.text + SUM_DIGITS * i, SUM_DIGITS + 1, "%016" PRIx64,
                 i < count ? checksum->sums[i] : checksum->size);
    return out;
}
