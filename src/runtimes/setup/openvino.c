#include <string.h>

#include "options/secrets.h"
#include "runtimes/setup.h"

static bool is_given(const struct im_setup *setup, const char *option) {
    return im_settings_has(setup->settings, option) &&
           (strcmp(option, "threads") != 0 || setup->settings->threads > 0);
}

/* The options that were given, at the values that came of them, and what our back end adds. */
static struct im_pairs properties_of(const struct im_setup *setup) {
    static const char *const added[][2] = {
        /* The property, and the value at which it need not be given. */
        {"PERFORMANCE_HINT", "LATENCY"},    {"PERFORMANCE_HINT_NUM_REQUESTS", "0"},
        {"ENABLE_STARTUP_FALLBACK", "YES"}, {"ALLOW_AUTO_BATCHING", "YES"},
        {"AUTO_BATCH_TIMEOUT", "1000"},
    };
    const struct im_runtime_kind *kind = im_runtime_kind_named("openvino");
    struct im_arena *arena = setup->result->arena;
    struct im_pairs pairs = {0};

    for (size_t i = 0; i < setup->properties->count; i++) {
        g_autofree char *shown = im_secrets_hide_property(setup->properties->items[i]);
        g_auto(GStrv) pair = g_strsplit(shown, "=", 2);

        im_pairs_set(&pairs, arena, pair[0], pair[1]);
    }
    for (const struct im_runtime_option *option = kind->options; option->name; option++) {
        const char *value = option->property ? im_setup_property(setup, option->property) : NULL;

        if (value && is_given(setup, option->name))
            im_pairs_set(&pairs, arena, option->property, value);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(added); i++) {
        const char *value = im_setup_property(setup, added[i][0]);

        if (value && strcmp(value, added[i][1]) != 0)
            im_pairs_set(&pairs, arena, added[i][0], value);
    }
    if (setup->settings->cache_dir)
        im_pairs_set(&pairs, arena, "CACHE_DIR", setup->settings->cache_dir);
    return pairs;
}

/* What differs between the two languages. */
struct syntax {
    const char *start, *extension, *read;
    const char *reshape, *shape, *shape_end;
    const char *convert, *input_type, *output_type, *converted;
    const char *compile, *property, *end;
    const char *one_request, *requests;
};

static const struct syntax python = {
    .start = "import openvino as ov\ncore = ov.Core()\n",
    .extension = "core.add_extension(%q)\n",
    .read = "model = core.read_model(%q)\n",
    .reshape = "model.reshape({",
    .shape = "%q: [",
    .shape_end = "]",
    .convert = "steps = ov.preprocess.PrePostProcessor(model)\n",
    .input_type = "for i in range(len(model.inputs)): "
                  "steps.input(i).tensor().set_element_type(ov.Type.%s)\n",
    .output_type = "for i in range(len(model.outputs)): "
                   "steps.output(i).tensor().set_element_type(ov.Type.%s)\n",
    .converted = "model = steps.build()\n",
    .compile = "compiled = core.compile_model(model, %q, {",
    .property = "%q: %q",
    .end = "})\n",
    .one_request = "request = compiled.create_infer_request()\n",
    .requests = "requests = ov.AsyncInferQueue(compiled, %s)\n",
};

static const struct syntax cpp = {
    .start = "ov::Core core;\n",
    .extension = "core.add_extension(%q);\n",
    .read = "auto model = core.read_model(%q);\n",
    .reshape = "model->reshape(std::map<std::string, ov::PartialShape>{",
    .shape = "{%q, ov::PartialShape{",
    .shape_end = "}}",
    .convert = "ov::preprocess::PrePostProcessor steps(model);\n",
    .input_type = "for (size_t i = 0; i < model->inputs().size(); i++) "
                  "steps.input(i).tensor().set_element_type(ov::element::%s);\n",
    .output_type = "for (size_t i = 0; i < model->outputs().size(); i++) "
                   "steps.output(i).tensor().set_element_type(ov::element::%s);\n",
    .converted = "model = steps.build();\n",
    .compile = "auto compiled = core.compile_model(model, %q, ov::AnyMap{",
    .property = "{%q, %q}",
    .end = "});\n",
    .one_request = "auto request = compiled.create_infer_request();\n",
    .requests = "// Keep %s of compiled.create_infer_request() busy with start_async().\n",
};

static void write_changes(const struct im_setup *setup, const struct syntax *syntax, GString *out) {
    const struct im_settings *settings = setup->settings;

    for (size_t i = 0; i < setup->reshaped.count; i++) {
        const struct im_tensor_info *input = &setup->reshaped.items[i];

        im_setup_print(g_string_append(out, i ? ", " : syntax->reshape), syntax->shape,
                       input->name);
        im_setup_print_shape(out, &input->shape);
        g_string_append(out, syntax->shape_end);
    }
    if (setup->reshaped.count)
        g_string_append(out, syntax->end);
    if (!settings->input_type && !settings->output_type)
        return;
    g_string_append(out, syntax->convert);
    if (settings->input_type)
        im_setup_print(out, syntax->input_type, settings->input_type);
    if (settings->output_type)
        im_setup_print(out, syntax->output_type, settings->output_type);
    g_string_append(out, syntax->converted);
}

static void write_code(const struct im_setup *setup, const struct syntax *syntax, GString *out) {
    struct im_pairs properties = properties_of(setup);
    const char *extension = im_pairs_get(&properties, "EXTENSION"), *separator = "";

    g_string_append(out, syntax->start);
    if (extension)
        im_setup_print(out, syntax->extension, extension);
    im_setup_print(out, syntax->read, setup->path);
    write_changes(setup, syntax, out);
    im_setup_print(out, syntax->compile, im_setup_effective(setup, "device"));
    for (size_t i = 0; i < properties.count; i++) {
        const struct im_pair *pair = &properties.items[i];

        if (pair->value == extension)
            continue;
        im_setup_print(g_string_append(out, separator), syntax->property, pair->name, pair->value);
        separator = ", ";
    }
    g_string_append(out, syntax->end);
    im_setup_print(out, im_setup_requests(setup) ? syntax->requests : syntax->one_request,
                   im_setup_effective(setup, "requests"));
}

void im_setup_openvino_python(const struct im_setup *setup, GString *out) {
    write_code(setup, &python, out);
}

void im_setup_openvino_cpp(const struct im_setup *setup, GString *out) {
    write_code(setup, &cpp, out);
}
