/* What a runtime can run on, without a model. */
#ifndef IM_MEASURE_DEVICES_H
#define IM_MEASURE_DEVICES_H

#include "runtimes/runtimes.h"
#include "target/target.h"

/* Whether the settings name the CPU alone, or no device. */
bool im_devices_is_cpu(const struct im_settings *settings);
/* Asks the runtime on the target, in a process with `env` added, and adds each name that `devices`
 * lacks. They are spelled as --device takes them. */
bool im_devices_list(struct im_target *target, const struct im_runtime_copy *runtime,
                     const struct im_strings *env, struct im_strings *devices,
                     struct im_arena *arena, struct im_error *err);

#endif
