#include "compare/diff.h"

#include "compare/conditions.h"
#include "compare/evidence.h"
#include "compare/words.h"
#include "saved/identity.h"

struct diff {
    const struct im_criteria *criteria;
    GPtrArray *baseline, *current; /* struct im_repeats */
    unsigned label_parts;
    json_t *document;
};

/* A current case that has a baseline. */
struct pair {
    const struct im_repeats *repeats;
    enum im_basis metric;
    struct im_moments before, after;
};

static const struct im_result *sample_at(const GPtrArray *groups, size_t index) {
    return ((const struct im_repeats *)groups->pdata[index])->sample;
}

/* Of the parts that a label can leave out, those that tell the cases of one side apart. */
static unsigned varying_parts(const GPtrArray *groups) {
    static const unsigned parts[] = {IM_IDENTITY_TARGET, IM_IDENTITY_RUNTIME, IM_IDENTITY_VERSION};
    unsigned varying = 0;

    for (size_t i = 0; groups->len > 0 && i < G_N_ELEMENTS(parts); i++) {
        g_autofree char *first = im_identity_key(sample_at(groups, 0), parts[i]);

        for (size_t j = 1; j < groups->len && !(varying & parts[i]); j++) {
            g_autofree char *key = im_identity_key(sample_at(groups, j), parts[i]);

            varying |= g_str_equal(key, first) ? 0 : parts[i];
        }
    }
    return varying;
}

static json_t *describe(const struct diff *diff, const struct im_result *result) {
    g_autofree char *label = im_identity_label(result, diff->label_parts);
    json_t *item = json_object();

    im_json_set_text(item, "label", label);
    im_json_set_text(item, "model", result->model.name);
    im_json_set_text(item, "target", im_json_get_text(result->target, "name"));
    im_json_set_text(item, "runtime", result->runtime.name);
    im_json_set(item, "settings", im_identity_settings(result));
    im_json_set_text(item, "error", result->error);
    return item;
}

static json_t *list_unmatched(const struct diff *diff, const GPtrArray *groups) {
    json_t *list = json_array();

    for (size_t i = 0; i < groups->len; i++) {
        const struct im_repeats *repeats = groups->pdata[i];

        if (!repeats->partner)
            json_array_append_new(list, describe(diff, repeats->sample));
    }
    return list;
}

static void warn_of_weak_evidence(json_t *item, const struct pair *pair) {
    const struct im_result *baseline = pair->repeats->partner->sample;

    if (baseline->error)
        im_comparison_warn(item, "baseline_failed", "The baseline failed: %s", baseline->error);
    else if (pair->repeats->sample->error)
        return;
    else if (pair->before.count == 0 || pair->after.count == 0)
        im_comparison_warn(item, "no_figure", "The two sides have no figure in common.");
    else if (pair->before.count < 2 || pair->after.count < 2)
        im_comparison_warn(
            item, "single_process",
            "%s a single process, which gives no interval, verdict or gate. Save "
            "repeats (bench --reload --rounds 5, or run.repeats), or use 'infermeter compare'.",
            pair->after.count > 1    ? "The baseline is"
            : pair->before.count > 1 ? "The current run is"
                                     : "Each side is");
}

static void warn_of_failed_repeats(json_t *item, const struct im_repeats *repeats) {
    for (size_t i = 0; !repeats->sample->error && i < repeats->results->len; i++) {
        const struct im_result *result = repeats->results->pdata[i];

        if (result->error)
            im_comparison_warn(item, "failed_repeat", "A repeat failed: %s", result->error);
    }
}

