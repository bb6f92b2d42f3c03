/* Giving an execution provider its options, and adding it to the session's. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runner/backend/cache.h"
#include "runner/backend/onnxruntime/dialects.h"
#include "runner/backend/onnxruntime/model.h"
#include "runner/backend/process.h"

enum { MAX_OPTIONS = 128, QNN_TYPES_SINCE = 22 };

/* Providers that take their options as a structure of their own. */
struct structured_calls {
    void *(*create)(void **provider);
    void *(*update)(void *provider, const char *const *keys, const char *const *values,
                    size_t count);
    void *(*append)(void *options, const void *provider);
    void *(*describe)(const void *provider, void *allocator, char **text);
};

/* A bit of the providers that take flags; `value` NULL makes the key a switch. */
struct flag {
    const char *key, *value;
    uint32_t bit;
};

static const struct flag nnapi_flags[] = {
    {.key = "use_fp16", .bit = 1 << 0},
    {.key = "use_nchw", .bit = 1 << 1},
    {.key = "cpu_disabled", .bit = 1 << 2},
    {.key = "cpu_only", .bit = 1 << 3},
    {0},
};
static const struct flag coreml_flags[] = {
    {.key = "MLComputeUnits", .value = "ALL"},
    {.key = "MLComputeUnits", .value = "CPUOnly", .bit = 1 << 0},
    {.key = "MLComputeUnits", .value = "CPUAndNeuralEngine", .bit = 1 << 2},
    {.key = "MLComputeUnits", .value = "CPUAndGPU", .bit = 1 << 5},
    {.key = "EnableOnSubgraphs", .bit = 1 << 1},
    {.key = "RequireStaticInputShapes", .bit = 1 << 3},
    {.key = "ModelFormat", .value = "NeuralNetwork"},
    {.key = "ModelFormat", .value = "MLProgram", .bit = 1 << 4},
    {0},
};
static const struct flag arena_flags[] = {{.key = "use_arena", .bit = 1 << 0}, {0}};
static const struct flag no_flags[] = {{0}};

static void set_precision(struct im_ort_model *model, const struct im_ort_dialect *dialect,
                          const char *precision) {
    bool on_cpu = im_ort_on_cpu(model) || im_same_word(model->provider, "XNNPACK");
    enum im_dtype type = precision ? im_dtype_from_name(precision) : IM_DTYPE_UNKNOWN;

    model->precision = on_cpu ? "f32" : NULL;
    if (!precision || (on_cpu && type == IM_DTYPE_FLOAT32))
        return;
    if (dialect->f16_key && !dialect->f32_value && type == IM_DTYPE_FLOAT32) {
        im_model_ignore(&model->base, "--precision", "this provider may compute in f16 regardless");
    } else if (dialect->f16_key && (type == IM_DTYPE_FLOAT16 || type == IM_DTYPE_FLOAT32)) {
        bool half = type == IM_DTYPE_FLOAT16;

        /* TensorRT rounds to TF32 by default, and has no option against that. */
        if (!half && im_same_word(model->provider, "TensorRT"))
            setenv("NVIDIA_TF32_OVERRIDE", "0", 1);
        model->precision = half ? "f16" : "f32";
        im_fields_put(&model->provider_options, dialect->f16_key,
                      half ? dialect->f16_value : dialect->f32_value);
    } else if (im_same_word(model->provider, "CUDA") && type == IM_DTYPE_FLOAT32) {
        model->precision = "f32";
        im_fields_put(&model->provider_options, "use_tf32", "0");
    } else {
        im_model_ignore(&model->base, "--precision",
                        "this ONNX Runtime provider computes in the model's own types; convert "
                        "the model");
    }
}

