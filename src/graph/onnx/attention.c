/* The fused operators of transformers. */
#include "graph/onnx/rules.h"

struct attention {
    int64_t batch, queries, keys; /* `keys` counts the cached ones too */
    int64_t heads, key_heads;
    int64_t key_width, value_width; /* of one head */
};

/* Queries times keys, and scores times values. A mask takes nothing off. */
static int64_t attention_macs(const struct attention *a) {
    return im_dim_multiply(im_shape_elements(&IM_SHAPE(a->batch, a->heads, a->queries, a->keys)),
                           im_dim_add(a->key_width, a->value_width));
}

/* Inputs are [batch, length, heads x width] or [batch, heads, length, width]. */
static int64_t length_of(const struct im_step *step, size_t index) {
    int rank = im_step_input(step, index)->shape.rank;

    return rank == 3 || rank == 4 ? im_step_input_dim(step, index, -2) : IM_UNKNOWN;
}

static int64_t head_width(const struct im_step *step, size_t index, int64_t heads) {
    int rank = im_step_input(step, index)->shape.rank;

    return im_dim_divide(im_step_input_dim(step, index, -1), rank == 4 ? 1 : rank == 3 ? heads : 0);
}

static int64_t cached_length(const struct im_step *step, size_t index) {
    return im_step_has_input(step, index) ? im_step_input_dim(step, index, -2) : 0;
}

/* From separate queries, keys and values, and the cache of keys at `past_index`. */
static struct attention measure(const struct im_step *step, int64_t heads, int64_t key_heads,
                                size_t past_index) {
    return (struct attention){
        .batch = im_step_input_dim(step, 0, 0),
        .queries = length_of(step, 0),
        .keys = im_dim_add(length_of(step, 1), cached_length(step, past_index)),
        .heads = heads,
        .key_heads = key_heads,
        .key_width = head_width(step, 0, heads),
        .value_width = head_width(step, 2, key_heads),
    };
}

static void set_outputs(const struct im_step *step, const struct attention *a, int64_t cache_length,
                        size_t past_index) {
    const struct im_tensor *past = im_layer_input(step->layer, past_index);
    enum im_dtype type = step->in->type, cache_type = past ? past->type : type;

    step->layer->macs = attention_macs(a);
    step->out->shape = IM_SHAPE(a->batch, a->queries, im_dim_multiply(a->heads, a->value_width));
    im_step_set_output(step, 1, cache_type,
                       IM_SHAPE(a->batch, a->key_heads, cache_length, a->key_width));
    im_step_set_output(step, 2, cache_type,
                       IM_SHAPE(a->batch, a->key_heads, cache_length, a->value_width));
    im_step_set_output(step, 3, type, IM_SHAPE(a->batch, a->heads, a->queries, a->keys));
}

static int64_t count_heads(const struct im_step *step, size_t index, const char *name) {
    return im_step_input(step, index)->shape.rank == 4 ? im_step_input_dim(step, index, 1)
                                                       : im_step_size(step, name);
}

static bool attention(struct im_step *step) {
    struct attention a =
        measure(step, count_heads(step, 0, "q_num_heads"), count_heads(step, 1, "kv_num_heads"), 4);

    set_outputs(step, &a, a.keys, 4);
    if (step->in->shape.rank != 3)
        step->out->shape = step->in->shape.rank == 4
                               ? IM_SHAPE(a.batch, a.heads, a.queries, a.value_width)
                               : im_shape_of_rank(IM_UNKNOWN);
    return true;
}

static bool multi_head_attention(struct im_step *step) {
    int64_t heads = im_step_size(step, "num_heads");
    struct attention a = measure(step, heads, heads, 6);

    /* Packed, as [batch, length, heads, 2 or 3, width]. */
    for (size_t i = 0; i < 2; i++) {
        if (im_step_input(step, i)->shape.rank != 5)
            continue;
        a.queries = im_step_input_dim(step, 0, 1);
        a.keys = im_dim_add(im_step_input_dim(step, i, 1), cached_length(step, 6));
        a.key_width = a.value_width = im_step_input_dim(step, i, 4);
    }
    /* The cache is then a buffer, and an input says how much of it is in use. */
    if (im_step_has_input(step, 8))
        a.keys = IM_UNKNOWN;
    set_outputs(step, &a, a.keys, 6);
    return true;
}

