#include "graph_target.h"

extern const struct im_reader im_reader_acl;

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    return fuzz_reader(&im_reader_acl, bytes, size);
}
