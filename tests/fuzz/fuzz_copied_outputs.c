#include <stdlib.h>
#include <string.h>

#include "runner/backend/litert/rewrite.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    IM_AUTO_BUF changed = {0};
    IM_AUTO_BUF copy = {0};
    IM_AUTO_BUF undo = {0};

    im_litert_copy_outputs(bytes, size, size % 2, &changed);
    im_buf_append(&copy, bytes, size);
    im_litert_hide_variables(copy.data, size, &undo);
    im_litert_restore(copy.data, &undo);
    if (size && memcmp(copy.data, bytes, size) != 0)
        abort();
    return 0;
}
