/* What the files of the Core ML reader share. */
#ifndef IM_GRAPH_COREML_COREML_H
#define IM_GRAPH_COREML_COREML_H

#include "graph/builder.h"
#include "graph/coreml/schema.h"
#include "graph/protobuf.h"

enum im_coreml_dialect {
    IM_COREML_MODELS, /* each layer is a whole model */
    IM_COREML_NEURAL_NETWORK,
    IM_COREML_PROGRAM,
};

/* A layer's `reader_data`. A pipeline's models are read into one graph, so layers differ. */
struct im_coreml_kind {
    enum im_coreml_dialect dialect;
    /* Which inputs a network sees as [sequence, batch, channels, height, width]. */
    bool rank_5_arrays, rank_5_images;
    const char *const *parameters; /* in a program: the name of each input */
};

/* The names of one graph. Unlike the builder's, a name may be given a new tensor. */
struct im_coreml_scope {
    struct im_builder *builder;
    struct im_arena *arena;
    const struct im_coreml_scope *outer;
    GHashTable *tensors;
    const struct im_coreml_kind *kind; /* of the layers that are being read */
    int pipeline_depth;                /* above 0, the builder is that of the outer scope */
};

/* Takes the builder. */
struct im_coreml_scope *im_coreml_scope_new(struct im_builder *builder,
                                            const struct im_coreml_scope *outer);
/* For a subgraph of `layer`, which gets it as an attribute. NULL if nested too deeply. */
struct im_coreml_scope *im_coreml_scope_nest(const struct im_coreml_scope *outer,
                                             struct im_layer *layer, const char *attribute,
                                             struct im_error *err);
/* For a model in a pipeline, whose inner names are its own. NULL if nested too deeply. */
struct im_coreml_scope *im_coreml_scope_enter(const struct im_coreml_scope *outer,
                                              struct im_error *err);
void im_coreml_scope_free(struct im_coreml_scope *scope);
IM_DEFINE_AUTOPTR(im_coreml_scope, im_coreml_scope_free)

struct im_tensor *im_coreml_define(struct im_coreml_scope *scope, struct im_pb_bytes name);
/* NULL if there is none. */
struct im_tensor *im_coreml_find(const struct im_coreml_scope *scope, struct im_pb_bytes name);
/* Makes a tensor if there is none, which the builder then reports as a dangling edge. */
struct im_tensor *im_coreml_use(struct im_coreml_scope *scope, struct im_pb_bytes name);
/* Replaces a layer's inputs or outputs. */
struct im_tensor **im_coreml_keep(const struct im_coreml_scope *scope, const GPtrArray *tensors,
                                  size_t *count);
/* NULL if the table has none of that number. */
const struct im_coreml_field *im_coreml_field(const struct im_coreml_field *table, uint32_t number);

/* These add layers to a scope in which the model's inputs are defined. */
bool im_coreml_read_network(struct im_coreml_scope *scope, struct im_pb_bytes network,
                            struct im_error *err);
/* `function_name` is empty for the main one. */
bool im_coreml_read_program(struct im_coreml_scope *scope, struct im_pb_bytes program,
                            struct im_pb_bytes function_name, struct im_error *err);

/* A program's layer's input of that name, or NULL. */
struct im_tensor *im_coreml_argument(const struct im_layer *layer, const char *parameter);

bool im_coreml_infer(struct im_graph *graph, struct im_error *err);

#endif
