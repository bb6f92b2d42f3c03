#include <math.h>
#include <string.h>

#include "options/settings.h"
#include "report/digest/digest.h"
#include "result/identity.h"
#include "util/text.h"

enum source { ROW_TEXT, ROW_NUMBER, STATUS, STANDING, MARGIN, TIMES_BEST, EFFECTIVE };

#define AT(member) offsetof(struct im_row, member)

static const struct field {
    struct im_field_info info;
    enum source source;
    size_t offset;
} fields[] = {
    {{"model", "Model", IM_COLUMN_TEXT}, ROW_TEXT, AT(model)},
    {{"target", "Target", IM_COLUMN_TEXT}, ROW_TEXT, AT(target)},
    {{"runtime", "Runtime", IM_COLUMN_TEXT}, ROW_TEXT, AT(runtime)},
    {{"runtime_version", "Version", IM_COLUMN_TEXT}, ROW_TEXT, AT(version)},
    {{"run", "Run", IM_COLUMN_TEXT}, ROW_TEXT, AT(run)},
    {{"source", "Source", IM_COLUMN_TEXT}, ROW_TEXT, AT(source)},
    {{"median_ms", "Median", IM_COLUMN_MS}, ROW_NUMBER, AT(figures.median_ms)},
    {{"mean_ms", "Mean", IM_COLUMN_MS}, ROW_NUMBER, AT(figures.mean_ms)},
    {{"p90_ms", "p90", IM_COLUMN_MS}, ROW_NUMBER, AT(figures.p90_ms)},
    {{"p99_ms", "p99", IM_COLUMN_MS}, ROW_NUMBER, AT(figures.p99_ms)},
    {{"min_ms", "Min", IM_COLUMN_MS}, ROW_NUMBER, AT(figures.min_ms)},
    {{"max_ms", "Max", IM_COLUMN_MS}, ROW_NUMBER, AT(figures.max_ms)},
    {{"stddev_ms", "Deviation", IM_COLUMN_MS}, ROW_NUMBER, AT(figures.stddev_ms)},
    {{"throughput_fps", "Items/s", IM_COLUMN_NUMBER}, ROW_NUMBER, AT(figures.throughput_fps)},
    {{"iterations", "Inferences", IM_COLUMN_COUNT}, ROW_NUMBER, AT(figures.iterations)},
    {{"load_ms", "Load", IM_COLUMN_MS}, ROW_NUMBER, AT(figures.load_ms)},
    {{"first_inference_ms", "First", IM_COLUMN_MS}, ROW_NUMBER, AT(figures.first_inference_ms)},
    {{"peak_rss_bytes", "Memory", IM_COLUMN_BYTES}, ROW_NUMBER, AT(figures.peak_rss_bytes)},
    {{"cpu_utilization", "Cores busy", IM_COLUMN_NUMBER}, ROW_NUMBER, AT(figures.cpu_utilization)},
    {{"trimmed_average_all_ms", "Trimmed mean", IM_COLUMN_MS},
     ROW_NUMBER,
     AT(figures.trimmed_average_all_ms)},
    {{"energy_per_inference_mj", "Energy (mJ)", IM_COLUMN_NUMBER},
     ROW_NUMBER,
     AT(figures.energy_per_inference_mj)},
    {{"gmacs_per_s", "GMAC/s", IM_COLUMN_NUMBER}, ROW_NUMBER, AT(figures.gmacs_per_s)},
    {{"repeats", "Repeats", IM_COLUMN_COUNT}, ROW_NUMBER, AT(repeat_count)},
    {{"failed_repeats", "Failed repeats", IM_COLUMN_COUNT}, ROW_NUMBER, AT(failed_count)},
    {{"margin", "Margin", IM_COLUMN_SHARE}, MARGIN, 0},
    {{"ratio_to_best", "vs best", IM_COLUMN_NUMBER}, TIMES_BEST, 0},
    {{"standing", "Standing", IM_COLUMN_TEXT}, STANDING, 0},
    {{"status", "Status", IM_COLUMN_TEXT}, STATUS, 0},
    {{"origin", "Origin", IM_COLUMN_TEXT}, ROW_TEXT, AT(origin)},
    {{"error", "Error", IM_COLUMN_TEXT}, ROW_TEXT, AT(error)},
    {{"model_path", "Model path", IM_COLUMN_TEXT}, ROW_TEXT, AT(model_path)},
    {{"model_sha256", "Model SHA-256", IM_COLUMN_TEXT}, ROW_TEXT, AT(model_sha256)},
    {{"effective_precision", "Ran in", IM_COLUMN_TEXT}, EFFECTIVE, 0},
    {{"effective_threads", "Threads used", IM_COLUMN_TEXT}, EFFECTIVE, 0},
    {{"effective_streams", "Streams used", IM_COLUMN_TEXT}, EFFECTIVE, 0},
};

