/* The inside of a report, for its writers. Strings are as users gave them: not yet escaped. */
#ifndef IM_REPORT_DIGEST_DIGEST_H
#define IM_REPORT_DIGEST_DIGEST_H

#include "judge/comparison.h"
#include "report/digest/sketch.h"
#include "report/report.h"
#include "result/identity.h"
#include "table/table.h"

enum im_goal { IM_LATENCY, IM_THROUGHPUT, IM_GOALS };

struct im_layer_time {
    const char *name, *op, *kernel;
    double time_ms;
};

/* The slowest layers, slowest first. */
struct im_layer_times {
    struct im_layer_time *layers;
    size_t count, count_in_all;
    struct im_layer_time *operators; /* the same, summed by `op` over all layers */
    size_t operator_count;
    double total_ms, unattributed_ms, overhead_ms;
    bool stages; /* the file has only the runtime's steps, and not the model's layers */
};

/* What is kept of one result. */
struct im_repeat {
    struct im_figures figures;
    const char *error, *command;
    struct im_warnings warnings;
    struct im_strings findings, notes;
    struct im_tensor_infos inputs;
    json_t *requested, *effective;
    const struct im_sketch *sketch; /* or NULL */
    struct im_layer_times profile;
    /* Above 1 for a record that stands for a group of runs. Only then are the others known. */
    double stands_for, failed, least_fps, most_fps;
};

enum im_basis { IM_BASIS_NONE, IM_BASIS_ONE_RUN, IM_BASIS_REPEATS };

/* A figure and how far it can be trusted. Without a basis, all but `value` are NaN. */
struct im_row_estimate {
    double value;
    enum im_basis basis;
    double least, most;        /* of the repeats, or of the stretches of one run */
    double log_error, degrees; /* standard error of the value's logarithm */
    double margin;             /* half of the 95% interval, as a fraction */
};

enum im_standing { IM_UNRANKED, IM_BEST, IM_TIE, IM_BEHIND };

/* One case in one run, with its repeats. */
struct im_row {
    size_t number; /* from 1, in the order of the table; 0 if it is not listed */
    const char *model, *model_path, *model_sha256, *target, *runtime, *version, *short_version;
    const char *origin, *source, *error; /* `error` only if no repeat succeeded */
    const char *case_key, *exact_key;    /* see result/identity.h */
    const char *run_key, *run, *experiment;
    double started_unix_s;
    size_t arrival;
    json_t *settings, *tags, *target_facts; /* the first two hold only strings */
    json_t *identity;                       /* those settings that are not the default */

    GPtrArray *repeats;              /* struct im_repeat */
    const struct im_repeat *typical; /* the one with the middle figures */
    struct im_figures figures;
    double repeat_count, failed_count;

    struct im_row_estimate estimates[IM_GOALS];
    enum im_standing standings[IM_GOALS];
    double times_best[IM_GOALS]; /* 1.5 takes half as long again as the best, per call or item */
};

/* Rows that compete. */
struct im_group {
    const char *title;
    GPtrArray *rows;
    GPtrArray *varying; /* the fields that tell the rows apart */
    /* Best first; the ties follow it. Empty where the rows lack that figure. */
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
    GPtrArray *all_rows;    /* owns them */
    GHashTable *row_by_key; /* for joining repeats */
    GHashTable *result_ids;
    GPtrArray *comparisons, *own_comparisons; /* struct im_comparison: all, and those read */
    bool has_uncompared;                      /* results that came with no comparison */

    /* Set by im_report_finish(). */
    GPtrArray *rows;    /* the listed ones */
    GPtrArray *history; /* with those of replaced runs */
    GPtrArray *groups, *failures, *warnings;
    GPtrArray *settings, *tags; /* names that any row has, as fields */
    GPtrArray *varying;         /* the fields that tell the listed rows apart */
    size_t filtered_out;
    enum im_goal metric;
};

/* collect.c */

/* Whether all results came with a comparison, whose verdicts are stricter than a ranking. */
bool im_report_is_comparison(const struct im_report *report);

/* rank.c */

/* Sets the row's figures and estimates from its repeats. */
void im_row_summarize(struct im_row *row);
/* Of the typical repeat, or else of any that has one. It may be empty. */
const struct im_layer_times *im_row_profile(const struct im_row *row);
/* Whether `a` has the better figure. */
bool im_row_beats(const struct im_row *a, const struct im_row *b, enum im_goal metric);
/* Without `standings`, the rows are only put in order. */
void im_group_rank(struct im_group *group, bool standings);

/* fields.c: a field is a row's value by name, as in --filter and in the header of the CSV. */

struct im_field_info {
    const char *key, *title;
    enum im_column_type type;
};

/* NULL for a setting or a tag. */
const struct im_field_info *im_field_info(const char *key);
struct im_cell im_row_field(const struct im_report *report, const struct im_row *row,
                            const char *key);
/* The key that a user means by `name`, or NULL with an error that offers the nearest. */
const char *im_field_resolve(const struct im_report *report, const char *name,
                             struct im_error *err);
/* Numbers by value, also within text; unknown values last. */
int im_cell_compare(struct im_cell a, struct im_cell b);
/* Arrays of the rows that agree in all `keys` (ends with NULL), in order of first appearance. */
GPtrArray *im_rows_split(const struct im_report *report, const GPtrArray *rows,
                         const char *const *keys);
/* The fields that describe a case and differ among the rows, as a NULL-terminated array. */
GPtrArray *im_rows_varying(const struct im_report *report, const GPtrArray *rows);
/* "openvino, threads=2" from these fields, without `except`; "" if none has a value. */
char *im_row_label(const struct im_report *report, const struct im_row *row, const GPtrArray *keys,
                   const char *except);
/* "resnet50 on pixel8". Free both with g_free(). */
char *im_row_subject(const struct im_row *row);
/* The subject and whatever else tells the row from the others of the report. */
char *im_row_name(const struct im_report *report, const struct im_row *row);

/* select.c */

bool im_rows_filter(const struct im_report *report, GPtrArray *rows, const char *filter,
                    struct im_error *err);
/* Resolves "a,b" to a NULL-terminated array. With `signs`, a name may have '-' before it. */
GPtrArray *im_fields_parse(const struct im_report *report, const char *list, bool signs,
                           struct im_error *err);
void im_rows_sort(const struct im_report *report, GPtrArray *rows, const GPtrArray *keys);

/* tables.c */

struct im_table *im_report_table(const struct im_report *report, enum im_breadth breadth);
/* A row per group and metric. */
struct im_table *im_report_best_table(const struct im_report *report);
/* "12.3 ms" or "81.2 items/s". */
char *im_goal_text(enum im_goal metric, double value);
const char *im_goal_title(enum im_goal metric);
/* The settings of a row within its group. */
char *im_group_row_label(const struct im_report *report, const struct im_group *group,
                         const struct im_row *row);
/* One sentence on how clearly the best row won. */
char *im_group_verdict(const struct im_group *group, enum im_goal metric);
/* "Warning in 3 cases" */
char *im_notice_heading(const struct im_notice *notice, const char *kind);
/* In UTC, by a format of g_date_time_format(). NULL if the time is unknown. */
char *im_date_text(double unix_s, const char *format);
/* "24 cases: 3 models, 2 targets, 2 runtimes" */
char *im_report_census(const struct im_report *report);
const char *im_report_title(const struct im_report *report);
/* A row per candidate of all the report's comparisons. */
struct im_table *im_report_change_table(const struct im_report *report, enum im_breadth breadth);

#endif
