/* A result as JSON and back. The same tables serve both directions. */
#include <math.h>
#include <string.h>

#include "result/result.h"
#include "util/hub_name.h"

/* clang-format off */
#define IM_MAPPED struct im_warning
const struct im_mapping im_warning_mapping = {IM_MAPPING(
    {IM_FIELD(TEXT, code)},
    {IM_FIELD(TEXT, message)})};
#undef IM_MAPPED

#define IM_MAPPED struct im_tensor_info
static const struct im_mapping tensor_mapping = {IM_MAPPING(
    {IM_FIELD(TEXT, name)},
    {IM_FIELD(TEXT, type)},
    {IM_FIELD(SHAPE, shape)},
    {IM_FIELD(TEXT, source), .optional = true})};
#undef IM_MAPPED

#define IM_MAPPED struct im_shape_figures
static const struct im_mapping shape_mapping = {IM_MAPPING(
    {IM_FIELD(LIST, inputs), .inner = &tensor_mapping},
    {IM_FIELD(LIST, outputs), .inner = &tensor_mapping},
    {IM_FIELD(COUNT, sets)},
    {IM_FIELD(COUNT, batch)})};
#undef IM_MAPPED

#define IM_MAPPED struct im_result
// NOLINTNEXTLINE(bugprone-macro-parentheses): a member's name
#define IN(holder, kind, field) IM_MEMBER(#field, kind, holder.field), .section = #holder
#define SETTINGS(kind, field) IM_FIELD(kind, field), .section = "settings"
#define RUN(kind, field) IM_MEMBER(#field, kind, run.field), .optional = true
/* Those that come before the figures. */
static const struct im_mapping head = {IM_MAPPING(
    {IM_FIELD(TEXT, error)},
    {IM_FIELD(FLAG, disturbed)},
    {IM_FIELD(FLAG, contended)},
    {IM_FIELD(FLAG, cut_short), .optional = true},
    {IM_FIELD(LIST, warnings), .inner = &im_warning_mapping},
    {IM_FIELD(LIST, notes), .inner = &im_texts_mapping, .optional = true},
    {IN(model, TEXT, name)},
    {IN(model, TEXT, path)},
    {IN(model, TEXT, sha256)},
    {IN(model, TEXT, format)},
    {IN(model, TEXT, signature), .optional = true},
    {IN(model, LIST, signatures), .inner = &im_texts_mapping, .optional = true},
    {IN(runtime, TEXT, name)},
    {IN(runtime, TEXT, version)},
    {IN(runtime, TEXT, library)},
    {IN(runtime, TEXT, sha256), .optional = true},
    {IM_FIELD(JSON, target)},
    {SETTINGS(JSON, requested)},
    {SETTINGS(JSON, effective)},
    {SETTINGS(PAIRS, content), .optional = true},
    {IM_FIELD(LIST, inputs), .inner = &tensor_mapping},
    {IM_FIELD(LIST, outputs), .inner = &tensor_mapping},
    {IN(generation, COUNT, prompt_tokens), .optional = true},
    {IN(generation, COUNT, new_tokens), .optional = true},
    {IN(generation, COUNT, depth), .optional = true},
    {IN(generation, COUNT, vocabulary), .optional = true},
    {IN(generation, LIST, tokens), .inner = &im_counts_mapping, .optional = true},
    {IM_FIELD(TEXT, preprocessing), .optional = true},
    {IM_FIELD(COUNT, sample_rate_hz), .optional = true},
    {IM_FIELD(COUNT, batch)})};

static const struct im_mapping tail = {IM_MAPPING(
    {IM_FIELD(COUNT, trim), .section = "trimmed", .optional = true},
    {IM_FIELD(LIST, rough_percentiles), .inner = &im_texts_mapping},
    {IM_FIELD(COUNT, repeats), .optional = true},
    {IM_FIELD(COUNT, failed_repeats), .optional = true},
    {IM_FIELD(TEXT, output_fingerprint), .optional = true},
    {IM_FIELD(TEXT, id)},
    {IM_FIELD(TEXT, case_id)},
    {IM_FIELD(TEXT, origin)},
    {IM_FIELD(TEXT, command)},
    {IM_FIELD(NUMBER, started_unix_s)},
    {IM_FIELD(NUMBER, duration_s)},
    {IM_FIELD(TEXT, log)},
    {IN(source, TEXT, tool), .optional = true},
    {IN(source, TEXT, file), .optional = true},
    {IN(source, COUNT, line), .optional = true},
    {IN(source, TEXT, model), .optional = true},
    {IM_MEMBER("run_id", TEXT, run.id), .optional = true},
    {RUN(TEXT, attempt)},
    {RUN(NUMBER, attempt_started_unix_s)},
    {RUN(TEXT, shard)},
    {RUN(JSON, project)},
    {RUN(JSON, tags)},
    {RUN(COUNT, repeat)},
    {RUN(TEXT, device_serial)},
    {RUN(JSON, device_info)},
    {RUN(JSON, axes)},
    {RUN(JSON, model_tags)},
    {RUN(TEXT, model_precision)})};
