/* Operators that pick elements or reduce them. How many are picked may depend on the data. */
#include <string.h>

#include "graph/onnx/rules.h"

/* A table of bytes may hold several weights in each, along its last axis. */
static bool gather_quantized(struct im_step *step) {
    struct im_tensor table = {.shape = step->in->shape};

    if (step->in->type == IM_DTYPE_UINT8 && table.shape.rank > 0) {
        int64_t *last = &table.shape.dims[table.shape.rank - 1];

        *last = im_dim_multiply(*last, im_dim_divide(8, im_layer_integer(step->layer, "bits", 4)));
        step->layer->inputs[0]->packed_count = im_shape_elements(&table.shape);
    }
    step->out->type = im_step_input(step, 2)->type;
    return im_rule_gather(step->out, &table, im_step_input(step, 1),
                          im_layer_integer(step->layer, "gather_axis", 0), 0, step->err);
}

/* The first input's shape, with another size along the layer's axis. */
static bool resize_axis(const struct im_step *step, int64_t default_axis, int64_t size) {
    int rank = step->in->shape.rank, axis;

    if (!im_step_axis(step, rank, default_axis, &axis))
        return false;
    step->out->shape = axis < 0 ? im_shape_of_rank(rank) : step->in->shape;
    if (axis >= 0)
        step->out->shape.dims[axis] = MAX(size, IM_UNKNOWN);
    return true;
}

static bool top_k(struct im_step *step) {
    struct im_list k = im_step_list(step, IM_AT_OR_NAMED(1, "k"));

    if (!resize_axis(step, -1, im_list_item(&k, 0, IM_UNKNOWN)))
        return false;
    im_step_set_output(step, 1, IM_DTYPE_INT64, step->out->shape);
    return true;
}

static bool one_hot(struct im_step *step) {
    struct im_shape shape = step->in->shape;
    int64_t depth = im_tensor_item(im_step_input(step, 1));
    int axis;

    step->out->type = im_step_input(step, 2)->type;
    if (shape.rank < 0 || shape.rank == IM_MAX_RANK)
        return true;
    shape.dims[shape.rank++] = MAX(depth, IM_UNKNOWN);
    if (!im_step_axis(step, shape.rank, -1, &axis))
        return false;
    step->out->shape = im_shape_move_axis(&shape, shape.rank - 1, axis);
    return true;
}

/* Old exporters write a range as the non-zero places of a tensor of ones. */
static struct im_value uniform_value(const struct im_tensor *tensor) {
    const struct im_attribute *value =
        tensor->producer && strcmp(tensor->producer->op, "ConstantOfShape") == 0
            ? im_layer_attribute(tensor->producer, "value")
            : NULL;

    return im_value_at(value && value->kind == IM_ATTRIBUTE_TENSOR ? value->tensor : NULL, 0);
}

static int64_t count_non_zero(const struct im_tensor *tensor) {
    struct im_value uniform = uniform_value(tensor);
    int64_t count = im_values_count(tensor) ? 0 : IM_UNKNOWN;

    if (uniform.known)
        return uniform.real != 0 ? im_shape_elements(&tensor->shape) : 0;
    for (size_t i = 0; i < im_values_count(tensor); i++) {
        struct im_value value = im_value_at(tensor, i);

        count = im_dim_add(count, value.known ? value.real != 0 : IM_UNKNOWN);
    }
    return count;
}

static bool non_zero(struct im_step *step) {
    int rank = step->in->shape.rank;

    /* Runtimes disagree about a scalar. */
    step->out->shape = IM_SHAPE(rank > 0 ? rank : IM_UNKNOWN, count_non_zero(step->in));
    return true;
}

/* Without an axis, the input is flattened. */
static bool keep_some(const struct im_step *step, int64_t count) {
    step->out->shape = IM_SHAPE(count);
    return !im_layer_attribute(step->layer, "axis") || resize_axis(step, 0, count);
}

static bool compress(struct im_step *step) {
    return keep_some(step, count_non_zero(im_step_input(step, 1)));
}

static bool unique(struct im_step *step) {
    for (size_t i = 1; i < step->layer->output_count; i++)
        im_step_set_output(step, i, IM_DTYPE_INT64, im_shape_of_rank(1));
    return keep_some(step, IM_UNKNOWN);
}

static bool suppress_non_maxima(struct im_step *step) {
    step->out->shape = IM_SHAPE(IM_UNKNOWN, 3);
    return true;
}

