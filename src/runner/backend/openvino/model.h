/* What the files of the OpenVINO back end share. */
#ifndef IM_RUNNER_BACKEND_OPENVINO_MODEL_H
#define IM_RUNNER_BACKEND_OPENVINO_MODEL_H

#include "runner/backend/openvino/api.h"
#include "runner/backend/support.h"

/* The C interface cannot reset a state, but this C++ function can. It takes the object that a
 * request's handle, a lone std::shared_ptr, points to. */
#define IM_OV_RESET_STATE "_ZN2ov12InferRequest11reset_stateEv"

struct im_ov_slot {
    void *handle;
    struct im_ov_callback callback; /* OpenVINO keeps its address */
    struct im_model *model;
    size_t index;
};

struct im_ov_model {
    struct im_model base;
    const struct im_library *library;
    const struct im_ov_api *ov;
    char *device;            /* as asked for, in capitals */
    struct im_buf settings;  /* fields: what it is compiled with */
    struct im_shape *shapes; /* for each input, as given or else its own; may be NULL */
    bool caches;
    void *compiled;
    struct im_buf properties; /* the DATA of PROPERTIES */
    struct im_ov_slot *slots;
    void (*reset_state)(void *request);
    struct im_ov_decoder *decoder; /* if it generates */
};

/* library.c */
bool im_ov_open(struct im_library *library, struct im_error *err);
void im_ov_list_devices(const struct im_library *library, struct im_buf *answer);
/* True for 0. Otherwise sets the error. */
bool im_ov_check(const struct im_ov_api *ov, int status, struct im_error *err);
enum im_dtype im_ov_type(const struct im_ov_api *ov, int code);
/* IM_OV_TYPE_CODES if this release lacks the type. */
int im_ov_type_code(const struct im_ov_api *ov, enum im_dtype type);
/* The caller frees it. Empty if the port has no name. */
char *im_ov_port_name(const struct im_ov_api *ov, const void *port);
/* Fills the name, type and shape of `port`, and frees `handle`. */
bool im_ov_read_port(const struct im_ov_api *ov, void *handle, struct im_port *port,
                     struct im_error *err);

/* settings.c: fills model->device and model->settings. */
bool im_ov_configure(struct im_ov_model *model, const struct im_load_request *request,
                     struct im_error *err);
/* If the device is or names one that the machine lacks, replaces the error with one saying so. */
void im_ov_blame_device(const struct im_ov_model *model, struct im_error *err);
/* Whether the device is of this kind: "BATCH" for "BATCH:CPU(4)", "GPU" for "GPU.1". */
bool im_ov_device_is(const struct im_ov_model *model, const char *kind);

/* compile.c */
bool im_ov_is_blob(const struct im_load_request *request);
/* Fills only the inputs, from a file that is no blob. */
bool im_ov_list_inputs(struct im_ov_model *model, const struct im_load_request *request,
                       struct im_error *err);
/* Makes model->compiled, and times that. */
bool im_ov_compile(struct im_ov_model *model, const struct im_load_request *request,
                   struct im_error *err);

/* properties.c */
void im_ov_read_properties(struct im_ov_model *model);
/* Of those, the answer of the device that does the work; or NULL. */
const char *im_ov_hardware_property(const struct im_ov_model *model, const char *key);
/* Sets slot_count, group and async, and reports the settings in force. */
bool im_ov_plan_slots(struct im_ov_model *model, const struct im_load_request *request,
                      struct im_error *err);
/* Adds a PROPERTIES record for each entry of "{CPU:{KEY:value,...},...}". Values are not quoted,
 * so the one that comes from the model, its name, is given. */
void im_ov_parse_device_properties(const char *text, const char *network_name,
                                   struct im_buf *records);

/* decoder.c */
extern const struct im_decoder_hooks im_ov_decoder_hooks;
bool im_ov_load_decoder(struct im_ov_model *model, const struct im_load_request *request,
                        struct im_error *err);
/* A counter's mean over all calls, as its mean over a decoder's timed feeds. */
int64_t im_ov_timed_mean_us(const struct im_ov_model *model, size_t counter, int64_t mean_us);

/* inspect.c */
/* The caller frees them with profiling_info_list_free(). */
bool im_ov_read_counters(const struct im_ov_model *model, struct im_ov_counters *counters,
                         struct im_error *err);
bool im_ov_profile(struct im_model *base, struct im_buf *answer, struct im_buf *data,
                   struct im_error *err);
bool im_ov_finalized(struct im_model *base, struct im_buf *answer, struct im_buf *data,
                     struct im_error *err);

#endif
