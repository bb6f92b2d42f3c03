/* ModelProto, GraphProto, FunctionProto, NodeProto and AttributeProto. */
#include <string.h>
#include <sys/mman.h>

#include "graph/onnx/onnx.h"
#include "graph/reader.h"

enum { MODEL_IR_VERSION = 1, MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_FUNCTION = 25 };
enum { OPSET_DOMAIN = 1, OPSET_VERSION = 2 };
enum {
    GRAPH_NODE = 1,
    GRAPH_NAME = 2,
    GRAPH_INITIALIZER = 5,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12,
    GRAPH_VALUE_INFO = 13,
    GRAPH_SPARSE_INITIALIZER = 15,
};
enum { VALUE_NAME = 1, VALUE_TYPE = 2 };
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
enum {
    NODE_INPUT = 1,
    NODE_OUTPUT = 2,
    NODE_NAME = 3,
    NODE_OP = 4,
    NODE_ATTRIBUTE = 5,
    NODE_DOMAIN = 7,
    NODE_OVERLOAD = 8,
    NODE_FIELD_END,
};
enum {
    ATTRIBUTE_NAME = 1,
    ATTRIBUTE_FLOAT = 2,
    ATTRIBUTE_INT = 3,
    ATTRIBUTE_STRING = 4,
    ATTRIBUTE_TENSOR = 5,
    ATTRIBUTE_GRAPH = 6,
    ATTRIBUTE_FLOATS = 7,
    ATTRIBUTE_INTS = 8,
    ATTRIBUTE_STRINGS = 9,
    ATTRIBUTE_TYPE = 20,
    ATTRIBUTE_REFERENCE = 21,
    ATTRIBUTE_SPARSE_TENSOR = 22,
};
enum { TYPE_CODE_FLOAT = 1, TYPE_CODE_STRINGS = 8, TYPE_CODE_SPARSE_TENSOR = 11 };

enum {
    /* Each call reads its function anew, so a small file could otherwise ask for endless work. */
    MAX_EXPANDED_BYTES = 256 << 20,
    LARGE_FIELD_BYTES = 16 << 10,
    LARGE_FIELDS_PER_RELEASE = 4,
};

struct parser {
    struct im_arena *arena;
    struct im_arena *scratch; /* for text that the builder copies */
    struct im_pb_bytes file;
    bool mapped;
    GHashTable *functions; /* function_key() to struct im_pb_bytes */
    GArray *integers, *reals;
    size_t expanded_bytes, large_field_count;
};

struct call;

struct scope {
    struct parser *parser;
    struct im_builder *builder;
    const struct im_onnx_node *plain_node;
    const struct call *call; /* NULL outside functions */
};

struct call {
    struct im_pb_bytes node, function;
    const struct call *caller;
    GHashTable *absent_inputs; /* tensors of the body that this call leaves out */
};

static bool read_graph(const struct scope *scope, struct im_pb_bytes message, struct im_error *err);

static const char *text(const struct scope *scope, struct im_pb_bytes bytes) {
    return im_pb_text(scope->parser->scratch, bytes);
}

/* Touching a weight's header maps up to megabytes around it, which adds up over a large model. */
static bool next_field(struct parser *parser, struct im_pb_reader *reader,
                       struct im_pb_field *field) {
    if (!im_pb_next(reader, field))
        return false;
    if (parser->mapped && field->bytes.size >= LARGE_FIELD_BYTES &&
        ++parser->large_field_count % LARGE_FIELDS_PER_RELEASE == 0)
        madvise((void *)parser->file.data, parser->file.size, MADV_DONTNEED);
    return true;
}

static bool is_default_domain(struct im_pb_bytes domain) {
    return domain.size == 0 || im_pb_equals(domain, "ai.onnx");
}

static const struct im_onnx_node *read_opset(struct im_arena *arena, struct im_pb_bytes message,
                                             uint32_t number, int64_t fallback) {
    struct im_onnx_node *node = im_arena_alloc(arena, sizeof *node);
    struct im_pb_reader reader = im_pb_open(message);

    node->opset = fallback;
    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == number &&
            is_default_domain(im_pb_find(field.bytes, OPSET_DOMAIN).bytes))
            node->opset = (int64_t)im_pb_find(field.bytes, OPSET_VERSION).value;
    }
    return node;
}

