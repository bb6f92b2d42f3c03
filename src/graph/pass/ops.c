/* The shared rules without MACs. */
#include "graph/pass/ops.h"

static const struct im_tensor *data_of(const struct im_step *step) {
    return step->op->data ? im_step_tensor(step, step->op->data) : step->in;
}

bool im_op_stated(struct im_step *step G_GNUC_UNUSED) {
    return true;
}

bool im_op_constant(struct im_step *step) {
    im_step_operation(step, IM_OPERATION_CONSTANT);
    return true;
}

bool im_op_identity(struct im_step *step) {
    im_step_operation(step, IM_OPERATION_IDENTITY);
    im_rule_identity(step->out, step->in);
    return true;
}

bool im_op_unary(struct im_step *step) {
    return im_rule_elementwise(step->out, step->op->arithmetic, step->in, NULL, step->err);
}

bool im_op_same_shape(struct im_step *step) {
    step->out->shape = data_of(step)->shape;
    return true;
}

bool im_op_activation(struct im_step *step) {
    im_step_operation(step, IM_OPERATION_ACTIVATION);
    step->out->shape = step->in->shape;
    return true;
}

bool im_op_softmax(struct im_step *step) {
    im_step_operation(step, IM_OPERATION_SOFTMAX)->beta =
        im_step_has(step, step->op->value) ? im_step_value(step, step->op->value).real : 1;
    step->out->shape = step->in->shape;
    return true;
}

bool im_op_elementwise(struct im_step *step) {
    if (step->operand_count == 2)
        return im_rule_elementwise(step->out, step->op->arithmetic, step->in,
                                   im_step_input(step, 1), step->err);
    step->out->shape = step->in->shape;
    for (size_t i = 1; i < step->operand_count; i++) {
        if (!im_shape_broadcast(&step->out->shape, &step->out->shape,
                                &im_step_input(step, i)->shape, step->err))
            return false;
    }
    return true;
}

bool im_op_select(struct im_step *step) {
    return im_rule_select(step->out, step->in, im_step_input(step, 1), im_step_input(step, 2),
                          step->err);
}

bool im_op_shape(struct im_step *step) {
    step->layer->setting_inputs |= IM_INPUT(0);
    im_rule_shape_of(step->out, step->in, im_layer_integer(step->layer, "start", 0),
                     im_layer_integer(step->layer, "end", IM_MAX_RANK));
    return true;
}

bool im_op_reshape(struct im_step *step) {
    struct im_list target = im_step_list(step, step->op->sizes);

    im_step_operation(step, IM_OPERATION_RESHAPE);
    return !im_step_has(step, step->op->sizes) ||
           im_rule_reshape(step->out, step->in, &target,
                           im_step_item(step, step->op->zero_copies) == 1, step->err);
}

bool im_op_flatten(struct im_step *step) {
    const struct im_shape *in = &step->in->shape;
    int64_t given = im_step_item(step, step->op->axis);
    int axis = in->rank;

    im_step_operation(step, IM_OPERATION_RESHAPE);
    step->out->shape = im_shape_of_rank(2);
    if (given != in->rank && !im_shape_axis(in->rank, given, &axis, step->err))
        return false;
    if (axis >= 0)
        im_rule_view(step->out, step->in,
                     IM_SHAPE(im_shape_product(in, 0, axis), im_shape_product(in, axis, in->rank)));
    return true;
}

bool im_op_squeeze(struct im_step *step) {
    struct im_list axes = im_step_list(step, step->op->axes);

    im_step_operation(step, IM_OPERATION_RESHAPE);
    return im_rule_squeeze(step->out, step->in, &axes, step->err);
}

bool im_op_unsqueeze(struct im_step *step) {
    struct im_list axes = im_step_list(step, step->op->axes);

    im_step_operation(step, IM_OPERATION_RESHAPE);
    return im_rule_unsqueeze(step->out, step->in, &axes, step->err);
}

bool im_op_transpose(struct im_step *step) {
    struct im_list order = im_step_list(step, step->op->axes);

    return im_rule_transpose(step->out, step->in, &order, step->err);
}

