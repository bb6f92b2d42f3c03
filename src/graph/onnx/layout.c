/* Operators that make tensors from shapes and shapes from tensors, or move elements about. */
#include "graph/onnx/rules.h"
#include "graph/pass/bodies.h"

static bool size_of(struct im_step *step) {
    step->out->shape.rank = 0;
    im_values_fill(step->out, im_value_of_dim(im_shape_elements(&step->in->shape)));
    return true;
}

static bool constant_of_shape(struct im_step *step) {
    const struct im_attribute *value = im_layer_attribute(step->layer, "value");
    const struct im_tensor *fill =
        value && value->kind == IM_ATTRIBUTE_TENSOR ? value->tensor : NULL;
    struct im_list shape = im_list_from_tensor(step->in);
    struct im_tensor *out = im_layer_output(step->layer, 0);

    if (!out)
        return true;
    /* An earlier pass may have made it a weight. */
    out->stored = false;
    im_tensor_bind_shape(out, fill ? fill->type : IM_DTYPE_FLOAT32, im_list_to_shape(&shape));
    im_values_fill(out, fill ? im_value_at(fill, 0) : im_value_integer(0));
    if (!im_tensor_check_size(out, step->err))
        return false;
    /* With a stored shape it stands for a weight: that is how models are shared without theirs. */
    out->stored = step->in->stored;
    return !out->stored || im_op_constant(step);
}

static bool reshape(struct im_step *step) {
    struct im_list target = im_step_list(step, IM_AT_OR_NAMED(1, "shape"));

    im_step_operation(step, IM_OPERATION_RESHAPE);
    return im_rule_reshape(step->out, step->in, &target,
                           !im_layer_integer(step->layer, "allowzero", 0), step->err);
}

static bool tile(struct im_step *step) {
    struct im_list repeats = im_step_list(step, IM_AT_OR_NAMED(1, "repeats"));
    struct im_value values[IM_MAX_VALUES];

    /* Operator set 1 had a count and an axis instead. */
    if (repeats.count < 0 || im_step_has_input(step, 2)) {
        step->out->shape = im_shape_of_rank(step->in->shape.rank);
        return true;
    }
    step->out->shape = im_shape_tile(&step->in->shape, &repeats);
    for (size_t i = 0; i < im_values_count(step->out); i++)
        values[i] = im_value_broadcast(step->in, &step->out->shape, i);
    im_values_set(step->out, values);
    return true;
}

/* After the output's scale and zero point come the parts, each with its own two. */
static bool quantized_concat(struct im_step *step) {
    size_t count = step->layer->input_count / 3;
    g_autofree struct im_tensor **parts = g_new0(struct im_tensor *, count + 1);

    step->layer->setting_inputs = IM_INPUTS_FROM(0);
    for (size_t i = 0; i < count; i++) {
        size_t index = 2 + 3 * i;

        parts[i] = im_layer_input(step->layer, index);
        step->layer->setting_inputs &= ~IM_INPUT(MIN(index, 31));
    }
    step->out->type = im_step_input(step, 1)->type;
    return im_rule_concat(step->out, parts, count, im_layer_integer(step->layer, "axis", 1),
                          step->err);
}