static const char *operator_name(const struct scope *scope, struct im_pb_bytes domain,
                                 struct im_pb_bytes name) {
    return is_default_domain(domain) ? text(scope, name)
                                     : im_arena_printf(scope->parser->scratch, "%s::%s",
                                                       text(scope, domain), text(scope, name));
}

static const char *function_key(const struct scope *scope, const char *op,
                                struct im_pb_bytes overload) {
    return overload.size
               ? im_arena_printf(scope->parser->scratch, "%s::%s", op, text(scope, overload))
               : op;
}

static bool count_expansion(struct parser *parser, size_t size, struct im_error *err) {
    parser->expanded_bytes += size;
    return parser->expanded_bytes <= MAX_EXPANDED_BYTES + 2 * parser->file.size ||
           im_fail(err, IM_ERR_FILE, "its functions expand to more than the limit of %d MiB",
                   MAX_EXPANDED_BYTES >> 20);
}

static struct im_pb_bytes find_attribute(struct im_pb_bytes message, uint32_t number,
                                         const char *name) {
    struct im_pb_reader reader = im_pb_open(message);

    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == number &&
            im_pb_equals(im_pb_find(field.bytes, ATTRIBUTE_NAME).bytes, name))
            return field.bytes;
    }
    return (struct im_pb_bytes){0};
}

/* An attribute in a function may stand for one of the call's. Empty if that is not given. */
static struct im_pb_bytes follow_reference(const struct scope *scope, const struct call *call,
                                           struct im_pb_bytes attribute) {
    struct im_pb_bytes reference = im_pb_find(attribute, ATTRIBUTE_REFERENCE).bytes;

    if (!call || reference.size == 0)
        return attribute;
    const char *name = text(scope, reference);
    struct im_pb_bytes given =
        follow_reference(scope, call->caller, find_attribute(call->node, NODE_ATTRIBUTE, name));

    return given.size ? given : find_attribute(call->function, FUNCTION_DEFAULT, name);
}

static bool read_graph_attribute(const struct scope *scope, struct im_layer *layer,
                                 const char *name, struct im_pb_bytes message,
                                 struct im_error *err) {
    g_autoptr(im_builder) builder = im_builder_nest(scope->builder, err);
    struct scope inner = {scope->parser, builder, scope->plain_node, scope->call};

    if (!builder || !read_graph(&inner, message, err))
        return false;
    im_builder_add_attribute(scope->builder, layer, name, IM_ATTRIBUTE_GRAPH)->graph =
        im_builder_graph(builder);
    return true;
}

static bool read_tensor_attribute(const struct scope *scope, struct im_layer *layer,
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
               ? im_onnx_read_tensor(scope->builder, field->bytes, tensor, err)
               : im_onnx_read_sparse_tensor(scope->builder, field->bytes, tensor, err);
}