static bool reduce(struct im_step *step) {
    struct im_list axes = im_step_list(step, IM_AT_OR_NAMED(1, "axes"));

    if (axes.count == 0 && im_layer_integer(step->layer, "noop_with_empty_axes", 0))
        return im_op_same_shape(step);
    return im_rule_reduce(step->out, step->in, &axes, im_layer_integer(step->layer, "keepdims", 1),
                          step->op->arithmetic, step->err);
}

static bool determinant(struct im_step *step) {
    struct im_list axes = IM_LIST(-2, -1);

    return im_rule_reduce(step->out, step->in, &axes, false, IM_ARITHMETIC_NONE, step->err);
}

static bool loss(struct im_step *step) {
    bool each = strcmp(im_layer_text(step->layer, "reduction", "mean"), "none") == 0;

    step->out->shape = each ? im_step_input(step, 1)->shape : im_shape_of_rank(0);
    im_step_set_output(step, 1, step->in->type, step->in->shape);
    return true;
}

// clang-format off
const struct im_op im_onnx_index_ops[] = {
    IM_ONNX_OP("Gather", GATHER, im_op_gather, .indices = IM_AT(1), .axis = IM_NAMED_OR("axis", 0)),
    IM_ONNX_OP("GatherElements", GATHER, im_op_same_shape, .data = IM_AT(1)),
    IM_ONNX_OP("com.microsoft::GatherBlockQuantized", GATHER, gather_quantized),
    IM_ONNX_OP("GatherND com.microsoft::GatherND", GATHER_ND, im_op_gather_nd, .indices = IM_AT(1),
               .batch_dims = IM_NAMED("batch_dims")),
    IM_OP("Scatter ScatterElements", SCATTER, im_op_same_shape, .settings = IM_INPUT(1)),
    IM_OP("ScatterND", SCATTER_ND, im_op_same_shape, .settings = IM_INPUT(1)),
    IM_OP("TensorScatter", OTHER, im_op_same_shape, .settings = IM_INPUT(2)),
    IM_ONNX_OP("OneHot", ONE_HOT, one_hot),
    IM_ONNX_OP("TopK", TOP_K, top_k),
    IM_ONNX_OP("Compress", OTHER, compress),
    IM_ONNX_OP("Unique", OTHER, unique),
    IM_OP("NonZero", OTHER, non_zero, .settings = IM_INPUT(0), .type = IM_DTYPE_INT64),
    IM_OP("NonMaxSuppression", OTHER, suppress_non_maxima, .settings = IM_INPUTS_FROM(2),
          .type = IM_DTYPE_INT64),
    IM_OP("ArgMax ArgMin", REDUCE, im_op_reduce, .axes = IM_NAMED_OR("axis", 0),
          .keep_dims = IM_NAMED_OR("keepdims", true), .type = IM_DTYPE_INT64),
    IM_ONNX_OP("ReduceMax", REDUCE, reduce, .arithmetic = IM_MAXIMUM),
    IM_ONNX_OP("ReduceMin", REDUCE, reduce, .arithmetic = IM_MINIMUM),
    IM_ONNX_OP("ReduceProd", REDUCE, reduce, .arithmetic = IM_MULTIPLY),
    IM_ONNX_OP("ReduceSum", REDUCE, reduce, .arithmetic = IM_ADD),
    IM_ONNX_OP("ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMean ReduceSumSquare", REDUCE,
               reduce),
    IM_OP("Det", OTHER, determinant),
    IM_ONNX_OP("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", OTHER, loss),

    /* Text and look-ups. */
    IM_OP("StringNormalizer StringSplit", OTHER, im_op_stated, .type = IM_DTYPE_STRING),
    IM_OP("TfIdfVectorizer ai.onnx.ml::OneHotEncoder ai.onnx.ml::TreeEnsembleRegressor", OTHER,
          im_op_stated, .type = IM_DTYPE_FLOAT32),
    IM_ONNX_OP("ai.onnx.ml::ArrayFeatureExtractor", OTHER, im_op_stated),
    IM_OP("ai.onnx.ml::CategoryMapper ai.onnx.ml::LabelEncoder ai.onnx.ml::TreeEnsemble "
          "ai.onnx.ml::TreeEnsembleClassifier ai.onnx.ml::ZipMap", OTHER, im_op_stated),
    {0},
};
// clang-format on
