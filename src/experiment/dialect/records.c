#include <string.h>

#include "experiment/dialect/dialect.h"
#include "protocol/fields.h"
#include "stats/summary.h"
#include "util/text.h"

enum { THEIR_FIGURE_COUNT = 5 };

/* Its own, and then two more in its style. */
static const struct {
    const char *key;
    const struct im_metric *metric;
} figures[] = {
    {"throughput_fps", IM_METRIC(throughput_fps)}, {"latency_avg_ms", IM_METRIC(mean_ms)},
    {"latency_med_ms", IM_METRIC(median_ms)},      {"latency_min_ms", IM_METRIC(min_ms)},
    {"latency_max_ms", IM_METRIC(max_ms)},         {"latency_p90_ms", IM_METRIC(p90_ms)},
    {"latency_p99_ms", IM_METRIC(p99_ms)},
};

static const char *const statistics[] = {"mean", "median", "min", "max", "stddev", "std", NULL};

static const struct im_metric *metric_of(const char *key) {
    const struct im_metric *metric = im_metric_find(key);

    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++) {
        if (strcmp(figures[i].key, key) == 0)
            return figures[i].metric;
    }
    return metric && strcmp(metric->key, key) == 0 ? metric : NULL;
}

static bool is_figure(const char *key) {
    return metric_of(key) || strcmp(key, "duration_sec") == 0;
}

bool im_dialect_can_aggregate(const char *name) {
    return is_figure(name) || g_strv_contains(statistics, name);
}

/* Of the runs that count in the joined figure, sorted. */
static GArray *values_of(const struct im_record_runs *runs, const char *key) {
    const struct im_metric *metric = metric_of(key);
    GArray *values = g_array_new(FALSE, FALSE, sizeof(double));

    for (size_t i = 0, succeeded = 0; i < runs->count; i++) {
        const struct im_result *run = runs->items[i];
        double value = metric ? im_figure_get(&run->figures, metric) : run->duration_s;

        if (!run->error && (!metric || im_repeats_count_in(runs->repeats, succeeded++, metric)) &&
            !isnan(value))
            g_array_append_val(values, value);
    }
    if (values->len > 1)
        im_stats_sort((void *)values->data, values->len);
    return values;
}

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

static void add_statistics(json_t *record, const struct im_record_runs *runs, const char *figure,
                           const char *const *names) {
    g_autoptr(GArray) values = values_of(runs, figure);

    for (; values->len && names && *names; names++) {
        g_autofree char *key = g_strconcat(figure, "_", *names, NULL);

        if (g_strv_contains(statistics, *names))
            im_json_set_number(record, key, statistic(*names, values));
    }
}

static void add_chosen(json_t *record, const struct im_record_runs *runs, const char *figure,
                       const struct im_experiment *experiment) {
    const struct im_strings *percentiles = &experiment->report.percentiles;
    g_autoptr(GArray) values = values_of(runs, figure);
    double fraction;

    add_statistics(record, runs, figure, experiment->report.metrics.items);
    for (size_t i = 0; values->len && i < percentiles->count; i++) {
        if (!im_text_to_double(percentiles->items[i], &fraction))
            continue;
        g_autofree char *key = g_strdup_printf("%s_p%.10g", figure, fraction * 100);

        im_json_set_number(record, key,
                           im_stats_quantile((const void *)values->data, values->len, fraction));
    }
}

void im_dialect_add_statistics(const struct im_experiment *experiment,
                               const struct im_record_runs *runs, json_t *record) {
    static const char *const usual[] = {"mean", "median", "min", "max", "stddev", NULL};
    const struct im_strings *named = &experiment->report.metrics;

    add_statistics(record, runs, "throughput_fps", (const char *[]){"stddev", NULL});
    add_chosen(record, runs, "throughput_fps", experiment);
    add_chosen(record, runs, "latency_avg_ms", experiment);
    for (size_t i = 0; i < named->count; i++) {
        if (!is_figure(named->items[i]))
            continue;
        add_statistics(record, runs, named->items[i], usual);
        add_chosen(record, runs, named->items[i], experiment);
    }
}

static void add_axes(json_t *record, const struct im_result *result) {
    for (const struct im_dialect_axis *axis = im_dialect_axes; axis->key; axis++) {
        const char *text = im_json_get_text(result->run.axes, axis->option);
        int64_t number;

        /* These two say the same when they are not set. */
        if (!text && (strcmp(axis->key, "device") == 0 ||
                      (strcmp(axis->key, "api") == 0 && !im_result_is_concurrent(result))))
            text = axis->fallback;
        if (text && axis->is_integer && im_parse_int(text, &number))
            im_json_set_count(record, axis->key, number);
        else
            im_json_set_text(record, axis->key, text || axis->is_integer ? text : "");
    }
}