static void read_texts_attribute(const struct scope *scope, struct im_layer *layer,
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
static bool scan_attribute(struct parser *parser, struct im_pb_bytes message,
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

static bool read_attribute(const struct scope *scope, struct im_layer *layer,
                           struct im_pb_bytes message, struct im_error *err) {
    struct parser *parser = scope->parser;
    struct im_builder *builder = scope->builder;
    const char *name = text(scope, im_pb_find(message, ATTRIBUTE_NAME).bytes);
    struct im_pb_field value;

    if (scope->call) {
        message = follow_reference(scope, scope->call, message);
        if (!count_expansion(parser, message.size, err))
            return false;
    }
    if (!scan_attribute(parser, message, &value, err))
        return false;
    switch (value.number) {
    case ATTRIBUTE_FLOAT:
        im_builder_add_real(builder, layer, name, im_pb_real(&value));
        return true;
    case ATTRIBUTE_INT:
        im_builder_add_integer(builder, layer, name, (int64_t)value.value);
        return true;
    case ATTRIBUTE_STRING:
        im_builder_add_text(builder, layer, name, text(scope, value.bytes));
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

/* A Constant's value is a weight like any other. */
static void store_constant(struct im_layer *layer) {
    struct im_tensor *output = im_layer_output(layer, 0);
    const struct im_attribute *value = layer->attributes;

    if (!output || !value || value->kind == IM_ATTRIBUTE_GRAPH)
        return;
    output->stored = true;
    if (value->kind == IM_ATTRIBUTE_TENSOR) {
        output->type = value->tensor->type;
        output->shape = value->tensor->shape;
        output->integers = value->tensor->integers;
        output->reals = value->tensor->reals;
        output->storage_key = value->tensor->storage_key;
        return;
    }
    output->shape = (struct im_shape){value->is_list, {(int64_t)value->count}};
    output->type = value->kind == IM_ATTRIBUTE_INTEGER ? IM_DTYPE_INT64
                   : value->kind == IM_ATTRIBUTE_REAL  ? IM_DTYPE_FLOAT32
                                                       : IM_DTYPE_STRING;
    if (value->count <= IM_MAX_VALUES) {
        output->integers = value->kind == IM_ATTRIBUTE_INTEGER ? value->integers : NULL;
        output->reals = value->kind == IM_ATTRIBUTE_REAL ? value->reals : NULL;
    }
}

static struct im_tensor *use_tensor(const struct scope *scope, struct im_pb_bytes name) {
    struct im_tensor *tensor = name.size ? im_builder_use(scope->builder, text(scope, name)) : NULL;

    return scope->call && g_hash_table_contains(scope->call->absent_inputs, tensor) ? NULL : tensor;
}

static bool read_function_call(const struct scope *scope, struct im_layer *layer,
                               struct im_pb_bytes node, struct im_pb_bytes function,
                               struct im_error *err);

static bool read_edges_and_attributes(const struct scope *scope, struct im_layer *layer,
                                      struct im_pb_bytes message, struct im_error *err) {
    struct im_pb_reader reader = im_pb_open(message);
    size_t input = 0, output = 0;

    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == NODE_INPUT)
            layer->inputs[input++] = use_tensor(scope, field.bytes);
        else if (field.number == NODE_OUTPUT)
            layer->outputs[output++] = use_tensor(scope, field.bytes);
        else if (field.number == NODE_ATTRIBUTE && !read_attribute(scope, layer, field.bytes, err))
            return false;
    }
    return true;
}

static bool read_node(const struct scope *scope, struct im_pb_bytes message, struct im_error *err) {
    struct im_pb_reader reader = im_pb_open(message);
    struct im_pb_bytes last[NODE_FIELD_END] = {0};
    size_t counts[NODE_FIELD_END] = {0};

    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number < NODE_FIELD_END) {
            last[field.number] = field.bytes;
            counts[field.number]++;
        }
    }
    if (!im_pb_finish(&reader, err))
        return false;
    const char *name = text(scope, last[NODE_NAME]);
    const char *op = operator_name(scope, last[NODE_DOMAIN], last[NODE_OP]);
    const struct im_pb_bytes *function =
        g_hash_table_lookup(scope->parser->functions, function_key(scope, op, last[NODE_OVERLOAD]));

    if (last[NODE_OP].size == 0)
        return im_fail(err, IM_ERR_FILE, "the file is corrupt: layer '%s' has no operator", name);
    struct im_layer *layer = im_builder_add_layer(scope->builder, name, op, counts[NODE_INPUT],
                                                  counts[NODE_OUTPUT], err);

    if (!layer || !read_edges_and_attributes(scope, layer, message, err))
        return false;
    layer->reader_data = scope->plain_node;
    if (strcmp(op, "Constant") == 0)
        store_constant(layer);
    return !function || read_function_call(scope, layer, message, *function, err);
}

static void define_node_outputs(const struct scope *scope, struct im_pb_bytes node) {
    struct im_pb_reader reader = im_pb_open(node);

    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == NODE_OUTPUT && field.bytes.size > 0)
            im_builder_define(scope->builder, text(scope, field.bytes));
    }
}

static bool read_function_body(const struct scope *scope, const struct im_layer *caller,
                               struct im_error *err) {
    struct im_pb_reader reader = im_pb_open(scope->call->function);
    struct im_pb_field field;

    for (size_t input = 0; im_pb_next(&reader, &field);) {
        if (field.number == FUNCTION_NODE)
            define_node_outputs(scope, field.bytes);
        if (field.number != FUNCTION_INPUT)
            continue;
        struct im_tensor *tensor = im_builder_define(scope->builder, text(scope, field.bytes));

        im_builder_add_input(scope->builder, tensor);
        if (!im_layer_input(caller, input++))
            g_hash_table_add(scope->call->absent_inputs, tensor);
    }
    for (reader = im_pb_open(scope->call->function); im_pb_next(&reader, &field);) {
        if (field.number == FUNCTION_NODE && !read_node(scope, field.bytes, err))
            return false;
        if (field.number == FUNCTION_OUTPUT)
            im_builder_add_output(scope->builder,
                                  im_builder_use(scope->builder, text(scope, field.bytes)));
    }
    return im_pb_finish(&reader, err) && im_builder_finish(scope->builder, err);
}

