/* The rules of shapes.h that carry values along. */
#include <inttypes.h>
#include <math.h>

#include "graph/shapes.h"

void im_rule_view(struct im_tensor *out, const struct im_tensor *in, struct im_shape shape) {
    if (in->type != IM_DTYPE_UNKNOWN)
        out->type = in->type;
    out->shape = shape;
    im_values_copy(out, in);
}

void im_rule_identity(struct im_tensor *out, const struct im_tensor *in) {
    im_rule_view(out, in, in->shape);
    out->sequence = in->sequence;
}

/* Starts a rule that moves elements: the type is the input's, and the shape is still open. */
static void begin_move(struct im_tensor *out, const struct im_tensor *in, int64_t rank) {
    if (in->type != IM_DTYPE_UNKNOWN)
        out->type = in->type;
    out->shape = im_shape_of_rank(rank);
}

static int64_t clamp_bound(int64_t bound, int64_t size, int64_t least, int64_t most) {
    bound = bound < 0 ? bound + size : bound;
    return MAX(MIN(bound, most), least);
}

void im_rule_shape_of(struct im_tensor *out, const struct im_tensor *in, int64_t first,
                      int64_t end) {
    struct im_value values[IM_MAX_RANK];
    int rank = in->shape.rank;

    out->shape = im_shape_of_rank(1);
    if (rank < 0)
        return;
    first = clamp_bound(first, rank, 0, rank);
    out->shape.dims[0] = MAX(clamp_bound(end, rank, 0, rank) - first, 0);
    for (int64_t i = 0; i < out->shape.dims[0]; i++)
        values[i] = im_value_of_dim(in->shape.dims[first + i]);
    im_values_set(out, values);
}

bool im_rule_elementwise(struct im_tensor *out, enum im_arithmetic arithmetic,
                         const struct im_tensor *a, const struct im_tensor *b,
                         struct im_error *err) {
    if (!im_shape_broadcast(&out->shape, &a->shape, b ? &b->shape : &a->shape, err))
        return false;
    im_values_compute(out, arithmetic, a, b);
    return true;
}

bool im_rule_select(struct im_tensor *out, const struct im_tensor *condition,
                    const struct im_tensor *if_true, const struct im_tensor *if_false,
                    struct im_error *err) {
    struct im_value values[IM_MAX_VALUES];

    begin_move(out, if_true, IM_UNKNOWN);
    if (!im_shape_broadcast(&out->shape, &if_true->shape, &if_false->shape, err) ||
        !im_shape_broadcast(&out->shape, &out->shape, &condition->shape, err))
        return false;
    for (size_t i = 0; i < im_values_count(out); i++) {
        struct im_value test = im_value_broadcast(condition, &out->shape, i);

        values[i] = test.known
                        ? im_value_broadcast(test.real != 0 ? if_true : if_false, &out->shape, i)
                        : test;
    }
    im_values_set(out, values);
    return true;
}

static bool fail_reshape(int64_t elements, const struct im_shape *target, struct im_error *err) {
    IM_AUTO_BUF text = {0};

    im_shape_print(target, &text);
    return im_fail(err, IM_ERR_FILE, "%" PRId64 " elements do not fill the shape %s", elements,
                   im_buf_text(&text));
}

bool im_rule_reshape(struct im_tensor *out, const struct im_tensor *in,
                     const struct im_list *target, bool zero_copies, struct im_error *err) {
    struct im_shape shape = im_list_to_shape(target), source = in->shape;
    int64_t placed = shape.rank < 0 ? IM_UNKNOWN : 1;
    int open_axis = IM_UNKNOWN;

    for (int i = 0; i < shape.rank; i++) {
        bool copied = zero_copies && target->items[i] == 0;

        if (copied)
            shape.dims[i] = im_shape_dim(&in->shape, i);
        /* An unknown dimension that is copied cancels out. */
        if (copied && i < source.rank && source.dims[i] < 0)
            source.dims[i] = 1;
        else if (target->items[i] == -1 && open_axis < 0)
            open_axis = i;
        else
            placed = im_dim_multiply(placed, shape.dims[i]);
    }
    int64_t elements = im_shape_elements(&source);

    if (elements > 0 && placed > 0 && (open_axis < 0 ? elements != placed : elements % placed != 0))
        return fail_reshape(elements, &shape, err);
    if (open_axis >= 0)
        shape.dims[open_axis] = im_dim_divide(elements, placed);
    im_rule_view(out, in, shape);
    return true;
}

