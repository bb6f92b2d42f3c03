/* TensorProto and TypeProto. */
#include <inttypes.h>

#include "graph/onnx/parser.h"
#include "util/file.h"

enum {
    TENSOR_DIMS = 1,
    TENSOR_DATA_TYPE = 2,
    TENSOR_FLOAT_DATA = 4,
    TENSOR_INT32_DATA = 5,
    TENSOR_INT64_DATA = 7,
    TENSOR_NAME = 8,
    TENSOR_RAW_DATA = 9,
    TENSOR_DOUBLE_DATA = 10,
    TENSOR_UINT64_DATA = 11,
    TENSOR_EXTERNAL_DATA = 13,
    TENSOR_DATA_LOCATION = 14,
};
enum { LOCATION_EXTERNAL = 1 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };
enum { SPARSE_VALUES = 1, SPARSE_INDICES = 2, SPARSE_DIMS = 3 };
enum {
    TYPE_TENSOR = 1,
    TYPE_SEQUENCE = 4,
    TYPE_MAP = 5,
    TYPE_SPARSE_TENSOR = 8,
    TYPE_OPTIONAL = 9
};
enum { CONTAINER_ELEMENT = 1, MAP_KEY = 1, MAP_VALUE = 2 };
enum { TENSOR_TYPE_ELEMENT = 1, TENSOR_TYPE_SHAPE = 2 };
enum { SHAPE_DIM = 1 };
enum { DIM_VALUE = 1, DIM_NAME = 2 };

const char *im_onnx_tensor_name(struct im_arena *arena, struct im_pb_bytes message, bool sparse) {
    if (sparse)
        message = im_pb_find(message, SPARSE_VALUES).bytes;
    return im_pb_text(arena, im_pb_find(message, TENSOR_NAME).bytes);
}

static bool read_dims(const struct im_pb_field *field, struct im_tensor *tensor,
                      struct im_error *err) {
    g_autoptr(GArray) dims = g_array_new(FALSE, FALSE, sizeof(int64_t));

    if (!im_pb_append_integers(field, dims, err))
        return false;
    for (guint i = 0; i < dims->len; i++) {
        int64_t dim = g_array_index(dims, int64_t, i);

        if (dim < 0)
            return im_fail(err, IM_ERR_FILE, "weight '%s' has the negative dimension %" PRId64,
                           tensor->name, dim);
        if (!im_tensor_add_dimension(tensor, dim, err))
            return false;
    }
    return true;
}

/* Values that stand in a typed list rather than in raw_data. */
static bool read_listed_values(struct im_arena *arena, struct im_pb_bytes message,
                               struct im_tensor *tensor, struct im_error *err) {
    g_autoptr(GArray) integers = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GArray) reals = g_array_new(FALSE, FALSE, sizeof(double));
    struct im_pb_reader reader = im_pb_open(message);
    size_t width = im_dtype_bits(tensor->type) / 8;
    IM_AUTO_BUF packed = {0};
    bool ok = true;

    for (struct im_pb_field field; ok && im_pb_next(&reader, &field);) {
        if (field.number == TENSOR_FLOAT_DATA)
            ok = im_pb_append_floats(&field, reals, err);
        else if (field.number == TENSOR_DOUBLE_DATA)
            ok = im_pb_append_doubles(&field, reals, err);
        else if (field.number == TENSOR_INT32_DATA || field.number == TENSOR_INT64_DATA ||
                 field.number == TENSOR_UINT64_DATA)
            ok = im_pb_append_integers(&field, integers, err);
    }
    if (im_dtype_is_float(tensor->type) && reals->len == im_shape_elements(&tensor->shape))
        tensor->reals = im_arena_copy(arena, reals->data, reals->len * sizeof(double));
    /* 16-bit floats are listed by their bits. */
    for (guint i = 0; width <= 8 && i < integers->len; i++)
        im_buf_append_le(&packed, g_array_index(integers, uint64_t, i), width);
    im_tensor_load_values(tensor, arena, packed.data, packed.size);
    return ok;
}

