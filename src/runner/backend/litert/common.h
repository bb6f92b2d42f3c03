/* What LiteRT's two C interfaces have in common: types, settings and profiler events. */
#ifndef IM_RUNNER_BACKEND_LITERT_COMMON_H
#define IM_RUNNER_BACKEND_LITERT_COMMON_H

#include "runner/backend/support.h"

/* The first member of both interfaces' models. */
struct im_lite_model {
    struct im_model base;
    const struct im_library *library;
    int64_t threads, process_threads_before;
    const char *kernel_mode;  /* "xnnpack", "builtin" or "reference" */
    struct im_buf properties; /* the DATA of PROPERTIES */

    /* Of slot 0, if `records`: the events of one inference, and those kept for PROFILE. */
    bool records;
    struct im_buf run_events, kept_events;
    int64_t kept_runs;
    const char *profiled_signature; /* of a decoder, which has several; else NULL */
    bool full;
};

/* classic.c */
extern const struct im_backend im_litert_classic;

/* By TfLiteType, which LiteRtElementType follows. */
enum im_dtype im_lite_type(int code);
/* Takes only what im_lite_type() gives. */
int im_lite_type_code(enum im_dtype type);

/* Plans the slots, and takes the threads and the kernel mode from the request. */
bool im_lite_plan(struct im_lite_model *model, const struct im_library *library,
                  const struct im_load_request *request, struct im_error *err);
/* Whether im_lite_plan() has dealt with this property. */
bool im_lite_is_planned(const char *key);
/* Reports the settings in force. `precision` is what float operators compute in, or NULL. */
void im_lite_report(struct im_lite_model *model, const char *device, const char *precision);
/* Gives `port` the shape that the request asks for. */
bool im_lite_choose_shape(struct im_port *port, const struct im_load_request *request,
                          struct im_error *err);

/* From NUL-ended strings to a tensor's bytes: their count, their offsets, then their letters. */
void im_lite_pack_strings(const void *bytes, size_t size, struct im_buf *tensor);
/* Adds one output to the answer of OUTPUTS. Its bytes, which may be NULL, lie within `room`. */
void im_lite_add_output(const struct im_port *port, const uint8_t *bytes, size_t room,
                        struct im_buf *answer, struct im_buf *data);

/* An inference's events go between these two. */
void im_lite_events_begin(struct im_lite_model *model);
void im_lite_events_add(struct im_lite_model *model, const char *name, bool in_delegate,
                        int64_t index, int64_t subgraph, int64_t elapsed_us);
/* The time of the calls of a signature whose own events are left out. */
void im_lite_events_add_call(struct im_lite_model *model, const char *signature,
                             int64_t elapsed_us);
void im_lite_events_end(struct im_lite_model *model);

bool im_lite_properties(struct im_model *base, struct im_buf *data, struct im_error *err);
bool im_lite_profile(struct im_model *base, struct im_buf *answer, struct im_buf *data,
                     struct im_error *err);
bool im_lite_finalized(struct im_model *base, struct im_buf *answer, struct im_buf *data,
                       struct im_error *err);

#endif
