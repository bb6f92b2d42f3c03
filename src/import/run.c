#include "import/run.h"

#include <math.h>
#include <string.h>

#include "protocol/fields.h"
#include "util/text.h"

static const struct {
    const char *cpp, *python, *setting;
} flags[] = {
    {"d", "target_device", "device"},
    {"hint", "perf_hint", "hint"},
    {"api", "api_type", "api"},
    {"niter", "number_iterations", "iterations"},
    {"t", "time", "time"},
    {"nireq", "number_infer_requests", "requests"},
    {"nstreams", "number_streams", "streams"},
    {"nthreads", "number_threads", "threads"},
    {"pin", "infer_threads_pinning", "pin"},
    {"b", "batch_size", "batch"},
    {"shape", "shape", "shape"},
    {"data_shape", "data_shape", "data_shape"},
    {"layout", "layout", "layout"},
    {"infer_precision", "infer_precision", "precision"},
    {"ip", "input_precision", "input_type"},
    {"op", "output_precision", "output_type"},
    {"load_config", "load_config", "config"},
    {"cache_dir", "cdir", "cache_dir"},
    {"max_irate", "maximum_inference_rate", "rate"},
};

static const struct {
    const char *property, *setting;
} properties[] = {
    {"NUM_STREAMS", "streams"},
    {"INFERENCE_NUM_THREADS", "threads"},
    {"INFERENCE_PRECISION_HINT", "precision"},
    {"PERFORMANCE_HINT", "hint"},
};

struct im_result *im_import_result_new(const char *tool, const char *name, size_t line) {
    struct im_result *result = im_result_new();

    result->origin = "imported";
    result->requested = json_object();
    result->effective = json_object();
    result->source.tool = tool;
    result->source.file = im_arena_strdup(result->arena, name);
    result->source.line = line ? (int64_t)line : IM_UNKNOWN;
    return result;
}

struct im_logged_run *im_logged_run_new(const char *name, size_t line) {
    struct im_logged_run *run = g_new0(struct im_logged_run, 1);

    run->result = im_import_result_new("benchmark_app", name, line);
    run->result->runtime.name = "openvino";
    run->read_ms = run->reshape_ms = run->compile_ms = run->duration_ms = NAN;
    run->tables = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    return run;
}

void im_logged_run_free(struct im_logged_run *run) {
    if (!run)
        return;
    im_result_free(run->result);
    g_ptr_array_unref(run->tables);
    g_free(run);
}

static void set_setting(json_t *settings, const char *key, const char *value) {
    int64_t count;

    if (im_parse_int(value, &count) && count >= 0)
        im_json_set_count(settings, key, count);
    else if (*value)
        im_json_set_text(settings, key, value);
}

void im_import_set_model_path(struct im_result *result, const char *path) {
    const char *base = path + strlen(path);

    while (base > path && !strchr("/\\", base[-1]))
        base--;
    const char *dot = strrchr(base, '.');

    result->model.path = im_arena_strdup(result->arena, path);
    result->model.name =
        im_arena_strndup(result->arena, base, dot > base ? (size_t)(dot - base) : strlen(base));
}

void im_logged_run_set_flag(struct im_logged_run *run, const char *flag, const char *value) {
    flag += strspn(flag, "-");
    if (*value && (strcmp(flag, "m") == 0 || strcmp(flag, "path_to_model") == 0)) {
        im_import_set_model_path(run->result, value);
        run->has_flags = true;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
        if (strcmp(flag, flags[i].cpp) == 0 || strcmp(flag, flags[i].python) == 0)
            set_setting(run->result->requested, flags[i].setting, value);
    }
}

void im_logged_run_set_effective(struct im_logged_run *run, const char *key, const char *value) {
    /* 0 threads or requests means that the runtime chose, and did not say what. */
    if (strcmp(value, "0") != 0)
        set_setting(run->result->effective, key, value);
}

/* Python prints "<Type: 'float32'>" and "PerformanceMode.LATENCY". */
static char *plain_value(const char *value) {
    static const char *const types[][2] = {
        {"'float32'", "f32"}, {"'float16'", "f16"}, {"'bfloat16'", "bf16"}, {"'int8_t'", "i8"},
        {"'uint8_t'", "u8"},  {"'dynamic'", ""},    {"'undefined'", ""},
    };
    const char *dot = strrchr(value, '.');

    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (strstr(value, types[i][0]))
            return g_strdup(types[i][1]);
    }
    return g_ascii_strdown(dot ? dot + 1 : value, -1);
}

