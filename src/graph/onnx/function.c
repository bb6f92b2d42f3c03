/* FunctionProto: a model's own operators. */
#include "graph/onnx/parser.h"

enum {
    FUNCTION_NAME = 1,
    FUNCTION_INPUT = 4,
    FUNCTION_OUTPUT = 5,
    FUNCTION_NODE = 7,
    FUNCTION_OPSET = 9,
    FUNCTION_DOMAIN = 10,
    FUNCTION_DEFAULT = 11,
    FUNCTION_OVERLOAD = 13,
};
enum { ATTRIBUTE_REFERENCE = 21 };

/* Each call reads its function anew, so a small file could otherwise ask for endless work. */
enum { MAX_EXPANDED_BYTES = 64 << 20, MAX_EXPANDED_FILES = 8 };

static bool count_expansion(struct im_onnx_parser *parser, size_t size, struct im_error *err) {
    parser->expanded_bytes += size;
    return parser->expanded_bytes <= MAX_EXPANDED_BYTES + MAX_EXPANDED_FILES * parser->file.size ||
           im_fail(err, IM_ERR_FILE,
                   "its functions expand to more than the limit of %d MiB plus %d times the file",
                   MAX_EXPANDED_BYTES >> 20, MAX_EXPANDED_FILES);
}

static const char *function_key(const struct im_onnx_scope *scope, const char *op,
                                struct im_pb_bytes overload) {
    return overload.size ? im_arena_printf(scope->parser->scratch, "%s::%s", op,
                                           im_onnx_text(scope, overload))
                         : op;
}

struct function {
    struct im_pb_bytes message;
    int64_t least_layers; /* in a call, with those of its own calls; 0 until counted */
};

void im_onnx_index_function(const struct im_onnx_scope *scope, struct im_pb_bytes message) {
    const char *op = im_onnx_operator_name(scope, im_pb_find(message, FUNCTION_DOMAIN).bytes,
                                           im_pb_find(message, FUNCTION_NAME).bytes);
    struct function function = {.message = message};

    g_hash_table_insert(
        scope->parser->functions,
        (char *)function_key(scope, op, im_pb_find(message, FUNCTION_OVERLOAD).bytes),
        im_arena_copy(scope->parser->scratch, &function, sizeof function));
}

static struct function *find_function(const struct im_onnx_scope *scope, struct im_pb_bytes node) {
    if (g_hash_table_size(scope->parser->functions) == 0)
        return NULL;
    const char *op = im_onnx_operator_name(scope, im_pb_find(node, NODE_DOMAIN).bytes,
                                           im_pb_find(node, NODE_OP).bytes);

    return g_hash_table_lookup(scope->parser->functions,
                               function_key(scope, op, im_pb_find(node, NODE_OVERLOAD).bytes));
}

/* Lets a few functions that stand for billions of layers be refused before any is built. */
static int64_t count_layers(const struct im_onnx_scope *scope, struct function *function,
                            int depth) {
    if (!function || depth > IM_MAX_NESTING)
        return 1;
    if (function->least_layers)
        return function->least_layers;
    struct im_pb_reader reader = im_pb_open(function->message);
    int64_t count = function->least_layers = 1;

    for (struct im_pb_field field; count <= IM_MAX_LAYERS && im_pb_next(&reader, &field);) {
        if (field.number == FUNCTION_NODE)
            count += count_layers(scope, find_function(scope, field.bytes), depth + 1);
    }
    return function->least_layers = count;
}

static struct im_pb_bytes find_attribute(struct im_onnx_parser *parser, struct im_pb_bytes message,
                                         uint32_t number, const char *name) {
    struct im_pb_reader reader = im_pb_open(message);

    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        parser->expanded_bytes += 1 + (field.number == number ? field.bytes.size : 0);
        if (field.number == number &&
            im_pb_equals(im_pb_find(field.bytes, ATTRIBUTE_NAME).bytes, name))
            return field.bytes;
    }
    return (struct im_pb_bytes){0};
}

