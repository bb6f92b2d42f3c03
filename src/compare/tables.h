/* The tables of a comparison's document. */
#ifndef IM_COMPARE_TABLES_H
#define IM_COMPARE_TABLES_H

#include "table/table.h"
#include "util/json.h"

/* For people: the sides of `compare` by rank, or up to `most_rows` cases of `diff`, worst first. */
struct im_table *im_comparison_table(const json_t *document, size_t most_rows);
/* For CSV: a row for each candidate or case, also for those that are new or missing. */
struct im_table *im_comparison_records(const json_t *document);
/* The first of a candidate's layers that stand out or were altered, and the rest as one row. */
struct im_table *im_layer_change_table(const json_t *layers, size_t most_rows);

#endif
