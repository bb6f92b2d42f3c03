#include "experiment/sinks/records.h"

#include <string.h>

#include "experiment/dialect/dialect.h"
#include "result/flat.h"

enum { MOST_LEFT_OUT_NAMED = 5 };

/* A pass over the store, one case at a time. */
struct pass {
    const struct im_experiment *experiment;
    void (*visit)(json_t *record, void *context); /* NULL: only find what the filters leave out */
    void *context;
    GString *left_out;
    size_t left_out_count;
};

static json_t *or_empty(json_t *object) {
    return object ? json_deep_copy(object) : json_object();
}

/* Both without what the record has under keys of its own. */
static void add_settings(json_t *record, const struct im_result *result,
                         const struct im_identity *identity) {
    json_t *axes = or_empty(result->run.axes), *requested = json_object();

    for (size_t i = 0; i < identity->settings.count; i++)
        im_json_set_text(requested, identity->settings.items[i].name,
                         identity->settings.items[i].value);
    for (const struct im_dialect_axis *axis = im_dialect_axes; axis->key; axis++) {
        json_object_del(axes, axis->option);
        json_object_del(requested, axis->option);
    }
    im_json_set(record, "axes", axes);
    im_json_set(record, "requested", requested);
    im_json_set(record, "effective", or_empty(result->effective));
}

static void add_place(json_t *record, const struct im_result *result,
                      const struct im_experiment *experiment) {
    im_json_set_text(record, "device_serial", result->run.device_serial);
    im_json_set(record, "device_info", or_empty(result->run.device_info));
    im_json_set(record, "project", im_experiment_project(experiment));
    im_json_set(record, "model_tags", or_empty(result->run.model_tags));
    im_json_set_text(record, "model_precision", result->run.model_precision);
    im_json_set_text(record, "runtime", result->runtime.name);
    im_json_set_text(record, "runtime_version", result->runtime.version);
    im_json_set_text(record, "target", im_json_get_text(result->target, "name"));
    im_json_set_text(record, "case_id", result->case_id);
    if (result->preprocessing)
        im_json_set_text(record, "preprocessing", result->preprocessing);
}

static void add_figures(json_t *record, const struct im_figures *figures) {
    for (const struct im_metric *metric = im_metrics; metric->key; metric++) {
        double value = im_figure_get(figures, metric);

        if (!json_object_get(record, metric->key) && !(metric->optional && isnan(value)))
            im_json_set(record, metric->key, im_metric_json(metric, value));
    }
}

/* Of each kind, those of the first run that has any. */
static json_t *warnings_text(const struct im_record_runs *runs) {
    g_autoptr(GHashTable) first_of = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) text = g_string_new(NULL);

    for (size_t i = 0; i < runs->count; i++) {
        for (size_t k = 0; k < runs->items[i]->warnings.count; k++) {
            const struct im_warning *warning = &runs->items[i]->warnings.items[k];
            const char *code = warning->code ? warning->code : "";

            if (!g_hash_table_contains(first_of, code))
                g_hash_table_insert(first_of, (void *)code, runs->items[i]);
            if (warning->message && g_hash_table_lookup(first_of, code) == runs->items[i])
                g_string_append_printf(text, "%s%s", text->len ? " " : "", warning->message);
        }
    }
    return im_json_text(text->str);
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

static struct im_record_runs join(struct im_result *const *items, size_t count,
                                  struct im_repeats *repeats, struct im_arena *arena) {
    struct im_record_runs runs = {
        .items = items, .count = count, .sample = items[0], .repeats = repeats};

    for (size_t i = 0; i < count; i++) {
        im_repeats_add(repeats, items[i], arena);
        runs.sample = runs.sample->error && !items[i]->error ? items[i] : runs.sample;
    }
    runs.joined = im_repeats_figures(repeats);
    return runs;
}

