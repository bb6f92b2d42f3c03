/* Resizing with the weights and the rounding of Pillow, with which published scores are made. */
#ifndef IM_INPUTS_RESIZE_H
#define IM_INPUTS_RESIZE_H

#include "inputs/image.h"

enum im_resize { IM_RESIZE_LINEAR, IM_RESIZE_CUBIC, IM_RESIZE_NEAREST };

/* Along one axis: the new size, and the stretch of it that is kept. */
struct im_resize_span {
    int64_t size, first, kept;
};

/* Linear and cubic are antialiased. */
void im_image_resize(struct im_image *image, enum im_resize resize, struct im_resize_span across,
                     struct im_resize_span down);

#endif
