/* Operators that pick elements or reduce them. How many are picked may depend on the data. */
#include <string.h>

#include "graph/onnx/infer.h"

static bool gather(const struct im_onnx_step *step) {
    return im_rule_gather(step->out, step->in, im_onnx_input(step, 1),
                          im_layer_integer(step->layer, "axis", 0), 0, step->err);
}

/* A table of bytes may hold several weights in each, along its last axis. */
static bool gather_quantized(const struct im_onnx_step *step) {
    struct im_tensor table = {.shape = step->in->shape};

    if (step->in->type == IM_DTYPE_UINT8 && table.shape.rank > 0) {
        int64_t *last = &table.shape.dims[table.shape.rank - 1];

        *last = im_dim_multiply(*last, im_dim_divide(8, im_layer_integer(step->layer, "bits", 4)));
        step->layer->inputs[0]->packed_count = im_shape_elements(&table.shape);
    }
    step->out->type = im_onnx_input(step, 2)->type;
    return im_rule_gather(step->out, &table, im_onnx_input(step, 1),
                          im_layer_integer(step->layer, "gather_axis", 0), 0, step->err);
}

static bool gather_elements(const struct im_onnx_step *step) {
    step->out->shape = im_onnx_input(step, 1)->shape;
    return true;
}

static bool gather_nd(const struct im_onnx_step *step) {
    const struct im_shape *data = &step->in->shape, *indices = &im_onnx_input(step, 1)->shape;
    int64_t used =
        im_dim_add(im_shape_dim(indices, -1), im_layer_integer(step->layer, "batch_dims", 0));
    struct im_shape *out = &step->out->shape;

    if (used < 0 || used > data->rank)
        return true;
    *out = im_shape_of_rank(indices->rank - 1 + data->rank - used);
    for (int i = 0; i < out->rank; i++)
        out->dims[i] = i < indices->rank - 1 ? indices->dims[i] : im_shape_dim(data, i - out->rank);
    return true;
}

/* The first input's shape, with another size along the layer's axis. */
static bool resize_axis(const struct im_onnx_step *step, int64_t default_axis, int64_t size) {
    int rank = step->in->shape.rank, axis;

    if (!im_onnx_axis(step, rank, default_axis, &axis))
        return false;
    step->out->shape = axis < 0 ? im_shape_of_rank(rank) : step->in->shape;
    if (axis >= 0)
        step->out->shape.dims[axis] = MAX(size, IM_UNKNOWN);
    return true;
}

static bool top_k(const struct im_onnx_step *step) {
    struct im_list k = im_onnx_list(step, 1, "k");

    if (!resize_axis(step, -1, im_list_item(&k, 0, IM_UNKNOWN)))
        return false;
    im_onnx_set_output(step, 1, IM_DTYPE_INT64, step->out->shape);
    return true;
}

