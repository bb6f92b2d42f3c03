/* ONNX Runtime's session options, from our options and from properties. */
#include <stdio.h>
#include <string.h>

#include "runner/backend/files.h"
#include "runner/backend/onnxruntime/model.h"
#include "runner/backend/process.h"

struct choice {
    const char *name, *constant;
    int value;
};

static const struct choice levels[] = {
    {.name = "disable", .constant = "ORT_DISABLE_ALL", .value = 0},
    {.name = "basic", .constant = "ORT_ENABLE_BASIC", .value = 1},
    {.name = "extended", .constant = "ORT_ENABLE_EXTENDED", .value = 2},
    {.name = "layout", .constant = "ORT_ENABLE_LAYOUT", .value = 3},
    {.name = "all", .constant = "ORT_ENABLE_ALL", .value = 99},
    {0},
};
static const struct choice modes[] = {
    {.name = "sequential", .constant = "ORT_SEQUENTIAL", .value = 0},
    {.name = "parallel", .constant = "ORT_PARALLEL", .value = 1},
    {0},
};

/* The options that have a call of their own, under their Python names, with their defaults. */
static const struct {
    const char *key, *value;
} defaults[] = {
    {.key = "graph_optimization_level", .value = "all"},
    {.key = "execution_mode", .value = "sequential"},
    {.key = "intra_op_num_threads", .value = "0"},
    {.key = "inter_op_num_threads", .value = "0"},
    {.key = "enable_mem_pattern", .value = "true"},
    {.key = "enable_cpu_mem_arena", .value = "true"},
    {.key = "log_severity_level", .value = "3"},
    {.key = "custom_ops_library"},
};

/* The compiler can fold a short key into code, where a search of the library does not find it.
 * Every release that we support has these. */
static const char *const old_config_keys[] = {
    "session.disable_prepacking",       "session.use_env_allocators",
    "session.load_model_format",        "session.save_model_format",
    "session.set_denormal_as_zero",     "session.disable_quant_qdq",
    "session.enable_quant_qdq_cleanup", "session.intra_op.allow_spinning",
    "session.inter_op.allow_spinning",  "session.qdqisint8allowed",
    "session.dynamic_block_base",       "session.force_spinning_stop",
};

static bool refuse(const char *key, const char *value, const char *wanted, struct im_error *err) {
    return im_fail(err, IM_ERR_RUNTIME, "the property %s takes %s, not '%s'", key, wanted, value);
}

static bool set_choice(struct im_ort_model *model, const struct im_field *property,
                       const struct choice *choices, void *(*set)(void *, int),
                       struct im_error *err) {
    IM_AUTO_BUF names = {0};
    int64_t number = -1;

    im_parse_int(property->value, &number);
    for (; choices->name; choices++) {
        if (im_same_word(property->value, choices->name) ||
            im_same_word(property->value, choices->constant) || number == choices->value) {
            im_fields_put(&model->session_settings, property->key, choices->name);
            return im_ort_check(model->ort, set(model->options, choices->value), err);
        }
        im_list_add(&names, choices->name);
    }
    return refuse(property->key, property->value, im_buf_text(&names), err);
}

static bool get_number(const struct im_field *property, int64_t most, int64_t *number,
                       struct im_error *err) {
    char wanted[48];

    snprintf(wanted, sizeof wanted, "a number from 0 to %d", (int)most);
    return (im_parse_int(property->value, number) && *number >= 0 && *number <= most) ||
           refuse(property->key, property->value, wanted, err);
}

static bool set_number(struct im_ort_model *model, const struct im_field *property, int64_t most,
                       void *(*set)(void *, int), struct im_error *err) {
    int64_t number;

    im_fields_put(&model->session_settings, property->key, property->value);
    return get_number(property, most, &number, err) &&
           im_ort_check(model->ort, set(model->options, (int)number), err);
}

static bool set_switch(struct im_ort_model *model, const struct im_field *property,
                       void *(*disable)(void *), struct im_error *err) {
    bool on;

    if (!im_parse_switch(property->value, &on))
        return refuse(property->key, property->value, "true or false", err);
    im_fields_put(&model->session_settings, property->key, on ? "true" : "false");
    return on || im_ort_check(model->ort, disable(model->options), err);
}

bool im_ort_add_config(struct im_ort_model *model, const char *key, const char *value,
                       struct im_error *err) {
    im_fields_put(&model->session_settings, key, value);
    return im_ort_check(model->ort, model->ort->AddSessionConfigEntry(model->options, key, value),
                        err);
}

static bool refuse_key(const struct im_ort_model *model, const char *key, struct im_error *err) {
    IM_AUTO_BUF names = {0};

    for (size_t i = 0; i < IM_COUNT(defaults); i++)
        im_list_add(&names, defaults[i].key);
    return im_fail(err, IM_ERR_RUNTIME,
                   "ONNX Runtime %s has no property '%s'\nIt takes %s, and configuration keys "
                   "such as session.intra_op.allow_spinning.",
                   model->library->version, key, im_buf_text(&names));
}

/* ONNX Runtime takes any key without complaint. One that it reads is a string in its library. */
static bool knows_config_key(const struct im_ort_model *model, const char *key) {
    IM_AUTO_BUF text = {0};

    for (size_t i = 0; i < IM_COUNT(old_config_keys); i++) {
        if (strcmp(key, old_config_keys[i]) == 0)
            return true;
    }
    im_buf_append(&text, "", 1);
    im_buf_append(&text, key, strlen(key) + 1);
    return im_file_holds(model->library->path, text.data, text.size);
}

