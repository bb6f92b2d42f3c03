/* The tables of a comparison. */
#ifndef IM_REPORT_COMPARISON_TABLES_H
#define IM_REPORT_COMPARISON_TABLES_H

#include "judge/comparison.h"
#include "table/table.h"

/* For people: the sides of `compare` by rank, or up to `most_rows` cases of `diff`, worst first. */
struct im_table *im_comparison_table(const struct im_comparison *comparison, size_t most_rows);
/* A row for each phase of each language model that was compared; NULL if there is none. */
struct im_table *im_comparison_phase_table(const struct im_comparison *comparison);
/* For CSV: a row for each candidate or case, also for those that are new or missing. */
struct im_table *im_comparison_records_new(void);
void im_comparison_add_records(struct im_table *table, const struct im_comparison *comparison);
/* The first of a candidate's layers that stand out or were altered, and the rest as one row. */
struct im_table *im_layer_change_table(const struct im_layer_changes *layers, size_t most_rows);

#endif