void im_logged_run_add_property(struct im_logged_run *run, const char *name, const char *value) {
    struct im_result *result = run->result;
    json_t *property = json_object();

    im_json_set_text(property, "name", name);
    im_json_set_text(property, "value", value);
    im_json_set_text(property, "device", NULL);
    if (!result->properties)
        result->properties = json_array();
    json_array_append_new(result->properties, property);

    if (strcmp(name, "NETWORK_NAME") == 0 && !result->model.name && *value)
        result->model.name = im_arena_strdup(result->arena, value);
    for (size_t i = 0; i < G_N_ELEMENTS(properties); i++) {
        if (strcmp(name, properties[i].property) == 0 &&
            !json_object_get(result->effective, properties[i].setting)) {
            g_autofree char *plain = plain_value(value);

            im_logged_run_set_effective(run, properties[i].setting, plain);
        }
    }
}

void im_logged_run_set_percentile(struct im_logged_run *run, int64_t percent, double latency_ms) {
    struct im_figures *latency = &run->result->figures;

    if (percent == 50) {
        latency->median_ms = latency_ms;
        return;
    }
    json_t *percentile = json_object();

    if (percent == 90)
        latency->p90_ms = latency_ms;
    if (percent == 99)
        latency->p99_ms = latency_ms;
    im_json_set_count(percentile, "percent", percent);
    im_json_set_number(percentile, "latency_ms", latency_ms);
    im_result_set_extra(run->result, "percentile", percentile);
}

void im_logged_run_add_shape_group(struct im_logged_run *run, const char *shapes) {
    json_t *group = json_object();

    im_json_set_text(group, "shapes", shapes);
    im_json_set(group, "latency_ms", json_object());
    if (!json_object_get(run->result->extra, "shape_groups"))
        im_result_set_extra(run->result, "shape_groups", json_array());
    json_array_append_new(json_object_get(run->result->extra, "shape_groups"), group);
}

void im_logged_run_set_group_latency(struct im_logged_run *run, const char *label,
                                     double latency_ms) {
    json_t *groups = json_object_get(run->result->extra, "shape_groups");
    json_t *group = json_array_get(groups, json_array_size(groups) - 1);
    g_autofree char *key = g_ascii_isdigit(*label)
                               ? g_strdup_printf("p%.*s", (int)strcspn(label, " "), label)
                               : g_ascii_strdown(label, -1);

    if (group)
        im_json_set_number(json_object_get(group, "latency_ms"),
                           g_str_has_prefix(key, "av") ? "mean" : key, latency_ms);
}

void im_logged_run_add_counter(struct im_logged_run *run, const struct im_counter *counter) {
    struct im_arena *arena = run->result->arena;
    struct im_counter copy = *counter;

    if (g_str_has_prefix(copy.status, "Status."))
        copy.status += strlen("Status.");
    copy.name = im_arena_strdup(arena, copy.name);
    copy.status = im_arena_strdup(arena, copy.status);
    copy.op = im_arena_strdup(arena, copy.op);
    copy.kernel = im_arena_strdup(arena, copy.kernel);
    if (!run->counters) {
        run->counters = g_array_new(FALSE, FALSE, sizeof copy);
        g_ptr_array_add(run->tables, run->counters);
    }
    g_array_append_val(run->counters, copy);
}

void im_logged_run_end_table(struct im_logged_run *run) {
    run->counters = NULL;
}

bool im_logged_run_has_counters(const struct im_logged_run *run) {
    return run->tables->len > 0;
}

static bool has_figures(const struct im_logged_run *run) {
    const struct im_result *result = run->result;

    return !isnan(result->figures.throughput_fps) || !isnan(result->figures.median_ms) ||
           !isnan(result->figures.mean_ms);
}

static double table_total_ms(const GArray *table) {
    double total_ms = 0;

    for (size_t i = 0; i < table->len; i++)
        total_ms += g_array_index(table, struct im_counter, i).time_ms;
    return total_ms;
}

/* Names are cut short and so not unique; rows that look the same keep their order. */
static int by_identity(const void *a, const void *b) {
    const struct im_counter *x = *(struct im_counter *const *)a,
                            *y = *(struct im_counter *const *)b;
    int order = strcmp(x->name, y->name);

    return order ? order : g_strcmp0(x->op, y->op);
}

/* -pcsort orders each table by its own times. */
static GPtrArray *rows_by_identity(GArray *table) {
    GPtrArray *rows = g_ptr_array_sized_new(table->len);

    for (size_t i = 0; i < table->len; i++)
        g_ptr_array_add(rows, &g_array_index(table, struct im_counter, i));
    g_ptr_array_sort(rows, by_identity);
    return rows;
}

static bool same_rows(const GPtrArray *a, const GPtrArray *b) {
    for (size_t i = 0; a->len == b->len && i < a->len; i++) {
        if (by_identity(&a->pdata[i], &b->pdata[i]) != 0)
            return false;
    }
    return a->len == b->len;
}

/* There is a table per request. Those that ran and list the same rows are averaged into the first.
 */
