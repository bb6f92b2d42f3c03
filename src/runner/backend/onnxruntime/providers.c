/* ONNX Runtime's execution providers, which are our devices. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runner/backend/cache.h"
#include "runner/backend/onnxruntime/model.h"
#include "runner/backend/process.h"

enum { MAX_OPTIONS = 128, NAME_BYTES = 64 };
enum { COREML_OPTIONS_SINCE = 21, MIGRAPHX_CACHE_SINCE = 23, QNN_TYPES_SINCE = 22 };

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
static const char *const compute_units[] = {"ALL", "CPUOnly", "CPUAndGPU", "CPUAndNeuralEngine"};
static const struct flag arena_flags[] = {{.key = "use_arena", .bit = 1 << 0}, {0}};
static const struct flag no_flags[] = {{0}};

/* What a provider calls the things that our options stand for. */
static const struct dialect {
    const char *name;       /* as we show it */
    const char *short_name; /* as SessionOptionsAppendExecutionProvider takes it */
    const char *variant_key, *threads_key, *cache_key, *cache_switch;
    int cache_since;                             /* the first minor version that has cache_key */
    const char *f16_key, *f16_value, *f32_value; /* no f32_value: it cannot be held to f32 */
    const char *keys; /* between blanks, if it would skip any other in silence */
    bool checks_keys;
} dialects[] = {
    {.name = "CUDA", .variant_key = "device_id", .checks_keys = true},
    {.name = "TensorRT",
     .variant_key = "device_id",
     .cache_key = "trt_engine_cache_path",
     .cache_switch = "trt_engine_cache_enable",
     .f16_key = "trt_fp16_enable",
     .f16_value = "1",
     .f32_value = "0",
     .checks_keys = true},
    {.name = "ROCM", .variant_key = "device_id", .checks_keys = true},
    {.name = "CANN", .variant_key = "device_id", .checks_keys = true},
    {.name = "DNNL", .checks_keys = true},
    {.name = "MIGraphX",
     .variant_key = "device_id",
     .cache_key = "migraphx_model_cache_dir",
     .cache_since = MIGRAPHX_CACHE_SINCE},
    {.name = "VitisAI", .cache_key = "cache_dir"},
    {.name = "NNAPI",
     .f16_key = "use_fp16",
     .f16_value = "1",
     .f32_value = "0",
     .checks_keys = true},
    {.name = "XNNPACK", .keys = " intra_op_num_threads "},
    {.name = "CoreML",
     .variant_key = "MLComputeUnits",
     .cache_key = "ModelCacheDirectory",
     .cache_since = COREML_OPTIONS_SINCE,
     .checks_keys = true},
    {.name = "OpenVINO",
     .variant_key = "device_type",
     .threads_key = "num_of_threads",
     .cache_key = "cache_dir",
     .f16_key = "precision",
     .f16_value = "FP16",
     .f32_value = "FP32"},
    {.name = "QNN",
     .variant_key = "backend_type",
     .f16_key = "enable_htp_fp16_precision",
     .f16_value = "1"},
    {.name = "VSINPU", .keys = ""},
    {.name = "ACL", .checks_keys = true},
    {.name = "ArmNN", .checks_keys = true},
    {.name = "WebGPU"},
    {.name = "Azure", .short_name = "AZURE"},
};

/* "GPU" and "NPU" mean the first of these that the build has. */
static const struct {
    const char *kind, *provider, *variant;
} kinds[] = {
    {.kind = "GPU", .provider = "CUDA"},
    {.kind = "GPU", .provider = "ROCM"},
    {.kind = "GPU", .provider = "MIGraphX"},
    {.kind = "GPU", .provider = "CoreML", .variant = "CPUAndGPU"},
    {.kind = "GPU", .provider = "OpenVINO", .variant = "GPU"},
    {.kind = "GPU", .provider = "WebGPU"},
    {.kind = "NPU", .provider = "QNN", .variant = "htp"},
    {.kind = "NPU", .provider = "CoreML", .variant = "CPUAndNeuralEngine"},
    {.kind = "NPU", .provider = "OpenVINO", .variant = "NPU"},
    {.kind = "NPU", .provider = "CANN"},
    {.kind = "NPU", .provider = "VSINPU"},
    {.kind = "NPU", .provider = "NNAPI"},
};

static const struct dialect *find_dialect(const char *name) {
    static const struct dialect plain = {0};

    for (size_t i = 0; i < IM_COUNT(dialects); i++) {
        if (im_same_word(name, dialects[i].name))
            return &dialects[i];
    }
    return &plain;
}

/* "TensorrtExecutionProvider" becomes "TensorRT". */
static void shorten(const char *text, size_t length, char name[NAME_BYTES]) {
    const size_t suffix = strlen("ExecutionProvider");

    snprintf(name, NAME_BYTES, "%.*s", (int)length, text);
    length = strlen(name);
    if (length > suffix && im_same_word(name + length - suffix, "ExecutionProvider"))
        name[length - suffix] = '\0';
    if (find_dialect(name)->name)
        snprintf(name, NAME_BYTES, "%s", find_dialect(name)->name);
}

static bool find_provider(const struct im_ort_api *ort, const char *wanted, char name[NAME_BYTES]) {
    for (int i = 0; i < ort->provider_count; i++) {
        shorten(ort->providers[i], strlen(ort->providers[i]), name);
        if (im_same_word(name, wanted))
            return true;
    }
    return false;
}

