/* What the files of the LiteRt* back end share. */
#ifndef IM_RUNNER_RUNTIME_LITERT_MODEL_H
#define IM_RUNNER_RUNTIME_LITERT_MODEL_H

#include "runner/runtime/litert/api.h"
#include "runner/runtime/litert/common.h"

/* A compiled model runs one inference at a time, so each slot has its own. */
struct im_litert_slot {
    void *compiled;
    void **inputs, **outputs;
};

struct im_litert_model {
    struct im_lite_model lite;
    const struct im_litert_api *api;
    void *environment, *options, *profiler;
    int hardware;
    struct im_buf device;
    const char *precision;
    size_t signature, output_count;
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

#endif
