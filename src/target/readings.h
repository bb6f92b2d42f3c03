/* Heat, clocks and power, from the text of a target's sensors. Nothing here does I/O. */
#ifndef IM_TARGET_READINGS_H
#define IM_TARGET_READINGS_H

#include "target/machine.h"

/* The paths that are read at each round's two ends; ends with NULL. */
extern const char *const im_readings_paths[];

/* Adds SENSE's `read` and `watch` for those of `files` that are worth reading again, and following
 * through a round. */
void im_readings_request(const struct im_buf *files, struct im_buf *request);

/* Turns the DATA of SENSE, in which "thermalservice" may be Android's report, into
 * {temperature_c, clocks_mhz, clock_limits_mhz, thermal_status, throttled_by, throttle_events,
 * power_w, power_source}. NULL if nothing is known. */
json_t *im_readings_parse(const struct im_buf *data, const struct im_topology *topology);

#endif
