/* Shape rules that every format shares. What is unknown on the way in is unknown on the way out.
 * A rule fails only on a contradiction; im_layer_blame() then says where. Negative axes count from
 * the end. */
#ifndef IM_GRAPH_SHAPES_H
#define IM_GRAPH_SHAPES_H

#include "graph/values.h"

/* A negative operand is unknown. An overflow gives INT64_MAX, which im_tensor_check_size()
 * refuses in a shape and the totals treat as unknown. */
int64_t im_dim_add(int64_t a, int64_t b);
int64_t im_dim_multiply(int64_t a, int64_t b);
int64_t im_dim_divide(int64_t a, int64_t b); /* rounds down; unknown for a divisor of 0 */
/* Fails if both are known and differ: "<what>: 4 against 3". */
bool im_dim_check(int64_t a, int64_t b, const char *what, struct im_error *err);

/* Of that rank, with unknown dimensions; of unknown rank if it is negative or too high. */
struct im_shape im_shape_of_rank(int64_t rank);
#define IM_SHAPE(...)                                                                              \
    ((struct im_shape){.rank = (int)G_N_ELEMENTS(((int64_t[]){__VA_ARGS__})),                      \
                       .dims = {__VA_ARGS__}})
/* IM_UNKNOWN if there is no such axis. */
int64_t im_shape_dim(const struct im_shape *shape, int64_t axis);
/* Of the dimensions from `first` up to but not including `end`. */
int64_t im_shape_product(const struct im_shape *shape, int first, int end);
/* Gives IM_UNKNOWN for an unknown rank or IM_UNKNOWN_ITEM, and fails out of range. */
bool im_shape_axis(int rank, int64_t axis, int *index, struct im_error *err);
/* The other axes keep their order. All dimensions are unknown if either axis does not exist. */
struct im_shape im_shape_move_axis(const struct im_shape *shape, int from, int to);
/* What holds for both, as for the two branches of a condition. */
struct im_shape im_shape_common(const struct im_shape *a, const struct im_shape *b);

/* As NumPy does. `out` may be one of the operands. */
bool im_shape_broadcast(struct im_shape *out, const struct im_shape *a, const struct im_shape *b,
                        struct im_error *err);
/* As NumPy does, after swapping the last two axes of an operand if asked. */
bool im_shape_matmul(struct im_shape *out, int64_t *macs, const struct im_shape *a,
                     bool transpose_a, const struct im_shape *b, bool transpose_b,
                     struct im_error *err);
/* Such as "bij,bjk->bik". MACs are 0 for one operand, and unknown for more than two. */
void im_shape_einsum(struct im_shape *out, int64_t *macs, const char *equation,
                     struct im_tensor *const *inputs, size_t count);
/* One item per axis in each list; a negative one crops. */
struct im_shape im_shape_pad(const struct im_shape *in, const struct im_list *before,
                             const struct im_list *after);
struct im_shape im_shape_tile(const struct im_shape *in, const struct im_list *repeats);

enum im_padding { IM_PADDING_EXPLICIT, IM_PADDING_SAME_UPPER, IM_PADDING_SAME_LOWER };

/* In the graph's arena and set on the layer: strides, dilations and groups are 1, pads 0, and
 * the kernel and the output channels unknown. */
struct im_operation *im_operation_new(struct im_graph *graph, struct im_layer *layer,
                                      enum im_operation_kind kind);
/* Slides the window over `spatial_rank` input sizes, and resolves automatic padding into
 * `window`. With `ceil_mode`, a last window that would start in the end padding is dropped. */
bool im_window_slide(struct im_operation *window, enum im_padding padding, const int64_t *in,
                     int64_t *out, struct im_error *err);
/* The reverse, for a deconvolution. `extra` (output padding) and `wanted` (output sizes, which
 * then decide the padding) may be NULL. */
void im_window_spread(struct im_operation *window, enum im_padding padding, const int64_t *in,
                      const int64_t *extra, const int64_t *wanted, int64_t *out);
/* Each weight is used once per position: `positions` is the output of a convolution or the input
 * of a deconvolution, and `channels` is that tensor's channel count. */
