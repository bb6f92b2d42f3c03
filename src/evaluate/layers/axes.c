#include "evaluate/layers/axes.h"

#include <string.h>

#include "inputs/dataset.h"

static uint32_t open_axes(const struct im_shape *shape) {
    uint32_t axes = shape->rank < 0 ? IM_ALL_AXES : 0;

    for (int axis = 0; axis < shape->rank; axis++)
        axes |= (uint32_t)(shape->dims[axis] < 0) << axis;
    return axes;
}

/* Gives each input the shape in `shapes`, and puts its former one there. */
static bool infer_with(const struct im_inputs *inputs, struct im_shape *shapes,
                       struct im_error *err) {
    for (size_t i = 0; i < inputs->count; i++) {
        struct im_shape former = inputs->items[i].tensor->shape;

        inputs->items[i].tensor->shape = shapes[i];
        shapes[i] = former;
    }
    return im_graph_infer(inputs->graph, err);
}

static bool trace_varying(struct im_taps *taps, const struct im_inputs *inputs,
                          struct im_shape *shapes, struct im_error *err) {
    uint32_t any = 0;

    for (size_t i = 0; i < inputs->count; i++) {
        shapes[i] = inputs->items[i].common_shape;
        any |= open_axes(&shapes[i]);
    }
    if (!any)
        return true;
    bool inferred = infer_with(inputs, shapes, err);

    for (struct im_tap *tap = taps->items; tap < taps->items + taps->count; tap++)
        tap->varying_axes = inferred ? open_axes(&tap->tensor->shape) : IM_ALL_AXES;
    return infer_with(inputs, shapes, err);
}

/* Sizes alone cannot tell 64 tokens from 64 features, so the length is left open, and followed. */
static bool trace_positions(struct im_taps *taps, const struct im_inputs *inputs,
                            struct im_shape *shapes, struct im_error *err) {
    const struct im_input *mask = im_inputs_mask(inputs);
    const struct im_shape *stated = mask ? mask->tensor->stated_shape : NULL;

    for (struct im_tap *tap = taps->items; tap < taps->items + taps->count; tap++)
        tap->position_axes = IM_ALL_AXES;
    if (!mask || (stated && stated->rank == 2 && stated->dims[1] >= 0))
        return true;
    for (size_t i = 0; i < inputs->count; i++) {
        shapes[i] = inputs->items[i].tensor->shape;
        if (shapes[i].rank >= 2 && shapes[i].dims[1] == mask->tensor->shape.dims[1])
            shapes[i].dims[1] = IM_UNKNOWN;
    }
    bool inferred = infer_with(inputs, shapes, err);

    for (struct im_tap *tap = taps->items; inferred && tap < taps->items + taps->count; tap++)
        tap->position_axes = open_axes(&tap->tensor->shape);
    return infer_with(inputs, shapes, err);
}

bool im_axes_trace(struct im_taps *taps, const struct im_inputs *inputs, struct im_error *err) {
    g_autofree struct im_shape *shapes = g_new(struct im_shape, inputs->count + 1);

    return trace_varying(taps, inputs, shapes, err) && trace_positions(taps, inputs, shapes, err);
}

/* For a model of a fixed length. The last axis holds features, unless it is that of attention's
 * keys, or the only one that can hold tokens. */
static uint32_t guess_positions(const struct im_shape *shape, size_t batch, size_t length) {
    int last = shape->rank - 1;
    bool earlier = false;

    if (shape->rank < 3)
        return shape->rank == 2 && shape->dims[0] == (int64_t)(batch * length);
    for (int axis = 0; axis < last; axis++)
        earlier |= shape->dims[axis] == (int64_t)length;
    bool scores = shape->dims[last - 1] == (int64_t)length &&
                  (shape->rank > 3 || shape->dims[0] > (int64_t)batch);

    return ((1U << last) - 1) | (uint32_t)(scores || !earlier) << last;
}

static size_t stride_of(const struct im_shape *shape, int axis) {
    size_t stride = 1;

    while (++axis < shape->rank)
        stride *= (size_t)shape->dims[axis];
    return stride;
}

/* Clears the flags of the padding along one axis. */
static void mask_axis(const struct im_shape *shape, int axis, const bool *mask, size_t batch,
                      size_t length, bool *kept) {
    size_t count = (size_t)im_shape_elements(shape), size = (size_t)shape->dims[axis];
    /* The batch is the outermost other axis, and may be merged with the heads. */
    int outer = axis == 0 && shape->rank > 1;
    size_t rows = (size_t)shape->dims[outer], row_stride = stride_of(shape, outer);
    size_t stride = stride_of(shape, axis), run = MIN(stride, row_stride);

    if (rows == 0 || (size == length && rows % batch != 0))
        return;
    for (size_t at = 0; at < count; at += run) {
        size_t row = size == length ? at / row_stride % rows * batch / rows : 0;

        if (!mask[row * length + at / stride % size])
            memset(kept + at, false, run);
    }
}

bool *im_axes_spread_mask(const struct im_tap *tap, const struct im_shape *shape, const bool *mask,
                          size_t batch, size_t length) {
    uint32_t axes = tap->position_axes == IM_ALL_AXES ? guess_positions(shape, batch, length)
                                                      : tap->position_axes;
    size_t count = (size_t)im_shape_elements(shape);
    bool *kept = NULL;

    for (int axis = 0; axis < shape->rank; axis++) {
        size_t size = (size_t)shape->dims[axis];

        if (!(axes >> axis & 1) || (size != length && (axis > 0 || size != batch * length)))
            continue;
        kept = kept ? kept : memset(g_new(bool, count), true, count);
        mask_axis(shape, axis, mask, batch, length, kept);
    }
    return kept;
}
