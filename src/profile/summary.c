#include "profile/summary.h"

#include <math.h>

#include "profile/findings.h"
#include "stats/summary.h"

struct totals {
    const struct im_stages *stages;
    double total_ms;
};

/* To the picosecond, which only drops the noise of adding. */
static json_t *time_json(double time_ms) {
    return im_json_number(round(time_ms * 1e9) / 1e9);
}

static void add_spread(json_t *row, const GPtrArray *members, size_t count) {
    const struct im_stage *first = members->pdata[0];
    g_autofree double *samples = g_new0(double, count + 1);

    count = first->samples_ms ? count : 0;
    for (size_t i = 0; i < members->len; i++) {
        const struct im_stage *stage = members->pdata[i];

        for (size_t j = 0; stage->samples_ms && j < count; j++)
            samples[j] += stage->samples_ms[j];
    }
    im_stats_sort(samples, count);
    im_json_set(row, "min_ms", time_json(im_stats_quantile(samples, count, 0)));
    im_json_set(row, "median_ms", time_json(im_stats_quantile(samples, count, 0.5)));
    im_json_set(row, "p90_ms", time_json(im_stats_quantile(samples, count, 0.9)));
    im_json_set(row, "max_ms", time_json(im_stats_quantile(samples, count, 1)));
    im_json_set(row, "stddev_ms", time_json(im_stats_stddev(samples, count)));
}

static void add_figures(json_t *row, const GPtrArray *members, const struct totals *totals) {
    double time_ms = 0;
    int64_t macs = 0;

    for (size_t i = 0; i < members->len; i++) {
        const struct im_stage *stage = members->pdata[i];

        time_ms += stage->time_ms;
        if (macs < 0 || stage->macs < 0 || __builtin_add_overflow(macs, stage->macs, &macs))
            macs = IM_UNKNOWN;
    }
    im_json_set(row, "time_ms", time_json(time_ms));
    im_json_set_number(row, "share", totals->total_ms > 0 ? time_ms / totals->total_ms : NAN);
    im_json_set_count(row, "macs", macs);
    im_json_set_number(row, "gmacs_per_s",
                       macs > 0 && time_ms > 0 ? (double)macs / time_ms / 1e6 : NAN);
    add_spread(row, members, totals->stages->inferences);
}

static json_t *start_row(size_t index, const char *name, const char *op,
                         const struct im_stage *stage) {
    json_t *row = json_object();

    im_json_set_count(row, "index", (int64_t)index + 1);
    im_json_set_text(row, "name", name);
    im_json_set_text(row, "op", op);
    im_json_set_text(row, "kernel", stage->kernel);
    im_json_set_text(row, "precision", stage->precision);
    im_json_set_text(row, "device", stage->device);
    im_json_set(row, "inserted", json_boolean(stage->layer_count == 0));
    im_json_set(row, "conversion", json_boolean(stage->conversion));
    return row;
}

static json_t *layer_names(const GPtrArray *members, const struct im_layer *left_out) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    json_t *names = json_array();

    for (size_t i = 0; i < members->len; i++) {
        const struct im_stage *stage = members->pdata[i];

        for (size_t j = 0; j < stage->layer_count; j++) {
            if (stage->layers[j] != left_out && g_hash_table_add(seen, (void *)stage->layers[j]))
                json_array_append_new(names, im_json_text(stage->layers[j]->name));
        }
    }
    return names;
}

static json_t *stage_row(const GPtrArray *members, const struct totals *totals) {
    const struct im_stage *stage = members->pdata[0];
    json_t *row = start_row(stage->index, stage->name, stage->op, stage);

    im_json_set_text(row, "layout", stage->layout);
    im_json_set(row, "layers", layer_names(members, NULL));
    im_json_set_count(row, "parent",
                      stage->parent ? (int64_t)stage->parent->index + 1 : IM_UNKNOWN);
    im_json_set_number(row, "calls", stage->calls);
    add_figures(row, members, totals);
    return row;
}

static const char *op_of(const struct im_stage *stage) {
    return stage->main_layer ? stage->main_layer->op : stage->op;
}

static json_t *layer_row(const GPtrArray *members, const struct totals *totals) {
    const struct im_stage *first = members->pdata[0], *slowest = first;
    json_t *indices = json_array();

    for (size_t i = 0; i < members->len; i++) {
        const struct im_stage *stage = members->pdata[i];

        if (stage->macs > slowest->macs ||
            (stage->macs == slowest->macs && stage->time_ms > slowest->time_ms))
            slowest = stage;
        json_array_append_new(indices, im_json_count((int64_t)stage->index + 1));
    }
    json_t *row = start_row(first->index, im_stage_label(first), op_of(first), slowest);

    im_json_set(row, "fused", layer_names(members, first->main_layer));
    im_json_set(row, "stages", indices);
    add_figures(row, members, totals);
    return row;
}

