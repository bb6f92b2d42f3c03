/* From collected rows to what the writers show: names, filters, groups, order and notices. */
#include <string.h>

#include "report/digest/digest.h"

/* Cases that differ in these do different work, so that none is "better". */
static const char *const work_settings[] = {"shape",      "data_shape", "dim", "prompt_tokens",
                                            "new_tokens", "depth",      NULL};

/* "2024.6.0" for "2024.6.0-17404-4c0f47d2335", unless two builds would then look the same. */
static void shorten_versions(struct im_report *report) {
    g_autoptr(GHashTable) builds = g_hash_table_new(g_str_hash, g_str_equal);

    for (size_t i = 0; i < report->all_rows->len; i++) {
        struct im_row *row = report->all_rows->pdata[i];

        if (!row->identity.version)
            continue;
        char *brief = im_arena_strndup(report->arena, row->identity.version,
                                       strcspn(row->identity.version, "-"));
        const char *build = g_hash_table_lookup(builds, brief);

        row->short_version = brief;
        g_hash_table_insert(builds, brief,
                            !build || g_str_equal(build, row->identity.version)
                                ? (char *)row->identity.version
                                : "");
    }
    for (size_t i = 0; i < report->all_rows->len; i++) {
        struct im_row *row = report->all_rows->pdata[i];

        if (row->identity.version && !*(char *)g_hash_table_lookup(builds, row->short_version))
            row->short_version = row->identity.version;
    }
}

static bool runs_differ(const GPtrArray *rows) {
    for (size_t i = 1; i < rows->len; i++) {
        if (!g_str_equal(((struct im_row *)rows->pdata[i])->run_key,
                         ((struct im_row *)rows->pdata[0])->run_key))
            return true;
    }
    return false;
}

static int oldest_first(const void *a, const void *b) {
    const struct im_row *x = *(const struct im_row *const *)a,
                        *y = *(const struct im_row *const *)b;
    double from = isnan(x->started_unix_s) ? INFINITY : x->started_unix_s;
    double to = isnan(y->started_unix_s) ? INFINITY : y->started_unix_s;

    return (from > to) - (from < to);
}

/* Sets `dates`, by run key, to each run's start. Returns whether they all differ. */
static bool date_each_run(struct im_report *report, const GPtrArray *rows, const char *format,
                          GHashTable *dates) {
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    bool differ = true;

    g_hash_table_remove_all(dates);
    for (size_t i = 0; i < rows->len; i++) {
        const struct im_row *row = rows->pdata[i];
        g_autofree char *date = g_hash_table_contains(dates, row->run_key)
                                    ? NULL
                                    : im_date_text(row->started_unix_s, format);

        if (!date)
            continue;
        char *name = im_arena_printf(report->arena, "%s %s", row->run, date);

        g_hash_table_insert(dates, (char *)row->run_key, name);
        differ &= g_hash_table_add(taken, name);
    }
    return differ;
}

/* An experiment that ran again has one run id for all its runs, so the date tells them apart. */
static void date_runs(struct im_report *report) {
    static const char *const formats[] = {"%F", "%F %R", "%F %T", "%F %T.%f", NULL};
    g_autoptr(GHashTable) dates = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) experiments =
        im_rows_split_by(report, report->all_rows, (const char *[]){"run", NULL});

    for (size_t e = 0; e < experiments->len; e++) {
        const GPtrArray *rows = experiments->pdata[e];
        const char *const *format = formats;

        if (!runs_differ(rows))
            continue;
        while (*format && !date_each_run(report, rows, *format, dates))
            format++;
        for (size_t i = 0; i < rows->len; i++) {
            struct im_row *row = rows->pdata[i];
            const char *dated = g_hash_table_lookup(dates, row->run_key);

            row->run = dated ? dated : row->run;
        }
    }
}

/* A store knows which of its results are current. Across stores, a later run of an experiment
 * replaces the cases that it has measured again. */
static void mark_superseded(const GPtrArray *by_age) {
    g_autoptr(GHashTable) newest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = by_age->len; i-- > 0;) {
        struct im_row *row = by_age->pdata[i];
        const struct im_result *result = row->typical->result;

        if (!result->run.attempt || row->superseded)
            continue;
        char *key = g_strjoin("\n", row->case_key, result->run.id, result->run.shard, NULL);
        const char *later = g_hash_table_lookup(newest, key);

        row->superseded = later && !g_str_equal(later, row->run_key);
        g_hash_table_insert(newest, key, (char *)(later ? later : row->run_key));
    }
}

static void free_group(void *pointer) {
    struct im_group *group = pointer;

    g_ptr_array_unref(group->rows);
    g_ptr_array_unref(group->varying);
    for (size_t i = 0; i < IM_GOALS; i++)
        g_ptr_array_unref(group->ranked[i]);
}

