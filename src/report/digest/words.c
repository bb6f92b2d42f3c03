/* The sentences that all formats share. */
#include <string.h>

#include "report/digest/digest.h"
#include "util/text.h"

/* A tie beyond this ratio says that the measurements are poor, and not that the cases are alike. */
static const double widest_close_tie = 1.1;
/* Beyond this, an interval is too lopsided for one figure. */
static const double widest_margin = 0.25;

static bool is_speed(const struct im_metric *metric) {
    return metric->unit == IM_COLUMN_MS ||
           (metric->per_process && metric->better == IM_HIGHER_IS_BETTER);
}

const char *im_goal_name(const struct im_metric *metric) {
    return metric == IM_METRIC(median_ms)        ? "latency"
           : metric == IM_METRIC(throughput_fps) ? "throughput"
                                                 : metric->key;
}

char *im_goal_title(const struct im_metric *metric) {
    g_autofree char *title = g_strdup(metric->title);

    if (g_ascii_islower(title[1])) /* not "MACs" */
        *title = g_ascii_tolower(*title);
    return g_strconcat(metric->better == IM_HIGHER_IS_BETTER ? "Highest " : "Lowest ",
                       metric == IM_METRIC(decode_tokens_per_s)         ? "decode rate"
                       : strcmp(im_goal_name(metric), metric->key) != 0 ? im_goal_name(metric)
                                                                        : title,
                       NULL);
}

const char *im_rate_unit(const struct im_metric *metric) {
    return metric == IM_METRIC(throughput_fps)        ? "items/s"
           : metric == IM_METRIC(decode_tokens_per_s) ? "tokens/s"
                                                      : NULL;
}

char *im_goal_text(const struct im_metric *metric, double value) {
    return im_rate_unit(metric)
               ? g_strconcat(im_format_rate(value).text, " ", im_rate_unit(metric), NULL)
               : im_metric_text(metric, value);
}

const char *im_standing_name(const struct im_metric *metric, enum im_standing standing) {
    static const char *const names[] = {
        [IM_UNRANKED] = NULL, [IM_BEST] = "best", [IM_TIE] = "tie", [IM_BEHIND] = "slower"};

    return standing == IM_BEHIND && !is_speed(metric) ? "worse" : names[standing];
}

char *im_place_margin_text(const struct im_metric *metric, const struct im_row_figure *place) {
    if (!(place->margin > widest_margin))
        return isnan(place->margin) ? NULL
                                    : g_strdup_printf("±%.1f%%", fmax(place->margin * 100, 0.1));
    g_autofree char *low = im_metric_text(metric, place->interval.low);
    g_autofree char *high = im_metric_text(metric, place->interval.high);

    return g_strconcat(low, " to ", high, NULL);
}

static const struct im_row_figure *place_at(const struct im_group *group, enum im_goal goal,
                                            size_t index) {
    return &((const struct im_row *)group->ranked[goal]->pdata[index])->places[goal];
}

char *im_group_verdict(const struct im_report *report, const struct im_group *group,
                       enum im_goal goal) {
    size_t ties = group->ties[goal];

    if (group->ranked[goal]->len < 2)
        return g_strdup(group->rows->len == 1 ? "the only case"
                                              : "the only case that can be ranked");
    if (ties > 0)
        return g_strdup_printf("tie with %zu other case%s%s", ties, ties == 1 ? "" : "s",
                               place_at(group, goal, ties)->times_best > widest_close_tie
                                   ? "; too noisy to rank"
                                   : "");
    const char *doubt = place_at(group, goal, 0)->standing == IM_BEST ? "" : "; not proven";
    double times = place_at(group, goal, 1)->times_best;

    if (!isfinite(times))
        return g_strconcat("ahead of the next", doubt, NULL);
    if (times < 1)
        return g_strconcat("steadier than the next, which stalls", doubt, NULL);
    return g_strdup_printf("%s times as %s as the next%s", im_format_number(times).text,
                           is_speed(report->goals[goal]) ? "fast" : "good", doubt);
}