bool im_op_concat(struct im_step *step) {
    return im_rule_concat(step->out, step->layer->inputs, step->operand_count,
                          im_step_item(step, step->op->axis), step->err);
}

bool im_op_stack(struct im_step *step) {
    struct im_value values[IM_MAX_VALUES];
    int64_t axis = im_step_item(step, step->op->axis);
    size_t each = im_values_count(step->in);

    step->out->shape = im_shape_inserting(step->in->shape, axis, (int64_t)step->operand_count);
    if (each == 0 || (each > 1 && axis != 0))
        return true;
    for (size_t i = 0; i < im_values_count(step->out); i++)
        values[i] = im_value_at(im_step_input(step, i / each), i % each);
    im_values_set(step->out, values);
    return true;
}

bool im_op_split(struct im_step *step) {
    size_t count = step->layer->output_count;
    g_autofree struct im_tensor **outputs = g_new(struct im_tensor *, count + 1);
    struct im_list sizes = im_step_list(step, step->op->sizes);

    for (size_t i = 0; i < count; i++)
        outputs[i] = im_step_output(step, i);
    return im_rule_split(outputs, count, data_of(step), im_step_item(step, step->op->axis), &sizes,
                         step->err);
}

bool im_op_gather(struct im_step *step) {
    int64_t batch_dims = im_step_item_or(step, step->op->batch_dims, 0);

    return batch_dims == IM_UNKNOWN_ITEM ||
           im_rule_gather(step->out, step->in, im_step_tensor(step, step->op->indices),
                          im_step_item(step, step->op->axis), batch_dims, step->err);
}

bool im_op_gather_nd(struct im_step *step) {
    const struct im_shape *in = &step->in->shape,
                          *indices = &im_step_tensor(step, step->op->indices)->shape;
    int64_t first =
        im_dim_add(im_step_item_or(step, step->op->batch_dims, 0), im_shape_dim(indices, -1));

    if (first < 0 || first > in->rank)
        return true;
    step->out->shape = im_shape_without(*indices, -1);
    for (int64_t i = first; i < in->rank; i++)
        step->out->shape = im_shape_inserting(step->out->shape, -1, in->dims[i]);
    return true;
}

bool im_op_reduce(struct im_step *step) {
    struct im_list axes = im_step_list(step, step->op->axes);
    int64_t keeps = im_step_item_or(step, step->op->keep_dims, false);

    if (axes.count == 0 && step->op->detail != IM_NO_AXES_MEAN_ALL) {
        step->out->shape = step->in->shape;
        return true;
    }
    return keeps == IM_UNKNOWN_ITEM ||
           im_rule_reduce(step->out, step->in, &axes, keeps != 0, step->op->arithmetic, step->err);
}

bool im_op_range(struct im_step *step) {
    im_rule_range(step->out, im_step_value(step, step->op->starts),
                  im_step_value(step, step->op->ends),
                  im_step_has(step, step->op->steps) ? im_step_value(step, step->op->steps)
                                                     : im_value_integer(1));
    return true;
}

bool im_op_fill(struct im_step *step) {
    struct im_list shape = im_step_list(step, step->op->sizes);

    im_tensor_forget(step->out);
    step->out->shape = im_list_to_shape(&shape);
    im_values_fill(step->out, im_step_value(step, step->op->value));
    return true;
}

bool im_op_expand(struct im_step *step) {
    struct im_list target = im_step_list(step, step->op->sizes);

    return im_rule_expand(step->out, step->in, &target, step->err);
}

bool im_op_tile(struct im_step *step) {
    struct im_list repeats = im_step_list(step, step->op->sizes);

    step->out->shape = im_shape_tile(&step->in->shape, &repeats);
    return true;
}

bool im_op_pad(struct im_step *step) {
    struct im_list pairs = im_step_list(step, step->op->sizes);
    int rank = MAX(step->in->shape.rank, 0), unpadded = rank - pairs.count / 2;
    struct im_list before = {.count = rank}, after = {.count = rank};

    for (int i = 0; i < rank; i++) {
        before.items[i] = im_list_item(&pairs, 2 * (i - unpadded), 0);
        after.items[i] = im_list_item(&pairs, 2 * (i - unpadded) + 1, 0);
    }
    step->out->shape = im_shape_pad(&step->in->shape, &before, &after);
    return true;
}

