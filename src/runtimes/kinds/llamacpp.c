#include <string.h>

#include "runtimes/setup.h"
#include "util/file.h"

#define RELEASES "https://github.com/ggml-org/llama.cpp/releases"
#define NOT_CPU "^(?!(CPU,?)*$)"

/* conda's builds count the commits of their recipe, so only its record has the build's number. */
static char *conda_version(const char *folder) {
    g_autofree char *records = g_canonicalize_filename("../conda-meta", folder);
    struct im_error ignored = {0};
    g_auto(GStrv) names = im_folder_list(records, &ignored);

    for (char **name = names; name && *name; name++) {
        g_auto(GStrv) parts = g_regex_split_simple("^llama\\.cpp-([0-9.]+)-", *name, 0, 0);

        if (g_strv_length(parts) > 1)
            return g_strdup(parts[1]);
    }
    return NULL;
}

/* libllama.so.0.0.9222 is build 9222. A small number is that of a shallow clone. */
static char *settle_version(const char *folder, const char *named) {
    char *recorded = conda_version(folder);

    if (recorded || !named || !g_str_has_prefix(named, "0.0."))
        return recorded ? recorded : g_strdup(named);
    return strlen(named) >= strlen("0.0.1000") ? g_strdup(named + strlen("0.0.")) : NULL;
}

const struct im_runtime_kind im_kind_llamacpp = {
    .name = "llamacpp",
    .formats = IM_LIST("gguf"),
    .format_title = "GGUF",
    .options = IM_RUNTIME_OPTIONS({.name = "threads"}, {.name = "prompt-batch"}, {.name = "ubatch"},
                                  {.name = "cache-type"}, {.name = "flash-attention"},
                                  {.name = "gpu-layers"}),
    .profile_ends_when_read = true,
    .sure_architecture = "gptneox",

    .axes = IM_RUNTIME_AXES(
        {.option = "flash-attention", .values = IM_LIST("on", "off")},
        {.option = "cache-type", .values = IM_LIST("", "q8_0"), .not_with = "flash-attention=off"}),
    /* They only help the CPU with long prompts. */
    .untuned_devices = "^(BLAS|Accelerate)",
    .write_python = im_setup_llamacpp_python,
    .write_cpp = im_setup_llamacpp_cpp,

    .packages = IM_RUNTIME_PACKAGES(
        {
            .name = "llamacpp",
            .repository = RELEASES,
            .archives = IM_RUNTIME_ARCHIVES(
                {"linux-x86_64", "ubuntu-x64"}, {"linux-aarch64", "ubuntu-arm64"},
                {"android-aarch64", "android-arm64"}, {"macos-aarch64", "macos-arm64"},
                {"macos-x86_64", "macos-x64"}),
        },
        {
            .name = "llamacpp-vulkan",
            .repository = RELEASES,
            .archives = IM_RUNTIME_ARCHIVES({"linux-x86_64", "ubuntu-vulkan-x64"},
                                            {"linux-aarch64", "ubuntu-vulkan-arm64"}),
            .variant = "+vulkan",
            .devices = "^(GPU|Vulkan)",
        }),
    .wheel_folder = "llama_cpp/lib", /* of llama-cpp-python */
    .first_wheel = "0.3.10",
    .example_version = "b9222",
    .libraries = IM_LIST("libllama.so*", "libllama.*dylib"),
    .companions = IM_RUNTIME_COMPANIONS(
        {.files = IM_LIST("libggml-*.so*"), .devices = NOT_CPU},
        {.files = IM_LIST("libggml-base.so*", "libggml-cpu*.so*")},
        /* These may lack a library of the system, which costs only that plugin. */
        {.files = IM_LIST("libggml-blas.so*"), .with = "libllama.*"},
        /* conda's builds multiply long prompts with MKL, which opens these on the first call. */
        {
            .files =
                IM_LIST("libmkl_core.so.*", "libmkl_intel_lp64.so.*", "libmkl_*_thread.so.*",
                        "libmkl_def.so.*", "libmkl_mc*.so.*", "libmkl_avx*.so.*", "libiomp5.so"),
            .with = "libmkl_rt.so.*",
        }),
    /* Where CMake's install, Debian and Homebrew put the plugins. */
    .other_folders =
        IM_LIST("../bin", "ggml/backends*", "../ggml/backends*", "../opt/ggml/libexec"),
    .programs = IM_LIST("llama-bench", "llama-cli", "llama-server"),
    .settle_version = settle_version,
};
