/* What is said below a comparison's table, the gravest first. */
#ifndef IM_REPORT_COMPARISON_REMARKS_H
#define IM_REPORT_COMPARISON_REMARKS_H

#include "judge/comparison.h"
#include "table/format.h"

struct im_remark {
    const char *title; /* "Regression", "Warning", ... */
    enum im_ink ink;
    char *text;
    /* Of the first and last side or case that it is about; NULL if it is about all. */
    const char *label, *last_label;
    size_t count; /* of those that it is about */
};

/* struct im_remark, in an array that frees them. They borrow from the comparison. */
GPtrArray *im_comparison_remarks(const struct im_comparison *comparison);
/* "Warning (b.onnx and 2 more):". Free it with g_free(). */
char *im_remark_heading(const struct im_remark *remark);

#endif
