/* Results as a table, and as the CSV and Markdown made from it. */
#include <math.h>
#include <string.h>

#include "report/results.h"

static const struct im_column columns[] = {
    {"model", "Model", IM_COLUMN_TEXT},
    {"runtime", "Runtime", IM_COLUMN_TEXT},
    {"runtime_version", NULL, IM_COLUMN_TEXT},
    {"target", NULL, IM_COLUMN_TEXT},
    {"status", NULL, IM_COLUMN_TEXT},
    {"median_ms", "Median", IM_COLUMN_MS},
    {"mean_ms", NULL, IM_COLUMN_MS},
    {"min_ms", "Min", IM_COLUMN_MS},
    {"p90_ms", "p90", IM_COLUMN_MS},
    {"p99_ms", NULL, IM_COLUMN_MS},
    {"max_ms", NULL, IM_COLUMN_MS},
    {"stddev_ms", NULL, IM_COLUMN_MS},
    {"throughput_fps", "Items/s", IM_COLUMN_NUMBER},
    {"iterations", NULL, IM_COLUMN_COUNT},
    {"batch", NULL, IM_COLUMN_COUNT},
    {"load_ms", "Load", IM_COLUMN_MS},
    {"cached_load_ms", NULL, IM_COLUMN_MS},
    {"first_inference_ms", NULL, IM_COLUMN_MS},
    {"peak_rss_bytes", "Memory", IM_COLUMN_BYTES},
    {"cpu_utilization", NULL, IM_COLUMN_NUMBER},
    {"energy_per_inference_mj", NULL, IM_COLUMN_NUMBER},
    {"parameters", NULL, IM_COLUMN_SI},
    {"macs", "MACs", IM_COLUMN_SI},
    {"gmacs_per_s", "GMAC/s", IM_COLUMN_NUMBER},
    {"trimmed_low_ms", NULL, IM_COLUMN_MS},
    {"trimmed_high_ms", NULL, IM_COLUMN_MS},
    {"trimmed_average_all_ms", NULL, IM_COLUMN_MS},
    {"trimmed_average_last_ms", NULL, IM_COLUMN_MS},
    {"model_path", NULL, IM_COLUMN_TEXT},
    {"warnings", NULL, IM_COLUMN_TEXT},
    {"error", NULL, IM_COLUMN_TEXT},
};

/* Each has a requested_ and an effective_ column after those. */
static const char *const settings[] = {"device",  "api",  "requests", "streams",
                                       "threads", "hint", "precision"};

const char *im_results_label(const GPtrArray *results, const struct im_result *result) {
    enum { MOST_COMPARED = 100 };

    for (size_t i = 0; i < MIN(results->len, MOST_COMPARED) && result->model.path; i++) {
        const struct im_result *other = results->pdata[i];

        if (g_strcmp0(other->model.name, result->model.name) == 0 &&
            g_strcmp0(other->model.path, result->model.path) != 0)
            return result->model.path;
    }
    return result->model.name ? result->model.name : "model";
}

static void add_warning_codes(struct im_table *table, const json_t *warnings) {
    g_autoptr(GString) codes = g_string_new(NULL);

    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const char *code = im_json_get_text(json_array_get(warnings, i), "code");

        g_string_append_printf(codes, "%s%s", i ? " " : "", code ? code : "");
    }
    im_table_text(table, codes->len ? codes->str : NULL);
}