/* Sets a bit per axis. The list and the rank are known. */
static bool mark_axes(int rank, const struct im_list *axes, unsigned *marks, struct im_error *err) {
    *marks = 0;
    for (int i = 0, axis; i < axes->count; i++) {
        if (!im_shape_axis(rank, axes->items[i], &axis, err))
            return false;
        *marks |= axis < 0 ? 0 : 1U << axis;
    }
    return true;
}

bool im_rule_squeeze(struct im_tensor *out, const struct im_tensor *in, const struct im_list *axes,
                     struct im_error *err) {
    struct im_shape shape = {0};
    unsigned marks;

    begin_move(out, in, IM_UNKNOWN);
    if (in->shape.rank < 0 || axes->count < 0)
        return true;
    if (!im_list_known(axes)) {
        out->shape = im_shape_of_rank(in->shape.rank - axes->count);
        return true;
    }
    if (!mark_axes(in->shape.rank, axes, &marks, err))
        return false;
    for (int i = 0; i < in->shape.rank; i++) {
        int64_t dim = in->shape.dims[i];
        bool dropped = axes->count ? marks >> i & 1 : dim == 1;

        /* OpenVINO keeps an axis that is not 1, and ONNX Runtime refuses it. */
        if (dim < 0 ? axes->count == 0 : dropped && dim != 1)
            return true;
        if (!dropped)
            shape.dims[shape.rank++] = dim;
    }
    im_rule_view(out, in, shape);
    return true;
}

bool im_rule_unsqueeze(struct im_tensor *out, const struct im_tensor *in,
                       const struct im_list *axes, struct im_error *err) {
    unsigned marks;

    begin_move(out, in,
               in->shape.rank < 0 || axes->count < 0 ? IM_UNKNOWN : in->shape.rank + axes->count);
    struct im_shape shape = out->shape;

    if (shape.rank < 0 || !im_list_known(axes))
        return true;
    if (!mark_axes(shape.rank, axes, &marks, err))
        return false;
    if (__builtin_popcount(marks) != axes->count)
        return im_fail(err, IM_ERR_FILE, "an axis is named twice");
    for (int i = 0, source = 0; i < shape.rank; i++)
        shape.dims[i] = marks >> i & 1 ? 1 : in->shape.dims[source++];
    im_rule_view(out, in, shape);
    return true;
}

/* Where each element of an output comes from: along its axis i, from `first[i]` in steps of
 * `step[i]` along the input's axis `source[i]`. */
struct walk {
    int source[IM_MAX_RANK];
    int64_t first[IM_MAX_RANK], step[IM_MAX_RANK];
};

static struct walk plain_walk(void) {
    struct walk walk = {0};

    for (int i = 0; i < IM_MAX_RANK; i++) {
        walk.source[i] = i;
        walk.step[i] = 1;
    }
    return walk;
}

static void walk_values(struct im_tensor *out, const struct im_tensor *in,
                        const struct walk *walk) {
    struct im_value values[IM_MAX_VALUES];

    if (!im_values_present(in) || !im_values_count(in))
        return;
    for (size_t i = 0; i < im_values_count(out); i++) {
        int64_t rest = (int64_t)i, index = 0;

        for (int axis = out->shape.rank; axis-- > 0; rest /= out->shape.dims[axis])
            index += (walk->first[axis] + rest % out->shape.dims[axis] * walk->step[axis]) *
                     im_shape_product(&in->shape, walk->source[axis] + 1, in->shape.rank);
        values[i] = im_value_at(in, (size_t)index);
    }
    im_values_set(out, values);
}

