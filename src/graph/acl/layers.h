/* What the nodes of a log do, and how they are joined. */
#ifndef IM_GRAPH_ACL_LAYERS_H
#define IM_GRAPH_ACL_LAYERS_H

#include "graph/acl/log.h"

/* Where a layout has its axes, innermost first. Weights have them in the same places. */
struct im_acl_layout {
    const char *name;
    int width, height, channels;
};

enum im_acl_class {
    IM_ACL_UNKNOWN,
    IM_ACL_PLAIN, /* has neither weights nor MACs */
    IM_ACL_CONVOLUTION,
    IM_ACL_DEPTHWISE,
    IM_ACL_DECONVOLUTION,
    IM_ACL_FULLY_CONNECTED,
    IM_ACL_POOLING,
    IM_ACL_LRN,
    IM_ACL_BATCH_NORMALIZATION,
    IM_ACL_ACTIVATION,
    IM_ACL_PRELU,
    IM_ACL_SOFTMAX,
    IM_ACL_RESHAPE,
    IM_ACL_CONCATENATION,
    IM_ACL_BINARY,
    IM_ACL_ARG_MIN_MAX,
};

struct im_acl_layer {
    const struct im_acl_node *node;
    enum im_acl_class class;
    struct im_acl_shape input, weights, output;
    const struct im_acl_layout *layout; /* NULL if nothing tells it */
    struct im_operation operation;
    bool has_bias;
    int64_t macs;
    /* The earlier layers whose outputs it reads. NULL stands for one that cannot be told; the first
     * layer reads the model's input. */
    struct im_acl_layer **sources;
    size_t source_count;
    bool is_read;     /* it is some layer's source */
    bool is_replaced; /* a layer of the same shape, such as an activation, took its place */
};

/* layers.c: fills all but the sources. Fails on a line that is cut or whose shapes are unsound. */
bool im_acl_describe(const GArray *nodes, struct im_acl_layer *layers, struct im_error *err);
/* edges.c: finds the sources, from the order and the shapes. */
void im_acl_find_edges(struct im_acl_layer *layers, size_t count, struct im_arena *arena);

#endif
