/* The header of one GGUF file. Nothing past it is read. */
#include <string.h>

#include "graph/bytes.h"
#include "graph/gguf/gguf.h"

enum value_type {
    UINT8,
    INT8,
    UINT16,
    INT16,
    UINT32,
    INT32,
    FLOAT32,
    BOOL,
    STRING,
    ARRAY,
    UINT64,
    INT64,
    FLOAT64,
    VALUE_TYPES
};

static const struct {
    size_t bytes; /* 0 if they vary */
    bool whole, is_signed;
} value_types[VALUE_TYPES] = {
    [UINT8] = {.bytes = 1, .whole = true},
    [INT8] = {.bytes = 1, .whole = true, .is_signed = true},
    [UINT16] = {.bytes = 2, .whole = true},
    [INT16] = {.bytes = 2, .whole = true, .is_signed = true},
    [UINT32] = {.bytes = 4, .whole = true},
    [INT32] = {.bytes = 4, .whole = true, .is_signed = true},
    [UINT64] = {.bytes = 8, .whole = true},
    [INT64] = {.bytes = 8, .whole = true, .is_signed = true},
    [BOOL] = {.bytes = 1, .whole = true},
    [FLOAT32] = {.bytes = 4},
    [FLOAT64] = {.bytes = 8},
};

enum { OLDEST_VERSION = 2, NEWEST_VERSION = 3, MAX_RANK = 4, DEFAULT_ALIGNMENT = 32 };

struct value {
    uint64_t type; /* of its items, if it is an array */
    bool is_array;
    uint64_t count;
    const uint8_t *items;
};

/* Once it has run past the end, it gives zeros. */
struct cursor {
    struct im_bytes bytes;
    size_t at;
    bool cut;
};

static const uint8_t *take(struct cursor *cursor, uint64_t count, size_t item_bytes) {
    cursor->cut |= count > (cursor->bytes.size - cursor->at) / item_bytes;
    if (cursor->cut)
        return NULL;
    cursor->at += count * item_bytes;
    return cursor->bytes.data + cursor->at - count * item_bytes;
}

static uint64_t take_number(struct cursor *cursor, size_t width_bytes) {
    const uint8_t *bytes = take(cursor, 1, width_bytes);

    return bytes ? im_read_le(bytes, width_bytes) : 0;
}

static bool check_whole(const struct cursor *cursor, struct im_error *err) {
    return !cursor->cut || im_fail(err, IM_ERR_FILE,
                                   "the file is cut short or damaged: its header does not end "
                                   "within its %zu bytes\nDownload or convert it again.",
                                   cursor->bytes.size);
}

static char *take_name(struct cursor *cursor, struct im_error *err) {
    uint64_t length = take_number(cursor, sizeof(uint64_t));
    const uint8_t *text = take(cursor, length, 1);

    if (!check_whole(cursor, err))
        return NULL;
    if (length <= IM_GGUF_MAX_NAME_BYTES)
        return g_strndup((const char *)text, length);
    im_error_set(err, IM_ERR_FILE, "a name is longer than the limit of %d bytes",
                 IM_GGUF_MAX_NAME_BYTES);
    return NULL;
}

static bool skip_items(struct cursor *cursor, uint64_t type, uint64_t count, int depth,
                       struct im_error *err) {
    if (type >= VALUE_TYPES)
        return im_fail(err, IM_ERR_FILE, "its type %ju is unknown", (uintmax_t)type);
    if (depth > IM_GGUF_MAX_NESTING)
        return im_fail(err, IM_ERR_FILE, "its arrays are nested deeper than the limit of %d",
                       IM_GGUF_MAX_NESTING);
    if (value_types[type].bytes)
        take(cursor, count, value_types[type].bytes);
    for (uint64_t i = 0; !value_types[type].bytes && !cursor->cut && i < count; i++) {
        uint64_t inner = type == ARRAY ? take_number(cursor, sizeof(uint32_t)) : UINT8;

        if (!skip_items(cursor, inner, take_number(cursor, sizeof(uint64_t)),
                        depth + (type == ARRAY), err))
            return false;
    }
    return true;
}

