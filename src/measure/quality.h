/* How far a result's figures can be trusted. */
#ifndef IM_MEASURE_QUALITY_H
#define IM_MEASURE_QUALITY_H

#include "options/settings.h"
#include "result/result.h"

/* Whether more samples would hardly move the median. */
bool im_quality_is_steady(const struct im_result *result);
/* Adds the median's interval, the percentile that was asked for and the rough ones, and warns of
 * too few samples, drift, noise and missed deadlines. */
void im_quality_assess(struct im_result *result, const struct im_settings *settings);

#endif
