#include "report/tuning/parts.h"

#include "report/results.h"

static enum im_tuning_part part_of(const struct im_tuned *candidate) {
    return candidate->on_frontier ? IM_TUNING_FRONTIER
           : candidate->result    ? IM_TUNING_OTHERS
                                  : IM_TUNING_SKIPPED;
}

const char *im_tuning_heading(const struct im_tuning *tuning, enum im_tuning_part part) {
    if (part == IM_TUNING_FRONTIER)
        return "The trade-off";
    if (part == IM_TUNING_OTHERS)
        return tuning->best ? "The others" : "The candidates, the nearest first";
    return tuning->planned ? "The space" : "Not measured";
}

static struct im_table *plan_table(const struct im_tuning *tuning) {
    static const struct im_column columns[] = {{"label", "Candidate", IM_COLUMN_TEXT},
                                               {"command", NULL, IM_COLUMN_TEXT}};
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));

    for (size_t i = 0; i < tuning->candidates.count; i++) {
        im_table_text(table, tuning->candidates.items[i].label);
        im_table_text(table, tuning->candidates.items[i].command);
    }
    return table;
}

static size_t list_metrics(const struct im_tuning *tuning, const struct im_metric **metrics) {
    const struct im_metric *const wanted[] = {tuning->metric, IM_METRIC(median_ms),
                                              IM_METRIC(peak_rss_bytes), tuning->quality};
    size_t count = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
        if (wanted[i] && (i == 0 || wanted[i] != tuning->metric))
            metrics[count++] = wanted[i];
    }
    return count;
}

/* A cosine needs more digits than a table's numbers have. */
static bool is_fine(const struct im_metric *metric) {
    return metric->against_baseline && metric->unit == IM_COLUMN_NUMBER;
}

static void add_figure(struct im_table *table, const struct im_tuning *tuning,
                       const struct im_tuned *candidate, const struct im_metric *metric) {
    double value = candidate->outcome == IM_TUNED_FAILED ? NAN
                   : metric == tuning->metric            ? candidate->figure
                                              : im_figure_get(&candidate->result->figures, metric);
    g_autofree char *text =
        isnan(value) ? NULL : g_strdup_printf("%.6f", fabs(value) < 5e-7 ? 0 : value);

    if (is_fine(metric))
        im_table_text(table, text);
    else
        im_table_number(table, value);
}

struct im_table *im_tuning_table(const struct im_tuning *tuning, enum im_tuning_part part) {
    const struct im_metric *metrics[4];
    size_t count = part == IM_TUNING_SKIPPED ? 0 : list_metrics(tuning, metrics);

    if (tuning->planned && part == IM_TUNING_SKIPPED)
        return plan_table(tuning);
    struct im_table *table =
        im_table_new(&(struct im_column){"label", "Candidate", IM_COLUMN_TEXT}, 1);

    for (size_t i = 0; i < count; i++)
        im_table_add_column(
            table, &(struct im_column){metrics[i]->key, metrics[i]->title,
                                       is_fine(metrics[i]) ? IM_COLUMN_TEXT : metrics[i]->unit});
    im_table_add_column(table, &(struct im_column){"reason", "Outcome", IM_COLUMN_TEXT});
    for (size_t row = 0; row < tuning->candidates.count; row++) {
        const struct im_tuned *candidate = &tuning->candidates.items[row];

        if (part_of(candidate) != part)
            continue;
        im_table_text(table, candidate->label);
        for (size_t i = 0; i < count; i++)
            add_figure(table, tuning, candidate, metrics[i]);
        im_table_text(table, candidate->reason   ? candidate->reason
                             : tuning->confirmed ? "is the best"
                                                 : "leads");
    }
    return table;
}