static bool check_raw_size(const struct im_tensor *tensor, size_t size, struct im_error *err) {
    uint64_t elements = (uint64_t)im_shape_elements(&tensor->shape);
    uint64_t need_bytes = (elements * im_dtype_bits(tensor->type) + 7) / 8;

    return size >= need_bytes ||
           im_fail(err, IM_ERR_FILE,
                   "the file is corrupt: weight '%s' holds %zu bytes, but its shape needs %" PRIu64,
                   tensor->name, size, need_bytes);
}

static const char *external_entry(const struct im_onnx_scope *scope, struct im_pb_bytes message,
                                  const char *key) {
    struct im_pb_reader reader = im_pb_open(message);
    struct im_pb_bytes value = {0};

    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == TENSOR_EXTERNAL_DATA &&
            im_pb_equals(im_pb_find(field.bytes, ENTRY_KEY).bytes, key))
            value = im_pb_find(field.bytes, ENTRY_VALUE).bytes;
    }
    return im_onnx_text(scope, value);
}

/* Some tools move even shapes and axes out of the model. Without their file they stay unknown. */
static bool read_external(const struct im_onnx_scope *scope, struct im_pb_bytes message,
                          struct im_tensor *tensor, struct im_error *err) {
    const char *location = external_entry(scope, message, "location");
    size_t count = (size_t)im_shape_elements(&tensor->shape);
    struct im_error ignored = {0};

    if (!im_builder_add_external_file(scope->builder, location, err))
        return false;
    if (!scope->parser->folder || count > IM_MAX_VALUES)
        return true;
    g_autofree char *path = g_build_filename(scope->parser->folder, location, NULL);
    g_autoptr(GBytes) file = im_file_map(path, &ignored);
    uint64_t offset = g_ascii_strtoull(external_entry(scope, message, "offset"), NULL, 10);
    size_t size = count * im_dtype_bits(tensor->type) / 8, file_size = 0;
    const uint8_t *bytes = file ? g_bytes_get_data(file, &file_size) : NULL;

    if (offset < file_size && size <= file_size - offset)
        im_tensor_load_values(tensor, scope->parser->arena, bytes + offset, size);
    return true;
}

bool im_onnx_read_tensor(const struct im_onnx_scope *scope, struct im_pb_bytes message,
                         struct im_tensor *tensor, struct im_error *err) {
    struct im_arena *arena = scope->parser->arena;
    struct im_pb_reader reader = im_pb_open(message);
    struct im_pb_bytes raw = {0};
    bool external = false;

    tensor->shape.rank = 0;
    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == TENSOR_DIMS && !read_dims(&field, tensor, err))
            return false;
        if (field.number == TENSOR_DATA_TYPE)
            tensor->type = im_onnx_dtype((int64_t)field.value);
        else if (field.number == TENSOR_RAW_DATA)
            raw = field.bytes;
        else if (field.number == TENSOR_DATA_LOCATION)
            external = field.value == LOCATION_EXTERNAL;
    }
    if (!im_pb_finish(&reader, err) || !im_tensor_check_size(tensor, err))
        return false;
    if (external)
        return read_external(scope, message, tensor, err) ||
               im_context(err, "weight '%s'", tensor->name);
    if (raw.size > 0) {
        im_tensor_load_values(tensor, arena, raw.data, raw.size);
        return check_raw_size(tensor, raw.size, err);
    }
    return im_shape_elements(&tensor->shape) > IM_MAX_VALUES ||
           read_listed_values(arena, message, tensor, err);
}

bool im_onnx_read_sparse_tensor(const struct im_onnx_scope *scope, struct im_pb_bytes message,
                                struct im_tensor *tensor, struct im_error *err) {
    struct im_pb_reader reader = im_pb_open(message);

    tensor->shape.rank = 0;
    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        struct im_tensor part = {.name = tensor->name};

        if (field.number == SPARSE_DIMS && !read_dims(&field, tensor, err))
            return false;
        if ((field.number == SPARSE_VALUES || field.number == SPARSE_INDICES) &&
            !im_onnx_read_tensor(scope, field.bytes, &part, err))
            return false;
        if (field.number == SPARSE_VALUES)
            tensor->type = part.type;
    }
    return im_pb_finish(&reader, err) && im_tensor_check_size(tensor, err);
}

