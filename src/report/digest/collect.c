/* Turns results into rows as they are read. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "report/digest/digest.h"
#include "result/identity.h"
#include "saved/load.h"

enum { MOST_LAYERS = 400, MOST_OPERATORS = 6 };

/* What exporters and front ends call a network that has no name. */
static const char *const stock_names[] = {
    "main_graph", "main",  "torch_jit", "torch-jit-export", "tf2onnx",
    "graph",      "model", "Model0",    "Model1",           NULL,
};

static void free_repeat(void *pointer) {
    struct im_repeat *repeat = pointer;

    json_decref(repeat->requested);
    json_decref(repeat->effective);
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
    report->comparisons = g_ptr_array_new();
    report->own_comparisons = g_ptr_array_new_with_free_func((GDestroyNotify)im_comparison_free);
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
    g_ptr_array_unref(report->comparisons);
    g_ptr_array_unref(report->own_comparisons);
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

static struct im_layer_times keep_profile(const struct im_profile *source, struct im_arena *arena) {
    if (!source)
        return (struct im_layer_times){0};
    struct im_layer_times profile = {
        .stages = !source->layers.count,
        .unattributed_ms = source->unattributed_ms,
        .overhead_ms = source->profiler_overhead_ms,
    };
    const struct im_profile_rows *list = profile.stages ? &source->stages : &source->layers;
    g_autofree struct im_layer_time *all = g_new(struct im_layer_time, list->count + 1);

    for (size_t i = 0; i < list->count; i++) {
        const struct im_profile_row *row = &list->items[i];
        struct im_layer_time layer = {row->name, row->op, row->kernel, row->time_ms};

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

static void keep_remarks(struct im_repeat *repeat, const struct im_result *result,
                         struct im_arena *arena) {
    for (size_t i = 0; i < result->warnings.count; i++) {
        const struct im_warning *warning = &result->warnings.items[i];

        if (warning->message)
            im_warnings_add(&repeat->warnings, arena, warning->code, "%s", warning->message);
    }
    for (size_t i = 0; i < result->notes.count; i++)
        im_strings_add(&repeat->notes, arena, result->notes.items[i]);
    for (size_t i = 0; result->profile && i < result->profile->findings.count; i++) {
        const struct im_finding *finding = &result->profile->findings.items[i];
        g_autofree char *text = g_strjoin(" ", finding->message, finding->next_step, NULL);

        im_strings_add(&repeat->findings, arena, text);
    }
    for (size_t i = 0; i < result->inputs.count; i++) {
        const struct im_tensor_info *input = &result->inputs.items[i];

        *IM_LIST_ADD(&repeat->inputs, arena) =
            (struct im_tensor_info){im_arena_strdup(arena, input->name),
                                    im_arena_strdup(arena, input->type), input->shape, NULL};
    }
}

static struct im_repeat *keep_repeat(const struct im_result *result, struct im_arena *arena) {
    struct im_repeat *repeat = im_arena_alloc(arena, sizeof *repeat);

    *repeat = (struct im_repeat){
        .figures = result->figures,
        .error = im_arena_strdup(arena, result->error),
        .command = im_arena_strdup(arena, result->command),
        .requested = json_incref(result->requested),
        .effective = json_incref(result->effective),
        .sketch = im_sketch_of(result, arena),
        .profile = keep_profile(result->profile, arena),
        .stands_for = (double)MAX(result->repeats, 1),
        .failed = (double)MAX(result->failed_repeats, 0),
        .least_fps = im_json_get_number(result->extra, "throughput_fps_min"),
        .most_fps = im_json_get_number(result->extra, "throughput_fps_max"),
    };
    keep_remarks(repeat, result, arena);
    return repeat;
}

static json_t *stated_settings(const struct im_identity *identity, bool with_unset) {
    json_t *settings = json_object();

    for (size_t i = 0; i < identity->settings.count; i++) {
        const struct im_setting *setting = &identity->settings.items[i];

        if (setting->role == IM_ROLE_SETTING && (with_unset || !setting->unset))
            im_json_set_text(settings, setting->name, setting->value);
    }
    return settings;
}

static void copy_as_text(json_t *into, const char *key, const json_t *value) {
    g_autofree char *text = im_json_plain(value);

    if (text && !json_object_get(into, key))
        im_json_set_text(into, key, text);
}

/* Beyond a case's identity, whatever else a sweep may have varied. */
static json_t *settings_of(const struct im_result *result, const struct im_identity *identity) {
    json_t *settings = stated_settings(identity, true), *value;
    const char *runtime = im_json_get_text(result->requested, "runtime"), *key;

    json_object_foreach (result->run.axes, key, value) {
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
    json_t *const sources[] = {result->run.model_tags, result->run.tags};
    json_t *tags = json_object(), *value;
    const char *name;

    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        json_object_foreach (sources[i], name, value) {
            g_autofree char *key = g_strconcat("tags_", name, NULL);

            copy_as_text(tags, key, value);
        }
    }
    return tags;
}

static const char *source_of(const struct im_result *result, struct im_arena *arena) {
    const char *file = result->source.file;
    int64_t line = result->source.line;

    return file && line > 0 ? im_arena_printf(arena, "%s:%jd", file, (intmax_t)line)
                            : im_arena_strdup(arena, file);
}

/* Logs of different models must not be ranked against each other under one stock name. */
static const char *model_of(const struct im_result *result, struct im_arena *arena) {
    const char *file = result->source.file;
    const char *name = result->model.name;
    bool stock = !name || g_strv_contains(stock_names, name) || strstr(name, "Frontend_IR");

    if (!file || !stock || result->model.path)
        return im_arena_strdup(arena, name);
    return name ? im_arena_printf(arena, "%s (%s)", name, file) : im_arena_strdup(arena, file);
}

static struct im_row *new_row(struct im_report *report, const struct im_result *result,
                              const struct im_identity *identity, const char *file,
                              const char *run_key, const char *exact_key) {
    struct im_arena *arena = report->arena;
    struct im_row *row = im_arena_alloc(arena, sizeof *row);
    const struct im_row *before =
        report->all_rows->len ? report->all_rows->pdata[report->all_rows->len - 1] : NULL;
    const char *run_id = result->run.id;
    const char *model = model_of(result, arena);
    g_autofree char *case_key = im_identity_key(identity, IM_IDENTITY_CASE);
    double run_started_unix_s = result->run.attempt_started_unix_s;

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
        .settings = settings_of(result, identity),
        .identity = stated_settings(identity, false),
        .tags = tags_of(result),
        .target_facts = json_incref(before && json_equal(before->target_facts, result->target)
                                        ? before->target_facts
                                        : result->target),
        .repeats = g_ptr_array_new_with_free_func(free_repeat),
    };
    row->experiment = result->run.attempt ? row->run : NULL;
    g_ptr_array_add(report->all_rows, row);
    return row;
}

/* A store and the files that were written from it hold the same results. An aggregated record has
 * the id of its first repeat, but cannot stand in for that. */
static bool was_added(struct im_report *report, const struct im_result *result) {
    if (!result->id)
        return false;
    if (result->repeats > 1)
        return g_hash_table_contains(report->result_ids, result->id);
    return !g_hash_table_add(report->result_ids, g_strdup(result->id));
}

/* Results of one `file` that are of the same case are repeats, unless they are to stay `apart`. */
static void add_result(struct im_report *report, const struct im_result *result, const char *file,
                       bool apart) {
    if (!apart && was_added(report, result))
        return;
    const char *attempt = result->run.attempt;
    const char *run_id = result->run.id;
    g_autofree char *run_key = g_strjoin("\n", attempt ? attempt : file, run_id, NULL);
    const struct im_identity *identity = im_identity_of(result, report->arena);
    g_autofree char *exact = im_identity_key(identity, IM_IDENTITY_EXACT);
    g_autofree char *exact_key = g_strdup_printf(
        "%s%jd;%zu", exact, (intmax_t)im_json_get_count(result->requested, "iterations"),
        apart ? (size_t)report->all_rows->len + 1 : 0);
    /* A case that fails early never learns its runtime's version, so the id goes first. */
    char *key = result->case_id && attempt && !apart
                    ? g_strconcat(run_key, result->case_id, NULL)
                    : g_strconcat(run_key, exact_key, result->case_id, NULL);
    struct im_row *row =
        report->options.each_repeat ? NULL : g_hash_table_lookup(report->row_by_key, key);

    if (!row)
        row = new_row(report, result, identity, file, run_key, exact_key);
    if (!row->version)
        row->version = im_arena_strdup(report->arena, result->runtime.version);
    if (report->options.each_repeat && result->run.repeat >= 0)
        im_json_set(row->settings, "repeat", json_sprintf("%jd", (intmax_t)result->run.repeat));
    g_hash_table_replace(report->row_by_key, key, row);
    g_ptr_array_add(row->repeats, keep_repeat(result, report->arena));
}

void im_report_add_comparison(struct im_report *report, struct im_comparison *comparison) {
    g_ptr_array_add(report->comparisons, comparison);
}

bool im_report_is_comparison(const struct im_report *report) {
    return report->comparisons->len > 0 && !report->has_uncompared;
}

struct reading {
    struct im_report *report;
    const char *path;
};

static bool take_result(struct im_result *result, void *context, struct im_error *err) {
    const struct reading *reading = context;
    const char *run_id = reading->report->options.run_id;

    (void)err;
    reading->report->has_uncompared = true;
    if (!run_id || g_strcmp0(result->run.id, run_id) == 0)
        add_result(reading->report, result, reading->path, false);
    im_result_free(result);
    return true;
}

static void take_comparison(struct im_comparison *comparison, void *context) {
    struct reading *reading = context;

    g_ptr_array_add(reading->report->own_comparisons, comparison);
    im_report_add_comparison(reading->report, comparison);
    for (guint i = 0; i < comparison->results->len; i++)
        add_result(reading->report, comparison->results->pdata[i], reading->path, true);
}

bool im_report_read(struct im_report *report, const char *path, struct im_error *err) {
    struct reading reading = {report, path};
    const struct im_results_sink sink = {take_result, take_comparison, .context = &reading,
                                         .history = true, .without_properties = true};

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
                   collection->comparison && !collection->comparison->of_saved);
    im_report_finish(report, &cannot_fail);
    return report;
}
