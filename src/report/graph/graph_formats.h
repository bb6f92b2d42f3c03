/* The formats of `infermeter graph`. Each takes a `const struct im_graph_view *`. */
#ifndef IM_REPORT_GRAPH_GRAPH_FORMATS_H
#define IM_REPORT_GRAPH_GRAPH_FORMATS_H

#include "profile/stages.h"
#include "result/result.h"
#include "table/format.h"

/* Borrows everything. */
struct im_graph_view {
    const char *model;            /* as the user wrote it */
    const struct im_graph *graph; /* inferred */
    bool all_layers; /* tables and pictures also show layers that only hold or prepare weights */
    /* NULL for the model as written. */
    const struct im_stages *stages;
    const struct im_result *result; /* with `stages`: the runtime, the target and the settings */
};

extern const struct im_format im_graph_format_table, im_graph_format_csv, im_graph_format_markdown;
extern const struct im_format im_graph_format_json, im_graph_format_acl;
extern const struct im_format im_graph_format_dot, im_graph_format_svg;

/* The --dim and --shape options that would fix the inputs' open dimensions, with N for each size,
 * or NULL if none is open. Free it with g_free(). */
char *im_graph_sizing_options(const struct im_graph *graph);

/* Fails for a view that has no edges to draw or list. */
bool im_graph_view_check_edges(const struct im_graph_view *view, struct im_error *err);

/* The finalized graph, with each stage coloured and labelled by its time. */
bool im_stages_draw_times(const struct im_stages *stages, const char *title, GString *svg,
                          struct im_error *err);

#endif
