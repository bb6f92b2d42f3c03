#include "inputs/image_chunks.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    im_image_read_chunks(bytes, size);
    return 0;
}
