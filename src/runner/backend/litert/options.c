/* LiteRT's accelerators, which are our devices, and their options. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "runner/backend/adapter.h"
#include "runner/backend/cache.h"
#include "runner/backend/decoder_inputs.h"
#include "runner/backend/files.h"
#include "runner/backend/litert/model.h"

/* Options cross the interface as TOML text, one text for each section. */
enum section { SECTION_CPU, SECTION_GPU, SECTION_RUNTIME, SECTION_COUNT };

/* LiteRT skips a section whose name it does not know, and the CPU's changed after 2.2. */
static const struct {
    const char *ids[3], *answerer;
} sections[] = {
    [SECTION_CPU] = {.ids = {"cpu_options", "xnnpack"}, .answerer = "CPU"},
    [SECTION_GPU] = {.ids = {"gpu_options"}, .answerer = "GPU"},
    [SECTION_RUNTIME] = {.ids = {"runtime_options_string"}, .answerer = "model"},
};

/* LiteRT skips a key that it does not know, so only these are passed on. */
static const struct known_key {
    const char *name;
    enum section section;
    bool is_switch;
} known_keys[] = {
    {.name = "flags", .section = SECTION_CPU},
    {.name = "disable_delegate_clustering", .section = SECTION_RUNTIME, .is_switch = true},
    {.name = "backend", .section = SECTION_GPU},
    {.name = "priority", .section = SECTION_GPU},
    {.name = "buffer_storage_type", .section = SECTION_GPU},
    {.name = "prefer_texture_weights", .section = SECTION_GPU, .is_switch = true},
    {.name = "enable_infinite_float_capping", .section = SECTION_GPU, .is_switch = true},
    {.name = "allow_src_quantized_fc_conv_ops", .section = SECTION_GPU, .is_switch = true},
};

static const struct {
    const char *name;
    int bit;
} accelerators[] = {
    {.name = "NPU", .bit = IM_LITERT_NPU},
    {.name = "GPU", .bit = IM_LITERT_GPU},
    {.name = "CPU", .bit = IM_LITERT_CPU},
};

enum { XNNPACK_QUANTIZED = 3, XNNPACK_FORCE_F16 = 4 };
enum { XNNPACK_DYNAMIC_FULLY_CONNECTED = 8, XNNPACK_LATEST_OPERATORS = 64 };
enum { GPU_F16 = 1, GPU_F32 = 2, GPU_LOW_PRIORITY = 1 };

static struct im_litert_option number_option(int tag, int64_t number) {
    return (struct im_litert_option){.tag = tag,
                                     .value = {.kind = IM_LITERT_NUMBER, .number = number}};
}

static struct im_litert_option text_option(int tag, const char *text) {
    return (struct im_litert_option){.tag = tag, .value = {.kind = IM_LITERT_TEXT, .text = text}};
}

static bool create_environment(const struct im_library *library, int hardware, const char *cache,
                               void **environment, struct im_error *err) {
    const struct im_litert_api *api = library->api;
    IM_AUTO_BUF folder = {0};

    im_library_folder(library, &folder);
    struct im_litert_option options[6] = {
        number_option(IM_LITERT_TAG_LOG_SEVERITY, IM_LITERT_LOG_WARNINGS),
        number_option(IM_LITERT_TAG_ACCELERATORS, hardware),
        text_option(IM_LITERT_TAG_LIBRARY_FOLDER, im_buf_text(&folder)),
    };
    int count = 3;

    if (hardware & IM_LITERT_NPU) {
        options[count++] = text_option(IM_LITERT_TAG_PLUGIN_FOLDER, im_buf_text(&folder));
        options[count++] = text_option(IM_LITERT_TAG_DISPATCH_FOLDER, im_buf_text(&folder));
        if (cache)
            options[count++] = text_option(IM_LITERT_TAG_CACHE_FOLDER, cache);
    }
    return im_litert_check(api->CreateEnvironment(count, options, environment), "start", err);
}

