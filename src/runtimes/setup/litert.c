#include <string.h>

#include "runtimes/setup.h"

struct choices {
    char **devices;
    const char *threads, *flags; /* XNNPACK's */
    char *kernel_mode;           /* in capitals; NULL for the default */
    bool gpu_in_f32;
};

static struct choices choices_of(const struct im_setup *setup) {
    const char *device = im_setup_effective(setup, "device");
    const char *mode = im_setup_effective(setup, "kernel_mode");

    return (struct choices){
        .devices = g_strsplit(device, ",", -1),
        .threads = im_setup_effective(setup, "threads"),
        .flags = im_setup_property(setup, "flags"),
        .kernel_mode = mode && strcmp(mode, "xnnpack") != 0 ? g_ascii_strup(mode, -1) : NULL,
        .gpu_in_f32 = strstr(device, "GPU") && g_strcmp0(setup->settings->precision, "f32") == 0};
}

static void clear_choices(struct choices *choices) {
    g_strfreev(choices->devices);
    g_free(choices->kernel_mode);
}

static void write_requests(const struct im_setup *setup, const char *comment, GString *out) {
    if (im_setup_requests(setup))
        g_string_append_printf(out, "%s Run %jd such models at once, each in a thread.\n", comment,
                               (intmax_t)im_setup_requests(setup));
}

/* `format` takes the input's number, and `end` follows its shape. */
static void write_resizes(const struct im_setup *setup, const char *format, const char *end,
                          GString *out) {
    for (size_t i = 0; i < setup->reshaped.count; i++) {
        const struct im_tensor_info *input = &setup->reshaped.items[i];

        for (size_t index = 0; index < setup->result->inputs.count; index++) {
            g_autofree char *number = g_strdup_printf("%zu", index);

            if (strcmp(setup->result->inputs.items[index].name, input->name) != 0 ||
                im_shape_elements(&input->shape) < 0)
                continue;
            im_setup_print(out, format, number);
            im_setup_print_shape(out, &input->shape);
            g_string_append(out, end);
        }
    }
}

void im_setup_litert_python(const struct im_setup *setup, GString *out) {
    struct choices choices = choices_of(setup);

    g_string_append(out, "from ai_edge_litert.compiled_model import CompiledModel\n"
                         "from ai_edge_litert import options as litert\n"
                         "options = litert.Options(");
    for (char **device = choices.devices; *device; device++)
        im_setup_print(out, "%slitert.HardwareAccelerator.%s",
                       device == choices.devices ? "" : " | ", *device);
    g_string_append(out, ")\n");
    if (choices.threads)
        im_setup_print(out, "options.cpu_options.num_threads = %s\n", choices.threads);
    if (choices.kernel_mode)
        im_setup_print(out, "options.cpu_options.kernel_mode = litert.CpuKernelMode.%s\n",
                       choices.kernel_mode);
    if (choices.flags)
        im_setup_print(out, "options.cpu_options.xnnpack_flags = %s\n", choices.flags);
    if (choices.gpu_in_f32)
        g_string_append(out, "options.gpu_options.enforce_f32 = True\n");
    im_setup_print(out, "model = CompiledModel.from_file(%q, options=options)\n", setup->path);
    write_resizes(setup, "model.resize_input_tensor(%s, [", "], strict=False)\n", out);
    write_requests(setup, "#", out);
    clear_choices(&choices);
}

/* "GPU" is "Gpu" in C++. */
static void write_capitalized(const char *format, const char *word, GString *out) {
    g_autofree char *shown = g_ascii_strdown(word, -1);

    *shown = g_ascii_toupper(*shown);
    im_setup_print(out, format, shown);
}

void im_setup_litert_cpp(const struct im_setup *setup, GString *out) {
    struct choices choices = choices_of(setup);

    g_string_append(out, "auto env = litert::Environment::Create({});\n"
                         "auto options = litert::Options::Create();\n"
                         "options->SetHardwareAccelerators(");
    for (char **device = choices.devices; *device; device++)
        write_capitalized("litert::HwAccelerators::k%s", *device,
                          g_string_append(out, device == choices.devices ? "" : " | "));
    g_string_append(out, ");\n");
    if (choices.threads)
        im_setup_print(out, "options->GetCpuOptions()->SetNumThreads(%s);\n", choices.threads);
    if (choices.kernel_mode)
        write_capitalized("options->GetCpuOptions()->SetKernelMode(kLiteRtCpuKernelMode%s);\n",
                          choices.kernel_mode, out);
    if (choices.flags)
        im_setup_print(out, "options->GetCpuOptions()->SetXNNPackFlags(%s);\n", choices.flags);
    if (choices.gpu_in_f32)
        g_string_append(
            out, "options->GetGpuOptions()->SetPrecision(litert::GpuOptions::Precision::kFp32);\n");
    im_setup_print(out, "auto model = litert::CompiledModel::Create(*env, %q, *options);\n",
                   setup->path);
    write_resizes(setup, "model->ResizeInputTensorNonStrict(size_t{%s}, {", "});\n", out);
    write_requests(setup, "//", out);
    clear_choices(&choices);
}
