/* ggml picks its instructions when it is compiled. A build for any x86-64, such as conda-forge's,
 * decodes several times slower than one for the machine, and says nothing. */
#include <stdio.h>
#include <string.h>

#include "runner/backend/llamacpp/model.h"

enum { LINE_BYTES = 8192 };

/* Those that ggml's kernels gain most from. */
static const struct {
    const char *ggml, *kernel; /* as llama_print_system_info() and /proc/cpuinfo name it */
} features[] = {
#if defined(__x86_64__)
    {.ggml = "AVX", .kernel = "avx"},         {.ggml = "AVX2", .kernel = "avx2"},
    {.ggml = "F16C", .kernel = "f16c"},       {.ggml = "FMA", .kernel = "fma"},
    {.ggml = "AVX512", .kernel = "avx512bw"},
#else
    {.ggml = "NEON", .kernel = "neon"},
    {.ggml = "FP16_VA", .kernel = "asimdhp"},
    {.ggml = "DOTPROD", .kernel = "asimddp"},
    {.ggml = "MATMUL_INT8", .kernel = "i8mm"},
#endif
};

static bool has_word(const char *text, const char *word) {
    for (const char *at = text; (at = strstr(at, word)); at++) {
        if ((at == text || at[-1] == ' ') && strchr(" \n", at[strlen(word)]))
            return true;
    }
    return false;
}

/* From "... | CPU : SSE3 = 1 | AVX = 1 | OPENMP = 1 | ". */
static void list_used(const char *info, struct im_buf *used) {
    const char *item = strstr(info, "CPU : ");
    char name[32];
    int value, length = 0;

    for (item = item ? item + strlen("CPU : ") : "";
         sscanf(item, "%31s = %d | %n", name, &value, &length) == 2 && length > 0;
         item += length, length = 0) {
        if (value)
            im_buf_printf(used, "%s%s", used->size ? " " : "", name);
    }
}

/* Leaves the line empty where the system does not tell. */
static void read_offered(char line[LINE_BYTES]) {
    FILE *file = fopen("/proc/cpuinfo", "re");
    bool found = false;

    while (file && !found && fgets(line, LINE_BYTES, file))
        found = im_starts_with(line, "flags") || im_starts_with(line, "Features");
    if (!found)
        *line = '\0';
    if (file)
        fclose(file);
}

void im_llama_report_features(struct im_llama_model *self) {
    IM_AUTO_BUF used = {0};
    IM_AUTO_BUF lacking = {0};
    char offered[LINE_BYTES];

    list_used(self->api->llama_print_system_info(), &used);
    read_offered(offered);
    im_model_effective(&self->base, "cpu_features", im_buf_text(&used));
    for (size_t i = 0; i < IM_COUNT(features); i++) {
        if (has_word(offered, features[i].kernel) &&
            !has_word(im_buf_text(&used), features[i].ggml))
            im_list_add(&lacking, features[i].ggml);
    }
    if (lacking.size)
        im_model_warn(&self->base, "cpu_features_unused",
                      "This build of llama.cpp does not use %s, which the processor has, and so "
                      "may be several times slower than it could be. Its makers' build picks them "
                      "for the machine: infermeter runtimes install llamacpp",
                      im_buf_text(&lacking));
}
