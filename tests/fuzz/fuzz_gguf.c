#include "graph_target.h"

extern const struct im_reader im_reader_gguf;

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    return fuzz_reader(&im_reader_gguf, bytes, size);
}
