/* Formats whose subject is a struct im_collection with a `comparison`. They do not read its
 * `results`. */
#ifndef IM_REPORT_COMPARISON_WRITE_H
#define IM_REPORT_COMPARISON_WRITE_H

#include "table/format.h"

extern const struct im_format im_format_comparison_text;
extern const struct im_format im_format_comparison_markdown;
extern const struct im_format im_format_comparison_csv;
extern const struct im_format im_format_comparison_json;

#endif
