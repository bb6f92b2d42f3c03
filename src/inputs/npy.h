/* NumPy's .npy format, versions 1 to 3: arrays of booleans, integers and floats. */
#ifndef IM_INPUTS_NPY_H
#define IM_INPUTS_NPY_H

#include "protocol/dtype.h"
#include "protocol/shape.h"

struct im_npy {
    enum im_dtype type;
    struct im_shape shape;
    bool big_endian, fortran_order;
    const uint8_t *data; /* points into the file's bytes, which hold every element */
};

bool im_npy_recognise(const uint8_t *bytes, size_t size);
bool im_npy_parse(const uint8_t *bytes, size_t size, struct im_npy *array, struct im_error *err);
/* `index` counts in row-major order, however the file is stored. */
double im_npy_element(const struct im_npy *array, size_t index);

#endif
