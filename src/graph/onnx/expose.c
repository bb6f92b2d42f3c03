/* Writes a ModelProto with further outputs and inputs. */
#include "graph/expose.h"

#include <pb_encode.h>
#include <string.h>

#include "graph/onnx/parser.h"

enum { MODEL_GRAPH = 7, GRAPH_NODE = 1, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12, ATTRIBUTE_GRAPH = 6 };
enum { VALUE_NAME = 1, VALUE_TYPE = 2, TYPE_TENSOR = 1, TENSOR_ELEMENT = 1, TENSOR_SHAPE = 2 };
enum { SHAPE_DIM = 1, DIM_VALUE = 1, MAX_HEADER_BYTES = 20 };

/* A whole varint field, or what precedes the bytes of another. */
static void add_header(struct im_buf *out, uint32_t number, pb_wire_type_t wire, uint64_t value) {
    uint8_t header[MAX_HEADER_BYTES];
    pb_ostream_t stream = pb_ostream_from_buffer(header, sizeof header);

    pb_encode_tag(&stream, wire, number);
    pb_encode_varint(&stream, value);
    im_buf_append(out, header, stream.bytes_written);
}

static void add_bytes(struct im_buf *out, uint32_t number, const void *bytes, size_t size) {
    add_header(out, number, PB_WT_STRING, size);
    im_buf_append(out, bytes, size);
}

/* Makes the message a field of a new one, in its place. */
static void wrap(struct im_buf *message, uint32_t number) {
    IM_AUTO_BUF inner = *message;

    *message = (struct im_buf){0};
    add_bytes(message, number, im_buf_text(&inner), inner.size);
}

/* Runtimes work out the type of an output that states none. */
static void add_output(struct im_buf *graph, const char *name) {
    IM_AUTO_BUF value = {0};

    add_bytes(&value, VALUE_NAME, name, strlen(name));
    add_bytes(graph, GRAPH_OUTPUT, value.data, value.size);
}

static void add_input(struct im_buf *graph, const struct im_cut *cut) {
    IM_AUTO_BUF value = {0};

    for (int axis = 0; axis < cut->shape.rank; axis++) {
        IM_AUTO_BUF dim = {0};

        if (cut->shape.dims[axis] >= 0)
            add_header(&dim, DIM_VALUE, PB_WT_VARINT, (uint64_t)cut->shape.dims[axis]);
        add_bytes(&value, SHAPE_DIM, im_buf_text(&dim), dim.size);
    }
    wrap(&value, TENSOR_SHAPE);
    add_header(&value, TENSOR_ELEMENT, PB_WT_VARINT, (uint64_t)im_onnx_type_code(cut->type));
    wrap(&value, TYPE_TENSOR);
    wrap(&value, VALUE_TYPE);
    add_bytes(&value, VALUE_NAME, cut->name, strlen(cut->name));
    add_bytes(graph, GRAPH_INPUT, value.data, value.size);
}

/* Reads a field, and gives its bytes with the header. */
static bool next_field(struct im_pb_reader *reader, struct im_pb_field *field,
                       struct im_pb_bytes *whole) {
    *whole = reader->rest;
    bool found = im_pb_next(reader, field);

    whole->size -= reader->rest.size;
    return found;
}

/* The messages that lead from a graph to the inputs of its nodes, those in subgraphs too. */
enum place { IN_GRAPH, IN_NODE, IN_ATTRIBUTE, PLACES };

static const uint32_t leads_on[PLACES] = {
    [IN_GRAPH] = GRAPH_NODE, [IN_NODE] = NODE_ATTRIBUTE, [IN_ATTRIBUTE] = ATTRIBUTE_GRAPH};

/* `depth` counts messages from the top graph. */
static void copy_renamed(struct im_pb_bytes message, size_t depth, GHashTable *new_names,
                         struct im_buf *out) {
    struct im_pb_reader reader = im_pb_open(message);
    enum place place = (enum place)(depth % PLACES);
    struct im_pb_bytes whole;

    for (struct im_pb_field field; next_field(&reader, &field, &whole);) {
        g_autofree char *name = place == IN_NODE && field.number == NODE_INPUT
                                    ? g_strndup((const char *)field.bytes.data, field.bytes.size)
                                    : NULL;
        const char *new_name = name ? g_hash_table_lookup(new_names, name) : NULL;
        IM_AUTO_BUF inner = {0};

        if (new_name) {
            add_bytes(out, NODE_INPUT, new_name, strlen(new_name));
        } else if (field.number == leads_on[place] && field.bytes.size &&
                   depth / PLACES <= IM_MAX_NESTING) {
            copy_renamed(field.bytes, depth + 1, new_names, &inner);
            add_bytes(out, field.number, im_buf_text(&inner), inner.size);
        } else {
            im_buf_append(out, whole.data, whole.size);
        }
    }
}

static void write_graph(struct im_pb_bytes message, const struct im_exposure *exposure,
                        struct im_buf *graph) {
    g_autoptr(GHashTable) new_names = g_hash_table_new(g_str_hash, g_str_equal);

    for (size_t i = 0; i < exposure->cuts.count; i++)
        g_hash_table_insert(new_names, (char *)exposure->cuts.items[i].tensor->name,
                            (char *)exposure->cuts.items[i].name);
    copy_renamed(message, 0, new_names, graph);
    for (size_t i = 0; i < exposure->cuts.count; i++)
        add_input(graph, &exposure->cuts.items[i]);
    for (size_t i = 0; i < exposure->outputs.count; i++)
        add_output(graph, exposure->outputs.items[i]->name);
}

bool im_onnx_expose(const struct im_graph *graph G_GNUC_UNUSED, const uint8_t *bytes, size_t size,
                    const struct im_exposure *exposure, struct im_buf *out, struct im_error *err) {
    struct im_pb_reader reader = im_pb_open((struct im_pb_bytes){bytes, size});
    struct im_pb_bytes whole;

    for (struct im_pb_field field; next_field(&reader, &field, &whole);) {
        IM_AUTO_BUF changed = {0};

        if (field.number != MODEL_GRAPH) {
            im_buf_append(out, whole.data, whole.size);
            continue;
        }
        write_graph(field.bytes, exposure, &changed);
        add_bytes(out, MODEL_GRAPH, im_buf_text(&changed), changed.size);
    }
    return im_pb_finish(&reader, err);
}