/* clang-format on */

static const char *const other_keys[] = {"format_version", "status", "by_process", "by_shape",
                                         "properties",     "rounds", NULL};

static const char *name_of(const struct im_metric *metric) {
    return metric->name ? metric->name : metric->key;
}

/* The object that holds a figure. A dot parts a section from one within it. */
static json_t *holder_of(json_t *document, const char *section,
                         json_t *(*enter)(json_t *object, const char *key)) {
    const char *dot = section ? strchr(section, '.') : NULL;
    g_autofree char *outer = dot ? g_strndup(section, (size_t)(dot - section)) : NULL;

    return dot       ? enter(enter(document, outer), dot + 1)
           : section ? enter(document, section)
                     : document;
}

static json_t *find_section(json_t *object, const char *key) {
    return json_object_get(object, key);
}

static void write_figures(const struct im_figures *figures, json_t *document) {
    for (const struct im_metric *metric = im_metrics; metric->key; metric++) {
        double value = im_figure_get(figures, metric);

        if (!metric->optional || !isnan(value))
            im_json_set(holder_of(document, metric->section, im_json_section), name_of(metric),
                        im_metric_json(metric, value));
    }
}

static void read_figures(const json_t *document, struct im_figures *figures) {
    for (const struct im_metric *metric = im_metrics; metric->key; metric++) {
        const json_t *holder = holder_of((json_t *)document, metric->section, find_section);

        im_figure_set(figures, metric, im_json_get_number(holder, name_of(metric)));
    }
}

static json_t *processes_json(const struct im_processes *processes) {
    json_t *list = json_array();

    for (size_t i = 0; i < processes->count; i++) {
        json_t *object = json_object();

        if (processes->items[i].repeat)
            im_json_set_count(object, "repeat", processes->items[i].repeat);
        for (const struct im_metric *metric = im_metrics; metric->key; metric++) {
            double value = im_figure_get(&processes->items[i].figures, metric);

            if (metric->per_process && !isnan(value))
                im_json_set(object, metric->key, im_metric_json(metric, value));
        }
        json_array_append_new(list, object);
    }
    return list;
}

static void read_processes(const json_t *list, struct im_result *result) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *object = json_array_get(list, i);
        struct im_process_figures *process = IM_LIST_ADD(&result->processes, result->arena);

        process->repeat = CLAMP(im_json_get_count(object, "repeat"), 0, INT32_MAX);
        for (const struct im_metric *metric = im_metrics; metric->key; metric++)
            im_figure_set(&process->figures, metric,
                          metric->per_process ? im_json_get_number(object, metric->key) : NAN);
    }
}

static json_t *shapes_json(const struct im_result *result) {
    json_t *list = json_array();

    for (size_t i = 0; i < result->shapes.count; i++) {
        json_t *object = im_mapping_write(&shape_mapping, &result->shapes.items[i], json_object());

        for (const struct im_metric *metric = im_metrics; metric->key; metric++) {
            double value = im_figure_get(&result->shapes.items[i].figures, metric);

            if (!isnan(value))
                im_json_set(object, metric->key, im_metric_json(metric, value));
        }
        json_array_append_new(list, object);
    }
    return list;
}

static void read_shapes(const json_t *list, struct im_result *result) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *object = json_array_get(list, i);
        struct im_shape_figures *shape = IM_LIST_ADD(&result->shapes, result->arena);

        im_mapping_read(&shape_mapping, object, shape, result->arena);
        shape->sets = CLAMP(shape->sets, 1, UINT16_MAX);
        shape->batch = CLAMP(shape->batch, 1, INT32_MAX);
        for (const struct im_metric *metric = im_metrics; metric->key; metric++)
            im_figure_set(&shape->figures, metric, im_json_get_number(object, metric->key));
    }
}

static double ms_of(int64_t ns) {
    return ns >= 0 ? (double)ns / 1e6 : NAN;
}

