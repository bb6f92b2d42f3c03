#include "options/config.h"
#include "util/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    g_autofree char *text = im_text_decode(bytes, size);
    g_autoptr(im_arena) arena = im_arena_new();
    struct im_strings pairs = {0};
    struct im_error err = {0};

    if (!im_config_parse(text, "file", "CPU", &pairs, arena, &err))
        g_assert(*err.message);
    return 0;
}
