/* Per-layer times and the finalized graph, from a worker of their own. */
#ifndef IM_MEASURE_PROFILE_H
#define IM_MEASURE_PROFILE_H

#include "measure/worker.h"
#include "profile/stages.h"

/* Loads the case, runs it once and returns the graph that the runtime made of it. `result` gets
 * the runtime, the target and the effective settings. The case must outlive the stages. */
struct im_stages *im_profile_finalized(struct im_target *target, const struct im_case *subject,
                                       struct im_result *result, struct im_error *err);

/* Runs the case with the profiler on, for about a second or ten inferences unless its settings give
 * a length, and sets the result's profile. `result` is the summarized one of an unprofiled pass;
 * its own figures stay as they are. */
bool im_profile_run(struct im_target *target, const struct im_case *subject,
                    struct im_result *result, struct im_error *err);
/* The same, and returns the stages, which the case must outlive. */
struct im_stages *im_profile_measure(struct im_target *target, const struct im_case *subject,
                                     struct im_result *result, struct im_error *err);

#endif
