#include "compare/findings.h"

#include "compare/conditions.h"
#include "compare/evidence.h"
#include "compare/words.h"

static const double disagreement = 0.05;

/* A side that has a ratio, and where its rank goes. */
struct entry {
    struct im_interval change;
    json_t *object;
    const char *key;
};

static struct im_interval change_of(const struct im_side *side) {
    return side->result->error ? (struct im_interval){NAN, NAN, NAN}
                               : im_tally_final_change(&side->tally);
}

static double time_ms(const struct im_result *result, bool throughput) {
    return throughput ? 1e3 / result->throughput_fps : result->latency.median_ms;
}

static json_t *tail_json(const struct im_side *side) {
    if (side->result->error || side->tally.tail->len == 0)
        return NULL;
    json_t *tail = json_object();

    im_change_record(tail, im_tally_tail_change(&side->tally));
    im_json_set_text(tail, "verdict", im_verdict_name(im_tally_tail_verdict(&side->tally)));
    return tail;
}

/* Rounded up to two digits, as it is only an estimate. */
static double time_needed_s(const struct im_side *side, double spent_s) {
    double seconds = spent_s * im_tally_pairs_needed(&side->tally) / side->tally.typical->len;
    double step = fmax(pow(10, floor(log10(seconds)) - 1), 1);

    return ceil(seconds / step) * step;
}

static bool is_undecided(const json_t *item) {
    return im_comparison_says(item, "verdict", "inconclusive") ||
           im_comparison_says(item, "gate", "undecided");
}

/* The table shows both, and they must not contradict each other without a word. */
static void explain_figures(json_t *item, struct im_interval change) {
    double overall =
        log(im_json_get_number(item, "candidate_ms") / im_json_get_number(item, "baseline_ms"));

    if (overall > change.high + disagreement || overall < change.low - disagreement)
        im_comparison_warn(item, "figures_disagree",
                           "The figures over all inferences disagree with the ratio, which goes by "
                           "the least disturbed ones. Either the machine was busy, or only some "
                           "inferences changed.");
}

static json_t *candidate_json(const struct im_side *side, const struct im_side *baseline,
                              const struct im_compare_options *options, double spent_s) {
    const struct im_result *result = side->result;
    struct im_interval change = change_of(side);
    bool throughput = side->tally.throughput, judged = !isnan(change.estimate);
    json_t *item = json_object();

    im_json_set_text(item, "label", side->variant->label);
    im_json_set_text(item, "error", result->error);
    im_verdict_record(item, change, &options->criteria);
    im_json_set_text(item, "metric",
                     im_basis_name(throughput ? IM_BASIS_THROUGHPUT : IM_BASIS_LATENCY));
    im_json_set_number(item, "baseline_ms", time_ms(baseline->result, throughput));
    im_json_set_number(item, "candidate_ms", time_ms(result, throughput));
    im_json_set(item, "rank", NULL);
    im_json_set_count(item, "pairs", side->tally.typical->len);
    im_json_set_number(item, "time_needed_s",
                       judged && is_undecided(item) ? time_needed_s(side, spent_s) : NAN);
    im_json_set(item, "tail", tail_json(side));
    im_json_set(item, "outputs",
                judged ? im_outputs_compare(baseline->outputs, side->outputs, side->no_outputs,
                                            &options->limits)
                       : NULL);
    im_json_set(item, "layers", json_incref(side->layers));
    im_json_set(item, "warnings", json_array());
    im_json_set(item, "result", im_result_to_json(result, IM_WITH_SAMPLES));
    if (!judged) {
        im_json_set(item, "verdict", NULL);
        return item;
    }
    explain_figures(item, change);
    im_conditions_check_settings(item, baseline->result, result);
    if (!throughput && result->batch != baseline->result->batch)
        im_comparison_warn(item, "batch_differs",
                           "The batch is %jd; the baseline's is %jd. Times are per inference: add "
                           "--api async to compare them per item.",
                           (intmax_t)result->batch, (intmax_t)baseline->result->batch);
    return item;
}

static int64_t count_faster(const GArray *entries, struct im_interval change) {
    int64_t count = 0;

    for (size_t i = 0; i < entries->len; i++)
        count += g_array_index(entries, struct entry, i).change.high < change.low;
    return count;
}

/* All the intervals hold together, so an order between those that do not overlap holds too. */
static void rank(json_t *document, const struct im_side *sides, size_t count, double tolerance) {
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
    struct entry entry = {.object = document, .key = "baseline_rank"};

    g_array_append_val(entries, entry);
    for (size_t i = 1; i < count; i++) {
        entry = (struct entry){change_of(&sides[i]),
                               json_array_get(im_comparison_items(document), i - 1), "rank"};
        if (im_verdict_of(entry.change, tolerance) == IM_VERDICT_SAME) {
            entry.change.low = fmin(entry.change.low, 0);
            entry.change.high = fmax(entry.change.high, 0);
        }
        if (!isnan(entry.change.estimate))
            g_array_append_val(entries, entry);
    }
    for (size_t i = 0; entries->len > 1 && i < entries->len; i++) {
        entry = g_array_index(entries, struct entry, i);
        im_json_set_count(entry.object, entry.key, 1 + count_faster(entries, entry.change));
    }
}

json_t *im_findings(const struct im_side *sides, size_t count,
                    const struct im_compare_options *options, double spent_s) {
    json_t *document = im_comparison_new(&options->criteria), *items = json_array();
    bool checked = false;

    im_json_set_number(document, "duration_s", spent_s);
    im_json_set_text(document, "baseline_label", sides->variant->label);
    im_json_set(document, "baseline_rank", NULL);
    im_json_set(document, "candidates", items);
    im_json_set(document, "baseline", im_result_to_json(sides->result, IM_WITH_SAMPLES));
    for (size_t i = 1; i < count; i++) {
        json_t *item = candidate_json(&sides[i], sides, options, spent_s);
        const json_t *outputs = json_object_get(item, "outputs");

        if (im_comparison_says(item, "gate", "tripped") ||
            im_comparison_says(outputs, "gate", "tripped"))
            im_json_set(document, "gate_tripped", json_true());
        checked |= !isnan(im_json_get_number(outputs, "max_abs_diff"));
        json_array_append_new(items, item);
    }
    if (checked && sides->variant->settings->input.count == 0)
        im_comparison_warn(document, "generated_inputs",
                           "The inputs were generated, so the output check does not measure "
                           "accuracy. Give real ones with --input.");
    rank(document, sides, count, options->criteria.tolerance);
    g_autofree char *summary = im_words_summary(document);

    im_json_set_text(document, "summary", summary);
    return document;
}
