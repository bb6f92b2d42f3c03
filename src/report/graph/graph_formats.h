/* The formats of `infermeter graph`. Each takes a `const struct im_graph_view *`. */
#ifndef IM_REPORT_GRAPH_GRAPH_FORMATS_H
#define IM_REPORT_GRAPH_GRAPH_FORMATS_H

#include "core/format.h"
#include "graph/graph.h"

/* Borrows everything. */
struct im_graph_view {
    const char *model;            /* as the user wrote it */
    const struct im_graph *graph; /* inferred */
    bool all_layers; /* tables and pictures also show layers that only hold or prepare weights */
};

extern const struct im_format im_graph_format_table, im_graph_format_csv, im_graph_format_markdown;
extern const struct im_format im_graph_format_json, im_graph_format_acl;
extern const struct im_format im_graph_format_dot, im_graph_format_svg;

#endif