static GArray *average_tables(GPtrArray *tables) {
    g_autoptr(GPtrArray) mean_rows = NULL;
    GArray *mean = tables->pdata[0];
    double count = 1;

    for (size_t t = 0; t < tables->len; t++) {
        if (!(table_total_ms(tables->pdata[t]) > 0))
            continue;
        g_autoptr(GPtrArray) rows = rows_by_identity(tables->pdata[t]);

        if (!mean_rows) {
            mean = tables->pdata[t];
            mean_rows = g_steal_pointer(&rows);
        } else if (same_rows(mean_rows, rows)) {
            count++;
            for (size_t i = 0; i < rows->len; i++) {
                struct im_counter *into = mean_rows->pdata[i];
                const struct im_counter *row = rows->pdata[i];

                into->time_ms += (row->time_ms - into->time_ms) / count;
                into->cpu_ms += (row->cpu_ms - into->cpu_ms) / count;
            }
        }
    }
    return mean;
}

static void set_stages(struct im_result *result, const GArray *table) {
    struct im_profile *profile = result->profile = im_profile_new(result->arena);
    double total_ms = table_total_ms(table);

    for (size_t i = 0; i < table->len; i++) {
        const struct im_counter *counter = &g_array_index(table, struct im_counter, i);
        struct im_profile_row stage = im_profile_row_unknown();

        stage.index = (int64_t)i + 1;
        stage.name = counter->name;
        stage.op = counter->op;
        stage.kernel = counter->kernel;
        stage.time_ms = counter->time_ms;
        stage.share = total_ms > 0 ? counter->time_ms / total_ms : NAN;
        stage.cpu_ms = counter->cpu_ms;
        stage.status = counter->status;
        *IM_LIST_ADD(&profile->stages, result->arena) = stage;
    }
    profile->total_ms = round(total_ms * 1e6) / 1e6;
}

/* Our defaults differ from benchmark_app's, so those that it applied are spelled out. */
static void complete_request(struct im_result *result) {
    json_t *api = json_object_get(result->effective, "api");
    json_t *hint = json_object_get(result->effective, "hint");
    bool async = g_strcmp0(json_string_value(api), "async") == 0;

    if (async)
        json_object_set(result->requested, "api", api);
    if (async && hint && !json_object_get(result->requested, "hint"))
        json_object_set(result->requested, "hint", hint);
}

static void set_command(struct im_result *result) {
    g_autoptr(GString) command = g_string_new("infermeter bench");
    g_autofree char *model = im_text_shell_word(result->model.path);

    g_string_append_printf(command, " %s", model);
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
        g_autofree char *value =
            im_json_plain(json_object_get(result->requested, flags[i].setting));
        g_autofree char *word = value ? im_text_shell_word(value) : NULL;

        if (word)
            g_string_append_printf(command, " -%s %s", flags[i].cpp, word);
    }
    result->command = im_arena_strdup(result->arena, command->str);
}

static void set_times(struct im_logged_run *run) {
    struct im_result *result = run->result;
    double load_ms = run->compile_ms + (isnan(run->read_ms) ? 0 : run->read_ms) +
                     (isnan(run->reshape_ms) ? 0 : run->reshape_ms);

    result->figures.load_ms = round(load_ms * 1e6) / 1e6;
    result->duration_s = run->duration_ms / 1000;
    im_result_set_extra(result, "read_ms", im_json_number(run->read_ms));
    im_result_set_extra(result, "compile_ms", im_json_number(run->compile_ms));
    im_result_set_extra(result, "duration_ms", im_json_number(run->duration_ms));
}

/* Most releases print two decimals, however short the time. */
static void warn_if_coarse(struct im_result *result) {
    const struct im_figures *latency = &result->figures;
    double hundredths = latency->median_ms * 100;

    if (hundredths < 20 && fabs(hundredths - round(hundredths)) < 1e-9)
        im_result_warn(result, "rounded",
                       "the latencies are rounded to 0.01 ms, which is coarse for a median of "
                       "%.2f ms; compare the throughput",
                       latency->median_ms);
}

struct im_result *im_logged_run_finish(struct im_logged_run *run, const char *error) {
    struct im_result *result = run->result;

    set_times(run);
    result->batch = im_json_get_count(result->effective, "batch");
    im_result_derive_rates(result);
    if (run->has_flags) {
        complete_request(result);
        set_command(result);
    }
    if (im_logged_run_has_counters(run))
        set_stages(result, average_tables(run->tables));

    if (has_figures(run)) {
        if (error)
            im_result_warn(result, "error_in_log", "the run ended, but reported: %s", error);
        if (isnan(result->figures.throughput_fps))
            im_result_warn(result, "incomplete_log", "the file ends before the throughput");
        warn_if_coarse(result);
    } else if (im_logged_run_has_counters(run) && !error) {
        im_result_warn(result, "counters_only", "the file has layer times, but no overall figures");
    } else {
        result->error_kind = IM_ERR_RUNTIME;
        result->error = im_arena_strdup(
            result->arena, error ? error : "the run stops before its results, and gives no cause");
    }
    return g_steal_pointer(&run->result);
}