static json_t *judge(const struct diff *diff, const struct pair *pair, double alpha) {
    const struct im_result *baseline = pair->repeats->partner->sample;
    json_t *item = describe(diff, pair->repeats->sample);
    struct im_interval change = im_stats_welch(pair->before, pair->after, alpha);

    im_json_set_text(item, "metric", im_basis_name(pair->metric));
    im_json_set_number(item, "baseline_ms", exp(pair->before.mean));
    im_json_set_number(item, "current_ms", exp(pair->after.mean));
    im_json_set_count(item, "baseline_processes", (int64_t)fmin(pair->before.count, 1e15));
    im_json_set_count(item, "current_processes", (int64_t)fmin(pair->after.count, 1e15));
    im_verdict_record(item, change, diff->criteria);
    if (isnan(change.estimate))
        im_json_set(item, "verdict", NULL);
    if (im_gate_of(change, diff->criteria->fail_if_slower) == IM_GATE_TRIPPED)
        im_json_set(diff->document, "gate_tripped", json_true());
    im_json_set(item, "warnings", json_array());
    warn_of_weak_evidence(item, pair);
    warn_of_failed_repeats(item, pair->repeats);
    im_conditions_check_place(item, baseline, pair->repeats->sample);
    im_conditions_check_settings(item, baseline, pair->repeats->sample);
    return item;
}

static json_t *judge_all(const struct diff *diff) {
    g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(struct pair));
    json_t *cases = json_array();
    double intervals = 0;

    for (size_t i = 0; i < diff->current->len; i++) {
        struct pair pair = {.repeats = diff->current->pdata[i]};

        if (!pair.repeats->partner)
            continue;
        pair.metric = im_evidence_metric(pair.repeats->partner, pair.repeats);
        pair.before = im_evidence_of(pair.repeats->partner, pair.metric);
        pair.after = im_evidence_of(pair.repeats, pair.metric);
        intervals += pair.before.count > 1 && pair.after.count > 1;
        g_array_append_val(pairs, pair);
    }
    for (size_t i = 0; i < pairs->len; i++)
        json_array_append_new(cases, judge(diff, &g_array_index(pairs, struct pair, i),
                                           (1 - diff->criteria->confidence) / fmax(intervals, 1)));
    return cases;
}

static bool check_overlap(const struct diff *diff, const json_t *cases, struct im_error *err) {
    if (diff->baseline->len == 0 || diff->current->len == 0)
        return im_fail(err, IM_ERR_FILE, "no case in common: the %s has no results",
                       diff->baseline->len ? "current run" : "baseline");
    if (json_array_size(cases) == 0) {
        g_autofree char *before = im_identity_label(sample_at(diff->baseline, 0), IM_IDENTITY_CASE);
        g_autofree char *after = im_identity_label(sample_at(diff->current, 0), IM_IDENTITY_CASE);

        return im_fail(err, IM_ERR_FILE,
                       "no case in common\nCases match by the model's name and the settings. The "
                       "baseline begins with \"%.500s\", the current run with \"%.500s\".",
                       before, after);
    }
    if (im_comparison_count(cases, "verdict", NULL) == json_array_size(cases) &&
        !im_comparison_failed(diff->document))
        return im_fail(err, IM_ERR_FILE,
                       "no case in common has figures in the baseline; measure it again");
    return true;
}

json_t *im_diff(const GPtrArray *baseline, const GPtrArray *current,
                const struct im_criteria *criteria, struct im_error *err) {
    g_autoptr(GPtrArray) before = im_repeats_group(baseline);
    g_autoptr(GPtrArray) after = im_repeats_group(current);
    g_autoptr(json_t) document = im_comparison_new(criteria);
    const struct diff diff = {criteria, before, after,
                              IM_IDENTITY_MODEL | IM_IDENTITY_SETTINGS | varying_parts(before) |
                                  varying_parts(after),
                              document};

    im_repeats_match(before, after);
    im_json_set(document, "cases", judge_all(&diff));
    if (!check_overlap(&diff, json_object_get(document, "cases"), err))
        return NULL;
    im_json_set(document, "new", list_unmatched(&diff, after));
    im_json_set(document, "missing", list_unmatched(&diff, before));
    im_comparison_warn(document, "different_times",
                       "Runs taken at different times are weaker evidence than 'infermeter "
                       "compare': the intervals come from the spread between repeats, and cannot "
                       "show that the machine itself changed in between.");
    g_autofree char *summary = im_words_summary(document);

    im_json_set_text(document, "summary", summary);
    return g_steal_pointer(&document);
}
