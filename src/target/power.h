/* Mean power over a round, from the sensors that the runner followed through it. */
#ifndef IM_TARGET_POWER_H
#define IM_TARGET_POWER_H

#include "target/machine.h"

/* Fields, as in target/machine.h, with the time at which they were read. */
struct im_snapshot {
    int64_t at_ns;
    struct im_buf files; /* borrowed */
};

/* Adds SENSE's `watch` for the best source that `files` show. */
void im_power_watch(const struct im_buf *files, struct im_buf *request);
/* Adds power_w and power_source, if a source gave valid readings for long enough. `series` begins
 * just before the round and ends just after it. */
void im_power_measure(const struct im_buf *files, const struct im_snapshot *series, size_t count,
                      json_t *reading);

/* The folder of the battery that powers the machine, or NULL. Free it with g_free(). */
char *im_power_battery(const struct im_buf *files);

#endif
