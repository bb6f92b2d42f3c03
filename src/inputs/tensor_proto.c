/* One ONNX tensor in a file of its own, as in the test_data_set_N folders of the model zoo. */
#include <inttypes.h>

#include "graph/onnx/onnx.h"
#include "graph/protobuf.h"
#include "inputs/elements.h"
#include "inputs/readers.h"

enum {
    DIMS = 1,
    DATA_TYPE = 2,
    FLOAT_DATA = 4,
    INT32_DATA = 5,
    STRING_DATA = 6,
    INT64_DATA = 7,
    NAME = 8,
    RAW_DATA = 9,
    DOUBLE_DATA = 10,
    UINT64_DATA = 11,
};

static struct im_pb_bytes message_of(GBytes *file) {
    return (struct im_pb_bytes){g_bytes_get_data(file, NULL), g_bytes_get_size(file)};
}

static char *copy_text(struct im_pb_bytes text) {
    return g_strndup(text.size ? (const char *)text.data : "", text.size);
}

char *im_tensor_proto_name(GBytes *file) {
    return copy_text(im_pb_find(message_of(file), NAME).bytes);
}

static bool read_header(struct im_pb_bytes message, struct im_array *array, struct im_error *err) {
    g_autoptr(GArray) dims = g_array_new(FALSE, FALSE, sizeof(int64_t));
    struct im_pb_reader reader = im_pb_open(message);
    bool valid = true;

    for (struct im_pb_field field; valid && im_pb_next(&reader, &field);) {
        if (field.number == DIMS)
            valid = im_pb_append_integers(&field, dims, err) && dims->len <= IM_MAX_RANK;
        else if (field.number == DATA_TYPE)
            array->type = im_onnx_dtype((int64_t)field.value);
    }
    for (guint i = 0; valid && i < dims->len; i++)
        array->shape.dims[array->shape.rank++] = g_array_index(dims, int64_t, i);
    if (!valid || array->type == IM_DTYPE_UNKNOWN || im_shape_elements(&array->shape) < 0)
        return im_fail(err, IM_ERR_FILE,
                       "it is not an ONNX tensor; write one with onnx.save_tensor()");
    return im_pb_finish(&reader, err);
}

/* Values that stand in a typed list. The integer lists also hold 16-bit floats, by their bits. */
static bool read_lists(struct im_pb_bytes message, struct im_array *array, size_t *held,
                       struct im_error *err) {
    g_autoptr(GArray) integers = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GArray) reals = g_array_new(FALSE, FALSE, sizeof(double));
    struct im_pb_reader reader = im_pb_open(message);
    size_t width = im_element_bytes(array->type, 1);
    bool valid = true;

    for (struct im_pb_field field; valid && im_pb_next(&reader, &field);) {
        if (field.number == FLOAT_DATA)
            valid = im_pb_append_floats(&field, reals, err);
        else if (field.number == DOUBLE_DATA)
            valid = im_pb_append_doubles(&field, reals, err);
        else if (field.number == INT32_DATA || field.number == INT64_DATA ||
                 field.number == UINT64_DATA)
            valid = im_pb_append_integers(&field, integers, err);
    }
    size_t count = reals->len ? reals->len : integers->len;
    uint8_t *bytes = g_malloc0(count * width + 1);

    for (size_t i = 0; i < count; i++) {
        if (reals->len && im_element_supported(array->type))
            im_element_write(bytes, array->type, i, g_array_index(reals, double, i));
        else if (!reals->len && width <= sizeof(int64_t))
            im_write_le(bytes + i * width, g_array_index(integers, uint64_t, i), width);
        else
            count = 0;
    }
    *held = count * width;
    im_array_take(array, g_bytes_new_take(bytes, *held));
    return valid;
}

static bool read_strings(struct im_pb_bytes message, struct im_array *array, struct im_error *err) {
    struct im_pb_reader reader = im_pb_open(message);

    array->texts = g_ptr_array_new_with_free_func(g_free);
    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == STRING_DATA)
            g_ptr_array_add(array->texts, copy_text(field.bytes));
    }
    return array->texts->len == im_shape_elements(&array->shape) ||
           im_fail(err, IM_ERR_FILE, "it holds %u strings, but its shape has %" PRId64,
                   array->texts->len, im_shape_elements(&array->shape));
}

bool im_tensor_proto_read(GBytes *file, struct im_array *array, struct im_error *err) {
    struct im_pb_bytes message = message_of(file), raw = im_pb_find(message, RAW_DATA).bytes;
    size_t held = raw.size;

    if (!read_header(message, array, err))
        return false;
    if (array->type == IM_DTYPE_STRING)
        return read_strings(message, array, err);
    array->data = raw.data;
    if (!held && !read_lists(message, array, &held, err))
        return false;
    int64_t count = im_shape_elements(&array->shape);

    return ((uint64_t)count / 8 <= held && im_element_bytes(array->type, (size_t)count) == held) ||
           im_fail(err, IM_ERR_FILE,
                   "it holds %zu bytes of values, which are not the %" PRId64 " of its shape", held,
                   count);
}
