/* The latency by shape, of a result whose input shapes vary. */
#ifndef IM_REPORT_SHAPES_H
#define IM_REPORT_SHAPES_H

#include "result/result.h"
#include "table/table.h"

/* The inputs whose shapes vary, as in "ids[1,8]". Of several in a row with the same shape, only the
 * first. Free it with g_free(). */
char *im_shape_label(const struct im_result *result, const struct im_shape_figures *shape);
/* A row for each shape, the quickest first. Of more than `most`, an even choice. */
struct im_table *im_shapes_table(const struct im_result *result, size_t most);
/* For a flat file: by_shape_inputs and by_shape_median_ms, each a list parted by blanks. */
void im_shapes_add_columns(const struct im_result *result, json_t *record);

#endif