static json_t *tokens_json(const struct im_round *round) {
    json_t *requests = json_array();

    for (size_t i = 0; i < round->count; i++) {
        json_t *times = json_array();

        for (size_t j = 0; j < round->tokens_each; j++)
            json_array_append_new(times,
                                  json_real(ms_of(round->token_ns[i * round->tokens_each + j])));
        json_array_append_new(requests, times);
    }
    return requests;
}

static json_t *round_json(const struct im_round *round, int64_t epoch_ns, enum im_samples samples) {
    json_t *object = json_object();

    im_json_set_count(object, "count", (int64_t)round->count);
    im_json_set_number(object, "start_ms",
                       round->samples && round->count ? ms_of(round->samples[0].start_ns - epoch_ns)
                                                      : NAN);
    im_json_set_number(object, "wall_ms", ms_of(round->wall_ns));
    im_json_set_number(object, "cpu_ms", ms_of(round->cpu_ns));
    im_json_set_count(object, "missed", round->missed);
    im_json_set_count(object, "process", round->process);
    if (round->waiting.known)
        im_json_set_number(object, "wait_ms", ms_of(round->waiting.wait_ns));
    if (round->load_ns > 0)
        im_json_set_number(object, "load_ms", ms_of(round->load_ns));
    im_json_set(object, "before", json_incref(round->before));
    im_json_set(object, "after", json_incref(round->after));
    if (samples == IM_WITH_SAMPLES && round->samples) {
        json_t *durations = json_array();

        for (size_t i = 0; i < round->count; i++)
            json_array_append_new(durations, json_real(ms_of(round->samples[i].duration_ns)));
        im_json_set(object, "samples_ms", durations);
    }
    if (samples == IM_WITH_SAMPLES && round->token_ns)
        im_json_set(object, "tokens_ms", tokens_json(round));
    return object;
}

static json_t *rounds_json(const struct im_result *result, enum im_samples samples) {
    json_t *rounds = json_array();
    int64_t epoch_ns = 0;

    for (size_t i = 0; i < result->rounds->len; i++) {
        const struct im_round *round = &g_array_index(result->rounds, struct im_round, i);

        if (i == 0 && round->samples && round->count)
            epoch_ns = round->samples[0].start_ns;
        json_array_append_new(rounds, round_json(round, epoch_ns, samples));
    }
    return rounds;
}

json_t *im_result_to_json(const struct im_result *result, enum im_samples samples) {
    g_autofree char *commit = im_hub_commit_of(result->model.path);
    json_t *document = im_json_document();

    im_json_set_text(document, "status", result->error ? "failed" : "ok");
    im_mapping_write(&head, result, document);
    if (commit)
        im_json_set_text(im_json_section(document, "model"), "revision", commit);
    write_figures(&result->figures, document);
    if (result->processes.count && !result->processes.inferred)
        im_json_set(document, "by_process", processes_json(&result->processes));
    if (result->shapes.count)
        im_json_set(document, "by_shape", shapes_json(result));
    im_mapping_write(&tail, result, document);
    if (result->run.attempt)
        im_json_set_text(document, "model_precision", result->run.model_precision);
    im_json_set(document, "properties",
                result->properties ? json_incref(result->properties) : json_array());
    if (result->profile)
        im_mapping_write(&im_profile_mapping, result->profile, document);
    if (result->extra)
        json_object_update_missing(document, result->extra);
    im_json_set(document, "rounds", rounds_json(result, samples));
    return document;
}

/* About 100 days: sums of such times stay far from overflow. */
static const double longest_ms = 1e10;

static int64_t ns_of(double ms) {
    return ms >= 0 && ms <= longest_ms ? llround(ms * 1e6) : IM_UNKNOWN;
}

static json_t *reading(const json_t *round, const char *key) {
    json_t *value = json_object_get(round, key);

    return json_is_object(value) ? json_incref(value) : NULL;
}

/* JSON keeps only each round's start, so its samples are spread evenly over its wall time. */
static bool read_samples(const json_t *object, struct im_round *round, struct im_error *err) {
    const json_t *durations = json_object_get(object, "samples_ms");
    int64_t start_ns = MAX(ns_of(im_json_get_number(object, "start_ms")), 0);

    if (json_array_size(durations) == 0)
        return true;
    round->count = json_array_size(durations);
    round->samples = g_new(struct im_sample, round->count);
    for (size_t i = 0; i < round->count; i++) {
        const json_t *value = json_array_get(durations, i);
        int64_t duration_ns = json_is_number(value) ? ns_of(json_number_value(value)) : IM_UNKNOWN;

        if (duration_ns < 0)
            return im_fail(err, IM_ERR_FILE, "samples_ms[%zu] is not a time", i);
        round->samples[i] = (struct im_sample){
            start_ns + MAX(round->wall_ns, 0) / (int64_t)round->count * (int64_t)i, duration_ns};
    }
    return true;
}

