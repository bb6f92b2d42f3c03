/* The tables that the formats share. */
#include <string.h>

#include "report/digest/digest.h"
#include "result/flat.h"

static bool any_has(const struct im_report *report, const struct im_report_field *field) {
    for (size_t i = 0; i < report->rows->len; i++) {
        if (im_cell_is_known(im_row_cell(report, report->rows->pdata[i], field)))
            return true;
    }
    return false;
}

/* Runtimes choose a precision of their own, which may be all that a difference shows. */
static bool precision_surprises(const struct im_report *report,
                                const struct im_report_field *effective) {
    const char *unasked = NULL;

    for (size_t i = 0; i < report->rows->len; i++) {
        const struct im_row *row = report->rows->pdata[i];
        const char *asked = im_pairs_get(&row->settings, "precision");
        const char *used = im_row_cell(report, row, effective).text;

        if (used && g_ascii_strcasecmp(used, asked ? asked : unasked ? unasked : used) != 0)
            return true;
        if (used && !asked)
            unasked = used;
    }
    return false;
}

static bool all_generate(const struct im_report *report) {
    for (size_t i = 0; i < report->rows->len; i++) {
        const struct im_row *row = report->rows->pdata[i];

        if (!row->error && isnan(row->figures.ttft_ms))
            return false;
    }
    return true;
}

static bool is_shown(const struct im_report *report, const struct im_report_field *field,
                     enum im_breadth breadth) {
    bool asked = field->asked;

    for (size_t i = 0; field->metric && i < report->criteria.require.count; i++)
        asked |= im_criteria_requirement(&report->criteria, i).metric == field->metric;
    /* Whole requests a second say nothing that tokens a second do not. */
    if (field->metric == IM_METRIC(throughput_fps) && !asked &&
        report->goals[IM_MAIN_GOAL] != field->metric && all_generate(report))
        return false;
    if (field->shown >= breadth || asked || g_ptr_array_find(report->varying, field, NULL))
        return any_has(report, field);
    if (field->metric == IM_METRIC(mean_ms))
        return any_has(report, field) && !any_has(report, im_report_field(report, "median_ms"));
    return g_str_equal(field->key, "effective_precision") && precision_surprises(report, field);
}

GPtrArray *im_report_columns(const struct im_report *report, enum im_breadth breadth) {
    GPtrArray *columns = g_ptr_array_new();

    for (size_t i = 0; i < report->fields->len; i++) {
        if (is_shown(report, report->fields->pdata[i], breadth))
            g_ptr_array_add(columns, report->fields->pdata[i]);
    }
    return columns;
}

static struct im_table *table_of(const GPtrArray *fields) {
    struct im_table *table = im_table_new(NULL, 0);

    for (size_t i = 0; i < fields->len; i++) {
        const struct im_report_field *field = fields->pdata[i];

        im_table_add_column(table, &(struct im_column){field->key, field->title, field->type});
    }
    return table;
}

static void add_cell(struct im_table *table, struct im_cell cell) {
    if (cell.text)
        im_table_text(table, cell.text);
    else
        im_table_number(table, cell.number);
}

struct im_table *im_report_table(const struct im_report *report) {
    g_autoptr(GPtrArray) fields = im_report_columns(report, IM_FOR_TERMINAL);
    const struct im_report_field *margin = im_report_field(report, "margin");
    struct im_table *table = table_of(fields);

    for (size_t i = 0; i < report->rows->len; i++) {
        const struct im_row *row = report->rows->pdata[i];
        g_autofree char *spread =
            im_place_margin_text(report->goals[IM_MAIN_GOAL], &row->places[IM_MAIN_GOAL]);

        for (size_t j = 0; j < fields->len; j++) {
            const struct im_report_field *field = fields->pdata[j];
            struct im_cell cell = im_row_brief_cell(report, row, field);
            /* Qualities differ only in their later digits. */
            g_autofree char *exact = field->metric && field->metric->of_quality && !cell.text
                                         ? im_metric_text(field->metric, cell.number)
                                         : NULL;

            if (field == margin || exact)
                im_table_text(table, field == margin ? spread : exact);
            else
                add_cell(table, cell);
        }
    }
    return table;
}

static json_t *evidence_of(const struct im_row *row) {
    g_autoptr(GString) warnings = g_string_new(NULL);
    const char *repeat_error = NULL;
    json_t *record = json_object();

    for (size_t i = 0; i < row->results.count; i++) {
        const struct im_result *result = row->results.items[i].result;

        repeat_error = repeat_error || row->error ? repeat_error : result->error;
        for (size_t j = 0; j < result->warnings.count; j++) {
            const char *text = result->warnings.items[j].message;

            if (text && !strstr(warnings->str, text))
                g_string_append(g_string_append(warnings, warnings->len ? " " : ""), text);
        }
    }
    if (row->typical->result->preprocessing)
        im_json_set_text(record, "preprocessing", row->typical->result->preprocessing);
    im_json_set_text(record, "repeat_error", repeat_error);
    im_json_set_text(record, "warnings", warnings->len ? warnings->str : NULL);
    im_flat_write(record, &row->identity, &row->repeats);
    return record;
}

