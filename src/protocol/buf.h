/* A growing byte buffer, and little-endian integers. */
#ifndef IM_PROTOCOL_BUF_H
#define IM_PROTOCOL_BUF_H

#include <stddef.h>
#include <stdint.h>

#include "protocol/error.h"

/* Start from {0}. Once data is not NULL, a NUL follows it. Running out of memory aborts. */
struct im_buf {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

/* Adds `size` uninitialised bytes and returns where they start. */
uint8_t *im_buf_grow(struct im_buf *buf, size_t size);
void im_buf_append(struct im_buf *buf, const void *bytes, size_t size);
void im_buf_printf(struct im_buf *buf, const char *format, ...) IM_PRINTF(2, 3);
void im_buf_append_le(struct im_buf *buf, uint64_t value, size_t width_bytes);
/* Keeps the first `size` bytes. */
void im_buf_truncate(struct im_buf *buf, size_t size);
/* Removes the first `size` bytes. */
void im_buf_consume(struct im_buf *buf, size_t size);
/* The content as a string; "" when empty. */
const char *im_buf_text(const struct im_buf *buf);
/* Leaves the buffer empty and usable. */
void im_buf_free(struct im_buf *buf);

#define IM_AUTO_BUF __attribute__((cleanup(im_buf_free))) struct im_buf

static inline uint64_t im_read_le(const uint8_t *bytes, size_t width_bytes) {
    uint64_t value = 0;

    for (size_t i = 0; i < width_bytes; i++)
        value |= (uint64_t)bytes[i] << (8 * i);
    return value;
}

static inline void im_write_le(uint8_t *bytes, uint64_t value, size_t width_bytes) {
    for (size_t i = 0; i < width_bytes; i++)
        bytes[i] = (uint8_t)(value >> (8 * i));
}

#endif
