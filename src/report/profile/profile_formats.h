/* The formats of `infermeter profile`. Each takes a `const struct im_profile_view *`. */
#ifndef IM_REPORT_PROFILE_PROFILE_FORMATS_H
#define IM_REPORT_PROFILE_PROFILE_FORMATS_H

#include "profile/stages.h"
#include "result/result.h"
#include "table/table.h"

/* Borrows everything. */
struct im_profile_view {
    struct im_collection collection; /* one profiled result; first, so that the formats of a
                                        collection take a view too */
    const struct im_stages *stages;
    const char *by;   /* "layer", "stage", "op" or "block" */
    const char *sort; /* "order", "time", "headroom", "macs" or "name"; NULL for the default */
    int64_t top;      /* only so many of the slowest rows; 0 for all */
};

static inline const struct im_result *im_profile_view_result(const struct im_profile_view *view) {
    return view->collection.results->pdata[0];
}

/* The rows that the view asks for. With a style they are for people: columns that say nothing are
 * left out, and a last row sums up those past `top`. With `left_out` too, columns that its width
 * has no room for are named there instead. */
struct im_table *im_profile_table(const struct im_profile_view *view, const struct im_style *style,
                                  GString *left_out);

/* Those of `by`, in execution order. */
const struct im_profile_rows *im_profile_view_rows(const struct im_profile_view *view);

/* `title` is the word between "Detailed" and "Profile". */
void im_vpu_write_table(const struct im_stages *stages, bool per_stage, const char *title,
                        GString *out);

extern const struct im_format im_profile_format_table, im_profile_format_markdown;
extern const struct im_format im_profile_format_csv, im_profile_format_trace;
extern const struct im_format im_profile_format_svg, im_profile_format_graph;

#endif