static struct im_pb_bytes follow(const struct im_onnx_scope *scope, const struct im_onnx_call *call,
                                 struct im_pb_bytes attribute) {
    struct im_pb_bytes reference = im_pb_find(attribute, ATTRIBUTE_REFERENCE).bytes;

    if (!call || reference.size == 0)
        return attribute;
    const char *name = im_onnx_text(scope, reference);
    struct im_pb_bytes given = follow(
        scope, call->caller, find_attribute(scope->parser, call->node, NODE_ATTRIBUTE, name));

    return given.size ? given
                      : find_attribute(scope->parser, call->function, FUNCTION_DEFAULT, name);
}

bool im_onnx_follow_reference(const struct im_onnx_scope *scope, struct im_pb_bytes *attribute,
                              struct im_error *err) {
    if (!scope->call)
        return true;
    *attribute = follow(scope, scope->call, *attribute);
    return count_expansion(scope->parser, 0, err);
}

static bool read_function_body(const struct im_onnx_scope *scope, const struct im_layer *caller,
                               struct im_error *err) {
    struct im_pb_reader reader = im_pb_open(scope->call->function);
    struct im_pb_field field;

    for (size_t input = 0; im_pb_next(&reader, &field);) {
        if (field.number == FUNCTION_NODE)
            im_onnx_define_outputs(scope, field.bytes);
        if (field.number != FUNCTION_INPUT)
            continue;
        struct im_tensor *tensor =
            im_builder_define(scope->builder, im_onnx_text(scope, field.bytes));

        im_builder_add_input(scope->builder, tensor);
        if (!im_layer_input(caller, input++))
            g_hash_table_add(scope->call->absent_inputs, tensor);
    }
    for (reader = im_pb_open(scope->call->function); im_pb_next(&reader, &field);) {
        if (field.number == FUNCTION_NODE && !im_onnx_read_node(scope, field.bytes, err))
            return false;
        if (field.number == FUNCTION_OUTPUT)
            im_builder_add_output(scope->builder,
                                  im_builder_use(scope->builder, im_onnx_text(scope, field.bytes)));
    }
    return im_pb_finish(&reader, err) && im_builder_finish(scope->builder, err);
}

/* Each call gets its own copy of the body, as shapes and attributes differ from call to call. */
static bool read_function_call(const struct im_onnx_scope *scope, struct im_layer *layer,
                               struct im_pb_bytes node, struct im_pb_bytes function,
                               struct im_error *err) {
    static const struct im_onnx_node calling_node = {.calls_function = true};
    g_autoptr(im_builder) builder = im_builder_nest_closed(scope->builder, err);
    g_autoptr(GHashTable) absent_inputs = g_hash_table_new(NULL, NULL);
    struct im_onnx_call call = {node, function, scope->call, absent_inputs};
    struct im_onnx_scope inner = {scope->parser, builder,
                                  im_onnx_read_opset(scope->parser->arena, function, FUNCTION_OPSET,
                                                     scope->plain_node->opset),
                                  &call};

    if (!builder || !count_expansion(scope->parser, function.size, err) ||
        !read_function_body(&inner, layer, err))
        return false;
    im_builder_graph(builder)->name = layer->op;
    im_builder_add_attribute(scope->builder, layer, "body", IM_ATTRIBUTE_GRAPH)->graph =
        im_builder_graph(builder);
    layer->reader_data = &calling_node;
    return true;
}

bool im_onnx_expand_call(const struct im_onnx_scope *scope, struct im_layer *layer,
                         struct im_pb_bytes node, struct im_error *err) {
    struct function *function = find_function(scope, node);

    if (count_layers(scope, function, 0) > IM_MAX_LAYERS)
        return im_fail(err, IM_ERR_FILE,
                       "function '%s' expands to more than the limit of %d layers", layer->op,
                       IM_MAX_LAYERS);
    return !function || read_function_call(scope, layer, node, function->message, err);
}
