/* The shapes of one call of a decoder. */
#ifndef IM_GRAPH_FEED_H
#define IM_GRAPH_FEED_H

#include "graph/graph.h"

/* Sizes its open inputs for `count` tokens that follow `held` in the cache. Infer it afterwards. */
void im_graph_size_feed(struct im_graph *graph, int64_t held, int64_t count);

#endif
