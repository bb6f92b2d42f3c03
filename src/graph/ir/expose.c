/* Writes IR's XML with further Results and Parameters. */
#include "graph/expose.h"

#include <expat.h>
#include <inttypes.h>
#include <string.h>

#include "graph/ir/ir.h"

/* How deep the top graph's elements are: net, layers or edges, layer or edge, output, port. */
enum { LIST_DEPTH = 2, ITEM_DEPTH = 3, PORTS_DEPTH = 4, PORT_DEPTH = 5 };

struct port {
    int64_t layer_id, id;
};

struct writer {
    XML_Parser parser;
    const struct im_graph *graph;
    const struct im_exposure *exposure;
    struct im_buf *out;
    struct im_arena *arena;
    GHashTable *ports;      /* tensor to struct port */
    GHashTable *parameters; /* "LAYER PORT" of each cut to the id of its Parameter */
    GHashTable *results;    /* the ids of the model's own Results */
    size_t depth, port_count;
    int64_t layer_id, next_id, first_result_id;
    bool in_layers, in_output, replaced;
};

static int64_t number(const char **attributes, const char *name) {
    for (; *attributes; attributes += 2) {
        if (strcmp(attributes[0], name) == 0)
            return CLAMP(g_ascii_strtoll(attributes[1], NULL, 10), -1, INT32_MAX);
    }
    return -1;
}

static char *port_key(const struct writer *writer, struct port port) {
    return im_arena_printf(writer->arena, "%" PRId64 " %" PRId64, port.layer_id, port.id);
}

static struct port port_of(const struct writer *writer, const struct im_tensor *tensor) {
    const struct port *port = g_hash_table_lookup(writer->ports, tensor);

    return port ? *port : (struct port){-1, -1};
}

static void write_edge(const struct writer *writer, struct port from, struct port to) {
    im_buf_printf(writer->out,
                  "<edge from-layer=\"%" PRId64 "\" from-port=\"%" PRId64 "\" to-layer=\"%" PRId64
                  "\" to-port=\"%" PRId64 "\"/>\n",
                  from.layer_id, from.id, to.layer_id, to.id);
}

static void write_parameter(struct writer *writer, const struct im_cut *cut) {
    const char *type = im_dtype_short_name(cut->type);
    struct im_buf *out = writer->out;

    im_buf_printf(out,
                  "<layer id=\"%" PRId64 "\" name=\"%s\" type=\"Parameter\" version=\"opset1\">"
                  "<data element_type=\"%s\" shape=\"",
                  writer->next_id, cut->name, type);
    for (int axis = 0; axis < cut->shape.rank; axis++)
        im_buf_printf(out, "%s%" PRId64, axis ? "," : "", cut->shape.dims[axis]);
    im_buf_printf(out, "\"/><output><port id=\"0\" precision=\"%s\" names=\"%s\">", type,
                  cut->name);
    for (int axis = 0; axis < cut->shape.rank; axis++)
        im_buf_printf(out, "<dim>%" PRId64 "</dim>", cut->shape.dims[axis]);
    im_buf_printf(out, "</port></output></layer>\n");
    g_hash_table_insert(writer->parameters, port_key(writer, port_of(writer, cut->tensor)),
                        im_arena_copy(writer->arena, &writer->next_id, sizeof writer->next_id));
    writer->next_id++;
}

static void write_layers(struct writer *writer) {
    for (size_t i = 0; i < writer->exposure->cuts.count; i++)
        write_parameter(writer, &writer->exposure->cuts.items[i]);
    writer->first_result_id = writer->next_id;
    for (size_t i = 0; i < writer->exposure->outputs.count; i++)
        im_buf_printf(writer->out,
                      "<layer id=\"%" PRId64 "\" name=\"infermeter_output_%zu\" type=\"Result\" "
                      "version=\"opset1\"><input><port id=\"0\"/></input></layer>\n",
                      writer->next_id++, i);
}

static bool replace_edge(const struct writer *writer, const char **attributes) {
    struct port from = {number(attributes, "from-layer"), number(attributes, "from-port")};
    const int64_t *parameter = g_hash_table_lookup(writer->parameters, port_key(writer, from));
    struct port to = {number(attributes, "to-layer"), number(attributes, "to-port")};

    if (!parameter || g_hash_table_contains(writer->results, &to.layer_id))
        return false;
    write_edge(writer, (struct port){.layer_id = *parameter}, to);
    return true;
}