static void add_figures(json_t *record, const struct im_figures *values,
                        const struct im_result *result) {
    const char *device = im_json_get_text(record, "device");
    const char *name = im_json_get_text(result->effective, "device_name");

    for (size_t i = 0; i < THEIR_FIGURE_COUNT; i++)
        im_json_set_number(record, figures[i].key, im_figure_get(values, figures[i].metric));
    im_json_set(record, "iterations", im_metric_json(IM_METRIC(iterations), values->iterations));
    if (!name && strcmp(device, "CPU") == 0)
        name = im_json_get_text(result->target, "cpu");
    g_autofree char *line = g_strconcat(device, name ? ": " : NULL, name, NULL);

    im_json_set_text(record, "raw_device_line", line);
}

/* In its dialect, an aggregated record has the outcome of its first run, not that of all. */
static void add_outcome(json_t *record, const struct im_record_runs *runs, bool of_first) {
    const struct im_result *first = runs->items[0];
    double duration_s = isnan(first->duration_s) ? 0 : first->duration_s;
    const char *error = first->error;

    for (size_t i = 1; !of_first && !error && i < runs->count; i++)
        error = runs->items[i]->error;
    im_json_set_count(record, "repeat", first->run.repeat);
    im_json_set_count(record, "returncode", error ? 1 : 0);
    im_json_set_number(record, "duration_sec", duration_s);
    im_json_set_number(record, "timestamp", first->started_unix_s + duration_s);
    if (!(of_first ? first : runs->sample)->error)
        add_figures(record, of_first ? &first->figures : &runs->joined, runs->sample);
    if (error)
        im_json_set_text(record, "error", error);
}

json_t *im_dialect_record(const struct im_experiment *experiment,
                          const struct im_record_runs *runs) {
    json_t *record = json_object();

    im_json_set_text(record, "model_name", runs->sample->model.name);
    im_json_set_text(record, "model_xml", runs->sample->model.path);
    add_axes(record, runs->sample);
    add_outcome(record, runs, experiment->of_ovmobilebench);
    if (experiment->report.aggregate) {
        im_json_set_count(record, "repeats", (int64_t)runs->count);
        add_statistics(record, runs, "throughput_fps",
                       (const char *[]){"mean", "median", "min", "max", NULL});
        add_statistics(record, runs, "latency_avg_ms", (const char *[]){"mean", "median", NULL});
    }
    json_object_set(record, "tags", experiment->report.tags);
    for (size_t i = THEIR_FIGURE_COUNT; !runs->sample->error && i < G_N_ELEMENTS(figures); i++)
        im_json_set_number(record, figures[i].key, im_figure_get(&runs->joined, figures[i].metric));
    return record;
}

static void copy_fact(json_t *info, const char *key, const json_t *facts, const char *fact) {
    im_json_set(info, key, json_incref(json_object_get(facts, fact)));
}

json_t *im_dialect_device_info(const struct im_plan_target *target, const json_t *facts) {
    static const char *const android_facts[] = {"os",  "android_version", "model",       "cpu",
                                                "abi", "sdk_version",     "manufacturer"};
    const struct im_device_entry *entry = target->entry;
    double memory_bytes = im_json_get_number(facts, "memory_bytes");
    json_t *info = json_object();

    if (strcmp(entry->kind, "android") == 0) {
        im_json_set_text(info, "serial", target->on ? target->on + strlen("adb:") : NULL);
        for (size_t i = 0; i < G_N_ELEMENTS(android_facts); i++)
            copy_fact(info, android_facts[i], facts, android_facts[i]);
        im_json_set_number(info, "memory_gb", round(memory_bytes / (1 << 30) * 100) / 100);
        return info;
    }
    im_json_set_text(info, "type", entry->kind);
    if (strcmp(entry->kind, "linux_ssh") == 0) {
        im_json_set_text(info, "host", entry->host);
        im_json_set_count(info, "port", entry->port ? entry->port : 22);
        im_json_set_text(info, "username", entry->username);
    }
    copy_fact(info, "kernel", facts, "kernel");
    copy_fact(info, "cpu_cores", facts, "cores");
    im_json_set_text(info, "memory",
                     isnan(memory_bytes) ? NULL : im_format_bytes(memory_bytes).text);
    copy_fact(info, "arch", facts, "arch");
    copy_fact(info, "hostname", facts, "hostname");
    return info;
}
