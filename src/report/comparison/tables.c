#include "report/comparison/tables.h"

#include "judge/generation.h"
#include "judge/words.h"

static void add_verdict(struct im_table *table, const struct im_candidate *candidate) {
    g_autofree char *interval = im_words_interval(&candidate->change);

    im_table_text(table, candidate->error ? "failed" : im_verdict_names[candidate->change.verdict]);
    im_table_text(table, im_words_change(candidate->change.ratio).text);
    im_table_text(table, interval);
}

/* A failure counts as the slowest. */
static double order_of(const struct im_candidate *candidate) {
    return isnan(candidate->change.ratio) ? INFINITY : candidate->change.ratio;
}

static int fastest_first(const struct im_candidate *a, const struct im_candidate *b) {
    return (order_of(a) > order_of(b)) - (order_of(a) < order_of(b));
}

static int by_rank(const void *a, const void *b) {
    uint64_t x = (uint64_t)((const struct im_candidate *)a)->rank;
    uint64_t y = (uint64_t)((const struct im_candidate *)b)->rank;

    return x == y ? fastest_first(a, b) : (x > y) - (x < y);
}

static int worst_first(const void *a, const void *b) {
    const struct im_candidate *x = a, *y = b;
    int order = (y->change.verdict == IM_VERDICT_SLOWER) - (x->change.verdict == IM_VERDICT_SLOWER);

    return order ? order : fastest_first(y, x);
}

static GArray *copy_candidates(const struct im_comparison *comparison) {
    return g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(struct im_candidate)),
                               comparison->candidates.items, (guint)comparison->candidates.count);
}

/* The metrics that stand beside a side's verdict. */
static GPtrArray *side_metrics(const struct im_comparison *comparison) {
    GPtrArray *metrics = g_ptr_array_new();
    bool throughput = false, hides = false;

    for (size_t i = 0; i < comparison->candidates.count; i++) {
        const struct im_candidate *candidate = &comparison->candidates.items[i];

        throughput |= candidate->basis == IM_BY_THROUGHPUT;
        hides |= im_candidate_hides(candidate, candidate->mean);
    }
    const struct im_figures *figures = &comparison->baseline->figures;
    bool generates = im_result_generates(comparison->baseline);
    const struct im_metric *const wanted[] = {
        generates ? IM_METRIC(ttft_ms) : NULL,
        generates ? IM_METRIC(decode_tokens_per_s) : NULL,
        generates ? NULL : IM_METRIC(median_ms),
        hides && !throughput ? IM_METRIC(mean_ms) : NULL,
        generates    ? NULL
        : throughput ? IM_METRIC(throughput_fps)
                     : IM_METRIC(p99_ms),
        isnan(figures->percentile_ms) ? NULL : IM_METRIC(percentile_ms),
        isnan(figures->missed_deadlines) ? NULL : IM_METRIC(missed_deadlines),
        IM_METRIC(load_ms),
        IM_METRIC(peak_rss_bytes),
        generates ? IM_METRIC(kl_divergence) : NULL,
        generates ? IM_METRIC(top1_agreement) : NULL,
    };

    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
        if (wanted[i])
            g_ptr_array_add(metrics, (void *)wanted[i]);
    }
    return metrics;
}

static double figure_of(const struct im_candidate *side, const struct im_metric *metric) {
    if (!metric->against_baseline)
        return im_figure_get(&side->result->figures, metric);
    return side->outputs ? im_divergence_figure(side->outputs, metric) : NAN;
}

static void add_side(struct im_table *table, const struct im_candidate *side, bool is_baseline,
                     const GPtrArray *metrics) {
    im_table_count(table, side->rank);
    im_table_text(table, side->label);
    if (is_baseline && !side->error) {
        im_table_text(table, "baseline");
        im_table_text(table, "");
        im_table_text(table, "");
    } else {
        add_verdict(table, side);
    }
    for (guint i = 0; i < metrics->len; i++)
        im_table_number(table, figure_of(side, metrics->pdata[i]));
}

static struct im_table *side_table(const struct im_comparison *comparison) {
    struct im_candidate baseline = {.change = {1, NAN, NAN, IM_VERDICT_NONE},
                                    .label = comparison->baseline_label,
                                    .error = comparison->baseline->error,
                                    .result = comparison->baseline,
                                    .rank = comparison->baseline_rank};
    g_autoptr(GArray) sides = g_array_prepend_vals(copy_candidates(comparison), &baseline, 1);
    g_autoptr(GPtrArray) metrics = side_metrics(comparison);
    bool ranked = false;

    for (size_t i = 0; i < sides->len; i++)
        ranked |= g_array_index(sides, struct im_candidate, i).rank > 1;
    const struct im_column columns[] = {
        {NULL, sides->len > 2 && ranked ? "Rank" : NULL, IM_COLUMN_COUNT},
        {NULL, "Side", IM_COLUMN_TEXT},
        {NULL, "Verdict", IM_COLUMN_TEXT},
        {NULL, "Change", IM_COLUMN_NUMBER},
        {NULL, "Interval", IM_COLUMN_NUMBER},
    };
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));

    for (guint i = 0; i < metrics->len; i++) {
        const struct im_metric *metric = metrics->pdata[i];

        im_table_add_column(table, &(struct im_column){NULL, metric->title, metric->unit});
    }
    if (sides->len > 2)
        g_array_sort(sides, by_rank);
    for (size_t i = 0; i < sides->len; i++) {
        const struct im_candidate *side = &g_array_index(sides, struct im_candidate, i);

        add_side(table, side, side->result == comparison->baseline, metrics);
    }
    return table;
}

