#include "graph/ir/scope.h"

#include <inttypes.h>
#include <string.h>

struct port {
    int64_t layer_id, id;
    bool is_output;
    struct im_layer *layer;
    size_t index;
};

static guint hash_port(const void *key) {
    const struct port *port = key;

    return (guint)port->layer_id * 2654435761U + (guint)port->id * 2 + port->is_output;
}

static gboolean same_port(const void *first, const void *second) {
    const struct port *a = first, *b = second;

    return a->layer_id == b->layer_id && a->id == b->id && a->is_output == b->is_output;
}

struct im_ir_scope *im_ir_scope_new(struct im_builder *builder, struct im_ir_scope *outer) {
    struct im_ir_scope *scope = g_new(struct im_ir_scope, 1);

    *scope = (struct im_ir_scope){
        .builder = builder,
        .outer = outer,
        .scratch = im_arena_new(),
        .layers_by_id = g_hash_table_new(NULL, NULL),
        .ports = g_hash_table_new(hash_port, same_port),
        .layers = g_ptr_array_new(),
        .edges = g_array_new(FALSE, FALSE, sizeof(struct im_ir_edge)),
        .outputs = g_ptr_array_new(),
        .mapped_ports = g_array_new(FALSE, FALSE, sizeof(struct im_ir_mapped_port)),
        .back_edges = g_hash_table_new(NULL, NULL),
    };
    return scope;
}

void im_ir_scope_free(struct im_ir_scope *scope) {
    if (!scope)
        return;
    for (size_t i = 0; i < IM_IR_MAX_BODIES; i++)
        im_ir_scope_free(scope->bodies[i]);
    g_hash_table_unref(scope->back_edges);
    g_array_unref(scope->mapped_ports);
    g_ptr_array_unref(scope->outputs);
    g_array_unref(scope->edges);
    g_ptr_array_unref(scope->layers);
    g_hash_table_unref(scope->ports);
    g_hash_table_unref(scope->layers_by_id);
    im_arena_free(scope->scratch);
    im_builder_free(scope->builder);
    g_free(scope);
}

bool im_ir_scope_start_layer(struct im_ir_scope *scope, int64_t id, const char *name,
                             const char *type, struct im_error *err) {
    scope->layer = im_builder_add_layer(scope->builder, name, type, 0, 0, err);
    if (!scope->layer)
        return false;
    if (!g_hash_table_insert(scope->layers_by_id, GINT_TO_POINTER(id), scope->layer))
        return im_fail(err, IM_ERR_FILE, "two layers have the id %" PRId64, id);
    g_ptr_array_add(scope->layers, scope->layer);
    g_ptr_array_set_size(scope->outputs, 0);
    scope->layer_id = id;
    scope->shape_text = NULL;
    return true;
}

bool im_ir_scope_add_port(struct im_ir_scope *scope, int64_t id, bool is_output,
                          struct im_error *err) {
    struct im_layer *layer = scope->layer;
    struct port port = {scope->layer_id, id, is_output, layer,
                        is_output ? layer->output_count++ : layer->input_count++};

    if (!g_hash_table_add(scope->ports, im_arena_copy(scope->scratch, &port, sizeof port)))
        return im_fail(err, IM_ERR_FILE, "layer '%s' has two ports with the id %" PRId64,
                       layer->name, id);
    if (is_output) {
        scope->tensor = im_builder_new_tensor(scope->builder, NULL);
        scope->tensor->name = layer->name;
        g_ptr_array_add(scope->outputs, scope->tensor);
    }
    return true;
}

void im_ir_scope_keep_body(struct im_ir_scope *scope, size_t which, struct im_ir_scope *body) {
    im_ir_scope_free(scope->bodies[which]);
    scope->bodies[which] = body;
}

static int by_external_port(const void *first, const void *second) {
    const struct im_ir_mapped_port *a = first, *b = second;

    return (a->binding.external > b->binding.external) -
           (a->binding.external < b->binding.external);
}

static const struct im_tensor *find_fed_back(const struct im_ir_scope *scope,
                                             const struct im_ir_scope *body,
                                             const struct im_ir_mapped_port *port) {
    size_t from =
        GPOINTER_TO_SIZE(g_hash_table_lookup(scope->back_edges, GINT_TO_POINTER(port->layer_id)));
    const struct im_layer *result =
        body && from > 0 ? g_hash_table_lookup(body->layers_by_id, GSIZE_TO_POINTER(from - 1))
                         : NULL;

    return result && !port->binding.is_output ? im_layer_input(result, 0) : NULL;
}

/* Like OpenVINO, takes an input's id as its position, and numbers outputs in the order of theirs.
 */
