#include "measure/case.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hub/client.h"
#include "hub/locate.h"
#include "measure/case_inputs.h"
#include "measure/sound.h"
#include "options/config.h"
#include "options/secrets.h"
#include "runtimes/kinds.h"
#include "util/file.h"
#include "util/hash.h"
#include "util/log.h"
#include "util/text.h"

static bool hash_weights(struct im_case *subject, struct im_error *err) {
    g_autofree char *folder = g_path_get_dirname(subject->path);
    g_autoptr(GString) hashes = g_string_new(subject->sha256);

    for (size_t i = 0; i < subject->graph->external_file_count; i++) {
        const char *name = subject->graph->external_files[i];
        g_autofree char *path = g_build_filename(folder, name, NULL);

        if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return im_fail(err, IM_ERR_FILE,
                           "%s keeps its weights in %s, which is missing\nPut that file beside the "
                           "model. 'infermeter graph' works without it.",
                           subject->model, name);
        const char *hash = im_content_add(subject->files, NULL, (const char *[]){path, NULL}, err);

        if (!hash)
            return false;
        g_autofree char *all = g_compute_checksum_for_string(
            G_CHECKSUM_SHA256, g_string_append(hashes, hash)->str, -1);

        subject->sha256 = im_arena_strdup(subject->settings->arena, all);
    }
    return true;
}

static bool hash_inputs(struct im_case *subject, struct im_error *err) {
    /* A data set may be far larger than what is timed, and its stream has no identity to keep. */
    if (subject->settings->by_sample)
        return true;
    const struct im_strings *paths = &subject->inputs->files;
    const char *hash =
        paths->count ? im_content_add(subject->files, NULL, paths->items, err) : NULL;
    g_autoptr(GString) text = g_string_new(hash);

    if (!hash)
        return paths->count == 0;
    /* The same file means something else in another input. */
    for (size_t i = 0; i < subject->settings->input.count; i++) {
        const char *given = subject->settings->input.items[i];

        if (!g_file_test(given, G_FILE_TEST_EXISTS))
            g_string_append_printf(text, " %.*s", (int)strcspn(given, "=:"), given);
    }
    g_autofree char *all = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);

    im_pairs_set(&subject->content, subject->settings->arena, "input", all);
    return true;
}

/* A flag wins over the same setting in a config file, as in benchmark_app. */
static bool set_by_flag(const struct im_settings *settings, const char *pair) {
    const char *option = im_runtime_option_of_property(pair);

    return option && im_settings_has(settings, option);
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
    g_autoptr(GChecksum) texts = g_checksum_new(G_CHECKSUM_SHA256);
    struct im_strings from_files = {0};

    for (size_t i = 0; i < settings->config.count; i++) {
        const char *path = settings->config.items[i];
        g_autofree char *text = im_file_read_text(path, IM_CONFIG_LIMIT_BYTES, err);
        const char *device = settings->device ? settings->device : "CPU";
        size_t count_before = from_files.count;

        if (!text || !im_config_parse(text, path, device, &from_files, settings->arena, err))
            return false;
        g_checksum_update(texts, (const guchar *)text, -1);
        if (from_files.count == count_before)
            im_log(IM_LOG_NOTICE, "%s has no property for %s, so it changes nothing.", path,
                   device);
    }
    if (settings->config.count)
        im_pairs_set(&subject->content, settings->arena, "config", g_checksum_get_string(texts));
    for (size_t i = 0; i < from_files.count; i++) {
        if (!set_by_flag(settings, from_files.items[i]))
            set_property(subject, from_files.items[i]);
    }
    for (size_t i = 0; i < settings->set.count; i++)
        set_property(subject, settings->set.items[i]);
    return true;
}

