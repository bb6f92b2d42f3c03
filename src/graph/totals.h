/* Sums over a graph of any format, after im_graph_infer(). docs/counting.md has the rules. */
#ifndef IM_GRAPH_TOTALS_H
#define IM_GRAPH_TOTALS_H

#include "graph/graph.h"

/* Sums of what is known. A layer's subgraphs count towards its own operator. */
struct im_operator_total {
    const char *op;
    size_t layer_count;
    int64_t parameters, macs;
    bool parameters_complete, macs_complete;
};

/* Most MACs first, then most parameters, then by name. Free the array with g_free(). */
struct im_operator_total *im_graph_operator_totals(const struct im_graph *graph, size_t *count);

/* Every stored tensor once, be it a parameter or not. */
struct im_weight_total {
    const char *type; /* as from im_tensor_type_name() */
    size_t tensor_count;
    int64_t elements, bytes;
    bool complete; /* false if a size is unknown, as that of strings is */
};

/* Most bytes first. Free the array with g_free(). */
struct im_weight_total *im_graph_weight_totals(const struct im_graph *graph, size_t *count);

/* Over all stored tensors, with the scales of quantized ones. NaN if a size is unknown. */
double im_graph_bits_per_weight(const struct im_graph *graph);

/* The last step of im_graph_infer(): sets each layer's parameters, and the graphs' sums. A stored
 * tensor counts once, for the first layer that combines it with data, unless it is a scalar or
 * only ever reaches `setting_inputs`. */
void im_graph_add_up(struct im_graph *graph);

#endif
