/* The weights that a model multiplies by. A language model reads them all for each token. */
#ifndef IM_GRAPH_PRODUCT_WEIGHTS_H
#define IM_GRAPH_PRODUCT_WEIGHTS_H

#include "graph/graph.h"

/* After im_graph_infer(): their size as stored, with their scales. IM_UNKNOWN if one has no known
 * size, or if operators that we do not know hold a good part of the parameters. */
int64_t im_graph_product_weight_bytes(const struct im_graph *graph);

#endif
