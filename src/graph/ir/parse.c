/* Reads IR's XML in one pass. A compiled graph that OpenVINO serializes has the same form. */
#include <expat.h>
#include <inttypes.h>
#include <string.h>

#include "graph/ir/scope.h"
#include "graph/reader.h"
#include "util/file.h"

enum { FIRST_VERSION = 10, CHUNK_BYTES = 16 << 20, MAX_DIM_BYTES = 256, MAX_SKIPPED_DEPTH = 1000 };

/* The elements that we read. Any other is skipped with all that it holds. */
enum element {
    DOCUMENT,
    GRAPH,
    LAYERS,
    LAYER,
    DATA,
    INPUTS,
    INPUT_PORT,
    OUTPUTS,
    OUTPUT_PORT,
    DIM,
    EDGES,
    EDGE,
    PORT_MAP,
    MAPPED_PORT,
    BACK_EDGES,
    BACK_EDGE,
};

static const struct {
    const char *name;
    enum element parent, element;
} grammar[] = {
    {.name = "dim", .parent = OUTPUT_PORT, .element = DIM},
    {.name = "port", .parent = INPUTS, .element = INPUT_PORT},
    {.name = "port", .parent = OUTPUTS, .element = OUTPUT_PORT},
    {.name = "net", .parent = DOCUMENT, .element = GRAPH},
    {.name = "layers", .parent = GRAPH, .element = LAYERS},
    {.name = "layer", .parent = LAYERS, .element = LAYER},
    {.name = "data", .parent = LAYER, .element = DATA},
    {.name = "input", .parent = LAYER, .element = INPUTS},
    {.name = "output", .parent = LAYER, .element = OUTPUTS},
    {.name = "edges", .parent = GRAPH, .element = EDGES},
    {.name = "edge", .parent = EDGES, .element = EDGE},
    {.name = "body", .parent = LAYER, .element = GRAPH},
    {.name = "then_body", .parent = LAYER, .element = GRAPH},
    {.name = "else_body", .parent = LAYER, .element = GRAPH},
    {.name = "port_map", .parent = LAYER, .element = PORT_MAP},
    {.name = "then_port_map", .parent = LAYER, .element = PORT_MAP},
    {.name = "else_port_map", .parent = LAYER, .element = PORT_MAP},
    {.name = "input", .parent = PORT_MAP, .element = MAPPED_PORT},
    {.name = "output", .parent = PORT_MAP, .element = MAPPED_PORT},
    {.name = "back_edges", .parent = LAYER, .element = BACK_EDGES},
    {.name = "edge", .parent = BACK_EDGES, .element = BACK_EDGE},
};

struct reader {
    XML_Parser parser;
    struct im_graph *graph;
    struct im_error *err;
    bool failed;
    GBytes *weights; /* NULL if the .bin is not there */
    bool needs_weights;
    GArray *open_elements; /* enum element */
    size_t skipped_depth;
    struct im_ir_scope *scope; /* of the innermost graph */
    GString *dim;
};

static const char *find(const char **attributes, const char *name) {
    for (; *attributes; attributes += 2) {
        if (strcmp(attributes[0], name) == 0)
            return attributes[1];
    }
    return NULL;
}

static int64_t find_integer(const char **attributes, const char *name, int64_t fallback) {
    const char *text = find(attributes, name);
    gint64 value;

    return text && g_ascii_string_to_signed(text, 10, G_MININT32, G_MAXINT32, &value, NULL)
               ? value
               : fallback;
}

static bool need_id(const char **attributes, const char *name, int64_t *id, struct im_error *err) {
    *id = find_integer(attributes, name, -1);
    return *id >= 0 || im_fail(err, IM_ERR_FILE, "'%s' is missing or not a number", name);
}

static bool start_graph(struct reader *reader, const char *name, const char **attributes) {
    struct im_ir_scope *outer = reader->scope;
    struct im_builder *builder =
        outer ? im_builder_nest_closed(outer->builder, reader->err) : im_builder_new(reader->graph);

    if (!builder)
        return false;
    reader->scope = im_ir_scope_new(builder, outer);

    struct im_graph *graph = im_builder_graph(builder);
    if (outer) {
        graph->name = im_arena_printf(graph->arena, "%s/%s", outer->layer->name, name);
        im_builder_add_attribute(outer->builder, outer->layer, name, IM_ATTRIBUTE_GRAPH)->graph =
            graph;
        return true;
    }
    if (find(attributes, "name"))
        graph->name = im_arena_strdup(graph->arena, find(attributes, "name"));

    int64_t version = find_integer(attributes, "version", FIRST_VERSION);
    return version >= FIRST_VERSION ||
           im_fail(reader->err, IM_ERR_FILE,
                   "IR version %" PRId64 " is older than the versions 10 and 11 that OpenVINO "
                   "runs; convert the model again",
                   version);
}