/* NULL if none is registered for that hardware. */
static void *find_accelerator(const struct im_litert_api *api, void *environment, int wanted) {
    size_t count = 0;

    api->GetNumAccelerators(environment, &count);
    for (size_t i = 0; i < count; i++) {
        void *accelerator;
        int hardware;

        if (api->GetAccelerator(environment, i, &accelerator) == 0 &&
            api->GetAcceleratorHardwareSupport(accelerator, &hardware) == 0 && (hardware & wanted))
            return accelerator;
    }
    return NULL;
}

/* The NPU's accelerator is always there, but does nothing without a maker's library that loads.
 * `failures` gets a line for each that does not. */
static bool has_npu_library(const struct im_library *library, struct im_buf *failures) {
    IM_AUTO_BUF place = {0};
    bool found = false;

    im_library_folder(library, &place);
    DIR *folder = opendir(im_buf_text(&place));

    for (const char *name; !found && (name = im_folder_next(folder));) {
        IM_AUTO_BUF path = {0};

        if (!im_starts_with(name, "libLiteRtDispatch"))
            continue;
        im_buf_printf(&path, "%s/%s", im_buf_text(&place), name);
        found = dlopen(im_buf_text(&path), RTLD_LAZY | RTLD_LOCAL) != NULL;
        if (!found)
            im_buf_printf(failures, "\n  %s did not load: %s", name, dlerror());
    }
    if (folder)
        closedir(folder);
    return found;
}

/* Those of `wanted` that can be used. */
static int usable_hardware(const struct im_library *library, void *environment, int wanted,
                           struct im_buf *failures) {
    int usable = 0;

    for (size_t i = 0; i < IM_COUNT(accelerators); i++) {
        if (find_accelerator(library->api, environment, accelerators[i].bit & wanted))
            usable |= accelerators[i].bit;
    }
    return usable & IM_LITERT_NPU && !has_npu_library(library, failures) ? usable & ~IM_LITERT_NPU
                                                                         : usable;
}

static int present_hardware(const struct im_library *library) {
    const int all = IM_LITERT_CPU | IM_LITERT_GPU | IM_LITERT_NPU;
    IM_AUTO_BUF failures = {0};
    struct im_error unused;
    void *environment;

    return create_environment(library, all, NULL, &environment, &unused)
               ? usable_hardware(library, environment, all, &failures)
               : 0;
}

void im_litert_list_devices(const struct im_library *library, struct im_buf *answer) {
    int hardware = present_hardware(library);

    for (size_t i = IM_COUNT(accelerators); i-- > 0;) {
        if (hardware & accelerators[i].bit)
            im_fields_add(answer, "device", accelerators[i].name);
    }
}

static void name_hardware(int hardware, struct im_buf *names) {
    for (size_t i = 0; i < IM_COUNT(accelerators); i++) {
        if (hardware & accelerators[i].bit)
            im_buf_printf(names, "%s%s", names->size ? "," : "", accelerators[i].name);
    }
}

/* "GPU,CPU" is a set; 0 if it names anything else. */
static int parse_hardware(const char *device) {
    int hardware = 0;

    for (const char *next = device; *next; next += strspn(next, ", ")) {
        IM_AUTO_BUF name = {0};
        int bit = 0;

        im_buf_append(&name, next, strcspn(next, ", "));
        for (size_t i = 0; i < IM_COUNT(accelerators); i++)
            bit |= im_same_word(im_buf_text(&name), accelerators[i].name) ? accelerators[i].bit : 0;
        if (!bit)
            return 0;
        hardware |= bit;
        next += name.size;
    }
    return hardware;
}

static bool choose_adapter(struct im_litert_model *model, const struct im_load_request *request,
                           struct im_error *err) {
    void *gpu = find_accelerator(model->api, model->environment, IM_LITERT_GPU);
    const char *name;

    if (!(model->hardware & IM_LITERT_GPU) || model->api->GetAcceleratorName(gpu, &name) != 0)
        return true;
    bool on_vulkan = strstr(name, "WebGPU") || strstr(name, "Vulkan");
    struct im_adapter_choice choice = {
        .driver = on_vulkan ? IM_DRIVER_WEBGPU : IM_DRIVER_OPENCL,
        .low_power = im_fields_get_int(&request->properties, "priority", 0) == GPU_LOW_PRIORITY,
    };

    return im_adapter_choose(&model->lite.base, choice, err);
}

