/* Results as a table, and as the CSV and Markdown made from it. */
#include <math.h>
#include <string.h>

#include "report/results.h"
#include "result/flat.h"
#include "result/generation.h"

static const struct im_column names[] = {
    {"model", "Model", IM_COLUMN_TEXT},
    {"runtime", "Runtime", IM_COLUMN_TEXT},
    {"runtime_version", NULL, IM_COLUMN_TEXT},
    {"target", NULL, IM_COLUMN_TEXT},
};

/* Beside those that every terminal table has. */
static const char *const also_shown[] = {
    "min_ms",        "p90_ms",           "load_ms", "peak_rss_bytes", "macs", "gmacs_per_s",
    "percentile_ms", "missed_deadlines", NULL};
/* In place of all others, if every model generates tokens. */
static const char *const shown_of_generation[] = {"ttft_ms",
                                                  "prefill_tokens_per_s",
                                                  "decode_tokens_per_s",
                                                  "token_p90_ms",
                                                  "energy_per_token_mj",
                                                  "load_ms",
                                                  "peak_rss_bytes",
                                                  NULL};
/* Each always has a requested_ and an effective_ column. */
static const char *const usual_settings[] = {"device",  "api",  "requests", "streams",
                                             "threads", "hint", "precision"};

enum { MOST_COMPARED = 1000 };

static const char *model_label(const GPtrArray *results, const struct im_result *result) {
    for (size_t i = 0; i < MIN(results->len, MOST_COMPARED) && result->model.path; i++) {
        const struct im_result *other = results->pdata[i];

        if (g_strcmp0(other->model.name, result->model.name) == 0 &&
            g_strcmp0(other->model.path, result->model.path) != 0)
            return result->model.path;
    }
    return result->model.name ? result->model.name : "model";
}

static const char *spelling_of(const char *key, const json_t *value, struct im_arena *arena) {
    const char *text = im_identity_spelling(key, value, arena);

    return text ? text : "false";
}

/* Whether another result of the same model was given another value for this option. */
static bool varies(const GPtrArray *results, const struct im_result *result, const char *key) {
    for (size_t i = 0; i < MIN(results->len, MOST_COMPARED); i++) {
        const struct im_result *other = results->pdata[i];

        if (g_strcmp0(other->model.path, result->model.path) == 0 &&
            !json_equal(json_object_get(other->requested, key),
                        json_object_get(result->requested, key)))
            return true;
    }
    return false;
}

const char *im_results_label(const GPtrArray *results, const struct im_result *result) {
    g_autoptr(GString) label = g_string_new(model_label(results, result));
    const char *key;
    json_t *value;

    json_object_foreach (result->requested, key, value) {
        if (varies(results, result, key))
            g_string_append_printf(label, " %s=%s", key, spelling_of(key, value, result->arena));
    }
    return im_arena_strdup(result->arena, label->str);
}

static void set_prefixed(json_t *record, const char *prefix, const char *name, const char *text) {
    g_autofree char *key = g_strconcat(prefix, name, NULL);

    im_json_set_text(record, key, text);
}

/* The columns that only data formats have. */
static json_t *details_of(const struct im_result *result, struct im_arena *arena) {
    const struct im_identity *identity = im_identity_of(result, arena);
    g_autoptr(GString) codes = g_string_new(NULL);
    struct im_repeats repeats = {0};
    json_t *record = json_object();

    for (size_t i = 0; i < result->warnings.count; i++) {
        const char *code = result->warnings.items[i].code;

        g_string_append_printf(codes, "%s%s", i ? " " : "", code ? code : "");
    }
    im_json_set_count(record, "batch", result->batch);
    im_json_set_text(record, "model_path", result->model.path);
    im_json_set_text(record, "warnings", codes->len ? codes->str : NULL);
    im_json_set_text(record, "error", result->error);
    for (size_t i = 0; i < G_N_ELEMENTS(usual_settings); i++) {
        const char *name = usual_settings[i];
        g_autofree char *requested = im_json_plain(json_object_get(result->requested, name));
        g_autofree char *effective = im_json_plain(json_object_get(result->effective, name));

        set_prefixed(record, "requested_", name, requested);
        set_prefixed(record, "effective_", name, effective);
    }
    for (size_t i = 0; i < identity->settings.count; i++)
        set_prefixed(record, "requested_", identity->settings.items[i].name,
                     identity->settings.items[i].value);
    im_json_set_text(record, "case_id", result->case_id);
    im_json_set_text(record, "result_id", result->id);
    im_json_set_number(record, "started_unix_s", result->started_unix_s);
    if (result->repeats > 0) {
        im_json_set_count(record, "repeats", result->repeats);
        im_json_set_count(record, "failed_repeats", result->failed_repeats);
    }
    im_json_set(record, "disturbed", json_boolean(result->disturbed));
    im_repeats_add(&repeats, result, arena);
    im_flat_write(record, identity, &repeats);
    return record;
}

