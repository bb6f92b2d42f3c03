/* Reads the layers of a Core ML neural network. Their weights become inputs. */
#include <string.h>

#include "graph/coreml/coreml.h"

enum { NETWORK_LAYERS = 1 };
enum { LAYER_NAME = 1, LAYER_INPUT = 2, LAYER_OUTPUT = 3, LAYER_FIRST_TYPE = 100 };
enum { WEIGHTS_FLOAT32 = 1, WEIGHTS_FLOAT16 = 2, WEIGHTS_RAW = 30, WEIGHTS_INT8 = 31 };
enum { WEIGHTS_QUANTIZATION = 40, QUANTIZATION_BITS = 1 };
enum { BORDERS_EDGES = 10, EDGE_START = 1, EDGE_END = 2 };

struct open_layer {
    struct im_coreml_scope *scope;
    struct im_layer *layer;
    GPtrArray *inputs, *outputs;
    GPtrArray *inner_blobs; /* what its networks write */
    struct im_error *err;
};

static enum im_dtype quantized_type(uint64_t bits) {
    static const enum im_dtype types[] = {
        [1] = IM_DTYPE_UINT1, [2] = IM_DTYPE_UINT2, [3] = IM_DTYPE_UINT3,
        [4] = IM_DTYPE_UINT4, [6] = IM_DTYPE_UINT6, [8] = IM_DTYPE_UINT8};

    return bits < G_N_ELEMENTS(types) ? types[bits] : IM_DTYPE_UNKNOWN;
}

static void add_weights(const struct open_layer *open, const char *role,
                        struct im_pb_bytes message) {
    struct im_pb_bytes quantization = im_pb_find(message, WEIGHTS_QUANTIZATION).bytes;
    uint64_t raw_bits = im_pb_find(quantization, QUANTIZATION_BITS).value;
    const struct {
        uint32_t number;
        enum im_dtype type;
        uint64_t bits;
    } encodings[] = {
        {.number = WEIGHTS_FLOAT32, .type = IM_DTYPE_FLOAT32, .bits = 32},
        {.number = WEIGHTS_FLOAT16, .type = IM_DTYPE_FLOAT16, .bits = 16},
        {.number = WEIGHTS_INT8, .type = IM_DTYPE_INT8, .bits = 8},
        {.number = WEIGHTS_RAW, .type = quantized_type(raw_bits), .bits = raw_bits},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(encodings); i++) {
        struct im_pb_bytes bytes = im_pb_find(message, encodings[i].number).bytes;

        if (bytes.size == 0)
            continue;

        struct im_tensor *tensor = im_builder_new_tensor(open->scope->builder, NULL);
        tensor->name = im_arena_printf(open->scope->arena, "%.200s/%s", open->layer->name, role);
        tensor->type = encodings[i].type;
        tensor->stored = true;
        if (encodings[i].bits > 0)
            tensor->shape = (struct im_shape){
                .rank = 1, .dims = {(int64_t)(bytes.size * 8 / encodings[i].bits)}};
        if (tensor->type == IM_DTYPE_FLOAT32)
            im_tensor_load_values(tensor, open->scope->arena, bytes.data, bytes.size);
        g_ptr_array_add(open->inputs, tensor);
        return;
    }
}

static void add_borders(const struct open_layer *open, const char *name,
                        struct im_pb_bytes message) {
    struct im_pb_reader reader = im_pb_open(message);
    int64_t sizes[4] = {0};
    size_t count = 0;

    for (struct im_pb_field field; count < G_N_ELEMENTS(sizes) && im_pb_next(&reader, &field);) {
        if (field.number == BORDERS_EDGES) {
            sizes[count++] = (int64_t)im_pb_find(field.bytes, EDGE_START).value;
            sizes[count++] = (int64_t)im_pb_find(field.bytes, EDGE_END).value;
        }
    }
    im_builder_add_integers(open->scope->builder, open->layer, name, sizes, G_N_ELEMENTS(sizes));
}

/* A repeated number may come packed or one by one. */
static bool add_list(const struct open_layer *open, const struct im_coreml_field *known,
                     struct im_pb_bytes message) {
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(int64_t));
    struct im_pb_reader reader = im_pb_open(message);
    bool whole = known->type == IM_COREML_INTEGERS;

    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == known->number &&
            !(whole ? im_pb_append_integers : im_pb_append_floats)(&field, values, open->err))
            return false;
    }
    if (values->len > 0 && whole)
        im_builder_add_integers(open->scope->builder, open->layer, known->name,
                                (void *)values->data, values->len);
    else if (values->len > 0)
        im_builder_add_reals(open->scope->builder, open->layer, known->name, (void *)values->data,
                             values->len);
    return true;
}

static void add_enum(const struct open_layer *open, const struct im_coreml_field *known,
                     uint64_t value) {
    g_auto(GStrv) words = g_strsplit(known->words, " ", -1);

    if (value < g_strv_length(words))
        im_builder_add_text(open->scope->builder, open->layer, known->name, words[value]);
    else
        im_builder_add_integer(open->scope->builder, open->layer, known->name, (int64_t)value);
}

/* The blobs that a branch or loop writes live on after it, as that layer's outputs. */
static bool add_network(const struct open_layer *open, const char *name,
                        struct im_pb_bytes network) {
    g_autoptr(im_coreml_scope) inner =
        im_coreml_scope_nest(open->scope, open->layer, name, open->err);

    if (!inner || !im_coreml_read_network(inner, network, open->err) ||
        !im_builder_finish(inner->builder, open->err))
        return false;

    const struct im_graph *graph = im_builder_graph(inner->builder);
    for (size_t i = 0; i < graph->tensor_count; i++) {
        if (!graph->tensors[i]->stored)
            g_ptr_array_add(open->inner_blobs, graph->tensors[i]);
    }
    return true;
}

