/* The work behind im_builder_finish(). */
#ifndef IM_GRAPH_LINK_H
#define IM_GRAPH_LINK_H

#include "graph/graph.h"

/* All graphs of a model, each before the one that contains it. */
bool im_link_graphs(struct im_graph **graphs, size_t count, struct im_error *err);

#endif
