/* The session's properties in force hold all that our back end set, so the code is made of them. */
#include <string.h>

#include "runtimes/setup.h"

/* Each line may take the value. The threads come first. */
static const struct session_option {
    const char *key, *unset, *python, *cpp;
    bool is_constant; /* its value ends a constant's name */
} session_options[] = {
    {.key = "intra_op_num_threads",
     .unset = "0",
     .python = "options.intra_op_num_threads = %s\n",
     .cpp = "options.SetIntraOpNumThreads(%s);\n"},
    {.key = "inter_op_num_threads",
     .unset = "0",
     .python = "options.inter_op_num_threads = %s\n",
     .cpp = "options.SetInterOpNumThreads(%s);\n"},
    {.key = "graph_optimization_level",
     .unset = "all",
     .python = "options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_%s\n",
     .cpp = "options.SetGraphOptimizationLevel(ORT_%s);\n",
     .is_constant = true},
    {.key = "execution_mode",
     .unset = "sequential",
     .python = "options.execution_mode = ort.ExecutionMode.ORT_PARALLEL\n",
     .cpp = "options.SetExecutionMode(ORT_PARALLEL);\n"},
    {.key = "enable_mem_pattern",
     .unset = "true",
     .python = "options.enable_mem_pattern = False\n",
     .cpp = "options.DisableMemPattern();\n"},
    {.key = "enable_cpu_mem_arena",
     .unset = "true",
     .python = "options.enable_cpu_mem_arena = False\n",
     .cpp = "options.DisableCpuMemArena();\n"},
    {.key = "custom_ops_library",
     .python = "options.register_custom_ops_library(%q)\n",
     .cpp = "options.RegisterCustomOpsLibrary(%q);\n"},
};

/* Providers whose names in the API are not ours with "ExecutionProvider" added, or that C++ adds
 * with a call of their own. */
static const struct provider {
    const char *name, *python;
    const char *structure; /* as in OrtCUDAProviderOptionsV2 */
} providers[] = {
    {.name = "CUDA", .python = "CUDA", .structure = "CUDA"},
    {.name = "TensorRT", .python = "Tensorrt", .structure = "TensorRT"},
    {.name = "XNNPACK", .python = "Xnnpack"},
    {.name = "NNAPI", .python = "Nnapi"},
    {.name = "WebGPU", .python = "WebGpu"},
    {.name = "DNNL", .python = "Dnnl"},
};

static char *level_constant(const char *level) {
    g_autofree char *upper = g_ascii_strup(level, -1);

    return strcmp(level, "disable") == 0 ? g_strdup("DISABLE_ALL")
                                         : g_strconcat("ENABLE_", upper, NULL);
}

/* Without --threads the runtime also pins its pool, which a count that is given turns off. */
static bool chose_threads(const struct im_setup *setup) {
    bool given = setup->settings->threads > 0 || setup->settings->pin || setup->settings->cpus ||
                 im_setup_requests(setup);

    for (size_t i = 0; i < setup->properties->count; i++)
        given |= g_str_has_prefix(setup->properties->items[i], "intra_op_num_threads=");
    return !given;
}

static void write_session_options(const struct im_setup *setup, bool python, GString *out) {
    size_t index;
    json_t *property;

    for (size_t i = chose_threads(setup); i < G_N_ELEMENTS(session_options); i++) {
        const struct session_option *option = &session_options[i];
        const char *value = im_setup_property(setup, option->key);

        if (!value || !*value || g_strcmp0(value, option->unset) == 0)
            continue;
        g_autofree char *shown = option->is_constant ? level_constant(value) : g_strdup(value);

        im_setup_print(out, python ? option->python : option->cpp, shown);
    }
    json_array_foreach (setup->result->properties, index, property) {
        const char *name = im_json_get_text(property, "name");
        const char *value = im_json_get_text(property, "value");

        /* The record of where the nodes ran is for our own checks. */
        if (value && g_strcmp0(im_json_get_text(property, "device"), "session") == 0 &&
            strchr(name, '.') && !strstr(name, "record_ep_graph"))
            im_setup_print(out,
                           python ? "options.add_session_config_entry(%q, %q)\n"
                                  : "options.AddConfigEntry(%q, %q);\n",
                           name, value);
    }
    for (size_t i = 0; i < setup->dims->count; i++) {
        const char *dim = setup->dims->items[i], *equals = strrchr(dim, '=');
        g_autofree char *name = g_strndup(dim, (size_t)(equals - dim));

        im_setup_print(out,
                       python ? "options.add_free_dimension_override_by_name(%q, %s)\n"
                              : "Ort::ThrowOnError(Ort::GetApi().AddFreeDimensionOverrideByName("
                                "options, %q, %s));\n",
                       name, equals + 1);
    }
}