static bool read_value(struct im_gguf *file, struct cursor *cursor, struct im_error *err) {
    g_autofree char *key = take_name(cursor, err);
    struct value value = {.type = take_number(cursor, sizeof(uint32_t)), .count = 1};

    if (!key)
        return false;
    if (value.type == ARRAY) {
        value.is_array = true;
        value.type = take_number(cursor, sizeof(uint32_t));
        value.count = take_number(cursor, sizeof(uint64_t));
    }
    value.items = cursor->bytes.data + cursor->at;
    if (!skip_items(cursor, value.type, value.count, 1, err))
        return im_context(err, "the key '%.200s' is damaged", key);
    if (g_hash_table_contains(file->values, key))
        return im_fail(err, IM_ERR_FILE, "it has the key '%.200s' twice", key);
    g_hash_table_insert(file->values, g_steal_pointer(&key), g_memdup2(&value, sizeof value));
    return check_whole(cursor, err);
}

/* ggml lists the innermost dimension first. */
static bool read_shape(struct im_tensor *tensor, struct cursor *cursor, struct im_error *err) {
    uint64_t rank = take_number(cursor, sizeof(uint32_t));

    if (rank > MAX_RANK)
        return im_fail(err, IM_ERR_FILE, "tensor '%.200s' has %ju dimensions; GGUF allows %d",
                       tensor->name, (uintmax_t)rank, MAX_RANK);
    tensor->shape = (struct im_shape){.rank = MAX((int)rank, 1), .dims = {1}};
    for (uint64_t axis = rank; axis-- > 0;) {
        uint64_t dim = take_number(cursor, sizeof(uint64_t));

        tensor->shape.dims[axis] = (int64_t)MIN(dim, INT64_MAX);
    }
    return im_tensor_check_size(tensor, err);
}

/* Raises `*end` to where the tensor's data end, counted from the start of all data. */
static bool read_tensor(struct im_gguf *file, struct cursor *cursor, struct im_builder *builder,
                        uint64_t *end, struct im_error *err) {
    g_autofree char *name = take_name(cursor, err);

    if (!name)
        return false;
    if (im_builder_find(builder, name))
        return im_fail(err, IM_ERR_FILE, "it has the tensor '%.200s' twice", name);
    struct im_tensor *tensor = im_builder_define(builder, name);

    if (!read_shape(tensor, cursor, err))
        return false;
    im_gguf_set_type(tensor, (uint32_t)take_number(cursor, sizeof(uint32_t)));
    uint64_t offset = take_number(cursor, sizeof(uint64_t));
    int64_t row = tensor->shape.dims[tensor->shape.rank - 1];
    int64_t bytes = im_tensor_bytes(tensor, im_shape_elements(&tensor->shape));

    if (!check_whole(cursor, err))
        return false;
    if (tensor->block_type && row % tensor->block_type->elements != 0)
        return im_fail(err, IM_ERR_FILE,
                       "tensor '%.200s' has rows of %jd, which are no whole blocks of %s", name,
                       (intmax_t)row, tensor->block_type->name);
    tensor->stored = true;
    g_ptr_array_add(file->tensors, tensor);
    *end = MAX(*end, MIN(offset, INT64_MAX / 2) + (uint64_t)MAX(bytes, 0));
    return true;
}

static bool check_version(uint64_t version, struct im_error *err) {
    if (version >= OLDEST_VERSION && version <= NEWEST_VERSION)
        return true;
    if (GUINT32_SWAP_LE_BE((uint32_t)version) == NEWEST_VERSION)
        return im_fail(err, IM_ERR_FILE,
                       "it is a big-endian GGUF file\nUse the little-endian one of this model.");
    return im_fail(err, IM_ERR_FILE,
                   "it is of GGUF version %ju; versions %d and %d can be read\n%s",
                   (uintmax_t)version, OLDEST_VERSION, NEWEST_VERSION,
                   version < OLDEST_VERSION ? "Convert the model again." : "Update infermeter.");
}

