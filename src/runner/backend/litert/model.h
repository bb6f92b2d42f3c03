/* What the files of the LiteRt* back end share. */
#ifndef IM_RUNNER_BACKEND_LITERT_MODEL_H
#define IM_RUNNER_BACKEND_LITERT_MODEL_H

#include <pthread.h>

#include "runner/backend/litert/api.h"
#include "runner/backend/litert/common.h"

/* The room for an output of strings. Only what is written takes memory. */
enum { IM_LITERT_STRING_OUTPUT_BYTES = 64 << 20 };

/* A compiled model runs one inference at a time, so each slot has its own. */
struct im_litert_slot {
    void *source, *compiled;
    size_t signature;
    void **inputs, **outputs;
    struct im_shape *shapes; /* of the inputs */
    struct im_buf *uploads;  /* the bytes of each input whose buffer is an accelerator's */
    bool copies_outputs;     /* see rewrite.h */
    bool proven;             /* an inference has filled the outputs */
};

struct im_litert_model {
    struct im_lite_model lite;
    const struct im_litert_api *api;
    void *environment, *options, *profiler;
    int hardware;
    struct im_buf device;
    const char *precision;
    char *path;
    const uint8_t *bundled; /* the model, if `path` is a bundle that holds it; else NULL */
    size_t bundled_bytes;
    const char *signature;     /* NULL for that of the first subgraph */
    size_t subgraph;           /* which it runs */
    pthread_mutex_t compiling; /* compiling changes `options` for a while */
    size_t output_count;
    struct im_port *outputs;
    struct im_litert_slot *slots;
    struct im_litert_decoder *decoder; /* if it generates; its one slot has no tensors */
};

/* True for 0. Otherwise the error is "LiteRT could not `action`". */
bool im_litert_check(int status, const char *action, struct im_error *err);
/* The same, for a call that describes the model. */
bool im_litert_inspected(int status, struct im_error *err);

/* decoder.c */
extern const struct im_decoder_hooks im_litert_decoder_hooks;
bool im_litert_load_decoder(struct im_litert_model *model, const struct im_load_request *request,
                            struct im_error *err);
/* A feed's profile lists the operators of the signature that it began with, which are the first of
 * the profiler's `count` events, and then the time of each other signature as a whole. */
int im_litert_own_event_count(const struct im_litert_model *model, int count);
void im_litert_add_other_calls(struct im_litert_model *model);

/* options.c */
void im_litert_list_devices(const struct im_library *library, struct im_buf *answer);
/* Makes model->environment and model->options. */
bool im_litert_configure(struct im_litert_model *model, const struct im_load_request *request,
                         struct im_error *err);

/* source.c */
/* Sets model->bundled, if the request names a part of a file. */
bool im_litert_map_bundle(struct im_litert_model *model, const struct im_load_request *request,
                          struct im_error *err);
/* Reads and compiles the file for the slot, and finds the signature to run. */
bool im_litert_compile(struct im_litert_model *model, struct im_litert_slot *slot, const char *path,
                       void **signature, struct im_error *err);

/* slots.c */
bool im_litert_create_slots(struct im_litert_model *model, const struct im_load_request *request,
                            struct im_error *err);
bool im_litert_reshape(struct im_model *base, size_t index, const struct im_shape *shapes,
                       struct im_error *err);
bool im_litert_reset(struct im_model *base, size_t index, struct im_error *err);
/* With the shape that the file states. */
bool im_litert_read_port(const struct im_litert_api *api, void *tensor, struct im_port *port,
                         struct im_error *err);
/* Replaces `*buffer`. `needs` are the compiled model's requirements for it. */
bool im_litert_create_buffer(const struct im_litert_model *model, enum im_dtype element,
                             const struct im_shape *shape, void *needs, void **buffer,
                             struct im_error *err);
/* A buffer for strings, whose size no shape tells. Replaces `*buffer`. */
bool im_litert_create_string_buffer(const struct im_litert_model *model,
                                    const struct im_shape *shape, size_t size, void **buffer,
                                    struct im_error *err);
/* Follows a slot's first inference, and any that failed. May compile the model anew. */
enum im_outcome im_litert_adapt(struct im_litert_model *model, struct im_litert_slot *slot,
                                int status, struct im_error *err);
bool im_litert_output_shapes(const struct im_litert_model *model, const struct im_litert_slot *slot,
                             bool allocate, struct im_shape *shapes, struct im_error *err);
/* Clears the events of slot 0. */
bool im_litert_restart_profiler(struct im_litert_model *model, struct im_error *err);
bool im_litert_lock(const struct im_litert_api *api, void *buffer, int mode, void **bytes,
                    size_t *size, struct im_error *err);
bool im_litert_unlock(const struct im_litert_api *api, void *buffer, struct im_error *err);

#endif
