#include "protocol/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Noreturn void out_of_memory(void) {
    fputs("infermeter: out of memory\n", stderr);
    abort();
}

uint8_t *im_buf_grow(struct im_buf *buf, size_t size) {
    if (size > SIZE_MAX / 2 - buf->size - 1)
        out_of_memory();
    size_t needed = buf->size + size + 1;

    if (!buf->data || needed > buf->capacity) {
        size_t capacity = needed > buf->capacity * 2 ? needed : buf->capacity * 2;
        uint8_t *data = realloc(buf->data, capacity);

        if (!data)
            out_of_memory();
        buf->data = data;
        buf->capacity = capacity;
    }
    buf->size += size;
    buf->data[buf->size] = 0;
    return buf->data + buf->size - size;
}

void im_buf_append(struct im_buf *buf, const void *bytes, size_t size) {
    if (size)
        memcpy(im_buf_grow(buf, size), bytes, size);
}

void im_buf_printf(struct im_buf *buf, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length <= 0)
        return;
    va_start(arguments, format);
    vsnprintf((char *)im_buf_grow(buf, (size_t)length), (size_t)length + 1, format, arguments);
    va_end(arguments);
}

void im_buf_append_le(struct im_buf *buf, uint64_t value, size_t width_bytes) {
    im_write_le(im_buf_grow(buf, width_bytes), value, width_bytes);
}

void im_buf_truncate(struct im_buf *buf, size_t size) {
    if (size < buf->size) {
        buf->size = size;
        buf->data[size] = 0;
    }
}

void im_buf_consume(struct im_buf *buf, size_t size) {
    if (size < buf->size)
        memmove(buf->data, buf->data + size, buf->size - size);
    im_buf_truncate(buf, size < buf->size ? buf->size - size : 0);
}

const char *im_buf_text(const struct im_buf *buf) {
    return buf->data ? (const char *)buf->data : "";
}

void im_buf_free(struct im_buf *buf) {
    free(buf->data);
    *buf = (struct im_buf){0};
}