static json_t *operator_row(const GPtrArray *members, const struct totals *totals) {
    g_autoptr(GHashTable) layers = g_hash_table_new(NULL, NULL);
    const struct im_stage *first = members->pdata[0];
    json_t *row = json_object();

    for (size_t i = 0; i < members->len; i++) {
        const struct im_stage *stage = members->pdata[i];

        g_hash_table_add(layers, stage->main_layer ? (void *)stage->main_layer : (void *)stage);
    }
    im_json_set_text(row, "op", op_of(first));
    im_json_set(row, "inserted", json_boolean(first->layer_count == 0));
    im_json_set(row, "conversion", json_boolean(first->conversion));
    im_json_set_count(row, "count", g_hash_table_size(layers));
    add_figures(row, members, totals);
    return row;
}

static char *stage_key(const struct im_stage *stage) {
    return g_strdup_printf("%p", (const void *)stage);
}

static char *layer_key(const struct im_stage *stage) {
    return stage->main_layer ? g_strdup_printf("%p", (const void *)stage->main_layer)
                             : stage_key(stage);
}

static char *operator_key(const struct im_stage *stage) {
    return g_strconcat(stage->layer_count  ? "+"
                       : stage->conversion ? "-"
                                           : "?",
                       op_of(stage), NULL);
}

/* A row for the stages that share a key, in the order of the first of each. */
static json_t *rows(const struct totals *totals, char *(*key_of)(const struct im_stage *),
                    json_t *(*make_row)(const GPtrArray *, const struct totals *)) {
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    json_t *list = json_array();

    for (size_t i = 0; i < totals->stages->count; i++) {
        g_autofree char *key = key_of(totals->stages->items[i]);
        GPtrArray *members = g_hash_table_lookup(by_key, key);

        if (!members) {
            members = g_ptr_array_new();
            g_ptr_array_add(groups, members);
            g_hash_table_insert(by_key, g_steal_pointer(&key), members);
        }
        g_ptr_array_add(members, totals->stages->items[i]);
    }
    for (size_t i = 0; i < groups->len; i++)
        json_array_append_new(list, make_row(groups->pdata[i], totals));
    return list;
}

void im_profile_note(struct im_result *result, const char *sentence) {
    if (!json_object_get(result->extra, "notes"))
        im_result_set_extra(result, "notes", json_array());
    json_array_append_new(json_object_get(result->extra, "notes"), im_json_text(sentence));
}

void im_profile_summarize(const struct im_stages *stages, double profiled_ms,
                          struct im_result *result) {
    struct totals totals = {.stages = stages};
    double conversion_ms = 0, traced_ms = 0, untraced_ms = 0;
    json_t *folded = json_array();

    for (size_t i = 0; i < stages->count; i++) {
        const struct im_stage *stage = stages->items[i];

        totals.total_ms += stage->time_ms;
        *(stage->conversion    ? &conversion_ms
          : stage->layer_count ? &traced_ms
                               : &untraced_ms) += stage->time_ms;
    }
    for (size_t i = 0; i < stages->folded_count; i++)
        json_array_append_new(folded, im_json_text(stages->folded[i]->name));
    im_result_set_extra(result, "total_ms", time_json(totals.total_ms));
    im_result_set_extra(result, "unattributed_ms", time_json(profiled_ms - totals.total_ms));
    im_result_set_extra(result, "profiler_overhead_ms",
                        time_json(profiled_ms - result->latency.median_ms));
    im_result_set_extra(result, "profiled_latency_ms", time_json(profiled_ms));
    im_result_set_extra(result, "profiled_iterations", im_json_count((int64_t)stages->inferences));
    im_result_set_extra(result, "conversion_ms", time_json(conversion_ms));
    im_result_set_extra(
        result, "traced_share",
        im_json_number(traced_ms + untraced_ms > 0 ? traced_ms / (traced_ms + untraced_ms) : NAN));
    im_result_set_extra(result, "stages", rows(&totals, stage_key, stage_row));
    im_result_set_extra(result, "layers", rows(&totals, layer_key, layer_row));
    im_result_set_extra(result, "operators", rows(&totals, operator_key, operator_row));
    im_result_set_extra(result, "folded_layers", folded);
    im_result_set_extra(result, "findings", im_profile_findings(stages, totals.total_ms, result));
    if (stages->count && !stages->items[0]->samples_ms)
        im_profile_note(result,
                        "The runtime gives running means in whole microseconds: rows have no "
                        "spread, and a layer under 1 us shows as 0.");
    if (totals.total_ms > 2 * result->latency.median_ms && stages->items[0]->samples_ms)
        im_profile_note(result, "The layer sum is over twice the latency: the profiler's own cost "
                                "swells each row, and the short ones most.");
    if (stages->caveat)
        im_profile_note(result, stages->caveat);
}
