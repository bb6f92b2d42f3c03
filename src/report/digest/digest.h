/* The inside of a report, for its writers. Strings are as users gave them: not yet escaped. */
#ifndef IM_REPORT_DIGEST_DIGEST_H
#define IM_REPORT_DIGEST_DIGEST_H

#include "judge/comparison.h"
#include "report/digest/sketch.h"
#include "report/report.h"
#include "result/identity.h"
#include "table/table.h"

/* Cases are ranked by two metrics: the report's own, and whichever of latency and throughput says
 * most beside it. */
enum im_goal { IM_MAIN_GOAL, IM_OTHER_GOAL, IM_GOALS };

enum im_standing { IM_UNRANKED, IM_BEST, IM_TIE, IM_BEHIND };

/* A row's figure for one goal. */
struct im_row_figure {
    struct im_estimate estimate;
    struct im_interval interval; /* 95% */
    double margin;               /* NaN without an interval */
    double times_best;           /* 1.5 takes half as long again as the first of its group */
    enum im_standing standing;
};

struct im_repeat {
    const struct im_result *result; /* its samples may be gone */
    const struct im_identity *identity;
    const struct im_sketch *sketch; /* or NULL */
};

/* One case in one run, with its repeats. */
struct im_row {
    size_t number; /* from 1, in the order of the table; 0 if it is not listed */
    size_t arrival;
    const char *run_key, *run;
    double started_unix_s;
    bool superseded; /* it is history, and competes with nothing */
    IM_LIST_OF(struct im_repeat) results;
    struct im_repeats repeats;

    /* Set by im_row_summarize(). */
    const struct im_repeat *typical; /* the one with the middle figures */
    struct im_identity identity;
    const char *case_key, *exact_key;
    const char *model, *short_version, *origin, *source, *status;
    const char *error;              /* only if no repeat succeeded */
    struct im_pairs settings, tags; /* by the keys of their fields */
    struct im_figures figures;

    struct im_row_figure places[IM_GOALS];
    bool disturbed; /* other work set its median, or the figure that it is ranked by */
};

static inline const struct im_row *im_row_at(const GPtrArray *rows, size_t index) {
    return rows->pdata[index];
}

/* Rows that compete. */
struct im_group {
    const char *title;
    GPtrArray *rows;
    GPtrArray *varying; /* the fields that tell the rows apart */
    /* The leader, its ties, then the rest. Without the rows that lack the figure or cannot win. */
    GPtrArray *ranked[IM_GOALS];
    size_t ties[IM_GOALS];
};

/* An error or a warning, and the rows that have it. */
struct im_notice {
    const char *text;    /* as the first row has it */
    bool figures_differ; /* other rows have the same words with other figures */
    GPtrArray *rows;
};

struct im_report {
    struct im_arena *arena;
    struct im_report_options options;
    GPtrArray *all_rows;
    GHashTable *row_by_key; /* for joining repeats */
    GHashTable *result_ids;
    GPtrArray *own_results;
    GPtrArray *comparisons, *own_comparisons; /* struct im_comparison: all, and those read */
    bool has_uncompared;                      /* results that came with no comparison */
    struct im_strings missing;                /* planned runs with no result */
    struct im_checks checks;
    struct im_criteria criteria;

    /* Set by im_report_finish(). */
    const struct im_metric *goals[IM_GOALS];
    GPtrArray *fields;  /* struct im_report_field, in the order of the columns */
    GPtrArray *covered; /* the rows that it is about, however they came out */
    GPtrArray *rows;    /* those of them that are listed */
    GPtrArray *history; /* with the superseded ones, oldest first */
    GPtrArray *groups, *failures, *warnings;
    GPtrArray *varying; /* the fields that tell the covered rows apart */
    size_t filtered_out, superseded;
};

/* collect.c */

/* Whether all results came with a comparison, whose verdicts are stricter than a ranking. */
bool im_report_is_comparison(const struct im_report *report);
void im_row_summarize(struct im_report *report, struct im_row *row);
/* Of the typical repeat, or else of any that has one; or NULL. */
const struct im_profile *im_row_profile(const struct im_row *row);

/* rank.c */

/* Chooses the goals, and sets each row's estimates. */
bool im_report_estimate(struct im_report *report, struct im_error *err);
/* Below 0 if `a` has the better figure. */
int im_row_compare(const struct im_row *a, const struct im_row *b, const struct im_metric *metric);
void im_group_rank(const struct im_report *report, struct im_group *group);

/* fields.c: a field is a row's value by name, as in --filter and in the header of the CSV. */

enum im_field_kind {
    IM_FIELD_NAME,    /* of what ran; this and the next two are known before it runs */
    IM_FIELD_SETTING, /* or another axis of a sweep */
    IM_FIELD_TAG,
    IM_FIELD_OUTCOME,
    IM_FIELD_RANK, /* follows from the ranking */
};

struct im_report_field {
    const char *key, *title;
    enum im_column_type type;
    enum im_field_kind kind;
    enum im_breadth shown;
    bool asked; /* an option names it, so every table shows it */
    struct im_cell (*read)(const struct im_report *, const struct im_row *,
                           const struct im_report_field *);
    size_t offset;                  /* in struct im_row, for some readers */
    const struct im_metric *metric; /* of a figure */
    const char *unset;              /* a setting's value that is the same as giving none */
};

