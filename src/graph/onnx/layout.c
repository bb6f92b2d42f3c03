/* Operators that make tensors from shapes and shapes from tensors, or move elements about. */
#include "graph/onnx/infer.h"

static bool shape_of(const struct im_onnx_step *step) {
    im_rule_shape_of(step->out, step->in, im_layer_integer(step->layer, "start", 0),
                     im_layer_integer(step->layer, "end", IM_MAX_RANK));
    return true;
}

static bool size_of(const struct im_onnx_step *step) {
    step->out->shape.rank = 0;
    im_values_fill(step->out, im_value_of_dim(im_shape_elements(&step->in->shape)));
    return true;
}

static bool constant_of_shape(const struct im_onnx_step *step) {
    const struct im_attribute *value = im_layer_attribute(step->layer, "value");
    const struct im_tensor *fill =
        value && value->kind == IM_ATTRIBUTE_TENSOR ? value->tensor : NULL;
    struct im_list shape = im_list_from_tensor(step->in);

    im_onnx_set_output(step, 0, fill ? fill->type : IM_DTYPE_FLOAT32, im_list_to_shape(&shape));
    im_values_fill(step->out, fill ? im_value_at(fill, 0) : im_value_integer(0));
    /* This is how models are shared without their weights. */
    if (step->in->stored && step->out != &step->pass->spare) {
        step->out->stored = true;
        im_operation_new(step->graph, step->layer, IM_OPERATION_CONSTANT);
    }
    return true;
}

static bool range(const struct im_onnx_step *step) {
    im_rule_range(step->out, im_value_at(step->in, 0), im_value_at(im_onnx_input(step, 1), 0),
                  im_onnx_has_input(step, 2) ? im_value_at(im_onnx_input(step, 2), 0)
                                             : im_value_integer(1));
    return true;
}

static bool reshape(const struct im_onnx_step *step) {
    struct im_list target = im_onnx_list(step, 1, "shape");

    return im_rule_reshape(step->out, step->in, &target,
                           !im_layer_integer(step->layer, "allowzero", 0), step->err);
}

static bool flatten(const struct im_onnx_step *step) {
    const struct im_shape *in = &step->in->shape;
    int axis = in->rank;

    step->out->shape = im_shape_of_rank(2);
    if (im_layer_integer(step->layer, "axis", 1) != in->rank &&
        !im_onnx_axis(step, in->rank, 1, &axis))
        return false;
    if (axis >= 0)
        im_rule_view(step->out, step->in,
                     IM_SHAPE(im_shape_product(in, 0, axis), im_shape_product(in, axis, in->rank)));
    return true;
}

static bool squeeze(const struct im_onnx_step *step) {
    struct im_list axes = im_onnx_list(step, 1, "axes");

    return im_rule_squeeze(step->out, step->in, &axes, step->err);
}

static bool unsqueeze(const struct im_onnx_step *step) {
    struct im_list axes = im_onnx_list(step, 1, "axes");

    return im_rule_unsqueeze(step->out, step->in, &axes, step->err);
}

static bool transpose(const struct im_onnx_step *step) {
    struct im_list order = im_onnx_list(step, 1, "perm");

    return im_rule_transpose(step->out, step->in, &order, step->err);
}

static bool expand(const struct im_onnx_step *step) {
    struct im_list target = im_onnx_list(step, 1, "shape");

    return im_rule_expand(step->out, step->in, &target, step->err);
}

static bool tile(const struct im_onnx_step *step) {
    struct im_list repeats = im_onnx_list(step, 1, "repeats");
    struct im_value values[IM_MAX_VALUES];

    /* Operator set 1 had a count and an axis instead. */
    if (repeats.count < 0 || im_onnx_has_input(step, 2)) {
        step->out->shape = im_shape_of_rank(step->in->shape.rank);
        return true;
    }
    step->out->shape = im_shape_tile(&step->in->shape, &repeats);
    for (size_t i = 0; i < im_values_count(step->out); i++)
        values[i] = im_value_broadcast(step->in, &step->out->shape, i);
    im_values_set(step->out, values);
    return true;
}

static bool concat(const struct im_onnx_step *step) {
    return im_rule_concat(step->out, step->layer->inputs, step->layer->input_count,
                          im_layer_integer(step->layer, "axis", 1), step->err);
}

/* After the output's scale and zero point come the parts, each with its own two. */
static bool quantized_concat(const struct im_onnx_step *step) {
    size_t count = step->layer->input_count / 3;
    g_autofree struct im_tensor **parts = g_new0(struct im_tensor *, count + 1);

    for (size_t i = 0; i < count; i++)
        parts[i] = im_layer_input(step->layer, 2 + 3 * i);
    step->out->type = im_onnx_input(step, 1)->type;
    return im_rule_concat(step->out, parts, count, im_layer_integer(step->layer, "axis", 1),
                          step->err);
}

static bool split(const struct im_onnx_step *step) {
    struct im_list sizes = im_onnx_list(step, 1, "split");

    return im_rule_split(step->layer->outputs, step->layer->output_count, step->in,
                         im_layer_integer(step->layer, "axis", 0), &sizes, step->err);
}

static bool slice(const struct im_onnx_step *step) {
    struct im_list starts = im_onnx_list(step, 1, "starts"), ends = im_onnx_list(step, 2, "ends");
    struct im_list axes = im_onnx_list(step, 3, "axes"), steps = im_onnx_list(step, 4, "steps");

    return im_rule_slice(step->out, step->in, &starts, &ends, &axes, &steps, step->err);
}