static void add_row(struct im_table *table, const char *label, const struct im_result *result) {
    const struct im_latency *latency = &result->latency;

    im_table_text(table, label);
    im_table_text(table, result->runtime.name);
    im_table_text(table, result->runtime.version);
    im_table_text(table, im_json_get_text(result->target, "name"));
    im_table_text(table, result->error ? "failed" : "ok");
    im_table_number(table, latency->median_ms);
    im_table_number(table, latency->mean_ms);
    im_table_number(table, latency->min_ms);
    im_table_number(table, latency->p90_ms);
    im_table_number(table, latency->p99_ms);
    im_table_number(table, latency->max_ms);
    im_table_number(table, latency->stddev_ms);
    im_table_number(table, result->throughput_fps);
    im_table_count(table, result->iterations);
    im_table_count(table, result->batch);
    im_table_number(table, result->load_ms);
    im_table_number(table, result->cached_load_ms);
    im_table_number(table, result->first_inference_ms);
    im_table_count(table, result->peak_rss_bytes);
    im_table_number(table, result->cpu_utilization);
    im_table_number(table, result->energy_mj);
    im_table_count(table, result->model.parameters);
    im_table_count(table, result->model.macs);
    im_table_number(table, im_result_gmacs_per_s(result));
    im_table_number(table, result->trimmed.low_ms);
    im_table_number(table, result->trimmed.high_ms);
    im_table_number(table, result->trimmed.average_all_ms);
    im_table_number(table, result->trimmed.average_last_ms);
    im_table_text(table, result->model.path);
    add_warning_codes(table, result->warnings);
    im_table_text(table, result->error);
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        g_autofree char *requested = im_json_plain(json_object_get(result->requested, settings[i]));
        g_autofree char *effective = im_json_plain(json_object_get(result->effective, settings[i]));

        im_table_text(table, requested);
        im_table_text(table, effective);
    }
}

static void add_setting_column(struct im_table *table, const char *side, const char *setting) {
    g_autofree char *key = g_strconcat(side, "_", setting, NULL);

    im_table_add_column(table, &(struct im_column){.key = key, .type = IM_COLUMN_TEXT});
}

static void show_column(struct im_table *table, const char *key, const char *title) {
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        if (strcmp(columns[i].key, key) == 0)
            g_array_index(table->columns, struct im_column, i).title = title;
    }
}

struct im_table *im_results_table(const GPtrArray *results) {
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));

    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        add_setting_column(table, "requested", settings[i]);
        add_setting_column(table, "effective", settings[i]);
    }
    for (size_t i = 0; i < results->len; i++) {
        const struct im_result *result = results->pdata[i];

        add_row(table, im_results_label(results, result), result);
        if (result->error)
            show_column(table, "status", "Status");
        if (!isnan(result->trimmed.low_ms)) {
            show_column(table, "trimmed_low_ms", "Low");
            show_column(table, "trimmed_high_ms", "High");
            show_column(table, "trimmed_average_all_ms", "Average All");
            show_column(table, "trimmed_average_last_ms", "Last");
        }
    }
    return table;
}

static bool write_csv(const void *subject, const struct im_style *style, GString *out,
                      struct im_error *err) {
    g_autoptr(im_table) table = im_results_table(((const struct im_collection *)subject)->results);

    (void)style, (void)err;
    im_table_write_csv(table, out);
    return true;
}

static void write_remark(const char *label, const char *kind, const char *text, GString *out) {
    g_string_append(out, g_str_has_suffix(out->str, "|\n") ? "\n- " : "- ");
    im_markdown_append_text(out, label);
    g_string_append_printf(out, ", **%s**: ", kind);
    im_markdown_append_text(out, text ? text : "");
    g_string_append_c(out, '\n');
}

static bool write_markdown(const void *subject, const struct im_style *style, GString *out,
                           struct im_error *err) {
    const GPtrArray *results = ((const struct im_collection *)subject)->results;
    g_autoptr(im_table) table = im_results_table(results);

    (void)style, (void)err;
    im_table_write_markdown(table, out);
    for (size_t i = 0; i < results->len; i++) {
        const struct im_result *result = results->pdata[i];
        const char *label = im_results_label(results, result);

        if (result->error)
            write_remark(label, "failed", result->error, out);
        for (size_t j = 0; j < json_array_size(result->warnings); j++)
            write_remark(label, "warning",
                         im_json_get_text(json_array_get(result->warnings, j), "message"), out);
    }
    return true;
}

const struct im_format im_format_results_csv = {"csv", ".csv", .write = write_csv};
const struct im_format im_format_results_markdown = {"markdown", ".md", .write = write_markdown};