static bool one_hot(const struct im_onnx_step *step) {
    struct im_shape shape = step->in->shape;
    int64_t depth = im_tensor_item(im_onnx_input(step, 1));
    int axis;

    step->out->type = im_onnx_input(step, 2)->type;
    if (shape.rank < 0 || shape.rank == IM_MAX_RANK)
        return true;
    shape.dims[shape.rank++] = MAX(depth, IM_UNKNOWN);
    if (!im_onnx_axis(step, shape.rank, -1, &axis))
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

static bool non_zero(const struct im_onnx_step *step) {
    int rank = step->in->shape.rank;

    /* Runtimes disagree about a scalar. */
    step->out->shape = IM_SHAPE(rank > 0 ? rank : IM_UNKNOWN, count_non_zero(step->in));
    return true;
}

/* Without an axis, the input is flattened. */
static bool keep_some(const struct im_onnx_step *step, int64_t count) {
    step->out->shape = IM_SHAPE(count);
    return !im_layer_attribute(step->layer, "axis") || resize_axis(step, 0, count);
}

static bool compress(const struct im_onnx_step *step) {
    return keep_some(step, count_non_zero(im_onnx_input(step, 1)));
}

static bool unique(const struct im_onnx_step *step) {
    for (size_t i = 1; i < step->layer->output_count; i++)
        im_onnx_set_output(step, i, IM_DTYPE_INT64, im_shape_of_rank(1));
    return keep_some(step, IM_UNKNOWN);
}

static bool suppress_non_maxima(const struct im_onnx_step *step) {
    step->out->shape = IM_SHAPE(IM_UNKNOWN, 3);
    return true;
}

static bool reduce(const struct im_onnx_step *step) {
    struct im_list axes = im_onnx_list(step, 1, "axes");

    if (axes.count == 0 && im_layer_integer(step->layer, "noop_with_empty_axes", 0))
        return im_onnx_same_shape(step);
    return im_rule_reduce(step->out, step->in, &axes, im_layer_integer(step->layer, "keepdims", 1),
                          (enum im_arithmetic)step->detail, step->err);
}

static bool find_extreme(const struct im_onnx_step *step) {
    struct im_list axes = {1, {im_layer_integer(step->layer, "axis", 0)}};

    return im_rule_reduce(step->out, step->in, &axes, im_layer_integer(step->layer, "keepdims", 1),
                          IM_ARITHMETIC_NONE, step->err);
}

static bool determinant(const struct im_onnx_step *step) {
    struct im_list axes = {2, {-2, -1}};

    return im_rule_reduce(step->out, step->in, &axes, false, IM_ARITHMETIC_NONE, step->err);
}

static bool loss(const struct im_onnx_step *step) {
    bool each = strcmp(im_layer_text(step->layer, "reduction", "mean"), "none") == 0;

    step->out->shape = each ? im_onnx_input(step, 1)->shape : im_shape_of_rank(0);
    im_onnx_set_output(step, 1, step->in->type, step->in->shape);
    return true;
}

#define PICK(op, function)                                                                         \
    { .name = (op), .rule = (function), .settings = IM_INPUTS_FROM(1) }
#define SCATTER(op)                                                                                \
    { .name = (op), .rule = im_onnx_same_shape, .settings = IM_INPUT(1) }
#define REDUCE(op, arithmetic)                                                                     \
    { .name = (op), .rule = reduce, .settings = IM_INPUT(1), .detail = (arithmetic) }

const struct im_onnx_operator im_onnx_index_operators[] = {
    PICK("Compress", compress),
    PICK("Gather", gather),
    PICK("GatherElements", gather_elements),
    PICK("GatherND", gather_nd),
    PICK("OneHot", one_hot),
    PICK("TopK", top_k),
    PICK("Unique", unique),
    PICK("com.microsoft::GatherBlockQuantized", gather_quantized),
    PICK("com.microsoft::GatherND", gather_nd),
    SCATTER("Scatter"),
    SCATTER("ScatterElements"),
    SCATTER("ScatterND"),
    {.name = "TensorScatter", .rule = im_onnx_same_shape, .settings = IM_INPUT(2)},
    {.name = "NonZero", .rule = non_zero, .settings = IM_INPUT(0), .type = IM_DTYPE_INT64},
    {.name = "NonMaxSuppression",
     .rule = suppress_non_maxima,
     .settings = IM_INPUTS_FROM(2),
     .type = IM_DTYPE_INT64},
    {.name = "ArgMax", .rule = find_extreme, .type = IM_DTYPE_INT64},
    {.name = "ArgMin", .rule = find_extreme, .type = IM_DTYPE_INT64},
    REDUCE("ReduceL1", IM_ARITHMETIC_NONE),
    REDUCE("ReduceL2", IM_ARITHMETIC_NONE),
    REDUCE("ReduceLogSum", IM_ARITHMETIC_NONE),
    REDUCE("ReduceLogSumExp", IM_ARITHMETIC_NONE),
    REDUCE("ReduceMax", IM_MAXIMUM),
    REDUCE("ReduceMean", IM_ARITHMETIC_NONE),
    REDUCE("ReduceMin", IM_MINIMUM),
    REDUCE("ReduceProd", IM_MULTIPLY),
    REDUCE("ReduceSum", IM_ADD),
    REDUCE("ReduceSumSquare", IM_ARITHMETIC_NONE),
    {.name = "Det", .rule = determinant},
    PICK("NegativeLogLikelihoodLoss", loss),
    PICK("SoftmaxCrossEntropyLoss", loss),

    /* Text and look-ups. */
    {.name = "StringNormalizer", .type = IM_DTYPE_STRING},
    {.name = "StringSplit", .type = IM_DTYPE_STRING},
    {.name = "TfIdfVectorizer", .type = IM_DTYPE_FLOAT32},
    {.name = "ai.onnx.ml::ArrayFeatureExtractor", .settings = IM_INPUT(1)},
    {.name = "ai.onnx.ml::CategoryMapper"},
    {.name = "ai.onnx.ml::LabelEncoder"},
    {.name = "ai.onnx.ml::OneHotEncoder", .type = IM_DTYPE_FLOAT32},
    {.name = "ai.onnx.ml::TreeEnsemble"},
    {.name = "ai.onnx.ml::TreeEnsembleClassifier"},
    {.name = "ai.onnx.ml::TreeEnsembleRegressor", .type = IM_DTYPE_FLOAT32},
    {.name = "ai.onnx.ml::ZipMap"},
    {0},
};
