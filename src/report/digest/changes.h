/* The documents of `compare` and `diff` in one shape. Strings are borrowed from the report. */
#ifndef IM_REPORT_DIGEST_CHANGES_H
#define IM_REPORT_DIGEST_CHANGES_H

#include "report/digest/digest.h"

/* A candidate, a case of `diff`, or a layer of either. What is unknown is NULL or NaN. */
struct im_change {
    const char *label;
    const char *verdict; /* of a layer, its status: "matched", "added", ... */
    double before_ms, after_ms;
    double ratio, low, high; /* time after over time before, and its interval */
    const json_t *source;    /* its part of the document */
};

/* Whether the document is of `compare`: one baseline, and candidates. */
bool im_comparison_has_baseline(const json_t *document);
const char *im_comparison_baseline_label(const json_t *document);
/* struct im_change */
GArray *im_comparison_changes(const json_t *document);
/* The same, the largest difference in time first. */
GArray *im_change_layers(const struct im_change *change);
/* A row per change and, for a sheet, per layer too, of all the report's comparisons. */
struct im_table *im_report_change_table(const struct im_report *report, enum im_breadth breadth);

#endif
