/* What a runtime told of its graph and its times, and how that becomes stages. */
#ifndef IM_PROFILE_CAPTURE_H
#define IM_PROFILE_CAPTURE_H

#include "profile/stages.h"

/* Running means, as they were after so many inferences since the model was loaded. */
struct im_counter_reading {
    struct im_buf times;
    int64_t inferences;
};

/* The answers to FINALIZED and PROFILE; see protocol/worker_protocol.h. Borrows everything. */
struct im_capture {
    const char *graph_kind; /* NULL or "none" if there is no graph */
    const struct im_buf *graph;
    const char *times_kind;
    const struct im_buf *times;
    const struct im_counter_reading
        *earlier; /* after the warm-up, and after each burst but the last */
    size_t earlier_count;
    int64_t warmup, inferences; /* how many ran: first the one, then the other */
    const char *device;         /* may be NULL */
    const char *cache_type;     /* of a decoder: "u8", or "u8/u4" for keys and values; or NULL */
    const char *calls;          /* NULL if each call of the runtime was one inference */
};

/* `source` is inferred, and must outlive the stages. Fails on data that is cut or corrupt. */
struct im_stages *im_stages_from_capture(const struct im_graph *source,
                                         const struct im_capture *capture, struct im_error *err);

#endif
