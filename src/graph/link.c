#include "graph/link.h"

#include <string.h>

#include "graph/builder.h"

static void name_layer(struct im_layer *layer, GHashTable *taken, struct im_arena *arena) {
    char *name = im_arena_printf(arena, "%s_%zu", im_op_bare(layer->op), layer->index);
    size_t clashes = GPOINTER_TO_SIZE(g_hash_table_lookup(taken, name));

    layer->name = name;
    while (g_hash_table_contains(taken, layer->name))
        layer->name = im_arena_printf(arena, "%s_%zu", name, ++clashes);
    g_hash_table_add(taken, (char *)layer->name);
    g_hash_table_insert(taken, name, GSIZE_TO_POINTER(clashes));
}

/* Outer graphs go first, and so get the plainest names. */
static void name_layers(struct im_graph **graphs, size_t count) {
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) nameless = g_ptr_array_new();

    for (size_t g = count; g-- > 0;) {
        for (size_t i = 0; i < graphs[g]->layer_count; i++) {
            if (!*graphs[g]->layers[i]->name)
                g_ptr_array_add(nameless, graphs[g]->layers[i]);
        }
    }
    for (size_t g = 0; nameless->len > 0 && g < count; g++) {
        for (size_t i = 0; i < graphs[g]->layer_count; i++)
            g_hash_table_insert(taken, (char *)graphs[g]->layers[i]->name, NULL);
    }
    for (guint i = 0; i < nameless->len; i++)
        name_layer(nameless->pdata[i], taken, graphs[0]->arena);
}

static bool note_stated_shapes(struct im_graph *graph, struct im_error *err) {
    for (size_t i = 0; i < graph->tensor_count; i++) {
        struct im_tensor *tensor = graph->tensors[i];

        if (!im_tensor_check_size(tensor, err))
            return false;
        tensor->constant |= tensor->stored;
        tensor->stated_type = tensor->type;
        if (tensor->shape.rank >= 0)
            tensor->stated_shape =
                im_arena_copy(graph->arena, &tensor->shape, sizeof tensor->shape);
    }
    return true;
}

static bool link_producers(struct im_graph *graph, GHashTable *inputs, struct im_error *err) {
    for (size_t i = 0; i < graph->layer_count; i++) {
        struct im_layer *layer = graph->layers[i];

        for (size_t j = 0; j < layer->output_count; j++) {
            struct im_tensor *tensor = layer->outputs[j];

            if (!tensor)
                continue;
            if (tensor->producer)
                return im_fail(err, IM_ERR_FILE, "layers '%s' and '%s' both write tensor '%s'",
                               tensor->producer->name, layer->name, tensor->name);
            if ((layer->input_count > 0 || tensor->stored) && g_hash_table_contains(inputs, tensor))
                return im_fail(err, IM_ERR_FILE,
                               "layer '%s' writes the input '%s', which makes a cycle", layer->name,
                               tensor->name);
            tensor->producer = layer;
        }
    }
    return true;
}

/* What a layer waits for: its inputs, then whatever its subgraphs capture. */
struct needs {
    struct im_layer *layer;
    size_t input, attribute, capture;
};

static struct im_tensor *next_need(struct needs *needs) {
    const struct im_layer *layer = needs->layer;

    while (needs->input < layer->input_count) {
        if (layer->inputs[needs->input++])
            return layer->inputs[needs->input - 1];
    }
    for (; needs->attribute < layer->attribute_count; needs->attribute++, needs->capture = 0) {
        const struct im_attribute *attribute = &layer->attributes[needs->attribute];

        if (attribute->kind == IM_ATTRIBUTE_GRAPH &&
            needs->capture < attribute->graph->capture_count)
            return attribute->graph->captures[needs->capture++];
    }
    return NULL;
}

/* Whether something gives the tensor its value. A tensor of an outer graph is only noted as
 * captured here, and is checked when that graph is linked. */
static bool resolve(struct im_graph *graph, struct im_tensor *tensor, GHashTable *given,
                    GPtrArray *captures) {
    if (tensor->graph == graph)
        return tensor->producer || tensor->constant || g_hash_table_contains(given, tensor);
    if (g_hash_table_add(given, tensor))
        g_ptr_array_add(captures, tensor);
    return true;
}

