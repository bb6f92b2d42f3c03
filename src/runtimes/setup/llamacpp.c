#include <string.h>

#include "runtimes/setup.h"

/* A setting in force, and the lines that take its value. */
static const struct line {
    const char *key, *python, *cpp;
} counts[] = {
    {"threads", "    n_threads=%s,\n", "options.n_threads = %s;\n"},
    {"threads", "    n_threads_batch=%s,\n", "options.n_threads_batch = %s;\n"},
    {"prompt_batch", "    n_batch=%s,\n", "options.n_batch = %s;\n"},
    {"ubatch", "    n_ubatch=%s,\n", "options.n_ubatch = %s;\n"},
};

/* "q8_0/f16" has the type of the keys, then that of the values. */
static void write_cache_types(const struct im_setup *setup, const char *format, GString *out) {
    const char *given = setup->settings->cache_type;
    g_autofree char *upper = g_ascii_strup(given ? given : "", -1);
    g_auto(GStrv) types = g_strsplit(upper, "/", 2);

    if (given)
        im_setup_print(out, format, types[0], types[types[1] != NULL]);
}

/* The batches in force are cut down to the context that was measured, so only given ones count. */
static void write_counts(const struct im_setup *setup, bool python, GString *out) {
    for (const struct line *line = counts; line < counts + G_N_ELEMENTS(counts); line++) {
        if (strcmp(line->key, "threads") == 0 || im_settings_has(setup->settings, line->key))
            im_setup_print(out, python ? line->python : line->cpp,
                           im_setup_effective(setup, line->key));
    }
}

void im_setup_llamacpp_python(const struct im_setup *setup, GString *out) {
    const char *flash = im_setup_effective(setup, "flash_attention");

    im_setup_print(out,
                   "import llama_cpp\nmodel = llama_cpp.Llama(\n    %q,\n    n_ctx=%s,\n"
                   "    n_gpu_layers=%s,\n",
                   setup->path, im_setup_property(setup, "n_ctx"),
                   im_setup_effective(setup, "gpu_layers"));
    write_counts(setup, true, out);
    if (flash)
        im_setup_print(out, "    flash_attn=%s,\n", strcmp(flash, "on") == 0 ? "True" : "False");
    write_cache_types(
        setup, "    type_k=llama_cpp.GGML_TYPE_%s,\n    type_v=llama_cpp.GGML_TYPE_%s,\n", out);
    g_string_append(out, ")\n");
}

void im_setup_llamacpp_cpp(const struct im_setup *setup, GString *out) {
    const char *flash = im_setup_effective(setup, "flash_attention");

    im_setup_print(out,
                   "ggml_backend_load_all();\n"
                   "llama_model_params loading = llama_model_default_params();\n"
                   "loading.n_gpu_layers = %s;\n"
                   "llama_model *model = llama_model_load_from_file(%q, loading);\n"
                   "llama_context_params options = llama_context_default_params();\n"
                   "options.n_ctx = %s;\n",
                   im_setup_effective(setup, "gpu_layers"), setup->path,
                   im_setup_property(setup, "n_ctx"));
    write_counts(setup, false, out);
    if (flash)
        im_setup_print(out, "options.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_%s;\n",
                       strcmp(flash, "on") == 0 ? "ENABLED" : "DISABLED");
    write_cache_types(setup, "options.type_k = GGML_TYPE_%s;\noptions.type_v = GGML_TYPE_%s;\n",
                      out);
    g_string_append(out, "llama_context *context = llama_init_from_model(model, options);\n");
}