struct im_table *im_report_records(const struct im_report *report, bool with_missing) {
    const GPtrArray *fields = report->fields;
    struct im_table *table = table_of(fields);
    g_autoptr(json_t) evidence = json_array();

    for (size_t i = 0; i < report->rows->len; i++) {
        for (size_t j = 0; j < fields->len; j++)
            add_cell(table, im_row_cell(report, report->rows->pdata[i], fields->pdata[j]));
        json_array_append_new(evidence, evidence_of(report->rows->pdata[i]));
    }
    for (size_t i = 0; with_missing && i < report->missing.count; i++) {
        for (size_t j = 0; j < fields->len; j++) {
            const char *key = ((struct im_report_field *)fields->pdata[j])->key;

            im_table_text(table, g_str_equal(key, "status")  ? "missing"
                                 : g_str_equal(key, "error") ? report->missing.items[i]
                                                             : NULL);
        }
        json_array_append_new(evidence, json_object());
    }
    im_table_extend(table, evidence);
    return table;
}

static void add_best(struct im_table *table, const struct im_report *report,
                     const struct im_group *group, enum im_goal goal, const struct im_row *row) {
    g_autofree char *label = im_group_row_label(report, group, row);
    g_autofree char *verdict = im_group_verdict(report, group, goal);

    im_table_text(table, group->title);
    im_table_text(table, im_goal_name(report->goals[goal]));
    im_table_text(table, label);
    im_table_number(table, row->places[goal].estimate.value);
    im_table_number(table, row->figures.median_ms);
    im_table_number(table, row->figures.throughput_fps);
    im_table_number(table, row->places[goal].margin);
    im_table_text(table, im_standing_name(report->goals[goal], row->places[goal].standing));
    im_table_text(table, verdict);
}

struct im_table *im_report_best_table(const struct im_report *report) {
    static const struct im_column columns[] = {
        {.key = "group"},
        {.key = "metric"},
        {.key = "case"},
        {.key = "value", .type = IM_COLUMN_NUMBER},
        {.key = "median_ms", .type = IM_COLUMN_MS},
        {.key = "throughput_fps", .type = IM_COLUMN_NUMBER},
        {.key = "margin", .type = IM_COLUMN_SHARE},
        {.key = "standing"},
        {.key = "verdict"},
    };
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));

    for (size_t i = 0; i < report->groups->len; i++) {
        const struct im_group *group = report->groups->pdata[i];

        for (enum im_goal goal = 0; goal < IM_GOALS; goal++) {
            for (size_t j = 0; j < group->ranked[goal]->len && j <= group->ties[goal]; j++)
                add_best(table, report, group, goal, group->ranked[goal]->pdata[j]);
        }
    }
    return table;
}

static void add_problem(struct im_table *table, const char *kind, const char *name,
                        const char *message) {
    im_table_text(table, kind);
    im_table_text(table, name);
    im_table_text(table, message);
}

struct im_table *im_report_problem_table(const struct im_report *report) {
    static const struct im_column columns[] = {
        {.key = "kind"}, {.key = "case"}, {.key = "message"}};
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));
    g_autofree char *disturbance = im_report_disturbance(report);

    for (size_t i = 0; disturbance && i < report->covered->len; i++) {
        g_autofree char *name = im_row_name(report, report->covered->pdata[i]);

        if (((struct im_row *)report->covered->pdata[i])->disturbed)
            add_problem(table, "disturbed", name, disturbance);
    }
    for (size_t i = 0; i < report->missing.count; i++)
        add_problem(table, "missing", report->missing.items[i],
                    "It was planned, and has no result.");
    for (size_t i = 0; i < report->failures->len; i++) {
        const struct im_notice *failure = report->failures->pdata[i];

        for (size_t j = 0; j < failure->rows->len; j++) {
            g_autofree char *name = im_row_name(report, failure->rows->pdata[j]);

            add_problem(table, "failed", name, failure->text);
        }
    }
    return table;
}

static void add_checks(struct im_table *table, const struct im_checks *checks) {
    for (size_t i = 0; i < checks->count; i++) {
        im_table_text(table, checks->items[i].label);
        im_table_text(table, checks->items[i].rule);
        im_table_text(table, im_gate_names[checks->items[i].gate]);
        im_table_text(table, checks->items[i].message);
    }
}

struct im_table *im_report_check_table(const struct im_report *report) {
    static const struct im_column columns[] = {
        {.key = "label"}, {.key = "rule"}, {.key = "gate"}, {.key = "message"}};
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));

    add_checks(table, &report->checks);
    for (guint i = 0; i < report->comparisons->len; i++)
        add_checks(table, &((struct im_comparison *)report->comparisons->pdata[i])->checks);
    return table;
}

enum im_gate im_report_gate(const struct im_report *report) {
    enum im_gate gate = im_checks_outcome(&report->checks, &report->criteria);

    for (guint i = 0; i < report->comparisons->len; i++)
        gate = MAX(gate, ((struct im_comparison *)report->comparisons->pdata[i])->gate);
    return gate;
}