static bool all_generate(const GPtrArray *results) {
    bool any = false;

    for (size_t i = 0; i < results->len; i++) {
        const struct im_result *result = results->pdata[i];

        if (!result->error && !im_result_generates(result))
            return false;
        any |= im_result_generates(result);
    }
    return any;
}

static bool is_known(const GPtrArray *results, const struct im_metric *metric) {
    bool known = !metric->optional;

    for (size_t i = 0; !known && i < results->len; i++)
        known = !isnan(im_figure_get(&((struct im_result *)results->pdata[i])->figures, metric));
    return known;
}

/* Those that the table has a column for, in order. */
static GPtrArray *list_metrics(const GPtrArray *results, bool as_data) {
    GPtrArray *metrics = g_ptr_array_new();

    if (!as_data && all_generate(results)) {
        for (const char *const *key = shown_of_generation; *key; key++) {
            if (is_known(results, im_metric_find(*key)))
                g_ptr_array_add(metrics, (void *)im_metric_find(*key));
        }
        return metrics;
    }
    for (const struct im_metric *metric = im_metrics; metric->key; metric++) {
        bool shown = metric->shown == IM_FOR_TERMINAL || g_strv_contains(also_shown, metric->key) ||
                     g_strcmp0(metric->section, "trimmed") == 0;

        if (as_data || (shown && is_known(results, metric)))
            g_ptr_array_add(metrics, (void *)metric);
    }
    return metrics;
}

struct im_table *im_results_table(const GPtrArray *results, bool as_data) {
    struct im_table *table = im_table_new(names, G_N_ELEMENTS(names));
    g_autoptr(json_t) details = json_array();
    g_autoptr(GPtrArray) metrics = list_metrics(results, as_data);
    bool flawed = false;

    for (size_t i = 0; i < results->len; i++) {
        const struct im_result *result = results->pdata[i];

        flawed |= result->error || result->disturbed;
    }
    im_table_add_column(table,
                        &(struct im_column){"status", flawed ? "Status" : NULL, IM_COLUMN_TEXT});
    for (guint i = 0; i < metrics->len; i++) {
        const struct im_metric *metric = metrics->pdata[i];

        im_table_add_column(table, &(struct im_column){metric->key, metric->title, metric->unit});
    }
    for (size_t i = 0; i < results->len; i++) {
        const struct im_result *result = results->pdata[i];

        im_table_text(table, as_data ? result->model.name : im_results_label(results, result));
        im_table_text(table, result->runtime.name);
        im_table_text(table, result->runtime.version);
        im_table_text(table, im_json_get_text(result->target, "name"));
        im_table_text(table, result->error                   ? "failed"
                             : result->disturbed && !as_data ? "disturbed"
                                                             : "ok");
        for (guint j = 0; j < metrics->len; j++)
            im_table_number(table, im_figure_get(&result->figures, metrics->pdata[j]));
        json_array_append_new(details, as_data ? details_of(result, table->arena) : json_object());
    }
    im_table_extend(table, details);
    return table;
}

static bool write_csv(const void *subject, const struct im_style *style, GString *out,
                      struct im_error *err) {
    g_autoptr(im_table) table =
        im_results_table(((const struct im_collection *)subject)->results, true);

    (void)style, (void)err;
    im_table_write_csv(table, out);
    return true;
}

static bool write_markdown(const void *subject, const struct im_style *style, GString *out,
                           struct im_error *err) {
    const GPtrArray *results = ((const struct im_collection *)subject)->results;
    g_autoptr(im_table) table = im_results_table(results, false);

    (void)style, (void)err;
    im_table_write_markdown(table, out);
    im_results_write_remarks(results, NULL, out);
    return true;
}

const struct im_format im_format_results_csv = {"csv", ".csv", .write = write_csv};
const struct im_format im_format_results_markdown = {"markdown", ".md", .write = write_markdown};
