/* From --device to an execution provider: one that is built in, or a plugin beside the library. */
#include <stdio.h>
#include <string.h>

#include "runner/backend/files.h"
#include "runner/backend/onnxruntime/dialects.h"
#include "runner/backend/onnxruntime/model.h"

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

static const char *const compute_units[] = {"ALL", "CPUOnly", "CPUAndGPU", "CPUAndNeuralEngine"};
static const char *const plugin_prefixes[] = {"libonnxruntime_providers_", "libonnxruntime_ep_"};

static void drop_ending(char *name, const char *ending) {
    if (strlen(name) > strlen(ending) && im_same_word(name + strlen(name) - strlen(ending), ending))
        name[strlen(name) - strlen(ending)] = '\0';
}

/* "TensorrtExecutionProvider" becomes "TensorRT". */
static void shorten(const char *text, size_t length, char name[IM_ORT_NAME_BYTES]) {
    snprintf(name, IM_ORT_NAME_BYTES, "%.*s", (int)length, text);
    drop_ending(name, "ExecutionProvider");
    drop_ending(name, "_plugin");
    if (im_ort_dialect(name)->name)
        snprintf(name, IM_ORT_NAME_BYTES, "%s", im_ort_dialect(name)->name);
}

static bool find_built_in(const struct im_ort_api *ort, const char *wanted,
                          char name[IM_ORT_NAME_BYTES]) {
    for (int i = 0; i < ort->provider_count; i++) {
        shorten(ort->providers[i], strlen(ort->providers[i]), name);
        if (im_same_word(name, wanted))
            return true;
    }
    return false;
}

bool im_ort_is_built_in(const struct im_ort_api *ort, const char *provider) {
    char name[IM_ORT_NAME_BYTES];

    return find_built_in(ort, provider, name);
}

bool im_ort_on_cpu(const struct im_ort_model *model) {
    return strcmp(model->provider, "CPU") == 0;
}

/* The built-in providers keep libraries of such names too. */
static bool is_plugin(const struct im_ort_api *ort, const char *file,
                      char name[IM_ORT_NAME_BYTES]) {
    for (size_t i = 0; i < IM_COUNT(plugin_prefixes); i++) {
        if (!im_starts_with(file, plugin_prefixes[i]) ||
            !(im_ends_with(file, ".so") || im_ends_with(file, ".dylib")))
            continue;
        const char *stem = file + strlen(plugin_prefixes[i]);

        shorten(stem, strcspn(stem, "."), name);
        return strcmp(name, "shared") != 0 && !im_ort_is_built_in(ort, name);
    }
    return false;
}

/* Some plugins take the name that they are registered under. Why one fails goes to the log. */
static void load_plugin(const struct im_ort_api *ort, const char *name, const char *path) {
    IM_AUTO_BUF text = {0};

    im_buf_printf(&text, "%sExecutionProvider", name);
    void *status = ort->RegisterExecutionProviderLibrary
                       ? ort->RegisterExecutionProviderLibrary(ort->env, im_buf_text(&text), path)
                       : NULL;

    if (ort->RegisterExecutionProviderLibrary && !status)
        return;
    im_buf_truncate(&text, 0);
    im_buf_printf(&text, "The plugin %s did not load: %s", name,
                  status ? ort->GetErrorMessage(status) : "it needs ONNX Runtime 1.22 or later");
    im_ort_log_write(ort->log, IM_ORT_LOG_ERRORS, NULL, NULL, NULL, im_buf_text(&text));
    if (status)
        ort->ReleaseStatus(status);
}

/* Loads the plugin of that name, or else all the others. `found` gets a field for each. */
static void load_plugins(const struct im_library *library, const char *wanted, bool others,
                         struct im_buf *found) {
    IM_AUTO_BUF place = {0};
    char name[IM_ORT_NAME_BYTES];

    im_library_folder(library, &place);
    DIR *folder = opendir(im_buf_text(&place));

    for (const char *file; (file = im_folder_next(folder));) {
        IM_AUTO_BUF path = {0};

        if (!is_plugin(library->api, file, name) || im_same_word(name, wanted) == others)
            continue;
        im_buf_printf(&path, "%s/%s", im_buf_text(&place), file);
        load_plugin(library->api, name, im_buf_text(&path));
        im_fields_add(found, name, file);
    }
    if (folder)
        closedir(folder);
}

/* Steps through the devices that plugins offer; `*index` starts from 0. NULL at the end. */
static const void *next_plugin_device(const struct im_ort_api *ort, size_t *index,
                                      char provider[IM_ORT_NAME_BYTES]) {
    const void *const *devices;
    struct im_error unused;
    size_t count;

    if (!ort->GetEpDevices ||
        !im_ort_check(ort, ort->GetEpDevices(ort->env, &devices, &count), &unused))
        return NULL;
    while (*index < count) {
        const void *device = devices[(*index)++];

        shorten(ort->EpDevice_EpName(device), strlen(ort->EpDevice_EpName(device)), provider);
        if (!im_ort_is_built_in(ort, provider))
            return device;
    }
    return NULL;
}

