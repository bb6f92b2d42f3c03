#include "saved/records.h"

#include <math.h>
#include <string.h>

#include "import/benchmark_app.h"
#include "import/csv.h"
#include "options/settings.h"
#include "protocol/fields.h"

#define AT(member) offsetof(struct im_result, member)

struct field {
    const char *key;
    size_t offset;
};

/* In each table, a later key overrides an earlier one. */
static const struct field numbers[] = {
    {"latency_med_ms", AT(latency.median_ms)},
    {"latency_median_ms", AT(latency.median_ms)},
    {"median_ms", AT(latency.median_ms)},
    {"latency_avg_ms", AT(latency.mean_ms)},
    {"latency_avg_ms_mean", AT(latency.mean_ms)},
    {"latency_mean_ms", AT(latency.mean_ms)},
    {"mean_ms", AT(latency.mean_ms)},
    {"latency_min_ms", AT(latency.min_ms)},
    {"min_ms", AT(latency.min_ms)},
    {"latency_max_ms", AT(latency.max_ms)},
    {"max_ms", AT(latency.max_ms)},
    {"latency_p90_ms", AT(latency.p90_ms)},
    {"p90_ms", AT(latency.p90_ms)},
    {"latency_p99_ms", AT(latency.p99_ms)},
    {"p99_ms", AT(latency.p99_ms)},
    {"stddev_ms", AT(latency.stddev_ms)},
    {"throughput_fps", AT(throughput_fps)},
    {"throughput_fps_mean", AT(throughput_fps)},
    {"load_ms", AT(load_ms)},
    {"first_inference_ms", AT(first_inference_ms)},
    {"cpu_utilization", AT(cpu_utilization)},
    {"energy_per_inference_mj", AT(energy_mj)},
    {"duration_sec", AT(duration_s)},
    {"started_unix_s", AT(started_unix_s)},
};

static const struct field counts[] = {
    {"iterations", AT(iterations)},
    {"peak_rss_bytes", AT(peak_rss_bytes)},
};

static const struct field texts[] = {
    {"model", AT(model.name)},
    {"model_name", AT(model.name)},
    {"model_xml", AT(model.path)},
    {"model_path", AT(model.path)},
    {"model_sha256", AT(model.sha256)},
    {"runtime", AT(runtime.name)},
    {"runtime_version", AT(runtime.version)},
    {"case_id", AT(case_id)},
    {"result_id", AT(id)},
};

static const char *const extra_numbers[] = {
    "repeat",
    "repeats",
    "failed_repeats",
    "throughput_fps_min",
    "throughput_fps_max",
    "throughput_fps_median",
    "throughput_fps_stddev",
    "latency_avg_ms_median",
    NULL,
};

/* Spreadsheets format these too, so they are read as numbers. */
static const char *const other_numbers[] = {"returncode", "timestamp", NULL};

static const char *const old_settings[][2] = {
    {"niter", "iterations"},
    {"nireq", "requests"},
    {"nstreams", "streams"},
    {"infer_precision", "precision"},
};

/* CSV joins a nested key to its object's name with '_'. */
static const char *const objects[] = {"tags", "model_tags", "device_info", "project",
                                      "axes", "effective",  "requested",   NULL};

char *im_record_key(const char *label) {
    /* The names of tags are the user's, and stay as they are. */
    return g_str_has_prefix(label, "tags_") || g_str_has_prefix(label, "model_tags_")
               ? g_strdup(label)
               : im_csv_key(label);
}

static bool has_key(const struct field *fields, size_t count, const char *key) {
    for (size_t i = 0; i < count; i++) {
        if (strcmp(fields[i].key, key) == 0)
            return true;
    }
    return false;
}

