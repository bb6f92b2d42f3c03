#include "experiment/sinks/records.h"

#include <math.h>
#include <string.h>

#include "protocol/fields.h"
#include "result/identity.h"
#include "stats/summary.h"
#include "util/text.h"

const char *const im_record_figures[] = {
    "throughput_fps",     "latency_avg_ms", "latency_med_ms", "latency_min_ms",
    "latency_max_ms",     "latency_p90_ms", "latency_p99_ms", "load_ms",
    "first_inference_ms", "peak_rss_bytes", "duration_sec",   NULL,
};

enum { FIGURE_COUNT = G_N_ELEMENTS(im_record_figures) - 1, THROUGHPUT = 0, MEAN_LATENCY = 1 };

static const char *const statistics[] = {"mean", "median", "min", "max", "stddev", "std", NULL};

bool im_records_knows_metric(const char *name) {
    return g_strv_contains(im_record_figures, name) || g_strv_contains(statistics, name);
}

static const struct {
    const char *key, *option;
    bool is_integer;
} old_axes[] = {
    {"device", "device", false},
    {"api", "api", false},
    {"niter", "iterations", true},
    {"nireq", "requests", true},
    {"nstreams", "streams", false},
    {"threads", "threads", true},
    {"infer_precision", "precision", false},
};

/* Returns the axes that are left. */
static json_t *add_old_axes(json_t *record, const json_t *axes) {
    json_t *others = json_is_object(axes) ? json_deep_copy(axes) : json_object();

    for (size_t i = 0; i < G_N_ELEMENTS(old_axes); i++) {
        const char *text = im_json_get_text(axes, old_axes[i].option);
        int64_t number;

        if (text && old_axes[i].is_integer && im_parse_int(text, &number))
            im_json_set_count(record, old_axes[i].key, number);
        else
            im_json_set_text(record, old_axes[i].key, text || old_axes[i].is_integer ? text : "");
        json_object_del(others, old_axes[i].option);
    }
    return others;
}

/* What else tells the case apart, without which a sink would not match it as a baseline. */
static json_t *other_settings(const struct im_result *result) {
    g_autoptr(im_arena) arena = im_arena_new();
    const struct im_identity *identity = im_identity_of(result, arena);
    json_t *settings = json_object();

    for (size_t i = 0; i < identity->settings.count; i++)
        im_json_set_text(settings, identity->settings.items[i].name,
                         identity->settings.items[i].value);
    for (size_t i = 0; i < G_N_ELEMENTS(old_axes); i++)
        json_object_del(settings, old_axes[i].option);
    return settings;
}

static void add_outcome(json_t *record, const struct im_result *result) {
    const char *device = im_json_get_text(record, "device");
    const char *full_name = im_json_get_text(result->effective, "device_name");
    const char *cpu =
        g_strcmp0(device, "CPU") == 0 ? im_json_get_text(result->target, "cpu") : NULL;
    double duration_s = isnan(result->duration_s) ? 0 : result->duration_s;

    im_json_set_count(record, "repeat", result->run.repeat);
    im_json_set_count(record, "returncode", result->error ? 1 : 0);
    im_json_set_number(record, "duration_sec", duration_s);
    im_json_set_number(record, "timestamp", result->started_unix_s + duration_s);
    if (result->error) {
        im_json_set_text(record, "error", result->error);
        return;
    }
    im_json_set_number(record, "throughput_fps", result->figures.throughput_fps);
    im_json_set_number(record, "latency_avg_ms", result->figures.mean_ms);
    im_json_set_number(record, "latency_med_ms", result->figures.median_ms);
    im_json_set_number(record, "latency_min_ms", result->figures.min_ms);
    im_json_set_number(record, "latency_max_ms", result->figures.max_ms);
    im_json_set(record, "iterations",
                im_metric_json(IM_METRIC(iterations), result->figures.iterations));
    full_name = full_name ? full_name : cpu;
    g_autofree char *line = g_strdup_printf("%s%s%s", device ? device : "", full_name ? ": " : "",
                                            full_name ? full_name : "");

    im_json_set_text(record, "raw_device_line", line);
}

static json_t *warnings_text(const struct im_result *result) {
    g_autoptr(GString) text = g_string_new(NULL);

    for (size_t i = 0; i < result->warnings.count; i++) {
        const char *message = result->warnings.items[i].message;

        g_string_append_printf(text, "%s%s", i ? " " : "", message ? message : "");
    }
    return im_json_text(text->str);
}

static json_t *or_empty(json_t *object) {
    return object ? json_incref(object) : json_object();
}

