#include "import/llama_bench.h"
#include "util/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    g_autofree char *text = im_text_decode(bytes, size);
    g_autoptr(GPtrArray) results = im_results_new();
    struct im_error err = {0};

    if (!im_import_llama_bench_json(text, "log", results, &err) ||
        !im_import_llama_bench_table(text, "log", results, &err))
        g_assert(*err.message);
    for (size_t i = 0; i < results->len; i++)
        g_assert(((struct im_result *)results->pdata[i])->figures.mean_ms > 0);
    return 0;
}
