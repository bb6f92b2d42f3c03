/* BMP, PNG, JPEG and WebP pictures, turned as a viewer shows them. Errors name the file. */
#ifndef IM_INPUTS_IMAGE_H
#define IM_INPUTS_IMAGE_H

#include <stdint.h>

#include "util/arena.h"

struct im_image {
    int64_t width, height, channels;
    uint8_t *pixels; /* rows from the top; grey, RGB or RGBA */
};

bool im_image_recognise(GBytes *file);
bool im_image_size(const char *path, int64_t *width, int64_t *height, struct im_error *err);
/* `channels` is 1, 3 or 4. */
struct im_image *im_image_open(const char *path, int64_t channels, struct im_error *err);
/* The same for a file's bytes. */
struct im_image *im_image_decode(GBytes *file, const char *path, int64_t channels,
                                 struct im_error *err);
void im_image_free(struct im_image *image);
IM_DEFINE_AUTOPTR(im_image, im_image_free)

#endif