static bool choose_hardware(struct im_litert_model *model, const struct im_load_request *request,
                            struct im_error *err) {
    const struct im_library *library = model->lite.library;
    const char *device = request->device ? request->device : "CPU";
    IM_AUTO_BUF present = {0};
    IM_AUTO_BUF failures = {0};

    model->hardware = parse_hardware(device);
    name_hardware(model->hardware, &model->device);
    if (model->hardware) {
        if (!create_environment(library, model->hardware, request->cache_dir, &model->environment,
                                err))
            return false;
        if (usable_hardware(library, model->environment, model->hardware, &failures) ==
            model->hardware)
            return choose_adapter(model, request, err);
    }
    name_hardware(present_hardware(library), &present);
    return im_fail(
        err, IM_ERR_RUNTIME,
        "this copy of LiteRT has no accelerator '%s'; it has: %s%s\nChoose with --device. "
        "An accelerator's libraries belong beside LiteRT's own.",
        device, im_buf_text(&present), im_buf_text(&failures));
}

static bool take_property(const struct im_litert_model *model, const struct im_field *property,
                          struct im_buf *texts, struct im_error *err) {
    IM_AUTO_BUF names = {0};
    int64_t number;
    bool on;

    for (const struct known_key *key = known_keys; key < known_keys + IM_COUNT(known_keys); key++) {
        if (key->section == SECTION_GPU && !(model->hardware & IM_LITERT_GPU))
            continue;
        im_list_add(&names, key->name);
        if (strcmp(key->name, property->key) != 0)
            continue;
        if (key->is_switch && im_parse_switch(property->value, &on))
            im_fields_put(&texts[key->section], key->name, on ? "true" : "false");
        else if (!key->is_switch && im_parse_int(property->value, &number) && number >= 0 &&
                 number <= INT32_MAX)
            im_fields_put(&texts[key->section], key->name, property->value);
        else
            return im_fail(err, IM_ERR_RUNTIME, "the property %s takes %s, not '%s'", key->name,
                           key->is_switch ? "true or false" : "a number", property->value);
        return true;
    }
    return im_fail(err, IM_ERR_RUNTIME,
                   "LiteRT has no property '%s' on %s\nIt takes kernel_mode, num_threads, %s.",
                   property->key, im_buf_text(&model->device), im_buf_text(&names));
}

static void put_quoted(struct im_buf *fields, const char *key, const char *value) {
    IM_AUTO_BUF text = {0};

    im_buf_printf(&text, "\"%s\"", value);
    im_fields_put(fields, key, im_buf_text(&text));
}

static bool uses_xnnpack(const struct im_litert_model *model) {
    return model->hardware == IM_LITERT_CPU && strcmp(model->lite.kernel_mode, "xnnpack") == 0;
}

static void set_precision(struct im_litert_model *model, const char *wanted, struct im_buf *texts) {
    enum im_dtype type = im_dtype_from_name(wanted);
    bool half = type == IM_DTYPE_FLOAT16, single = type == IM_DTYPE_FLOAT32;
    int64_t flags = im_fields_get_int(&texts[SECTION_CPU], "flags", XNNPACK_QUANTIZED);

    if (model->hardware == IM_LITERT_CPU)
        model->precision = "f32";
    if (uses_xnnpack(model) && (half || (single && (flags & XNNPACK_FORCE_F16)))) {
        flags = half ? flags | XNNPACK_FORCE_F16 : flags & ~XNNPACK_FORCE_F16;
        im_fields_put_int(&texts[SECTION_CPU], "flags", flags);
    } else if ((model->hardware & IM_LITERT_GPU) && (half || single)) {
        im_fields_put_int(&texts[SECTION_GPU], "precision", half ? GPU_F16 : GPU_F32);
        model->precision = half ? "f16" : "f32";
    } else if (wanted && !(single && model->precision)) {
        im_model_ignore(
            &model->lite.base, "--precision",
            "LiteRT computes in the model's own types, or in f16 with XNNPACK or a GPU");
    }
    if (uses_xnnpack(model) && (flags & XNNPACK_FORCE_F16))
        model->precision = "f16";
}

