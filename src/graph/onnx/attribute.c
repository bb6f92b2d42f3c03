/* AttributeProto. */
#include "graph/onnx/parser.h"

enum {
    ATTRIBUTE_FLOAT = 2,
    ATTRIBUTE_INT = 3,
    ATTRIBUTE_STRING = 4,
    ATTRIBUTE_TENSOR = 5,
    ATTRIBUTE_GRAPH = 6,
    ATTRIBUTE_FLOATS = 7,
    ATTRIBUTE_INTS = 8,
    ATTRIBUTE_STRINGS = 9,
    ATTRIBUTE_TYPE = 20,
    ATTRIBUTE_SPARSE_TENSOR = 22,
};
enum { TYPE_CODE_FLOAT = 1, TYPE_CODE_STRINGS = 8, TYPE_CODE_SPARSE_TENSOR = 11 };

static bool read_graph_attribute(const struct im_onnx_scope *scope, struct im_layer *layer,
                                 const char *name, struct im_pb_bytes message,
                                 struct im_error *err) {
    g_autoptr(im_builder) builder = im_builder_nest(scope->builder, err);
    struct im_onnx_scope inner = {scope->parser, builder, scope->plain_node, scope->call};

    if (!builder || !im_onnx_read_graph(&inner, message, err))
        return false;
    im_builder_add_attribute(scope->builder, layer, name, IM_ATTRIBUTE_GRAPH)->graph =
        im_builder_graph(builder);
    return true;
}

static bool read_tensor_attribute(const struct im_onnx_scope *scope, struct im_layer *layer,
                                  const char *name, const struct im_pb_field *field,
                                  struct im_error *err) {
    struct im_tensor *tensor = im_arena_alloc(scope->parser->arena, sizeof *tensor);
    const struct im_tensor *output = im_layer_output(layer, 0);

    tensor->name = output ? output->name : layer->name;
    tensor->constant = true;
    /* A function's constant is one weight, however often the function is called. */
    if (scope->call && field->bytes.data)
        tensor->storage_key = (uint64_t)(field->bytes.data - scope->parser->file.data);
    im_builder_add_attribute(scope->builder, layer, name, IM_ATTRIBUTE_TENSOR)->tensor = tensor;
    return field->number == ATTRIBUTE_TENSOR
               ? im_onnx_read_tensor(scope, field->bytes, tensor, err)
               : im_onnx_read_sparse_tensor(scope, field->bytes, tensor, err);
}

static void read_texts_attribute(const struct im_onnx_scope *scope, struct im_layer *layer,
                                 const char *name, struct im_pb_bytes message) {
    struct im_arena *arena = scope->parser->arena;
    const char **texts =
        im_arena_array(arena, im_pb_count(message, ATTRIBUTE_STRINGS), sizeof *texts);
    struct im_attribute *attribute =
        im_builder_add_attribute(scope->builder, layer, name, IM_ATTRIBUTE_TEXT);
    struct im_pb_reader reader = im_pb_open(message);

    attribute->is_list = true;
    attribute->texts = texts;
    attribute->count = 0;
    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == ATTRIBUTE_STRINGS)
            texts[attribute->count++] = im_pb_text(arena, field.bytes);
    }
}

/* Gathers lists in the parser, and finds the field with the value. A writer may leave that out
 * when it is zero or empty, and old ones leave out the type instead. */
static bool scan_attribute(struct im_onnx_parser *parser, struct im_pb_bytes message,
                           struct im_pb_field *value, struct im_error *err) {
    struct im_pb_reader reader = im_pb_open(message);
    uint64_t type = im_pb_find(message, ATTRIBUTE_TYPE).value;
    uint32_t wanted = type >= TYPE_CODE_FLOAT && type <= TYPE_CODE_STRINGS
                          ? (uint32_t)type - TYPE_CODE_FLOAT + ATTRIBUTE_FLOAT
                      : type == TYPE_CODE_SPARSE_TENSOR ? ATTRIBUTE_SPARSE_TENSOR
                                                        : 0;

    *value = (struct im_pb_field){.number = wanted};
    g_array_set_size(parser->integers, 0);
    g_array_set_size(parser->reals, 0);
    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == ATTRIBUTE_INTS && !im_pb_append_integers(&field, parser->integers, err))
            return false;
        if (field.number == ATTRIBUTE_FLOATS && !im_pb_append_floats(&field, parser->reals, err))
            return false;
        if (field.number == wanted ||
            (!type && field.number >= ATTRIBUTE_FLOAT && field.number <= ATTRIBUTE_STRINGS))
            *value = field;
    }
    return im_pb_finish(&reader, err);
}

bool im_onnx_read_attribute(const struct im_onnx_scope *scope, struct im_layer *layer,
                            struct im_pb_bytes message, struct im_error *err) {
    struct im_onnx_parser *parser = scope->parser;
    struct im_builder *builder = scope->builder;
    const char *name = im_onnx_text(scope, im_pb_find(message, ATTRIBUTE_NAME).bytes);
    struct im_pb_field value;

    if (!im_onnx_follow_reference(scope, &message, err) ||
        !scan_attribute(parser, message, &value, err))
        return false;
    switch (value.number) {
    case ATTRIBUTE_FLOAT:
        im_builder_add_real(builder, layer, name, im_pb_real(&value));
        return true;
    case ATTRIBUTE_INT:
        im_builder_add_integer(builder, layer, name, (int64_t)value.value);
        return true;
    case ATTRIBUTE_STRING:
        im_builder_add_text(builder, layer, name, im_onnx_text(scope, value.bytes));
        return true;
    case ATTRIBUTE_FLOATS:
        im_builder_add_reals(builder, layer, name, (void *)parser->reals->data, parser->reals->len);
        return true;
    case ATTRIBUTE_INTS:
        im_builder_add_integers(builder, layer, name, (void *)parser->integers->data,
                                parser->integers->len);
        return true;
    case ATTRIBUTE_STRINGS:
        read_texts_attribute(scope, layer, name, message);
        return true;
    case ATTRIBUTE_TENSOR:
    case ATTRIBUTE_SPARSE_TENSOR:
        return read_tensor_attribute(scope, layer, name, &value, err);
    case ATTRIBUTE_GRAPH:
        return read_graph_attribute(scope, layer, name, value.bytes, err);
    default:
        return true;
    }
}
