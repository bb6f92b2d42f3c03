/* The latency by shape, of a result whose input shapes vary. */
#ifndef IM_REPORT_SHAPES_H
#define IM_REPORT_SHAPES_H

#include "result/result.h"
#include "table/table.h"

/* A row for each shape, the quickest first. Of more than `most`, an even choice. */
struct im_table *im_shapes_table(const struct im_result *result, size_t most);

#endif
