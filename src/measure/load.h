/* The requests that bring a fresh worker to the point where it can run. Private to measure/. */
#ifndef IM_MEASURE_LOAD_H
#define IM_MEASURE_LOAD_H

#include "measure/worker.h"

struct im_worker {
    struct im_target *target;
    const struct im_case *subject;
    struct im_result *result;
    uint16_t number;
    bool records;        /* it is the first worker of its result */
    int64_t deadline_ns; /* from --timeout; 0 if there is none */
    int64_t requests, group, load_ns;
    int64_t spawned_ns; /* when its files were in place */
    int64_t pace_ns;    /* wall time per inference in its latest burst; 0 before the first */
};

/* One request. `patience_ns` is when the runtime counts as hung, unless --timeout is set. */
bool im_worker_request(struct im_worker *worker, enum im_message type, const struct im_buf *fields,
                       int64_t patience_ns, struct im_reply *reply, struct im_error *err);
/* For a request that runs about one inference. */
int64_t im_worker_patience_ns(const struct im_worker *worker);
bool im_worker_load(struct im_worker *worker, enum im_worker_flags flags, struct im_error *err);

#endif
