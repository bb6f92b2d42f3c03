/* What the readings around a result's rounds say of it. */
#ifndef IM_TARGET_ASSESS_H
#define IM_TARGET_ASSESS_H

#include "result/result.h"

#define IM_WARM_C 70.0
#define IM_HOT_C 85.0

/* Sets the energy per inference, and warns of throttling. With `fixed_clocks`, a clock that falls
 * is throttling; without, it may be the governor at work. */
void im_readings_assess(struct im_result *result, bool fixed_clocks);

#endif