static json_t *record_of(const struct im_tuning *tuning, const struct im_tuned *candidate) {
    json_t *record = json_object();
    bool best = candidate == tuning->best;

    im_json_set_text(record, "label", candidate->label);
    im_json_set_text(record, "outcome", im_tuned_outcome_names[candidate->outcome]);
    im_json_set_text(record, "reason", candidate->reason);
    im_json_set(record, "on_frontier", json_boolean(candidate->on_frontier));
    im_json_set_number(record, "figure", candidate->figure);
    im_json_set_number(record, "ratio", best ? tuning->time.ratio : NAN);
    im_json_set_number(record, "ratio_low", best ? tuning->time.low : NAN);
    im_json_set_number(record, "ratio_high", best ? tuning->time.high : NAN);
    im_json_set(record, "confirmed", json_boolean(best && tuning->confirmed));
    im_json_set_text(record, "command", candidate->command);
    return record;
}

struct im_table *im_tuning_records(const struct im_tuning *tuning) {
    g_autoptr(GPtrArray) results = g_ptr_array_new();
    g_autoptr(json_t) records = json_array();

    if (tuning->planned)
        return plan_table(tuning);
    for (size_t i = 0; i < tuning->candidates.count; i++) {
        const struct im_tuned *candidate = &tuning->candidates.items[i];

        if (!candidate->result)
            continue;
        g_ptr_array_add(results, candidate->result);
        json_array_append_new(records, record_of(tuning, candidate));
    }
    struct im_table *table = im_results_table(results, true);

    im_table_extend(table, records);
    return table;
}

static char *describe_skipped(const struct im_tuning *tuning) {
    size_t same = im_tuning_count(tuning, IM_TUNED_SAME), cut = im_tuning_left_out(tuning);
    size_t spared = im_tuning_count(tuning, IM_TUNED_UNTRIED) - cut;
    GString *text = g_string_new(NULL);

    if (same)
        g_string_append_printf(text, " %zu more had the effective settings of another.", same);
    if (spared)
        g_string_append_printf(text, " %zu more only refine%s one that is out or far behind.",
                               spared, spared == 1 ? "s" : "");
    if (cut)
        g_string_append_printf(text, " A longer --budget tries the other %zu.", cut);
    return g_string_free(g_string_erase(text, 0, text->len > 0), text->len == 0);
}

GPtrArray *im_tuning_remarks(const struct im_tuning *tuning) {
    struct im_remarks remarks = im_remarks_start();

    for (size_t i = 0; i < tuning->candidates.count; i++) {
        const struct im_tuned *candidate = &tuning->candidates.items[i];

        if (candidate->outcome == IM_TUNED_FAILED)
            im_remarks_add(&remarks, "Failed", IM_INK_RED, candidate->label,
                           g_strdup(candidate->result->error));
    }
    if (tuning->best)
        im_remarks_add_warnings(&remarks, &tuning->best->result->warnings, tuning->best->label);
    im_remarks_add_warnings(&remarks, &tuning->warnings, NULL);
    for (size_t i = 0; tuning->best && i < tuning->best->result->notes.count; i++)
        im_remarks_add(&remarks, "Note", IM_INK_GREY, NULL,
                       g_strdup(tuning->best->result->notes.items[i]));
    if (!tuning->planned)
        im_remarks_add(&remarks, "Note", IM_INK_GREY, NULL, describe_skipped(tuning));
    return im_remarks_finish(&remarks, tuning->candidates.count);
}

size_t im_tuning_recipes(const struct im_tuning *tuning,
                         struct im_tuning_recipe recipes[IM_TUNING_RECIPES]) {
    const struct im_tuning_recipe all[IM_TUNING_RECIPES] = {
        {"To measure it again", "sh", tuning->best ? tuning->best->command : NULL},
        {"In Python", "python", tuning->python},
        {"In C++", "cpp", tuning->cpp}};
    size_t count = 0;

    for (size_t i = 0; i < IM_TUNING_RECIPES; i++) {
        if (all[i].code)
            recipes[count++] = all[i];
    }
    return count;
}
