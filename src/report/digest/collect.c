/* Turns results into rows as they are read. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "report/digest/digest.h"
#include "saved/identity.h"
#include "saved/load.h"

enum { MOST_LAYERS = 400, MOST_OPERATORS = 6 };

/* What exporters and front ends call a network that has no name. */
static const char *const stock_names[] = {
    "main_graph", "main",  "torch_jit", "torch-jit-export", "tf2onnx",
    "graph",      "model", "Model0",    "Model1",           NULL,
};

static void free_repeat(void *pointer) {
    struct im_repeat *repeat = pointer;

    json_decref(repeat->warnings);
    json_decref(repeat->findings);
    json_decref(repeat->notes);
    json_decref(repeat->requested);
    json_decref(repeat->effective);
    json_decref(repeat->inputs);
}

static void free_row(void *pointer) {
    struct im_row *row = pointer;

    json_decref(row->settings);
    json_decref(row->identity);
    json_decref(row->tags);
    json_decref(row->target_facts);
    g_ptr_array_unref(row->repeats);
}

struct im_report *im_report_new(const struct im_report_options *options) {
    struct im_report *report = g_new0(struct im_report, 1);

    report->arena = im_arena_new();
    report->options = *options;
    report->all_rows = g_ptr_array_new_with_free_func(free_row);
    report->row_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    report->result_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    report->comparisons = json_array();
    return report;
}

void im_report_free(struct im_report *report) {
    if (!report)
        return;
    GPtrArray *arrays[] = {report->rows,     report->history,  report->groups,
                           report->failures, report->warnings, report->settings,
                           report->tags,     report->varying,  report->all_rows};

    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_clear_pointer(&arrays[i], g_ptr_array_unref);
    g_hash_table_unref(report->row_by_key);
    g_hash_table_unref(report->result_ids);
    json_decref(report->comparisons);
    im_arena_free(report->arena);
    g_free(report);
}

static int slowest_first(const void *a, const void *b) {
    double x = ((const struct im_layer_time *)a)->time_ms;
    double y = ((const struct im_layer_time *)b)->time_ms;

    return (x < y) - (x > y);
}

static void keep_operators(struct im_layer_times *profile, const struct im_layer_time *all,
                           struct im_arena *arena) {
    g_autoptr(GHashTable) by_op = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree struct im_layer_time *sums = g_new0(struct im_layer_time, profile->count_in_all);
    size_t count = 0;

    for (size_t i = 0; i < profile->count_in_all; i++) {
        if (!all[i].op)
            continue;
        struct im_layer_time *sum = g_hash_table_lookup(by_op, all[i].op);

        if (!sum) {
            sum = &sums[count++];
            sum->op = im_arena_strdup(arena, all[i].op);
            g_hash_table_insert(by_op, (char *)sum->op, sum);
        }
        sum->time_ms += all[i].time_ms;
    }
    qsort(sums, count, sizeof *sums, slowest_first);
    profile->operator_count = MIN(count, MOST_OPERATORS);
    profile->operators = im_arena_copy(arena, sums, profile->operator_count * sizeof *sums);
}

static struct im_layer_times keep_profile(const json_t *extra, struct im_arena *arena) {
    struct im_layer_times profile = {
        .stages = !json_array_size(json_object_get(extra, "layers")),
        .unattributed_ms = im_json_get_number(extra, "unattributed_ms"),
        .overhead_ms = im_json_get_number(extra, "profiler_overhead_ms"),
    };
    const json_t *list = json_object_get(extra, profile.stages ? "stages" : "layers");
    g_autofree struct im_layer_time *all = g_new(struct im_layer_time, json_array_size(list) + 1);
    size_t index;
    json_t *item;

    json_array_foreach (list, index, item) {
        struct im_layer_time layer = {im_json_get_text(item, "name"), im_json_get_text(item, "op"),
                                      im_json_get_text(item, "kernel"),
                                      im_json_get_number(item, "time_ms")};

        if (layer.time_ms > 0) {
            all[profile.count_in_all++] = layer;
            profile.total_ms += layer.time_ms;
        }
    }
    if (profile.count_in_all == 0)
        return profile;
    qsort(all, profile.count_in_all, sizeof *all, slowest_first);
    keep_operators(&profile, all, arena);
    profile.count = MIN(profile.count_in_all, MOST_LAYERS);
    profile.layers = im_arena_array(arena, profile.count, sizeof *all);
    for (size_t i = 0; i < profile.count; i++)
        profile.layers[i] = (struct im_layer_time){
            im_arena_strdup(arena, all[i].name), im_arena_strdup(arena, all[i].op),
            im_arena_strdup(arena, all[i].kernel), all[i].time_ms};
    return profile;
}

static double known(int64_t count) {
    return count >= 0 ? (double)count : NAN;
}

