/* ModelProto, GraphProto and NodeProto. */
#include <string.h>
#include <sys/mman.h>

#include "graph/onnx/parser.h"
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

const char *im_onnx_text(const struct im_onnx_scope *scope, struct im_pb_bytes bytes) {
    return im_pb_text(scope->parser->scratch, bytes);
}

/* Reading a weight's header maps up to a huge page around it, which adds up over a large model. */
static void release_pages(struct im_onnx_parser *parser, struct im_pb_bytes done) {
    enum { HUGE_PAGE_BYTES = 2 << 20, KEPT_BYTES = 2 * HUGE_PAGE_BYTES };

    if (!parser->folder || done.size == 0)
        return;
    size_t first = (size_t)(done.data - parser->file.data), end = first + done.size;

    parser->touched_from = MIN(parser->touched_from, first);
    parser->touched_to = MAX(parser->touched_to, end);
    if (parser->touched_to - parser->touched_from < KEPT_BYTES)
        return;
    size_t from = parser->touched_from / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    size_t to = MIN(parser->touched_to + HUGE_PAGE_BYTES, parser->file.size);

    madvise((void *)(parser->file.data + from), to - from, MADV_DONTNEED);
    parser->touched_from = parser->touched_to = end;
}

static bool is_default_domain(struct im_pb_bytes domain) {
    return domain.size == 0 || im_pb_equals(domain, "ai.onnx");
}

const struct im_onnx_node *im_onnx_read_opset(struct im_arena *arena, struct im_pb_bytes message,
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

const char *im_onnx_operator_name(const struct im_onnx_scope *scope, struct im_pb_bytes domain,
                                  struct im_pb_bytes name) {
    return is_default_domain(domain)
               ? im_onnx_text(scope, name)
               : im_arena_printf(scope->parser->scratch, "%s::%s", im_onnx_text(scope, domain),
                                 im_onnx_text(scope, name));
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
    output->shape = (struct im_shape){.rank = value->is_list, .dims = {(int64_t)value->count}};
    output->type = value->kind == IM_ATTRIBUTE_INTEGER ? IM_DTYPE_INT64
                   : value->kind == IM_ATTRIBUTE_REAL  ? IM_DTYPE_FLOAT32
                                                       : IM_DTYPE_STRING;
    if (value->count <= IM_MAX_VALUES) {
        output->integers = value->kind == IM_ATTRIBUTE_INTEGER ? value->integers : NULL;
        output->reals = value->kind == IM_ATTRIBUTE_REAL ? value->reals : NULL;
    }
}

static struct im_tensor *use_tensor(const struct im_onnx_scope *scope, struct im_pb_bytes name) {
    struct im_tensor *tensor =
        name.size ? im_builder_use(scope->builder, im_onnx_text(scope, name)) : NULL;

    return scope->call && g_hash_table_contains(scope->call->absent_inputs, tensor) ? NULL : tensor;
}

static bool read_edges_and_attributes(const struct im_onnx_scope *scope, struct im_layer *layer,
                                      struct im_pb_bytes message, struct im_error *err) {
    struct im_pb_reader reader = im_pb_open(message);
    size_t input = 0, output = 0;

    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == NODE_INPUT)
            layer->inputs[input++] = use_tensor(scope, field.bytes);
        else if (field.number == NODE_OUTPUT)
            layer->outputs[output++] = use_tensor(scope, field.bytes);
        else if (field.number == NODE_ATTRIBUTE &&
                 !im_onnx_read_attribute(scope, layer, field.bytes, err))
            return false;
    }
    for (size_t i = 0; i < output; i++) {
        if (layer->outputs[i] && layer->outputs[i]->stored)
            return im_fail(err, IM_ERR_FILE, "a %s layer writes tensor '%s', which is a weight",
                           layer->op, layer->outputs[i]->name);
    }
    return true;
}

bool im_onnx_read_node(const struct im_onnx_scope *scope, struct im_pb_bytes message,
                       struct im_error *err) {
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
    const char *name = im_onnx_text(scope, last[NODE_NAME]);
    const char *op = im_onnx_operator_name(scope, last[NODE_DOMAIN], last[NODE_OP]);

    if (last[NODE_OP].size == 0)
        return im_fail(err, IM_ERR_FILE, "the file is corrupt: layer '%s' has no operator", name);
    struct im_layer *layer = im_builder_add_layer(scope->builder, name, op, counts[NODE_INPUT],
                                                  counts[NODE_OUTPUT], err);

    if (!layer || !read_edges_and_attributes(scope, layer, message, err))
        return false;
    layer->reader_data = scope->plain_node;
    if (strcmp(op, "Constant") == 0)
        store_constant(layer);
    return im_onnx_expand_call(scope, layer, message, err);
}