static bool bind_bodies(struct im_ir_scope *scope, struct im_error *err) {
    struct im_arena *arena = im_builder_graph(scope->builder)->arena;
    int64_t output_counts[IM_IR_MAX_BODIES] = {0};

    g_array_sort(scope->mapped_ports, by_external_port);
    for (guint i = 0; i < scope->mapped_ports->len; i++) {
        struct im_ir_mapped_port *port =
            &g_array_index(scope->mapped_ports, struct im_ir_mapped_port, i);
        const struct im_ir_scope *body = scope->bodies[port->body];
        void *id = GINT_TO_POINTER(port->layer_id);
        const struct im_layer *inner = body ? g_hash_table_lookup(body->layers_by_id, id) : NULL;
        struct im_ir_binding *binding = &port->binding;

        if (inner && binding->is_output)
            binding->inner = im_layer_input(inner, 0);
        else if (inner && strcmp(inner->op, "Parameter") == 0)
            binding->inner = im_layer_output(inner, 0);
        if (!binding->inner)
            return im_fail(err, IM_ERR_FILE,
                           "dangling edge: the port map of '%s' names layer %" PRId64
                           ", which is no input or output of its body",
                           scope->layer->name, port->layer_id);
        if (binding->is_output && binding->external >= 0)
            binding->external = output_counts[port->body]++;
        binding->body = binding->inner->graph;
        binding->fed_back = find_fed_back(scope, body, port);
        binding->next = scope->layer->reader_data;
        scope->layer->reader_data = im_arena_copy(arena, binding, sizeof *binding);
    }
    return true;
}

bool im_ir_scope_end_layer(struct im_ir_scope *scope, struct im_error *err) {
    struct im_arena *arena = im_builder_graph(scope->builder)->arena;
    struct im_layer *layer = scope->layer;
    bool bound = bind_bodies(scope, err);

    layer->inputs = im_arena_array(arena, layer->input_count, sizeof *layer->inputs);
    layer->outputs = im_arena_array(arena, layer->output_count, sizeof *layer->outputs);
    for (size_t i = 0; i < layer->output_count; i++) {
        layer->outputs[i] = scope->outputs->pdata[i];
        if (layer->output_count > 1)
            layer->outputs[i]->name = im_arena_printf(arena, "%.1000s.%zu", layer->name, i);
    }
    for (size_t i = 0; i < IM_IR_MAX_BODIES; i++)
        im_ir_scope_keep_body(scope, i, NULL);
    g_array_set_size(scope->mapped_ports, 0);
    g_hash_table_remove_all(scope->back_edges);
    return bound;
}

static const struct port *find_port(const struct im_ir_scope *scope, int64_t layer_id, int64_t id,
                                    bool is_output, struct im_error *err) {
    struct port key = {.layer_id = layer_id, .id = id, .is_output = is_output};
    const struct port *port = g_hash_table_lookup(scope->ports, &key);

    if (!port)
        im_error_set(err, IM_ERR_FILE,
                     "dangling edge: there is no layer %" PRId64 " with the %s port %" PRId64,
                     layer_id, is_output ? "output" : "input", id);
    return port;
}

static bool connect_edge(const struct im_ir_scope *scope, const struct im_ir_edge *edge,
                         struct im_error *err) {
    const struct port *from = find_port(scope, edge->from_layer, edge->from_port, true, err);
    const struct port *to =
        from ? find_port(scope, edge->to_layer, edge->to_port, false, err) : NULL;

    if (!to)
        return false;

    struct im_tensor *tensor = from->layer->outputs[from->index];
    if (to->layer->inputs[to->index] && to->layer->inputs[to->index] != tensor)
        return im_fail(err, IM_ERR_FILE, "two edges end at port %" PRId64 " of layer '%s'", to->id,
                       to->layer->name);
    to->layer->inputs[to->index] = tensor;
    return true;
}

bool im_ir_scope_link(struct im_ir_scope *scope, struct im_error *err) {
    for (guint i = 0; i < scope->edges->len; i++) {
        if (!connect_edge(scope, &g_array_index(scope->edges, struct im_ir_edge, i), err))
            return false;
    }
    for (guint i = 0; i < scope->layers->len; i++) {
        const struct im_layer *layer = scope->layers->pdata[i];

        for (size_t j = 0; j < layer->input_count; j++) {
            if (!layer->inputs[j])
                return im_fail(err, IM_ERR_FILE,
                               "dangling edge: nothing leads to input %zu of layer '%s'", j,
                               layer->name);
        }
        if ((strcmp(layer->op, "Result") == 0 || strcmp(layer->op, "Output") == 0) &&
            layer->input_count > 0)
            im_builder_add_output(scope->builder, layer->inputs[0]);
    }
    return true;
}