int64_t im_convolution_macs(const struct im_shape *positions, int64_t channels,
                            const struct im_shape *weights);

/* The rules below set the output's shape and, where they can, its values. Those that only move
 * elements about set its type too. */

void im_rule_identity(struct im_tensor *out, const struct im_tensor *in);
/* Gives `out` the type and values of `in` under another shape. */
void im_rule_view(struct im_tensor *out, const struct im_tensor *in, struct im_shape shape);
/* Set the type first. Dimensions `first` to `end`, clamped as in a Python slice. */
void im_rule_shape_of(struct im_tensor *out, const struct im_tensor *in, int64_t first,
                      int64_t end);
/* Set the type first. `b` may be NULL. */
bool im_rule_elementwise(struct im_tensor *out, enum im_arithmetic arithmetic,
                         const struct im_tensor *a, const struct im_tensor *b,
                         struct im_error *err);
bool im_rule_select(struct im_tensor *out, const struct im_tensor *condition,
                    const struct im_tensor *if_true, const struct im_tensor *if_false,
                    struct im_error *err);
/* -1 takes what is left. If `zero_copies`, 0 keeps the input's dimension. */
bool im_rule_reshape(struct im_tensor *out, const struct im_tensor *in,
                     const struct im_list *target, bool zero_copies, struct im_error *err);
/* No axes: all of size 1. */
bool im_rule_squeeze(struct im_tensor *out, const struct im_tensor *in, const struct im_list *axes,
                     struct im_error *err);
bool im_rule_unsqueeze(struct im_tensor *out, const struct im_tensor *in,
                       const struct im_list *axes, struct im_error *err);
/* No order: reversed. */
bool im_rule_transpose(struct im_tensor *out, const struct im_tensor *in,
                       const struct im_list *order, struct im_error *err);
/* Broadcasts both ways. */
bool im_rule_expand(struct im_tensor *out, const struct im_tensor *in, const struct im_list *target,
                    struct im_error *err);
bool im_rule_concat(struct im_tensor *out, struct im_tensor *const *inputs, size_t count,
                    int64_t axis, struct im_error *err);
/* Bounds are clamped. No axes: the first ones. No steps: 1. */
bool im_rule_slice(struct im_tensor *out, const struct im_tensor *in, const struct im_list *starts,
                   const struct im_list *ends, const struct im_list *axes,
                   const struct im_list *steps, struct im_error *err);
/* No sizes: equal parts, the last one smaller if need be. One size may be -1. */
bool im_rule_split(struct im_tensor *const *outputs, size_t count, const struct im_tensor *in,
                   int64_t axis, const struct im_list *sizes, struct im_error *err);
bool im_rule_gather(struct im_tensor *out, const struct im_tensor *in,
                    const struct im_tensor *indices, int64_t axis, int64_t batch_dims,
                    struct im_error *err);
/* Set the type first. No axes: all. `arithmetic` folds the values, as IM_MULTIPLY does. */
bool im_rule_reduce(struct im_tensor *out, const struct im_tensor *in, const struct im_list *axes,
                    bool keep_dims, enum im_arithmetic arithmetic, struct im_error *err);
/* Set the type first. */
void im_rule_range(struct im_tensor *out, struct im_value start, struct im_value limit,
                   struct im_value step);

/* Around a pass over the layers. */

/* Whether the graph's inputs still have the shapes in the file; if not, no stated shape holds. */
bool im_graph_inputs_as_stated(const struct im_graph *graph);
/* Back to the stated type, an unknown rank and no values. Leaves a stored tensor alone. */
void im_tensor_forget(struct im_tensor *tensor);
/* Whether the rank or a dimension is known and differs from the stated one. */
bool im_tensor_contradicts_file(const struct im_tensor *tensor);
/* Fills what is unknown from the stated shape, unless the two disagree. True if that added any. */
bool im_tensor_use_stated(struct im_tensor *tensor);
/* Puts the layer and the shapes of its inputs before the message. Gives false. */
bool im_layer_blame(const struct im_layer *layer, struct im_error *err);

#endif