static int hardware_type(const struct im_ort_api *ort, const void *device) {
    return ort->HardwareDevice_Type(ort->EpDevice_Device(device));
}

const char *im_ort_plugin_hardware(const struct im_ort_api *ort, const void *device) {
    int type = hardware_type(ort, device);

    return type == IM_ORT_NPU ? "NPU" : type == IM_ORT_GPU ? "GPU" : "CPU";
}

/* As the keys of fields. */
static void gather_providers(const struct im_ort_api *ort, struct im_buf *providers) {
    char name[IM_ORT_NAME_BYTES];

    for (int i = 0; i < ort->provider_count; i++) {
        shorten(ort->providers[i], strlen(ort->providers[i]), name);
        im_fields_put(providers, name, "");
    }
    for (size_t i = 0; next_plugin_device(ort, &i, name);)
        im_fields_put(providers, name, "");
}

void im_ort_list_devices(const struct im_library *library, struct im_buf *answer) {
    IM_AUTO_BUF plugins = {0};
    IM_AUTO_BUF providers = {0};

    load_plugins(library, NULL, true, &plugins);
    gather_providers(library->api, &providers);
    for (struct im_field provider = {0}; im_fields_next(&providers, &provider);)
        im_fields_add(answer, "device", provider.key);
}

void im_ort_name_providers(const struct im_ort_api *ort, struct im_buf *list) {
    IM_AUTO_BUF providers = {0};

    gather_providers(ort, &providers);
    for (struct im_field provider = {0}; im_fields_next(&providers, &provider);)
        im_list_add(list, provider.key);
}

static bool choose_built_in(struct im_ort_model *model, const char *wanted) {
    bool found = find_built_in(model->ort, wanted, model->provider);

    for (size_t i = 0; !found && i < IM_COUNT(kinds); i++) {
        found = im_same_word(wanted, kinds[i].kind) &&
                find_built_in(model->ort, kinds[i].provider, model->provider);
        if (found && !*model->variant && kinds[i].variant)
            snprintf(model->variant, sizeof model->variant, "%s", kinds[i].variant);
    }
    /* Core ML's provider takes these in one letter case only. */
    for (size_t i = 0; found && i < IM_COUNT(compute_units); i++) {
        if (im_same_word(model->provider, "CoreML") &&
            im_same_word(model->variant, compute_units[i]))
            snprintf(model->variant, sizeof model->variant, "%s", compute_units[i]);
    }
    return found && (!*model->variant || im_ort_dialect(model->provider)->variant_key);
}

/* `wanted` is a provider or a kind of hardware. The variant is a kind of hardware, the number of a
 * device, or one of QNN's back ends. Where that leaves a choice, an NPU goes first and a CPU last.
 */
static bool choose_plugin(struct im_ort_model *model, const char *wanted) {
    const struct im_ort_api *ort = model->ort;
    char provider[IM_ORT_NAME_BYTES];
    int64_t number = IM_UNKNOWN, seen = 0;
    const void *device;

    im_parse_int(model->variant, &number);
    for (size_t i = 0; (device = next_plugin_device(ort, &i, provider));) {
        const char *hardware = im_ort_plugin_hardware(ort, device);

        if (!im_same_word(wanted, provider) && !im_same_word(wanted, hardware))
            continue;
        bool fits = !*model->variant || number == seen++ ||
                    im_same_word(model->variant, hardware) ||
                    (im_same_word(provider, "QNN") && im_same_word(model->variant, "htp"));

        if (fits && (!model->plugin_device ||
                     hardware_type(ort, device) > hardware_type(ort, model->plugin_device))) {
            model->plugin_device = device;
            snprintf(model->provider, sizeof model->provider, "%s", provider);
        }
    }
    return model->plugin_device != NULL;
}

bool im_ort_choose_provider(struct im_ort_model *model, const char *device, struct im_error *err) {
    IM_AUTO_BUF plugins = {0};
    IM_AUTO_BUF list = {0};
    char wanted[IM_ORT_NAME_BYTES];

    device = device ? device : "CPU";
    size_t length = strcspn(device, ":.");

    shorten(device, length, wanted);
    snprintf(model->variant, sizeof model->variant, "%s", device + length + (device[length] != 0));
    if (choose_built_in(model, wanted))
        return true;
    /* A plugin counts as the runtime's memory, so the others are loaded only if need be. */
    load_plugins(model->library, wanted, false, &plugins);
    if (!plugins.size)
        load_plugins(model->library, wanted, true, &plugins);
    if (choose_plugin(model, wanted))
        return true;
    im_ort_name_providers(model->ort, &list);
    im_error_set(err, IM_ERR_RUNTIME, "this build of ONNX Runtime has no device '%s'; it has: %s",
                 device, im_buf_text(&list));
    for (struct im_field plugin = {0};
         !model->ort->log->errors.size && im_fields_next(&plugins, &plugin);)
        im_error_append(err, "  The plugin %s finds no such hardware here.", plugin.key);
    im_ort_log_quote(model->ort->log, err);
    return im_advise(err, "Choose one with --device, or add a build or a plugin with 'infermeter "
                          "runtimes install', such as onnxruntime-gpu or onnxruntime-qnn.");
}
