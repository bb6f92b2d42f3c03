/* A copy of a model's file that lets its inner tensors be read and fed. Every runtime that reads
 * the format can then hand them over, on any target. */
#ifndef IM_GRAPH_EXPOSE_H
#define IM_GRAPH_EXPOSE_H

#include "graph/graph.h"

/* The layers that read `tensor` read a new input in its place. */
struct im_cut {
    const struct im_tensor *tensor;
    const char *name; /* of the input: letters, digits and '_' */
    enum im_dtype type;
    struct im_shape shape; /* of a known rank */
};

/* All tensors are of the top graph, and none is listed twice. */
struct im_exposure {
    /* These follow the model's own outputs, of which none is among them. */
    IM_LIST_OF(const struct im_tensor *) outputs;
    IM_LIST_OF(struct im_cut) cuts; /* their inputs follow the model's own */
};

bool im_graph_can_expose(const struct im_graph *graph);
/* Appends the changed copy of the bytes that `graph` was read from. The copy needs the same
 * external files. It has no signatures, and runs the one that `graph` is. */
bool im_graph_expose(const struct im_graph *graph, const uint8_t *bytes, size_t size,
                     const struct im_exposure *exposure, struct im_buf *out, struct im_error *err);

#endif
