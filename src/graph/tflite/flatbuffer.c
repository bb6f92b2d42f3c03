#include "graph/tflite/flatbuffer.h"

#include <glib.h>
#include <string.h>

#include "protocol/buf.h"

enum { VTABLE_ENTRY_BYTES = 2, VTABLE_HEADER_BYTES = 4 };

bool im_flat_contains(struct im_flat_buffer *buffer, uint64_t offset, uint64_t size) {
    if (offset <= buffer->size && size <= buffer->size - offset)
        return true;
    if (!buffer->damaged)
        buffer->damage_offset = offset;
    buffer->damaged = true;
    return false;
}

uint64_t im_flat_unsigned(struct im_flat_buffer *buffer, uint64_t offset, size_t bytes) {
    return im_flat_contains(buffer, offset, bytes) ? im_read_le(buffer->bytes + offset, bytes) : 0;
}

int64_t im_flat_signed(uint64_t value, size_t bytes) {
    uint64_t sign = UINT64_C(1) << (8 * MAX(bytes, 1) - 1);

    return (int64_t)((value ^ sign) - sign);
}

static float float_from_bits(int64_t value) {
    uint32_t bits = (uint32_t)value;
    float real;

    memcpy(&real, &bits, sizeof real);
    return real;
}

/* Where the offset stored at `position` leads; 0 if nowhere. */
static size_t follow(struct im_flat_buffer *buffer, size_t position) {
    uint64_t target = position + im_flat_unsigned(buffer, position, IM_FLAT_OFFSET_BYTES);

    return im_flat_contains(buffer, target, IM_FLAT_OFFSET_BYTES) ? (size_t)target : 0;
}

/* 0 if the field is absent. */
static size_t field_position(struct im_flat_table table, unsigned slot) {
    if (table.position == 0)
        return 0;

    struct im_flat_buffer *buffer = table.buffer;
    int64_t distance = im_flat_signed(im_flat_unsigned(buffer, table.position, 4), 4);
    uint64_t vtable = table.position - (uint64_t)distance;
    uint64_t entry = VTABLE_HEADER_BYTES + (uint64_t)slot * VTABLE_ENTRY_BYTES;

    if (entry + VTABLE_ENTRY_BYTES > im_flat_unsigned(buffer, vtable, VTABLE_ENTRY_BYTES))
        return 0;

    size_t offset = (size_t)im_flat_unsigned(buffer, vtable + entry, VTABLE_ENTRY_BYTES);
    return offset == 0 ? 0 : table.position + offset;
}

struct im_flat_table im_flat_root(struct im_flat_buffer *buffer) {
    return (struct im_flat_table){buffer, follow(buffer, 0)};
}

struct im_flat_table im_flat_table(struct im_flat_table table, unsigned slot) {
    size_t field = field_position(table, slot);

    return (struct im_flat_table){table.buffer, field == 0 ? 0 : follow(table.buffer, field)};
}

struct im_flat_vector im_flat_vector(struct im_flat_table table, unsigned slot,
                                     size_t element_bytes) {
    struct im_flat_vector vector = {.buffer = table.buffer, .element_bytes = element_bytes};
    size_t position = im_flat_table(table, slot).position;

    if (position == 0)
        return vector;

    uint64_t count = im_flat_unsigned(table.buffer, position, 4);
    if (im_flat_contains(table.buffer, position + 4, count * element_bytes)) {
        vector.data = table.buffer->bytes + position + 4;
        vector.count = (size_t)count;
    }
    return vector;
}

int64_t im_flat_integer(struct im_flat_table table, unsigned slot, size_t bytes, int64_t absent) {
    size_t field = field_position(table, slot);

    return field == 0 ? absent
                      : im_flat_signed(im_flat_unsigned(table.buffer, field, bytes), bytes);
}

float im_flat_float(struct im_flat_table table, unsigned slot) {
    return float_from_bits(im_flat_integer(table, slot, sizeof(float), 0));
}

struct im_flat_table im_flat_table_at(struct im_flat_vector vector, size_t index) {
    if (index >= vector.count)
        return (struct im_flat_table){vector.buffer, 0};

    size_t start = (size_t)(vector.data - vector.buffer->bytes);
    return (struct im_flat_table){vector.buffer,
                                  follow(vector.buffer, start + index * IM_FLAT_OFFSET_BYTES)};
}

int64_t im_flat_integer_at(struct im_flat_vector vector, size_t index) {
    size_t bytes = vector.element_bytes;

    if (index >= vector.count)
        return 0;
    return im_flat_signed(im_read_le(vector.data + index * bytes, bytes), bytes);
}

float im_flat_float_at(struct im_flat_vector vector, size_t index) {
    return float_from_bits(im_flat_integer_at(vector, index));
}
