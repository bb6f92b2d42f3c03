/* The requests that bring a fresh worker to the point where it can run. Private to measure/. */
#ifndef IM_MEASURE_LOAD_H
#define IM_MEASURE_LOAD_H

#include "measure/worker.h"

/* An input of the loaded model, in the runtime's order. */
struct im_worker_port {
    const struct im_input *input; /* of the case's own plan */
    enum im_dtype type;           /* as the runtime wants it */
};

struct im_worker {
    struct im_target *target;
    const struct im_case *subject;
    struct im_result *result;
    enum im_worker_flags flags;
    GArray *ports; /* struct im_worker_port */
    uint16_t number;
    bool records;        /* it is the first worker of its result */
    int64_t deadline_ns; /* from --timeout; 0 if there is none */
    int64_t requests, group, load_ns;
    int64_t vocabulary; /* of a decoder */
    int64_t spawned_ns; /* when its files were in place */
    int64_t pace_ns;    /* wall time per inference in its latest burst; 0 before the first */
};

/* One request. `patience_ns` is when the runtime counts as hung, unless --timeout is set. */
bool im_worker_request(struct im_worker *worker, enum im_message type, const struct im_buf *fields,
                       int64_t patience_ns, struct im_reply *reply, struct im_error *err);
/* For a request that runs about one inference. */
int64_t im_worker_patience_ns(const struct im_worker *worker);
bool im_worker_load(struct im_worker *worker, struct im_error *err);
/* Ends the process, if there is one. The worker may be loaded again. */
void im_worker_close(struct im_worker *worker);
/* Gives a port its values for one set: `bytes`, or the planned ones if that is NULL. */
bool im_worker_send_input(struct im_worker *worker, size_t port, size_t set, GBytes *bytes,
                          struct im_error *err);

#endif