void im_onnx_define_outputs(const struct im_onnx_scope *scope, struct im_pb_bytes node) {
    struct im_pb_reader reader = im_pb_open(node);

    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == NODE_OUTPUT && field.bytes.size > 0)
            im_builder_define(scope->builder, im_onnx_text(scope, field.bytes));
    }
}

static bool read_initializer(const struct im_onnx_scope *scope, const struct im_pb_field *field,
                             struct im_error *err) {
    bool sparse = field->number == GRAPH_SPARSE_INITIALIZER;
    struct im_tensor *tensor = im_builder_define(
        scope->builder, im_onnx_tensor_name(scope->parser->scratch, field->bytes, sparse));

    /* Of two with one name, the later holds, as in ONNX Runtime. */
    tensor->integers = NULL;
    tensor->reals = NULL;
    tensor->stored = true;
    return sparse ? im_onnx_read_sparse_tensor(scope, field->bytes, tensor, err)
                  : im_onnx_read_tensor(scope, field->bytes, tensor, err);
}

static bool read_value_info(const struct im_onnx_scope *scope, const struct im_pb_field *field,
                            struct im_error *err) {
    struct im_builder *builder = scope->builder;
    const char *name = im_onnx_text(scope, im_pb_find(field->bytes, VALUE_NAME).bytes);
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
static bool define_names(const struct im_onnx_scope *scope, struct im_pb_bytes message,
                         GArray *nodes, GArray *values, struct im_error *err) {
    struct im_pb_reader reader = im_pb_open(message);

    for (struct im_pb_field field; im_pb_next(&reader, &field);
         release_pages(scope->parser, field.bytes)) {
        switch (field.number) {
        case GRAPH_NAME:
            im_builder_graph(scope->builder)->name = im_pb_text(scope->parser->arena, field.bytes);
            break;
        case GRAPH_NODE:
            if (nodes->len > IM_MAX_LAYERS)
                return im_fail(err, IM_ERR_FILE, "the model has more than the limit of %d layers",
                               IM_MAX_LAYERS);
            im_onnx_define_outputs(scope, field.bytes);
            g_array_append_val(nodes, field);
            break;
        case GRAPH_INITIALIZER:
        case GRAPH_SPARSE_INITIALIZER:
            if (!read_initializer(scope, &field, err))
                return false;
            break;
        case GRAPH_INPUT:
            im_builder_define(scope->builder,
                              im_onnx_text(scope, im_pb_find(field.bytes, VALUE_NAME).bytes));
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

bool im_onnx_read_graph(const struct im_onnx_scope *scope, struct im_pb_bytes message,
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
        struct im_pb_bytes node = g_array_index(nodes, struct im_pb_field, i).bytes;

        if (!im_onnx_read_node(scope, node, err))
            return false;
        release_pages(scope->parser, node);
    }
    return im_builder_finish(scope->builder, err);
}

static bool read_model(const struct im_onnx_scope *scope, struct im_error *err) {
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
            im_onnx_index_function(scope, field.bytes);
    }
    if (!im_pb_finish(&reader, err))
        return false;
    /* A cut between two fields leaves valid protobuf. Operator sets came with IR version 3. */
    if (graph.size == 0 || (!has_opset && ir_version >= 3))
        return im_fail(err, IM_ERR_FILE,
                       "the file is cut short or corrupt (it has no %s); download or export it "
                       "again",
                       graph.size ? "operator set" : "graph");
    return im_onnx_read_graph(scope, graph, err);
}

static bool parse(struct im_graph *graph, const uint8_t *bytes, size_t size, const char *path,
                  struct im_error *err) {
    g_autoptr(im_arena) scratch = im_arena_new();
    g_autoptr(GHashTable) functions = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) integers = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GArray) reals = g_array_new(FALSE, FALSE, sizeof(double));
    g_autoptr(im_builder) builder = im_builder_new(graph);
    g_autofree char *folder = path ? g_path_get_dirname(path) : NULL;
    struct im_onnx_parser parser = {
        .arena = graph->arena,
        .scratch = scratch,
        .file = {bytes, size},
        .folder = folder,
        .functions = functions,
        .integers = integers,
        .reals = reals,
    };
    struct im_onnx_scope scope = {
        .parser = &parser,
        .builder = builder,
        .plain_node = im_onnx_read_opset(graph->arena, parser.file, MODEL_OPSET, 1)};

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
    /* A file that is cut inside field 2 could just as well be Core ML. */
    return has_version && field.number != 2 && (field.number == 0 || is_model_field(&field));
}

const struct im_reader im_reader_onnx = {
    .format = "onnx",
    .title = "ONNX",
    .recognise = recognise,
    .parse = parse,
    .infer = im_onnx_infer,
    .expose = im_onnx_expose,
};