static bool resolve_edges(struct im_graph *graph, GHashTable *given, struct im_error *err) {
    g_autoptr(GPtrArray) captures = g_ptr_array_new();

    for (size_t i = 0; i < graph->layer_count; i++) {
        struct needs needs = {.layer = graph->layers[i]};

        for (struct im_tensor *tensor; (tensor = next_need(&needs));) {
            if (!resolve(graph, tensor, given, captures))
                return im_fail(err, IM_ERR_FILE,
                               "dangling edge: layer '%s' reads tensor '%s', which nothing "
                               "produces",
                               needs.layer->name, tensor->name);
        }
    }
    for (size_t i = 0; i < graph->output_count; i++) {
        if (!resolve(graph, graph->outputs[i], given, captures))
            return im_fail(err, IM_ERR_FILE, "dangling edge: nothing produces the output '%s'",
                           graph->outputs[i]->name);
    }
    graph->capture_count = captures->len;
    graph->captures = im_arena_copy(graph->arena, captures->pdata, captures->len * sizeof(void *));
    return true;
}

/* Depth first, with a stack of its own, since a chain may be a million layers long. */
static bool sort_layers(struct im_graph *graph, struct im_error *err) {
    enum { UNSEEN, WAITING, PLACED };
    size_t count = graph->layer_count, placed = 0, depth = 0;
    g_autofree uint8_t *states = g_new0(uint8_t, count + 1);
    g_autofree struct needs *stack = g_new(struct needs, count + 1);
    g_autofree struct im_layer **order = g_new0(struct im_layer *, count + 1);

    for (size_t root = 0; root < count; root++) {
        if (states[root] == UNSEEN) {
            states[root] = WAITING;
            stack[depth++] = (struct needs){.layer = graph->layers[root]};
        }
        while (depth > 0) {
            const struct im_tensor *tensor = next_need(&stack[depth - 1]);
            struct im_layer *source = tensor && tensor->graph == graph ? tensor->producer : NULL;

            if (!tensor) {
                order[placed++] = stack[--depth].layer;
                states[stack[depth].layer->index] = PLACED;
            } else if (source && states[source->index] == WAITING) {
                return im_fail(err, IM_ERR_FILE,
                               "the graph has a cycle: layer '%s' depends on its own output '%s'",
                               source->name, tensor->name);
            } else if (source && states[source->index] == UNSEEN) {
                states[source->index] = WAITING;
                stack[depth++] = (struct needs){.layer = source};
            }
        }
    }
    memcpy(graph->layers, order, count * sizeof *order);
    for (size_t i = 0; i < count; i++)
        graph->layers[i]->index = i;
    return true;
}

static bool link_graph(struct im_graph *graph, struct im_error *err) {
    g_autoptr(GHashTable) given = g_hash_table_new(NULL, NULL);

    for (size_t i = 0; i < graph->input_count; i++) {
        if (!g_hash_table_add(given, graph->inputs[i]))
            return im_fail(err, IM_ERR_FILE, "the input '%s' is listed twice",
                           graph->inputs[i]->name);
    }
    return note_stated_shapes(graph, err) && link_producers(graph, given, err) &&
           resolve_edges(graph, given, err) && sort_layers(graph, err);
}

static void add_consumer(struct im_tensor *tensor, struct im_layer *layer) {
    size_t count = tensor->consumer_count;

    if (count > 0 && tensor->consumers[count - 1] == layer)
        return;
    /* The array is full whenever its length is a power of two. */
    if ((count & (count - 1)) == 0) {
        struct im_layer **grown =
            im_arena_array(tensor->graph->arena, MAX(count * 2, 1), sizeof *grown);

        if (count)
            memcpy(grown, tensor->consumers, count * sizeof *grown);
        tensor->consumers = grown;
    }
    tensor->consumers[tensor->consumer_count++] = layer;
}

/* A state or a random draw is new in each inference, even if its inputs are not. */
static bool varies_by_itself(const struct im_layer *layer) {
    static const char *const ops[] = {"ReadValue", "Bernoulli", "Multinomial", "MULTINOMIAL", NULL};

    return g_strv_contains(ops, layer->op) || g_ascii_strncasecmp(layer->op, "random", 6) == 0;
}

static void link_consumers(struct im_layer *layer) {
    struct needs needs = {.layer = layer};
    bool constant = layer->input_count > 0;

    for (size_t i = 0; i < layer->input_count; i++) {
        if (layer->inputs[i])
            add_consumer(layer->inputs[i], layer);
    }
    for (const struct im_tensor *tensor; constant && (tensor = next_need(&needs));)
        constant = tensor->constant;
    constant = constant && !varies_by_itself(layer);
    for (size_t i = 0; constant && i < layer->output_count; i++) {
        if (layer->outputs[i])
            layer->outputs[i]->constant = true;
    }
}

bool im_link_graphs(struct im_graph **graphs, size_t count, struct im_error *err) {
    name_layers(graphs, count);
    for (size_t g = 0; g < count; g++) {
        if (!link_graph(graphs[g], err))
            return false;
    }
    for (size_t g = count; g-- > 0;) {
        for (size_t i = 0; i < graphs[g]->layer_count; i++)
            link_consumers(graphs[g]->layers[i]);
    }
    return true;
}