static bool read_tokens(const json_t *requests, struct im_round *round, struct im_error *err) {
    size_t each = json_array_size(json_array_get(requests, 0));

    if (each == 0 || !round->samples)
        return true;
    for (size_t i = 0; i < round->count; i++) {
        if (json_array_size(json_array_get(requests, i)) != each)
            return im_fail(err, IM_ERR_FILE, "tokens_ms[%zu] is not a list of %zu times", i, each);
    }
    round->tokens_each = each;
    round->token_ns = g_new(int64_t, round->count * each);
    for (size_t i = 0; i < round->count * each; i++) {
        round->token_ns[i] =
            ns_of(im_json_as_number(json_array_get(json_array_get(requests, i / each), i % each)));
        if (round->token_ns[i] < 0)
            return im_fail(err, IM_ERR_FILE, "tokens_ms[%zu][%zu] is not a time", i / each,
                           i % each);
    }
    return true;
}

static bool read_rounds(const json_t *rounds, struct im_result *result, struct im_error *err) {
    for (size_t i = 0; i < json_array_size(rounds); i++) {
        const json_t *object = json_array_get(rounds, i);
        struct im_round round = {
            .count = (size_t)MAX(im_json_get_count(object, "count"), 0),
            .wall_ns = ns_of(im_json_get_number(object, "wall_ms")),
            .cpu_ns = ns_of(im_json_get_number(object, "cpu_ms")),
            .missed = im_json_get_count(object, "missed"),
            .process = MAX(im_json_get_count(object, "process"), 0),
            .load_ns = ns_of(im_json_get_number(object, "load_ms")),
            .waiting = {.known = im_json_get_number(object, "wait_ms") >= 0,
                        .wait_ns = ns_of(im_json_get_number(object, "wait_ms"))},
            .before = reading(object, "before"),
            .after = reading(object, "after"),
        };
        bool valid = read_samples(object, &round, err) &&
                     read_tokens(json_object_get(object, "tokens_ms"), &round, err);

        im_result_add_round(result, &round);
        if (!valid)
            return im_context(err, "rounds[%zu]", i);
    }
    return true;
}

static bool is_own_key(const struct im_result *result, const char *name) {
    for (const struct im_metric *metric = im_metrics; metric->key; metric++) {
        const char *own = metric->section ? metric->section : metric->key;

        if (*own == *name && strcmp(own, name) == 0)
            return true;
    }
    return im_mapping_has_key(&head, name) || im_mapping_has_key(&tail, name) ||
           g_strv_contains(other_keys, name) ||
           (result->profile && im_mapping_has_key(&im_profile_mapping, name));
}

struct im_result *im_result_from_json(const json_t *document, struct im_error *err) {
    int64_t version = im_json_get_count(document, "format_version");
    const char *status = im_json_get_text(document, "status");

    if (version > IM_JSON_FORMAT_VERSION) {
        im_fail(err, IM_ERR_FILE,
                "format_version %jd is from a newer release; upgrade infermeter to read it",
                (intmax_t)version);
        return NULL;
    }
    if (version < 1 || !status) {
        im_fail(err, IM_ERR_FILE, "not a result: it lacks format_version or status");
        return NULL;
    }
    g_autoptr(im_result) result = im_result_new();
    const char *new_id = result->id, *name;
    json_t *value = json_object_get(document, "properties");

    im_mapping_read(&head, document, result, result->arena);
    im_mapping_read(&tail, document, result, result->arena);
    read_figures(document, &result->figures);
    read_processes(json_object_get(document, "by_process"), result);
    read_shapes(json_object_get(document, "by_shape"), result);
    result->id = result->id ? result->id : new_id;
    result->origin = result->origin ? result->origin : "measured";
    result->properties = json_is_array(value) ? json_incref(value) : NULL;
    if (json_object_get(document, "stages") || json_object_get(document, "layers")) {
        result->profile = im_profile_new(result->arena);
        im_mapping_read(&im_profile_mapping, document, result->profile, result->arena);
    }
    if (strcmp(status, "ok") != 0 && !result->error)
        result->error = "failed";
    if (result->error)
        result->error_kind = IM_ERR_RUNTIME;
    json_object_foreach ((json_t *)document, name, value) {
        if (!is_own_key(result, name))
            im_result_set_extra(result, name, json_incref(value));
    }
    if (!read_rounds(json_object_get(document, "rounds"), result, err))
        return NULL;
    return g_steal_pointer(&result);
}
