#include "profile/summary.h"

#include <math.h>

#include "profile/blocks.h"
#include "profile/findings.h"
#include "result/generation.h"
#include "stats/summary.h"

struct totals {
    const struct im_stages *stages;
    double total_ms;
    struct im_arena *arena;
};

/* To the picosecond, which only drops the noise of adding. */
static double rounded(double time_ms) {
    return round(time_ms * 1e9) / 1e9;
}

static void add_spread(struct im_profile_row *row, const GPtrArray *members, size_t count) {
    const struct im_stage *first = members->pdata[0];
    g_autofree double *samples = g_new0(double, count + 1);

    count = first->samples_ms ? count : 0;
    for (size_t i = 0; i < members->len; i++) {
        const struct im_stage *stage = members->pdata[i];

        for (size_t j = 0; stage->samples_ms && j < count; j++)
            samples[j] += stage->samples_ms[j];
    }
    im_stats_sort(samples, count);
    row->min_ms = rounded(im_stats_quantile(samples, count, 0));
    row->median_ms = rounded(im_stats_quantile(samples, count, 0.5));
    row->p90_ms = rounded(im_stats_quantile(samples, count, 0.9));
    row->max_ms = rounded(im_stats_quantile(samples, count, 1));
    row->stddev_ms = rounded(im_stats_stddev(samples, count));
}

/* Its bound is the one under which most of its time passes. */
static void add_limit(struct im_profile_row *row, const GPtrArray *members) {
    double limit_ms = 0, bound_ms[IM_BOUND_COUNT] = {0};
    enum im_bound bound = IM_BOUND_UNKNOWN;
    const char *excess = NULL;

    for (size_t i = 0; i < members->len; i++) {
        const struct im_stage *stage = members->pdata[i];

        if (!stage->limit.bound)
            return;
        limit_ms += stage->limit.time_ms;
        bound_ms[stage->limit.bound] += stage->time_ms;
        if (!bound || bound_ms[stage->limit.bound] > bound_ms[bound])
            bound = stage->limit.bound;
        if (stage->limit.excess && (!excess || stage->time_ms > 0))
            excess = stage->limit.excess;
    }
    row->bound = bound;
    row->limit_ms = rounded(limit_ms);
    row->efficiency = row->time_ms > 0 ? row->limit_ms / row->time_ms : NAN;
    row->headroom_ms = rounded(fmax(row->time_ms - limit_ms, 0));
    row->over_limit = row->efficiency > 1 ? excess : NULL;
}

static int64_t add_count(int64_t sum, int64_t more) {
    return sum < 0 || more < 0 || __builtin_add_overflow(sum, more, &sum) ? IM_UNKNOWN : sum;
}

static void add_figures(struct im_profile_row *row, const GPtrArray *members,
                        const struct totals *totals) {
    double time_ms = 0;
    int64_t macs = 0, bytes = 0;

    for (size_t i = 0; i < members->len; i++) {
        const struct im_stage *stage = members->pdata[i];

        time_ms += stage->time_ms;
        macs = add_count(macs, stage->macs);
        bytes = add_count(bytes, im_stage_total_bytes(stage));
    }
    row->time_ms = rounded(time_ms);
    row->share = totals->total_ms > 0 ? time_ms / totals->total_ms : NAN;
    row->macs = macs;
    row->gmacs_per_s = macs > 0 && time_ms > 0 ? (double)macs / time_ms / 1e6 : NAN;
    row->bytes = bytes;
    add_limit(row, members);
    add_spread(row, members, totals->stages->inferences);
}

static void start_row(struct im_profile_row *row, size_t index, const char *name, const char *op,
                      const struct im_stage *stage, struct im_arena *arena) {
    row->index = (int64_t)index + 1;
    row->name = im_arena_strdup(arena, name);
    row->op = im_arena_strdup(arena, op);
    row->kernel = im_arena_strdup(arena, stage->kernel);
    row->precision = im_arena_strdup(arena, stage->precision);
    row->device = im_arena_strdup(arena, stage->device);
    row->block = im_arena_strdup(arena, stage->block);
    row->inserted = stage->layer_count == 0;
    row->conversion = stage->conversion;
}

static struct im_strings layer_names(const GPtrArray *members, const struct im_layer *left_out,
                                     struct im_arena *arena) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct im_strings names = {im_arena_alloc(arena, sizeof *names.items), 0};

    for (size_t i = 0; i < members->len; i++) {
        const struct im_stage *stage = members->pdata[i];

        for (size_t j = 0; j < stage->layer_count; j++) {
            if (stage->layers[j] != left_out && g_hash_table_add(seen, (void *)stage->layers[j]))
                im_strings_add(&names, arena, stage->layers[j]->name);
        }
    }
    return names;
}

static void fill_stage_row(struct im_profile_row *row, const GPtrArray *members,
                           const struct totals *totals) {
    const struct im_stage *stage = members->pdata[0];

    start_row(row, stage->index, stage->name, stage->op, stage, totals->arena);

    row->layout = im_arena_strdup(totals->arena, stage->layout);
    row->layers = layer_names(members, NULL, totals->arena);
    row->parent = stage->parent ? (int64_t)stage->parent->index + 1 : IM_UNKNOWN;
    row->calls = stage->calls;
    add_figures(row, members, totals);
}