static const char *group_title(const struct im_report *report, const struct im_row *row,
                               const GPtrArray *fields) {
    g_autoptr(GPtrArray) others = g_ptr_array_copy((GPtrArray *)fields, NULL, NULL);
    bool usual = fields->len >= 2 && fields->pdata[0] == im_report_field(report, "model") &&
                 fields->pdata[1] == im_report_field(report, "target");

    g_ptr_array_remove_range(others, 0, usual ? 2 : 0);
    g_autofree char *label = im_row_label(report, row, others, NULL);
    g_autofree char *subject = usual ? im_row_subject(row) : NULL;

    if (subject)
        return im_arena_printf(report->arena, "%s%s%s", subject, *label ? ", " : "", label);
    return *label        ? im_arena_strdup(report->arena, label)
           : fields->len ? "other cases"
                         : "all cases";
}

static GPtrArray *group_fields(struct im_report *report, struct im_error *err) {
    if (report->options.group_by)
        return im_fields_parse(report, report->options.group_by, err);
    GPtrArray *fields = im_report_fields(report, (const char *[]){"model", "target", NULL});

    g_ptr_array_extend_and_steal(fields, im_report_fields(report, work_settings));
    return fields;
}

static int least_work_first(const void *a, const void *b) {
    const struct im_row *x = *(struct im_row *const *)a, *y = *(struct im_row *const *)b;
    int order = 0;

    for (const char *const *key = work_settings; *key && !order; key++)
        order = im_cell_compare((struct im_cell){im_pairs_get(&x->settings, *key), NAN},
                                (struct im_cell){im_pairs_get(&y->settings, *key), NAN});
    return order;
}

/* Models and targets keep the order in which they came. */
static GPtrArray *in_order_of_work(const struct im_report *report) {
    g_autoptr(GPtrArray) subjects =
        im_rows_split_by(report, report->rows, (const char *[]){"model", "target", NULL});
    GPtrArray *rows = g_ptr_array_new();

    for (size_t i = 0; i < subjects->len; i++) {
        g_ptr_array_sort(subjects->pdata[i], least_work_first);
        g_ptr_array_extend(rows, subjects->pdata[i], NULL, NULL);
    }
    return rows;
}

/* Those that compete, best first, and then the others. */
static void list_group(struct im_report *report, const struct im_group *group) {
    const GPtrArray *ranked = im_report_is_comparison(report) ? NULL : group->ranked[IM_MAIN_GOAL];
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);

    for (size_t i = 0; ranked && i < ranked->len; i++) {
        if (!report->options.only_best || i <= group->ties[IM_MAIN_GOAL])
            g_ptr_array_add(report->rows, ranked->pdata[i]);
        g_hash_table_add(listed, ranked->pdata[i]);
    }
    for (size_t i = 0; !(ranked && report->options.only_best) && i < group->rows->len; i++) {
        if (!g_hash_table_contains(listed, group->rows->pdata[i]))
            g_ptr_array_add(report->rows, group->rows->pdata[i]);
    }
}

/* Also puts the listed rows in the order of the groups. */
static bool form_groups(struct im_report *report, struct im_error *err) {
    g_autoptr(GPtrArray) fields = group_fields(report, err);

    if (!fields)
        return im_context(err, "--group-by");
    g_autoptr(GPtrArray) rows = in_order_of_work(report);
    g_autoptr(GPtrArray) parts = im_rows_split(report, rows, fields);

    g_ptr_array_set_size(report->rows, 0);
    report->groups = g_ptr_array_new_with_free_func(free_group);
    for (size_t i = 0; i < parts->len; i++) {
        struct im_group *group = im_arena_alloc(report->arena, sizeof *group);

        group->rows = g_ptr_array_ref(parts->pdata[i]);
        group->title = group_title(report, group->rows->pdata[0], fields);
        group->varying = im_rows_varying(report, group->rows);
        im_group_rank(report, group);
        g_ptr_array_add(report->groups, group);
        list_group(report, group);
    }
    return true;
}

/* What is current is settled first, or an old run that passes a filter would stand in for a new one
 * that does not. */
static bool cover_rows(struct im_report *report, struct im_error *err) {
    report->history = g_ptr_array_copy(report->all_rows, NULL, NULL);
    g_ptr_array_sort(report->history, oldest_first);
    mark_superseded(report->history);
    report->covered = g_ptr_array_new();
    for (size_t i = 0; i < report->all_rows->len; i++) {
        struct im_row *row = report->all_rows->pdata[i];

        if (!row->superseded || report->options.all_runs)
            g_ptr_array_add(report->covered, row);
    }
    report->superseded = report->all_rows->len - report->covered->len;
    if (!im_rows_filter(report, report->history, IM_FIELD_NAME, IM_FIELD_OUTCOME, err) ||
        !im_rows_filter(report, report->covered, IM_FIELD_NAME, IM_FIELD_TAG, err))
        return false;
    report->varying = im_rows_varying(report, report->covered);
    return true;
}

