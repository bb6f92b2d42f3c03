/* Charts as inline SVG. The style sheet colours them. */
#ifndef IM_REPORT_HTML_PLOT_H
#define IM_REPORT_HTML_PLOT_H

#include "report/html/markup.h"

/* Each has a colour and a marker of its own. */
enum { IM_PLOT_SERIES = 6 };

enum im_axis_kind {
    IM_AXIS_FROM_ZERO,
    IM_AXIS_TIGHT,       /* ends at the ticks next to the data */
    IM_AXIS_EXACT,       /* ends where the data does */
    IM_AXIS_WIDE,        /* logarithmic if the data spans much, else from zero */
    IM_AXIS_LOGARITHMIC, /* of data above 0 */
};

/* Start from im_axis(), and widen it over the data. */
struct im_plot_axis {
    const char *title;
    enum im_axis_kind kind;
    bool milliseconds; /* shown in the unit that suits, which is added to the title */
    double low, high;
    const GPtrArray *names; /* optional: values are positions in it */

    /* Set by im_plot_begin(). */
    bool logarithmic;
    double step, unit;
};

struct im_plot_axis im_axis(const char *title, enum im_axis_kind kind);
struct im_plot_axis im_axis_ms(const char *title, enum im_axis_kind kind);
/* NaN is ignored. */
void im_axis_cover(struct im_plot_axis *axis, double value);

struct im_plot {
    GString *out;
    struct im_plot_axis x, y;
    bool low;   /* half the height */
    bool large; /* with a line for a legend within the drawing, at its foot */
    int right, bottom, foot, last_x, last_y;
};

/* Opens a figure. `description` is its caption. */
void im_plot_begin(struct im_plot *plot, const char *description);
/* Opens an SVG file under a title, with its own style sheet. It needs no im_plot_close(). */
void im_plot_begin_file(struct im_plot *plot, const char *title, const char *style_sheet);
/* Closes the drawing. A legend and a note may follow before im_plot_close(). */
void im_plot_end(struct im_plot *plot);
void im_plot_close(struct im_plot *plot, const char *note);
/* `names` has at most IM_PLOT_SERIES. */
void im_plot_legend(struct im_plot *plot, const GPtrArray *names);

/* Positions in the drawing, kept inside the axes. */
int im_plot_x(const struct im_plot *plot, double value);
int im_plot_y(const struct im_plot *plot, double value);

/* A path: begin it, add points (one with NaN is left out), and end it. */
void im_path_begin(struct im_plot *plot, const char *kind, int series);
void im_path_add(struct im_plot *plot, double x, double y);
void im_path_end(struct im_plot *plot);

struct im_plot_point {
    double x, y;
};

/* A path through the points that no other beats in both metrics. Reorders them; none has NaN. */
void im_plot_front(struct im_plot *plot, struct im_plot_point *points, size_t count,
                   const struct im_metric *x, const struct im_metric *y);

void im_plot_whisker(struct im_plot *plot, int series, double x, double least, double most);
/* A marker that names the row when pointed at, and leads to its details. `row` may be NULL. */
void im_plot_marker(struct im_plot *plot, int series, double x, double y, const struct im_row *row,
                    const char *tip);

#endif
