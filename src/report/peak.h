/* The formats of `infermeter peak`. Each takes a `const struct im_peak_view *`. */
#ifndef IM_REPORT_PEAK_H
#define IM_REPORT_PEAK_H

#include "result/peak.h"
#include "table/format.h"

struct im_peak_view {
    json_t *target; /* its facts; borrowed */
    struct im_peak peak;
};

/* Ends with NULL. */
extern const struct im_format *const im_peak_formats[];

#endif
