/* Converters move a tensor's channels between its second axis and its last. */
#ifndef IM_EVALUATE_LAYERS_LAYOUT_H
#define IM_EVALUATE_LAYERS_LAYOUT_H

#include "protocol/shape.h"

/* What is done to a candidate's tensor, to give it the order of the reference's. */
enum im_layout {
    IM_LAYOUT_SAME,
    IM_LAYOUT_TO_CHANNELS_FIRST,
    IM_LAYOUT_TO_CHANNELS_LAST,
    IM_LAYOUT_COUNT,
};

/* Whether that gives it the wanted shape, but for axes of size 1. */
bool im_layout_fits(const struct im_shape *shape, enum im_layout layout,
                    const struct im_shape *wanted);
/* False with one channel or one position. */
bool im_layout_moves(const struct im_shape *shape, enum im_layout layout);
/* Where the element comes from that then stands at `index`. */
size_t im_layout_source(const struct im_shape *shape, enum im_layout layout, size_t index);
/* Takes the values, and returns them in the new order. Free them with g_free(). */
double *im_layout_apply(const struct im_shape *shape, enum im_layout layout, double *values);

#endif
