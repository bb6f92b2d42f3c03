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
    void *compiled;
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
    char *signature;           /* NULL for that of the first subgraph */
    size_t subgraph;           /* which it runs */
    pthread_mutex_t compiling; /* compiling changes `options` for a while */
    size_t output_count;
    struct im_port *outputs;
    struct im_litert_slot *slots;
};

/* True for 0. Otherwise the error is "LiteRT could not `action`". */
bool im_litert_check(int status, const char *action, struct im_error *err);

/* options.c */
void im_litert_list_devices(const struct im_library *library, struct im_buf *answer);
/* Makes model->environment and model->options. */
bool im_litert_configure(struct im_litert_model *model, const struct im_load_request *request,
                         struct im_error *err);

/* source.c: reads and compiles the file for the slot, and finds the signature to run. */
bool im_litert_compile(struct im_litert_model *model, struct im_litert_slot *slot, const char *path,
                       void **signature, struct im_error *err);

/* slots.c */
bool im_litert_create_slots(struct im_litert_model *model, const struct im_load_request *request,
                            struct im_error *err);
bool im_litert_reshape(struct im_model *base, size_t index, const struct im_shape *shapes,
                       struct im_error *err);
bool im_litert_reset(struct im_model *base, size_t index, struct im_error *err);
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
