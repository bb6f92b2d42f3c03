#include "graph/product_weights.h"

#include <string.h>

#include "graph/bytes.h"

static const double most_unexplained = 0.05;

struct census {
    GHashTable *seen, *storage_keys;
    double bytes, unexplained_parameters;
    bool unknown;
};

static void add_bytes(struct census *census, int64_t bytes) {
    census->unknown |= bytes < 0;
    census->bytes += (double)bytes;
}

/* Follows constant inputs back through what unpacks them. */
static void add_weights(struct census *census, const struct im_layer *product) {
    g_autoptr(GPtrArray) pending = g_ptr_array_new();

    g_ptr_array_add(pending, (void *)product);
    while (pending->len > 0) {
        const struct im_layer *layer = g_ptr_array_remove_index(pending, pending->len - 1);

        for (size_t i = 0; i < layer->input_count; i++) {
            struct im_tensor *tensor = layer->inputs[i];

            if (!tensor || !tensor->constant || !g_hash_table_add(census->seen, tensor))
                continue;
            if (!tensor->stored && tensor->producer)
                g_ptr_array_add(pending, tensor->producer);
            else if (!tensor->storage_key ||
                     g_hash_table_add(census->storage_keys, &tensor->storage_key))
                add_bytes(census,
                          im_elements_bytes(tensor->type, im_shape_elements(&tensor->shape)));
        }
    }
}

static void add_graph(struct census *census, const struct im_graph *graph) {
    /* Its layers stand for what one token reads of each weight, as of a few experts among many. */
    bool by_layer = strcmp(graph->format, "gguf") == 0;

    for (size_t i = 0; i < graph->layer_count; i++) {
        const struct im_layer *layer = graph->layers[i];

        if (layer->op_class == IM_CLASS_MATMUL && by_layer)
            add_bytes(census, layer->bytes);
        else if (layer->op_class == IM_CLASS_MATMUL || layer->op_class == IM_CLASS_CONVOLUTION)
            add_weights(census, layer);
        else if (layer->op_class == IM_CLASS_OTHER)
            census->unexplained_parameters += (double)MAX(layer->parameters, 0);
        for (size_t j = 0; j < layer->attribute_count; j++) {
            if (layer->attributes[j].kind == IM_ATTRIBUTE_GRAPH)
                add_graph(census, layer->attributes[j].graph);
        }
    }
}

int64_t im_graph_product_weight_bytes(const struct im_graph *graph) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) storage_keys = g_hash_table_new(g_int64_hash, g_int64_equal);
    struct census census = {.seen = seen, .storage_keys = storage_keys};

    add_graph(&census, graph);
    return census.unknown || census.bytes >= (double)INT64_MAX ||
                   census.unexplained_parameters > most_unexplained * (double)graph->parameters
               ? IM_UNKNOWN
               : (int64_t)census.bytes;
}
