/* The values that a file holds, in the file's own type and shape. */
#ifndef IM_INPUTS_ARRAY_H
#define IM_INPUTS_ARRAY_H

#include <glib.h>

#include "protocol/dtype.h"
#include "protocol/shape.h"

/* Start from {0}. */
struct im_array {
    enum im_dtype type;
    struct im_shape shape;
    bool big_endian, fortran_order;
    bool mapped;            /* its storage is a file's, from im_file_map() */
    const uint8_t *data;    /* every element, unless they are strings */
    GBytes *storage;        /* holds `data`; NULL if that points into the bytes that were parsed */
    GPtrArray *texts;       /* the elements of IM_DTYPE_STRING, in row-major order */
    int64_t sample_rate_hz; /* of sound, which is float32 [frames,channels]; else 0 */
};

/* `index` counts in row-major order, however the file is stored. */
double im_array_element(const struct im_array *array, size_t index);
/* Where that element is stored. */
size_t im_array_place(const struct im_array *array, size_t index);
/* Makes `storage` the array's elements, and takes it over. */
void im_array_take(struct im_array *array, GBytes *storage);
void im_array_clear(struct im_array *array);

#endif
