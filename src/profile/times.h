/* From what a profiler recorded to the stages' own times: without the pauses that other programs
 * caused, and without the profiler's cost. */
#ifndef IM_PROFILE_TIMES_H
#define IM_PROFILE_TIMES_H

#include "profile/stages.h"

struct im_steady_time {
    double mean_ms, error_ms; /* the standard error */
    double paused_share;      /* of the values, which were left out */
};

/* The mean of repeats of the same work, without those that a pause made longer. Unlike a median, it
 * resolves less than the clock's step, `resolution_ms`. `weights` may be NULL. */
struct im_steady_time im_steady_time(const double *times_ms, const double *weights, size_t count,
                                     double resolution_ms);

void im_stage_set_time(struct im_stage *stage, struct im_steady_time time);

/* The profiled inferences, as many as the stages' `inferences`. */
struct im_inferences {
    const double *latencies_ms;
    /* Equal for those whose inputs make the same work. NULL if chance decides the work of stages
     * that have no samples. */
    const uint64_t *input_groups;
};

struct im_steady_pass {
    double latency_ms; /* with the profiler on; at least the stages' sum */
    size_t stalled;    /* inferences that are gone from the samples */
    bool work_varies, noisy;
};

/* Sets each stage's time from its samples. Only inferences that did the same work are compared, and
 * each such group counts by its size, so a rare slow branch or input keeps its weight. */
struct im_steady_pass im_stages_remove_pauses(struct im_stages *stages,
                                              const struct im_inferences *inferences);
/* Takes out of the stages what the profiler added, as far as the latency without it shows that. */
void im_stages_remove_profiler_cost(struct im_stages *stages, double profiled_ms,
                                    double latency_ms);

#endif