/* Before 1.22, QNN takes only a library's name, and without one leaves all to the CPU. */
static void set_variant(struct im_ort_model *model, const struct im_ort_dialect *dialect) {
    static const struct {
        const char *variant, *library;
    } qnn_libraries[] = {
        {.variant = "htp", .library = "libQnnHtp.so"},
        {.variant = "gpu", .library = "libQnnGpu.so"},
        {.variant = "cpu", .library = "libQnnCpu.so"},
    };
    bool qnn = im_same_word(model->provider, "QNN");

    /* A plugin's device says which hardware runs the model. */
    if (model->plugin_device && !(qnn && im_same_word(model->variant, "htp"))) {
        const char *hardware = im_ort_plugin_hardware(model->ort, model->plugin_device);

        if (!*model->variant)
            snprintf(model->variant, sizeof model->variant, "%s", hardware);
        if (qnn && !im_fields_get(&model->provider_options, "backend_path") &&
            !im_fields_get(&model->provider_options, dialect->variant_key))
            im_fields_put(&model->provider_options, dialect->variant_key,
                          im_same_word(hardware, "GPU") ? "gpu" : "htp");
        return;
    }
    if (!*model->variant || (qnn && im_fields_get(&model->provider_options, "backend_path")))
        return;
    for (size_t i = 0; qnn && model->ort->level < QNN_TYPES_SINCE && i < IM_COUNT(qnn_libraries);
         i++) {
        if (im_same_word(model->variant, qnn_libraries[i].variant)) {
            im_fields_put(&model->provider_options, "backend_path", qnn_libraries[i].library);
            return;
        }
    }
    im_fields_put(&model->provider_options, dialect->variant_key, model->variant);
}

static bool is_on(const struct im_buf *options, const char *key) {
    bool on = false;

    return key && im_parse_switch(im_fields_get(options, key), &on) && on;
}

static bool set_cache(struct im_ort_model *model, const struct im_ort_dialect *dialect,
                      const struct im_load_request *request, struct im_error *err) {
    struct im_buf *options = &model->provider_options;
    const char *folder = request->cache_dir;
    IM_AUTO_BUF entry = {0};

    if (!dialect->cache_key || model->ort->level < dialect->cache_since)
        return true;
    folder = folder ? folder : im_fields_get(options, dialect->cache_key);
    /* With its switch alone, a provider caches in the working folder. */
    if ((!folder || !*folder) && is_on(options, dialect->cache_switch))
        folder = ".";
    if (!folder || !*folder)
        return true;
    im_cache_entry(model->library, request, folder, &entry);
    im_model_effective(&model->base, "loaded_from_cache",
                       im_cache_filled(im_buf_text(&entry)) ? "true" : "false");
    im_fields_put(options, dialect->cache_key, im_buf_text(&entry));
    if (dialect->cache_switch && request->cache_dir)
        im_fields_put(options, dialect->cache_switch, "1");
    model->provider_caches = true;
    return im_cache_prepare(im_buf_text(&entry), err);
}

static bool check_keys(struct im_ort_model *model, const struct im_ort_dialect *dialect,
                       struct im_error *err) {
    const char *unknown =
        dialect->keys ? im_fields_unknown_key(&model->provider_options, dialect->keys) : NULL;

    for (struct im_field option = {0}; !dialect->checks_keys && !dialect->keys &&
                                       im_fields_next(&model->provider_options, &option);) {
        if (!im_same_word(option.key, dialect->cache_key))
            im_model_warn(
                &model->base, "property_unchecked",
                "the %s provider does not say whether it knows the property '%s'; check its "
                "spelling",
                model->provider, option.key);
    }
    return !unknown || im_fail(err, IM_ERR_RUNTIME, "the %s provider has no property '%s'",
                               model->provider, unknown);
}

static bool append_with_flags(struct im_ort_model *model, const char *function,
                              const struct flag *flags, uint32_t bits, struct im_error *err) {
    void *(*append)(void *options, uint32_t bits);

    if (!im_library_find(model->library, function, (void *)&append))
        return im_fail(err, IM_ERR_RUNTIME, "this build of ONNX Runtime lacks %s", function);
    for (struct im_field option = {0}; im_fields_next(&model->provider_options, &option);) {
        const struct flag *flag = flags;
        bool on = true;

        while (flag->key && !(strcmp(flag->key, option.key) == 0 &&
                              (flag->value ? im_same_word(flag->value, option.value)
                                           : im_parse_switch(option.value, &on))))
            flag++;
        if (!flag->key)
            return im_fail(err, IM_ERR_RUNTIME,
                           "the %s provider of ONNX Runtime %s does not take %s=%s",
                           model->provider, model->library->version, option.key, option.value);
        bits = on ? bits | flag->bit : bits & ~flag->bit;
    }
    return im_ort_check(model->ort, append(model->options, bits), err);
}