static struct im_table *case_table(const struct im_comparison *comparison, size_t most_rows) {
    static const struct im_column columns[] = {
        {NULL, "Case", IM_COLUMN_TEXT},     {NULL, "Verdict", IM_COLUMN_TEXT},
        {NULL, "Change", IM_COLUMN_NUMBER}, {NULL, "Interval", IM_COLUMN_NUMBER},
        {NULL, "Baseline", IM_COLUMN_MS},   {NULL, "Current", IM_COLUMN_MS},
        {NULL, "Of", IM_COLUMN_TEXT},       {NULL, "Processes", IM_COLUMN_NUMBER},
    };
    static const char *const bases[] = {
        [IM_BY_LATENCY] = "median", [IM_BY_THROUGHPUT] = "item", [IM_BY_MEAN_LATENCY] = "mean"};
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));
    g_autoptr(GArray) cases = copy_candidates(comparison);

    g_array_sort(cases, worst_first);
    for (size_t i = 0; i < MIN(cases->len, most_rows); i++) {
        const struct im_candidate *next = &g_array_index(cases, struct im_candidate, i);

        im_table_text(table, next->label);
        add_verdict(table, next);
        im_table_number(table, next->baseline_ms);
        im_table_number(table, next->candidate_ms);
        im_table_text(table, bases[next->basis]);
        im_table_text(table,
                      im_arena_printf(table->arena, "%jd, %jd", (intmax_t)next->baseline_processes,
                                      (intmax_t)next->current_processes));
    }
    return table;
}

struct im_table *im_comparison_table(const struct im_comparison *comparison, size_t most_rows) {
    return comparison->of_saved ? case_table(comparison, most_rows) : side_table(comparison);
}

struct im_table *im_comparison_phase_table(const struct im_comparison *comparison) {
    const struct im_column columns[] = {
        {NULL, comparison->of_saved ? "Case" : "Side", IM_COLUMN_TEXT},
        {NULL, "Phase", IM_COLUMN_TEXT},
        {NULL, "Verdict", IM_COLUMN_TEXT},
        {NULL, "Change", IM_COLUMN_NUMBER},
        {NULL, "Interval", IM_COLUMN_NUMBER},
    };
    g_autoptr(im_table) table = im_table_new(columns, G_N_ELEMENTS(columns));

    for (size_t i = 0; i < comparison->candidates.count; i++) {
        const struct im_candidate *candidate = &comparison->candidates.items[i];

        for (enum im_phase phase = IM_PHASE_PREFILL; phase <= IM_PHASE_DECODE; phase++) {
            const struct im_change *change = im_candidate_phase(candidate, phase);

            if (!change)
                continue;
            im_table_text(table, candidate->label);
            im_table_text(table, im_phase_names[phase]);
            add_verdict(table, &(struct im_candidate){.change = *change});
        }
    }
    return im_table_rows(table) ? g_steal_pointer(&table) : NULL;
}

/* Only a case that was compared has more than its label. */
static void add_record(struct im_table *table, const struct im_candidate *candidate,
                       const char *unmatched) {
    const struct im_candidate *judged =
        unmatched ? &(struct im_candidate){.change = {NAN, NAN, NAN, IM_VERDICT_NONE},
                                           .baseline_ms = NAN,
                                           .candidate_ms = NAN,
                                           .gate = candidate->gate}
                  : candidate;
    struct im_agreement_figures outputs =
        judged->outputs ? judged->outputs->figures : im_agreement_figures_unknown();

    im_table_text(table, candidate->label);
    im_table_text(table, unmatched ? unmatched : candidate->error ? "failed" : "ok");
    im_table_text(table, im_verdict_names[judged->change.verdict]);
    im_table_number(table, judged->change.ratio);
    im_table_number(table, judged->change.low);
    im_table_number(table, judged->change.high);
    im_table_text(table, unmatched ? NULL : im_time_basis_names[judged->basis]);
    im_table_number(table, judged->baseline_ms);
    im_table_number(table, judged->candidate_ms);
    im_table_text(table, im_gate_names[judged->gate]);
    im_table_number(table, outputs.max_abs_diff);
    im_table_number(table, outputs.cosine);
    im_table_text(table, candidate->error);
    im_table_number(table, outputs.top1_agreement);
    im_table_number(table, judged->mean ? judged->mean->ratio : NAN);
    im_table_number(table, judged->tail ? judged->tail->ratio : NAN);
    for (enum im_phase phase = IM_PHASE_PREFILL; phase <= IM_PHASE_DECODE; phase++) {
        const struct im_change *change = im_candidate_phase(judged, phase);

        im_table_text(table, change ? im_verdict_names[change->verdict] : NULL);
        im_table_number(table, change ? change->ratio : NAN);
    }
    im_table_number(table, judged->outputs ? judged->outputs->kl_divergence : NAN);
}

