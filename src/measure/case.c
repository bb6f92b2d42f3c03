#include "measure/case.h"

#include <string.h>

#include "options/config.h"
#include "runtimes/kinds.h"
#include "util/file.h"
#include "util/log.h"
#include "util/text.h"
#include "zoo/zoo.h"

static char *model_name(const char *model) {
    if (g_str_has_prefix(model, "builtin:"))
        return g_strdup(model + strlen("builtin:"));
    char *name = g_path_get_basename(model);
    char *dot = strrchr(name, '.');

    if (dot && dot != name)
        *dot = '\0';
    return name;
}

static bool hash_files(struct im_case *subject, struct im_error *err) {
    g_autoptr(GChecksum) all = g_checksum_new(G_CHECKSUM_SHA256);
    g_autofree char *folder = g_path_get_dirname(subject->path);
    char hex[IM_SHA256_TEXT_BYTES];

    /* A package is a folder, which no runtime takes; choosing the runtime says so. */
    if (g_file_test(subject->path, G_FILE_TEST_IS_DIR))
        return true;
    if (!im_hash_file(subject->path, subject->sha256, err))
        return false;
    g_checksum_update(all, (const guchar *)subject->sha256, -1);
    for (size_t i = 0; i < subject->graph->external_file_count; i++) {
        const char *name = subject->graph->external_files[i];
        g_autofree char *path = g_build_filename(folder, name, NULL);

        if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return im_fail(err, IM_ERR_FILE,
                           "%s keeps its weights in %s, which is missing\nPut that file beside the "
                           "model. 'infermeter graph' works without it.",
                           subject->model, name);
        if (!im_hash_file(path, hex, err))
            return false;
        g_checksum_update(all, (const guchar *)hex, -1);
    }
    g_strlcpy(subject->content_sha256, g_checksum_get_string(all), IM_SHA256_TEXT_BYTES);
    return true;
}

