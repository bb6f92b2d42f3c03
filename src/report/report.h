/* Many results as one report. Results are digested as they come, so that no more than one's samples
 * are in memory. */
#ifndef IM_REPORT_REPORT_H
#define IM_REPORT_REPORT_H

#include "judge/gate.h"
#include "table/format.h"

/* Formats whose subject is a struct im_collection. */
extern const struct im_format im_format_html;
extern const struct im_format im_format_xlsx;

/* Start from {0}. The report borrows the strings. */
struct im_report_options {
    const char *title;
    const char *run_id;        /* NULL, or the only experiment to take */
    struct im_strings filters; /* "threads=2,4", "model!=yolo*", "p99_ms<800us" */
    const char *group_by;      /* fields parted by commas; cases compete within a group */
    const char *sort;          /* the same; '-' before a field turns its order round */
    const char *metric;        /* what to rank by; see im_metric_find() */
    bool only_best;
    bool all_runs;    /* also list the results that are no longer current */
    bool each_repeat; /* a row per result */
};

struct im_report;

struct im_report *im_report_new(const struct im_report_options *options);
void im_report_free(struct im_report *report);
IM_DEFINE_AUTOPTR(im_report, im_report_free)

/* Adds whatever im_results_read() finds there. */
bool im_report_read(struct im_report *report, const char *path, struct im_error *err);
/* Borrows it, and does not add its results. */
void im_report_add_comparison(struct im_report *report, struct im_comparison *comparison);
/* Call it once, after adding and before writing. Fails with IM_ERR_USAGE for a wrong option. */
bool im_report_finish(struct im_report *report, struct im_error *err);
/* Holds the current cases of a finished report to the requirements. A filter on what ran takes
 * cases out of the gate; one on how they came out does not. The report owns the checks. */
const struct im_checks *im_report_require(struct im_report *report,
                                          const struct im_criteria *criteria);
/* Shows a gate that the caller has judged, other than a comparison's. Borrows what both hold. */
void im_report_set_checks(struct im_report *report, const struct im_checks *checks,
                          const struct im_criteria *criteria);
/* A finished report, which borrows the collection's results. */
struct im_report *im_report_of(const struct im_collection *collection);

/* Formats whose subject is a finished struct im_report. */
extern const struct im_format im_format_report_text;
extern const struct im_format im_format_report_markdown;
extern const struct im_format im_format_report_csv;
extern const struct im_format im_format_report_json;
extern const struct im_format im_format_report_html;
extern const struct im_format im_format_report_xlsx;

#endif
