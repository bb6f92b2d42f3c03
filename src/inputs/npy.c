#include <string.h>

#include "inputs/elements.h"
#include "inputs/readers.h"

enum { MAGIC_BYTES = 6, MAX_HEADER_BYTES = 65536 };

bool im_npy_recognise(GBytes *file) {
    return g_bytes_get_size(file) >= MAGIC_BYTES &&
           memcmp(g_bytes_get_data(file, NULL), "\x93NUMPY", MAGIC_BYTES) == 0;
}

/* The header is a Python dict literal. Returns where a key's value starts, or "". */
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);

    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

/* How each element is stored. A string is padded with zeros. */
struct cell {
    size_t bytes, character_bytes;
};

static bool parse_type(const char *text, struct im_array *array, struct cell *cell,
                       struct im_error *err) {
    static const struct {
        const char *code;
        enum im_dtype type;
    } codes[] = {
        {"b1", IM_DTYPE_BOOL},    {"i1", IM_DTYPE_INT8},    {"i2", IM_DTYPE_INT16},
        {"i4", IM_DTYPE_INT32},   {"i8", IM_DTYPE_INT64},   {"u1", IM_DTYPE_UINT8},
        {"u2", IM_DTYPE_UINT16},  {"u4", IM_DTYPE_UINT32},  {"u8", IM_DTYPE_UINT64},
        {"f2", IM_DTYPE_FLOAT16}, {"f4", IM_DTYPE_FLOAT32}, {"f8", IM_DTYPE_FLOAT64},
    };
    const char *code = text + strspn(text, "<>|=");
    size_t length = strcspn(code, "'\"");

    array->big_endian = *text == '>';
    if (*code == 'U' || *code == 'S') {
        array->type = IM_DTYPE_STRING;
        cell->character_bytes = *code == 'U' ? sizeof(gunichar) : 1;
        cell->bytes =
            cell->character_bytes * CLAMP(g_ascii_strtoull(code + 1, NULL, 10), 1, INT32_MAX / 4);
        return true;
    }
    for (size_t i = 0; length == 2 && i < G_N_ELEMENTS(codes); i++) {
        if (strncmp(code, codes[i].code, length) == 0) {
            array->type = codes[i].type;
            cell->bytes = im_element_bytes(array->type, 1);
            return true;
        }
    }
    return im_fail(err, IM_ERR_FILE,
                   "its element type '%.*s' is not one of NumPy's booleans, integers, floats or "
                   "strings",
                   (int)MIN(length, 16), code);
}

static bool parse_shape(const char *text, struct im_shape *shape) {
    if (*text++ != '(')
        return false;
    while (*(text += strspn(text, " ,L")) != ')') {
        char *end;

        if (!g_ascii_isdigit(*text) || shape->rank == IM_MAX_RANK)
            return false;
        shape->dims[shape->rank++] = g_ascii_strtoll(text, &end, 10);
        text = end;
    }
    return im_shape_elements(shape) >= 0;
}

static void read_strings(struct im_array *array, struct cell cell) {
    array->texts = g_ptr_array_new_with_free_func(g_free);
    for (int64_t i = 0; i < im_shape_elements(&array->shape); i++) {
        const char *text =
            (const char *)array->data + im_array_place(array, (size_t)i) * cell.bytes;

        g_ptr_array_add(array->texts, cell.character_bytes == 1
                                          ? g_strndup(text, cell.bytes)
                                          : g_convert(text, (gssize)cell.bytes, "UTF-8",
                                                      array->big_endian ? "UTF-32BE" : "UTF-32LE",
                                                      NULL, NULL, NULL));
    }
}

bool im_npy_read(GBytes *file, struct im_array *array, struct im_error *err) {
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(file, &size);
    struct cell cell = {0};

    if (!im_npy_recognise(file) || size < 12 || bytes[6] < 1 || bytes[6] > 3)
        return im_fail(err, IM_ERR_FILE, "it is not a .npy file; write one with numpy.save()");
    size_t start = bytes[6] == 1 ? 10 : 12;
    size_t length = (size_t)im_read_le(bytes + 8, start - 8);

    if (length > MAX_HEADER_BYTES || length > size - start)
        return im_fail(err, IM_ERR_FILE, "its .npy header is cut short or too long");
    g_autofree char *header = g_strndup((const char *)bytes + start, length);

    if (!parse_type(value_of(header, "descr"), array, &cell, err))
        return false;
    if (!parse_shape(value_of(header, "shape"), &array->shape))
        return im_fail(err, IM_ERR_FILE, "its .npy header has no valid shape");
    array->fortran_order = *value_of(header, "fortran_order") == 'T';
    array->data = bytes + start + length;
    size_t held = (size - start - length) / cell.bytes;

    if ((uint64_t)im_shape_elements(&array->shape) > held)
        return im_fail(err, IM_ERR_FILE, "it is cut short: it holds %zu of its %lld elements", held,
                       (long long)im_shape_elements(&array->shape));
    if (array->type != IM_DTYPE_STRING)
        return true;
    if (size > IM_MAX_TEXT_BYTES)
        return im_fail(err, IM_ERR_FILE, "it is above the limit of %d MiB for text",
                       IM_MAX_TEXT_BYTES >> 20);
    read_strings(array, cell);
    return !g_ptr_array_find(array->texts, NULL, NULL) ||
           im_fail(err, IM_ERR_FILE, "it holds a string that is not valid Unicode");
}