/* Streams are a count, or a word such as AUTO. */
static bool is_numeric_setting(const char *key, const char *field) {
    static const char *const prefixes[] = {"requested_", "effective_", "axes_"};

    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        key += g_str_has_prefix(key, prefixes[i]) ? strlen(prefixes[i]) : 0;
    const struct im_option *option =
        g_ascii_isdigit(*field) ? im_option_find(im_options, key) : NULL;

    return option && (option->type == IM_OPTION_COUNT || option->type == IM_OPTION_NUMBER ||
                      strcmp(option->name, "streams") == 0);
}

bool im_record_holds_number(const char *key, const char *field) {
    return has_key(numbers, G_N_ELEMENTS(numbers), key) ||
           has_key(counts, G_N_ELEMENTS(counts), key) || g_strv_contains(extra_numbers, key) ||
           g_strv_contains(other_numbers, key) || is_numeric_setting(key, field);
}

bool im_record_recognize(const json_t *record) {
    static const char *const outcomes[] = {"throughput_fps", "throughput_fps_mean",
                                           "returncode",     "median_ms",
                                           "latency_avg_ms", "latency_med_ms"};

    for (size_t i = 0; i < G_N_ELEMENTS(outcomes); i++) {
        if (json_object_get(record, outcomes[i]))
            return json_object_get(record, "model_name") || json_object_get(record, "model");
    }
    return false;
}

/* A whole number as an integer, whether it came as a real or as text. */
static json_t *typed(json_t *value) {
    double number = json_number_value(value);
    int64_t count;

    if (json_is_real(value) && fabs(number) < 1e15 && number == floor(number))
        return json_integer((json_int_t)number);
    if (json_is_string(value) && im_parse_int(json_string_value(value), &count))
        return json_integer(count);
    return json_incref(value);
}

/* The object, or else the columns that were made of it. */
static json_t *nested(json_t *record, const char *name) {
    json_t *object = json_object(), *value;
    size_t length = strlen(name);
    const char *key;

    json_object_update(object, json_object_get(record, name));
    json_object_foreach (record, key, value) {
        if (strncmp(key, name, length) == 0 && key[length] == '_')
            json_object_set(object, key + length + 1, value);
    }
    return object;
}

static void copy_typed(json_t *into, json_t *from) {
    const char *key;
    json_t *value;

    json_object_foreach (from, key, value) {
        if (!json_is_null(value))
            im_json_set(into, key, typed(value));
    }
}

static void read_objects(json_t *record, struct im_result *result) {
    for (const char *const *name = objects; *name; name++) {
        g_autoptr(json_t) object = nested(record, *name);

        if (json_object_size(object) == 0)
            continue;
        if (strcmp(*name, "effective") == 0)
            copy_typed(result->effective, object);
        else if (strcmp(*name, "axes") == 0 || strcmp(*name, "requested") == 0)
            copy_typed(result->requested, object);
        else if (strcmp(*name, "device_info") == 0)
            json_object_update(result->target, object);
        else
            im_result_set_extra(result, *name, json_incref(object));
    }
}

static void read_settings(json_t *record, struct im_result *result) {
    const char *key;
    json_t *value;

    json_object_foreach (record, key, value) {
        const struct im_option *option = im_option_find(im_options, key);
        g_autofree char *name = option ? g_strdelimit(g_strdup(option->name), "-", '_') : NULL;
        /* Under their own names, these two columns hold what came out. */
        bool outcome = strcmp(key, "iterations") == 0 || strcmp(key, "runtime") == 0;

        if (json_is_null(value) || outcome)
            continue;
        if (g_strcmp0(name, key) == 0)
            im_json_set(result->requested, key, typed(value));
        for (size_t i = 0; i < G_N_ELEMENTS(old_settings); i++) {
            if (strcmp(key, old_settings[i][0]) == 0)
                im_json_set(result->requested, old_settings[i][1], typed(value));
        }
    }
}

static bool read_figure(const json_t *record, const char *key, double *figure,
                        struct im_error *err) {
    const json_t *value = json_object_get(record, key);

    if (!value || json_is_null(value))
        return true;
    if (!json_is_number(value) || json_number_value(value) < 0 || json_number_value(value) > 1e15)
        return im_fail(err, IM_ERR_FILE, "%s must be a number from 0 to 1e15", key);
    *figure = json_number_value(value);
    return true;
}

