/* What the files of this back end share. */
#ifndef IM_RUNNER_BACKEND_LLAMACPP_MODEL_H
#define IM_RUNNER_BACKEND_LLAMACPP_MODEL_H

#include "runner/backend/llamacpp/layout.h"
#include "runner/backend/support.h"

struct im_llama_library {
    struct im_llama_api api;
    struct im_llama_layout layout;
    /* Some settings have no getter, and a failure has no cause, but in the log. */
    struct im_buf log, errors;
    int level; /* of the latest message */
    bool loaded;
    struct im_llama_model *model;
};

struct im_llama_model {
    struct im_model base;
    struct im_llama_library *library;
    const struct im_llama_api *api;
    void *model, *context, **devices;
    size_t batch;                 /* the most tokens in one call */
    struct im_llama_nodes *nodes; /* NULL unless it is profiled */
    struct im_buf properties;
};

/* library.c */
bool im_llama_open(struct im_library *library, struct im_error *err);
void im_llama_list_devices(const struct im_library *library, struct im_buf *answer);
/* Sets the error from what the library logged, or else from `otherwise`. Returns false. */
bool im_llama_fail(struct im_llama_library *library, const char *otherwise, struct im_error *err);

/* load.c */
struct im_model *im_llama_load(const struct im_library *library,
                               const struct im_load_request *request, struct im_error *err);

/* What load.c asked the library for. */
struct im_llama_choices {
    int32_t threads, type_k, type_v;
    bool on_gpu;
};

/* report.c: reads the settings in force back, and warns where they differ from the request. */
bool im_llama_report(struct im_llama_model *self, const struct im_load_request *request,
                     const struct im_llama_choices *choices, struct im_error *err);

/* cpu_features.c: records the instructions that the build uses, and warns of those it lacks. */
void im_llama_report_features(struct im_llama_model *self);

/* nodes.c: the time of each node of ggml's graph, in each timed feed. */
struct im_llama_nodes *im_llama_nodes_new(const struct im_llama_api *api);
void im_llama_nodes_start_feed(struct im_llama_nodes *nodes, bool timed);
/* llama.cpp's cb_eval. */
bool im_llama_nodes_observe(const struct im_ggml_tensor *tensor, bool ask, void *nodes);
bool im_llama_profile(struct im_model *model, struct im_buf *answer, struct im_buf *data,
                      struct im_error *err);

#endif
