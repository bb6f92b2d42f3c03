#include "graph/totals.h"

#include <math.h>
#include <string.h>

#include "graph/bytes.h"

static struct im_graph *subgraph(const struct im_layer *layer, size_t attribute) {
    return layer->attributes[attribute].kind == IM_ATTRIBUTE_GRAPH
               ? layer->attributes[attribute].graph
               : NULL;
}

static void add_known(int64_t *sum, bool *complete, int64_t amount) {
    if (amount < 0 || amount >= INT64_MAX - *sum)
        *complete = false;
    else
        *sum += amount;
}

static bool is_data_input(const struct im_layer *layer, size_t index) {
    return layer->inputs[index] && !(layer->setting_inputs >> MIN(index, 31) & 1);
}

static void clear_marks(struct im_graph *graph) {
    for (size_t i = 0; i < graph->tensor_count; i++)
        graph->tensors[i]->carries_data = graph->tensors[i]->counted = false;
    for (size_t i = 0; i < graph->layer_count; i++) {
        for (size_t a = 0; a < graph->layers[i]->attribute_count; a++) {
            if (subgraph(graph->layers[i], a))
                clear_marks(subgraph(graph->layers[i], a));
        }
    }
}

/* Whether the layer computes data rather than settings. One whose outputs nobody reads does. */
static bool makes_data(const struct im_layer *layer) {
    bool used = false;

    for (size_t i = 0; i < layer->output_count; i++) {
        if (layer->outputs[i] && layer->outputs[i]->carries_data)
            return true;
        used |= layer->outputs[i] && layer->outputs[i]->consumer_count > 0;
    }
    return !used;
}

/* Marks what flows into the outputs as data. Constants that only serve to compute a shape are
 * never reached, and so are not counted as parameters. */
static void mark_data(struct im_graph *graph) {
    for (size_t i = 0; i < graph->output_count; i++)
        graph->outputs[i]->carries_data = true;
    for (size_t i = graph->layer_count; i-- > 0;) {
        const struct im_layer *layer = graph->layers[i];

        if (!makes_data(layer))
            continue;
        for (size_t j = 0; j < layer->input_count; j++) {
            if (is_data_input(layer, j))
                layer->inputs[j]->carries_data = true;
        }
        for (size_t a = 0; a < layer->attribute_count; a++) {
            if (subgraph(layer, a))
                mark_data(subgraph(layer, a));
        }
    }
}

struct census {
    GHashTable *storage_keys;
    GPtrArray *pending;
};

static bool is_first_use(GHashTable *storage_keys, const struct im_tensor *tensor) {
    return !tensor->storage_key || g_hash_table_add(storage_keys, (void *)&tensor->storage_key);
}

static void push_constant_inputs(struct census *census, const struct im_layer *layer) {
    for (size_t i = 0; i < layer->input_count; i++) {
        if (is_data_input(layer, i) && layer->inputs[i]->constant)
            g_ptr_array_add(census->pending, layer->inputs[i]);
    }
}

/* Follows constant inputs back through casts and the like, to weights that nobody has claimed. */
static void claim_weights(struct census *census, const struct im_layer *layer, int64_t *sum,
                          bool *complete) {
    push_constant_inputs(census, layer);
    while (census->pending->len > 0) {
        struct im_tensor *tensor =
            g_ptr_array_remove_index(census->pending, census->pending->len - 1);

        if (tensor->counted || !tensor->carries_data)
            continue;
        tensor->counted = true;
        if (!tensor->stored && tensor->producer)
            push_constant_inputs(census, tensor->producer);
        else if (tensor->stored && tensor->shape.rank != 0 &&
                 is_first_use(census->storage_keys, tensor))
            add_known(sum, complete,
                      tensor->packed_count ? tensor->packed_count
                                           : im_shape_elements(&tensor->shape));
    }
}

/* Whether the layer only turns weights into other weights, for later layers to claim. */
static bool prepares_weights(const struct im_layer *layer) {
    bool used = false;

    for (size_t i = 0; i < layer->output_count; i++) {
        if (layer->outputs[i] && !layer->outputs[i]->constant)
            return false;
        used |= layer->outputs[i] && layer->outputs[i]->consumer_count > 0;
    }
    return used;
}

static void add_up(struct census *census, struct im_graph *graph) {
    graph->parameters = graph->macs = 0;
    graph->parameters_complete = graph->macs_complete = true;
    for (size_t i = 0; i < graph->layer_count; i++) {
        struct im_layer *layer = graph->layers[i];
        int64_t parameters = 0;
        bool complete = true;

        if (!prepares_weights(layer) && makes_data(layer))
            claim_weights(census, layer, &parameters, &complete);
        for (size_t a = 0; a < layer->attribute_count; a++) {
            struct im_graph *inner = subgraph(layer, a);

            if (!inner)
                continue;
            add_up(census, inner);
            add_known(&parameters, &complete, inner->parameters);
            complete &= inner->parameters_complete;
        }
        layer->parameters = complete ? parameters : IM_UNKNOWN;
        if (layer->macs == INT64_MAX)
            layer->macs = IM_UNKNOWN;
        add_known(&graph->parameters, &graph->parameters_complete, layer->parameters);
        add_known(&graph->macs, &graph->macs_complete, layer->macs);
    }
}

