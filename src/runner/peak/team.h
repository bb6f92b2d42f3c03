/* Times kernels on several pinned threads at once. The clock alone tells each thread what to run,
 * so none waits for another, and a slow core holds no fast one back. */
#ifndef IM_RUNNER_PEAK_TEAM_H
#define IM_RUNNER_PEAK_TEAM_H

#include "runner/peak/kernel.h"
#include "runner/worker/waits.h"

enum { IM_TEAM_MAX_LEVELS = 5, IM_TEAM_MAX_JOBS = 32 };

struct im_team_job {
    const struct im_kernel *kernel;
    /* Of one that reads. */
    size_t level;
    bool spread; /* in four streams, which lets some prefetchers get further ahead */
    /* The answer: MACs or bytes, of all threads. 0 if other work left it no time. */
    double per_s;
};

struct im_team {
    size_t size;
    int *cpus;                                /* negative: any */
    size_t (*read_bytes)[IM_TEAM_MAX_LEVELS]; /* by thread and level, from the start of its part */
    size_t level_count;                       /* the last is memory */
    uint8_t *buffer;                          /* has a part for each thread */
    size_t part_bytes;
    bool fills_buffer; /* it has not been written yet */
    struct im_team_job jobs[IM_TEAM_MAX_JOBS];
    size_t job_count;
};

/* Takes about `time_ns`. Adds cpu_ns and the fields on waiting to `answer`. */
bool im_team_run(struct im_team *team, int64_t time_ns, struct im_waits *waits,
                 struct im_buf *answer, struct im_error *err);

#endif
