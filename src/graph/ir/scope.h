/* One IR graph while it is read: turns the numbers of its layers and ports into edges. */
#ifndef IM_GRAPH_IR_SCOPE_H
#define IM_GRAPH_IR_SCOPE_H

#include "graph/ir/ir.h"

enum { IM_IR_MAX_BODIES = 2 }; /* If has two; loops use the first */

struct im_ir_edge {
    int64_t from_layer, from_port, to_layer, to_port;
};

/* A binding as the file has it. */
struct im_ir_mapped_port {
    struct im_ir_binding binding;
    size_t body;
    int64_t layer_id;
};

struct im_ir_scope {
    struct im_builder *builder;
    struct im_ir_scope *outer;
    struct im_arena *scratch;
    GHashTable *layers_by_id, *ports;
    GPtrArray *layers;
    GArray *edges; /* struct im_ir_edge */

    /* The layer that is open. */
    struct im_layer *layer;
    int64_t layer_id;
    const char *shape_text;
    GPtrArray *outputs;
    struct im_tensor *tensor; /* of its latest output port */
    struct im_ir_scope *bodies[IM_IR_MAX_BODIES];
    size_t mapped_body;     /* whose port map is open */
    GArray *mapped_ports;   /* struct im_ir_mapped_port */
    GHashTable *back_edges; /* a result's layer id, plus 1, by that of the input it feeds */
};

/* Takes the builder. */
struct im_ir_scope *im_ir_scope_new(struct im_builder *builder, struct im_ir_scope *outer);
void im_ir_scope_free(struct im_ir_scope *scope);

bool im_ir_scope_start_layer(struct im_ir_scope *scope, int64_t id, const char *name,
                             const char *type, struct im_error *err);
bool im_ir_scope_add_port(struct im_ir_scope *scope, int64_t id, bool is_output,
                          struct im_error *err);
/* Takes a linked body of the open layer. */
void im_ir_scope_keep_body(struct im_ir_scope *scope, size_t which, struct im_ir_scope *body);
bool im_ir_scope_end_layer(struct im_ir_scope *scope, struct im_error *err);
/* Connects the ports and lists the outputs. */
bool im_ir_scope_link(struct im_ir_scope *scope, struct im_error *err);

#endif