void im_ort_list_devices(const struct im_library *library, struct im_buf *answer) {
    const struct im_ort_api *ort = library->api;
    char name[NAME_BYTES];

    for (int i = 0; i < ort->provider_count; i++) {
        shorten(ort->providers[i], strlen(ort->providers[i]), name);
        im_fields_add(answer, "device", name);
    }
}

static void join_devices(const struct im_library *library, struct im_buf *list) {
    IM_AUTO_BUF devices = {0};

    im_ort_list_devices(library, &devices);
    for (struct im_field field = {0}; im_fields_next(&devices, &field);)
        im_list_add(list, field.value);
}

bool im_ort_on_cpu(const struct im_ort_model *model) {
    return strcmp(model->provider, "CPU") == 0;
}

bool im_ort_choose_provider(struct im_ort_model *model, const char *device, struct im_error *err) {
    IM_AUTO_BUF list = {0};
    char wanted[NAME_BYTES];

    device = device ? device : "CPU";
    size_t length = strcspn(device, ":.");

    shorten(device, length, wanted);
    snprintf(model->variant, sizeof model->variant, "%s", device + length + (device[length] != 0));
    bool found = find_provider(model->ort, wanted, model->provider);

    for (size_t i = 0; !found && i < IM_COUNT(kinds); i++) {
        found = im_same_word(wanted, kinds[i].kind) &&
                find_provider(model->ort, kinds[i].provider, model->provider);
        if (found && !*model->variant && kinds[i].variant)
            snprintf(model->variant, sizeof model->variant, "%s", kinds[i].variant);
    }
    /* Core ML's provider takes these in one letter case only. */
    for (size_t i = 0; found && i < IM_COUNT(compute_units); i++) {
        if (im_same_word(model->provider, "CoreML") &&
            im_same_word(model->variant, compute_units[i]))
            snprintf(model->variant, sizeof model->variant, "%s", compute_units[i]);
    }
    if (found && (!*model->variant || find_dialect(model->provider)->variant_key))
        return true;
    join_devices(model->library, &list);
    return im_fail(err, IM_ERR_RUNTIME,
                   "this build of ONNX Runtime has no device '%s'; it has: %s\n"
                   "Choose one with --device, or another build with --runtime.",
                   device, im_buf_text(&list));
}

static void set_precision(struct im_ort_model *model, const struct dialect *dialect,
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
static void set_variant(struct im_ort_model *model, const struct dialect *dialect) {
    static const struct {
        const char *variant, *library;
    } qnn_libraries[] = {
        {.variant = "htp", .library = "libQnnHtp.so"},
        {.variant = "gpu", .library = "libQnnGpu.so"},
        {.variant = "cpu", .library = "libQnnCpu.so"},
    };
    bool qnn = im_same_word(model->provider, "QNN");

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

static bool set_cache(struct im_ort_model *model, const struct dialect *dialect,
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

static bool check_keys(struct im_ort_model *model, const struct dialect *dialect,
                       struct im_error *err) {
    const char *unknown =
        dialect->keys ? im_fields_unknown_key(&model->provider_options, dialect->keys) : NULL;

    for (struct im_field option = {0}; !dialect->checks_keys && !dialect->keys &&
                                       im_fields_next(&model->provider_options, &option);)
        im_model_warn(&model->base, "property_unchecked",
                      "the %s provider does not say whether it knows the property '%s'; check its "
                      "spelling",
                      model->provider, option.key);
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

static bool append(struct im_ort_model *model, const struct dialect *dialect, struct im_buf *order,
                   struct im_error *err) {
    const char *name = model->provider;
    char unused[NAME_BYTES];

    if (im_same_word(name, "NNAPI"))
        return append_with_flags(model, "OrtSessionOptionsAppendExecutionProvider_Nnapi",
                                 nnapi_flags, 0, err);
    if (im_same_word(name, "CoreML") && model->ort->level < COREML_OPTIONS_SINCE)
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
    if (!append_with_options(model, dialect->short_name ? dialect->short_name : name,
                             &model->provider_options, err))
        return false;
    if (!im_same_word(name, "TensorRT") || !find_provider(model->ort, "CUDA", unused))
        return true;
    /* What TensorRT leaves stays on the same GPU. */
    IM_AUTO_BUF options = {0};

    im_fields_add(&options, "device_id", im_fields_get(&model->provider_options, "device_id"));
    im_list_add(order, "CUDA");
    return append_with_options(model, "CUDA", &options, err);
}

bool im_ort_append_provider(struct im_ort_model *model, const struct im_load_request *request,
                            struct im_error *err) {
    const struct dialect *dialect = find_dialect(model->provider);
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
        if (!append(model, dialect, &order, err))
            return im_context(err, "device %s", model->provider);
        if (ort->Session_GetEpGraphAssignmentInfo &&
            !im_ort_add_config(model, "session.record_ep_graph_assignment_info", "1", err))
            return false;
    }
    im_list_add(&order, "CPU");
    join_devices(model->library, &available);
    im_fields_put(&model->session_settings, "providers", im_buf_text(&order));
    im_fields_put(&model->session_settings, "available_providers", im_buf_text(&available));
    im_buf_printf(&device, "%s%s%s", model->provider, *model->variant ? ":" : "", model->variant);
    im_model_effective(&model->base, "device", im_buf_text(&device));
    return true;
}
