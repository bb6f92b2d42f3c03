/* The tables and sentences that all formats share. */
#include <math.h>
#include <string.h>

#include "report/comparison/tables.h"
#include "report/digest/digest.h"
#include "util/text.h"

/* A tie beyond this ratio says that the measurements are poor, and not that the cases are alike. */
static const double widest_close_tie = 1.1;

/* The columns after a case's settings, and the narrowest form that shows each. */
static const struct {
    const char *key;
    enum im_breadth from;
} outcomes[] = {
    {"median_ms", IM_FOR_TERMINAL},
    {"margin", IM_FOR_TERMINAL},
    {"mean_ms", IM_FOR_SHEET},
    {"p90_ms", IM_FOR_PAGE},
    {"p99_ms", IM_FOR_PAGE},
    {"min_ms", IM_FOR_SHEET},
    {"max_ms", IM_FOR_SHEET},
    {"stddev_ms", IM_FOR_SHEET},
    {"trimmed_average_all_ms", IM_FOR_PAGE},
    {"throughput_fps", IM_FOR_TERMINAL},
    {"load_ms", IM_FOR_PAGE},
    {"first_inference_ms", IM_FOR_SHEET},
    {"peak_rss_bytes", IM_FOR_PAGE},
    {"cpu_utilization", IM_FOR_SHEET},
    {"energy_per_inference_mj", IM_FOR_PAGE},
    {"gmacs_per_s", IM_FOR_SHEET},
    {"ratio_to_best", IM_FOR_TERMINAL},
    {"standing", IM_FOR_TERMINAL},
    {"iterations", IM_FOR_SHEET},
    {"repeats", IM_FOR_SHEET},
    {"failed_repeats", IM_FOR_SHEET},
    {"effective_threads", IM_FOR_SHEET},
    {"effective_streams", IM_FOR_SHEET},
    {"status", IM_FOR_SHEET},
    {"origin", IM_FOR_SHEET},
    {"model_path", IM_FOR_SHEET},
    {"model_sha256", IM_FOR_SHEET},
    {"error", IM_FOR_SHEET},
};

static bool is_known(struct im_cell cell) {
    return cell.text || !isnan(cell.number);
}

static bool any_has(const struct im_report *report, const char *key) {
    for (size_t i = 0; i < report->rows->len; i++) {
        if (is_known(im_row_field(report, report->rows->pdata[i], key)))
            return true;
    }
    return false;
}

static bool is_varying(const struct im_report *report, const char *key) {
    return g_ptr_array_find_with_equal_func(report->varying, key, g_str_equal, NULL);
}

/* Runtimes choose a precision of their own, which may be all that a difference shows. */
static bool precision_surprises(const struct im_report *report) {
    const char *unasked = NULL;

    for (size_t i = 0; i < report->rows->len; i++) {
        const char *asked = im_row_field(report, report->rows->pdata[i], "precision").text;
        const char *used = im_row_field(report, report->rows->pdata[i], "effective_precision").text;

        if (used && g_ascii_strcasecmp(used, asked ? asked : unasked ? unasked : used) != 0)
            return true;
        if (used && !asked)
            unasked = used;
    }
    return false;
}

static void add_column(struct im_table *table, const struct im_report *report, const char *key,
                       bool shown) {
    const struct im_field_info *info = im_field_info(key);
    g_autofree char *title = g_strdup(info ? info->title : key);

    if (!info) {
        g_strdelimit(title, "_", ' ');
        title[0] = g_ascii_toupper(title[0]);
    }
    im_table_add_column(table,
                        &(struct im_column){key, shown && any_has(report, key) ? title : NULL,
                                            info ? info->type : IM_COLUMN_TEXT});
}