bool im_rule_transpose(struct im_tensor *out, const struct im_tensor *in,
                       const struct im_list *order, struct im_error *err) {
    struct walk walk = plain_walk();
    int rank = in->shape.rank;

    begin_move(out, in, rank < 0 && order->count > 0 ? order->count : rank);
    if (rank < 0 || !im_list_known(order))
        return true;
    if (order->count && !im_dim_check(rank, order->count, "the numbers of axes differ", err))
        return false;
    for (int i = 0; i < rank; i++) {
        if (!im_shape_axis(rank, im_list_item(order, i, rank - 1 - i), &walk.source[i], err))
            return false;
        out->shape.dims[i] = in->shape.dims[walk.source[i]];
    }
    walk_values(out, in, &walk);
    return true;
}

bool im_rule_expand(struct im_tensor *out, const struct im_tensor *in, const struct im_list *target,
                    struct im_error *err) {
    struct im_shape shape = im_list_to_shape(target);

    begin_move(out, in, IM_UNKNOWN);
    if (!im_shape_broadcast(&out->shape, &in->shape, &shape, err))
        return false;
    im_values_compute(out, IM_COPY, in, NULL);
    return true;
}

static void concat_values(struct im_tensor *out, struct im_tensor *const *inputs, size_t count,
                          int axis) {
    struct im_value values[IM_MAX_VALUES] = {0};
    size_t total = im_values_count(out), filled = 0;
    size_t rows = total ? (size_t)im_shape_product(&out->shape, 0, axis) : 0;

    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < count; i++) {
            int64_t width = inputs[i] ? im_shape_elements(&inputs[i]->shape) : 0;

            if (width < 0)
                return;
            for (size_t j = 0; j < (size_t)width / rows && filled < total; j++)
                values[filled++] = im_value_at(inputs[i], row * ((size_t)width / rows) + j);
        }
    }
    im_values_set(out, values);
}

/* Runtimes skip an empty operand, whatever its other dimensions are. */
static bool is_empty(const struct im_tensor *tensor) {
    for (int i = 0; i < tensor->shape.rank; i++) {
        if (tensor->shape.dims[i] == 0)
            return true;
    }
    return false;
}

static bool join_shape(struct im_shape *joined, const struct im_shape *part, int axis,
                       struct im_error *err) {
    if (!im_dim_check(joined->rank, part->rank, "the numbers of axes differ", err))
        return false;
    joined->dims[axis] = im_dim_add(joined->dims[axis], im_shape_dim(part, axis));
    for (int i = 0; i < part->rank; i++) {
        if (i == axis)
            continue;
        if (!im_dim_check(joined->dims[i], part->dims[i], "the sizes to join differ", err))
            return false;
        joined->dims[i] = MAX(joined->dims[i], part->dims[i]);
    }
    return true;
}

bool im_rule_concat(struct im_tensor *out, struct im_tensor *const *inputs, size_t count,
                    int64_t axis, struct im_error *err) {
    const struct im_tensor *model = NULL;
    int index;

    for (size_t i = 0; i < count; i++) {
        if (inputs[i] &&
            (!model || model->shape.rank < 0 || (is_empty(model) && !is_empty(inputs[i]))))
            model = inputs[i];
    }
    if (!model)
        return true;
    begin_move(out, model, model->shape.rank);
    if (!im_shape_axis(out->shape.rank, axis, &index, err))
        return false;
    if (index < 0)
        return true;
    out->shape.dims[index] = 0;
    for (size_t i = 0; i < count; i++) {
        if (inputs[i] && (is_empty(model) || !is_empty(inputs[i])) &&
            !join_shape(&out->shape, &inputs[i]->shape, index, err))
            return false;
    }
    concat_values(out, inputs, count, index);
    return true;
}

