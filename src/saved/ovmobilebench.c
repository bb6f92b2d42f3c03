#include "saved/ovmobilebench.h"

#include <math.h>
#include <string.h>

#include "stats/summary.h"

enum { MOST_INFERRED_PROCESSES = 1000 };

/* Where a record has several for one of ours, the first counts. */
static const struct {
    const char *theirs, *ours;
    bool number;
} keys[] = {
    {"model_name", "model", false},
    {"model_xml", "model_path", false},
    {"device_serial", "target", false},
    {"niter", "requested_iterations", true},
    {"nireq", "requested_requests", true},
    {"nstreams", "requested_streams", false},
    {"infer_precision", "requested_precision", false},
    {"latency_median_ms", "median_ms", true},
    {"latency_med_ms", "median_ms", true},
    {"latency_mean_ms", "mean_ms", true},
    {"latency_avg_ms_mean", "mean_ms", true},
    {"latency_avg_ms", "mean_ms", true},
    {"latency_min_ms", "min_ms", true},
    {"latency_max_ms", "max_ms", true},
    {"latency_p90_ms", "p90_ms", true},
    {"latency_p99_ms", "p99_ms", true},
    {"duration_sec", "duration_s", true},
};

static const char *const statistics[] = {"throughput_fps_min",    "throughput_fps_max",
                                         "throughput_fps_median", "throughput_fps_stddev",
                                         "latency_avg_ms_median", NULL};
static const char *const other_numbers[] = {"throughput_fps_mean", "returncode", "timestamp", NULL};
/* Its records state only the settings of its matrix. */
static const char *const statable[] = {"device",  "api",       "requests", "streams",
                                       "threads", "precision", NULL};

bool im_ovmobilebench_recognize(const json_t *record) {
    static const char *const outcomes[] = {"throughput_fps", "throughput_fps_mean", "returncode",
                                           "latency_avg_ms", "latency_med_ms"};

    for (size_t i = 0; i < G_N_ELEMENTS(outcomes); i++) {
        if (json_object_get(record, outcomes[i]))
            return json_object_get(record, "model_name") || json_object_get(record, "model");
    }
    return false;
}

bool im_ovmobilebench_holds_number(const char *key) {
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (strcmp(keys[i].theirs, key) == 0)
            return keys[i].number;
    }
    return g_strv_contains(statistics, key) || g_strv_contains(other_numbers, key);
}

bool im_ovmobilebench_wrote(const json_t *record) {
    return !json_object_get(record, "runtime") && !json_object_get(record, "model");
}

static bool has(const json_t *record, const char *key) {
    return json_object_get(record, key) && !json_is_null(json_object_get(record, key));
}

static void translate_outcome(json_t *record) {
    const char *error = im_json_get_text(record, "error");
    bool failed = (error && *error) || fabs(im_json_get_number(record, "returncode")) > 0;

    /* An aggregated record has the outcome of its first repeat, and the figures of the others. */
    if (has(record, "throughput_fps_mean")) {
        json_object_set(record, "throughput_fps", json_object_get(record, "throughput_fps_mean"));
        if (failed && !has(record, "failed_repeats"))
            im_json_set_count(record, "failed_repeats", 1);
        if (failed)
            im_json_set_text(record, "repeat_error", error ? error : "no message");
        json_object_del(record, "error");
    } else if (failed) {
        im_json_set_text(record, "status", "failed");
    }
}

void im_ovmobilebench_translate(json_t *record) {
    double ended_unix_s = im_json_get_number(record, "timestamp");

    /* It knew no other runtime. */
    if (im_ovmobilebench_wrote(record))
        im_json_set_text(record, "runtime", "openvino");
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (has(record, keys[i].theirs) && !has(record, keys[i].ours))
            json_object_set(record, keys[i].ours, json_object_get(record, keys[i].theirs));
    }
    /* No date is this many seconds away. */
    if (ended_unix_s > 1e11)
        ended_unix_s /= 1000;
    if (!isnan(ended_unix_s))
        im_json_set_number(record, "started_unix_s",
                           ended_unix_s - fmax(im_json_get_number(record, "duration_s"), 0));
    translate_outcome(record);
}

void im_ovmobilebench_keep_statistics(const json_t *record, struct im_result *result) {
    for (const char *const *key = statistics; *key; key++) {
        if (json_is_number(json_object_get(record, *key)))
            im_result_set_extra(result, *key, json_incref(json_object_get(record, *key)));
    }
}

/* Up to three values follow from their mean and ends. Of more, take the most scattered ones that
 * those allow, drawn together if their deviation is known. */
static void infer_throughputs(struct im_result *result, double *values, size_t count) {
    double low = im_json_get_number(result->extra, "throughput_fps_min");
    double high = im_json_get_number(result->extra, "throughput_fps_max");
    double stddev = im_json_get_number(result->extra, "throughput_fps_stddev");
    double mean = result->figures.throughput_fps,
           excess = (mean - low) * (double)count - (high - low);

    values[0] = low;
    values[1] = high;
    for (size_t i = 2; i < count; i++) {
        values[i] = low + CLAMP(excess, 0, high - low);
        excess -= values[i] - low;
    }
    double shrink = count > 3 && stddev > 0 ? fmin(stddev / im_stats_stddev(values, count), 1) : 1;

    for (size_t i = 0; i < count; i++)
        values[i] = mean + (values[i] - mean) * shrink;
}

void im_ovmobilebench_complete(struct im_result *result) {
    int64_t count = MIN(result->repeats - MAX(result->failed_repeats, 0), MOST_INFERRED_PROCESSES);
    double low = im_json_get_number(result->extra, "throughput_fps_min");
    double values[MOST_INFERRED_PROCESSES];

    if (g_strcmp0(result->source.tool, IM_OVMOBILEBENCH) == 0)
        result->statable = statable;
    /* It counts failed repeats too, so equal ends may well be one run. */
    if (result->processes.count || count < 2 || !(result->figures.throughput_fps > 0) ||
        !(low > 0 && im_json_get_number(result->extra, "throughput_fps_max") > low))
        return;
    infer_throughputs(result, values, (size_t)count);
    result->processes.inferred = true;
    for (int64_t i = 0; i < count; i++) {
        struct im_process_figures process = {i, im_figures_unknown()};

        process.figures.throughput_fps = values[i];
        *IM_LIST_ADD(&result->processes, result->arena) = process;
    }
}