/* A flag wins over the same setting in a config file, as in benchmark_app. */
static bool set_by_flag(const struct im_settings *settings, const char *pair) {
    static const char *const twins[][2] = {
        {"INFERENCE_NUM_THREADS=", "threads"}, {"NUM_STREAMS=", "streams"},
        {"PERFORMANCE_HINT=", "hint"},         {"INFERENCE_PRECISION_HINT=", "precision"},
        {"ENABLE_CPU_PINNING=", "pin"},        {"CACHE_DIR=", "cache-dir"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(twins); i++) {
        if (g_str_has_prefix(pair, twins[i][0]))
            return im_settings_has(settings, twins[i][1]);
    }
    return false;
}

static void set_property(struct im_case *subject, const char *pair) {
    struct im_strings *properties = &subject->properties;

    for (size_t i = 0; i < properties->count; i++) {
        if (strncmp(properties->items[i], pair, strcspn(pair, "=") + 1) == 0) {
            properties->items[i] = pair;
            return;
        }
    }
    im_strings_add(properties, subject->settings->arena, pair);
}

static bool gather_properties(struct im_case *subject, struct im_error *err) {
    const struct im_settings *settings = subject->settings;
    struct im_strings from_files = {0};

    for (size_t i = 0; i < settings->config.count; i++) {
        const char *path = settings->config.items[i];
        g_autofree char *text = im_file_read_text(path, IM_CONFIG_LIMIT_BYTES, err);
        const char *device = settings->device ? settings->device : "CPU";
        size_t count_before = from_files.count;

        if (!text || !im_config_parse(text, path, device, &from_files, settings->arena, err))
            return false;
        if (from_files.count == count_before)
            im_log(IM_LOG_NOTICE, "%s has no property for %s, so it changes nothing.", path,
                   device);
    }
    for (size_t i = 0; i < from_files.count; i++) {
        if (!set_by_flag(settings, from_files.items[i]))
            set_property(subject, from_files.items[i]);
    }
    for (size_t i = 0; i < settings->set.count; i++)
        set_property(subject, settings->set.items[i]);
    return true;
}

/* A device or a property, which OpenVINO writes in capitals, that the others would refuse. */
static const char *only_openvino_has(const struct im_case *subject) {
    const char *device = subject->settings->device;

    if (device &&
        g_regex_match_simple("^(AUTO|BATCH|HETERO|MULTI)(:|$)", device, G_REGEX_CASELESS, 0))
        return device;
    for (size_t i = 0; i < subject->properties.count; i++) {
        if (g_regex_match_simple("^[A-Z]+(_[A-Z]+)+=", subject->properties.items[i], 0, 0))
            return subject->properties.items[i];
    }
    return NULL;
}

/* So that benchmark_app's lines run as they are, on ONNX and TFLite files too. */
static bool infer_runtime(struct im_case *subject, struct im_error *err) {
    const char *reason = only_openvino_has(subject);

    if (!reason || subject->settings->runtime || strcmp(subject->graph->format, "ir") == 0)
        return true;
    im_log(IM_LOG_NOTICE, "Using openvino, as no other runtime takes %s.", reason);
    return im_settings_set(subject->settings, "runtime", "openvino", NULL, err);
}

struct im_case *im_case_new(const char *model, const struct im_settings *settings,
                            struct im_error *err) {
    g_autoptr(im_case) subject = g_new0(struct im_case, 1);
    g_autofree char *path = im_zoo_resolve(model, err);

    if (!path)
        return NULL;
    subject->model = g_strdup(model);
    subject->name = model_name(model);
    subject->path = g_canonicalize_filename(path, NULL);
    subject->settings = im_settings_copy(settings);
    subject->graph = im_graph_open(path, err);
    if (!subject->graph || !gather_properties(subject, err) || !hash_files(subject, err))
        return NULL;
    subject->inputs = im_inputs_plan(subject->graph, subject->settings, IM_DIMS_FILL, err);
    return subject->inputs ? g_steal_pointer(&subject) : NULL;
}

struct im_case *im_case_new_alone(const char *model, const struct im_settings *settings,
                                  struct im_error *err) {
    g_autoptr(im_case) subject = im_case_new(model, settings, err);

    return subject && infer_runtime(subject, err) ? g_steal_pointer(&subject) : NULL;
}

void im_case_free(struct im_case *subject) {
    if (!subject)
        return;
    im_inputs_free(subject->inputs);
    im_graph_free(subject->graph);
    im_settings_free(subject->settings);
    g_free(subject->model);
    g_free(subject->name);
    g_free(subject->path);
    g_free(subject);
}

const char *im_case_api(const struct im_case *subject, const char *runtime) {
    const struct im_settings *settings = subject->settings;

    if (settings->api)
        return settings->api;
    if (settings->requests > 0)
        return settings->requests > 1 ? "async" : "sync";
    bool has_streams = settings->streams && im_runtime_kind_named(runtime)->has_streams;
    bool parallel = (has_streams && strcmp(settings->streams, "1") != 0) ||
                    (settings->hint && strstr(settings->hint, "throughput"));

    return parallel ? "async" : "sync";
}

static struct im_result *new_result(const char *model, const struct im_settings *settings) {
    struct im_result *result = im_result_new();
    g_autofree char *name = model_name(model);
    g_autofree char *word = im_text_shell_word(model);
    g_autoptr(GString) command = g_string_new("infermeter bench ");

    g_string_append_printf(command, "%s%s", model[0] == '-' ? "-m " : "", word);
    im_settings_print(settings, command);
    result->command = im_arena_strdup(result->arena, command->str);
    result->started_unix_s = (double)g_get_real_time() / G_USEC_PER_SEC;
    result->model.name = im_arena_strdup(result->arena, name);
    result->model.path = im_arena_strdup(result->arena, model);
    result->requested = im_settings_json(settings);
    return result;
}

/* OpenVINO keeps a state from one inference to the next, and its C interface cannot reset it. */
static void warn_of_growing_state(const struct im_graph *graph, struct im_result *result) {
    for (size_t i = 0; i < graph->layer_count; i++) {
        const struct im_layer *layer = graph->layers[i];
        const struct im_tensor *state = layer->output_count ? layer->outputs[0] : NULL;

        if (strcmp(layer->op, "ReadValue") != 0 || !state ||
            (state->stated_shape && im_shape_elements(state->stated_shape) >= 0))
            continue;
        im_result_warn(
            result, "growing_state",
            "The model keeps a state of open size, such as a key-value cache, that is "
            "never reset. If it grows, the latency depends on the length of the run: "
            "fix that with --warmup and --iterations, or export the model without state.");
        return;
    }
}

struct im_result *im_case_start_result(const struct im_case *subject) {
    struct im_result *result = new_result(subject->model, subject->settings);
    const struct im_graph *graph = subject->graph;

    result->model.name = im_arena_strdup(result->arena, subject->name);
    result->model.sha256 =
        *subject->sha256 ? im_arena_strdup(result->arena, subject->sha256) : NULL;
    result->model.format = im_arena_strdup(result->arena, graph->format);
    result->model.parameters = graph->parameters_complete ? graph->parameters : IM_UNKNOWN;
    result->model.macs = graph->macs_complete ? graph->macs : IM_UNKNOWN;
    result->batch = subject->inputs->batch;
    warn_of_growing_state(graph, result);
    if (subject->inputs->notes.count) {
        json_t *notes = json_array();

        for (size_t i = 0; i < subject->inputs->notes.count; i++)
            json_array_append_new(notes, im_json_text(subject->inputs->notes.items[i]));
        im_result_set_extra(result, "notes", notes);
    }
    return result;
}

struct im_result *im_case_failed_result(const char *model, const struct im_settings *settings,
                                        const struct im_error *err) {
    struct im_result *result = new_result(model, settings);

    im_result_fail(result, err);
    return result;
}
