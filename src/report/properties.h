/* Formats whose subject is one struct im_result, of which they show the properties. */
#ifndef IM_REPORT_PROPERTIES_H
#define IM_REPORT_PROPERTIES_H

#include "table/format.h"

/* Ends with NULL. */
extern const struct im_format *const im_properties_formats[];

#endif
