/* Inference for formats whose files state the shapes of their tensors. A stated shape holds as
 * long as the inputs that it depends on agree with the file; rules work out the rest. */
#ifndef IM_GRAPH_STATED_H
#define IM_GRAPH_STATED_H

#include "graph/graph.h"

bool im_stated_infer(struct im_graph *graph);

#endif