static bool end_graph(struct reader *reader, const char *name) {
    struct im_ir_scope *scope = reader->scope;

    if (!im_ir_scope_link(scope, reader->err))
        return false;
    if (!scope->outer)
        return true;
    if (!im_builder_finish(scope->builder, reader->err))
        return false;
    reader->scope = scope->outer;
    im_ir_scope_keep_body(reader->scope, g_str_has_prefix(name, "else") ? 1 : 0, scope);
    return true;
}

static bool start_layer(struct reader *reader, const char **attributes) {
    const char *type = find(attributes, "type");
    int64_t id;

    if (!type || !*type)
        return im_fail(reader->err, IM_ERR_FILE, "a layer has no type");
    return need_id(attributes, "id", &id, reader->err) &&
           im_ir_scope_start_layer(reader->scope, id, find(attributes, "name"), type, reader->err);
}

static bool load_constant(struct reader *reader, const struct im_layer *layer) {
    int64_t offset = im_layer_integer(layer, "offset", -1);
    int64_t size = im_layer_integer(layer, "size", -1);
    struct im_tensor *tensor = layer->outputs[0];
    gsize stored_bytes = 0;

    tensor->stored = true;
    reader->needs_weights |= size > 0;
    if (!reader->weights || offset < 0 || size < 0)
        return true;

    const uint8_t *stored = g_bytes_get_data(reader->weights, &stored_bytes);
    if ((uint64_t)offset + (uint64_t)size > stored_bytes)
        return im_fail(reader->err, IM_ERR_FILE,
                       "the weights of '%s' lie beyond the end of the .bin file (%zu bytes): it "
                       "is cut, a Git LFS pointer, or belongs to another model",
                       layer->name, (size_t)stored_bytes);
    im_tensor_load_values(tensor, reader->graph->arena, stored ? stored + offset : NULL,
                          (size_t)size);
    return true;
}

/* For Parameter and Const, <data> is the authority, and old files have nothing else. */
static bool apply_declared_type(struct reader *reader, struct im_tensor *tensor) {
    const struct im_ir_scope *scope = reader->scope;
    enum im_dtype type = im_dtype_from_name(im_layer_text(scope->layer, "element_type", NULL));

    if (type != IM_DTYPE_UNKNOWN)
        tensor->type = type;
    return !scope->shape_text || im_ir_read_shape(tensor, scope->shape_text, reader->err);
}

static bool end_layer(struct reader *reader) {
    struct im_ir_scope *scope = reader->scope;
    struct im_layer *layer = scope->layer;
    bool is_input = strcmp(layer->op, "Parameter") == 0 || strcmp(layer->op, "Input") == 0;

    if (!im_ir_scope_end_layer(scope, reader->err))
        return false;
    if (!is_input && strcmp(layer->op, "Const") != 0 && strcmp(layer->op, "Constant") != 0)
        return true;
    if (layer->output_count != 1 || layer->input_count != 0)
        return im_fail(reader->err, IM_ERR_FILE, "%s '%s' must have one output and no input",
                       layer->op, layer->name);
    if (is_input)
        im_builder_add_input(scope->builder, layer->outputs[0]);
    return apply_declared_type(reader, layer->outputs[0]) &&
           (is_input || load_constant(reader, layer));
}

static void read_data(struct im_ir_scope *scope, const char **attributes) {
    scope->shape_text = im_arena_strdup(scope->scratch, find(attributes, "shape"));
    for (; *attributes; attributes += 2)
        im_ir_add_attribute(scope->builder, scope->layer, attributes[0], attributes[1]);
}

static bool start_port(struct reader *reader, bool is_output, const char **attributes) {
    const char *names = find(attributes, "names");
    int64_t id;

    if (!need_id(attributes, "id", &id, reader->err) ||
        !im_ir_scope_add_port(reader->scope, id, is_output, reader->err))
        return false;
    if (is_output) {
        struct im_tensor *tensor = reader->scope->tensor;

        tensor->type = im_dtype_from_name(find(attributes, "precision"));
        if (names && *names)
            tensor->aliases = im_ir_split_names(reader->graph->arena, names);
    }
    return true;
}