static bool check_data(const struct im_gguf *file, const struct cursor *cursor, uint64_t data_bytes,
                       struct im_error *err) {
    int64_t stated = im_gguf_count(file, "general.alignment", 0);
    uint64_t alignment = stated == IM_UNKNOWN ? DEFAULT_ALIGNMENT : (uint64_t)stated;

    if (alignment == 0 || alignment > UINT32_MAX || (alignment & (alignment - 1)))
        return im_fail(err, IM_ERR_FILE, "its alignment, %jd, is no power of two",
                       (intmax_t)stated);
    uint64_t size = (cursor->at + alignment - 1) / alignment * alignment + data_bytes;

    return data_bytes == 0 || size <= cursor->bytes.size ||
           im_fail(err, IM_ERR_FILE,
                   "the file is cut short: it has %zu bytes, and its tensors need %ju\n"
                   "Download or convert it again.",
                   cursor->bytes.size, (uintmax_t)size);
}

bool im_gguf_read(struct im_gguf *file, struct im_bytes bytes, struct im_builder *builder,
                  struct im_error *err) {
    struct cursor cursor = {.bytes = bytes};
    const uint8_t *magic = take(&cursor, strlen("GGUF"), 1);
    uint64_t version = take_number(&cursor, sizeof(uint32_t));
    uint64_t tensors = take_number(&cursor, sizeof(uint64_t));
    uint64_t keys = take_number(&cursor, sizeof(uint64_t)), data_bytes = 0;

    file->values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    file->tensors = g_ptr_array_new();
    if (magic && memcmp(magic, "GGUF", strlen("GGUF")) != 0)
        return im_fail(err, IM_ERR_FILE, "it is no GGUF file");
    if (!check_whole(&cursor, err) || !check_version(version, err))
        return false;
    if (keys > IM_GGUF_MAX_KEYS || tensors > IM_GGUF_MAX_TENSORS)
        return im_fail(err, IM_ERR_FILE,
                       "it claims %ju keys and %ju tensors; the limits are %d and %d",
                       (uintmax_t)keys, (uintmax_t)tensors, IM_GGUF_MAX_KEYS, IM_GGUF_MAX_TENSORS);
    for (uint64_t i = 0; i < keys; i++) {
        if (!read_value(file, &cursor, err))
            return false;
    }
    for (uint64_t i = 0; i < tensors; i++) {
        if (!read_tensor(file, &cursor, builder, &data_bytes, err))
            return false;
    }
    return check_data(file, &cursor, data_bytes, err);
}

void im_gguf_clear(struct im_gguf *file) {
    g_clear_pointer(&file->values, g_hash_table_unref);
    g_clear_pointer(&file->tensors, g_ptr_array_unref);
}

int64_t im_gguf_count(const struct im_gguf *file, const char *key, int64_t index) {
    const struct value *value = g_hash_table_lookup(file->values, key);
    uint64_t item = value && value->is_array ? (uint64_t)index : 0;

    if (!value || !value_types[value->type].whole || item >= value->count)
        return IM_UNKNOWN;
    size_t width_bytes = value_types[value->type].bytes;
    const uint8_t *bytes = value->items + item * width_bytes;
    uint64_t number = im_read_le(bytes, width_bytes);
    bool negative = value_types[value->type].is_signed && bytes[width_bytes - 1] > INT8_MAX;

    return negative || number > INT64_MAX ? IM_UNKNOWN : (int64_t)number;
}

int64_t im_gguf_length(const struct im_gguf *file, const char *key) {
    const struct value *value = g_hash_table_lookup(file->values, key);

    return value && value->is_array ? (int64_t)value->count : IM_UNKNOWN;
}

const char *im_gguf_text(const struct im_gguf *file, const char *key, struct im_arena *arena) {
    const struct value *value = g_hash_table_lookup(file->values, key);

    if (!value || value->is_array || value->type != STRING)
        return NULL;
    uint64_t length = im_read_le(value->items, sizeof length);

    return im_arena_strndup(arena, (const char *)value->items + sizeof length,
                            MIN(length, IM_GGUF_MAX_NAME_BYTES));
}