static void add_raw(json_t *record, const struct im_result *result) {
    size_t count;
    g_autofree double *samples = im_result_samples_ms(result, &count);
    json_t *list = json_array();

    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_real(samples[i]));
    im_json_set(record, "samples_ms", list);
    im_json_set_text(record, "raw_output", result->log ? result->log : "");
}

/* The keys that OVMobileBench never wrote, which come after its own. */
static json_t *new_keys(const struct im_result *result, const struct im_experiment *experiment,
                        json_t *axes) {
    json_t *keys = json_object();

    im_json_set_text(keys, "device_serial", result->run.device_serial);
    im_json_set(keys, "device_info", or_empty(result->run.device_info));
    im_json_set(keys, "project", im_experiment_project(experiment));
    im_json_set(keys, "model_tags", or_empty(result->run.model_tags));
    im_json_set_text(keys, "model_precision", result->run.model_precision);
    im_json_set_text(keys, "model_sha256", result->model.sha256);
    im_json_set_text(keys, "runtime", result->runtime.name);
    im_json_set_text(keys, "runtime_version", result->runtime.version);
    im_json_set_text(keys, "target", im_json_get_text(result->target, "name"));
    im_json_set(keys, "axes", axes);
    im_json_set(keys, "requested", other_settings(result));
    im_json_set(keys, "effective",
                result->effective ? json_incref(result->effective) : json_object());
    if (!result->error) {
        im_json_set_number(keys, "latency_p90_ms", result->figures.p90_ms);
        im_json_set_number(keys, "latency_p99_ms", result->figures.p99_ms);
        im_json_set_number(keys, "load_ms", result->figures.load_ms);
        im_json_set_number(keys, "first_inference_ms", result->figures.first_inference_ms);
        im_json_set(keys, "peak_rss_bytes",
                    im_metric_json(IM_METRIC(peak_rss_bytes), result->figures.peak_rss_bytes));
    }
    im_json_set_text(keys, "case_id", result->case_id);
    im_json_set_text(keys, "result_id", result->id);
    im_json_set(keys, "warnings", warnings_text(result));
    if (experiment->report.include_raw)
        add_raw(keys, result);
    return keys;
}

/* The repeats of one case on one machine; without aggregation, one run. */
struct group {
    const struct im_experiment *experiment;
    void (*visit)(json_t *record, void *context);
    void *context;

    json_t *identity, *record, *new_keys; /* of the first repeat */
    char *case_id;                        /* of the first that succeeded */
    int64_t repeats, failed;
    GArray *figures[FIGURE_COUNT]; /* double: of the repeats that succeeded */
};

static double statistic(const char *name, const GArray *sorted) {
    const double *values = (const void *)sorted->data;

    if (strcmp(name, "mean") == 0)
        return im_stats_mean(values, sorted->len);
    if (g_str_has_prefix(name, "std"))
        return im_stats_stddev(values, sorted->len);
    return im_stats_quantile(values, sorted->len,
                             strcmp(name, "min") == 0   ? 0
                             : strcmp(name, "max") == 0 ? 1
                                                        : 0.5);
}

static void add_statistic(json_t *record, const struct group *group, size_t figure,
                          const char *name) {
    g_autofree char *key = g_strconcat(im_record_figures[figure], "_", name, NULL);

    if (group->figures[figure]->len > 0 && !json_object_get(group->record, key))
        im_json_set_number(record, key, statistic(name, group->figures[figure]));
}

static bool is_listed(const struct im_strings *list, const char *name) {
    return list->count && g_strv_contains(list->items, name);
}

static void add_chosen_statistics(struct group *group, size_t figure) {
    const struct im_strings *metrics = &group->experiment->report.metrics;
    const struct im_strings *percentiles = &group->experiment->report.percentiles;
    const GArray *values = group->figures[figure];
    bool named = is_listed(metrics, im_record_figures[figure]);
    double fraction;

    if (values->len == 0 || (!named && figure != THROUGHPUT && figure != MEAN_LATENCY))
        return;
    for (const char *const *name = statistics; *name; name++) {
        if (is_listed(metrics, *name) || (named && strcmp(*name, "std") != 0))
            add_statistic(group->new_keys, group, figure, *name);
    }
    for (size_t i = 0; i < percentiles->count; i++) {
        if (!im_text_to_double(percentiles->items[i], &fraction))
            continue;
        g_autofree char *key =
            g_strdup_printf("%s_p%.10g", im_record_figures[figure], fraction * 100);

        im_json_set_number(group->new_keys, key,
                           im_stats_quantile((const void *)values->data, values->len, fraction));
    }
}

