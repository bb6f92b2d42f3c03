#include "runner/backend/litert/copied_outputs.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    IM_AUTO_BUF changed = {0};

    im_litert_copy_outputs(bytes, size, &changed);
    return 0;
}
