#include "graph/shapes.h"

#include <inttypes.h>
#include <string.h>

int64_t im_dim_add(int64_t a, int64_t b) {
    int64_t sum;

    if (a < 0 || b < 0)
        return IM_UNKNOWN;
    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

int64_t im_dim_multiply(int64_t a, int64_t b) {
    int64_t product;

    if (a < 0 || b < 0)
        return IM_UNKNOWN;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

int64_t im_dim_divide(int64_t a, int64_t b) {
    if (a < 0 || b <= 0)
        return IM_UNKNOWN;
    return a == INT64_MAX ? a : a / b;
}

bool im_dim_check(int64_t a, int64_t b, const char *what, struct im_error *err) {
    return a < 0 || b < 0 || a == b ||
           im_fail(err, IM_ERR_FILE, "%s: %" PRId64 " against %" PRId64, what, a, b);
}

struct im_shape im_shape_of_rank(int64_t rank) {
    struct im_shape shape = {.rank = rank >= 0 && rank <= IM_MAX_RANK ? (int)rank : IM_UNKNOWN};

    for (int i = 0; i < IM_MAX_RANK; i++)
        shape.dims[i] = IM_UNKNOWN;
    return shape;
}

int64_t im_shape_dim(const struct im_shape *shape, int64_t axis) {
    if (shape->rank <= 0 || axis >= shape->rank || axis < -shape->rank)
        return IM_UNKNOWN;
    return shape->dims[axis < 0 ? axis + shape->rank : axis];
}

int64_t im_shape_product(const struct im_shape *shape, int first, int end) {
    int64_t product = shape->rank < 0 ? IM_UNKNOWN : 1;

    for (int i = MAX(first, 0); i < MIN(end, shape->rank); i++)
        product = im_dim_multiply(product, shape->dims[i]);
    return product;
}

bool im_shape_axis(int rank, int64_t axis, int *index, struct im_error *err) {
    *index = IM_UNKNOWN;
    if (rank < 0 || axis == IM_UNKNOWN_ITEM)
        return true;
    if (axis >= rank || axis < -rank)
        return im_fail(err, IM_ERR_FILE, "there is no axis %" PRId64 " in %d dimensions", axis,
                       rank);
    *index = (int)(axis < 0 ? axis + rank : axis);
    return true;
}

struct im_shape im_shape_move_axis(const struct im_shape *shape, int from, int to) {
    struct im_shape moved = im_shape_of_rank(shape->rank);

    if (MIN(from, to) < 0 || MAX(from, to) >= shape->rank)
        return moved;
    for (int i = 0, source = 0; i < shape->rank; i++) {
        source += source == from;
        moved.dims[i] = shape->dims[i == to ? from : source++];
    }
    return moved;
}

struct im_shape im_shape_common(const struct im_shape *a, const struct im_shape *b) {
    struct im_shape common = im_shape_of_rank(a->rank == b->rank ? a->rank : IM_UNKNOWN);

    for (int i = 0; i < common.rank; i++)
        common.dims[i] = a->dims[i] == b->dims[i] ? a->dims[i] : IM_UNKNOWN;
    return common;
}

bool im_shape_broadcast(struct im_shape *out, const struct im_shape *a, const struct im_shape *b,
                        struct im_error *err) {
    struct im_shape result =
        im_shape_of_rank(a->rank < 0 || b->rank < 0 ? IM_UNKNOWN : MAX(a->rank, b->rank));

    for (int back = 1; back <= result.rank; back++) {
        int64_t x = back <= a->rank ? a->dims[a->rank - back] : 1;
        int64_t y = back <= b->rank ? b->dims[b->rank - back] : 1;

        if (x != 1 && y != 1 && !im_dim_check(x, y, "the sizes do not broadcast", err))
            return false;
        result.dims[result.rank - back] = x == 1 ? y : y == 1 ? x : MAX(x, y);
    }
    *out = result;
    return true;
}

bool im_shape_matmul(struct im_shape *out, int64_t *macs, const struct im_shape *a,
                     bool transpose_a, const struct im_shape *b, bool transpose_b,
                     struct im_error *err) {
    struct im_shape a_batch = *a, b_batch = *b, result;

    *macs = IM_UNKNOWN;
    if (a->rank <= 0 || b->rank <= 0) {
        *out = im_shape_of_rank(IM_UNKNOWN);
        return true;
    }
    int64_t a_depth = im_shape_dim(a, a->rank > 1 && transpose_a ? -2 : -1);
    int64_t b_depth = im_shape_dim(b, b->rank > 1 && !transpose_b ? -2 : -1);

    a_batch.rank = MAX(a->rank - 2, 0);
    b_batch.rank = MAX(b->rank - 2, 0);
    if (!im_dim_check(a_depth, b_depth, "the matrices' inner sizes differ", err) ||
        !im_shape_broadcast(&result, &a_batch, &b_batch, err))
        return false;
    if (a->rank > 1)
        result.dims[result.rank++] = im_shape_dim(a, transpose_a ? -1 : -2);
    if (b->rank > 1)
        result.dims[result.rank++] = im_shape_dim(b, transpose_b ? -2 : -1);
    *macs = im_dim_multiply(im_shape_elements(&result), MAX(a_depth, b_depth));
    *out = result;
    return true;
}

static int64_t add_signed(int64_t dim, int64_t change) {
    if (dim < 0 || change == IM_UNKNOWN_ITEM)
        return IM_UNKNOWN;
    return change >= 0 ? im_dim_add(dim, change) : MAX(dim + change, IM_UNKNOWN);
}

struct im_shape im_shape_pad(const struct im_shape *in, const struct im_list *before,
                             const struct im_list *after) {
    struct im_shape out = *in;

    for (int i = 0; i < out.rank; i++) {
        int64_t first = im_list_item(before, i, 0), last = im_list_item(after, i, 0);

        out.dims[i] = add_signed(add_signed(out.dims[i], MAX(first, last)), MIN(first, last));
    }
    return out;
}

struct im_shape im_shape_tile(const struct im_shape *in, const struct im_list *repeats) {
    struct im_shape out = im_shape_of_rank(
        in->rank < 0 || repeats->count < 0 ? IM_UNKNOWN : MAX(in->rank, repeats->count));

    for (int back = 1; back <= out.rank; back++)
        out.dims[out.rank - back] =
            im_dim_multiply(back <= in->rank ? im_shape_dim(in, -back) : 1,
                            im_list_item(repeats, repeats->count - back, 1));
    return out;
}

struct im_operation *im_operation_new(struct im_graph *graph, struct im_layer *layer,
                                      enum im_operation_kind kind) {
    struct im_operation *operation = im_arena_alloc(graph->arena, sizeof *operation);

    *operation = (struct im_operation){.kind = kind, .groups = 1, .output_channels = IM_UNKNOWN};
    for (int i = 0; i < IM_MAX_SPATIAL_RANK; i++) {
        operation->kernel[i] = IM_UNKNOWN;
        operation->strides[i] = operation->dilations[i] = 1;
    }
    layer->operation = operation;
    return operation;
}

/* Small enough that a window's arithmetic cannot overflow. */
static bool is_moderate(int64_t number, int64_t least) {
    return number >= least && number <= INT32_MAX;
}

/* The input size that one window covers; unknown for a window that makes no sense. */
static int64_t window_extent(const struct im_operation *window, int axis) {
    if (!is_moderate(window->kernel[axis], 1) || !is_moderate(window->dilations[axis], 1) ||
        !is_moderate(window->strides[axis], 1))
        return IM_UNKNOWN;
    return (window->kernel[axis] - 1) * window->dilations[axis] + 1;
}

static void share_padding(struct im_operation *window, int axis, bool more_at_end, int64_t total) {
    window->pads_begin[axis] = total < 0 ? IM_UNKNOWN : (total + !more_at_end) / 2;
    window->pads_end[axis] = total < 0 ? IM_UNKNOWN : total - window->pads_begin[axis];
}

static int64_t slide_same(struct im_operation *window, int axis, enum im_padding padding,
                          int64_t in) {
    int64_t extent = window_extent(window, axis), stride = window->strides[axis];
    int64_t out = in >= 0 && stride > 0 ? in / stride + (in % stride > 0) : IM_UNKNOWN;
    int64_t total = IM_UNKNOWN;

    if (extent > 0 && out >= 0)
        total = MAX((out - 1) * stride - in + extent, 0);
    else if (extent > 0 && (stride == 1 || extent == 1))
        total = extent - 1;
    share_padding(window, axis, padding == IM_PADDING_SAME_UPPER, total);
    return out;
}

static bool slide_explicit(const struct im_operation *window, int axis, int64_t in, int64_t *out,
                           struct im_error *err) {
    int64_t extent = window_extent(window, axis), stride = window->strides[axis];
    int64_t before = window->pads_begin[axis], after = window->pads_end[axis];

    *out = IM_UNKNOWN;
    if (extent < 0 || !is_moderate(before, 0) || !is_moderate(after, 0) || in < 0)
        return true;
    int64_t padded = im_dim_add(in, before + after), room = padded - extent;

    /* Runtimes let a pool overhang a small input: their division rounds towards zero. */
    *out = room / stride + 1 + (window->ceil_mode && room > 0 && room % stride > 0);
    if (*out < 0 || (room < 0 && window->kind != IM_OPERATION_POOLING))
        return im_fail(err, IM_ERR_FILE,
                       "a window of %" PRId64 " does not fit into a padded size of %" PRId64,
                       extent, padded);
    if (window->ceil_mode && *out > 1 && (*out - 1) * stride - before >= in)
        --*out;
    return true;
}

bool im_window_slide(struct im_operation *window, enum im_padding padding, const int64_t *in,
                     int64_t *out, struct im_error *err) {
    for (int axis = 0; axis < window->spatial_rank; axis++) {
        if (padding != IM_PADDING_EXPLICIT)
            out[axis] = slide_same(window, axis, padding, in[axis]);
        else if (!slide_explicit(window, axis, in[axis], &out[axis], err))
            return false;
    }
    return true;
}

void im_window_spread(struct im_operation *window, enum im_padding padding, const int64_t *in,
                      const int64_t *extra, const int64_t *wanted, int64_t *out) {
    for (int axis = 0; axis < window->spatial_rank; axis++) {
        int64_t size = in[axis], stride = window->strides[axis];
        int64_t full = im_dim_add(im_dim_multiply(size > 0 ? size - 1 : IM_UNKNOWN, stride),
                                  im_dim_add(window_extent(window, axis), extra ? extra[axis] : 0));

        if (wanted || padding != IM_PADDING_EXPLICIT) {
            out[axis] = wanted ? MAX(wanted[axis], IM_UNKNOWN) : im_dim_multiply(size, stride);
            share_padding(window, axis, padding == IM_PADDING_SAME_UPPER,
                          full < 0 || full == INT64_MAX || out[axis] < 0
                              ? IM_UNKNOWN
                              : MAX(full - out[axis], 0));
        } else {
            int64_t pads = im_dim_add(window->pads_begin[axis], window->pads_end[axis]);

            out[axis] = pads < 0 ? IM_UNKNOWN : add_signed(full, -pads);
        }
    }
}

int64_t im_convolution_macs(const struct im_shape *positions, int64_t channels,
                            const struct im_shape *weights) {
    return im_dim_multiply(im_dim_divide(im_shape_elements(positions), channels),
                           im_shape_elements(weights));
}

bool im_graph_inputs_as_stated(const struct im_graph *graph) {
    for (size_t i = 0; i < graph->input_count; i++) {
        const struct im_tensor *input = graph->inputs[i];

        if (input->stated_shape ? !im_shape_equal(&input->shape, input->stated_shape)
                                : input->shape.rank >= 0)
            return false;
    }
    return true;
}

void im_tensor_forget(struct im_tensor *tensor) {
    if (tensor->stored)
        return;
    tensor->type = tensor->stated_type;
    tensor->shape = im_shape_of_rank(IM_UNKNOWN);
    tensor->integers = NULL;
    tensor->reals = NULL;
    tensor->partial_values = NULL;
    tensor->sequence = NULL;
}

bool im_tensor_contradicts_file(const struct im_tensor *tensor) {
    const struct im_shape *stated = tensor->stated_shape, *shape = &tensor->shape;

    if (!stated || shape->rank < 0)
        return false;
    for (int i = 0; i < MIN(shape->rank, stated->rank); i++) {
        if (shape->dims[i] >= 0 && stated->dims[i] >= 0 && shape->dims[i] != stated->dims[i])
            return true;
    }
    return shape->rank != stated->rank;
}

bool im_tensor_use_stated(struct im_tensor *tensor) {
    if (!tensor->stated_shape || im_tensor_contradicts_file(tensor))
        return false;
    struct im_shape merged = *tensor->stated_shape;

    for (int i = 0; i < tensor->shape.rank; i++)
        merged.dims[i] = MAX(merged.dims[i], tensor->shape.dims[i]);
    bool added = !im_shape_equal(&merged, &tensor->shape);

    tensor->shape = merged;
    return added;
}

bool im_layer_blame(const struct im_layer *layer, struct im_error *err) {
    enum { MOST_SHOWN = 6 };
    IM_AUTO_BUF shapes = {0};

    /* The fault mostly lies with a layer inside, whose inputs say more. */
    for (size_t i = 0; i < layer->attribute_count; i++) {
        if (layer->attributes[i].kind == IM_ATTRIBUTE_GRAPH)
            return im_context(err, "in layer '%s' (%s)", layer->name, layer->op);
    }
    for (size_t i = 0; i < MIN(layer->input_count, MOST_SHOWN); i++) {
        if (!layer->inputs[i])
            continue;
        im_buf_printf(&shapes, "%s", shapes.size ? ", " : " ");
        im_shape_print(&layer->inputs[i]->shape, &shapes);
    }
    return im_context(err, "layer '%s' (%s) cannot take its inputs%s%s", layer->name, layer->op,
                      im_buf_text(&shapes), layer->input_count > MOST_SHOWN ? ", ..." : "");
}