/* So that benchmark_app's lines run as they are, on ONNX and TFLite files too. */
static bool infer_runtime(struct im_case *subject, struct im_error *err) {
    const char *reason;
    const struct im_runtime_kind *kind =
        im_runtime_kind_implied(subject->settings->device, subject->properties.items, &reason);

    if (!kind || subject->settings->runtime ||
        kind == im_runtime_kind_of_format(subject->graph->format))
        return true;
    im_log(IM_LOG_NOTICE, "Using %s, as no other runtime takes %s.", kind->name, reason);
    return im_settings_set(subject->settings, "runtime", kind->name, NULL, err);
}

static bool hash_file(struct im_case *subject, const char *path, struct im_error *err) {
    g_free(subject->path);
    subject->path = g_canonicalize_filename(path, NULL);
    subject->sha256 =
        im_content_add(subject->files, NULL, (const char *[]){subject->path, NULL}, err);
    return subject->sha256 != NULL;
}

static bool plan_generation(struct im_case *subject, bool runs_here, struct im_error *err) {
    if (!im_generation_plan(subject->graph, subject->settings, &subject->generation, err))
        return false;
    if (subject->generation)
        subject->profiled_phase =
            subject->generation->new_tokens > 1 ? IM_PHASE_DECODE : IM_PHASE_PREFILL;
    return !subject->generation || !runs_here ||
           im_generation_check_memory(subject->generation, subject->model,
                                      (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                                      err);
}

/* Hashing gigabytes takes long, so all that can be refused is refused before that. */
static bool read_model(struct im_case *subject, const char *path, bool runs_here,
                       struct im_error *err) {
    struct im_graph_request request = {.signature = subject->settings->signature,
                                       .accept_opaque = true};
    struct stat before, after;
    bool is_file = stat(path, &before) == 0 && S_ISREG(before.st_mode);

    subject->graph = im_graph_open_with(path, &request, err);
    if (!subject->graph || !plan_generation(subject, runs_here, err) ||
        !hash_file(subject, is_file ? path : subject->graph->file, err))
        return false;
    if (is_file && (stat(path, &after) != 0 || !im_hash_still_holds(&before, &after)))
        return im_fail(err, IM_ERR_FILE, "%s changed while it was being read\nMeasure again.",
                       subject->model);
    return hash_weights(subject, err);
}

/* A decoder's back end makes its inputs, so the case gets a plan of none. */
static bool plan_no_inputs(struct im_case *subject, struct im_error *err) {
    struct im_arena *arena = subject->settings->arena;
    const struct im_graph none = {
        .arena = arena, .source = subject->model, .format = subject->graph->format, .opaque = true};
    const char *tokens = subject->settings->tokens;
    struct im_error ignored; /* its shapes are open, and only its parameters are wanted */

    if (!subject->graph->opaque)
        im_graph_infer(subject->graph, &ignored);
    subject->inputs = im_inputs_plan(im_arena_copy(arena, &none, sizeof none), subject->settings,
                                     IM_DIMS_FILL, err);
    if (!subject->inputs || !im_inputs_adopt_ports(subject->inputs, NULL, 0, err))
        return false;
    const char *hash =
        tokens ? im_content_add(subject->files, NULL, (const char *[]){tokens, NULL}, err) : NULL;

    if (hash)
        im_pairs_set(&subject->content, arena, "tokens", hash);
    return hash || !tokens;
}

static struct im_case *new_case(const char *model, const struct im_settings *settings,
                                bool runs_here, struct im_error *err) {
    g_autoptr(im_case) subject = g_new0(struct im_case, 1);
    g_autofree char *path = im_model_locate(model, &subject->model, err);

    if (!path)
        return NULL;
    subject->name = im_model_name(subject->model);
    subject->settings = im_settings_copy(settings);
    subject->files = im_content_new(subject->settings->arena);
    if (!read_model(subject, path, runs_here, err) || !gather_properties(subject, err))
        return NULL;
    subject->sample_rate_hz = im_sound_rate(subject);
    if (subject->generation)
        return plan_no_inputs(subject, err) ? g_steal_pointer(&subject) : NULL;
    subject->inputs = im_inputs_plan(subject->graph, subject->settings, IM_DIMS_FILL, err);
    return subject->inputs && hash_inputs(subject, err) ? g_steal_pointer(&subject) : NULL;
}

struct im_case *im_case_new(const char *model, const struct im_settings *settings,
                            struct im_error *err) {
    return new_case(model, settings, !settings->on || strcmp(settings->on, "local") == 0, err);
}

struct im_case *im_case_new_unplaced(const char *model, const struct im_settings *settings,
                                     struct im_error *err) {
    return new_case(model, settings, false, err);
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

bool im_case_sets(const struct im_case *subject, const char *option) {
    for (size_t i = 0; i < subject->properties.count; i++) {
        if (g_strcmp0(im_runtime_option_of_property(subject->properties.items[i]), option) == 0)
            return true;
    }
    return im_settings_has(subject->settings, option);
}

struct im_inputs *im_case_fed(const struct im_case *subject) {
    return subject->shared && subject->shared->index ? subject->shared->owner->inputs
                                                     : subject->inputs;
}

size_t im_case_set_count(const struct im_case *subject) {
    return im_case_fed(subject)->set_count;
}

const struct im_input_set *im_case_set(const struct im_case *subject, size_t set) {
    return &subject->inputs->sets[set % subject->inputs->set_count];
}

char *im_case_scrub(const struct im_case *subject, const char *text) {
    const struct im_strings *env = &subject->settings->env, *properties = &subject->properties;
    g_autoptr(GString) plain = g_string_new(text);

    for (size_t i = 0; i < subject->secrets.count; i++)
        g_string_replace(plain, subject->secrets.items[i], IM_HIDDEN_MARK, 0);
    im_hub_hide_token(plain);
    g_autofree char *partly = im_secrets_scrub(plain->str, env->items, env->count, im_secrets_hide);

    return im_secrets_scrub(partly, properties->items, properties->count, im_secrets_hide_property);
}

const char *im_case_api(const struct im_case *subject, const char *runtime) {
    const struct im_settings *settings = subject->settings;

    if (subject->generation)
        return "sync";
    if (settings->api)
        return settings->api;
    if (settings->requests > 0)
        return settings->requests > 1 ? "async" : "sync";
    bool has_streams =
        settings->streams && im_runtime_kind_honours(im_runtime_kind_named(runtime), "streams");
    bool parallel = (has_streams && strcmp(settings->streams, "1") != 0) ||
                    (settings->hint && strstr(settings->hint, "throughput"));

    return parallel ? "async" : "sync";
}

static struct im_result *new_result(const char *model, const struct im_settings *settings) {
    struct im_result *result = im_result_new();
    g_autofree char *name = im_model_name(model);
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

struct im_result *im_case_start_result(const struct im_case *subject) {
    struct im_result *result = new_result(subject->model, subject->settings);
    const struct im_graph *graph = subject->graph;

    result->model.name = im_arena_strdup(result->arena, subject->name);
    result->model.sha256 = im_arena_strdup(result->arena, subject->sha256);
    result->model.format = im_arena_strdup(result->arena, graph->format);
    result->figures.parameters = graph->parameters_complete ? (double)graph->parameters : NAN;
    result->model.signature = im_arena_strdup(result->arena, graph->signature);
    for (size_t i = 0; i < graph->signature_count; i++)
        im_strings_add(&result->model.signatures, result->arena, graph->signatures[i]);
    im_case_record_inputs(subject, result);
    for (size_t i = 0; i < subject->content.count; i++)
        im_pairs_set(&result->content, result->arena, subject->content.items[i].name,
                     subject->content.items[i].value);
    return result;
}

struct im_result *im_case_failed_result(const char *model, const struct im_settings *settings,
                                        const struct im_error *err) {
    struct im_result *result = new_result(model, settings);

    im_result_fail(result, err);
    return result;
}
