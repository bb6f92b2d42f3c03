#include "evaluate/layers/layout.h"

#include <glib.h>

/* Either move transposes a matrix for each item of the batch. This is the first axis of its rows.
 */
static int first_column_axis(const struct im_shape *shape, enum im_layout layout) {
    if (layout == IM_LAYOUT_SAME || shape->rank < 3)
        return shape->rank;
    return layout == IM_LAYOUT_TO_CHANNELS_FIRST ? shape->rank - 1 : 2;
}

static void add_axes(struct im_shape *to, const struct im_shape *from, int first, int end) {
    for (int axis = first; axis < MIN(end, from->rank); axis++) {
        if (from->dims[axis] != 1)
            to->dims[to->rank++] = from->dims[axis];
    }
}

bool im_layout_fits(const struct im_shape *shape, enum im_layout layout,
                    const struct im_shape *wanted) {
    int split = MAX(first_column_axis(shape, layout), 1);
    struct im_shape moved = {0}, squeezed = {0};

    add_axes(&moved, shape, 0, 1);
    add_axes(&moved, shape, split, shape->rank);
    add_axes(&moved, shape, 1, split);
    add_axes(&squeezed, wanted, 0, wanted->rank);
    return im_shape_equal(&moved, &squeezed);
}

static void matrix_size(const struct im_shape *shape, enum im_layout layout, size_t *rows,
                        size_t *columns) {
    *rows = *columns = 1;
    for (int axis = 1; axis < shape->rank; axis++)
        *(axis < first_column_axis(shape, layout) ? rows : columns) *= (size_t)shape->dims[axis];
}

bool im_layout_moves(const struct im_shape *shape, enum im_layout layout) {
    size_t rows, columns;

    matrix_size(shape, layout, &rows, &columns);
    return rows > 1 && columns > 1;
}

size_t im_layout_source(const struct im_shape *shape, enum im_layout layout, size_t index) {
    size_t rows, columns;

    matrix_size(shape, layout, &rows, &columns);
    size_t within = index % (rows * columns);

    return index - within + within % rows * columns + within / rows;
}

double *im_layout_apply(const struct im_shape *shape, enum im_layout layout, double *values) {
    size_t count = (size_t)im_shape_elements(shape), rows, columns;

    if (!im_layout_moves(shape, layout))
        return values;
    matrix_size(shape, layout, &rows, &columns);
    double *moved = g_new(double, count), *next = moved;

    for (size_t start = 0; start < count; start += rows * columns) {
        for (size_t column = 0; column < columns; column++) {
            for (size_t row = 0; row < rows; row++)
                *next++ = values[start + row * columns + column];
        }
    }
    g_free(values);
    return moved;
}
