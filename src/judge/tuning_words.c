/* The answer of `tune` in one sentence. */
#include "judge/tuning.h"
#include "judge/words.h"

char *im_tuning_figure_text(const struct im_metric *metric, double value) {
    g_autofree char *number = im_table_number_text(metric->unit, value);
    const char *unit = metric == IM_METRIC(throughput_fps)            ? " items/s"
                       : metric == IM_METRIC(decode_tokens_per_s)     ? " tokens/s"
                       : metric == IM_METRIC(energy_per_inference_mj) ? " mJ"
                                                                      : "";

    return g_strconcat(number, unit, NULL);
}

static const char *superlative_of(const struct im_tuning *tuning) {
    static const char *const words[] = {[IM_TUNE_LATENCY] = "is the fastest",
                                        [IM_TUNE_P99] = "has the lowest p99",
                                        [IM_TUNE_THROUGHPUT] = "has the highest throughput",
                                        [IM_TUNE_MEMORY] = "takes the least memory",
                                        [IM_TUNE_ENERGY] = "takes the least energy"};

    return words[tuning->goal];
}

/* A gain in time reads best as a speed, and anything else as a share of the defaults' figure. */
static void append_change(GString *out, const struct im_tuning *tuning) {
    struct im_change change = tuning->cost;
    bool as_speed = tuning->goal == IM_TUNE_LATENCY || tuning->goal == IM_TUNE_THROUGHPUT;

    if (as_speed)
        change = (struct im_change){1 / change.ratio, 1 / change.high, 1 / change.low, 0};
    g_string_append_printf(out, "%.2f times %s", change.ratio,
                           as_speed ? "as fast as the defaults" : "that of the defaults");
    if (!isnan(change.low))
        g_string_append_printf(out, " (%s interval %.2f to %.2f)",
                               im_words_percent(tuning->criteria.confidence).text, change.low,
                               change.high);
}

static void append_winner(GString *out, const struct im_tuning *tuning) {
    const char *label = tuning->best->label;
    g_autofree char *figure = im_tuning_figure_text(tuning->metric, tuning->best->figure);
    size_t tried = im_tuning_tried(tuning), ties = im_tuning_count(tuning, IM_TUNED_TIE);
    const char *among = tuning->criteria.require.count ? " within the limits" : "";
    enum im_verdict verdict = tuning->cost.verdict;

    if (!tuning->confirmed) {
        g_string_printf(out, "Unconfirmed: %s led the %zu tried so far, at about %s", label, tried,
                        figure);
        return;
    }
    if (tuning->best_is_default) {
        g_string_printf(out, "Keep the defaults, at %s: none of the %zu tried does better%s",
                        figure, tried, among);
    } else if (verdict == IM_VERDICT_SAME || verdict == IM_VERDICT_INCONCLUSIVE) {
        g_string_printf(out, "No gain is shown among the %zu tried: the choice is %s, at %s, or ",
                        tried, label, figure);
        append_change(out, tuning);
    } else {
        g_string_printf(out, "%s %s of the %zu tried%s: %s", label, superlative_of(tuning), tried,
                        among, figure);
        if (verdict != IM_VERDICT_NONE)
            append_change(g_string_append(out, ", or "), tuning);
    }
    if (ties)
        g_string_append_printf(out, "; %zu more tie%s with %s", ties, ties == 1 ? "s" : "",
                               tuning->best_is_default ? "them" : "it");
}

static void append_nearest(GString *out, const struct im_tuning *tuning) {
    const struct im_tuned *nearest = tuning->candidates.items;
    size_t tried = im_tuning_tried(tuning);

    if (nearest->outcome >= IM_TUNED_FAILED)
        g_string_printf(out, "None of the %zu tried could be measured", tried);
    else
        g_string_printf(out, "None of the %zu tried %s; the nearest, %s, %s", tried,
                        tuning->gate == IM_GATE_TRIPPED ? "qualifies" : "was shown to qualify",
                        nearest->label, nearest->reason);
}

char *im_tuning_summarize(const struct im_tuning *tuning) {
    GString *out = g_string_new(NULL);

    if (tuning->planned)
        g_string_printf(out, "The space has %zu candidate%s", tuning->candidates.count,
                        tuning->candidates.count == 1 ? "" : "s");
    else if (tuning->best)
        append_winner(out, tuning);
    else
        append_nearest(out, tuning);
    if (!tuning->planned && im_tuning_left_out(tuning))
        g_string_append_printf(out, "; time ran out for %zu more", im_tuning_left_out(tuning));
    return g_string_free(g_string_append_c(out, '.'), FALSE);
}
