/* The timing loop: one request at a time, or several in flight; at full speed, or paced. */
#ifndef IM_RUNNER_WORKER_LOOP_H
#define IM_RUNNER_WORKER_LOOP_H

#include "runner/worker/feed.h"
#include "runner/worker/generator.h"

struct im_loop_sample {
    int64_t start_ns, duration_ns;
};

/* RUN of protocol/worker_protocol.h; 0 leaves a field out. */
struct im_loop_plan {
    int64_t iterations, time_ns, limit, warmup, period_ns;
    bool continues;
};

struct im_loop_round {
    const struct im_loop_sample *samples; /* valid until the loop runs again */
    int64_t first_number, count, wall_ns, cpu_ns, missed;
    int64_t fill_ns; /* of a decoder */
};

struct im_loop;

/* With a generator, each inference is one of its samples. Without, `workload` names what it is, and
 * NULL is a plain call. */
struct im_loop *im_loop_new(const struct im_backend *backend, struct im_model *model,
                            struct im_feed *feed, struct im_generator *generator,
                            const char *workload, struct im_error *err);
/* Adds the fields on waiting to `answer`. */
bool im_loop_run(struct im_loop *loop, const struct im_loop_plan *plan, struct im_loop_round *round,
                 struct im_buf *answer, struct im_error *err);
/* Runs slot 0 on an input set, and reads its outputs. */
bool im_loop_outputs(struct im_loop *loop, int64_t set, struct im_buf *answer, struct im_buf *data,
                     struct im_error *err);
/* Every inference so far, timed or not. */
int64_t im_loop_inferences(const struct im_loop *loop);
/* The most that the process has held, less the samples and the input sets. */
int64_t im_loop_peak_rss_bytes(struct im_loop *loop);

#endif