static bool append_plainly(struct im_ort_model *model, const char *function, struct im_error *err) {
    void *(*append)(void *options);

    if (!im_library_find(model->library, function, (void *)&append))
        return im_fail(err, IM_ERR_RUNTIME, "this build of ONNX Runtime lacks %s", function);
    return im_ort_check(model->ort, append(model->options), err);
}

/* The provider describes its options as "key=value;key=value". */
static void read_back(struct im_ort_model *model, char *text) {
    char *rest = NULL;

    for (char *key = strtok_r(text, ";", &rest); key; key = strtok_r(NULL, ";", &rest)) {
        char *equals = strchr(key, '=');

        if (equals) {
            *equals = '\0';
            im_fields_put(&model->provider_options, key, equals + 1);
        }
    }
}

static bool find_structured_calls(const struct im_ort_api *ort, const char *name,
                                  struct structured_calls *calls) {
#define CALLS(kind, suffix)                                                                        \
    {                                                                                              \
        .create = ort->Create##kind##ProviderOptions,                                              \
        .update = ort->Update##kind##ProviderOptions,                                              \
        .append = ort->SessionOptionsAppendExecutionProvider_##suffix,                             \
        .describe = ort->Get##kind##ProviderOptionsAsString                                        \
    }
    const struct {
        const char *name;
        struct structured_calls calls;
    } table[] = {
        {.name = "CUDA", .calls = CALLS(CUDA, CUDA_V2)},
        {.name = "TensorRT", .calls = CALLS(TensorRT, TensorRT_V2)},
        {.name = "ROCM", .calls = CALLS(ROCM, ROCM)},
        {.name = "CANN", .calls = CALLS(CANN, CANN)},
        {.name = "DNNL", .calls = CALLS(Dnnl, Dnnl)},
    };
#undef CALLS

    for (size_t i = 0; i < IM_COUNT(table); i++) {
        if (im_same_word(name, table[i].name) && table[i].calls.create) {
            *calls = table[i].calls;
            return true;
        }
    }
    return false;
}

static bool append_with_options(struct im_ort_model *model, const char *name,
                                const struct im_buf *options, struct im_error *err) {
    const struct im_ort_api *ort = model->ort;
    const char *keys[MAX_OPTIONS], *values[MAX_OPTIONS];
    struct structured_calls calls;
    size_t count = 0;
    void *provider;
    char *text;

    for (struct im_field option = {0}; im_fields_next(options, &option); count++) {
        if (count == MAX_OPTIONS)
            return im_fail(err, IM_ERR_USAGE, "a provider takes at most %d options", MAX_OPTIONS);
        keys[count] = option.key;
        values[count] = option.value;
    }
    if (model->plugin_device && im_same_word(name, model->provider))
        return im_ort_check(ort,
                            ort->SessionOptionsAppendExecutionProvider_V2(model->options, ort->env,
                                                                          &model->plugin_device, 1,
                                                                          keys, values, count),
                            err);
    if (!find_structured_calls(ort, name, &calls))
        return im_ort_check(
            ort,
            ort->SessionOptionsAppendExecutionProvider(model->options, name, keys, values, count),
            err);
    if (!im_ort_check(ort, calls.create(&provider), err) ||
        (count && !im_ort_check(ort, calls.update(provider, keys, values, count), err)) ||
        !im_ort_check(ort, calls.append(model->options, provider), err) ||
        !im_ort_check(ort, calls.describe(provider, ort->allocator, &text), err))
        return false;
    if (im_same_word(name, model->provider))
        read_back(model, text);
    return true;
}

