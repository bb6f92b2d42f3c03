/* Formats whose subject is a struct im_evaluation. */
#ifndef IM_REPORT_EVALUATION_FORMATS_H
#define IM_REPORT_EVALUATION_FORMATS_H

#include "table/format.h"

extern const struct im_format im_format_evaluation_text, im_format_evaluation_markdown;
extern const struct im_format im_format_evaluation_json, im_format_evaluation_csv;
extern const struct im_format im_format_evaluation_xlsx, im_format_evaluation_html;

#endif
