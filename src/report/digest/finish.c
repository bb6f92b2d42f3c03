/* From collected rows to what the writers show: names, filters, groups, order and notices. */
#include <math.h>
#include <string.h>

#include "report/digest/digest.h"

/* The usual axes, in the order in which people read them. Other settings follow by name. */
static const char *const leading_settings[] = {"device",   "precision", "threads", "streams",
                                               "requests", "batch",     "api",     "hint"};
/* Cases that differ in these do different work, so that none is "better". */
static const char *const work_settings[] = {"shape", "data_shape", "dim"};

static int setting_order(const void *a, const void *b) {
    const char *x = *(const char *const *)a, *y = *(const char *const *)b;

    for (size_t i = 0; i < G_N_ELEMENTS(leading_settings); i++) {
        if (g_str_equal(x, leading_settings[i]) || g_str_equal(y, leading_settings[i]))
            return g_str_equal(y, leading_settings[i]) - g_str_equal(x, leading_settings[i]);
    }
    return strcmp(x, y);
}

/* The keys of the object at `offset` in any row. */
static GPtrArray *all_keys(const struct im_report *report, size_t offset) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *keys = g_ptr_array_new();
    const char *key;
    json_t *value;

    for (size_t i = 0; i < report->all_rows->len; i++) {
        json_object_foreach (G_STRUCT_MEMBER(json_t *, report->all_rows->pdata[i], offset), key,
                             value) {
            if (!im_field_info(key) && g_hash_table_add(seen, (char *)key))
                g_ptr_array_add(keys, im_arena_strdup(report->arena, key));
        }
    }
    g_ptr_array_sort(keys, setting_order);
    return keys;
}

/* "2024.6.0" for "2024.6.0-17404-4c0f47d2335", unless two builds would then look the same. */
static void shorten_versions(struct im_report *report) {
    g_autoptr(GHashTable) builds = g_hash_table_new(g_str_hash, g_str_equal);

    for (size_t i = 0; i < report->all_rows->len; i++) {
        struct im_row *row = report->all_rows->pdata[i];

        if (!row->version)
            continue;
        char *brief = im_arena_strndup(report->arena, row->version, strcspn(row->version, "-"));
        const char *build = g_hash_table_lookup(builds, brief);

        row->short_version = brief;
        g_hash_table_insert(builds, brief,
                            !build || g_str_equal(build, row->version) ? (char *)row->version : "");
    }
    for (size_t i = 0; i < report->all_rows->len; i++) {
        struct im_row *row = report->all_rows->pdata[i];

        if (row->version && !*(char *)g_hash_table_lookup(builds, row->short_version))
            row->short_version = row->version;
    }
}

static bool files_differ(const GPtrArray *rows, size_t offset) {
    const char *first = NULL;

    for (size_t i = 0; i < rows->len; i++) {
        const char *text = G_STRUCT_MEMBER(const char *, rows->pdata[i], offset);

        if (first && text && strcmp(first, text) != 0)
            return true;
        first = first ? first : text;
    }
    return false;
}

