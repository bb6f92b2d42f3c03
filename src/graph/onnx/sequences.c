/* Sequences of tensors, as exporters write for split, unbind and stack, and optional values. A
 * sequence has no type or shape of its own: its tensor's `sequence` has those of its elements. */
#include "graph/onnx/rules.h"

struct im_sequence {
    enum im_dtype type;
    int64_t length;         /* or IM_UNKNOWN */
    struct im_shape common; /* what holds for every element */
    /* If there are 1 to IM_MAX_VALUES and each is known; else NULL. */
    const struct im_shape *const *shapes;
};

static const struct im_sequence *input_sequence(const struct im_step *step) {
    static const struct im_sequence unknown = {.length = IM_UNKNOWN, .common.rank = IM_UNKNOWN};
    const struct im_sequence *known = step->in->sequence;

    return known ? known : &unknown;
}

static const struct im_shape *keep_shape(const struct im_step *step, const struct im_shape *shape) {
    return im_arena_copy(step->graph->arena, shape, sizeof *shape);
}

static struct im_sequence *start_sequence(const struct im_step *step, enum im_dtype type,
                                          int64_t length, struct im_shape common) {
    struct im_sequence *sequence = im_arena_alloc(step->graph->arena, sizeof *sequence);

    *sequence = (struct im_sequence){.type = type, .length = length, .common = common};
    step->out->type = IM_DTYPE_UNKNOWN;
    step->out->sequence = sequence;
    return sequence;
}

/* Room for the caller to list the elements' shapes; NULL if there are too many. */
static const struct im_shape **list_shapes(const struct im_step *step,
                                           struct im_sequence *sequence) {
    if (sequence->length <= 0 || sequence->length > IM_MAX_VALUES)
        return NULL;
    const struct im_shape **shapes =
        im_arena_array(step->graph->arena, (size_t)sequence->length, sizeof *shapes);

    sequence->shapes = shapes;
    return shapes;
}

static const struct im_shape *element_shape(const struct im_sequence *sequence, int64_t index) {
    return sequence->shapes && index >= 0 && index < sequence->length ? sequence->shapes[index]
                                                                      : &sequence->common;
}

/* Counted from the front; `fallback` if the input is left out. */
static int64_t position(const struct im_step *step, size_t index, int64_t fallback) {
    int64_t length = input_sequence(step)->length;
    int64_t given =
        im_step_has_input(step, index) ? im_tensor_item(im_step_input(step, index)) : fallback;

    if (length < 0 || given < -length || given > length)
        return IM_UNKNOWN;
    return given < 0 ? given + length : given;
}

static bool empty(struct im_step *step) {
    start_sequence(step, im_onnx_dtype(im_layer_integer(step->layer, "dtype", 1)), 0,
                   im_shape_of_rank(IM_UNKNOWN));
    return true;
}

static bool construct(struct im_step *step) {
    size_t count = step->layer->input_count;
    struct im_sequence *made =
        start_sequence(step, step->in->type, (int64_t)count, step->in->shape);
    const struct im_shape **shapes = list_shapes(step, made);

    for (size_t i = 0; i < count; i++) {
        made->common = im_shape_common(&made->common, &im_step_input(step, i)->shape);
        if (shapes)
            shapes[i] = keep_shape(step, &im_step_input(step, i)->shape);
    }
    return true;
}

static bool insert(struct im_step *step) {
    const struct im_sequence *old = input_sequence(step);
    const struct im_tensor *added = im_step_input(step, 1);
    int64_t place = position(step, 2, old->length);
    struct im_sequence *made =
        start_sequence(step, added->type, im_dim_add(old->length, 1),
                       old->length ? im_shape_common(&old->common, &added->shape) : added->shape);
    const struct im_shape **shapes = place < 0 ? NULL : list_shapes(step, made);

    for (int64_t i = 0; shapes && i < made->length; i++)
        shapes[i] =
            i == place ? keep_shape(step, &added->shape) : element_shape(old, i - (i > place));
    return true;
}

static bool erase(struct im_step *step) {
    const struct im_sequence *old = input_sequence(step);
    int64_t place = position(step, 1, -1);
    struct im_sequence *made =
        start_sequence(step, old->type, MAX(old->length - 1, IM_UNKNOWN), old->common);
    const struct im_shape **shapes = place < 0 ? NULL : list_shapes(step, made);

    for (int64_t i = 0; shapes && i < made->length; i++)
        shapes[i] = element_shape(old, i + (i >= place));
    return true;
}