static bool is_config_key(const char *key) {
    static const char *const prefixes[] = {"session.", "optimization.", "ep.", "mlas."};

    for (size_t i = 0; i < IM_COUNT(prefixes); i++) {
        if (im_starts_with(key, prefixes[i]))
            return true;
    }
    return false;
}

static bool set_config(struct im_ort_model *model, const struct im_field *property,
                       struct im_error *err) {
    const char *value = property->value;
    bool on;

    if (!knows_config_key(model, property->key))
        return refuse_key(model, property->key, err);
    /* It compares a switch with "1" or "0", so "true" would quietly mean something else. */
    if (im_parse_switch(value, &on))
        value = on ? "1" : "0";
    else if (strstr(property->key, "allow_spinning"))
        return refuse(property->key, value, "1 or 0", err);
    return im_ort_add_config(model, property->key, value, err);
}

static bool set_property(struct im_ort_model *model, const struct im_load_request *request,
                         const struct im_field *property, struct im_error *err) {
    const struct im_ort_api *ort = model->ort;
    const char *key = property->key;
    void *handle;

    if (strcmp(key, "graph_optimization_level") == 0)
        return set_choice(model, property, levels, ort->SetSessionGraphOptimizationLevel, err);
    if (strcmp(key, "execution_mode") == 0)
        return set_choice(model, property, modes, ort->SetSessionExecutionMode, err);
    if (strcmp(key, "inter_op_num_threads") == 0)
        return set_number(model, property, IM_PROCESS_MAX_CPUS, ort->SetInterOpNumThreads, err);
    if (strcmp(key, "log_severity_level") == 0)
        return set_number(model, property, IM_ORT_LOG_FATAL, ort->SetSessionLogSeverityLevel, err);
    if (strcmp(key, "enable_mem_pattern") == 0)
        return set_switch(model, property, ort->DisableMemPattern, err);
    if (strcmp(key, "enable_cpu_mem_arena") == 0)
        return set_switch(model, property, ort->DisableCpuMemArena, err);
    if (strcmp(key, "intra_op_num_threads") == 0) {
        if (!request->threads)
            return get_number(property, IM_PROCESS_MAX_CPUS, &model->threads, err);
        im_model_ignore(&model->base, key, "--threads sets it");
        return true;
    }
    if (strcmp(key, "custom_ops_library") == 0) {
        im_fields_put(&model->session_settings, key, property->value);
        return im_ort_check(
            ort, ort->RegisterCustomOpsLibrary(model->options, property->value, &handle), err);
    }
    /* The OpenVINO provider hands its load_config on unread. */
    if (strstr(property->value, "\"CACHE_DIR\"") || strstr(property->value, "\"CACHE_PATH\""))
        return im_fail(err, IM_ERR_USAGE,
                       "a cache that is named within %s would miss a change of the weights\n"
                       "Give its folder with --cache-dir.",
                       key);
    if (is_config_key(key))
        return set_config(model, property, err);
    if (im_ort_on_cpu(model))
        return refuse_key(model, key, err);
    im_fields_add(&model->provider_options, key, property->value);
    return true;
}

/* The calling thread is the pool's first, and stays free. CPUs count from 1 here. */
static bool pin_pool(struct im_ort_model *model, struct im_error *err) {
    struct im_process_cpus cpus;
    IM_AUTO_BUF list = {0};

    im_process_allowed_cpus(&cpus);
    if (cpus.count == 0 || model->ort->level < 14 || model->threads == 1) {
        im_model_ignore(&model->base, "--pin",
                        model->threads == 1 ? "with one thread there is no pool to pin; use --cpus"
                                            : "this ONNX Runtime cannot pin its threads here");
        return true;
    }
    for (int64_t i = 1; i < model->threads; i++)
        im_buf_printf(&list, "%s%d", i > 1 ? ";" : "", cpus.ids[i % cpus.count] + 1);
    im_model_effective(&model->base, "pin", "yes");
    return im_ort_add_config(model, "session.intra_op_thread_affinities", im_buf_text(&list), err);
}

static bool set_threads(struct im_ort_model *model, const struct im_load_request *request,
                        struct im_error *err) {
    /* Left to choose, ONNX Runtime pins a thread to each core of the machine, and so escapes from
     * the CPUs that the process was given. */
    if (!model->threads && (request->pin || im_process_is_confined()))
        model->threads = im_process_core_count();
    if (im_same_word(request->pin, "no"))
        im_model_effective(&model->base, "pin", "no");
    return im_ort_check(model->ort,
                        model->ort->SetIntraOpNumThreads(model->options, (int)model->threads),
                        err) &&
           (!im_same_word(request->pin, "yes") || pin_pool(model, err));
}

bool im_ort_configure(struct im_ort_model *model, const struct im_load_request *request,
                      struct im_error *err) {
    const struct im_ort_api *ort = model->ort;

    if (!im_ort_check(ort, ort->CreateSessionOptions(&model->options), err))
        return false;
    for (size_t i = 0; i < IM_COUNT(defaults); i++)
        im_fields_add(&model->session_settings, defaults[i].key, defaults[i].value);
    for (struct im_field property = {0}; im_fields_next(&request->properties, &property);) {
        if (!set_property(model, request, &property, err))
            return false;
    }
    for (struct im_field dim = {0}; im_fields_next(&request->dims, &dim);) {
        int64_t size;

        if (!get_number(&dim, INT32_MAX, &size, err) ||
            !im_ort_check(ort, ort->AddFreeDimensionOverrideByName(model->options, dim.key, size),
                          err))
            return false;
    }
    return set_threads(model, request, err);
}
