#include "graph/protobuf.h"

#include <pb_decode.h>
#include <string.h>

#include "protocol/buf.h"

enum { LONGEST_VARINT_BYTES = 10 };

struct im_pb_reader im_pb_open(struct im_pb_bytes message) {
    return (struct im_pb_reader){.rest = message};
}

static bool take(struct im_pb_reader *reader, uint64_t size, struct im_pb_bytes *taken) {
    if (size > reader->rest.size) {
        reader->state = IM_PB_CUT;
        return false;
    }
    *taken = (struct im_pb_bytes){reader->rest.data, (size_t)size};
    reader->rest.data += size;
    reader->rest.size -= (size_t)size;
    return true;
}

static bool take_varint(struct im_pb_reader *reader, uint64_t *value) {
    pb_istream_t stream = pb_istream_from_buffer(reader->rest.data, reader->rest.size);
    struct im_pb_bytes taken;

    if (pb_decode_varint(&stream, value))
        return take(reader, reader->rest.size - stream.bytes_left, &taken);
    reader->state = reader->rest.size < LONGEST_VARINT_BYTES ? IM_PB_CUT : IM_PB_CORRUPT;
    return false;
}

static bool take_fixed(struct im_pb_reader *reader, size_t width_bytes, uint64_t *value) {
    struct im_pb_bytes taken;

    if (!take(reader, width_bytes, &taken))
        return false;
    *value = im_read_le(taken.data, width_bytes);
    return true;
}

static bool take_value(struct im_pb_reader *reader, struct im_pb_field *field) {
    uint64_t size;

    switch (field->wire) {
    case IM_PB_VARINT:
        return take_varint(reader, &field->value);
    case IM_PB_FIXED64:
        return take_fixed(reader, 8, &field->value);
    case IM_PB_FIXED32:
        return take_fixed(reader, 4, &field->value);
    case IM_PB_BYTES:
        return take_varint(reader, &size) && take(reader, size, &field->bytes);
    }
    reader->state = IM_PB_CORRUPT;
    return false;
}

bool im_pb_next(struct im_pb_reader *reader, struct im_pb_field *field) {
    uint64_t tag;

    *field = (struct im_pb_field){0};
    if (reader->state != IM_PB_SOUND || reader->rest.size == 0 || !take_varint(reader, &tag))
        return false;
    if (tag >> 3 == 0 || tag > UINT32_MAX) {
        reader->state = IM_PB_CORRUPT;
        return false;
    }
    field->number = (uint32_t)(tag >> 3);
    field->wire = (enum im_pb_wire)(tag & 7);
    return take_value(reader, field);
}

bool im_pb_finish(const struct im_pb_reader *reader, struct im_error *err) {
    if (reader->state == IM_PB_CUT)
        return im_fail(err, IM_ERR_FILE,
                       "the file is cut short or corrupt (a field runs past the end); "
                       "download or export it again");
    if (reader->state == IM_PB_CORRUPT)
        return im_fail(err, IM_ERR_FILE,
                       "the file is corrupt (not valid protobuf); download or export it again");
    return true;
}

struct im_pb_field im_pb_find(struct im_pb_bytes message, uint32_t number) {
    struct im_pb_reader reader = im_pb_open(message);
    struct im_pb_field found = {0};

    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == number)
            found = field;
    }
    return found;
}

size_t im_pb_count(struct im_pb_bytes message, uint32_t number) {
    struct im_pb_reader reader = im_pb_open(message);
    size_t count = 0;

    for (struct im_pb_field field; im_pb_next(&reader, &field);)
        count += field.number == number;
    return count;
}

double im_pb_real(const struct im_pb_field *field) {
    uint32_t low_bits = (uint32_t)field->value;
    float single;
    double real = 0;

    if (field->wire == IM_PB_FIXED64)
        memcpy(&real, &field->value, sizeof real);
    if (field->wire == IM_PB_FIXED32) {
        memcpy(&single, &low_bits, sizeof single);
        real = single;
    }
    return real;
}

char *im_pb_text(struct im_arena *arena, struct im_pb_bytes bytes) {
    if (bytes.size == 0 || !memchr(bytes.data, 0, bytes.size))
        return im_arena_strndup(arena, (const char *)bytes.data, bytes.size);
    g_autoptr(GString) text = g_string_new(NULL);

    for (size_t i = 0; i < bytes.size; i++) {
        if (bytes.data[i])
            g_string_append_c(text, (char)bytes.data[i]);
        else
            g_string_append_unichar(text, 0xFFFD);
    }
    return im_arena_strdup(arena, text->str);
}

bool im_pb_equals(struct im_pb_bytes bytes, const char *text) {
    return bytes.size == strlen(text) && (!bytes.size || memcmp(bytes.data, text, bytes.size) == 0);
}

static void append_number(const struct im_pb_field *field, enum im_pb_wire wire, GArray *numbers) {
    double real = im_pb_real(field);

    g_array_append_vals(numbers, wire == IM_PB_VARINT ? (const void *)&field->value : &real, 1);
}

static bool append_numbers(const struct im_pb_field *field, enum im_pb_wire wire, GArray *numbers,
                           struct im_error *err) {
    struct im_pb_reader reader = im_pb_open(field->bytes);
    struct im_pb_field element = {.wire = wire};

    if (field->wire == wire)
        append_number(field, wire, numbers);
    while (reader.rest.size > 0 && take_value(&reader, &element))
        append_number(&element, wire, numbers);
    return im_pb_finish(&reader, err);
}

bool im_pb_append_integers(const struct im_pb_field *field, GArray *integers,
                           struct im_error *err) {
    return append_numbers(field, IM_PB_VARINT, integers, err);
}

bool im_pb_append_floats(const struct im_pb_field *field, GArray *reals, struct im_error *err) {
    return append_numbers(field, IM_PB_FIXED32, reals, err);
}

bool im_pb_append_doubles(const struct im_pb_field *field, GArray *reals, struct im_error *err) {
    return append_numbers(field, IM_PB_FIXED64, reals, err);
}