/* XNNPACK has a pool of its own, with which ONNX Runtime's would fight for the cores. */
static bool hand_threads_to_xnnpack(struct im_ort_model *model, struct im_error *err) {
    model->threads = model->threads ? model->threads : im_process_core_count();
    im_fields_put_int(&model->provider_options, "intra_op_num_threads", model->threads);
    return im_fields_get(&model->session_settings, "session.intra_op.allow_spinning") ||
           im_ort_add_config(model, "session.intra_op.allow_spinning", "0", err);
}

/* Unlike the built-in provider, OpenVINO's plugin skips these options. It takes OpenVINO's own
 * properties, as JSON. */
static bool add_load_config(struct im_ort_model *model, struct im_error *err) {
    static const struct {
        const char *option, *property;
    } twins[] = {
        {.option = "num_of_threads", .property = "INFERENCE_NUM_THREADS"},
        {.option = "precision", .property = "INFERENCE_PRECISION_HINT"},
        {.option = "cache_dir", .property = "CACHE_DIR"},
    };
    const char *hardware = im_ort_plugin_hardware(model->ort, model->plugin_device);
    IM_AUTO_BUF members = {0};
    IM_AUTO_BUF config = {0};

    for (size_t i = 0; i < IM_COUNT(twins); i++) {
        const char *value = im_fields_get(&model->provider_options, twins[i].option);

        if (!value ||
            (strcmp(twins[i].option, "num_of_threads") == 0 && strcmp(hardware, "CPU") != 0))
            continue;
        if (im_fields_get(&model->provider_options, "load_config") || strpbrk(value, "\"\\"))
            return im_fail(err, IM_ERR_USAGE, "the plugin takes %s only within load_config, as %s",
                           twins[i].option, twins[i].property);
        if (strcmp(twins[i].option, "precision") == 0 && im_dtype_from_name(value))
            value = im_dtype_short_name(im_dtype_from_name(value));
        im_buf_printf(&members, "%s\"%s\":\"%s\"", members.size ? "," : "", twins[i].property,
                      value);
    }
    im_buf_printf(&config, "{\"%s\":{%s}}", hardware, im_buf_text(&members));
    if (members.size)
        im_fields_put(&model->provider_options, "load_config", im_buf_text(&config));
    return true;
}

static bool append(struct im_ort_model *model, const struct im_ort_dialect *dialect,
                   struct im_buf *order, struct im_error *err) {
    const char *name = model->provider;

    if (im_same_word(name, "NNAPI"))
        return append_with_flags(model, "OrtSessionOptionsAppendExecutionProvider_Nnapi",
                                 nnapi_flags, 0, err);
    if (im_same_word(name, "CoreML") && model->ort->level < IM_ORT_COREML_OPTIONS_SINCE)
        return append_with_flags(model, "OrtSessionOptionsAppendExecutionProvider_CoreML",
                                 coreml_flags, 0, err);
    if (im_same_word(name, "ACL"))
        return append_with_flags(model, "OrtSessionOptionsAppendExecutionProvider_ACL", no_flags, 0,
                                 err);
    if (im_same_word(name, "ArmNN"))
        return append_with_flags(model, "OrtSessionOptionsAppendExecutionProvider_ArmNN",
                                 arena_flags, 1, err);
    if (im_same_word(name, "VSINPU"))
        return append_plainly(model, "OrtSessionOptionsAppendExecutionProvider_VSINPU", err);
    if (im_same_word(name, "XNNPACK") && !hand_threads_to_xnnpack(model, err))
        return false;
    if (im_same_word(name, "OpenVINO") && model->plugin_device && !add_load_config(model, err))
        return false;
    if (!append_with_options(model, dialect->short_name ? dialect->short_name : name,
                             &model->provider_options, err))
        return false;
    if (!im_same_word(name, "TensorRT") || !im_ort_is_built_in(model->ort, "CUDA"))
        return true;
    /* What TensorRT leaves stays on the same GPU. */
    IM_AUTO_BUF options = {0};

    im_fields_add(&options, "device_id", im_fields_get(&model->provider_options, "device_id"));
    im_list_add(order, "CUDA");
    return append_with_options(model, "CUDA", &options, err);
}