/* FP16/net.xml and INT8/net.xml have one name. */
static void name_model_files(struct im_report *report) {
    g_autoptr(GPtrArray) models =
        im_rows_split(report, report->all_rows, (const char *[]){"model", "run", NULL});

    for (size_t m = 0; m < models->len; m++) {
        const GPtrArray *rows = models->pdata[m];
        bool paths = files_differ(rows, offsetof(struct im_row, model_path));

        for (size_t i = 0; paths && i < rows->len; i++) {
            struct im_row *row = rows->pdata[i];

            if (row->model_path)
                im_json_set_text(row->settings, "model_file", row->model_path);
        }
    }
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
        im_rows_split(report, report->all_rows, (const char *[]){"run", NULL});

    for (size_t e = 0; e < experiments->len; e++) {
        const GPtrArray *rows = experiments->pdata[e];
        const char *const *format = formats;

        if (!files_differ(rows, offsetof(struct im_row, run_key)))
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

/* Without the rows whose case a later run of the same experiment has measured again. */
static GPtrArray *current_rows(const struct im_report *report) {
    g_autoptr(GHashTable) newest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) by_age = g_ptr_array_copy(report->history, NULL, NULL);
    GPtrArray *rows = g_ptr_array_new();

    g_ptr_array_sort(by_age, oldest_first);
    for (size_t i = 0; i < by_age->len; i++) {
        const struct im_row *row = by_age->pdata[i];

        if (row->experiment)
            g_hash_table_insert(newest, g_strconcat(row->case_key, row->experiment, NULL),
                                (char *)row->run_key);
    }
    for (size_t i = 0; i < report->history->len; i++) {
        struct im_row *row = report->history->pdata[i];
        g_autofree char *key = g_strconcat(row->case_key, row->experiment, NULL);

        if (!row->experiment || report->options.all_runs ||
            g_str_equal(g_hash_table_lookup(newest, key), row->run_key))
            g_ptr_array_add(rows, row);
    }
    return rows;
}

/* These come from the ranking, so a filter on them applies after it. */
static bool needs_ranking(const char *filter) {
    filter += strspn(filter, " ");
    return g_ascii_strncasecmp(filter, "standing", strlen("standing")) == 0 ||
           g_ascii_strncasecmp(filter, "ratio", strlen("ratio")) == 0;
}

static bool apply_filters(struct im_report *report, GPtrArray *rows, bool ranked,
                          struct im_error *err) {
    for (size_t i = 0; i < report->options.filters.count; i++) {
        const char *filter = report->options.filters.items[i];

        if (needs_ranking(filter) == ranked && !im_rows_filter(report, rows, filter, err))
            return false;
    }
    return true;
}

/* Latency, unless a case has none, or has only that of its first repeat. */
static enum im_goal choose_metric(const struct im_report *report) {
    if (report->options.metric)
        return g_str_equal(report->options.metric, "latency") ? IM_LATENCY : IM_THROUGHPUT;
    for (size_t i = 0; i < report->all_rows->len; i++) {
        const struct im_row *row = report->all_rows->pdata[i];

        if (row->figures.throughput_fps > 0 &&
            (!(row->figures.median_ms > 0) || !isnan(row->typical->least_fps)))
            return IM_THROUGHPUT;
    }
    return IM_LATENCY;
}

static void free_group(void *pointer) {
    struct im_group *group = pointer;

    g_ptr_array_unref(group->rows);
    g_ptr_array_unref(group->varying);
    for (size_t i = 0; i < IM_GOALS; i++)
        g_ptr_array_unref(group->ranked[i]);
}

static const char *group_title(const struct im_report *report, const struct im_row *row,
                               const GPtrArray *keys) {
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    bool usual = keys->len >= 2 && g_str_equal(keys->pdata[0], "model") &&
                 g_str_equal(keys->pdata[1], "target");

    for (size_t i = usual ? 2 : 0; i < keys->len; i++)
        g_ptr_array_add(others, keys->pdata[i]);
    g_autofree char *label = im_row_label(report, row, others, NULL);
    g_autofree char *subject = usual ? im_row_subject(row) : NULL;

    if (subject)
        return im_arena_printf(report->arena, "%s%s%s", subject, *label ? ", " : "", label);
    return *label ? im_arena_strdup(report->arena, label) : "other cases";
}

static GPtrArray *group_keys(const struct im_report *report, struct im_error *err) {
    if (report->options.group_by)
        return im_fields_parse(report, report->options.group_by, false, err);
    GPtrArray *keys = im_fields_parse(report, "model,target", false, err);

    for (size_t i = 0; i < G_N_ELEMENTS(work_settings); i++)
        g_ptr_array_add(keys, (char *)work_settings[i]);
    return keys;
}

/* Also puts the listed rows in the order of the groups, best first. */
static bool form_groups(struct im_report *report, struct im_error *err) {
    g_autoptr(GPtrArray) keys = group_keys(report, err);
    g_autoptr(GPtrArray) order = g_ptr_array_new();

    if (!keys)
        return im_context(err, "--group-by");
    g_autoptr(GPtrArray) parts = im_rows_split(report, report->rows, (const char **)keys->pdata);

    g_ptr_array_add(order, "ratio_to_best");
    g_ptr_array_set_size(report->rows, 0);
    report->groups = g_ptr_array_new_with_free_func(free_group);
    for (size_t i = 0; i < parts->len; i++) {
        struct im_group *group = im_arena_alloc(report->arena, sizeof *group);

        group->rows = g_ptr_array_ref(parts->pdata[i]);
        group->title = group_title(report, group->rows->pdata[0], keys);
        group->varying = im_rows_varying(report, group->rows);
        im_group_rank(group, !im_report_is_comparison(report));
        g_ptr_array_add(report->groups, group);

        g_autoptr(GPtrArray) sorted = g_ptr_array_copy(group->rows, NULL, NULL);

        im_rows_sort(report, sorted, order);
        g_ptr_array_extend(report->rows, sorted, NULL, NULL);
    }
    return true;
}

static void keep_only_best(struct im_report *report) {
    g_ptr_array_set_size(report->rows, 0);
    for (size_t i = 0; i < report->groups->len; i++) {
        const struct im_group *group = report->groups->pdata[i];
        const GPtrArray *ranked = group->ranked[report->metric];

        for (size_t j = 0; j < ranked->len && j <= group->ties[report->metric]; j++)
            g_ptr_array_add(report->rows, ranked->pdata[j]);
    }
}

static bool list_rows(struct im_report *report, struct im_error *err) {
    if (report->options.only_best)
        keep_only_best(report);
    if (!apply_filters(report, report->rows, true, err))
        return false;
    if (report->options.sort) {
        g_autoptr(GPtrArray) keys = im_fields_parse(report, report->options.sort, true, err);

        if (!keys)
            return im_context(err, "--sort");
        im_rows_sort(report, report->rows, keys);
    }
    for (size_t i = 0; i < report->rows->len; i++)
        ((struct im_row *)report->rows->pdata[i])->number = i + 1;
    report->varying = im_rows_varying(report, report->rows);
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

static void gather_notices(struct im_report *report) {
    g_autoptr(GHashTable) errors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    report->failures = g_ptr_array_new_with_free_func(free_notice);
    report->warnings = g_ptr_array_new_with_free_func(free_notice);
    for (size_t i = 0; i < report->rows->len; i++) {
        struct im_row *row = report->rows->pdata[i];

        for (size_t j = 0; j < row->repeats->len; j++) {
            const struct im_repeat *repeat = row->repeats->pdata[j];

            if (repeat->error)
                note(report, report->failures, errors, g_strdup(repeat->error), repeat->error, row);
            for (size_t k = 0; k < repeat->warnings.count; k++) {
                const char *text = repeat->warnings.items[k].message;

                note(report, report->warnings, warnings, without_figures(text), text, row);
            }
        }
    }
}

bool im_report_finish(struct im_report *report, struct im_error *err) {
    for (size_t i = 0; i < report->all_rows->len; i++)
        im_row_summarize(report->all_rows->pdata[i]);
    shorten_versions(report);
    name_model_files(report);
    date_runs(report);
    report->settings = all_keys(report, offsetof(struct im_row, settings));
    report->tags = all_keys(report, offsetof(struct im_row, tags));
    report->metric = choose_metric(report);

    report->history = g_ptr_array_new();
    g_ptr_array_extend(report->history, report->all_rows, NULL, NULL);
    /* Before the filters, or an old run that passes would stand in for a new one that does not. */
    report->rows = current_rows(report);
    report->filtered_out = report->rows->len;
    if (!apply_filters(report, report->history, false, err) ||
        !apply_filters(report, report->rows, false, err) || !form_groups(report, err) ||
        !list_rows(report, err))
        return false;
    report->filtered_out -= report->rows->len;
    g_ptr_array_sort(report->history, oldest_first);
    gather_notices(report);
    return true;
}
