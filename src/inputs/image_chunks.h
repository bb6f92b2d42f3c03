/* What the decoders do not tell of a picture file, found by walking its chunks. */
#ifndef IM_INPUTS_IMAGE_CHUNKS_H
#define IM_INPUTS_IMAGE_CHUNKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum im_image_format { IM_IMAGE_UNKNOWN, IM_IMAGE_BMP, IM_IMAGE_PNG, IM_IMAGE_JPEG, IM_IMAGE_WEBP };

struct im_image_chunks {
    unsigned orientation; /* EXIF's, or 0 */
    bool cut;             /* a JPEG without its end, which a decoder would fill with grey */
};

enum im_image_format im_image_format(const uint8_t *bytes, size_t size);
struct im_image_chunks im_image_read_chunks(const uint8_t *bytes, size_t size);

#endif
