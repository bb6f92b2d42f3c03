/* Where sinks may be written. */
#ifndef IM_EXPERIMENT_SINKS_PATHS_H
#define IM_EXPERIMENT_SINKS_PATHS_H

#include "experiment/plan.h"

/* Whether the gate reads this file as its baseline. It need not exist. */
bool im_path_is_baseline(const struct im_experiment *experiment, const char *path);
/* Reports each sink that would overwrite another, the store, or anything that the experiment reads,
 * and a baseline that is the store. `plan` may be NULL. */
void im_sink_paths_check(const struct im_experiment *experiment, const struct im_plan *plan,
                         const char *store, struct im_problems *problems);

#endif