static void aggregate(struct group *group) {
    for (size_t i = 0; i < FIGURE_COUNT; i++) {
        if (group->figures[i]->len > 1)
            im_stats_sort((void *)group->figures[i]->data, group->figures[i]->len);
    }
    im_json_set_count(group->record, "repeats", group->repeats);
    for (size_t i = 0; i < 4; i++)
        add_statistic(group->record, group, THROUGHPUT, statistics[i]);
    for (size_t i = 0; i < 2; i++)
        add_statistic(group->record, group, MEAN_LATENCY, statistics[i]);
    im_json_set_count(group->new_keys, "failed_repeats", group->failed);
    add_statistic(group->new_keys, group, THROUGHPUT, "stddev");
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        add_chosen_statistics(group, i);
}

static bool is_filtered_out(const struct group *group) {
    return group->failed == 0 && (statistic("mean", group->figures[THROUGHPUT]) <
                                      group->experiment->report.min_throughput_fps ||
                                  statistic("mean", group->figures[MEAN_LATENCY]) >
                                      group->experiment->report.max_latency_ms);
}

static void flush(struct group *group) {
    if (!group->record)
        return;
    if (group->experiment->report.aggregate)
        aggregate(group);
    json_object_set(group->record, "tags", group->experiment->report.tags);
    json_object_update(group->record, group->new_keys);
    if (!is_filtered_out(group))
        group->visit(group->record, group->context);
    g_clear_pointer(&group->identity, json_decref);
    g_clear_pointer(&group->record, json_decref);
    g_clear_pointer(&group->new_keys, json_decref);
    g_clear_pointer(&group->case_id, g_free);
    group->repeats = group->failed = 0;
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        g_array_set_size(group->figures[i], 0);
}

static void add_result(struct group *group, const struct im_result *result) {
    json_t *axes = result->run.axes;
    g_autoptr(json_t) identity = json_pack("[ooO?]", im_json_text(result->run.device_serial),
                                           im_json_text(result->model.name), axes);
    g_autoptr(json_t) record = json_object();

    im_json_set_text(record, "model_name", result->model.name);
    im_json_set_text(record, "model_xml", result->model.path);
    g_autoptr(json_t) added = new_keys(result, group->experiment, add_old_axes(record, axes));

    add_outcome(record, result);
    /* As when a runtime was upgraded before resuming. */
    bool changed =
        !result->error && group->case_id && g_strcmp0(group->case_id, result->case_id) != 0;

    if (!group->experiment->report.aggregate || changed || !json_equal(identity, group->identity)) {
        flush(group);
        group->identity = json_incref(identity);
        group->record = json_incref(record);
        group->new_keys = json_incref(added);
    }
    if (!result->error && !group->case_id)
        group->case_id = g_strdup(result->case_id);
    group->repeats++;
    group->failed += result->error != NULL;
    for (size_t i = 0; !result->error && i < FIGURE_COUNT; i++) {
        const char *key = im_record_figures[i];
        double value = im_json_get_number(json_object_get(record, key) ? record : added, key);

        if (!isnan(value))
            g_array_append_val(group->figures[i], value);
    }
}

bool im_records_each(struct im_store *store, const struct im_experiment *experiment,
                     void (*visit)(json_t *record, void *context), void *context,
                     struct im_error *err) {
    g_autoptr(im_store_reader) reader =
        im_store_read(store, IM_STORE_LATEST,
                      experiment->report.include_raw ? IM_WITH_SAMPLES : IM_WITHOUT_SAMPLES, err);
    struct group group = {.experiment = experiment, .visit = visit, .context = context};
    struct im_result *result;
    bool readable = reader != NULL;

    for (size_t i = 0; i < FIGURE_COUNT; i++)
        group.figures[i] = g_array_new(FALSE, FALSE, sizeof(double));
    while (readable && (readable = im_store_next(reader, &result, err)) && result) {
        if (g_strcmp0(result->run.id, experiment->run_id) == 0)
            add_result(&group, result);
        im_result_free(result);
    }
    flush(&group);
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        g_array_unref(group.figures[i]);
    return readable;
}

static void flatten(const char *prefix, json_t *object,
                    void (*visit)(const char *name, json_t *value, void *context), void *context) {
    const char *key;
    json_t *value;

    json_object_foreach (object, key, value) {
        g_autofree char *joined = prefix ? g_strconcat(prefix, "_", key, NULL) : NULL;

        if (json_is_object(value))
            flatten(joined ? joined : key, value, visit, context);
        else if (prefix || strcmp(key, "samples_ms") != 0)
            visit(joined ? joined : key, value, context);
    }
}

void im_record_flatten(json_t *record,
                       void (*visit)(const char *name, json_t *value, void *context),
                       void *context) {
    flatten(NULL, record, visit, context);
}
