/* What is said below a comparison's table, the gravest first. */
#ifndef IM_COMPARE_REMARKS_H
#define IM_COMPARE_REMARKS_H

#include "table/format.h"
#include "util/json.h"

struct im_remark {
    const char *title; /* "Regression", "Warning", ... */
    enum im_ink ink;
    char *text;
    /* Of the first and last side or case that it is about; NULL if it is about all. */
    const char *label, *last_label;
    size_t count; /* of those that it is about */
};

/* struct im_remark, in an array that frees them. They borrow from the document. */
GPtrArray *im_comparison_remarks(const json_t *document);

#endif