static const char *const aliases[][2] = {
    {"model_name", "model"}, {"device_serial", "target"},      {"version", "runtime_version"},
    {"run_id", "run"},       {"latency", "median_ms"},         {"median", "median_ms"},
    {"mean", "mean_ms"},     {"throughput", "throughput_fps"}, {"niter", "requested_iterations"},
};

static const struct field *find(const char *key) {
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        if (fields[i].info.key[0] == key[0] && strcmp(fields[i].info.key, key) == 0)
            return &fields[i];
    }
    return NULL;
}

const struct im_field_info *im_field_info(const char *key) {
    const struct field *field = find(key);

    return field ? &field->info : NULL;
}

static struct im_cell text_cell(const char *text) {
    return (struct im_cell){text, NAN};
}

static struct im_cell effective_cell(const struct im_row *row, const char *key) {
    const json_t *value = json_object_get(row->typical->effective, key + strlen("effective_"));

    return (struct im_cell){json_string_value(value),
                            json_is_number(value) ? json_number_value(value) : NAN};
}

struct im_cell im_row_field(const struct im_report *report, const struct im_row *row,
                            const char *key) {
    static const char *const standings[] = {
        [IM_UNRANKED] = NULL, [IM_BEST] = "best", [IM_TIE] = "tie", [IM_BEHIND] = "slower"};
    const struct field *field = find(key);

    if (!field)
        return text_cell(
            im_json_get_text(g_str_has_prefix(key, "tags_") ? row->tags : row->settings, key));
    const void *member = (const char *)row + field->offset;

    switch (field->source) {
    case ROW_TEXT:
        return text_cell(*(const char *const *)member);
    case ROW_NUMBER:
        return (struct im_cell){NULL, *(const double *)member};
    case STATUS:
        return text_cell(row->error ? "failed" : "ok");
    case STANDING:
        return text_cell(row->error ? "failed" : standings[row->standings[report->metric]]);
    case MARGIN:
        return (struct im_cell){NULL, row->estimates[report->metric].margin};
    case TIMES_BEST:
        return (struct im_cell){NULL, row->times_best[report->metric]};
    default:
        return effective_cell(row, key);
    }
}

const char *im_field_resolve(const struct im_report *report, const char *name,
                             struct im_error *err) {
    g_autofree char *key = g_strdelimit(g_ascii_strdown(name, -1), "-", '_');
    g_autofree char *tag = g_strconcat("tags_", name, NULL);
    g_autoptr(GPtrArray) known = g_ptr_array_new_null_terminated(0, NULL, TRUE);

    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++) {
        if (strcmp(key, aliases[i][0]) == 0)
            return aliases[i][1];
    }
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        g_ptr_array_add(known, (char *)fields[i].info.key);
    g_ptr_array_extend(known, report->settings, NULL, NULL);
    g_ptr_array_extend(known, report->tags, NULL, NULL);
    for (size_t i = 0; i < known->len; i++) {
        const char *candidate = known->pdata[i];

        if (g_str_equal(candidate, key) || g_str_equal(candidate, name) ||
            g_str_equal(candidate, tag))
            return candidate;
    }
    const struct im_option *option = im_option_find(im_options, key);

    if (option)
        return g_strdelimit(im_arena_strdup(report->arena, option->name), "-", '_');
    const char *nearest = im_text_nearest(key, (const char *const *)known->pdata);

    im_error_set(err, IM_ERR_USAGE, "there is no field '%s'", name);
    if (nearest)
        im_error_append(err, "Did you mean '%s'?", nearest);
    else
        im_error_append(err, "The fields are the columns that --format csv prints.");
    return NULL;
}

static double number_in(struct im_cell cell) {
    double number;

    return !cell.text ? cell.number : im_text_to_double(cell.text, &number) ? number : NAN;
}

int im_cell_compare(struct im_cell a, struct im_cell b) {
    double x = number_in(a), y = number_in(b);

    if (!isnan(x) && !isnan(y))
        return (x > y) - (x < y);
    if (!isnan(x) || !isnan(y))
        return isnan(x) ? 1 : -1;
    return a.text && b.text ? strcmp(a.text, b.text) : !a.text - !b.text;
}