static struct im_repeat *keep_repeat(const struct im_result *result, struct im_arena *arena) {
    const struct im_latency *latency = &result->latency;
    struct im_repeat *repeat = im_arena_alloc(arena, sizeof *repeat);

    *repeat = (struct im_repeat){
        .figures = {latency->median_ms, latency->mean_ms, latency->p90_ms, latency->p99_ms,
                    latency->min_ms, latency->max_ms, latency->stddev_ms, result->throughput_fps,
                    known(result->iterations), result->load_ms, result->first_inference_ms,
                    known(result->peak_rss_bytes), result->cpu_utilization,
                    result->trimmed.average_all_ms, result->energy_mj,
                    im_result_gmacs_per_s(result)},
        .error = im_arena_strdup(arena, result->error),
        .command = im_arena_strdup(arena, result->command),
        .warnings = json_incref(result->warnings),
        .findings = json_incref(json_object_get(result->extra, "findings")),
        .notes = json_incref(json_object_get(result->extra, "notes")),
        .requested = json_incref(result->requested),
        .effective = json_incref(result->effective),
        .inputs = json_incref(result->inputs),
        .sketch = im_sketch_of(result, arena),
        .profile = keep_profile(result->extra, arena),
        .stands_for = fmax(1, im_json_get_number(result->extra, "repeats")),
        .failed = fmax(0, im_json_get_number(result->extra, "failed_repeats")),
        .least_fps = im_json_get_number(result->extra, "throughput_fps_min"),
        .most_fps = im_json_get_number(result->extra, "throughput_fps_max"),
    };
    return repeat;
}

static void copy_as_text(json_t *into, const char *key, const json_t *value) {
    g_autofree char *text = im_json_plain(value);

    if (text && !json_object_get(into, key))
        im_json_set_text(into, key, text);
}

/* Beyond a case's identity, whatever else a sweep may have varied. */
static json_t *settings_of(const struct im_result *result) {
    json_t *settings = im_identity_stated(result), *value;
    const char *runtime = im_json_get_text(result->requested, "runtime"), *key;

    json_object_foreach (json_object_get(result->extra, "axes"), key, value) {
        if (!im_field_info(key))
            copy_as_text(settings, key, value);
    }
    copy_as_text(settings, "requested_iterations",
                 json_object_get(result->requested, "iterations"));
    if (runtime && strchr(runtime, '/'))
        im_json_set_text(settings, "runtime_path", runtime);
    return settings;
}

static json_t *tags_of(const struct im_result *result) {
    static const char *const sources[] = {"model_tags", "tags"};
    json_t *tags = json_object(), *value;
    const char *name;

    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        json_object_foreach (json_object_get(result->extra, sources[i]), name, value) {
            g_autofree char *key = g_strconcat("tags_", name, NULL);

            copy_as_text(tags, key, value);
        }
    }
    return tags;
}

static const char *source_of(const struct im_result *result, struct im_arena *arena) {
    const json_t *source = json_object_get(result->extra, "source");
    const char *file = im_json_get_text(source, "file");
    int64_t line = im_json_get_count(source, "line");

    return file && line > 0 ? im_arena_printf(arena, "%s:%jd", file, (intmax_t)line)
                            : im_arena_strdup(arena, file);
}

/* Logs of different models must not be ranked against each other under one stock name. */
static const char *model_of(const struct im_result *result, struct im_arena *arena) {
    const char *file = im_json_get_text(json_object_get(result->extra, "source"), "file");
    const char *name = result->model.name;
    bool stock = !name || g_strv_contains(stock_names, name) || strstr(name, "Frontend_IR");

    if (!file || !stock || result->model.path)
        return im_arena_strdup(arena, name);
    return name ? im_arena_printf(arena, "%s (%s)", name, file) : im_arena_strdup(arena, file);
}

static struct im_row *new_row(struct im_report *report, const struct im_result *result,
                              const char *file, const char *run_key, const char *exact_key) {
    struct im_arena *arena = report->arena;
    struct im_row *row = im_arena_alloc(arena, sizeof *row);
    const struct im_row *before =
        report->all_rows->len ? report->all_rows->pdata[report->all_rows->len - 1] : NULL;
    const char *run_id = im_json_get_text(result->extra, "run_id");
    const char *model = model_of(result, arena);
    g_autofree char *case_key = im_identity_key(result, IM_IDENTITY_CASE);
    double run_started_unix_s = im_json_get_number(result->extra, "attempt_started_unix_s");

    *row = (struct im_row){
        .model = model,
        .model_path = im_arena_strdup(arena, result->model.path),
        .model_sha256 = im_arena_strdup(arena, result->model.sha256),
        .target = im_arena_strdup(arena, im_json_get_text(result->target, "name")),
        .runtime = im_arena_strdup(arena, result->runtime.name),
        .version = im_arena_strdup(arena, result->runtime.version),
        .origin = im_arena_strdup(arena, result->origin),
        .source = source_of(result, arena),
        .case_key = im_arena_printf(arena, "%s%s", case_key, model ? model : ""),
        .exact_key = im_arena_strdup(arena, exact_key),
        .run_key = im_arena_strdup(arena, run_key),
        .run = im_arena_strdup(arena, run_id ? run_id : file),
        .started_unix_s = isnan(run_started_unix_s) ? result->started_unix_s : run_started_unix_s,
        .arrival = report->all_rows->len,
        .settings = settings_of(result),
        .identity = im_identity_settings(result),
        .tags = tags_of(result),
        .target_facts = json_incref(before && json_equal(before->target_facts, result->target)
                                        ? before->target_facts
                                        : result->target),
        .repeats = g_ptr_array_new_with_free_func(free_repeat),
    };
    row->experiment = json_object_get(result->extra, "attempt") ? row->run : NULL;
    g_ptr_array_add(report->all_rows, row);
    return row;
}

