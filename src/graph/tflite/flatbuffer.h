/* Reads FlatBuffers tables, vectors and strings. Every access is checked: one that leaves the
 * buffer gives an absent value and marks the buffer, so a caller tests once, after many reads. */
#ifndef IM_GRAPH_TFLITE_FLATBUFFER_H
#define IM_GRAPH_TFLITE_FLATBUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct im_flat_buffer {
    const uint8_t *bytes;
    size_t size;
    bool damaged;
    uint64_t damage_offset; /* of the first bad access */
};

/* `position` is 0 for an absent table, whose fields are all absent. */
struct im_flat_table {
    struct im_flat_buffer *buffer;
    size_t position;
};

/* All its elements lie inside the buffer. `data` is NULL for an absent vector. */
struct im_flat_vector {
    struct im_flat_buffer *buffer;
    const uint8_t *data;
    size_t count, element_bytes;
};

enum { IM_FLAT_OFFSET_BYTES = 4 };

struct im_flat_table im_flat_root(struct im_flat_buffer *buffer);
struct im_flat_table im_flat_table(struct im_flat_table table, unsigned slot);
/* A string is a vector of 1-byte elements; a vector of tables has IM_FLAT_OFFSET_BYTES ones. */
struct im_flat_vector im_flat_vector(struct im_flat_table table, unsigned slot,
                                     size_t element_bytes);
/* Sign-extended. */
int64_t im_flat_integer(struct im_flat_table table, unsigned slot, size_t bytes, int64_t absent);
float im_flat_float(struct im_flat_table table, unsigned slot);

/* Past the end, these give an absent table or 0. */
struct im_flat_table im_flat_table_at(struct im_flat_vector vector, size_t index);
int64_t im_flat_integer_at(struct im_flat_vector vector, size_t index);
float im_flat_float_at(struct im_flat_vector vector, size_t index);

/* Whether `size` bytes at `offset` lie inside the buffer. Marks it if not. */
bool im_flat_contains(struct im_flat_buffer *buffer, uint64_t offset, uint64_t size);

/* A little-endian number of that many bytes; 0 outside the buffer. */
uint64_t im_flat_unsigned(struct im_flat_buffer *buffer, uint64_t offset, size_t bytes);
int64_t im_flat_signed(uint64_t value, size_t bytes);

#endif
