/* Measures what a target's cores can do, and keeps the readings that nothing disturbed. */
#ifndef IM_MEASURE_PEAK_PEAK_H
#define IM_MEASURE_PEAK_PEAK_H

#include "profile/stages.h"
#include "result/peak.h"
#include "target/target.h"

/* Anew: on one core and on all of each cluster in --cpus, and on all together. `threads`, if it is
 * above 0, is the most that run at once. */
bool im_peak_measure(struct im_target *target, const struct im_settings *settings, int64_t threads,
                     struct im_peak *peak, struct im_arena *arena, struct im_error *err);

/* Gives the result's profile its limits. They are those of the file that INFERMETER_PEAK names,
 * else the kept ones, else measured now. Fails only on Ctrl-C; any other trouble is a warning. */
bool im_peak_add_limits(struct im_target *target, const struct im_settings *settings,
                        struct im_stages *stages, struct im_result *result, struct im_error *err);

#endif