static bool add_fields(const struct open_layer *open, const struct im_coreml_field *table,
                       struct im_pb_bytes message);

static bool add_message(const struct open_layer *open, const struct im_coreml_field *known,
                        struct im_pb_bytes bytes) {
    switch (known->type) {
    case IM_COREML_TEXT:
        im_builder_add_text(open->scope->builder, open->layer, known->name,
                            im_pb_text(open->scope->arena, bytes));
        return true;
    case IM_COREML_BORDERS:
        add_borders(open, known->name, bytes);
        return true;
    case IM_COREML_WEIGHTS:
        add_weights(open, known->name, bytes);
        return true;
    case IM_COREML_NETWORK:
        return add_network(open, known->name, bytes);
    case IM_COREML_CHOICE:
        im_builder_add_text(open->scope->builder, open->layer, known->words, known->name);
        return add_fields(open, known->fields, bytes);
    default:
        return add_fields(open, known->fields, bytes);
    }
}

/* A number that the file leaves out is 0. */
static bool add_field(const struct open_layer *open, const struct im_coreml_field *known,
                      struct im_pb_bytes message) {
    struct im_pb_field last = im_pb_find(message, known->number);
    struct im_pb_reader reader = im_pb_open(message);
    struct im_builder *builder = open->scope->builder;

    switch (known->type) {
    case IM_COREML_INTEGER:
        im_builder_add_integer(builder, open->layer, known->name, (int64_t)last.value);
        return true;
    case IM_COREML_BOOL:
        im_builder_add_bool(builder, open->layer, known->name, last.value != 0);
        return true;
    case IM_COREML_FLOAT:
        im_builder_add_real(builder, open->layer, known->name, last.value ? im_pb_real(&last) : 0);
        return true;
    case IM_COREML_ENUM:
        add_enum(open, known, last.value);
        return true;
    case IM_COREML_INTEGERS:
    case IM_COREML_FLOATS:
        return add_list(open, known, message);
    default:
        for (struct im_pb_field field; im_pb_next(&reader, &field);) {
            if (field.number == known->number && !add_message(open, known, field.bytes))
                return false;
        }
        return im_pb_finish(&reader, open->err);
    }
}

static bool add_fields(const struct open_layer *open, const struct im_coreml_field *table,
                       struct im_pb_bytes message) {
    for (; table && table->number != 0; table++) {
        if (!add_field(open, table, message))
            return false;
    }
    return true;
}

static void add_outputs(const struct open_layer *open, struct im_pb_bytes message) {
    g_autoptr(GHashTable) written = g_hash_table_new(g_str_hash, g_str_equal);
    struct im_pb_reader reader = im_pb_open(message);

    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == LAYER_OUTPUT)
            g_ptr_array_add(open->outputs, im_coreml_define(open->scope, field.bytes));
    }
    for (guint i = 0; i < open->inner_blobs->len; i++) {
        const char *name = ((const struct im_tensor *)open->inner_blobs->pdata[i])->name;
        struct im_pb_bytes bytes = {(const uint8_t *)name, strlen(name)};

        if (g_hash_table_add(written, (char *)name))
            g_ptr_array_add(open->outputs, im_coreml_define(open->scope, bytes));
    }
    /* As the format defines them; a device may compute with less. */
    for (guint i = 0; i < open->outputs->len; i++)
        ((struct im_tensor *)open->outputs->pdata[i])->type = IM_DTYPE_FLOAT32;
}

static bool read_layer(struct im_coreml_scope *scope, struct im_pb_bytes message,
                       struct im_error *err) {
    g_autoptr(GPtrArray) inputs = g_ptr_array_new();
    g_autoptr(GPtrArray) outputs = g_ptr_array_new();
    g_autoptr(GPtrArray) inner_blobs = g_ptr_array_new();
    const char *name = im_pb_text(scope->arena, im_pb_find(message, LAYER_NAME).bytes);
    struct im_pb_reader reader = im_pb_open(message);
    struct im_pb_field content = {0};

    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == LAYER_INPUT)
            g_ptr_array_add(inputs, im_coreml_use(scope, field.bytes));
        else if (field.number >= LAYER_FIRST_TYPE)
            content = field;
    }
    if (!im_pb_finish(&reader, err))
        return false;
    if (content.number == 0)
        return im_fail(err, IM_ERR_FILE, "layer '%s' has no type", name);

    const struct im_coreml_field *type = im_coreml_field(im_coreml_layer_types, content.number);
    const char *op = type ? type->name : im_arena_printf(scope->arena, "layer%u", content.number);
    struct im_layer *layer = im_builder_add_layer(scope->builder, name, op, 0, 0, err);
    struct open_layer open = {scope, layer, inputs, outputs, inner_blobs, err};

    if (!layer || !add_fields(&open, type ? type->fields : NULL, content.bytes))
        return false;
    layer->reader_data = scope->kind;
    add_outputs(&open, message);
    layer->inputs = im_coreml_keep(scope, inputs, &layer->input_count);
    layer->outputs = im_coreml_keep(scope, outputs, &layer->output_count);
    return true;
}

bool im_coreml_read_network(struct im_coreml_scope *scope, struct im_pb_bytes network,
                            struct im_error *err) {
    struct im_pb_reader reader = im_pb_open(network);

    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == NETWORK_LAYERS && !read_layer(scope, field.bytes, err))
            return false;
    }
    return im_pb_finish(&reader, err);
}
