/* A result as JSON and back. One table of keys serves both directions. */
#include <math.h>
#include <string.h>

#include "result/result.h"

enum kind { TEXT, NUMBER, COUNT, OBJECT, ARRAY };

struct key {
    const char *section; /* NULL: the top level */
    const char *name;
    enum kind kind;
    size_t offset;
};

#define AT(member) offsetof(struct im_result, member)

static const struct key keys[] = {
    {NULL, "error", TEXT, AT(error)},
    {NULL, "warnings", ARRAY, AT(warnings)},
    {"model", "name", TEXT, AT(model.name)},
    {"model", "path", TEXT, AT(model.path)},
    {"model", "sha256", TEXT, AT(model.sha256)},
    {"model", "format", TEXT, AT(model.format)},
    {"model", "parameters", COUNT, AT(model.parameters)},
    {"model", "macs", COUNT, AT(model.macs)},
    {"runtime", "name", TEXT, AT(runtime.name)},
    {"runtime", "version", TEXT, AT(runtime.version)},
    {"runtime", "library", TEXT, AT(runtime.library)},
    {NULL, "target", OBJECT, AT(target)},
    {"settings", "requested", OBJECT, AT(requested)},
    {"settings", "effective", OBJECT, AT(effective)},
    {NULL, "inputs", ARRAY, AT(inputs)},
    {NULL, "load_ms", NUMBER, AT(load_ms)},
    {NULL, "cached_load_ms", NUMBER, AT(cached_load_ms)},
    {NULL, "first_inference_ms", NUMBER, AT(first_inference_ms)},
    {NULL, "iterations", COUNT, AT(iterations)},
    {NULL, "batch", COUNT, AT(batch)},
    {NULL, "throughput_fps", NUMBER, AT(throughput_fps)},
    {NULL, "baseline_rss_bytes", COUNT, AT(baseline_rss_bytes)},
    {NULL, "loaded_rss_bytes", COUNT, AT(loaded_rss_bytes)},
    {NULL, "peak_rss_bytes", COUNT, AT(peak_rss_bytes)},
    {NULL, "cpu_utilization", NUMBER, AT(cpu_utilization)},
    {NULL, "energy_per_inference_mj", NUMBER, AT(energy_mj)},
    {"latency_ms", "min", NUMBER, AT(latency.min_ms)},
    {"latency_ms", "median", NUMBER, AT(latency.median_ms)},
    {"latency_ms", "mean", NUMBER, AT(latency.mean_ms)},
    {"latency_ms", "p90", NUMBER, AT(latency.p90_ms)},
    {"latency_ms", "p99", NUMBER, AT(latency.p99_ms)},
    {"latency_ms", "max", NUMBER, AT(latency.max_ms)},
    {"latency_ms", "stddev", NUMBER, AT(latency.stddev_ms)},
    {"trimmed", "low_ms", NUMBER, AT(trimmed.low_ms)},
    {"trimmed", "high_ms", NUMBER, AT(trimmed.high_ms)},
    {"trimmed", "average_all_ms", NUMBER, AT(trimmed.average_all_ms)},
    {"trimmed", "average_last_ms", NUMBER, AT(trimmed.average_last_ms)},
    {"trimmed", "trim", COUNT, AT(trim)},
    {NULL, "id", TEXT, AT(id)},
    {NULL, "case_id", TEXT, AT(case_id)},
    {NULL, "origin", TEXT, AT(origin)},
    {NULL, "command", TEXT, AT(command)},
    {NULL, "started_unix_s", NUMBER, AT(started_unix_s)},
    {NULL, "duration_s", NUMBER, AT(duration_s)},
    {NULL, "log", TEXT, AT(log)},
    {NULL, "properties", ARRAY, AT(properties)},
};

/* Written from other fields, and so not read. */
static const char *const derived_keys[] = {"format_version",   "status",      "rounds",
                                           "inferences_per_s", "gmacs_per_s", NULL};

