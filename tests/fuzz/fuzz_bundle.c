#include <stdlib.h>

#include "graph/tflite/bundle.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct im_file_part model = {0};
    struct im_error err = {0};

    if (im_tflite_find_in_bundle(bytes, size, &model, &err) &&
        (model.offset > size || model.size > size - model.offset))
        abort();
    return 0;
}