static void add_case_columns(struct im_table *table, const struct im_report *report,
                             enum im_breadth breadth) {
    bool all = breadth == IM_FOR_SHEET;

    add_column(table, report, "model", true);
    add_column(table, report, "target", breadth >= IM_FOR_PAGE || is_varying(report, "target"));
    add_column(table, report, "runtime", breadth >= IM_FOR_PAGE || is_varying(report, "runtime"));
    add_column(table, report, "runtime_version", all || is_varying(report, "runtime_version"));
    for (size_t i = 0; i < report->settings->len; i++) {
        const char *key = report->settings->pdata[i];

        add_column(table, report, key, all || is_varying(report, key));
    }
    add_column(table, report, "effective_precision", all || precision_surprises(report));
    add_column(table, report, "run", all || is_varying(report, "run"));
    add_column(table, report, "source", all || is_varying(report, "source"));
}

static void add_outcome_columns(struct im_table *table, const struct im_report *report,
                                enum im_breadth breadth) {
    for (size_t i = 0; i < G_N_ELEMENTS(outcomes); i++) {
        const char *key = outcomes[i].key;
        bool margin = g_str_equal(key, "margin");

        /* The margin stands beside the figure that it belongs to. */
        if (!margin || report->metric == IM_LATENCY)
            add_column(table, report, key,
                       breadth >= outcomes[i].from ||
                           (g_str_equal(key, "mean_ms") && !any_has(report, "median_ms")));
        if (g_str_equal(key, "throughput_fps") && report->metric == IM_THROUGHPUT)
            add_column(table, report, "margin", true);
    }
    for (size_t i = 0; i < report->tags->len; i++)
        add_column(table, report, report->tags->pdata[i], breadth == IM_FOR_SHEET);
}

struct im_table *im_report_table(const struct im_report *report, enum im_breadth breadth) {
    struct im_table *table = im_table_new(NULL, 0);

    add_case_columns(table, report, breadth);
    add_outcome_columns(table, report, breadth);
    for (size_t i = 0; i < report->rows->len; i++) {
        const struct im_row *row = report->rows->pdata[i];

        for (size_t j = 0; j < table->columns->len; j++) {
            const char *key = g_array_index(table->columns, struct im_column, j).key;
            struct im_cell cell = im_row_field(report, row, key);

            if (breadth != IM_FOR_SHEET && g_str_equal(key, "runtime_version"))
                im_table_text(table, row->short_version);
            else if (cell.text)
                im_table_text(table, cell.text);
            else
                im_table_number(table, cell.number);
        }
    }
    return table;
}

const char *im_goal_title(enum im_goal metric) {
    return metric == IM_LATENCY ? "Lowest latency" : "Highest throughput";
}

char *im_goal_text(enum im_goal metric, double value) {
    if (metric == IM_LATENCY)
        return g_strdup(im_format_ms(value).text);
    return g_strconcat(im_format_rate(value).text, " items/s", NULL);
}

char *im_group_row_label(const struct im_report *report, const struct im_group *group,
                         const struct im_row *row) {
    g_autofree char *label = im_row_label(report, row, group->varying, NULL);

    if (*label)
        return g_steal_pointer(&label);
    g_autoptr(GPtrArray) keys = g_ptr_array_new();

    if (group->varying->len == 0) {
        g_ptr_array_add(keys, "runtime");
        g_ptr_array_extend(keys, report->settings, NULL, NULL);
    }
    g_autofree char *all = im_row_label(report, row, keys, NULL);

    return g_strdup(*all ? all : "default settings");
}

char *im_group_verdict(const struct im_group *group, enum im_goal metric) {
    const GPtrArray *ranked = group->ranked[metric];
    size_t ties = group->ties[metric];

    if (ranked->len < 2)
        return g_strdup(group->rows->len == 1 ? "the only case" : "the only case with this figure");
    const struct im_row *best = ranked->pdata[0], *next = ranked->pdata[1];
    const struct im_row *last_tied = ranked->pdata[ties];
    const char *doubt = "";

    if (MIN(best->estimates[metric].basis, next->estimates[metric].basis) == IM_BASIS_NONE)
        doubt = "; spread unknown";
    else if (last_tied->times_best[metric] > widest_close_tie)
        doubt = "; too noisy to rank";

    if (ties > 0)
        return g_strdup_printf("tie with %zu other case%s%s", ties, ties == 1 ? "" : "s", doubt);
    return g_strdup_printf("%s times as fast as the next%s",
                           im_format_number(next->times_best[metric]).text, doubt);
}

