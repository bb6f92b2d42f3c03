#include "inputs/npy.h"

#include <glib.h>
#include <string.h>

#include "inputs/elements.h"

enum { MAGIC_BYTES = 6, MAX_HEADER_BYTES = 65536 };

bool im_npy_recognise(const uint8_t *bytes, size_t size) {
    return size >= MAGIC_BYTES && memcmp(bytes, "\x93NUMPY", MAGIC_BYTES) == 0;
}

/* The header is a Python dict literal. Returns where a key's value starts, or "". */
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);

    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static bool parse_type(const char *text, struct im_npy *array, struct im_error *err) {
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
    for (size_t i = 0; length == 2 && i < G_N_ELEMENTS(codes); i++) {
        if (strncmp(code, codes[i].code, length) == 0) {
            array->type = codes[i].type;
            return true;
        }
    }
    return im_fail(err, IM_ERR_FILE,
                   "its element type '%.*s' is not one of NumPy's booleans, integers or floats",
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

bool im_npy_parse(const uint8_t *bytes, size_t size, struct im_npy *array, struct im_error *err) {
    *array = (struct im_npy){0};
    if (!im_npy_recognise(bytes, size) || size < 12 || bytes[6] < 1 || bytes[6] > 3)
        return im_fail(err, IM_ERR_FILE, "it is not a .npy file; write one with numpy.save()");
    size_t start = bytes[6] == 1 ? 10 : 12;
    size_t length = (size_t)im_read_le(bytes + 8, start - 8);

    if (length > MAX_HEADER_BYTES || length > size - start)
        return im_fail(err, IM_ERR_FILE, "its .npy header is cut short or too long");
    g_autofree char *header = g_strndup((const char *)bytes + start, length);

    if (!parse_type(value_of(header, "descr"), array, err))
        return false;
    if (!parse_shape(value_of(header, "shape"), &array->shape))
        return im_fail(err, IM_ERR_FILE, "its .npy header has no valid shape");
    array->fortran_order = *value_of(header, "fortran_order") == 'T';
    array->data = bytes + start + length;
    size_t held = (size - start - length) / im_element_bytes(array->type, 1);

    if ((uint64_t)im_shape_elements(&array->shape) > held)
        return im_fail(err, IM_ERR_FILE, "it is cut short: it holds %zu of its %lld elements", held,
                       (long long)im_shape_elements(&array->shape));
    return true;
}

double im_npy_element(const struct im_npy *array, size_t index) {
    size_t width = im_element_bytes(array->type, 1), place = index;
    uint8_t element[8];

    if (array->fortran_order) {
        place = 0;
        for (int axis = array->shape.rank; axis-- > 0;) {
            size_t length = (size_t)array->shape.dims[axis];

            place = place * length + index % length;
            index /= length;
        }
    }
    for (size_t i = 0; i < width; i++)
        element[i] = array->data[place * width + (array->big_endian ? width - 1 - i : i)];
    return im_element_read(element, array->type, 0);
}
