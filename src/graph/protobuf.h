/* Walks protobuf fields in place, with no schema. A field that is not asked for is never read.
 *
 *     struct im_pb_reader reader = im_pb_open(message);
 *     for (struct im_pb_field field; im_pb_next(&reader, &field);)
 *         switch (field.number) { ... }
 *     return im_pb_finish(&reader, err);
 */
#ifndef IM_GRAPH_PROTOBUF_H
#define IM_GRAPH_PROTOBUF_H

#include <stdint.h>

#include "util/arena.h"

struct im_pb_bytes {
    const uint8_t *data;
    size_t size;
};

enum im_pb_wire { IM_PB_VARINT = 0, IM_PB_FIXED64 = 1, IM_PB_BYTES = 2, IM_PB_FIXED32 = 5 };

/* The member that does not fit the wire type is zero, so a mistyped field reads as empty. */
struct im_pb_field {
    uint32_t number;
    enum im_pb_wire wire;
    uint64_t value;           /* a varint, or the bits of a fixed-width number */
    struct im_pb_bytes bytes; /* a message, text or packed numbers */
};

struct im_pb_reader {
    struct im_pb_bytes rest;
    enum { IM_PB_SOUND, IM_PB_CUT, IM_PB_CORRUPT } state;
};

struct im_pb_reader im_pb_open(struct im_pb_bytes message);
/* False at the end or on a fault. If a field is cut, its number and wire type are still set. */
bool im_pb_next(struct im_pb_reader *reader, struct im_pb_field *field);
/* Reports the fault that stopped im_pb_next(), if any. */
bool im_pb_finish(const struct im_pb_reader *reader, struct im_error *err);

/* The last field of that number, or all zeros if there is none. Ignores faults. */
struct im_pb_field im_pb_find(struct im_pb_bytes message, uint32_t number);
size_t im_pb_count(struct im_pb_bytes message, uint32_t number);

double im_pb_real(const struct im_pb_field *field); /* a float or a double */
/* A NUL inside becomes U+FFFD, so that names which differ after it stay apart. */
char *im_pb_text(struct im_arena *arena, struct im_pb_bytes bytes);
bool im_pb_equals(struct im_pb_bytes bytes, const char *text);

/* Append one occurrence of a repeated field, packed or not, to an array of int64_t or of double. */
bool im_pb_append_integers(const struct im_pb_field *field, GArray *integers, struct im_error *err);
bool im_pb_append_floats(const struct im_pb_field *field, GArray *reals, struct im_error *err);
bool im_pb_append_doubles(const struct im_pb_field *field, GArray *reals, struct im_error *err);

#endif