static bool read_fields(const json_t *record, struct im_result *result, struct im_error *err) {
    char *base = (char *)result;

    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        if (!read_figure(record, numbers[i].key, (double *)(base + numbers[i].offset), err))
            return false;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        double count = IM_UNKNOWN;

        if (!read_figure(record, counts[i].key, &count, err))
            return false;
        *(int64_t *)(base + counts[i].offset) = llround(count);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autofree char *text = im_json_plain(json_object_get(record, texts[i].key));

        if (text)
            *(const char **)(base + texts[i].offset) = im_arena_strdup(result->arena, text);
    }
    for (const char *const *key = extra_numbers; *key; key++) {
        if (json_is_number(json_object_get(record, *key)))
            im_result_set_extra(result, *key, typed(json_object_get(record, *key)));
    }
    return true;
}

static void read_context(const json_t *record, struct im_result *result) {
    const char *serial = im_json_get_text(record, "device_serial");
    const char *target = im_json_get_text(record, "target");
    const char *run_id = im_json_get_text(json_object_get(result->extra, "project"), "run_id");
    double ended_unix_s = im_json_get_number(record, "timestamp");

    /* No date is this many seconds away. */
    if (ended_unix_s > 1e11)
        ended_unix_s /= 1000;
    if (!run_id)
        run_id = im_json_get_text(record, "run");
    if (target || serial)
        im_json_set_text(result->target, "name", target ? target : serial);
    if (serial)
        im_result_set_extra(result, "device_serial", im_json_text(serial));
    if (run_id)
        im_result_set_extra(result, "run_id", im_json_text(run_id));
    if (!isnan(ended_unix_s))
        result->started_unix_s =
            ended_unix_s - (isnan(result->duration_s) ? 0 : result->duration_s);
    /* OVMobileBench knew no other runtime. */
    if (!json_object_get(record, "runtime") && json_object_get(record, "model_name"))
        result->runtime.name = "openvino";
}

static void read_outcome(const json_t *record, struct im_result *result) {
    const char *error = im_json_get_text(record, "error");
    const char *status = im_json_get_text(record, "status");
    const char *warnings = im_json_get_text(record, "warnings");
    double code = im_json_get_number(record, "returncode");
    bool failed = (error && *error) || fabs(code) > 0 ||
                  (status && g_ascii_strcasecmp(status, "failed") == 0);
    bool figures = !isnan(result->throughput_fps) || !isnan(result->latency.median_ms) ||
                   !isnan(result->latency.mean_ms);

    if (warnings && *warnings)
        im_result_warn(result, "recorded", "%s", warnings);
    /* An aggregated record has the outcome of its first repeat, and the figures of the others. */
    if (failed && !isnan(im_json_get_number(record, "throughput_fps_mean"))) {
        im_result_warn(result, "failed_repeat", "a repeat failed: %s",
                       error ? error : "no message");
    } else if (failed || !figures) {
        result->error_kind = IM_ERR_RUNTIME;
        result->error = error && *error ? im_arena_strdup(result->arena, error)
                        : failed        ? "failed without a message"
                                        : "the record has no figures";
    }
}

struct im_result *im_record_read(json_t *record, const char *name, size_t line,
                                 struct im_error *err) {
    bool ours = json_object_get(record, "runtime") || json_object_get(record, "model");
    g_autoptr(im_result) result =
        im_import_result_new(ours ? "infermeter" : "OVMobileBench", name, line);

    result->target = json_object();
    if (!read_fields(record, result, err))
        return NULL;
    read_settings(record, result);
    read_objects(record, result);
    read_context(record, result);
    read_outcome(record, result);
    result->batch = im_json_get_count(result->requested, "batch");
    return g_steal_pointer(&result);
}