/* Each call gets its own copy of the body, as shapes and attributes differ from call to call. */
static bool read_function_call(const struct scope *scope, struct im_layer *layer,
                               struct im_pb_bytes node, struct im_pb_bytes function,
                               struct im_error *err) {
    static const struct im_onnx_node calling_node = {.calls_function = true};
    g_autoptr(im_builder) builder = im_builder_nest_closed(scope->builder, err);
    g_autoptr(GHashTable) absent_inputs = g_hash_table_new(NULL, NULL);
    struct call call = {node, function, scope->call, absent_inputs};
    struct scope inner = {
        scope->parser, builder,
        read_opset(scope->parser->arena, function, FUNCTION_OPSET, scope->plain_node->opset),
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

static bool read_initializer(const struct scope *scope, const struct im_pb_field *field,
                             struct im_error *err) {
    bool sparse = field->number == GRAPH_SPARSE_INITIALIZER;
    struct im_tensor *tensor = im_builder_define(
        scope->builder, im_onnx_tensor_name(scope->parser->scratch, field->bytes, sparse));

    /* Of two with one name, the later holds, as in ONNX Runtime. */
    tensor->integers = NULL;
    tensor->reals = NULL;
    tensor->stored = true;
    return sparse ? im_onnx_read_sparse_tensor(scope->builder, field->bytes, tensor, err)
                  : im_onnx_read_tensor(scope->builder, field->bytes, tensor, err);
}

static bool read_value_info(const struct scope *scope, const struct im_pb_field *field,
                            struct im_error *err) {
    struct im_builder *builder = scope->builder;
    const char *name = text(scope, im_pb_find(field->bytes, VALUE_NAME).bytes);
    struct im_tensor *tensor = field->number == GRAPH_VALUE_INFO ? im_builder_find(builder, name)
                                                                 : im_builder_use(builder, name);

    if (field->number == GRAPH_OUTPUT)
        im_builder_add_output(builder, tensor);
    /* Old exporters list every weight among the inputs. */
    if (field->number == GRAPH_INPUT && !tensor->stored)
        im_builder_add_input(builder, tensor);
    if (!tensor || tensor->stored || tensor->graph != im_builder_graph(builder) ||
        (field->number != GRAPH_INPUT && tensor->shape.rank >= 0))
        return true;
    return im_onnx_read_type(scope->parser->arena, im_pb_find(field->bytes, VALUE_TYPE).bytes,
                             tensor, err);
}

/* Names come first, so that a subgraph finds those around it in whatever order they stand. */
static bool define_names(const struct scope *scope, struct im_pb_bytes message, GArray *nodes,
                         GArray *values, struct im_error *err) {
    struct im_pb_reader reader = im_pb_open(message);

    for (struct im_pb_field field; next_field(scope->parser, &reader, &field);) {
        switch (field.number) {
        case GRAPH_NAME:
            im_builder_graph(scope->builder)->name = im_pb_text(scope->parser->arena, field.bytes);
            break;
        case GRAPH_NODE:
            if (nodes->len > IM_MAX_LAYERS)
                return im_fail(err, IM_ERR_FILE, "the model has more than the limit of %d layers",
                               IM_MAX_LAYERS);
            define_node_outputs(scope, field.bytes);
            g_array_append_val(nodes, field);
            break;
        case GRAPH_INITIALIZER:
        case GRAPH_SPARSE_INITIALIZER:
            if (!read_initializer(scope, &field, err))
                return false;
            break;
        case GRAPH_INPUT:
            im_builder_define(scope->builder,
                              text(scope, im_pb_find(field.bytes, VALUE_NAME).bytes));
            g_array_append_val(values, field);
            break;
        case GRAPH_OUTPUT:
        case GRAPH_VALUE_INFO:
            g_array_append_val(values, field);
            break;
        default:
            break;
        }
    }
    return im_pb_finish(&reader, err);
}

static bool read_graph(const struct scope *scope, struct im_pb_bytes message,
                       struct im_error *err) {
    g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(struct im_pb_field));
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(struct im_pb_field));

    if (!define_names(scope, message, nodes, values, err))
        return false;
    for (guint i = 0; i < values->len; i++) {
        if (!read_value_info(scope, &g_array_index(values, struct im_pb_field, i), err))
            return false;
    }
    for (guint i = 0; i < nodes->len; i++) {
        if (!read_node(scope, g_array_index(nodes, struct im_pb_field, i).bytes, err))
            return false;
    }
    return im_builder_finish(scope->builder, err);
}

