#include "inputs/npy.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct im_error err = {0};
    struct im_npy array;

    if (im_npy_parse(bytes, size, &array, &err)) {
        for (int64_t i = 0; i < im_shape_elements(&array.shape); i++)
            im_npy_element(&array, (size_t)i);
    }
    return 0;
}