bool im_op_top_k(struct im_step *step) {
    int64_t count = im_step_item(step, step->op->sizes), axis = im_step_item(step, step->op->axis);

    im_step_shape_outputs(step, im_shape_with(step->in->shape, axis,
                                              MIN(count, im_shape_dim(&step->in->shape, axis))));
    return true;
}

bool im_op_one_hot(struct im_step *step) {
    step->out->shape = im_shape_inserting(data_of(step)->shape, im_step_item(step, step->op->axis),
                                          im_step_item(step, step->op->sizes));
    return true;
}

bool im_op_slice(struct im_step *step) {
    struct im_list starts = im_step_list(step, step->op->starts),
                   ends = im_step_list(step, step->op->ends);
    struct im_list steps = im_step_list(step, step->op->steps),
                   axes = im_step_list(step, step->op->axes);

    return im_rule_slice(step->out, step->in, &starts, &ends, &axes, &steps, step->err);
}

bool im_op_slice_by_size(struct im_step *step) {
    const struct im_list none = {0};
    struct im_list starts = im_step_list(step, step->op->starts),
                   sizes = im_step_list(step, step->op->sizes), ends = starts;

    for (int i = 0; i < starts.count; i++) {
        int64_t size = im_list_item(&sizes, i, IM_UNKNOWN_ITEM);
        int64_t end = size == -1 ? INT64_MAX : im_dim_add(starts.items[i], size);

        ends.items[i] = end < 0 ? IM_UNKNOWN_ITEM : end;
    }
    if (!im_rule_slice(step->out, step->in, &starts, &ends, &none, &none, step->err))
        return false;
    /* A size holds wherever the slice starts. */
    for (int i = 0; i < MIN(step->out->shape.rank, sizes.count); i++) {
        if (step->out->shape.dims[i] < 0 && sizes.items[i] >= 0)
            step->out->shape.dims[i] = sizes.items[i];
    }
    return true;
}

enum { OPEN_START, OPEN_END, DROPPED, NEW_AXIS, ELLIPSIS, MASK_COUNT };
enum { MAX_ENTRIES = 2 * IM_MAX_RANK };

const struct im_slice_masks im_tensorflow_masks = {
    .open_start = "begin_mask",
    .open_end = "end_mask",
    .dropped = "shrink_axis_mask",
    .new_axis = "new_axis_mask",
    .ellipsis = "ellipsis_mask",
};

/* A strided slice, rewritten as a plain slice of every axis. For each axis of the result,
 * `sources` has the axis of the plain slice that it comes from, or a negative number if it is new.
 */
struct cut {
    struct im_list starts, ends, steps, sources;
};

static void append(struct im_list *list, int64_t item) {
    list->items[list->count++] = item;
}

static void cut_axis(struct cut *cut, int64_t start, int64_t end, int64_t step, bool kept) {
    if (kept)
        append(&cut->sources, cut->starts.count);
    append(&cut->starts, start);
    append(&cut->ends, end);
    append(&cut->steps, step);
}

static void cut_entry(struct cut *cut, int64_t start, int64_t end, int64_t step,
                      const bool flags[MASK_COUNT]) {
    if (flags[OPEN_START])
        start = step < 0 ? -1 : 0;
    if (flags[OPEN_END])
        end = step < 0 ? INT64_MIN : INT64_MAX;
    if (!flags[DROPPED])
        cut_axis(cut, start, end, step, true);
    else if (start == IM_UNKNOWN_ITEM || start == INT64_MAX)
        cut_axis(cut, IM_UNKNOWN_ITEM, IM_UNKNOWN_ITEM, 1, false);
    else
        cut_axis(cut, start, start == -1 ? INT64_MAX : start + 1, 1, false);
}