/* Gives the length, and sets where the slice starts. */
static int64_t slice_axis(int64_t size, int64_t start, int64_t end, int64_t step, int64_t *first) {
    if (size < 0 || start == IM_UNKNOWN_ITEM || end == IM_UNKNOWN_ITEM || step == 0 ||
        step == IM_UNKNOWN_ITEM)
        return IM_UNKNOWN;
    if (size == 0)
        return 0;
    if (step > 0) {
        *first = clamp_bound(start, size, 0, size);
        end = clamp_bound(end, size, 0, size);
        return end > *first ? (end - *first - 1) / step + 1 : 0;
    }
    /* ONNX Runtime reads the largest integer as "to the end" backwards too; others do not. */
    if (end == INT64_MAX || end == INT32_MAX)
        return IM_UNKNOWN;
    *first = clamp_bound(start, size, 0, size - 1);
    end = clamp_bound(end, size, -1, size - 1);
    return end < *first ? (end - *first + 1) / step + 1 : 0;
}

bool im_rule_slice(struct im_tensor *out, const struct im_tensor *in, const struct im_list *starts,
                   const struct im_list *ends, const struct im_list *axes,
                   const struct im_list *steps, struct im_error *err) {
    struct walk walk = plain_walk();
    int count = axes->count ? axes->count : starts->count;

    begin_move(out, in, in->shape.rank);
    if (in->shape.rank < 0 || count < 0 || !im_list_known(axes))
        return true;
    out->shape = in->shape;
    for (int i = 0, axis; i < count; i++) {
        if (!im_shape_axis(in->shape.rank, im_list_item(axes, i, i), &axis, err))
            return false;
        walk.step[axis] = im_list_item(steps, i, 1);
        out->shape.dims[axis] =
            slice_axis(in->shape.dims[axis], im_list_item(starts, i, IM_UNKNOWN_ITEM),
                       im_list_item(ends, i, IM_UNKNOWN_ITEM), walk.step[axis], &walk.first[axis]);
    }
    walk_values(out, in, &walk);
    return true;
}

static int64_t split_size(int64_t size, const struct im_list *sizes, size_t index, size_t count) {
    int64_t others = 0;

    if (sizes->count == 0 && size >= 0) {
        int64_t part = size / (int64_t)count + (size % (int64_t)count > 0);

        return CLAMP(size - part * (int64_t)index, 0, part);
    }
    if (sizes->count <= 0 || (size_t)sizes->count != count)
        return IM_UNKNOWN;
    if (sizes->items[index] != -1)
        return MAX(sizes->items[index], IM_UNKNOWN);
    for (size_t i = 0; i < count; i++)
        others = im_dim_add(others, i == index ? 0 : sizes->items[i]);
    return size < 0 || others < 0 ? IM_UNKNOWN : MAX(size - others, IM_UNKNOWN);
}

bool im_rule_split(struct im_tensor *const *outputs, size_t count, const struct im_tensor *in,
                   int64_t axis, const struct im_list *sizes, struct im_error *err) {
    struct walk walk = plain_walk();
    int64_t total = 0;
    int index;

    if (!im_shape_axis(in->shape.rank, axis, &index, err))
        return false;
    int64_t size = index < 0 ? IM_UNKNOWN : in->shape.dims[index];

    for (size_t i = 0; i < count; i++) {
        int64_t part = split_size(size, sizes, i, count), first = total;

        total = im_dim_add(total, part);
        if (!outputs[i])
            continue;
        begin_move(outputs[i], in, in->shape.rank);
        if (index < 0)
            continue;
        outputs[i]->shape = in->shape;
        outputs[i]->shape.dims[index] = part;
        walk.first[index] = first;
        if (total >= 0 && total <= size)
            walk_values(outputs[i], in, &walk);
    }
    return im_dim_check(total, size, "the parts do not add up to the whole", err);
}