/* A store and the files that were written from it hold the same results. An aggregated record has
 * the id of its first repeat, but cannot stand in for that. */
static bool was_added(struct im_report *report, const struct im_result *result) {
    if (!result->id)
        return false;
    if (im_json_get_number(result->extra, "repeats") > 1)
        return g_hash_table_contains(report->result_ids, result->id);
    return !g_hash_table_add(report->result_ids, g_strdup(result->id));
}

/* Results of one `file` that are of the same case are repeats, unless they are to stay `apart`. */
static void add_result(struct im_report *report, const struct im_result *result, const char *file,
                       bool apart) {
    if (!apart && was_added(report, result))
        return;
    const char *attempt = im_json_get_text(result->extra, "attempt");
    const char *run_id = im_json_get_text(result->extra, "run_id");
    g_autofree char *run_key = g_strjoin("\n", attempt ? attempt : file, run_id, NULL);
    g_autofree char *identity = im_identity_key(result, IM_IDENTITY_EXACT);
    g_autofree char *exact_key = g_strdup_printf(
        "%s%jd;%zu", identity, (intmax_t)im_json_get_count(result->requested, "iterations"),
        apart ? (size_t)report->all_rows->len + 1 : 0);
    /* A case that fails early never learns its runtime's version, so the id goes first. */
    char *key = result->case_id && attempt && !apart
                    ? g_strconcat(run_key, result->case_id, NULL)
                    : g_strconcat(run_key, exact_key, result->case_id, NULL);
    struct im_row *row =
        report->options.each_repeat ? NULL : g_hash_table_lookup(report->row_by_key, key);

    if (!row)
        row = new_row(report, result, file, run_key, exact_key);
    if (!row->version)
        row->version = im_arena_strdup(report->arena, result->runtime.version);
    if (report->options.each_repeat)
        copy_as_text(row->settings, "repeat", json_object_get(result->extra, "repeat"));
    g_hash_table_replace(report->row_by_key, key, row);
    g_ptr_array_add(row->repeats, keep_repeat(result, report->arena));
}

void im_report_add_comparison(struct im_report *report, json_t *document) {
    json_array_append(report->comparisons, document);
}

bool im_report_is_comparison(const struct im_report *report) {
    return json_array_size(report->comparisons) > 0 && !report->has_uncompared;
}

struct reading {
    struct im_report *report;
    const char *path;
    bool comparison;
};

static bool take_result(struct im_result *result, void *context, struct im_error *err) {
    const struct reading *reading = context;
    const char *run_id = reading->report->options.run_id;

    (void)err;
    reading->report->has_uncompared |= !reading->comparison;
    if (!run_id || im_result_is_of_run(result, run_id))
        add_result(reading->report, result, reading->path, reading->comparison);
    im_result_free(result);
    return true;
}

static void take_comparison(json_t *document, void *context) {
    struct reading *reading = context;

    reading->comparison = true;
    im_report_add_comparison(reading->report, document);
}

bool im_report_read(struct im_report *report, const char *path, struct im_error *err) {
    struct reading reading = {report, path, false};
    const struct im_results_sink sink = {take_result, take_comparison, &reading, .history = true,
                                         .without_properties = true};

    return im_results_read(path, &sink, err);
}

struct im_report *im_report_of(const struct im_collection *collection) {
    struct im_report *report =
        im_report_new(&(struct im_report_options){.title = collection->title});
    struct im_error cannot_fail = {0}; /* only options can be wrong */

    if (collection->comparison)
        im_report_add_comparison(report, collection->comparison);
    for (size_t i = 0; collection->results && i < collection->results->len; i++)
        add_result(report, collection->results->pdata[i], "",
                   json_object_get(collection->comparison, "candidates") != NULL);
    im_report_finish(report, &cannot_fail);
    return report;
}