static void add_best(struct im_table *table, const struct im_report *report,
                     const struct im_group *group, enum im_goal metric, size_t place) {
    const struct im_row *row = group->ranked[metric]->pdata[place];
    g_autofree char *label = im_group_row_label(report, group, row);
    g_autofree char *verdict = im_group_verdict(group, metric);

    im_table_text(table, group->title);
    im_table_text(table, metric == IM_LATENCY ? "latency" : "throughput");
    im_table_text(table, label);
    im_table_number(table, row->figures.median_ms);
    im_table_number(table, row->figures.throughput_fps);
    im_table_number(table, row->estimates[metric].margin);
    im_table_text(table, group->ties[metric] ? "tie" : "best");
    im_table_text(table, verdict);
}

struct im_table *im_report_best_table(const struct im_report *report) {
    static const struct im_column columns[] = {
        {"group", "Group", IM_COLUMN_TEXT},
        {"metric", "Best for", IM_COLUMN_TEXT},
        {"case", "Case", IM_COLUMN_TEXT},
        {"median_ms", "Median", IM_COLUMN_MS},
        {"throughput_fps", "Items/s", IM_COLUMN_NUMBER},
        {"margin", "Margin", IM_COLUMN_SHARE},
        {"standing", "Standing", IM_COLUMN_TEXT},
        {"verdict", "Verdict", IM_COLUMN_TEXT},
    };
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));

    for (size_t i = 0; i < report->groups->len; i++) {
        const struct im_group *group = report->groups->pdata[i];

        for (enum im_goal metric = 0; metric < IM_GOALS; metric++) {
            for (size_t j = 0; j < group->ranked[metric]->len && j <= group->ties[metric]; j++)
                add_best(table, report, group, metric, j);
        }
    }
    return table;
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
    const char *last = NULL;

    for (size_t i = 0; i < report->rows->len; i++) {
        const char *name = im_row_field(report, report->rows->pdata[i], key).text;

        if (name)
            g_hash_table_add(names, (char *)(last = name));
    }
    if (g_hash_table_size(names) == 1)
        g_string_append_printf(out, ", %s %s", key, last);
    else if (last)
        g_string_append_printf(out, ", %u %ss", g_hash_table_size(names), key);
}

char *im_report_census(const struct im_report *report) {
    if (report->all_rows->len == 0 && report->comparisons->len)
        return g_strdup("A comparison of saved results");
    GString *out = g_string_new(im_format_count(report->rows->len).text);
    size_t failed = 0, imported = 0, aggregated = 0;

    g_string_append(out, report->rows->len == 1 ? " case" : " cases");
    count_distinct(report, "model", out);
    count_distinct(report, "target", out);
    count_distinct(report, "runtime", out);
    for (size_t i = 0; i < report->rows->len; i++) {
        const struct im_row *row = report->rows->pdata[i];

        failed += row->error != NULL;
        imported += g_strcmp0(row->origin, "imported") == 0;
        aggregated += !isnan(row->typical->least_fps) && row->typical->stands_for > 1;
    }
    if (failed)
        g_string_append_printf(out, "; %zu failed", failed);
    if (imported)
        g_string_append_printf(out, "; %zu imported, without samples", imported);
    if (aggregated)
        g_string_append_printf(out, "; %zu aggregated, with the median of one repeat", aggregated);
    if (report->filtered_out)
        g_string_append_printf(out, "; %zu more left out", report->filtered_out);
    return g_string_free(out, FALSE);
}

const char *im_report_title(const struct im_report *report) {
    const char *model = report->rows->len ? ((struct im_row *)report->rows->pdata[0])->model : NULL;

    if (report->options.title)
        return report->options.title;
    return model && !is_varying(report, "model") ? model : "Inference benchmark";
}

struct im_table *im_report_change_table(const struct im_report *report, enum im_breadth breadth) {
    struct im_table *table = im_comparison_records_new();

    (void)breadth;
    for (guint i = 0; i < report->comparisons->len; i++)
        im_comparison_add_records(table, report->comparisons->pdata[i]);
    return table;
}