static void set_cache(struct im_litert_model *model, const struct im_load_request *request,
                      struct im_buf *texts) {
    struct im_model *base = &model->lite.base;
    IM_AUTO_BUF entry = {0};

    if (!request->cache_dir || (model->hardware & IM_LITERT_NPU))
        return;
    im_cache_entry(model->lite.library, request, request->cache_dir, &entry);
    const char *name = strrchr(im_buf_text(&entry), '/') + 1;

    if (strpbrk(request->cache_dir, "\"\n#")) {
        im_model_ignore(base, "--cache-dir", "LiteRT cannot take a path with \" or # in it");
        return;
    }
    if (model->hardware & IM_LITERT_GPU) {
        put_quoted(&texts[SECTION_GPU], "serialization_dir", request->cache_dir);
        put_quoted(&texts[SECTION_GPU], "model_cache_key", name);
    } else if (uses_xnnpack(model)) {
        put_quoted(&texts[SECTION_CPU], "weight_cache_file_path", im_buf_text(&entry));
    } else {
        im_model_ignore(base, "--cache-dir", "on the CPU, only XNNPACK has a cache");
        return;
    }
    im_model_effective(base, "loaded_from_cache",
                       im_folder_holds(request->cache_dir, name) ? "true" : "false");
}

static bool add_section(struct im_litert_model *model, enum section section,
                        const struct im_buf *fields, struct im_error *err) {
    const struct im_litert_api *api = model->api;
    IM_AUTO_BUF text = {0};
    int status = 0;
    void *added;

    for (struct im_field field = {0}; im_fields_next(fields, &field);) {
        im_buf_printf(&text, "%s = %s\n", field.key, field.value);
        if (!im_lite_is_planned(field.key))
            im_property_add(&model->lite.properties, field.key, field.value,
                            sections[section].answerer);
    }
    for (const char *const *id = sections[section].ids; text.size && *id && status == 0; id++) {
        status = api->CreateOpaqueOptions(*id, im_duplicate(im_buf_text(&text)), free, &added);
        status = status ? status : api->AddOpaqueOptions(model->options, added);
    }
    return im_litert_check(status, "take its options", err);
}

static bool gather(struct im_litert_model *model, const struct im_load_request *request,
                   struct im_buf *texts, struct im_error *err) {
    for (struct im_field property = {0}; im_fields_next(&request->properties, &property);) {
        if (!im_lite_is_planned(property.key) && !take_property(model, &property, texts, err))
            return false;
    }
    im_fields_put_int(&texts[SECTION_CPU], "num_threads", model->lite.threads);
    put_quoted(&texts[SECTION_CPU], "kernel_mode", model->lite.kernel_mode);
    /* Always given: with this section LiteRT inlines composite operators, and a profile has to
     * show the graph that was timed. */
    im_fields_put(&texts[SECTION_RUNTIME], "enable_profiling",
                  model->lite.records ? "true" : "false");
    /* As LiteRT-LM sets them, which is what runs such a model in an app. */
    if (im_decoder_is_wanted(request) && !im_fields_get(&texts[SECTION_CPU], "flags"))
        im_fields_put_int(&texts[SECTION_CPU], "flags",
                          XNNPACK_QUANTIZED | XNNPACK_DYNAMIC_FULLY_CONNECTED |
                              XNNPACK_LATEST_OPERATORS);
    set_precision(model, request->precision, texts);
    set_cache(model, request, texts);
    return true;
}

bool im_litert_configure(struct im_litert_model *model, const struct im_load_request *request,
                         struct im_error *err) {
    const struct im_litert_api *api = model->api;
    struct im_buf texts[SECTION_COUNT] = {{0}};
    bool ok = choose_hardware(model, request, err) && gather(model, request, texts, err) &&
              im_litert_check(api->CreateOptions(&model->options), "take its options", err) &&
              im_litert_check(api->SetOptionsHardwareAccelerators(model->options, model->hardware),
                              "take its options", err);

    for (enum section section = 0; section < SECTION_COUNT; section++) {
        ok = ok && add_section(model, section, &texts[section], err);
        im_buf_free(&texts[section]);
    }
    return ok;
}