static bool read_edge(struct reader *reader, const char **attributes) {
    struct im_ir_edge edge;

    if (!need_id(attributes, "from-layer", &edge.from_layer, reader->err) ||
        !need_id(attributes, "from-port", &edge.from_port, reader->err) ||
        !need_id(attributes, "to-layer", &edge.to_layer, reader->err) ||
        !need_id(attributes, "to-port", &edge.to_port, reader->err))
        return false;
    g_array_append_val(reader->scope->edges, edge);
    return true;
}

static void read_mapped_port(struct im_ir_scope *scope, const char *name, const char **attributes) {
    int64_t start = find_integer(attributes, "start", 0), end = find_integer(attributes, "end", -1);
    struct im_ir_mapped_port port = {
        .body = scope->mapped_body,
        .layer_id = find_integer(attributes, "internal_layer_id", -1),
        .binding.is_output = strcmp(name, "output") == 0,
        .binding.external = find_integer(attributes, "external_port_id", -1),
        .binding.sliced = find(attributes, "axis") != NULL,
        .binding.whole_axis = (start == 0 && end == -1) || (start == -1 && end == 0),
        .binding.axis = find_integer(attributes, "axis", 0),
        .binding.part_size = find_integer(attributes, "part_size", 1),
    };

    g_array_append_val(scope->mapped_ports, port);
}

static bool start(struct reader *reader, enum element element, const char *name,
                  const char **attributes) {
    switch (element) {
    case GRAPH:
        return start_graph(reader, name, attributes);
    case LAYER:
        return start_layer(reader, attributes);
    case DATA:
        read_data(reader->scope, attributes);
        return true;
    case INPUT_PORT:
    case OUTPUT_PORT:
        return start_port(reader, element == OUTPUT_PORT, attributes);
    case DIM:
        g_string_truncate(reader->dim, 0);
        return true;
    case EDGE:
        return read_edge(reader, attributes);
    case PORT_MAP:
        reader->scope->mapped_body = g_str_has_prefix(name, "else") ? 1 : 0;
        return true;
    case MAPPED_PORT:
        read_mapped_port(reader->scope, name, attributes);
        return true;
    case BACK_EDGE:
        g_hash_table_insert(reader->scope->back_edges,
                            GINT_TO_POINTER(find_integer(attributes, "to-layer", -1)),
                            GSIZE_TO_POINTER(find_integer(attributes, "from-layer", -1) + 1));
        return true;
    default:
        return true;
    }
}

static bool end(struct reader *reader, enum element element, const char *name) {
    switch (element) {
    case GRAPH:
        return end_graph(reader, name);
    case LAYER:
        return end_layer(reader);
    case DIM:
        return im_ir_read_dimension(reader->scope->tensor, g_strstrip(reader->dim->str),
                                    reader->err);
    default:
        return true;
    }
}

static void check(struct reader *reader, bool succeeded) {
    if (succeeded)
        return;
    im_error_prepend(reader->err, "line %lu", XML_GetCurrentLineNumber(reader->parser));
    reader->failed = true;
    XML_StopParser(reader->parser, XML_FALSE);
}

static enum element innermost(const struct reader *reader) {
    guint depth = reader->open_elements->len;

    return depth > 0 ? g_array_index(reader->open_elements, enum element, depth - 1) : DOCUMENT;
}

static void on_start(void *context, const char *name, const char **attributes) {
    struct reader *reader = context;
    enum element parent = innermost(reader);

    if (reader->failed)
        return;
    for (size_t i = 0; reader->skipped_depth == 0 && i < G_N_ELEMENTS(grammar); i++) {
        if (grammar[i].parent == parent && strcmp(grammar[i].name, name) == 0) {
            g_array_append_vals(reader->open_elements, &grammar[i].element, 1);
            check(reader, start(reader, grammar[i].element, name, attributes));
            return;
        }
    }
    if (parent == DOCUMENT)
        check(reader,
              im_fail(reader->err, IM_ERR_FILE,
                      "this XML is not an OpenVINO IR: it starts with <%s>, not <net>", name));
    else if (++reader->skipped_depth > MAX_SKIPPED_DEPTH)
        check(reader,
              im_fail(reader->err, IM_ERR_FILE, "elements are nested deeper than the limit of %d",
                      MAX_SKIPPED_DEPTH));
}