GPtrArray *im_rows_split(const struct im_report *report, const GPtrArray *rows,
                         const char *const *keys) {
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) key = g_string_new(NULL);
    GPtrArray *parts = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);

    for (size_t i = 0; i < rows->len; i++) {
        g_string_truncate(key, 0);
        for (const char *const *name = keys; name && *name; name++) {
            struct im_cell cell = im_row_field(report, rows->pdata[i], *name);

            if (cell.text)
                g_string_append(key, cell.text);
            else if (!isnan(cell.number))
                g_string_append_printf(key, "%.17g", cell.number);
            g_string_append_c(key, '\xff'); /* in no valid text */
        }
        GPtrArray *part = g_hash_table_lookup(by_key, key->str);

        if (!part) {
            part = g_ptr_array_new();
            g_ptr_array_add(parts, part);
            g_hash_table_insert(by_key, g_strdup(key->str), part);
        }
        g_ptr_array_add(part, rows->pdata[i]);
    }
    return parts;
}

/* "streams=1" on one runtime and nothing on another is no difference. */
static const char *telling_text(const struct im_report *report, const struct im_row *row,
                                const char *key) {
    const struct im_option *option = im_option_find(im_options, key);

    return option && option->unset ? im_json_get_text(row->identity, key)
                                   : im_row_field(report, row, key).text;
}

static bool varies(const struct im_report *report, const GPtrArray *rows, const char *key) {
    const char *first = rows->len ? telling_text(report, rows->pdata[0], key) : NULL;

    for (size_t i = 1; i < rows->len; i++) {
        if (g_strcmp0(first, telling_text(report, rows->pdata[i], key)) != 0)
            return true;
    }
    return false;
}

/* Whether two rows that agree in the text at `same` are known to differ in that at `other`. */
static bool varies_within(const GPtrArray *rows, size_t same, size_t other) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

    for (size_t i = 0; i < rows->len; i++) {
        char *key = G_STRUCT_MEMBER(char *, rows->pdata[i], same);
        char *value = G_STRUCT_MEMBER(char *, rows->pdata[i], other);
        const char *earlier = key && value ? g_hash_table_lookup(seen, key) : NULL;

        if (earlier && strcmp(earlier, value) != 0)
            return true;
        if (key && value)
            g_hash_table_insert(seen, key, value);
    }
    return false;
}

GPtrArray *im_rows_varying(const struct im_report *report, const GPtrArray *rows) {
    static const char *const names[] = {"model", "target", "runtime"};
    GPtrArray *keys = g_ptr_array_new_null_terminated(4, NULL, TRUE);

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (varies(report, rows, names[i]))
            g_ptr_array_add(keys, (char *)names[i]);
    }
    if (varies_within(rows, AT(runtime), AT(version)))
        g_ptr_array_add(keys, "runtime_version");
    for (size_t i = 0; i < report->settings->len; i++) {
        if (varies(report, rows, report->settings->pdata[i]))
            g_ptr_array_add(keys, report->settings->pdata[i]);
    }
    if (varies_within(rows, AT(case_key), AT(run)))
        g_ptr_array_add(keys, "run");
    else if (varies_within(rows, AT(case_key), AT(source)))
        g_ptr_array_add(keys, "source");
    return keys;
}

char *im_row_label(const struct im_report *report, const struct im_row *row, const GPtrArray *keys,
                   const char *except) {
    GString *label = g_string_new(NULL);

    for (size_t i = 0; i < keys->len; i++) {
        const char *key = keys->pdata[i];
        bool version = g_str_equal(key, "runtime_version");
        struct im_cell cell = im_row_field(report, row, key);

        if ((!cell.text && isnan(cell.number)) || g_strcmp0(key, except) == 0)
            continue;
        if (label->len)
            g_string_append(label, version ? " " : ", ");
        if (!find(key) || find(key)->source != ROW_TEXT) {
            g_string_append(label, key);
            g_string_append_c(label, '=');
        }
        g_string_append(label, version     ? row->short_version
                               : cell.text ? cell.text
                                           : im_format_number(cell.number).text);
    }
    return g_string_free(label, FALSE);
}

char *im_row_subject(const struct im_row *row) {
    return g_strjoin(" on ", row->model ? row->model : "unnamed model", row->target, NULL);
}

char *im_row_name(const struct im_report *report, const struct im_row *row) {
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    g_autofree char *subject = im_row_subject(row);

    for (size_t i = 0; i < report->varying->len; i++) {
        char *key = report->varying->pdata[i];

        if (!g_str_equal(key, "model") && !g_str_equal(key, "target"))
            g_ptr_array_add(keys, key);
    }
    g_autofree char *label = im_row_label(report, row, keys, NULL);

    return g_strjoin(": ", subject, *label ? label : NULL, NULL);
}