/* The key under which a setting is a field, and reads back from a record. */
const char *im_setting_key(const char *name, struct im_arena *arena);
void im_report_list_fields(struct im_report *report);
/* NULL if there is none with this key. */
struct im_report_field *im_report_field(const struct im_report *report, const char *key);
/* The field that a user means by `name`, or NULL with an error that offers the nearest. */
struct im_report_field *im_field_resolve(struct im_report *report, const char *name,
                                         struct im_error *err);

static inline struct im_cell im_row_cell(const struct im_report *report, const struct im_row *row,
                                         const struct im_report_field *field) {
    return field->read(report, row, field);
}

static inline bool im_cell_is_known(struct im_cell cell) {
    return cell.text || !isnan(cell.number);
}

/* labels.c. Arrays of fields hold struct im_report_field. Free each text with g_free(). */

/* The fields with these keys, as far as the report has them. `keys` ends with NULL. */
GPtrArray *im_report_fields(const struct im_report *report, const char *const *keys);
/* Arrays of the rows that agree in all `fields`, in order of first appearance. */
GPtrArray *im_rows_split(const struct im_report *report, const GPtrArray *rows,
                         const GPtrArray *fields);
GPtrArray *im_rows_split_by(const struct im_report *report, const GPtrArray *rows,
                            const char *const *keys);
/* Of the listed rows in the order of the plan, so that a series keeps its colour in each chart. */
GPtrArray *im_report_split(const struct im_report *report, const char *const *keys);
/* The fields that describe a case and differ among the rows. */
GPtrArray *im_rows_varying(const struct im_report *report, const GPtrArray *rows);
/* As people see it: versions and hashes are short. */
struct im_cell im_row_brief_cell(const struct im_report *report, const struct im_row *row,
                                 const struct im_report_field *field);
/* "openvino, threads=2" from these fields, without `except`; "" if none has a value. */
char *im_row_label(const struct im_report *report, const struct im_row *row,
                   const GPtrArray *fields, const struct im_report_field *except);
/* "resnet50 on pixel8" */
char *im_row_subject(const struct im_row *row);
/* The subject and whatever else tells the row from the others of the report. */
char *im_row_name(const struct im_report *report, const struct im_row *row);
/* The settings of a row within its group. */
char *im_group_row_label(const struct im_report *report, const struct im_group *group,
                         const struct im_row *row);

/* select.c */

/* Numbers by value, also within text; unknown values last. */
int im_cell_compare(struct im_cell a, struct im_cell b);
/* Applies those of the report's filters whose fields are of the kinds from `first` to `last`. */
bool im_rows_filter(struct im_report *report, GPtrArray *rows, enum im_field_kind first,
                    enum im_field_kind last, struct im_error *err);
/* Resolves "a,b". */
GPtrArray *im_fields_parse(struct im_report *report, const char *list, struct im_error *err);
/* By a list such as "model,-p99_ms". */
bool im_rows_sort(struct im_report *report, GPtrArray *rows, const char *list,
                  struct im_error *err);

/* words.c. Free each text that is not const with g_free(). */

/* "latency", "throughput", or the metric's key. */
const char *im_goal_name(const struct im_metric *metric);
/* The unit that follows a rate where no heading has it; NULL for other metrics. */
const char *im_rate_unit(const struct im_metric *metric);
/* "Lowest latency" */
char *im_goal_title(const struct im_metric *metric);
/* "12.3 ms" or "81.2 items/s". */
char *im_goal_text(const struct im_metric *metric, double value);
/* NULL for IM_UNRANKED. */
const char *im_standing_name(const struct im_metric *metric, enum im_standing standing);
/* "±2.1%", or a wide interval by its ends. NULL if there is none. */
char *im_place_margin_text(const struct im_metric *metric, const struct im_row_figure *place);
/* One sentence on how clearly the leader won. */
char *im_group_verdict(const struct im_report *report, const struct im_group *group,
                       enum im_goal goal);
/* What would give the cases a standing, if some compete and have none; else NULL. */
const char *im_report_ranking_advice(const struct im_report *report);
/* "Warning in 3 cases" */
char *im_notice_heading(const struct im_notice *notice, const char *kind);
/* In UTC, by a format of g_date_time_format(). NULL if the time is unknown. */
char *im_date_text(double unix_s, const char *format);
/* "24 cases, 3 models, 2 targets; 1 failed" */
char *im_report_census(const struct im_report *report);
/* What must be read before any figure, if other work has set some of them; else NULL. */
char *im_report_disturbance(const struct im_report *report);
const char *im_report_title(const struct im_report *report);

/* tables.c */

/* The fields that a table for people shows. */
GPtrArray *im_report_columns(const struct im_report *report, enum im_breadth breadth);
struct im_table *im_report_table(const struct im_report *report);
/* Every field of each listed row, and what it takes to read them back. `with_missing` adds a row
 * for each planned run that has no result. */
struct im_table *im_report_records(const struct im_report *report, bool with_missing);
/* A row per leader and tie, for each group and goal. */
struct im_table *im_report_best_table(const struct im_report *report);
/* A row for each case that was disturbed or had an error, and for each missing run. */
struct im_table *im_report_problem_table(const struct im_report *report);
/* A row per check, of the report's own gate and of its comparisons. */
struct im_table *im_report_check_table(const struct im_report *report);
/* The gravest outcome of those. */
enum im_gate im_report_gate(const struct im_report *report);

#endif