const char *im_report_ranking_advice(const struct im_report *report) {
    for (size_t i = 0; !im_report_is_comparison(report) && i < report->groups->len; i++) {
        const struct im_group *group = report->groups->pdata[i];
        size_t count = group->ranked[IM_MAIN_GOAL]->len;

        for (size_t j = 0; count > 1 && j < count; j++) {
            if (!isnan(place_at(group, IM_MAIN_GOAL, j)->margin))
                continue;
            return report->goals[IM_MAIN_GOAL]->per_process
                       ? "A single process gives no interval, and so no standing. Measure with "
                         "--reload --rounds 5 or with run.repeats, or use 'infermeter compare'."
                       : "A single run gives this figure no interval, and so no standing. Measure "
                         "with run.repeats.";
        }
    }
    return NULL;
}

char *im_notice_heading(const struct im_notice *notice, const char *kind) {
    if (notice->rows->len == 1)
        return g_strconcat(kind, ":", NULL);
    return g_strdup_printf("%s in %u cases%s:", kind, notice->rows->len,
                           notice->figures_differ ? " (figures of the first)" : "");
}

char *im_date_text(double unix_s, const char *format) {
    g_autoptr(GDateTime) epoch = g_date_time_new_from_unix_utc(0);
    g_autoptr(GDateTime) time = fabs(unix_s) < 1e11 ? g_date_time_add_seconds(epoch, unix_s) : NULL;

    return time ? g_date_time_format(time, format) : NULL;
}

static void count_distinct(const struct im_report *report, const char *key, GString *out) {
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    const struct im_report_field *field = im_report_field(report, key);
    const char *last = NULL;

    for (size_t i = 0; i < report->rows->len; i++) {
        const char *name = im_row_cell(report, report->rows->pdata[i], field).text;

        if (name)
            g_hash_table_add(names, (char *)(last = name));
    }
    if (g_hash_table_size(names) == 1)
        g_string_append_printf(out, ", %s %s", key, last);
    else if (last)
        g_string_append_printf(out, ", %u %ss", g_hash_table_size(names), key);
}

static void append_count(GString *out, size_t count, const char *one, const char *many) {
    if (count)
        g_string_append_printf(out, "; %zu %s", count, count == 1 || !many ? one : many);
}

char *im_report_census(const struct im_report *report) {
    if (report->all_rows->len == 0 && report->comparisons->len)
        return g_strdup("A comparison of saved results");
    GString *out = g_string_new(im_format_count(report->rows->len).text);
    size_t failed = 0, failed_repeats = 0, disturbed_repeats = 0, imported = 0;

    g_string_append(out, report->rows->len == 1 ? " case" : " cases");
    count_distinct(report, "model", out);
    count_distinct(report, "target", out);
    count_distinct(report, "runtime", out);
    for (size_t i = 0; i < report->covered->len; i++) {
        const struct im_row *row = report->covered->pdata[i];

        failed += row->error != NULL;
        failed_repeats += row->error ? 0 : (size_t)row->repeats.failed;
        disturbed_repeats += row->disturbed ? 0 : (size_t)row->repeats.disturbed;
        imported += row->number && g_strcmp0(row->origin, "imported") == 0;
    }
    append_count(out, failed, "failed", NULL);
    append_count(out, failed_repeats, "repeat failed", "repeats failed");
    append_count(out, disturbed_repeats, "disturbed repeat set aside",
                 "disturbed repeats set aside");
    append_count(out, report->missing.count, "planned run missing", "planned runs missing");
    append_count(out, imported, "imported, without samples", NULL);
    append_count(out, report->filtered_out, "more left out", NULL);
    append_count(out, report->superseded, "superseded", NULL);
    return g_string_free(out, FALSE);
}

char *im_report_disturbance(const struct im_report *report) {
    size_t count = 0;

    for (size_t i = 0; i < report->covered->len; i++)
        count += ((struct im_row *)report->covered->pdata[i])->disturbed;
    if (count == 0)
        return NULL;
    bool ranks = report->covered->len > 1 && !im_report_is_comparison(report);

    return g_strdup_printf("Disturbed: Other work on the target set the figures of %zu case%s.%s "
                           "Measure again when that work has stopped.",
                           count, count == 1 ? "" : "s",
                           ranks ? " Such a case is not ranked, or plotted against others." : "");
}

const char *im_report_title(const struct im_report *report) {
    const char *model = report->rows->len ? ((struct im_row *)report->rows->pdata[0])->model : NULL;

    if (report->options.title)
        return report->options.title;
    return model && !g_ptr_array_find(report->varying, im_report_field(report, "model"), NULL)
               ? model
               : "Inference benchmark";
}
