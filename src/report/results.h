/* Formats whose subject is a struct im_collection. */
#ifndef IM_REPORT_RESULTS_H
#define IM_REPORT_RESULTS_H

#include "result/result.h"
#include "table/table.h"

/* A row per result. As data, it has all that it takes to read them back. */
struct im_table *im_results_table(const GPtrArray *results, bool as_data);
/* The model's name, or its path where two of these models share a name; then the settings in which
 * the results differ. It lives as long as the result. */
const char *im_results_label(const GPtrArray *results, const struct im_result *result);

/* One result in full, or several in one table; then the warnings. */
extern const struct im_format im_format_results_text;
/* One result as an object, several as an array. */
extern const struct im_format im_format_results_json;
extern const struct im_format im_format_results_csv;
extern const struct im_format im_format_results_markdown;

/* Parts of the terminal form, for other commands. */
void im_result_write_heading(const struct im_result *result, const struct im_style *style,
                             GString *out);
/* Goes ahead of the figures, which nobody should read without it. */
void im_result_write_disturbance(const struct im_result *result, const struct im_style *style,
                                 GString *out);
/* The other warnings, and the notes. With no style it writes Markdown, and all of them. */
void im_result_write_remarks(const struct im_result *result, const struct im_style *style,
                             GString *out);
/* Those of several results, each said once. Markdown has their errors too. */
void im_results_write_remarks(const GPtrArray *results, const struct im_style *style, GString *out);
void im_results_write_label(const char *label, GString *out);
/* A label, and words that are wrapped under the first. */
void im_results_write_line(const char *label, const char *text, const struct im_style *style,
                           GString *out);
/* In brackets after a figure: how far it can be trusted. */
void im_result_write_margin(const struct im_result *result, const struct im_metric *metric,
                            const struct im_style *style, GString *out);
/* `sample` is what an inference is called. */
void im_result_write_load(const struct im_result *result, const char *sample, GString *out);
/* ModelBench's four figures under their heading, without a final newline. */
void im_result_write_trimmed(const struct im_result *result, const struct im_style *style,
                             GString *out);
/* ModelBench's listing: each round sorted, with the trimmed samples grey. */
void im_result_write_listing(const struct im_result *result, const struct im_style *style,
                             GString *out);
void im_result_write_histogram(const struct im_result *result, const struct im_style *style,
                               GString *out);

#endif