static json_t *field_json(const struct im_result *result, const struct key *key) {
    const void *field = (const char *)result + key->offset;

    switch (key->kind) {
    case TEXT:
        return im_json_text(*(const char *const *)field);
    case NUMBER:
        return im_json_number(*(const double *)field);
    case COUNT:
        return im_json_count(*(const int64_t *)field);
    default:
        if (*(json_t *const *)field)
            return json_incref(*(json_t *const *)field);
        return key->kind == ARRAY ? json_array() : json_object();
    }
}

static double ms_of(int64_t ns) {
    return ns >= 0 ? (double)ns / 1e6 : NAN;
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
    im_json_set(object, "before", json_incref(round->before));
    im_json_set(object, "after", json_incref(round->after));
    if (samples == IM_WITH_SAMPLES && round->samples) {
        json_t *durations = json_array();

        for (size_t i = 0; i < round->count; i++)
            json_array_append_new(durations, json_real(ms_of(round->samples[i].duration_ns)));
        im_json_set(object, "samples_ms", durations);
    }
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
    json_t *document = im_json_document();

    im_json_set_text(document, "status", result->error ? "failed" : "ok");
    for (const struct key *key = keys; key < keys + G_N_ELEMENTS(keys); key++) {
        if (key->section && !json_object_get(document, key->section))
            im_json_set(document, key->section, json_object());
        im_json_set(key->section ? json_object_get(document, key->section) : document, key->name,
                    field_json(result, key));
    }
    if (result->trim < 0)
        json_object_del(document, "trimmed");
    im_json_set_number(document, "inferences_per_s", im_result_inferences_per_s(result));
    im_json_set_number(document, "gmacs_per_s", im_result_gmacs_per_s(result));
    if (result->extra)
        json_object_update_missing(document, result->extra);
    im_json_set(document, "rounds", rounds_json(result, samples));
    return document;
}

static void read_field(struct im_result *result, const struct key *key, const json_t *object) {
    void *field = (char *)result + key->offset;
    json_t *value = json_object_get(object, key->name);

    if (key->kind == TEXT && json_is_string(value)) {
        *(const char **)field = im_arena_strdup(result->arena, json_string_value(value));
    } else if (key->kind == NUMBER) {
        *(double *)field = im_json_get_number(object, key->name);
    } else if (key->kind == COUNT) {
        *(int64_t *)field = im_json_get_count(object, key->name);
    } else if ((key->kind == OBJECT && json_is_object(value)) ||
               (key->kind == ARRAY && json_is_array(value))) {
        json_decref(*(json_t **)field);
        *(json_t **)field = json_incref(value);
    }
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

static bool read_rounds(const json_t *rounds, struct im_result *result, struct im_error *err) {
    for (size_t i = 0; i < json_array_size(rounds); i++) {
        const json_t *object = json_array_get(rounds, i);
        struct im_round round = {
            .count = (size_t)MAX(im_json_get_count(object, "count"), 0),
            .wall_ns = ns_of(im_json_get_number(object, "wall_ms")),
            .cpu_ns = ns_of(im_json_get_number(object, "cpu_ms")),
            .missed = im_json_get_count(object, "missed"),
            .process = MAX(im_json_get_count(object, "process"), 0),
            .before = reading(object, "before"),
            .after = reading(object, "after"),
        };
        bool valid = read_samples(object, &round, err);

        im_result_add_round(result, &round);
        if (!valid)
            return im_context(err, "rounds[%zu]", i);
    }
    return true;
}

static bool is_own_key(const char *name) {
    for (const struct key *key = keys; key < keys + G_N_ELEMENTS(keys); key++) {
        if (strcmp(key->section ? key->section : key->name, name) == 0)
            return true;
    }
    return g_strv_contains(derived_keys, name);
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
    const char *name;
    json_t *value;

    for (const struct key *key = keys; key < keys + G_N_ELEMENTS(keys); key++)
        read_field(result, key, key->section ? json_object_get(document, key->section) : document);
    if (strcmp(status, "ok") != 0 && !result->error)
        result->error = "failed";
    if (result->error)
        result->error_kind = IM_ERR_RUNTIME;
    json_object_foreach ((json_t *)document, name, value) {
        if (!is_own_key(name))
            im_result_set_extra(result, name, json_incref(value));
    }
    if (!read_rounds(json_object_get(document, "rounds"), result, err))
        return NULL;
    return g_steal_pointer(&result);
}
