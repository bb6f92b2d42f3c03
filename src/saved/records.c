#include "saved/records.h"

#include <math.h>
#include <string.h>

#include "import/benchmark_app.h"
#include "import/csv.h"
#include "options/settings.h"
#include "protocol/fields.h"
#include "result/flat.h"
#include "saved/ovmobilebench.h"

static const char *const other_numbers[] = {"repeat",     "repeats",        "failed_repeats",
                                            "duration_s", "started_unix_s", NULL};
/* The first release's CSV had a column for these settings only. */
static const char *const first_csv_settings[] = {"device",  "api",  "requests",  "streams",
                                                 "threads", "hint", "precision", NULL};

char *im_record_key(const char *label) {
    /* The names of tags are the user's, and stay as they are. */
    return g_str_has_prefix(label, "tags_") || g_str_has_prefix(label, "model_tags_")
               ? g_strdup(label)
               : im_csv_key(label);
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

static const struct im_metric *metric_keyed(const char *key) {
    const struct im_metric *metric = im_metric_find(key);

    return metric && strcmp(metric->key, key) == 0 ? metric : NULL;
}

bool im_record_holds_number(const char *key, const char *field) {
    return metric_keyed(key) || g_strv_contains(other_numbers, key) ||
           im_ovmobilebench_holds_number(key) || is_numeric_setting(key, field);
}

bool im_record_recognize(const json_t *record) {
    return im_ovmobilebench_recognize(record) ||
           (json_object_get(record, "median_ms") &&
            (json_object_get(record, "model") || json_object_get(record, "model_name")));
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

/* The object, or the columns that CSV makes of it by joining its name to each key. */
static json_t *nested(json_t *record, const char *name) {
    json_t *object = json_object(), *value;
    size_t length = strlen(name);
    const char *key;

    json_object_update(object, json_object_get(record, name));
    json_object_foreach (record, key, value) {
        if (strncmp(key, name, length) == 0 && key[length] == '_' && !json_is_null(value))
            json_object_set(object, key + length + 1, value);
    }
    return object;
}

static void copy_typed(json_t *record, const char *name, json_t *into) {
    g_autoptr(json_t) from = nested(record, name);
    const char *key;
    json_t *value;

    json_object_foreach (from, key, value) {
        if (!json_is_null(value))
            im_json_set(into, key, typed(value));
    }
}

static json_t *unless_empty(json_t *object) {
    if (json_object_size(object))
        return object;
    json_decref(object);
    return NULL;
}

static void read_settings(json_t *record, struct im_result *result) {
    /* A table with a requested_ column for every setting has outcomes under the bare names. */
    bool prefixed = json_object_get(record, "requested_threads");
    const char *key;
    json_t *value;

    json_object_foreach (record, key, value) {
        const struct im_option *option = im_option_find(im_options, key);
        g_autofree char *name = option ? im_option_key(option) : NULL;
        bool outcome = prefixed || metric_keyed(key) || strcmp(key, "runtime") == 0;

        if (!json_is_null(value) && !outcome && g_strcmp0(name, key) == 0)
            im_json_set(result->requested, key, typed(value));
    }
    copy_typed(record, "axes", result->requested);
    copy_typed(record, "requested", result->requested);
    copy_typed(record, "effective", result->effective);
    if (prefixed && !json_object_get(record, "runtime_sha256"))
        result->statable = first_csv_settings;
    g_autoptr(json_t) batch = typed(json_object_get(record, "batch"));

    result->batch = MAX(im_json_as_count(batch), im_json_get_count(result->requested, "batch"));
}

static bool read_figures(const json_t *record, struct im_result *result, struct im_error *err) {
    for (const struct im_metric *metric = im_metrics; metric->key; metric++) {
        const json_t *value = json_object_get(record, metric->key);
        double figure = im_json_as_number(value), least = metric->of_quality ? -1e18 : 0;

        if (value && !json_is_null(value) && !(figure >= least && figure <= 1e18))
            return im_fail(err, IM_ERR_FILE, "%s must be a number from %g to 1e18", metric->key,
                           least);
        im_figure_set(&result->figures, metric, figure);
    }
    return true;
}

static const char *text_of(const json_t *record, const char *key, struct im_result *result) {
    g_autofree char *text = im_json_plain(json_object_get(record, key));

    return im_arena_strdup(result->arena, text);
}

static int64_t count_of(const json_t *record, const char *key) {
    g_autoptr(json_t) count = typed(json_object_get(record, key));

    return im_json_as_count(count);
}

static void read_context(json_t *record, struct im_result *result) {
    const char *id = text_of(record, "result_id", result);
    const char *target = text_of(record, "target", result);

    result->id = id ? id : result->id;
    result->case_id = text_of(record, "case_id", result);
    result->model.name = text_of(record, "model", result);
    result->model.path = text_of(record, "model_path", result);
    result->runtime.name = text_of(record, "runtime", result);
    result->runtime.version = text_of(record, "runtime_version", result);
    result->started_unix_s = im_json_get_number(record, "started_unix_s");
    result->duration_s = im_json_get_number(record, "duration_s");
    result->repeats = count_of(record, "repeats");
    result->failed_repeats = count_of(record, "failed_repeats");
    result->target = nested(record, "device_info");
    if (target)
        im_json_set_text(result->target, "name", target);
    result->run.repeat = count_of(record, "repeat");
    result->run.device_serial = text_of(record, "device_serial", result);
    result->run.left_out = text_of(record, "left_out", result);
    result->run.tags = unless_empty(nested(record, "tags"));
    result->run.model_tags = unless_empty(nested(record, "model_tags"));
    result->run.project = unless_empty(nested(record, "project"));
    result->run.id = text_of(result->run.project, "run_id", result);
    result->run.id = result->run.id ? result->run.id : text_of(record, "run", result);
}

static void read_outcome(const json_t *record, struct im_result *result) {
    const char *error = im_json_get_text(record, "error");
    const char *status = im_json_get_text(record, "status");
    const char *warnings = im_json_get_text(record, "warnings");
    const char *repeat_error = im_json_get_text(record, "repeat_error");
    bool failed = (error && *error) || (status && g_ascii_strcasecmp(status, "failed") == 0);
    const struct im_figures *figures = &result->figures;

    if (warnings && *warnings)
        im_result_warn(result, "recorded", "%s", warnings);
    if (repeat_error)
        im_result_warn(result, "failed_repeat", "a repeat failed: %s", repeat_error);
    if (!failed &&
        !isnan(fmax(figures->throughput_fps, fmax(figures->median_ms, figures->mean_ms))))
        return;
    result->error_kind = IM_ERR_RUNTIME;
    result->error = error && *error ? im_arena_strdup(result->arena, error)
                    : failed        ? "failed without a message"
                                    : "the record has no figures";
}

struct im_result *im_record_read(json_t *record, const char *name, size_t line,
                                 struct im_error *err) {
    g_autoptr(im_result) result = im_import_result_new(
        im_ovmobilebench_wrote(record) ? IM_OVMOBILEBENCH : "infermeter", name, line);

    im_ovmobilebench_translate(record);
    if (!read_figures(record, result, err) || !im_flat_read(record, result, err))
        return NULL;
    read_settings(record, result);
    read_context(record, result);
    read_outcome(record, result);
    im_ovmobilebench_keep_statistics(record, result);
    im_ovmobilebench_complete(result);
    return g_steal_pointer(&result);
}
