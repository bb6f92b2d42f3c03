/* How much memory each layer touches. docs/counting.md has the rules. */
#ifndef IM_GRAPH_BYTES_H
#define IM_GRAPH_BYTES_H

#include "graph/graph.h"

/* The size of that many elements, in whole bytes. IM_UNKNOWN for an unknown count, and for a type
 * that is unknown or has no fixed size. */
int64_t im_elements_bytes(enum im_dtype type, int64_t elements);
/* The same for elements of a tensor, whose type may be one of blocks. */
int64_t im_tensor_bytes(const struct im_tensor *tensor, int64_t elements);
/* How many elements of an input the layer reads: 0 of a setting, or of one that is left out. Needs
 * the layer's class and settings. May be IM_UNKNOWN. */
int64_t im_layer_elements_read(const struct im_layer *layer, size_t index);
/* Once shapes and classes are known: sets `bytes` of each layer, in subgraphs too. */
void im_graph_count_bytes(struct im_graph *graph);

#endif