static void report_plugin_hardware(struct im_ort_model *model) {
    const struct im_ort_api *ort = model->ort;
    const void *hardware = ort->EpDevice_Device(model->plugin_device);
    const char *description =
        ort->GetKeyValue(ort->HardwareDevice_Metadata(hardware), "Description");
    /* QNN has no kernels for the CPU. Without Qualcomm's hardware it simulates the NPU. */
    bool simulated =
        im_same_word(model->provider, "QNN") && ort->HardwareDevice_Type(hardware) == IM_ORT_CPU;
    IM_AUTO_BUF name = {0};

    im_buf_printf(&name, "%s %s", ort->HardwareDevice_Vendor(hardware),
                  im_ort_plugin_hardware(ort, model->plugin_device));
    im_adapter_report(&model->base,
                      simulated     ? "QNN's simulator"
                      : description ? description
                                    : im_buf_text(&name),
                      simulated);
}

/* Left alone, NNAPI runs what no accelerator takes in Android's reference code for the CPU. */
static bool keep_nnapi_off_cpu(struct im_ort_model *model) {
    struct im_buf *options = &model->provider_options;

    if (is_on(options, "cpu_only")) {
        snprintf(model->variant, sizeof model->variant, "CPU");
        return false;
    }
    if (!im_fields_get(options, "cpu_disabled"))
        im_fields_put(options, "cpu_disabled", "1");
    if (!is_on(options, "cpu_disabled"))
        im_model_warn(&model->base, "device_fallback",
                      "With cpu_disabled off, NNAPI may run any part of the model on the CPU.");
    return true;
}

static bool choose_adapter(struct im_ort_model *model, const struct im_ort_dialect *dialect,
                           struct im_error *err) {
    const struct im_buf *options = &model->provider_options;
    struct im_adapter_choice choice = {
        .driver = dialect->driver,
        .index = (int)im_fields_get_int(options, "device_id", 0),
        .low_power = im_same_word(im_fields_get(options, "powerPreference"), "low-power"),
    };

    if (model->plugin_device && dialect->driver != IM_DRIVER_WEBGPU) {
        report_plugin_hardware(model);
        return true;
    }
    return (dialect->driver == IM_DRIVER_NNAPI && !keep_nnapi_off_cpu(model)) ||
           im_adapter_choose(&model->base, choice, err);
}

bool im_ort_append_provider(struct im_ort_model *model, const struct im_load_request *request,
                            struct im_error *err) {
    const struct im_ort_dialect *dialect = im_ort_dialect(model->provider);
    const struct im_ort_api *ort = model->ort;
    IM_AUTO_BUF available = {0};
    IM_AUTO_BUF order = {0};
    IM_AUTO_BUF device = {0};

    if (!check_keys(model, dialect, err) || !set_cache(model, dialect, request, err))
        return false;
    set_precision(model, dialect, request->precision);
    set_variant(model, dialect);
    if (dialect->threads_key && model->threads &&
        !im_fields_get(&model->provider_options, dialect->threads_key))
        im_fields_put_int(&model->provider_options, dialect->threads_key, model->threads);
    if (!im_ort_on_cpu(model)) {
        im_list_add(&order, model->provider);
        if (!choose_adapter(model, dialect, err) || !append(model, dialect, &order, err))
            return im_context(err, "device %s", model->provider);
    }
    im_list_add(&order, "CPU");
    im_ort_name_providers(ort, &available);
    im_fields_put(&model->session_settings, "providers", im_buf_text(&order));
    im_fields_put(&model->session_settings, "available_providers", im_buf_text(&available));
    im_buf_printf(&device, "%s%s%s", model->provider, *model->variant ? ":" : "", model->variant);
    im_model_effective(&model->base, "device", im_buf_text(&device));
    return true;
}
