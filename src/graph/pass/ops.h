/* Rules that several formats share. Each comment lists the fields of the row that the rule reads.
 */
#ifndef IM_GRAPH_PASS_OPS_H
#define IM_GRAPH_PASS_OPS_H

#include "graph/pass/pass.h"

bool im_op_stated(struct im_step *step); /* no MACs, and only the file knows the shape */
bool im_op_constant(struct im_step *step);
bool im_op_identity(struct im_step *step);
bool im_op_same_shape(struct im_step *step);  /* data */
bool im_op_activation(struct im_step *step);  /* variant */
bool im_op_softmax(struct im_step *step);     /* value: beta, 1 if absent */
bool im_op_unary(struct im_step *step);       /* arithmetic */
bool im_op_elementwise(struct im_step *step); /* arithmetic */
bool im_op_select(struct im_step *step);
bool im_op_shape(struct im_step *step);
bool im_op_reshape(struct im_step *step);   /* sizes, zero_copies */
bool im_op_flatten(struct im_step *step);   /* axis: where the second dimension begins */
bool im_op_squeeze(struct im_step *step);   /* axes */
bool im_op_unsqueeze(struct im_step *step); /* axes */
bool im_op_transpose(struct im_step *step); /* axes: their new order */
bool im_op_concat(struct im_step *step);    /* axis */
bool im_op_stack(struct im_step *step);     /* axis */
bool im_op_split(struct im_step *step);     /* data, axis, sizes */
bool im_op_gather(struct im_step *step);    /* indices, axis, batch_dims */
bool im_op_gather_nd(struct im_step *step); /* indices, batch_dims */
bool im_op_reduce(struct im_step *step);    /* axes, keep_dims, arithmetic, detail */
bool im_op_range(struct im_step *step);     /* starts, ends, steps */
bool im_op_fill(struct im_step *step);      /* sizes, value */
bool im_op_expand(struct im_step *step);    /* sizes */
bool im_op_tile(struct im_step *step);      /* sizes: the repeats */
bool im_op_pad(struct im_step *step);       /* sizes: before and after for each of the last axes */
bool im_op_top_k(struct im_step *step);     /* sizes: k; axis */
bool im_op_one_hot(struct im_step *step);   /* sizes: the depth; data, axis */
bool im_op_slice(struct im_step *step);     /* starts, ends, steps, axes */
bool im_op_slice_by_size(struct im_step *step); /* starts, sizes */
bool im_op_strided_slice(struct im_step *step); /* starts, ends, steps, masks */
bool im_op_matmul(struct im_step *step);        /* transpose_a, transpose_b */
bool im_op_einsum(struct im_step *step);
bool im_op_attention(struct im_step *step);

/* The `detail` of a reduction that takes an empty list of axes for all of them. */
enum { IM_NO_AXES_MEAN_ALL = 1 };
/* The `detail` of an operator that moves blocks of elements between the spatial axes and the
 * channels or the batch. */
enum { IM_FROM_SPACE, IM_TO_SPACE };

/* TFLite and IR name them alike. */
extern const struct im_slice_masks im_tensorflow_masks;

/* Sets the output's shape and the MACs of scaled dot-product attention. */
bool im_step_attend(struct im_step *step, const struct im_shape *query, const struct im_shape *key,
                    const struct im_shape *value);

struct im_slide {
    struct im_operation *window; /* a convolution, deconvolution or pool */
    enum im_padding padding;
    const struct im_tensor *data;
    bool channels_last;
    bool global;                   /* a pool whose window is the whole input */
    int64_t group_inputs;          /* a convolution's input channels per group */
    const int64_t *extra, *wanted; /* see im_window_spread() */
};

/* Sets the output's shape and the MACs. */
bool im_step_slide(struct im_step *step, const struct im_slide *slide);
/* Copies one item per spatial axis, every `stride`th from `first`; keeps what the list lacks. */
void im_window_read(const struct im_operation *window, int64_t *values, const struct im_list *list,
                    int first, int stride);
/* Multiplies the last axis with a matrix of `outputs` rows and `inputs` columns. */
bool im_step_dense(struct im_step *step, int64_t inputs, int64_t outputs);
/* A recurrent layer's first states, from its second input up to `end`, are no parameters. */
void im_step_ignore_states(const struct im_step *step, size_t end);
/* Each weight is used once for each vector along the input's last axis. */
int64_t im_recurrent_macs(const struct im_tensor *input, int64_t weight_count);
/* Moves blocks of `block` by `block` into the channels, or, if `spread`, out of them. */
struct im_shape im_shape_shuffle(const struct im_shape *in, int64_t block, bool spread,
                                 int channel_axis, int first_spatial_axis, int spatial_rank);
/* Moves blocks between the batch and the other axes. The lists have an item for every axis: its
 * block size, and what is padded on the way into the batch or cropped on the way out. */
struct im_shape im_shape_swap_batch(const struct im_shape *in, const struct im_list *blocks,
                                    const struct im_list *before, const struct im_list *after,
                                    bool to_space);

#endif