void im_comparison_add_records(struct im_table *table, const struct im_comparison *comparison) {
    for (size_t i = 0; i < comparison->candidates.count; i++)
        add_record(table, &comparison->candidates.items[i], NULL);
    for (size_t i = 0; i < comparison->added.count; i++)
        add_record(table, &comparison->added.items[i], "new");
    for (size_t i = 0; i < comparison->missing.count; i++)
        add_record(table, &comparison->missing.items[i], "missing");
}

struct im_table *im_comparison_records_new(void) {
    static const struct im_column columns[] = {
        {"label", "Case", IM_COLUMN_TEXT},
        {"status", "Status", IM_COLUMN_TEXT},
        {"verdict", "Verdict", IM_COLUMN_TEXT},
        {"ratio", "Ratio", IM_COLUMN_NUMBER},
        {"ratio_low", "From", IM_COLUMN_NUMBER},
        {"ratio_high", "To", IM_COLUMN_NUMBER},
        {"metric", NULL, IM_COLUMN_TEXT},
        {"baseline_ms", "Baseline", IM_COLUMN_MS},
        {"candidate_ms", "Candidate", IM_COLUMN_MS},
        {"gate", "Gate", IM_COLUMN_TEXT},
        {"max_abs_diff", NULL, IM_COLUMN_NUMBER},
        {"cosine", NULL, IM_COLUMN_NUMBER},
        {"error", NULL, IM_COLUMN_TEXT},
        {"top1_agreement", NULL, IM_COLUMN_SHARE},
        {"mean_ratio", NULL, IM_COLUMN_NUMBER},
        {"tail_ratio", NULL, IM_COLUMN_NUMBER},
        {"prefill_verdict", NULL, IM_COLUMN_TEXT},
        {"prefill_ratio", NULL, IM_COLUMN_NUMBER},
        {"decode_verdict", NULL, IM_COLUMN_TEXT},
        {"decode_ratio", NULL, IM_COLUMN_NUMBER},
        {"kl_divergence", NULL, IM_COLUMN_NUMBER},
    };

    return im_table_new(columns, G_N_ELEMENTS(columns));
}

static void add_time_change(struct im_table *table, double change_ms) {
    im_table_text(table, im_arena_printf(table->arena, "%c%s", change_ms < 0 ? '-' : '+',
                                         im_format_ms(fabs(change_ms)).text));
}

static const char *layer_note(struct im_table *table, const struct im_layer_change *layer) {
    if (layer->status == IM_LAYER_KERNEL_CHANGED)
        return im_arena_printf(table->arena, "%s -> %s", layer->baseline_kernel,
                               layer->candidate_kernel);
    if (layer->status == IM_LAYER_LAYERS_CHANGED)
        return im_arena_printf(table->arena, "layers: %zu added, %zu removed", layer->added.count,
                               layer->removed.count);
    return layer->status == IM_LAYER_MATCHED ? "" : im_layer_status_names[layer->status];
}

static void add_layer(struct im_table *table, const struct im_layer_change *layer) {
    g_autofree char *interval = im_words_interval(&layer->change);

    im_table_text(
        table, layer->layers.count > 1
                   ? im_arena_printf(table->arena, "%s +%zu", layer->name, layer->layers.count - 1)
                   : layer->name);
    im_table_text(table, layer->op);
    im_table_number(table, layer->baseline_ms);
    im_table_number(table, layer->candidate_ms);
    add_time_change(table, layer->change_ms);
    im_table_text(table, im_layer_change_stands_out(layer) ? interval : "within noise");
    im_table_text(table, layer_note(table, layer));
}

struct im_table *im_layer_change_table(const struct im_layer_changes *layers, size_t most_rows) {
    static const struct im_column columns[] = {
        {NULL, "Layer", IM_COLUMN_TEXT},    {NULL, "Operator", IM_COLUMN_TEXT},
        {NULL, "Baseline", IM_COLUMN_MS},   {NULL, "Candidate", IM_COLUMN_MS},
        {NULL, "Change", IM_COLUMN_NUMBER}, {NULL, "Interval", IM_COLUMN_NUMBER},
        {NULL, "Note", IM_COLUMN_TEXT},
    };
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));
    double before_ms = 0, after_ms = 0;
    size_t others = 0, altered = 0;

    for (size_t i = 0; i < layers->count; i++) {
        const struct im_layer_change *layer = &layers->items[i];
        bool matched = layer->status == IM_LAYER_MATCHED;

        /* A small layer that was added or given another kernel is news all the same. */
        if ((i < most_rows && im_layer_change_stands_out(layer)) ||
            (!matched && im_table_rows(table) < 2 * most_rows)) {
            add_layer(table, layer);
            continue;
        }
        others++;
        altered += !matched;
        before_ms += fmax(layer->baseline_ms, 0);
        after_ms += fmax(layer->candidate_ms, 0);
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
