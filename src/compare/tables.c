#include "compare/tables.h"

#include "compare/alignment.h"
#include "compare/verdict.h"
#include "compare/words.h"

static void add_verdict(struct im_table *table, const json_t *item) {
    g_autofree char *interval = im_words_interval(item);

    im_table_text(table,
                  im_json_get_text(item, "error") ? "failed" : im_json_get_text(item, "verdict"));
    im_table_text(table, im_words_change(im_json_get_number(item, "ratio")).text);
    im_table_text(table, interval);
}

/* A failure counts as the slowest. */
static double order_of(const json_t *item) {
    double ratio = im_json_get_number(item, "ratio");

    return isnan(ratio) ? INFINITY : ratio;
}

static int fastest_first(const void *a, const void *b) {
    double x = order_of(*(json_t *const *)a), y = order_of(*(json_t *const *)b);

    return (x > y) - (x < y);
}

static int by_rank(const void *a, const void *b) {
    uint64_t x = (uint64_t)im_json_get_count(*(json_t *const *)a, "rank");
    uint64_t y = (uint64_t)im_json_get_count(*(json_t *const *)b, "rank");

    return x == y ? fastest_first(a, b) : (x > y) - (x < y);
}

static int worst_first(const void *a, const void *b) {
    const json_t *x = *(json_t *const *)a, *y = *(json_t *const *)b;
    int order =
        im_comparison_says(y, "verdict", "slower") - im_comparison_says(x, "verdict", "slower");

    return order ? order : fastest_first(b, a);
}

static GPtrArray *listed(const json_t *items) {
    GPtrArray *list = g_ptr_array_new();

    for (size_t i = 0; i < json_array_size(items); i++)
        g_ptr_array_add(list, json_array_get(items, i));
    return list;
}

static void add_side(struct im_table *table, const json_t *item, bool throughput) {
    const json_t *result = json_object_get(item, "result");

    im_table_count(table, im_json_get_count(item, "rank"));
    im_table_text(table, im_json_get_text(item, "label"));
    if (im_comparison_says(item, "verdict", "baseline") && !im_json_get_text(item, "error")) {
        im_table_text(table, "baseline");
        im_table_text(table, "");
        im_table_text(table, "");
    } else {
        add_verdict(table, item);
    }
    im_table_number(table, im_json_get_number(json_object_get(result, "latency_ms"), "median"));
    im_table_number(table, throughput
                               ? im_json_get_number(result, "throughput_fps")
                               : im_json_get_number(json_object_get(result, "latency_ms"), "p99"));
    im_table_number(table, im_json_get_number(result, "load_ms"));
    im_table_count(table, im_json_get_count(result, "peak_rss_bytes"));
}

static struct im_table *side_table(const json_t *document) {
    g_autoptr(GPtrArray) items = listed(im_comparison_items(document));
    json_t *result = json_object_get(document, "baseline");
    g_autoptr(json_t) baseline =
        json_pack("{sO sO ss sf sO sO}", "label", json_object_get(document, "baseline_label"),
                  "rank", json_object_get(document, "baseline_rank"), "verdict", "baseline",
                  "ratio", 1.0, "result", result, "error", json_object_get(result, "error"));
    bool throughput = im_comparison_count(im_comparison_items(document), "metric", "throughput");
    bool ranked = im_json_get_count(baseline, "rank") > 1;

    for (size_t i = 0; i < items->len; i++)
        ranked |= im_json_get_count(items->pdata[i], "rank") > 1;
    const struct im_column columns[] = {
        {NULL, items->len > 1 && ranked ? "Rank" : NULL, IM_COLUMN_COUNT},
        {NULL, "Side", IM_COLUMN_TEXT},
        {NULL, "Verdict", IM_COLUMN_TEXT},
        {NULL, "Time", IM_COLUMN_NUMBER},
        {NULL, "Interval", IM_COLUMN_NUMBER},
        {NULL, "Median", IM_COLUMN_MS},
        {NULL, throughput ? "Items/s" : "p99", throughput ? IM_COLUMN_NUMBER : IM_COLUMN_MS},
        {NULL, "Load", IM_COLUMN_MS},
        {NULL, "Memory", IM_COLUMN_BYTES},
    };
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));

    g_ptr_array_insert(items, 0, baseline);
    if (items->len > 2)
        g_ptr_array_sort(items, by_rank);
    for (size_t i = 0; i < items->len; i++)
        add_side(table, items->pdata[i], throughput);
    return table;
}