static bool plan_cut(const struct im_step *step, const uint64_t masks[MASK_COUNT],
                     struct cut *cut) {
    struct im_list starts = im_step_list(step, step->op->starts),
                   ends = im_step_list(step, step->op->ends);
    struct im_list steps = im_step_list(step, step->op->steps);
    int rank = step->in->shape.rank, count = starts.count;

    if (rank < 0 || count < 0 || count > MAX_ENTRIES)
        return false;

    uint64_t entries = (UINT64_C(1) << count) - 1;
    int named = count - __builtin_popcountll((masks[NEW_AXIS] | masks[ELLIPSIS]) & entries);
    if (named > rank || __builtin_popcountll(masks[ELLIPSIS] & entries) > 1)
        return false;
    for (int i = 0; i < count; i++) {
        bool flags[MASK_COUNT];

        for (int mask = 0; mask < MASK_COUNT; mask++)
            flags[mask] = masks[mask] >> i & 1;
        for (int skipped = 0; flags[ELLIPSIS] && skipped < rank - named; skipped++)
            cut_axis(cut, 0, INT64_MAX, 1, true);
        if (flags[NEW_AXIS] && !flags[ELLIPSIS])
            append(&cut->sources, IM_UNKNOWN);
        else if (!flags[ELLIPSIS])
            cut_entry(cut, starts.items[i], im_list_item(&ends, i, IM_UNKNOWN_ITEM),
                      im_list_item(&steps, i, 1), flags);
    }
    while (cut->starts.count < rank)
        cut_axis(cut, 0, INT64_MAX, 1, true);
    return true;
}

bool im_op_strided_slice(struct im_step *step) {
    struct im_tensor sliced = {.name = "", .graph = step->graph};
    const struct im_list all_axes = {0};
    const struct im_slice_masks *named = step->op->masks;
    const char *names[MASK_COUNT] = {[OPEN_START] = named->open_start,
                                     [OPEN_END] = named->open_end,
                                     [DROPPED] = named->dropped,
                                     [NEW_AXIS] = named->new_axis,
                                     [ELLIPSIS] = named->ellipsis};
    uint64_t masks[MASK_COUNT];
    struct cut cut = {0};

    for (int i = 0; i < MASK_COUNT; i++) {
        if (!im_step_mask(step, IM_NAMED(names[i]), &masks[i]))
            return true;
    }
    if (!plan_cut(step, masks, &cut))
        return true;
    if (!im_rule_slice(&sliced, step->in, &cut.starts, &cut.ends, &all_axes, &cut.steps, step->err))
        return false;

    struct im_shape shape = im_shape_of_rank(cut.sources.count);
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = cut.sources.items[i] < 0 ? 1 : sliced.shape.dims[cut.sources.items[i]];
    im_rule_view(step->out, &sliced, shape);
    return true;
}

struct im_shape im_shape_shuffle(const struct im_shape *in, int64_t block, bool spread,
                                 int channel_axis, int first_spatial_axis, int spatial_rank) {
    int64_t (*scale_space)(int64_t, int64_t) = spread ? im_dim_multiply : im_dim_divide;
    int64_t (*scale_depth)(int64_t, int64_t) = spread ? im_dim_divide : im_dim_multiply;
    struct im_shape out = *in;

    for (int axis = first_spatial_axis; axis < first_spatial_axis + spatial_rank; axis++) {
        out = im_shape_with(out, axis, scale_space(im_shape_dim(&out, axis), block));
        out =
            im_shape_with(out, channel_axis, scale_depth(im_shape_dim(&out, channel_axis), block));
    }
    return out;
}

struct im_shape im_shape_swap_batch(const struct im_shape *in, const struct im_list *blocks,
                                    const struct im_list *before, const struct im_list *after,
                                    bool to_space) {
    struct im_shape out = *in;

    for (int axis = 1; axis < in->rank; axis++) {
        int64_t block = im_list_item(blocks, axis, 1);
        int64_t margin = im_dim_add(im_list_item(before, axis, 0), im_list_item(after, axis, 0));
        int64_t spread = im_dim_multiply(in->dims[axis], block);

        out.dims[0] = (to_space ? im_dim_divide : im_dim_multiply)(out.dims[0], block);
        if (to_space)
            out.dims[axis] = margin < 0 || spread < margin ? IM_UNKNOWN : spread - margin;
        else
            out.dims[axis] = im_dim_divide(im_dim_add(in->dims[axis], margin), block);
    }
    return out;
}
