/* Turns results into rows as they are read. */
#include <string.h>

#include "report/digest/digest.h"
#include "saved/load.h"

/* What exporters and front ends call a network that has no name. */
static const char *const stock_names[] = {
    "main_graph", "main",  "torch_jit", "torch-jit-export", "tf2onnx",
    "graph",      "model", "Model0",    "Model1",           NULL,
};

struct im_report *im_report_new(const struct im_report_options *options) {
    struct im_report *report = g_new0(struct im_report, 1);

    report->arena = im_arena_new();
    report->options = *options;
    report->all_rows = g_ptr_array_new();
    report->row_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    report->result_ids = g_hash_table_new(g_str_hash, g_str_equal);
    report->own_results = im_results_new();
    report->comparisons = g_ptr_array_new();
    report->own_comparisons = g_ptr_array_new_with_free_func((GDestroyNotify)im_comparison_free);
    return report;
}

void im_report_free(struct im_report *report) {
    if (!report)
        return;
    GPtrArray *arrays[] = {report->fields,      report->covered,     report->rows,
                           report->history,     report->groups,      report->failures,
                           report->warnings,    report->varying,     report->all_rows,
                           report->own_results, report->comparisons, report->own_comparisons};

    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_clear_pointer(&arrays[i], g_ptr_array_unref);
    g_hash_table_unref(report->row_by_key);
    g_hash_table_unref(report->result_ids);
    im_arena_free(report->arena);
    g_free(report);
}

/* A store and the files that were written from it hold the same results. An aggregated record has
 * the id of its first repeat, but cannot stand in for that. */
static bool was_added(struct im_report *report, const struct im_result *result) {
    if (!result->id)
        return false;
    if (result->repeats > 1)
        return g_hash_table_contains(report->result_ids, result->id);
    return !g_hash_table_add(report->result_ids, (char *)result->id);
}

static struct im_row *new_row(struct im_report *report, const struct im_result *result,
                              const char *file, const char *run_key) {
    struct im_row *row = im_arena_alloc(report->arena, sizeof *row);
    double run_started_unix_s = result->run.attempt_started_unix_s;

    row->arrival = report->all_rows->len;
    row->superseded = result->run.superseded;
    row->run_key = im_arena_strdup(report->arena, run_key);
    row->run = result->run.id ? result->run.id : im_arena_strdup(report->arena, file);
    row->started_unix_s = isnan(run_started_unix_s) ? result->started_unix_s : run_started_unix_s;
    g_ptr_array_add(report->all_rows, row);
    return row;
}

/* Each record of a filtered sink names the same cases. */
static void note_left_out(struct im_report *report, const char *cases) {
    if (!cases || !*cases)
        return;
    g_autofree char *label = g_strconcat(cases, ", left out by report.filters", NULL);

    if (!report->missing.count || !g_strv_contains(report->missing.items, label))
        im_strings_add(&report->missing, report->arena, label);
}

/* Results of one `file` that are of the same case are repeats, unless they are to stay `apart`. */
static void add_result(struct im_report *report, const struct im_result *result, const char *file,
                       bool apart) {
    if (!apart && was_added(report, result))
        return;
    const char *attempt = result->run.attempt;
    const struct im_identity *identity = im_identity_of(result, report->arena);
    g_autofree char *run_key = g_strjoin("\n", attempt ? attempt : file, result->run.id, NULL);
    /* A case that fails early never learns its runtime's version, but its experiment knows it. */
    g_autofree char *exact = attempt && result->case_id
                                 ? g_strconcat(result->case_id, identity->model, NULL)
                                 : im_identity_key(identity, IM_IDENTITY_EXACT);
    char *key = g_strjoin("\n", run_key, exact, result->run.superseded ? "superseded" : NULL, NULL);
    struct im_row *row =
        apart || report->options.each_repeat ? NULL : g_hash_table_lookup(report->row_by_key, key);

    note_left_out(report, result->run.left_out);
    if (!row)
        row = new_row(report, result, file, run_key);
    g_hash_table_replace(report->row_by_key, key, row);
    *IM_LIST_ADD(&row->results, report->arena) =
        (struct im_repeat){result, identity, im_sketch_of(result, report->arena)};
    im_repeats_add(&row->repeats, result, report->arena);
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
    struct im_report *report = ((const struct reading *)context)->report;

    (void)err;
    report->has_uncompared = true;
    g_ptr_array_add(report->own_results, result);
    if (!report->options.run_id || g_strcmp0(result->run.id, report->options.run_id) == 0)
        add_result(report, result, ((const struct reading *)context)->path, false);
    g_array_set_size(result->rounds, 0);
    return true;
}