static const char *op_of(const struct im_stage *stage) {
    return stage->main_layer ? stage->main_layer->op : stage->op;
}

static void fill_layer_row(struct im_profile_row *row, const GPtrArray *members,
                           const struct totals *totals) {
    const struct im_stage *first = members->pdata[0], *slowest = first;

    for (size_t i = 0; i < members->len; i++) {
        const struct im_stage *stage = members->pdata[i];

        if (stage->macs > slowest->macs ||
            (stage->macs == slowest->macs && stage->time_ms > slowest->time_ms))
            slowest = stage;
        *IM_LIST_ADD(&row->stages, totals->arena) = (int64_t)stage->index + 1;
    }

    start_row(row, first->index, im_stage_label(first), op_of(first), slowest, totals->arena);

    row->layers = layer_names(members, first->main_layer, totals->arena);
    add_figures(row, members, totals);
}

static int64_t count_layers(const GPtrArray *members) {
    g_autoptr(GHashTable) layers = g_hash_table_new(NULL, NULL);

    for (size_t i = 0; i < members->len; i++) {
        const struct im_stage *stage = members->pdata[i];

        g_hash_table_add(layers, stage->main_layer ? (void *)stage->main_layer : (void *)stage);
    }
    return g_hash_table_size(layers);
}

static void fill_operator_row(struct im_profile_row *row, const GPtrArray *members,
                              const struct totals *totals) {
    const struct im_stage *first = members->pdata[0];

    row->op = im_arena_strdup(totals->arena, op_of(first));
    row->inserted = first->layer_count == 0;
    row->conversion = first->conversion;
    row->count = count_layers(members);
    add_figures(row, members, totals);
}

static void fill_block_row(struct im_profile_row *row, const GPtrArray *members,
                           const struct totals *totals) {
    row->name = im_arena_strdup(totals->arena, ((const struct im_stage *)members->pdata[0])->block);
    row->count = count_layers(members);
    add_figures(row, members, totals);
}

static char *block_key(const struct im_stage *stage) {
    return g_strdup(stage->block);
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
static struct im_profile_rows
rows(const struct totals *totals, char *(*key_of)(const struct im_stage *),
     void (*fill_row)(struct im_profile_row *, const GPtrArray *, const struct totals *)) {
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    struct im_profile_rows list = {0};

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
    for (size_t i = 0; i < groups->len; i++) {
        struct im_profile_row row = im_profile_row_unknown();

        fill_row(&row, groups->pdata[i], totals);
        *IM_LIST_ADD(&list, totals->arena) = row;
    }
    return list;
}

void im_profile_tabulate(const struct im_stages *stages, const struct im_limits *limits,
                         struct im_result *result) {
    struct totals totals = {.stages = stages, .arena = result->arena};

    for (size_t i = 0; i < stages->count; i++)
        totals.total_ms += stages->items[i]->time_ms;
    result->profile->stages = rows(&totals, stage_key, fill_stage_row);
    result->profile->layers = rows(&totals, layer_key, fill_layer_row);
    result->profile->operators = rows(&totals, operator_key, fill_operator_row);
    if (stages->phase != IM_PHASE_BOTH) {
        result->profile->blocks = rows(&totals, block_key, fill_block_row);
        im_blocks_sort(&result->profile->blocks);
    }
    im_profile_findings(stages, limits, totals.total_ms, result);
}

void im_profile_summarize(const struct im_stages *stages, double profiled_ms,
                          struct im_result *result) {
    double total_ms = 0, conversion_ms = 0, traced_ms = 0, untraced_ms = 0;
    struct im_profile *profile = result->profile = im_profile_new(result->arena);

    for (size_t i = 0; i < stages->count; i++) {
        const struct im_stage *stage = stages->items[i];

        total_ms += stage->time_ms;
        *(stage->conversion    ? &conversion_ms
          : stage->layer_count ? &traced_ms
                               : &untraced_ms) += stage->time_ms;
    }
    for (size_t i = 0; i < stages->folded_count; i++)
        im_strings_add(&profile->folded_layers, result->arena, stages->folded[i]->name);
    profile->phase = im_phase_names[stages->phase];
    profile->total_ms = rounded(total_ms);
    profile->unattributed_ms = rounded(profiled_ms - total_ms);
    profile->profiler_overhead_ms = rounded(profiled_ms - im_profile_latency_ms(result));
    profile->profiled_latency_ms = rounded(profiled_ms);
    profile->profiled_iterations = (int64_t)stages->inferences;
    profile->conversion_ms = rounded(conversion_ms);
    profile->traced_share =
        traced_ms + untraced_ms > 0 ? traced_ms / (traced_ms + untraced_ms) : NAN;
    im_profile_tabulate(stages, NULL, result);
    if (stages->count && !stages->items[0]->samples_ms)
        im_result_note(result,
                       "The runtime gives running means in whole microseconds: rows have no "
                       "spread, and a layer under 1 us shows as 0.");
    if (stages->caveat)
        im_result_note(result, stages->caveat);
}
