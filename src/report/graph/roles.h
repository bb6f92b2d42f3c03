/* Tells the layers that work on the data from those around them. */
#ifndef IM_REPORT_GRAPH_ROLES_H
#define IM_REPORT_GRAPH_ROLES_H

#include "graph/graph.h"

enum im_role {
    IM_ROLE_WORK,
    IM_ROLE_PORT,     /* IR's Parameter and Result */
    IM_ROLE_CONSTANT, /* holds or prepares weights */
    IM_ROLE_SHAPE,    /* computes with shapes and constants alone */
};

/* One for each layer, by its index. Free the array with g_free(). */
enum im_role *im_graph_roles(const struct im_graph *graph);
/* False for a layer of a subgraph, whose index means something else. */
bool im_graph_holds(const struct im_graph *graph, const struct im_layer *layer);

#endif
