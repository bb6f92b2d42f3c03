/* ONNX Runtime's profiler file, added up per node. */
#ifndef IM_PROFILE_ONNXRUNTIME_TRACE_H
#define IM_PROFILE_ONNXRUNTIME_TRACE_H

#include "profile/capture.h"

struct im_trace_node {
    const char *name;     /* as in the file; a node without one is "<op>_<index>" */
    const char *unquoted; /* the same, read as JSON's text if it can be */
    const char *op, *provider;
    int64_t index;
    size_t number;             /* unique in the trace */
    struct im_calls_seen seen; /* at least one; the first call's come first */
    bool shapes_lost;          /* there were too many sets of shapes to keep */
    double *samples_ms;        /* per inference; without the time of its body */
    size_t calls;              /* in all inferences */
    /* Per inference, the time of the kernels that it launched on a GPU; NULL if none is listed. */
    double *device_ms;
    const char *program; /* the slowest of those kernels */
    int64_t program_us;
    struct im_trace_node *body, *last_in_body, *next; /* in the order in which they first ran */
};

struct im_trace {
    struct im_trace_node root; /* whose body is the top graph */
    size_t inferences;
    uint64_t *paths; /* as in struct im_stages */
    bool has_device_times;
};

/* Reads the inferences that follow the warm-up. There are fewer if the profiler reached
 * its limit on events. Any other flaw is an error. Everything is put in `arena`. */
bool im_trace_parse(const struct im_capture *capture, struct im_arena *arena,
                    struct im_trace *trace, struct im_error *err);

#endif