static bool element_at(struct im_step *step) {
    const struct im_sequence *sequence = input_sequence(step);

    im_step_set_output(step, 0, sequence->type, *element_shape(sequence, position(step, 1, 0)));
    return true;
}

static bool length_of(struct im_step *step) {
    step->out->shape.rank = 0;
    im_values_fill(step->out, im_value_of_dim(input_sequence(step)->length));
    return true;
}

static bool split_into_ones(const struct im_step *step, int axis) {
    struct im_shape shape = step->in->shape;
    int64_t length = shape.dims[axis];

    shape.dims[axis] = 1;
    if (!im_layer_integer(step->layer, "keepdims", 1)) {
        shape = im_shape_move_axis(&shape, axis, shape.rank - 1);
        shape.rank--;
    }
    start_sequence(step, step->in->type, length, shape);
    return true;
}

/* By a list of sizes, or by one size, with a smaller last part if need be. */
static bool split(struct im_step *step) {
    struct im_shape shape = step->in->shape;
    struct im_list sizes = im_list_from_tensor(im_step_input(step, 1));
    int sizes_rank = im_step_input(step, 1)->shape.rank, axis;

    if (!im_step_axis(step, shape.rank, 0, &axis))
        return false;
    if (axis >= 0 && !im_step_has_input(step, 1))
        return split_into_ones(step, axis);
    /* ONNX Runtime heeds `keepdims` with one size too, against the specification. */
    if (axis < 0 || (sizes_rank <= 0 && !im_layer_integer(step->layer, "keepdims", 1))) {
        start_sequence(step, step->in->type, IM_UNKNOWN, im_shape_of_rank(IM_UNKNOWN));
        return true;
    }
    int64_t whole = shape.dims[axis], each = sizes_rank == 0 ? sizes.items[0] : IM_UNKNOWN;
    int64_t length =
        sizes_rank ? sizes.count : im_dim_divide(im_dim_add(whole, MAX(each, 0) - 1), each);

    shape.dims[axis] = each > 0 && whole >= 0 && whole % each == 0 ? each : IM_UNKNOWN;
    const struct im_shape **shapes =
        list_shapes(step, start_sequence(step, step->in->type, length, shape));

    for (int64_t i = 0; shapes && i < length; i++) {
        shape.dims[axis] =
            sizes_rank ? MAX(sizes.items[i], IM_UNKNOWN) : MIN(each, whole - i * each);
        shapes[i] = keep_shape(step, &shape);
    }
    return true;
}

static bool join(struct im_step *step) {
    const struct im_sequence *sequence = input_sequence(step);
    struct im_shape shape = sequence->common;
    bool stacks = im_layer_integer(step->layer, "new_axis", 0);
    int axis;

    step->out->type = sequence->type;
    if (shape.rank < 0 || shape.rank + stacks > IM_MAX_RANK)
        return true;
    if (!im_step_axis(step, shape.rank + stacks, 0, &axis))
        return false;
    if (stacks) {
        shape.dims[shape.rank++] = sequence->length;
        step->out->shape = im_shape_move_axis(&shape, shape.rank - 1, axis);
    } else if (axis >= 0) {
        shape.dims[axis] =
            sequence->shapes ? 0 : im_dim_multiply(shape.dims[axis], sequence->length);
        for (int64_t i = 0; sequence->shapes && i < sequence->length; i++)
            shape.dims[axis] =
                im_dim_add(shape.dims[axis], im_shape_dim(sequence->shapes[i], axis));
        step->out->shape = shape;
    }
    return true;
}

static bool has_element(struct im_step *step) {
    step->out->shape.rank = 0;
    return true;
}

// clang-format off
const struct im_op im_onnx_sequence_ops[] = {
    IM_OP("ConcatFromSequence", OTHER, join),
    IM_OP("SequenceAt", OTHER, element_at, .settings = IM_INPUT(1)),
    IM_OP("SequenceConstruct", OTHER, construct),
    IM_OP("SequenceEmpty", OTHER, empty),
    IM_OP("SequenceErase", OTHER, erase, .settings = IM_INPUT(1)),
    IM_OP("SequenceInsert", OTHER, insert, .settings = IM_INPUT(2)),
    IM_OP("SequenceLength", OTHER, length_of, .settings = IM_INPUT(0), .type = IM_DTYPE_INT64),
    IM_OP("SplitToSequence", OTHER, split, .settings = IM_INPUT(1)),
    IM_OP("Optional OptionalGetElement", OTHER, im_op_stated),
    IM_OP("OptionalHasElement", OTHER, has_element, .settings = IM_INPUT(0), .type = IM_DTYPE_BOOL),
    {0},
};
// clang-format on
