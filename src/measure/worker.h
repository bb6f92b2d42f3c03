/* A fresh process on the target with a case's model loaded and its inputs in place. */
#ifndef IM_MEASURE_WORKER_H
#define IM_MEASURE_WORKER_H

#include "measure/case.h"
#include "target/target.h"

struct im_worker;

enum im_worker_flags {
    IM_WORKER_PLAIN = 0,
    IM_WORKER_PROFILE = 1 << 0,  /* answers IM_MSG_PROFILE */
    IM_WORKER_FINALIZE = 1 << 1, /* answers IM_MSG_FINALIZED */
    IM_WORKER_AHEAD = 1 << 2,    /* is still loading when it is started: see im_worker_await() */
    IM_WORKER_STREAM = 1 << 4,   /* gets no input sets, as im_worker_infer() brings them */
};

/* The copy of the runtime that a worker of this case gets. */
struct im_runtime_copy *im_worker_runtime(const struct im_target *target,
                                          const struct im_case *subject, struct im_error *err);
/* Completes a pending plan, and pairs the inputs that it shares. im_worker_start() does so too. */
bool im_worker_plan(struct im_target *target, const struct im_case *subject, struct im_error *err);
/* Selects and deploys the runtime, loads the model and sends the inputs; runs nothing. It records
 * in `result` the runtime, target, effective settings, properties, inputs, load time, memory and
 * log. Where several workers share a result, the first one's figures stay. All three arguments
 * must outlive the worker.
 *
 * If the runtime refuses sizes that we guessed, here or in the first burst, the case is planned
 * again with others. */
struct im_worker *im_worker_start(struct im_target *target, const struct im_case *subject,
                                  enum im_worker_flags flags, struct im_result *result,
                                  struct im_error *err);
/* Comes next for a worker that was started ahead, which the first one of a result cannot be.
 * Meanwhile, others can be started. */
bool im_worker_await(struct im_worker *worker, struct im_error *err);
/* Ends the process. Accepts NULL. */
void im_worker_stop(struct im_worker *worker);
IM_DEFINE_AUTOPTR(im_worker, im_worker_stop)

/* As RUN in protocol/worker_protocol.h; 0 leaves a field out. */
struct im_burst {
    int64_t iterations, time_ns, limit, warmup, period_ns;
    bool continues;
};

/* Fills `round`, without sensor readings. The caller clears it or adds it to a result. */
bool im_worker_run(struct im_worker *worker, const struct im_burst *burst, struct im_round *round,
                   struct im_error *err);
/* A request without fields: PROFILE, FINALIZED, PAUSE or RESUME. */
bool im_worker_ask(struct im_worker *worker, enum im_message type, struct im_reply *reply,
                   struct im_error *err);
/* How many inferences are in flight at a time. */
int64_t im_worker_requests(const struct im_worker *worker);
/* Each burst has a multiple of this many inferences: all input sets if their shapes vary, else 1.
 */
int64_t im_worker_pass(const struct im_worker *worker);
/* The tokens that an inference generates; 0 unless it is a language model's request. */
int64_t im_worker_tokens_each(const struct im_worker *worker);
/* Since it was started, which was after its files were on the target. */
int64_t im_worker_age_ns(const struct im_worker *worker);
/* Wall time per inference in the latest burst, with the filling of a cache; 0 before the first. */
int64_t im_worker_pace_ns(const struct im_worker *worker);
/* When --timeout ends, on im_clock_ns(); 0 without one. It counts from the worker's start, after
 * the files are on the target, unless the caller moves it. */
int64_t im_worker_deadline_ns(const struct im_worker *worker);
void im_worker_set_deadline(struct im_worker *worker, int64_t deadline_ns);

#endif