static void start_layer(struct writer *writer, const char **attributes) {
    writer->layer_id = number(attributes, "id");
    writer->next_id = MAX(writer->next_id, writer->layer_id + 1);
    for (; *attributes; attributes += 2) {
        if (strcmp(attributes[0], "type") == 0 && strcmp(attributes[1], "Result") == 0)
            g_hash_table_add(writer->results, im_arena_copy(writer->arena, &writer->layer_id,
                                                            sizeof writer->layer_id));
    }
}

/* The reader makes a tensor for each output port, in the file's order. */
static void start_port(struct writer *writer, const char **attributes) {
    struct port port = {writer->layer_id, number(attributes, "id")};

    if (writer->port_count < writer->graph->tensor_count)
        g_hash_table_insert(writer->ports, writer->graph->tensors[writer->port_count++],
                            im_arena_copy(writer->arena, &port, sizeof port));
}

static void on_start(void *context, const char *name, const char **attributes) {
    struct writer *writer = context;
    size_t depth = ++writer->depth;

    if (depth == LIST_DEPTH)
        writer->in_layers = strcmp(name, "layers") == 0;
    else if (depth == ITEM_DEPTH && strcmp(name, "edge") == 0)
        writer->replaced = replace_edge(writer, attributes);
    else if (depth == ITEM_DEPTH && writer->in_layers)
        start_layer(writer, attributes);
    else if (depth == PORTS_DEPTH)
        writer->in_output = writer->in_layers && strcmp(name, "output") == 0;
    else if (depth == PORT_DEPTH && writer->in_output && strcmp(name, "port") == 0)
        start_port(writer, attributes);
    if (!writer->replaced)
        XML_DefaultCurrent(writer->parser);
}

static void on_end(void *context, const char *name) {
    struct writer *writer = context;
    size_t depth = writer->depth--;

    if (depth == LIST_DEPTH && writer->in_layers)
        write_layers(writer);
    if (depth == LIST_DEPTH && strcmp(name, "edges") == 0) {
        for (size_t i = 0; i < writer->exposure->outputs.count; i++)
            write_edge(writer, port_of(writer, writer->exposure->outputs.items[i]),
                       (struct port){.layer_id = writer->first_result_id + (int64_t)i});
    }
    if (!writer->replaced)
        XML_DefaultCurrent(writer->parser);
    writer->replaced = writer->replaced && depth > ITEM_DEPTH;
}

static void copy_text(void *context, const char *text, int length) {
    im_buf_append(((struct writer *)context)->out, text, (size_t)length);
}

/* The copy is UTF-8, whatever the declaration said. */
static void drop_declaration(void *context G_GNUC_UNUSED, const char *version G_GNUC_UNUSED,
                             const char *encoding G_GNUC_UNUSED, int standalone G_GNUC_UNUSED) {
}

bool im_ir_expose(const struct im_graph *graph, const uint8_t *bytes, size_t size,
                  const struct im_exposure *exposure, struct im_buf *out, struct im_error *err) {
    g_autoptr(im_arena) arena = im_arena_new();
    g_autoptr(GHashTable) ports = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) parameters = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) results = g_hash_table_new(g_int64_hash, g_int64_equal);
    struct writer writer = {.parser = XML_ParserCreate(NULL),
                            .graph = graph,
                            .exposure = exposure,
                            .out = out,
                            .arena = arena,
                            .ports = ports,
                            .parameters = parameters,
                            .results = results};

    XML_SetUserData(writer.parser, &writer);
    XML_SetElementHandler(writer.parser, on_start, on_end);
    XML_SetXmlDeclHandler(writer.parser, drop_declaration);
    XML_SetDefaultHandler(writer.parser, copy_text);
    bool whole = size <= INT_MAX &&
                 XML_Parse(writer.parser, (const char *)bytes, (int)size, true) == XML_STATUS_OK;

    XML_ParserFree(writer.parser);
    return whole || im_fail(err, IM_ERR_FILE, "the XML is corrupt, or larger than 2 GiB");
}