static bool group_query_attention(struct im_step *step) {
    struct attention a =
        measure(step, im_step_size(step, "num_heads"), im_step_size(step, "kv_num_heads"), 3);
    int64_t total = im_tensor_item(im_step_input(step, 6)), cached = cached_length(step, 3);
    bool plain_cache = !im_layer_integer(step->layer, "kv_cache_bit_width", 0) &&
                       !im_layer_integer(step->layer, "sliding_window_cache", 0);

    if (!im_step_has_input(step, 1))
        a.key_width = a.value_width =
            head_width(step, 0, im_dim_add(a.heads, im_dim_multiply(a.key_heads, 2)));
    /* Where only the run gives the total length, the cache counts as full. */
    a.keys = total >= 0 ? total : im_dim_add(cached, a.queries);
    set_outputs(step, &a, total < 0 || cached < 0 ? IM_UNKNOWN : MAX(total, cached), 3);
    for (size_t i = 1; !plain_cache && i <= 2; i++) {
        if (im_step_output(step, i))
            step->layer->outputs[i]->shape = im_shape_of_rank(4);
    }
    return true;
}

/* Projects its input to queries, keys and values first. `detail` is the index of the cache. */
static bool projecting_attention(struct im_step *step) {
    struct im_list sizes = im_step_attribute(step, "qkv_hidden_sizes");
    int64_t projected = im_step_input_dim(step, 1, 1), third = im_dim_divide(projected, 3);
    int64_t heads = im_step_size(step, "num_heads"), length = im_step_input_dim(step, 0, 1);
    struct attention a = {
        .batch = im_step_input_dim(step, 0, 0),
        .queries = length,
        .keys = im_layer_integer(step->layer, "past_present_share_buffer", 0)
                    ? IM_UNKNOWN
                    : im_dim_add(length, cached_length(step, (size_t)step->op->detail)),
        .heads = heads,
        .key_width = im_dim_divide(im_list_item(&sizes, 0, third), heads),
        .value_width = im_dim_divide(im_list_item(&sizes, 2, third), heads),
    };
    enum im_dtype type = im_step_has_input(step, 2) ? im_step_input(step, 2)->type : step->in->type;

    im_step_set_output(step, 0, type,
                       IM_SHAPE(a.batch, length, im_dim_multiply(heads, a.value_width)));
    im_step_set_output(step, 1, type, IM_SHAPE(2, a.batch, heads, a.keys, a.key_width));
    step->layer->macs = im_dim_add(attention_macs(&a),
                                   im_dim_multiply(im_shape_elements(&step->in->shape), projected));
    return im_dim_check(im_step_input_dim(step, 0, 2), im_step_input_dim(step, 1, 0),
                        "the input's size differs from the weights'", step->err);
}

/* `detail` is the index of an input that has the output's type. */
static bool embed_and_normalize(struct im_step *step) {
    enum im_dtype type = im_step_input(step, (size_t)step->op->detail)->type;
    struct im_shape shape = IM_SHAPE(im_step_input_dim(step, 0, 0), im_step_input_dim(step, 0, 1),
                                     im_step_input_dim(step, 2, 1));

    im_step_set_output(step, 0, type, shape);
    im_step_set_output(step, 1, IM_DTYPE_INT32, IM_SHAPE(shape.dims[0]));
    im_step_set_output(step, 2, type, shape);
    return true;
}

/* Inputs that stand among the settings, but hold weights. */
enum { SCORE_BIAS = 5, SINKS = 11, QUERY_NORM = 14, KEY_NORM = 15 };
/* The ids of tokens and segments come before the tables, and the mask and scales after them. */
#define EMBEDDING_SETTINGS (IM_INPUT(0) | IM_INPUT(1) | IM_INPUTS_FROM(7))

// clang-format off
const struct im_op im_onnx_attention_ops[] = {
    IM_OP("Attention", ATTENTION, attention, .settings = IM_INPUTS_FROM(3)),
    IM_ONNX_OP("RotaryEmbedding com.microsoft::RotaryEmbedding", OTHER, im_op_same_shape),
    IM_OP("com.microsoft::MultiHeadAttention", ATTENTION, multi_head_attention,
          .settings = IM_INPUTS_FROM(4) & ~IM_INPUT(SCORE_BIAS)),
    IM_OP("com.microsoft::GroupQueryAttention", ATTENTION, group_query_attention,
          .settings = IM_INPUTS_FROM(3) & ~(IM_INPUT(SINKS) | IM_INPUT(QUERY_NORM) | IM_INPUT(KEY_NORM))),
    IM_OP("com.microsoft::Attention", ATTENTION, projecting_attention, .detail = 4,
          .settings = IM_INPUTS_FROM(3) & ~IM_INPUT(SCORE_BIAS)),
    IM_OP("com.microsoft::QAttention", ATTENTION, projecting_attention, .detail = 8,
          .settings = IM_INPUTS_FROM(3)),
    IM_OP("com.microsoft::EmbedLayerNormalization", EMBEDDING, embed_and_normalize, .detail = 2,
          .settings = EMBEDDING_SETTINGS),
    IM_OP("com.microsoft::QEmbedLayerNormalization", EMBEDDING, embed_and_normalize, .detail = 8,
          .settings = EMBEDDING_SETTINGS),
    {0},
};
// clang-format on