static bool pad(struct im_step *step) {
    struct im_list pads =
        im_step_list(step, IM_AT_OR_NAMED(1, im_onnx_opset(step) < 2 ? "paddings" : "pads"));
    struct im_list axes = im_step_list(step, IM_AT_OR_NAMED(3, "axes"));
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

static bool divide_exactly(const struct im_step *step, int64_t *dim, int64_t divisor) {
    if (*dim >= 0 && divisor > 0 && *dim % divisor != 0)
        return im_fail(step->err, IM_ERR_FILE,
                       "the size %" G_GINT64_FORMAT " is not a multiple of %" G_GINT64_FORMAT, *dim,
                       divisor);
    *dim = im_dim_divide(*dim, divisor);
    return true;
}

static bool move_blocks(struct im_step *step) {
    int64_t block = im_step_size(step, "blocksize"), *dims = step->out->shape.dims;

    if (!im_step_check_rank(step, 0, 4))
        return false;
    step->out->shape = step->in->shape.rank < 0 ? im_shape_of_rank(4) : step->in->shape;
    for (int axis = 1; axis < 4; axis++) {
        int64_t factor = axis == 1 ? im_dim_multiply(block, block) : block;

        if ((axis == 1) == (step->op->detail == IM_FROM_SPACE))
            dims[axis] = im_dim_multiply(dims[axis], factor);
        else if (!divide_exactly(step, &dims[axis], factor))
            return false;
    }
    return true;
}

/* Channels are padded to the processor's block size, which is at most this. */
enum { LARGEST_CHANNEL_BLOCK = 16 };

static bool reorder_to_blocks(struct im_step *step) {
    struct im_shape shape = step->in->shape;

    if (im_layer_integer(step->layer, "channels_last", 0))
        shape = im_shape_move_axis(&shape, shape.rank - 1, 1);
    if (im_shape_dim(&shape, 1) % LARGEST_CHANNEL_BLOCK != 0)
        shape.dims[1] = IM_UNKNOWN;
    step->out->shape = shape;
    return true;
}

static bool reorder_from_blocks(struct im_step *step) {
    struct im_shape shape = step->in->shape;

    shape.dims[1] = im_step_size(step, "channels");
    step->out->shape = im_layer_integer(step->layer, "channels_last", 0)
                           ? im_shape_move_axis(&shape, 1, shape.rank - 1)
                           : shape;
    return true;
}

// clang-format off
const struct im_op im_onnx_layout_ops[] = {
    IM_OP("Constant", PORT, im_op_constant),
    IM_OP("ConstantOfShape", FILL, constant_of_shape, .sizes = IM_AT(0)),
    IM_OP("Range com.microsoft::Range", RANGE, im_op_range, .starts = IM_AT(0), .ends = IM_AT(1),
          .steps = IM_AT(2)),
    IM_OP("Shape", SHAPE, im_op_shape, .type = IM_DTYPE_INT64),
    IM_OP("Size", SHAPE, size_of, .settings = IM_INPUT(0), .type = IM_DTYPE_INT64),
    IM_OP("Flatten", RESHAPE, im_op_flatten, .axis = IM_NAMED_OR("axis", 1)),
    IM_ONNX_OP("Reshape", RESHAPE, reshape),
    IM_OP("Squeeze", RESHAPE, im_op_squeeze, .axes = IM_AT_OR_NAMED(1, "axes")),
    IM_OP("Unsqueeze com.microsoft::ExpandDims", RESHAPE, im_op_unsqueeze,
          .axes = IM_AT_OR_NAMED(1, "axes")),
    IM_OP("Transpose", TRANSPOSE, im_op_transpose, .axes = IM_AT_OR_NAMED(1, "perm")),
    IM_OP("Expand", EXPAND, im_op_expand, .sizes = IM_AT_OR_NAMED(1, "shape")),
    IM_ONNX_OP("Tile", EXPAND, tile),
    IM_ONNX_OP("Pad", PAD, pad),
    IM_OP("Slice", SLICE, im_op_slice, .starts = IM_AT_OR_NAMED(1, "starts"),
          .ends = IM_AT_OR_NAMED(2, "ends"), .axes = IM_AT_OR_NAMED(3, "axes"), .steps = IM_AT(4)),
    IM_OP("Split", SPLIT, im_op_split, .axis = IM_NAMED_OR("axis", 0),
          .sizes = IM_AT_OR_NAMED(1, "split")),
    IM_OP("Concat", CONCAT, im_op_concat, .axis = IM_NAMED_OR("axis", 1)),
    IM_OP("com.microsoft::QLinearConcat", CONCAT, quantized_concat),
    IM_ONNX_OP("ReverseSequence Trilu com.microsoft::Trilu", OTHER, im_op_same_shape),
    IM_OP("DepthToSpace", OTHER, move_blocks, .detail = IM_TO_SPACE),
    IM_OP("SpaceToDepth", OTHER, move_blocks, .detail = IM_FROM_SPACE),
    IM_OP("com.microsoft.nchwc::ReorderInput", REORDER, reorder_to_blocks),
    IM_OP("com.microsoft.nchwc::ReorderOutput", REORDER, reorder_from_blocks),
    {0},
};
// clang-format on
