/* How a reader fills a graph: add tensors and layers in any order, then finish. */
#ifndef IM_GRAPH_BUILDER_H
#define IM_GRAPH_BUILDER_H

#include "graph/graph.h"

struct im_builder;

/* For the top graph, whose arena is set. */
struct im_builder *im_builder_new(struct im_graph *graph);
/* For a new subgraph, which sees the names of the graphs around it and belongs to exactly one
 * attribute. Finish and free it before its parent. NULL past IM_MAX_NESTING. */
struct im_builder *im_builder_nest(struct im_builder *parent, struct im_error *err);
/* The same for a subgraph that sees no outer names, such as a function's body. */
struct im_builder *im_builder_nest_closed(struct im_builder *parent, struct im_error *err);
void im_builder_free(struct im_builder *builder);
IM_DEFINE_AUTOPTR(im_builder, im_builder_free)

struct im_graph *im_builder_graph(const struct im_builder *builder);

/* Every function here copies the text and arrays that it is given. A new tensor has an unknown
 * type and rank. By the end it must be an input, a layer's output or `stored`, if it is used. */

/* A new tensor that no look-up finds, for formats whose edges are numbers. */
struct im_tensor *im_builder_new_tensor(struct im_builder *builder, const char *name);
/* This graph's tensor of that name, made if need be. */
struct im_tensor *im_builder_define(struct im_builder *builder, const char *name);
/* The innermost tensor of that name, or NULL. */
struct im_tensor *im_builder_find(const struct im_builder *builder, const char *name);
/* The innermost tensor of that name, or else a new one in this graph. */
struct im_tensor *im_builder_use(struct im_builder *builder, const char *name);

void im_builder_add_input(struct im_builder *builder, struct im_tensor *tensor);
void im_builder_add_output(struct im_builder *builder, struct im_tensor *tensor);
/* Refuses a path that is absolute or leaves the model's folder. Repeats are dropped. */
bool im_builder_add_external_file(struct im_builder *builder, const char *path,
                                  struct im_error *err);

/* `name` may be NULL or empty. The caller fills `inputs` and `outputs`, which start as NULLs.
 * NULL past IM_MAX_LAYERS or IM_MAX_EDGES. */
struct im_layer *im_builder_add_layer(struct im_builder *builder, const char *name, const char *op,
                                      size_t input_count, size_t output_count,
                                      struct im_error *err);

/* The caller sets the value, in the graph's arena, before adding another. `count` starts as 1. */
struct im_attribute *im_builder_add_attribute(struct im_builder *builder, struct im_layer *layer,
                                              const char *name, enum im_attribute_kind kind);
void im_builder_add_integer(struct im_builder *builder, struct im_layer *layer, const char *name,
                            int64_t value);
void im_builder_add_integers(struct im_builder *builder, struct im_layer *layer, const char *name,
                             const int64_t *values, size_t count);
void im_builder_add_real(struct im_builder *builder, struct im_layer *layer, const char *name,
                         double value);
void im_builder_add_reals(struct im_builder *builder, struct im_layer *layer, const char *name,
                          const double *values, size_t count);
void im_builder_add_bool(struct im_builder *builder, struct im_layer *layer, const char *name,
                         bool value);
void im_builder_add_text(struct im_builder *builder, struct im_layer *layer, const char *name,
                         const char *value);

/* Links producers and consumers, names the nameless, sorts the layers (keeping the file's order
 * where it is valid), marks what is `constant`, and notes each tensor's present type and shape as
 * stated. Refuses a cycle, a dangling edge, a tensor made twice, and a shape that overflows. */
bool im_builder_finish(struct im_builder *builder, struct im_error *err);

/* Appends a dimension to a tensor's shape; a negative one is unknown. Refuses too high a rank. */
bool im_tensor_add_dimension(struct im_tensor *tensor, int64_t dim, struct im_error *err);
/* Refuses a shape whose known dimensions multiply to more than 2^56. */
bool im_tensor_check_size(const struct im_tensor *tensor, struct im_error *err);
/* Keeps the values of a tensor with a known type and shape and at most IM_MAX_VALUES elements,
 * from packed little-endian bytes. Does nothing, and reads nothing, for any other. */
void im_tensor_load_values(struct im_tensor *tensor, struct im_arena *arena, const uint8_t *bytes,
                           size_t size);

#endif
