/* The log that Arm Compute Library's graph API writes when it is built with logging=1: a line for
 * each node that it will run, in execution order. */
#ifndef IM_GRAPH_ACL_LOG_H
#define IM_GRAPH_ACL_LOG_H

#include "graph/graph.h"

enum {
    IM_ACL_MAX_LOG_BYTES = 64 << 20,
    IM_ACL_MAX_NODES = 20000,
    IM_ACL_MAX_LINE_BYTES = 4096,
    IM_ACL_MAX_RANK = 6,
};

/* As the library prints it: innermost first. It drops the outer dimensions that are 1. */
struct im_acl_shape {
    int rank; /* 0 if the log has none */
    int64_t dims[IM_ACL_MAX_RANK];
};

struct im_acl_field {
    const char *key; /* "Num Inputs" is "num_inputs" */
    const char *value;
};

struct im_acl_node {
    size_t line;
    const char *name; /* empty in releases before 18.11 */
    const char *type; /* "GEMMConvolutionLayer" */
    const char *fused_activation;
    struct im_acl_field *fields;
    size_t field_count;
    /* The configure() records since the node before, outermost function first. Each is one text,
     * which starts with the function's name. */
    const char **records;
    size_t record_count;
};

bool im_acl_is_log(const uint8_t *bytes, size_t size);
/* Returns at least one struct im_acl_node, with their parts in `arena`. A graph that the log
 * repeats is read once; different graphs are an error. */
GArray *im_acl_log_parse(const uint8_t *bytes, size_t size, struct im_arena *arena,
                         struct im_error *err);
/* NULL if the node has no such field. */
const char *im_acl_node_field(const struct im_acl_node *node, const char *key);

/* "3,227,227", or "227x227x3" in older releases. */
bool im_acl_shape_parse(const char *text, struct im_acl_shape *shape);
/* 1 past the rank. */
int64_t im_acl_shape_dim(const struct im_acl_shape *shape, int axis);
int64_t im_acl_shape_elements(const struct im_acl_shape *shape);
/* Whether both are known, and agree on every axis but `ignored_axis`, which may be IM_UNKNOWN. */
bool im_acl_shapes_agree(const struct im_acl_shape *a, const struct im_acl_shape *b,
                         int ignored_axis);

#endif
