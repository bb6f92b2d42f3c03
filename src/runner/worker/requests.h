/* A worker's state, and its answer to each request of protocol/worker_protocol.h. */
#ifndef IM_RUNNER_WORKER_REQUESTS_H
#define IM_RUNNER_WORKER_REQUESTS_H

#include "protocol/frame.h"
#include "runner/peak/peak.h"
#include "runner/worker/loop.h"
#include "runner/worker/scatter.h"

/* Start from {0}. It lasts as long as the process. */
struct im_worker_state {
    struct im_library library;
    struct im_scatter scatter;
    struct im_peak_state peak;
    struct im_model *model;
    struct im_feed *feed;
    struct im_loop *loop;
    struct im_generator_plan generation; /* with no prompt_tokens unless it generates */
    struct im_generator *generator;
    struct im_buf fed;     /* by FEED, for the next INFER */
    size_t reported_bytes; /* of the model's report, which the host already has */
    bool opened, load_tried, profile, finalize;
};

struct im_answer {
    struct im_buf fields, data;
    struct im_loop_round round; /* RUN's DATA, which is not copied */
};

bool im_requests_handle(struct im_worker_state *state, enum im_message type,
                        const struct im_buf *request, struct im_answer *answer,
                        struct im_error *err);
void im_answer_free(struct im_answer *answer);

/* Ends the process without running the runtime's exit handlers. */
_Noreturn void im_requests_exit(int status);

#endif
