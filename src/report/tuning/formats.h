/* Formats whose subject is a struct im_tuning. */
#ifndef IM_REPORT_TUNING_FORMATS_H
#define IM_REPORT_TUNING_FORMATS_H

#include "table/format.h"

extern const struct im_format im_format_tuning_text, im_format_tuning_markdown;
extern const struct im_format im_format_tuning_json, im_format_tuning_csv;
extern const struct im_format im_format_tuning_xlsx, im_format_tuning_html;

#endif
