/* Writing HTML and SVG so that users' text stays text. */
#ifndef IM_REPORT_HTML_MARKUP_H
#define IM_REPORT_HTML_MARKUP_H

#include "report/digest/digest.h"
#include "util/text.h"

enum { IM_HTML_GREY = 5 }; /* the series that has no colour */

/* Appends `format` as it is, with %s escaped for an element or a quoted attribute. It knows only
 * %s (NULL is empty), %d, %zu, %g and %%. */
void im_html(GString *out, const char *format, ...) IM_PRINTF(2, 3);

struct im_figure im_html_percent(double fraction);
struct im_figure im_html_metric(const struct im_metric *metric, double value);

/* Escaped, for a narrow column: a line may end between its parts, but not within a number. */
void im_html_name(GString *out, const char *text);
/* A link to the row's details, or plain text if the row is not listed. */
void im_html_row_link(GString *out, const struct im_row *row, const char *text);
/* A bar for a table cell. All are fractions of its width; a NaN `from` draws no whisker. */
void im_html_bar(GString *out, int series, double length, double from, double to);
/* The least and the most that the processes gave; NaN where there is no interval. */
struct im_interval im_html_spread(const struct im_row_figure *place);
/* The length that a bar needs for the figure and its spread. */
double im_html_bar_reach(const struct im_row_figure *place);
/* The figure, and under it its bar on a scale up to `longest`. */
void im_html_place_bar(GString *out, int series, const struct im_metric *metric,
                       const struct im_row_figure *place, double longest);
/* Those that a case carries wherever it is named: disturbed, superseded, imported. */
void im_html_badges(GString *out, const struct im_row *row);
/* A plain table of the columns that have a title. */
void im_html_table(const struct im_table *table, GString *out);

#endif
