/* Measures one case: warm-up, rounds, the stop rule and the warnings. */
#ifndef IM_MEASURE_BENCH_H
#define IM_MEASURE_BENCH_H

#include "measure/worker.h"

struct im_bench_progress {
    const char *phase; /* "loading", "warming up" or "measuring" */
    double fraction;   /* negative if unknown */
    /* The step that now begins should bring it to `next_fraction` in about `step_ns`. */
    double next_fraction;
    int64_t step_ns;
    const struct im_result *result; /* so far; summarized up to 200,000 samples */
};

struct im_bench_observer {
    void (*update)(const struct im_bench_progress *progress, void *context);
    void *context;
};

/* Always gives a result. A failed or interrupted one keeps what was measured.
 * `observer` may be NULL. Commands call im_session_bench(), which rests first. */
struct im_result *im_bench_run(struct im_target *target, const struct im_case *subject,
                               const struct im_bench_observer *observer);

#endif