static void on_end(void *context, const char *name) {
    struct reader *reader = context;
    enum element element = innermost(reader);

    if (reader->failed)
        return;
    if (reader->skipped_depth > 0) {
        reader->skipped_depth--;
        return;
    }
    g_array_set_size(reader->open_elements, reader->open_elements->len - 1);
    check(reader, end(reader, element, name));
}

static void on_text(void *context, const char *text, int length) {
    struct reader *reader = context;

    if (innermost(reader) == DIM && reader->dim->len < MAX_DIM_BYTES)
        g_string_append_len(reader->dim, text, MIN(length, MAX_DIM_BYTES));
}

static void on_doctype(void *context, const char *name G_GNUC_UNUSED,
                       const char *system_id G_GNUC_UNUSED, const char *public_id G_GNUC_UNUSED,
                       int has_subset G_GNUC_UNUSED) {
    struct reader *reader = context;

    check(reader, im_fail(reader->err, IM_ERR_FILE,
                          "XML entities and document types are refused, as no IR has them; remove "
                          "the <!DOCTYPE>"));
}

static bool feed(struct reader *reader, const uint8_t *bytes, size_t size) {
    XML_SetUserData(reader->parser, reader);
    XML_SetElementHandler(reader->parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader->parser, on_text);
    XML_SetStartDoctypeDeclHandler(reader->parser, on_doctype);
    for (size_t done = 0; done < size;) {
        size_t chunk = MIN(size - done, CHUNK_BYTES);
        const char *text = (const char *)bytes + done;

        done += chunk;
        if (XML_Parse(reader->parser, text, (int)chunk, done == size) == XML_STATUS_OK)
            continue;
        return !reader->failed &&
               im_fail(reader->err, IM_ERR_FILE, "line %lu: the XML is cut or corrupt (%s)",
                       XML_GetCurrentLineNumber(reader->parser),
                       XML_ErrorString(XML_GetErrorCode(reader->parser)));
    }
    return true;
}

/* OpenVINO's own rule: the last extension becomes ".bin". */
static char *weights_path(const char *path) {
    const char *dot = strrchr(path, '.');
    size_t stem_length = dot && !strchr(dot, '/') ? (size_t)(dot - path) : strlen(path);

    return g_strdup_printf("%.*s.bin", (int)stem_length, path);
}

static bool finish(struct reader *reader, const char *weights) {
    struct im_builder *builder = reader->scope->builder;
    g_autofree char *name = weights ? g_path_get_basename(weights) : NULL;

    if (name && reader->needs_weights && !im_builder_add_external_file(builder, name, reader->err))
        return false;
    return im_builder_finish(builder, reader->err) &&
           (reader->graph->layer_count > 0 ||
            im_fail(reader->err, IM_ERR_FILE, "the <net> has no layers"));
}

static bool parse(struct im_graph *graph, const uint8_t *bytes, size_t size, const char *path,
                  struct im_error *err) {
    g_autofree char *weights = path ? weights_path(path) : NULL;
    struct im_error absent = {0};
    struct reader reader = {
        .parser = XML_ParserCreate(NULL),
        .graph = graph,
        .err = err,
        .weights = weights ? im_file_map(weights, &absent) : NULL,
        .open_elements = g_array_new(FALSE, FALSE, sizeof(enum element)),
        .dim = g_string_new(NULL),
    };
    bool parsed = feed(&reader, bytes, size) && finish(&reader, weights);

    while (reader.scope) {
        struct im_ir_scope *outer = reader.scope->outer;

        im_ir_scope_free(reader.scope);
        reader.scope = outer;
    }
    g_string_free(reader.dim, TRUE);
    g_array_unref(reader.open_elements);
    g_clear_pointer(&reader.weights, g_bytes_unref);
    XML_ParserFree(reader.parser);
    return parsed;
}

static bool recognise(const uint8_t *bytes, size_t size) {
    size_t at = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;

    if (size >= 4 && (memcmp(bytes, "\xff\xfe<", 4) == 0 || memcmp(bytes, "\xfe\xff\0<", 4) == 0))
        return true;
    while (at < size && g_ascii_isspace(bytes[at]))
        at++;
    return at < size && bytes[at] == '<';
}

const struct im_reader im_reader_ir = {
    .format = "ir",
    .title = "OpenVINO IR",
    .recognise = recognise,
    .parse = parse,
    .infer = im_ir_infer,
    .expose = im_ir_expose,
};
