#include "import/benchmark_app.h"
#include "util/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    g_autofree char *text = im_text_decode(bytes, size);
    g_autoptr(GPtrArray) results = im_results_new();

    im_import_log(text, "log", results);
    for (size_t i = 0; i < results->len; i++)
        g_assert(((struct im_result *)results->pdata[i])->rounds->len == 0);
    return 0;
}
