/* How long to measure: the method's defaults with the user's options on top. */
#ifndef IM_MEASURE_LENGTH_H
#define IM_MEASURE_LENGTH_H

#include "options/settings.h"

struct im_length {
    int64_t rounds;              /* 0: until the median is steady */
    int64_t iterations, time_ns; /* of a round; with both 0, we choose */
    int64_t warmup;              /* IM_UNKNOWN: until the times settle */
    int64_t trim;                /* or IM_UNKNOWN */
    int64_t period_ns;           /* 0: no pauses */
    bool reload;
    bool one_process; /* --reload=false */
};

struct im_length im_length_resolve(const struct im_settings *settings);

#endif
