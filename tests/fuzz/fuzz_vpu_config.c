#include "cli/vpu_settings.h"
#include "util/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    g_autofree char *text = im_text_decode(bytes, size);
    g_autoptr(im_settings) settings = im_settings_new();
    struct im_error err = {0};
    bool per_stage = false;

    if (!im_vpu_apply_config(text, "file", settings, &per_stage, &err))
        g_assert(g_str_has_prefix(err.message, "file"));
    for (size_t i = 0; i < settings->set.count; i++)
        g_assert(!g_str_has_prefix(settings->set.items[i], "VPU_"));
    return 0;
}
