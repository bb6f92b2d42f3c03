/* What the files of the ONNX Runtime back end share. */
#ifndef IM_RUNNER_BACKEND_ONNXRUNTIME_MODEL_H
#define IM_RUNNER_BACKEND_ONNXRUNTIME_MODEL_H

#include <pthread.h>

#include "protocol/onnx_types.h"
#include "runner/backend/onnxruntime/api.h"
#include "runner/backend/support.h"

enum { IM_ORT_NAME_BYTES = 64 };

/* What ONNX Runtime has logged, from any thread. */
struct im_ort_log {
    pthread_mutex_t lock;
    int shown_severity;      /* messages from this one up go to stderr */
    struct im_buf errors;    /* fields: each is "error" */
    size_t nodes, cpu_nodes; /* where the last session's nodes went, if it logged all */
};

/* How an input's elements, which come as one tensor, are handed over. */
struct im_ort_form {
    int kind; /* IM_ORT_TENSOR, IM_ORT_SEQUENCE or IM_ORT_MAP */
    enum im_dtype key_type;
    struct im_buf keys; /* of a map, each with a NUL */
};

struct im_ort_slot {
    void **inputs, **outputs;
    struct im_shape *shapes;
    bool holds_outputs;
    bool fresh_outputs; /* their shapes change, so each run allocates its own */
};

struct im_ort_model {
    struct im_model base;
    const struct im_library *library;
    const struct im_ort_api *ort;
    void *options, *session, *run_options;
    char **input_names, **output_names;
    struct im_ort_form *forms; /* one for each input */
    size_t output_count;
    struct im_ort_slot *slots;
    struct im_ort_decoder *decoder; /* in place of the slots, if it generates */

    char provider[IM_ORT_NAME_BYTES]; /* "CPU", "CUDA" */
    char variant[IM_ORT_NAME_BYTES];  /* what followed ':' in the device's name */
    const void *plugin_device;        /* NULL if the provider is built in */
    struct im_buf session_settings;   /* fields: what is in force */
    struct im_buf provider_options;   /* fields: the same for the provider */
    const char *precision;            /* NULL: unknown */
    int64_t threads;                  /* 0: ONNX Runtime's choice */
    bool provider_caches;

    int trace;                  /* the profiler's file, or -1 */
    struct im_buf trace_folder; /* if it is still on disk */
    struct im_buf finalized;    /* the optimized model */
    struct im_buf why_not_finalized;
};

/* log.c */
struct im_ort_log *im_ort_log_new(void);
/* Its context is the log. */
im_ort_logger im_ort_log_write;
/* Adds the logged errors that the error does not hold yet, forgets them, and returns false. */
bool im_ort_log_quote(struct im_ort_log *log, struct im_error *err);
/* True for NULL. Otherwise releases the status and sets the error. */
bool im_ort_check(const struct im_ort_api *ort, void *status, struct im_error *err);

/* inputs.c */
/* Releases `*value`, if there is one, and leaves NULL. */
void im_ort_release(const struct im_ort_api *ort, void **value);
/* Fills the type and the shape. */
bool im_ort_read_tensor_info(const struct im_ort_api *ort, const void *tensor, struct im_port *port,
                             struct im_error *err);
bool im_ort_read_inputs(struct im_ort_model *model, const struct im_load_request *request,
                        struct im_error *err);
/* Gives the slot new inputs of these shapes. */
bool im_ort_create_inputs(const struct im_ort_model *model, struct im_ort_slot *slot,
                          const struct im_shape *shapes, struct im_error *err);
bool im_ort_set_input(struct im_model *base, size_t slot, size_t index, const void *bytes,
                      size_t size, struct im_error *err);

/* decoder.c */
extern const struct im_decoder_hooks im_ort_decoder_hooks;
/* With profile=1, an im_call_mark for each run so far. NULL unless the model generates. */
const char *im_ort_decoder_calls(const struct im_ort_model *model);
bool im_ort_load_decoder(struct im_ort_model *model, const struct im_load_request *request,
                         struct im_error *err);

/* options.c: makes model->options from the request, and takes the provider's options aside. */
bool im_ort_configure(struct im_ort_model *model, const struct im_load_request *request,
                      struct im_error *err);
bool im_ort_add_config(struct im_ort_model *model, const char *key, const char *value,
                       struct im_error *err);

/* devices.c */
void im_ort_list_devices(const struct im_library *library, struct im_buf *answer);
/* Appends the providers that are built in or have been loaded, as a list. */
void im_ort_name_providers(const struct im_ort_api *ort, struct im_buf *list);
bool im_ort_is_built_in(const struct im_ort_api *ort, const char *provider);
/* Fills model->provider, model->variant and model->plugin_device. */
bool im_ort_choose_provider(struct im_ort_model *model, const char *device, struct im_error *err);
/* "CPU", "GPU" or "NPU". */
const char *im_ort_plugin_hardware(const struct im_ort_api *ort, const void *device);
bool im_ort_on_cpu(const struct im_ort_model *model);

/* providers.c */
bool im_ort_append_provider(struct im_ort_model *model, const struct im_load_request *request,
                            struct im_error *err);

/* placement.c: the first has the session record how much of the model the provider takes. The
 * second reports that; none of it is an error. */
bool im_ort_record_placement(struct im_ort_model *model, struct im_error *err);
bool im_ort_check_placement(struct im_ort_model *model, struct im_error *err);

/* session.c: makes model->session, through the cache or with the files that were asked for. */
bool im_ort_create_session(struct im_ort_model *model, const struct im_load_request *request,
                           struct im_error *err);
bool im_ort_profile(struct im_model *base, struct im_buf *answer, struct im_buf *data,
                    struct im_error *err);
bool im_ort_finalized(struct im_model *base, struct im_buf *answer, struct im_buf *data,
                      struct im_error *err);

#endif
