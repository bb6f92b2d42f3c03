#include "runtimes/binary.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    g_autoptr(GPtrArray) needed = g_ptr_array_new_with_free_func(g_free);

    g_free(im_binary_parse(bytes, size, needed));
    return 0;
}