static struct provider provider_of(const struct im_setup *setup) {
    const char *device = im_setup_effective(setup, "device");
    const char *name = im_arena_strndup(setup->result->arena, device, strcspn(device, ":"));

    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++) {
        if (strcmp(providers[i].name, name) == 0)
            return providers[i];
    }
    return (struct provider){.name = name, .python = name};
}

/* `format` takes the key and the value. Providers that read their options back list addresses and
 * empty ones too. */
static void write_provider_options(const struct im_setup *setup, const char *format, GString *out) {
    const char *separator = "";
    size_t index;
    json_t *property;

    json_array_foreach (setup->result->properties, index, property) {
        const char *name = im_json_get_text(property, "name");
        const char *value = im_json_get_text(property, "value");

        if (!value || !*value || g_strcmp0(im_json_get_text(property, "device"), "session") == 0 ||
            strstr(name, "_external_") || strstr(name, "user_compute_stream"))
            continue;
        im_setup_print(g_string_append(out, separator), format, name, value);
        separator = ", ";
    }
}

static void write_requests(const struct im_setup *setup, const char *call, GString *out) {
    if (im_setup_requests(setup))
        g_string_append_printf(out, "%s from %jd threads at once.\n", call,
                               (intmax_t)im_setup_requests(setup));
}

void im_setup_onnxruntime_python(const struct im_setup *setup, GString *out) {
    struct provider provider = provider_of(setup);

    g_string_append(out, "import onnxruntime as ort\noptions = ort.SessionOptions()\n");
    write_session_options(setup, true, out);
    im_setup_print(out, "session = ort.InferenceSession(%q, options, providers=[", setup->path);
    if (strcmp(provider.name, "CPU") != 0) {
        im_setup_print(out, "(\"%sExecutionProvider\", {", provider.python);
        write_provider_options(setup, "%q: %q", out);
        g_string_append(out, "}), ");
    }
    if (strstr(im_setup_property(setup, "providers"), ", CUDA"))
        g_string_append(out, "\"CUDAExecutionProvider\", ");
    g_string_append(out, "\"CPUExecutionProvider\"])\n");
    write_requests(setup, "# Call session.run()", out);
}

static void write_cpp_provider(const struct im_setup *setup, struct provider provider,
                               GString *out) {
    const char *type = provider.structure;

    if (strcmp(provider.name, "NNAPI") == 0) {
        im_setup_print(out,
                       "Ort::ThrowOnError(OrtSessionOptionsAppendExecutionProvider_Nnapi(options, "
                       "NNAPI_FLAG_CPU_DISABLED%s));\n",
                       g_strcmp0(im_setup_property(setup, "use_fp16"), "1") == 0
                           ? " | NNAPI_FLAG_USE_FP16"
                           : "");
        return;
    }
    if (type)
        im_setup_print(out, "Ort::%sProviderOptions provider;\nprovider.Update({", type);
    else
        im_setup_print(out, "options.AppendExecutionProvider(%q, {", provider.name);
    write_provider_options(setup, "{%q, %q}", out);
    g_string_append(out, "});\n");
    if (type)
        im_setup_print(out, "options.AppendExecutionProvider_%s_V2(*provider);\n", type);
}

void im_setup_onnxruntime_cpp(const struct im_setup *setup, GString *out) {
    struct provider provider = provider_of(setup);

    g_string_append(out, "Ort::Env env;\nOrt::SessionOptions options;\n");
    write_session_options(setup, false, out);
    if (strcmp(provider.name, "CPU") != 0)
        write_cpp_provider(setup, provider, out);
    im_setup_print(out, "Ort::Session session(env, %q, options);\n", setup->path);
    write_requests(setup, "// Call session.Run()", out);
}