static void gather_values(struct im_tensor *out, const struct im_tensor *in,
                          const struct im_tensor *indices, int axis) {
    struct im_value values[IM_MAX_VALUES] = {0};
    int64_t size = in->shape.dims[axis], picks = (int64_t)im_values_count(indices);
    int64_t width = im_shape_product(&in->shape, axis + 1, in->shape.rank);

    if (!im_values_present(in) || !im_values_count(in) || picks == 0)
        return;
    for (int64_t i = 0; i < (int64_t)im_values_count(out); i++) {
        struct im_value pick = im_value_at(indices, (size_t)(i / width % picks));

        if (!pick.known || pick.is_real || pick.integer < -size || pick.integer >= size)
            continue;
        int64_t row = i / width / picks * size + (pick.integer + size) % size;

        values[i] = im_value_at(in, (size_t)(row * width + i % width));
    }
    im_values_set(out, values);
}

bool im_rule_gather(struct im_tensor *out, const struct im_tensor *in,
                    const struct im_tensor *indices, int64_t axis, int64_t batch_dims,
                    struct im_error *err) {
    int index, rank = 0;

    begin_move(out, in, IM_UNKNOWN);
    if (!im_shape_axis(in->shape.rank, axis, &index, err))
        return false;
    if (batch_dims < 0 && indices->shape.rank > 0)
        batch_dims += indices->shape.rank;
    if (in->shape.rank < 0 || batch_dims < 0 || batch_dims > indices->shape.rank)
        return true;
    out->shape = im_shape_of_rank(in->shape.rank - 1 + indices->shape.rank - batch_dims);
    if (index < 0 || out->shape.rank < 0)
        return true;
    for (int i = 0; i < in->shape.rank; i++) {
        for (int j = (int)batch_dims; i == index && j < indices->shape.rank; j++)
            out->shape.dims[rank++] = indices->shape.dims[j];
        if (i != index)
            out->shape.dims[rank++] = in->shape.dims[i];
    }
    if (batch_dims == 0)
        gather_values(out, in, indices, index);
    return true;
}

bool im_rule_reduce(struct im_tensor *out, const struct im_tensor *in, const struct im_list *axes,
                    bool keep_dims, enum im_arithmetic arithmetic, struct im_error *err) {
    struct im_value folded = im_value_at(in, 0);
    int rank = in->shape.rank;
    unsigned marks = 0;

    if (rank < 0 || !im_list_known(axes)) {
        out->shape = im_shape_of_rank(keep_dims                      ? rank
                                      : axes->count == 0             ? 0
                                      : rank >= 0 && axes->count > 0 ? rank - axes->count
                                                                     : IM_UNKNOWN);
        return true;
    }
    if (rank > 0 && !mark_axes(rank, axes, &marks, err))
        return false;
    out->shape.rank = 0;
    for (int i = 0; i < rank; i++) {
        bool reduced = axes->count == 0 || marks >> i & 1;

        if (!reduced || keep_dims)
            out->shape.dims[out->shape.rank++] = reduced ? 1 : in->shape.dims[i];
    }
    for (size_t i = 1; i < im_values_count(in); i++)
        folded = im_value_compute(arithmetic, folded, im_value_at(in, i));
    if (im_values_count(out) == 1 && arithmetic != IM_ARITHMETIC_NONE)
        im_values_fill(out, folded);
    return true;
}

void im_rule_range(struct im_tensor *out, struct im_value start, struct im_value limit,
                   struct im_value step) {
    struct im_value values[IM_MAX_VALUES];

    out->shape = im_shape_of_rank(1);
    if (!start.known || !limit.known || !step.known || step.real == 0)
        return;
    double length = ceil((limit.real - start.real) / step.real);

    /* Runtimes divide in single or in double precision, which can change the length. */
    if (!(length < 0x1p53) ||
        (start.is_real && length != ceilf((float)(limit.real - start.real) / (float)step.real)))
        return;
    out->shape.dims[0] = length > 0 ? (int64_t)length : 0;
    for (size_t i = 0; i < im_values_count(out); i++)
        values[i] = i ? im_value_compute(IM_ADD, values[i - 1], step) : start;
    im_values_set(out, values);
}