static struct im_table *case_table(const json_t *document, size_t most_rows) {
    static const struct im_column columns[] = {
        {NULL, "Case", IM_COLUMN_TEXT},   {NULL, "Verdict", IM_COLUMN_TEXT},
        {NULL, "Time", IM_COLUMN_NUMBER}, {NULL, "Interval", IM_COLUMN_NUMBER},
        {NULL, "Baseline", IM_COLUMN_MS}, {NULL, "Current", IM_COLUMN_MS},
        {NULL, "Of", IM_COLUMN_TEXT},     {NULL, "Repeats", IM_COLUMN_NUMBER},
    };
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));
    g_autoptr(GPtrArray) items = listed(im_comparison_items(document));

    g_ptr_array_sort(items, worst_first);
    for (size_t i = 0; i < MIN(items->len, most_rows); i++) {
        const json_t *item = items->pdata[i];

        im_table_text(table, im_json_get_text(item, "label"));
        add_verdict(table, item);
        im_table_number(table, im_json_get_number(item, "baseline_ms"));
        im_table_number(table, im_json_get_number(item, "current_ms"));
        im_table_text(table, im_comparison_says(item, "metric", "latency")      ? "median"
                             : im_comparison_says(item, "metric", "throughput") ? "item"
                                                                                : "mean");
        im_table_text(table, im_arena_printf(table->arena, "%.0f, %.0f",
                                             im_json_get_number(item, "baseline_processes"),
                                             im_json_get_number(item, "current_processes")));
    }
    return table;
}

struct im_table *im_comparison_table(const json_t *document, size_t most_rows) {
    return json_object_get(document, "baseline") ? side_table(document)
                                                 : case_table(document, most_rows);
}

static void add_record(struct im_table *table, const json_t *item, const char *status) {
    const json_t *interval = json_object_get(item, "interval");
    const json_t *outputs = json_object_get(item, "outputs");

    im_table_text(table, im_json_get_text(item, "label"));
    im_table_text(table, status ? status : im_json_get_text(item, "error") ? "failed" : "ok");
    im_table_text(table, im_json_get_text(item, "verdict"));
    im_table_number(table, im_json_get_number(item, "ratio"));
    for (size_t i = 0; i < 2; i++)
        im_table_number(
            table, json_is_array(interval) ? json_number_value(json_array_get(interval, i)) : NAN);
    im_table_text(table, im_json_get_text(item, "metric"));
    im_table_number(table, im_json_get_number(item, "baseline_ms"));
    im_table_number(table, im_json_get_number(item, outputs ? "candidate_ms" : "current_ms"));
    im_table_text(table, im_json_get_text(item, "gate"));
    im_table_number(table, im_json_get_number(outputs, "max_abs_diff"));
    im_table_number(table, im_json_get_number(outputs, "cosine"));
    im_table_text(table, im_json_get_text(item, "error"));
}

struct im_table *im_comparison_records(const json_t *document) {
    static const struct im_column columns[] = {
        {"label", NULL, IM_COLUMN_TEXT},          {"status", NULL, IM_COLUMN_TEXT},
        {"verdict", NULL, IM_COLUMN_TEXT},        {"ratio", NULL, IM_COLUMN_NUMBER},
        {"ratio_low", NULL, IM_COLUMN_NUMBER},    {"ratio_high", NULL, IM_COLUMN_NUMBER},
        {"metric", NULL, IM_COLUMN_TEXT},         {"baseline_ms", NULL, IM_COLUMN_MS},
        {"candidate_ms", NULL, IM_COLUMN_MS},     {"gate", NULL, IM_COLUMN_TEXT},
        {"max_abs_diff", NULL, IM_COLUMN_NUMBER}, {"cosine", NULL, IM_COLUMN_NUMBER},
        {"error", NULL, IM_COLUMN_TEXT},
    };
    static const char *const unmatched[] = {NULL, "new", "missing"};
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));

    for (size_t i = 0; i < G_N_ELEMENTS(unmatched); i++) {
        const json_t *items =
            unmatched[i] ? json_object_get(document, unmatched[i]) : im_comparison_items(document);

        for (size_t j = 0; j < json_array_size(items); j++)
            add_record(table, json_array_get(items, j), unmatched[i]);
    }
    return table;
}