static bool pad(const struct im_onnx_step *step) {
    struct im_list pads = im_onnx_list(step, 1, step->opset < 2 ? "paddings" : "pads");
    struct im_list axes = im_onnx_list(step, 3, "axes");
    int rank = step->in->shape.rank, count = axes.count ? axes.count : rank;
    struct im_list before = {.count = rank}, after = {.count = rank};

    step->out->shape = im_shape_of_rank(rank);
    if (rank < 0 || pads.count < 0 || !im_list_known(&axes))
        return true;
    if (!im_dim_check(pads.count, 2 * count, "there must be two pads for each axis", step->err))
        return false;
    for (int i = 0, axis; i < count; i++) {
        if (!im_shape_axis(rank, im_list_item(&axes, i, i), &axis, step->err))
            return false;
        before.items[axis] = pads.items[i];
        after.items[axis] = pads.items[count + i];
    }
    step->out->shape = im_shape_pad(&step->in->shape, &before, &after);
    return true;
}

static bool divide_exactly(const struct im_onnx_step *step, int64_t *dim, int64_t divisor) {
    if (*dim >= 0 && divisor > 0 && *dim % divisor != 0)
        return im_fail(step->err, IM_ERR_FILE,
                       "the size %" G_GINT64_FORMAT " is not a multiple of %" G_GINT64_FORMAT, *dim,
                       divisor);
    *dim = im_dim_divide(*dim, divisor);
    return true;
}

enum { TO_SPACE, TO_DEPTH };

static bool move_blocks(const struct im_onnx_step *step) {
    int64_t block = im_onnx_size(step, "blocksize"), *dims = step->out->shape.dims;

    if (!im_onnx_check_rank(step, 0, 4))
        return false;
    step->out->shape = step->in->shape.rank < 0 ? im_shape_of_rank(4) : step->in->shape;
    for (int axis = 1; axis < 4; axis++) {
        int64_t factor = axis == 1 ? im_dim_multiply(block, block) : block;

        if ((axis == 1) == (step->detail == TO_DEPTH))
            dims[axis] = im_dim_multiply(dims[axis], factor);
        else if (!divide_exactly(step, &dims[axis], factor))
            return false;
    }
    return true;
}

/* Channels are padded to the processor's block size, which is at most this. */
enum { LARGEST_CHANNEL_BLOCK = 16 };

static bool reorder_to_blocks(const struct im_onnx_step *step) {
    struct im_shape shape = step->in->shape;

    if (im_layer_integer(step->layer, "channels_last", 0))
        shape = im_shape_move_axis(&shape, shape.rank - 1, 1);
    if (im_shape_dim(&shape, 1) % LARGEST_CHANNEL_BLOCK != 0)
        shape.dims[1] = IM_UNKNOWN;
    step->out->shape = shape;
    return true;
}

static bool reorder_from_blocks(const struct im_onnx_step *step) {
    struct im_shape shape = step->in->shape;

    shape.dims[1] = im_onnx_size(step, "channels");
    step->out->shape = im_layer_integer(step->layer, "channels_last", 0)
                           ? im_shape_move_axis(&shape, 1, shape.rank - 1)
                           : shape;
    return true;
}

#define MOVE(op, function)                                                                         \
    { .name = (op), .rule = (function), .settings = IM_INPUTS_FROM(1) }
#define VIEW(op, function)                                                                         \
    {                                                                                              \
        .name = (op), .rule = (function), .settings = IM_INPUTS_FROM(1),                           \
        .kind = IM_OPERATION_RESHAPE                                                               \
    }

const struct im_onnx_operator im_onnx_layout_operators[] = {
    {.name = "Constant", .kind = IM_OPERATION_CONSTANT},
    {.name = "ConstantOfShape", .rule = constant_of_shape, .settings = IM_INPUT(0)},
    {.name = "Range", .rule = range, .settings = IM_INPUTS_FROM(0)},
    {.name = "Shape", .rule = shape_of, .settings = IM_INPUT(0), .type = IM_DTYPE_INT64},
    {.name = "Size", .rule = size_of, .settings = IM_INPUT(0), .type = IM_DTYPE_INT64},
    VIEW("Flatten", flatten),
    VIEW("Reshape", reshape),
    VIEW("Squeeze", squeeze),
    VIEW("Unsqueeze", unsqueeze),
    MOVE("Expand", expand),
    MOVE("Pad", pad),
    MOVE("ReverseSequence", im_onnx_same_shape),
    MOVE("Slice", slice),
    MOVE("Split", split),
    MOVE("Tile", tile),
    MOVE("Transpose", transpose),
    MOVE("Trilu", im_onnx_same_shape),
    {.name = "Concat", .rule = concat},
    {.name = "DepthToSpace", .rule = move_blocks, .detail = TO_SPACE},
    {.name = "SpaceToDepth", .rule = move_blocks, .detail = TO_DEPTH},
    VIEW("com.microsoft::ExpandDims", unsqueeze),
    MOVE("com.microsoft::Trilu", im_onnx_same_shape),
    {.name = "com.microsoft::Range", .rule = range, .settings = IM_INPUTS_FROM(0)},
    /* All but every third input. */
    {.name = "com.microsoft::QLinearConcat", .rule = quantized_concat, .settings = ~04444444444U},
    {.name = "com.microsoft.nchwc::ReorderInput", .rule = reorder_to_blocks},
    {.name = "com.microsoft.nchwc::ReorderOutput", .rule = reorder_from_blocks},
    {0},
};
