#include "graph/tflite/flexbuffer.h"

#include <string.h>

#include "graph/tflite/flatbuffer.h"

enum { TYPE_INTEGER = 1, TYPE_UNSIGNED = 2, TYPE_FLOAT = 3, TYPE_MAP = 9, TYPE_BOOL = 26 };
enum { MAX_ENTRIES = 256, MAX_KEY_BYTES = 128 };

static bool is_width(uint64_t bytes) {
    return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8;
}

/* Offsets point backwards. */
static uint64_t follow(struct im_flat_buffer *buffer, uint64_t position, size_t width) {
    return position - im_flat_unsigned(buffer, position, width);
}

static const char *read_key(struct im_flat_buffer *buffer, uint64_t position) {
    if (!im_flat_contains(buffer, position, 1))
        return NULL;

    const char *key = (const char *)buffer->bytes + position;
    return memchr(key, 0, MIN(buffer->size - position, MAX_KEY_BYTES)) ? key : NULL;
}

static void add_value(struct im_builder *builder, struct im_layer *layer, const char *key,
                      uint64_t type, const uint8_t *bytes, size_t width) {
    struct im_tensor value = {.type = width == 8 ? IM_DTYPE_FLOAT64 : IM_DTYPE_FLOAT32};
    uint64_t bits = im_read_le(bytes, width);

    if (type == TYPE_FLOAT)
        im_tensor_load_values(&value, im_builder_graph(builder)->arena, bytes, width);
    if (value.reals)
        im_builder_add_real(builder, layer, key, value.reals[0]);
    else if (type == TYPE_INTEGER || type == TYPE_UNSIGNED)
        im_builder_add_integer(builder, layer, key,
                               type == TYPE_INTEGER ? im_flat_signed(bits, width) : (int64_t)bits);
    else if (type == TYPE_BOOL)
        im_builder_add_bool(builder, layer, key, bits != 0);
}

/* The buffer ends with the root's offset, type and width. A map's values are preceded by the offset
 * and width of its keys and by their count, and followed by their types. */
size_t im_flex_add_attributes(struct im_builder *builder, struct im_layer *layer,
                              const uint8_t *bytes, size_t size) {
    struct im_flat_buffer buffer = {.bytes = bytes, .size = size};

    if (size < 3 || bytes[size - 2] >> 2 != TYPE_MAP || !is_width(bytes[size - 1]))
        return 0;

    size_t width = (size_t)1 << (bytes[size - 2] & 3);
    uint64_t values = follow(&buffer, size - 2 - bytes[size - 1], bytes[size - 1]);
    uint64_t keys = follow(&buffer, values - 3 * width, width);
    uint64_t key_width = im_flat_unsigned(&buffer, values - 2 * width, width);
    uint64_t count = im_flat_unsigned(&buffer, values - width, width);
    if (buffer.damaged || !is_width(key_width) || count > MAX_ENTRIES ||
        !im_flat_contains(&buffer, values, count * (width + 1)))
        return 0;
    for (uint64_t i = 0; i < count; i++) {
        const char *key = read_key(&buffer, follow(&buffer, keys + i * key_width, key_width));

        if (key && !buffer.damaged)
            add_value(builder, layer, key, bytes[values + count * width + i] >> 2,
                      bytes + values + i * width, width);
    }
    return count;
}