void im_graph_add_up(struct im_graph *graph) {
    g_autoptr(GHashTable) storage_keys = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GPtrArray) pending = g_ptr_array_new();

    clear_marks(graph);
    mark_data(graph);
    add_up(&(struct census){.storage_keys = storage_keys, .pending = pending}, graph);
}

static int descending(int64_t a, int64_t b) {
    return (a < b) - (a > b);
}

static int by_work(const void *first, const void *second) {
    const struct im_operator_total *a = first, *b = second;

    if (a->macs != b->macs)
        return descending(a->macs, b->macs);
    return a->parameters != b->parameters ? descending(a->parameters, b->parameters)
                                          : strcmp(a->op, b->op);
}

struct im_operator_total *im_graph_operator_totals(const struct im_graph *graph, size_t *count) {
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    GArray *totals = g_array_new(TRUE, TRUE, sizeof(struct im_operator_total));

    for (size_t i = 0; i < graph->layer_count; i++) {
        const struct im_layer *layer = graph->layers[i];
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, layer->op));

        if (!place) {
            struct im_operator_total first = {
                .op = layer->op, .parameters_complete = true, .macs_complete = true};

            place = g_array_append_val(totals, first)->len;
            g_hash_table_insert(places, (char *)layer->op, GUINT_TO_POINTER(place));
        }
        struct im_operator_total *total =
            &g_array_index(totals, struct im_operator_total, place - 1);

        total->layer_count++;
        add_known(&total->parameters, &total->parameters_complete, layer->parameters);
        add_known(&total->macs, &total->macs_complete, layer->macs);
    }
    g_array_sort(totals, by_work);
    *count = totals->len;
    return (struct im_operator_total *)(void *)g_array_free(totals, FALSE);
}

static void add_weight(GArray *totals, const struct im_tensor *tensor) {
    const char *type = im_tensor_type_name(tensor);
    int64_t elements = im_shape_elements(&tensor->shape);
    guint place = 0;

    while (place < totals->len && g_array_index(totals, struct im_weight_total, place).type != type)
        place++;
    if (place == totals->len)
        g_array_append_vals(totals, &(struct im_weight_total){.type = type, .complete = true}, 1);
    struct im_weight_total *total = &g_array_index(totals, struct im_weight_total, place);

    total->tensor_count++;
    add_known(&total->elements, &total->complete, elements);
    add_known(&total->bytes, &total->complete, im_tensor_bytes(tensor, elements));
}

static void add_weights(const struct im_graph *graph, GArray *totals, GHashTable *storage_keys) {
    for (size_t i = 0; i < graph->tensor_count; i++) {
        const struct im_tensor *tensor = graph->tensors[i];

        if (tensor->stored && is_first_use(storage_keys, tensor))
            add_weight(totals, tensor);
    }
    for (size_t i = 0; i < graph->layer_count; i++) {
        for (size_t a = 0; a < graph->layers[i]->attribute_count; a++) {
            if (subgraph(graph->layers[i], a))
                add_weights(subgraph(graph->layers[i], a), totals, storage_keys);
        }
    }
}

static int by_bytes(const void *first, const void *second) {
    const struct im_weight_total *a = first, *b = second;

    return a->bytes != b->bytes ? descending(a->bytes, b->bytes) : g_strcmp0(a->type, b->type);
}

struct im_weight_total *im_graph_weight_totals(const struct im_graph *graph, size_t *count) {
    g_autoptr(GHashTable) storage_keys = g_hash_table_new(g_int64_hash, g_int64_equal);
    GArray *totals = g_array_new(TRUE, TRUE, sizeof(struct im_weight_total));

    add_weights(graph, totals, storage_keys);
    g_array_sort(totals, by_bytes);
    *count = totals->len;
    return (struct im_weight_total *)(void *)g_array_free(totals, FALSE);
}

double im_graph_bits_per_weight(const struct im_graph *graph) {
    size_t count;
    g_autofree struct im_weight_total *totals = im_graph_weight_totals(graph, &count);
    double bits = 0, elements = 0;

    for (size_t i = 0; i < count; i++) {
        bits += totals[i].complete ? 8 * (double)totals[i].bytes : NAN;
        elements += (double)totals[i].elements;
    }
    return elements > 0 ? bits / elements : NAN;
}