static bool list_rows(struct im_report *report, struct im_error *err) {
    report->rows = g_ptr_array_copy(report->covered, NULL, NULL);
    if (!im_rows_filter(report, report->rows, IM_FIELD_OUTCOME, IM_FIELD_OUTCOME, err) ||
        !form_groups(report, err) ||
        !im_rows_filter(report, report->rows, IM_FIELD_RANK, IM_FIELD_RANK, err))
        return false;
    if (report->options.sort && !im_rows_sort(report, report->rows, report->options.sort, err))
        return im_context(err, "--sort");
    for (size_t i = 0; i < report->rows->len; i++)
        ((struct im_row *)report->rows->pdata[i])->number = i + 1;
    report->filtered_out = report->all_rows->len - report->superseded - report->rows->len;
    return true;
}

static void free_notice(void *notice) {
    g_ptr_array_unref(((struct im_notice *)notice)->rows);
}

/* "noisy by 3%" and "noisy by 5%" are one warning. */
static char *without_figures(const char *text) {
    char *words = g_strdup(text), *end = words;

    for (; *text; text++) {
        size_t digits = strspn(text, G_CSET_DIGITS ".,");

        /* Not the digits of a name such as f16. */
        if (digits && end > words && end[-1] == ' ')
            text += digits - 1;
        else
            *end++ = *text;
    }
    *end = '\0';
    return words;
}

/* Takes `key`. */
static void note(struct im_report *report, GPtrArray *notices, GHashTable *by_key, char *key,
                 const char *text, struct im_row *row) {
    struct im_notice *notice = g_hash_table_lookup(by_key, key);

    if (!notice) {
        notice = im_arena_alloc(report->arena, sizeof *notice);
        *notice = (struct im_notice){.text = text, .rows = g_ptr_array_new()};
        g_ptr_array_add(notices, notice);
    }
    g_hash_table_insert(by_key, key, notice);
    if (notice->rows->len == 0 || notice->rows->pdata[notice->rows->len - 1] != row) {
        g_ptr_array_add(notice->rows, row);
        notice->figures_differ |= !g_str_equal(text, notice->text);
    }
}

/* No filter on figures hides a failure. */
static void gather_notices(struct im_report *report) {
    g_autoptr(GHashTable) errors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    report->failures = g_ptr_array_new_with_free_func(free_notice);
    report->warnings = g_ptr_array_new_with_free_func(free_notice);
    for (size_t i = 0; i < report->covered->len; i++) {
        struct im_row *row = report->covered->pdata[i];

        for (size_t j = 0; j < row->results.count; j++) {
            const struct im_result *result = row->results.items[j].result;

            if (result->error)
                note(report, report->failures, errors, g_strdup(result->error), result->error, row);
            for (size_t k = 0; row->number && k < result->warnings.count; k++) {
                const char *text = result->warnings.items[k].message;

                if (text)
                    note(report, report->warnings, warnings, without_figures(text), text, row);
            }
        }
    }
}

bool im_report_finish(struct im_report *report, struct im_error *err) {
    for (size_t i = 0; i < report->all_rows->len; i++)
        im_row_summarize(report, report->all_rows->pdata[i]);
    if (!im_report_estimate(report, err))
        return false;
    im_report_list_fields(report);
    shorten_versions(report);
    date_runs(report);
    if (!cover_rows(report, err) || !list_rows(report, err))
        return false;
    gather_notices(report);
    return true;
}

void im_report_set_checks(struct im_report *report, const struct im_checks *checks,
                          const struct im_criteria *criteria) {
    report->checks = *checks;
    report->criteria = *criteria;
}

const struct im_checks *im_report_require(struct im_report *report,
                                          const struct im_criteria *criteria) {
    struct im_checks checks = {0};

    for (size_t i = 0; i < report->covered->len; i++) {
        const struct im_row *row = report->covered->pdata[i];
        g_autofree char *name = im_row_name(report, row);

        if (row->superseded)
            continue;
        im_checks_judge(&checks, report->arena, name, criteria, &row->repeats);
        im_checks_need_baseline(&checks, report->arena, name, criteria, &row->repeats);
    }
    if (checks.count == 0)
        im_checks_add(&checks, report->arena,
                      (struct im_check){.rule = "failed", .gate = IM_GATE_FAILED},
                      "There is no result to hold to the requirements.");
    for (size_t i = 0; i < report->missing.count; i++)
        im_checks_add(
            &checks, report->arena,
            (struct im_check){report->missing.items[i], "missing", .gate = IM_GATE_FAILED},
            "It was planned, and has no result here.");
    im_report_set_checks(report, &checks, criteria);
    return &report->checks;
}
