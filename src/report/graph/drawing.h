/* Writes DOT in which any name stays text, and has Graphviz draw it. */
#ifndef IM_REPORT_GRAPH_DRAWING_H
#define IM_REPORT_GRAPH_DRAWING_H

#include <glib.h>

#include "protocol/error.h"

/* Past this, Graphviz takes many minutes and no viewer copes with the picture. */
enum { IM_DRAWING_MAX_NODES = 5000 };

struct im_drawing {
    GString *dot;
    size_t node_count;
};

/* A node's identifier is a letter for its kind, and a number. */
struct im_node_id {
    char kind;
    size_t number;
};

struct im_node {
    struct im_node_id id;
    const char *title;                 /* bold */
    const char *name, *details, *more; /* may be NULL or empty */
    const char *fill;                  /* "#rrggbb" */
    bool is_port, is_dashed;
};

/* An end that has a group stops at that group's border. */
struct im_edge {
    struct im_node_id from, to;
    struct im_node_id from_group, to_group; /* a `kind` of 0 means none */
    bool only_orders;                       /* it is not seen */
};

void im_drawing_open(struct im_drawing *drawing, const char *title);
void im_drawing_add_node(struct im_drawing *drawing, const struct im_node *node);
void im_drawing_add_edge(const struct im_drawing *drawing, const struct im_edge *edge);
/* A captioned box around the nodes that are added until it is closed. */
void im_drawing_open_group(const struct im_drawing *drawing, const struct im_node *caption);
/* Closes the open group, or else the drawing. */
void im_drawing_close(const struct im_drawing *drawing);

bool im_drawing_to_svg(const struct im_drawing *drawing, GString *svg, struct im_error *err);

#endif