static void add_time_change(struct im_table *table, double change_ms) {
    im_table_text(table, im_arena_printf(table->arena, "%c%s", change_ms < 0 ? '-' : '+',
                                         im_format_ms(fabs(change_ms)).text));
}

static const char *layer_note(struct im_table *table, const json_t *layer) {
    const json_t *added = json_object_get(layer, "added");
    const json_t *removed = json_object_get(layer, "removed");

    if (im_comparison_says(layer, "status", "kernel_changed"))
        return im_arena_printf(table->arena, "%s -> %s", im_json_get_text(layer, "baseline_kernel"),
                               im_json_get_text(layer, "candidate_kernel"));
    if (im_comparison_says(layer, "status", "layers_changed"))
        return im_arena_printf(table->arena, "layers: %zu added, %zu removed",
                               json_array_size(added), json_array_size(removed));
    return im_comparison_says(layer, "status", "matched") ? "" : im_json_get_text(layer, "status");
}

static void add_layer(struct im_table *table, const json_t *layer) {
    size_t fused = json_array_size(json_object_get(layer, "layers"));
    const char *name = im_json_get_text(layer, "name");
    g_autofree char *interval = im_words_interval(layer);

    im_table_text(table,
                  fused > 1 ? im_arena_printf(table->arena, "%s +%zu", name, fused - 1) : name);
    im_table_text(table, im_json_get_text(layer, "op"));
    im_table_number(table, im_json_get_number(layer, "baseline_ms"));
    im_table_number(table, im_json_get_number(layer, "candidate_ms"));
    add_time_change(table, im_json_get_number(layer, "change_ms"));
    im_table_text(table, im_layer_stands_out(layer) ? interval : "within noise");
    im_table_text(table, layer_note(table, layer));
}

struct im_table *im_layer_change_table(const json_t *layers, size_t most_rows) {
    static const struct im_column columns[] = {
        {NULL, "Layer", IM_COLUMN_TEXT},    {NULL, "Op", IM_COLUMN_TEXT},
        {NULL, "Baseline", IM_COLUMN_MS},   {NULL, "Candidate", IM_COLUMN_MS},
        {NULL, "Change", IM_COLUMN_NUMBER}, {NULL, "Interval", IM_COLUMN_NUMBER},
        {NULL, "Note", IM_COLUMN_TEXT},
    };
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));
    double before_ms = 0, after_ms = 0;
    size_t others = 0, altered = 0;

    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *layer = json_array_get(layers, i);
        bool matched = im_comparison_says(layer, "status", "matched");

        /* A small layer that was added or given another kernel is news all the same. */
        if ((i < most_rows && im_layer_stands_out(layer)) ||
            (!matched && im_table_rows(table) < 2 * most_rows)) {
            add_layer(table, layer);
            continue;
        }
        others++;
        altered += !matched;
        before_ms += fmax(im_json_get_number(layer, "baseline_ms"), 0);
        after_ms += fmax(im_json_get_number(layer, "candidate_ms"), 0);
    }
    if (others == 0)
        return table;
    im_table_text(table, im_arena_printf(table->arena, "%zu others", others));
    im_table_text(table, "");
    im_table_number(table, before_ms);
    im_table_number(table, after_ms);
    add_time_change(table, after_ms - before_ms);
    im_table_text(table, "");
    im_table_text(table, altered ? im_arena_printf(table->arena, "%zu altered", altered) : "");
    return table;
}