static void write_record(const struct pass *pass, struct im_result *const *items, size_t count) {
    const struct im_experiment *experiment = pass->experiment;
    g_autoptr(im_arena) arena = im_arena_new();
    struct im_repeats repeats = {0};
    struct im_record_runs runs = join(items, count, &repeats, arena);
    const struct im_identity *identity = im_identity_of(runs.sample, arena);
    g_autoptr(json_t) record = im_dialect_record(experiment, &runs);

    add_place(record, runs.sample, experiment);
    add_settings(record, runs.sample, identity);
    if (!runs.sample->error)
        add_figures(record, &runs.joined);
    im_flat_write(record, identity, &repeats);
    im_json_set_text(record, "result_id", items[0]->id);
    im_json_set(record, "warnings", warnings_text(&runs));
    if (pass->left_out_count)
        im_json_set_text(record, "left_out", pass->left_out->str);
    if (experiment->report.include_raw)
        add_raw(record, runs.sample);
    if (experiment->report.aggregate) {
        im_json_set_count(record, "failed_repeats", repeats.failed);
        im_dialect_add_statistics(experiment, &runs, record);
    }
    pass->visit(record, pass->context);
}

/* A case goes or stays as a whole: its fast repeats alone would flatter it. */
static bool is_filtered_out(const struct im_experiment *experiment, const GPtrArray *results) {
    g_autoptr(im_arena) arena = im_arena_new();
    struct im_repeats repeats = {0};
    struct im_figures joined =
        join((struct im_result *const *)results->pdata, results->len, &repeats, arena).joined;

    return repeats.failed == 0 && (joined.throughput_fps < experiment->report.min_throughput_fps ||
                                   joined.mean_ms > experiment->report.max_latency_ms);
}

static void note_left_out(struct pass *pass, struct im_result *result) {
    g_autofree char *label =
        im_identity_label(im_identity_of(result, result->arena), IM_IDENTITY_CASE);

    if (pass->left_out_count++ < MOST_LEFT_OUT_NAMED)
        g_string_append_printf(pass->left_out, "%s%s", pass->left_out->len ? "; " : "", label);
}

static void end_case(struct pass *pass, GPtrArray *results) {
    bool kept = results->len && !is_filtered_out(pass->experiment, results);
    guint each = pass->experiment->report.aggregate ? results->len : 1;

    if (results->len && !kept && !pass->visit)
        note_left_out(pass, results->pdata[0]);
    for (guint i = 0; kept && pass->visit && i < results->len; i += each)
        write_record(pass, (struct im_result *const *)results->pdata + i, each);
    g_ptr_array_set_size(results, 0);
}

static bool continues(const GPtrArray *results, const struct im_result *next) {
    const struct im_result *last = results->len ? results->pdata[results->len - 1] : NULL;

    /* In a store of the first release, the repeats of one case may be of different runtimes. */
    return last && g_strcmp0(last->run.device_serial, next->run.device_serial) == 0 &&
           g_strcmp0(last->model.name, next->model.name) == 0 &&
           json_equal(last->run.axes, next->run.axes) &&
           (last->error || next->error || g_strcmp0(last->case_id, next->case_id) == 0);
}

static bool make_pass(struct pass *pass, struct im_store *store, struct im_error *err) {
    bool raw = pass->visit && pass->experiment->report.include_raw;
    g_autoptr(im_store_reader) reader =
        im_store_read(store, IM_STORE_LATEST, raw ? IM_WITH_SAMPLES : IM_WITHOUT_SAMPLES, err);
    g_autoptr(GPtrArray) results = im_results_new();
    struct im_result *result;
    bool readable = reader != NULL;

    if (reader)
        im_store_skip_properties(reader);
    while (readable && (readable = im_store_next(reader, &result, err)) && result) {
        if (g_strcmp0(result->run.id, pass->experiment->run_id) != 0) {
            im_result_free(result);
            continue;
        }
        if (!continues(results, result))
            end_case(pass, results);
        g_ptr_array_add(results, result);
    }
    end_case(pass, results);
    return readable;
}

bool im_records_each(struct im_store *store, const struct im_experiment *experiment,
                     void (*visit)(json_t *record, void *context), void *context,
                     struct im_error *err) {
    g_autoptr(GString) left_out = g_string_new(NULL);
    struct pass pass = {.experiment = experiment, .context = context, .left_out = left_out};
    bool filters =
        !isnan(experiment->report.min_throughput_fps) || !isnan(experiment->report.max_latency_ms);

    /* Each record names what is left out, so that no gate takes the file for the whole. */
    if (filters && !make_pass(&pass, store, err))
        return false;
    if (pass.left_out_count > MOST_LEFT_OUT_NAMED)
        g_string_append_printf(left_out, "; and %zu more",
                               pass.left_out_count - MOST_LEFT_OUT_NAMED);
    pass.visit = visit;
    return make_pass(&pass, store, err);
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