static void index_function(const struct scope *scope, struct im_pb_bytes message) {
    const char *op = operator_name(scope, im_pb_find(message, FUNCTION_DOMAIN).bytes,
                                   im_pb_find(message, FUNCTION_NAME).bytes);

    g_hash_table_insert(
        scope->parser->functions,
        (char *)function_key(scope, op, im_pb_find(message, FUNCTION_OVERLOAD).bytes),
        im_arena_copy(scope->parser->scratch, &message, sizeof message));
}

static bool read_model(const struct scope *scope, struct im_error *err) {
    struct im_pb_reader reader = im_pb_open(scope->parser->file);
    struct im_pb_bytes graph = {0};
    bool has_opset = false;
    uint64_t ir_version = 0;

    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        has_opset |= field.number == MODEL_OPSET;
        if (field.number == MODEL_IR_VERSION)
            ir_version = field.value;
        else if (field.number == MODEL_GRAPH)
            graph = field.bytes;
        else if (field.number == MODEL_FUNCTION)
            index_function(scope, field.bytes);
    }
    if (!im_pb_finish(&reader, err))
        return false;
    /* A cut between two fields leaves valid protobuf. Operator sets came with IR version 3. */
    if (graph.size == 0 || (!has_opset && ir_version >= 3))
        return im_fail(err, IM_ERR_FILE,
                       "the file is cut short or corrupt (it has no %s); download or export it "
                       "again",
                       graph.size ? "operator set" : "graph");
    return read_graph(scope, graph, err);
}

static bool parse(struct im_graph *graph, const uint8_t *bytes, size_t size, const char *path,
                  struct im_error *err) {
    g_autoptr(im_arena) scratch = im_arena_new();
    g_autoptr(GHashTable) functions = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) integers = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GArray) reals = g_array_new(FALSE, FALSE, sizeof(double));
    g_autoptr(im_builder) builder = im_builder_new(graph);
    struct parser parser = {
        .arena = graph->arena,
        .scratch = scratch,
        .file = {bytes, size},
        .mapped = path != NULL,
        .functions = functions,
        .integers = integers,
        .reals = reals,
    };
    struct scope scope = {&parser, builder, read_opset(graph->arena, parser.file, MODEL_OPSET, 1),
                          NULL};

    return read_model(&scope, err);
}

/* Core ML files also start with a version in field 1, but keep their network in a field from 200
 * up, after a description in field 2 that, unlike a producer's name, is not text. */
static bool is_model_field(const struct im_pb_field *field) {
    enum { PRODUCER_NAME = 2, MODEL_VERSION = 5, FIELD_END = 100 };
    bool numeric = field->number == MODEL_IR_VERSION || field->number == MODEL_VERSION;

    if (field->number == PRODUCER_NAME && field->bytes.size > 0 && field->bytes.data[0] < ' ')
        return false;
    return field->number < FIELD_END && field->wire == (numeric ? IM_PB_VARINT : IM_PB_BYTES);
}

static bool recognise(const uint8_t *bytes, size_t size) {
    struct im_pb_reader reader = im_pb_open((struct im_pb_bytes){bytes, size});
    struct im_pb_field field;
    bool has_version = false;

    while (im_pb_next(&reader, &field)) {
        if (field.number == MODEL_GRAPH && field.wire == IM_PB_BYTES)
            return has_version || im_pb_find(reader.rest, MODEL_IR_VERSION).number ||
                   im_pb_find(reader.rest, MODEL_OPSET).number;
        if (!is_model_field(&field))
            return false;
        has_version |= field.number == MODEL_IR_VERSION;
    }
    /* A cut within field 2 could as well be Core ML's. */
    return has_version && field.number != 2 && (field.number == 0 || is_model_field(&field));
}

const struct im_reader im_reader_onnx = {
    .format = "onnx",
    .recognise = recognise,
    .parse = parse,
    .infer = im_onnx_infer,
};