static bool read_dimension(struct im_arena *arena, struct im_pb_bytes message,
                           struct im_tensor *tensor, struct im_error *err) {
    struct im_pb_reader reader = im_pb_open(message);
    struct im_pb_bytes name = {0};
    int64_t dim = IM_UNKNOWN;

    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == DIM_VALUE)
            dim = (int64_t)field.value;
        else if (field.number == DIM_NAME)
            name = field.bytes;
    }
    if (!im_pb_finish(&reader, err) || !im_tensor_add_dimension(tensor, dim, err))
        return false;
    if (name.size > 0 && dim < 0) {
        if (!tensor->dim_names)
            tensor->dim_names = im_arena_array(arena, IM_MAX_RANK, sizeof *tensor->dim_names);
        tensor->dim_names[tensor->shape.rank - 1] = im_pb_text(arena, name);
    }
    return true;
}

static bool read_shape(struct im_arena *arena, struct im_pb_bytes message, struct im_tensor *tensor,
                       struct im_error *err) {
    struct im_pb_reader reader = im_pb_open(message);

    tensor->shape.rank = 0;
    tensor->dim_names = NULL;
    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == SHAPE_DIM && !read_dimension(arena, field.bytes, tensor, err))
            return false;
    }
    return im_pb_finish(&reader, err);
}

static bool read_tensor_type(struct im_arena *arena, struct im_pb_bytes message,
                             struct im_tensor *tensor, struct im_error *err) {
    struct im_pb_field dense = im_pb_find(message, TYPE_TENSOR);
    struct im_pb_reader reader =
        im_pb_open(dense.number ? dense.bytes : im_pb_find(message, TYPE_SPARSE_TENSOR).bytes);

    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == TENSOR_TYPE_ELEMENT)
            tensor->type = im_onnx_dtype((int64_t)field.value);
        else if (field.number == TENSOR_TYPE_SHAPE && !read_shape(arena, field.bytes, tensor, err))
            return false;
    }
    return im_pb_finish(&reader, err);
}

/* The kind of container that a TypeProto describes, and the message that describes it further. */
static bool find_container(struct im_pb_bytes *message, enum im_container_kind *kind) {
    static const uint32_t fields[] = {[IM_CONTAINER_SEQUENCE] = TYPE_SEQUENCE,
                                      [IM_CONTAINER_MAP] = TYPE_MAP,
                                      [IM_CONTAINER_OPTIONAL] = TYPE_OPTIONAL};

    for (*kind = 0; *kind < G_N_ELEMENTS(fields); ++*kind) {
        struct im_pb_field field = im_pb_find(*message, fields[*kind]);

        if (field.number) {
            *message = field.bytes;
            return true;
        }
    }
    return false;
}

bool im_onnx_read_type(struct im_arena *arena, struct im_pb_bytes message, struct im_tensor *tensor,
                       struct im_error *err) {
    enum im_container_kind kind;

    for (int depth = 0; find_container(&message, &kind); depth++) {
        if (depth == IM_MAX_NESTING)
            return im_fail(err, IM_ERR_FILE,
                           "the type of '%s' is nested deeper than the limit of %d", tensor->name,
                           IM_MAX_NESTING);
        struct im_tensor *element = im_arena_alloc(arena, sizeof *element);
        struct im_container container = {.kind = kind, .element = element};

        *element = (struct im_tensor){
            .name = tensor->name, .shape.rank = IM_UNKNOWN, .graph = tensor->graph};
        if (kind == IM_CONTAINER_MAP)
            container.key_type = im_onnx_dtype((int64_t)im_pb_find(message, MAP_KEY).value);
        tensor->container = im_arena_copy(arena, &container, sizeof container);
        tensor = element;
        message =
            im_pb_find(message, kind == IM_CONTAINER_MAP ? MAP_VALUE : CONTAINER_ELEMENT).bytes;
    }
    return read_tensor_type(arena, message, tensor, err) && im_tensor_check_size(tensor, err);
}