static void take_comparison(struct im_comparison *comparison, void *context) {
    struct reading *reading = context;

    g_ptr_array_add(reading->report->own_comparisons, comparison);
    im_report_add_comparison(reading->report, comparison);
    for (guint i = 0; i < comparison->results->len; i++)
        add_result(reading->report, comparison->results->pdata[i], reading->path, true);
}

static void take_missing(const char *label, void *context) {
    struct im_report *report = ((const struct reading *)context)->report;

    im_strings_add(&report->missing, report->arena, label);
}

bool im_report_read(struct im_report *report, const char *path, struct im_error *err) {
    struct reading reading = {report, path};
    const struct im_results_sink sink = {.result = take_result,
                                         .comparison = take_comparison,
                                         .missing = take_missing,
                                         .context = &reading,
                                         .run_id = report->options.run_id,
                                         .history = true,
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
                   collection->comparison && !collection->comparison->of_saved);
    im_report_finish(report, &cannot_fail);
    return report;
}

static const struct im_repeat *choose_typical(const struct im_row *row) {
    const struct im_repeat *typical = row->results.items;
    double middle_ms = row->figures.median_ms;

    for (size_t i = 1; i < row->results.count; i++) {
        const struct im_result *next = row->results.items[i].result, *held = typical->result;

        if (!next->error && (held->error || fabs(next->figures.median_ms - middle_ms) <
                                                fabs(held->figures.median_ms - middle_ms)))
            typical = &row->results.items[i];
    }
    return typical;
}

/* Logs of different models must not be ranked against each other under one stock name. */
static const char *model_of(const struct im_row *row, struct im_arena *arena) {
    const char *file = row->typical->result->source.file, *name = row->identity.model;
    bool stock = !name || g_strv_contains(stock_names, name) || strstr(name, "Frontend_IR");

    if (!file || !stock || row->identity.model_path || row->identity.model_sha256)
        return name;
    return name ? im_arena_printf(arena, "%s (%s)", name, file) : file;
}

static void add_pairs(struct im_pairs *pairs, const char *prefix, json_t *object,
                      struct im_arena *arena) {
    const char *name;
    json_t *value;

    json_object_foreach (object, name, value) {
        g_autofree char *key = g_strconcat(prefix, name, NULL), *text = im_json_plain(value);

        if (text && !im_pairs_get(pairs, key))
            im_pairs_set(pairs, arena, key, text);
    }
}

/* Beyond a case's identity, whatever else a sweep may have varied. */
static void list_settings(const struct im_report *report, struct im_row *row) {
    const struct im_result *result = row->typical->result;
    const char *runtime = im_json_get_text(result->requested, "runtime");
    struct im_arena *arena = report->arena;

    for (size_t i = 0; i < row->identity.settings.count; i++) {
        const struct im_setting *setting = &row->identity.settings.items[i];

        *IM_LIST_ADD(&row->settings, arena) =
            (struct im_pair){im_setting_key(setting->name, arena), setting->value};
    }
    add_pairs(&row->settings, "", result->run.axes, arena);
    if (runtime && strchr(runtime, '/'))
        im_pairs_set(&row->settings, arena, "runtime_path", runtime);
    if (report->options.each_repeat && result->run.repeat >= 0)
        im_pairs_set(&row->settings, arena, "repeat",
                     im_arena_printf(arena, "%jd", (intmax_t)result->run.repeat));
}

void im_row_summarize(struct im_report *report, struct im_row *row) {
    struct im_arena *arena = report->arena;

    row->figures = im_repeats_figures(&row->repeats);
    row->typical = choose_typical(row);
    row->identity = *row->typical->identity;
    row->model = model_of(row, arena);

    const struct im_result *result = row->typical->result;
    g_autofree char *case_key = im_identity_key(&row->identity, IM_IDENTITY_CASE);
    g_autofree char *exact_key = im_identity_key(&row->identity, IM_IDENTITY_EXACT);
    g_autofree char *named_key = g_strconcat(case_key, row->model, NULL);

    row->case_key = im_arena_strdup(arena, named_key);
    row->exact_key = im_arena_strdup(arena, exact_key);
    row->origin = result->origin;
    row->source =
        result->source.file && result->source.line > 0
            ? im_arena_printf(arena, "%s:%jd", result->source.file, (intmax_t)result->source.line)
            : result->source.file;
    row->error = result->error;
    row->status = row->error ? "failed" : "ok";
    list_settings(report, row);
    add_pairs(&row->tags, "tags_", result->run.model_tags, arena);
    add_pairs(&row->tags, "tags_", result->run.tags, arena);
}

const struct im_profile *im_row_profile(const struct im_row *row) {
    const struct im_profile *profile = row->typical->result->profile;

    for (size_t i = 0; !profile && i < row->results.count; i++)
        profile = row->results.items[i].result->profile;
    return profile;
}
