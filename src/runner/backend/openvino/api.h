/* The part of OpenVINO's C interface that we call. */
#ifndef IM_RUNNER_BACKEND_OPENVINO_API_H
#define IM_RUNNER_BACKEND_OPENVINO_API_H

#include "protocol/dtype.h"

#include <stddef.h>

struct im_ov_shape {
    int64_t rank;
    int64_t *dims;
};

/* Open if the two differ; -1 is no bound. */
struct im_ov_range {
    int64_t min, max;
};

struct im_ov_partial_shape {
    struct im_ov_range rank;
    struct im_ov_range *dims;
};

struct im_ov_version {
    const char *build, *description;
};

struct im_ov_devices {
    char **names;
    size_t count;
};

struct im_ov_callback {
    void (*function)(void *argument);
    void *argument;
};

enum { IM_OV_NOT_RUN, IM_OV_OPTIMIZED_OUT, IM_OV_EXECUTED };

struct im_ov_counter {
    int status;
    int64_t real_us, cpu_us;
    const char *name, *kernel, *op;
};

struct im_ov_counters {
    struct im_ov_counter *items;
    size_t count;
};

enum { IM_OV_BAD_ARGUMENT = -14, IM_OV_TYPE_CODES = 32 };

/* Each object is an opaque pointer. A call that returns int gives 0 when it worked. */
// clang-format off
#define IM_OV_FUNCTIONS(X) /* optional, result, name without "ov_", parameters */ \
    X(false, const char *, get_error_info, (int status)) \
    X(false, const char *, get_last_err_msg, (void)) \
    X(false, void, free, (const char *text)) \
    X(false, int, get_openvino_version, (struct im_ov_version *version)) \
    X(false, void, version_free, (struct im_ov_version *version)) \
    X(false, int, core_create, (void **core)) \
    X(true, int, core_add_extension, (const void *core, const char *path)) \
    X(false, int, core_set_property, (const void *core, const char *device, ...)) \
    X(false, int, core_get_property, (const void *core, const char *device, const char *key, char **value)) \
    X(false, int, core_get_available_devices, (const void *core, struct im_ov_devices *devices)) \
    X(false, void, available_devices_free, (struct im_ov_devices *devices)) \
    X(false, int, core_read_model, (const void *core, const char *path, const char *weights, void **source)) \
    X(false, int, core_compile_model, (const void *core, const void *source, const char *device, size_t word_count, void **compiled, ...)) \
    X(false, int, core_compile_model_from_file, (const void *core, const char *path, const char *device, size_t word_count, void **compiled, ...)) \
    X(false, int, core_import_model, (const void *core, const char *bytes, size_t size, const char *device, void **compiled)) \
    X(false, void, model_free, (void *source)) \
    X(false, int, model_inputs_size, (const void *source, size_t *count)) \
    X(false, int, model_outputs_size, (const void *source, size_t *count)) \
    X(false, int, model_const_input_by_index, (const void *source, size_t index, void **port)) \
    X(false, int, model_const_input_by_name, (const void *source, const char *name, void **port)) \
    X(false, int, model_reshape_by_port_indexes, (const void *source, const size_t *indexes, const struct im_ov_partial_shape *shapes, size_t count)) \
    X(false, int, port_get_any_name, (const void *port, char **name)) \
    X(false, int, port_get_element_type, (const void *port, int *type)) \
    X(false, int, port_get_partial_shape, (const void *port, struct im_ov_partial_shape *shape)) \
    X(false, void, output_const_port_free, (void *port)) \
    X(false, void, partial_shape_free, (struct im_ov_partial_shape *shape)) \
    X(false, int, shape_free, (struct im_ov_shape *shape)) \
    X(false, int, preprocess_prepostprocessor_create, (const void *source, void **steps)) \
    X(false, int, preprocess_prepostprocessor_get_input_info_by_index, (const void *steps, size_t index, void **info)) \
    X(false, int, preprocess_input_info_get_tensor_info, (const void *info, void **tensor)) \
    X(false, int, preprocess_input_tensor_info_set_element_type, (void *tensor, int type)) \
    X(false, void, preprocess_input_tensor_info_free, (void *tensor)) \
    X(false, void, preprocess_input_info_free, (void *info)) \
    X(false, int, preprocess_prepostprocessor_get_output_info_by_index, (const void *steps, size_t index, void **info)) \
    X(false, int, preprocess_output_info_get_tensor_info, (const void *info, void **tensor)) \
    X(false, int, preprocess_output_set_element_type, (void *tensor, int type)) \
    X(false, void, preprocess_output_tensor_info_free, (void *tensor)) \
    X(false, void, preprocess_output_info_free, (void *info)) \
    X(false, int, preprocess_prepostprocessor_build, (const void *steps, void **source)) \
    X(false, void, preprocess_prepostprocessor_free, (void *steps)) \
    X(false, int, compiled_model_inputs_size, (const void *compiled, size_t *count)) \
    X(false, int, compiled_model_outputs_size, (const void *compiled, size_t *count)) \
    X(false, int, compiled_model_input_by_index, (const void *compiled, size_t index, void **port)) \
    X(false, int, compiled_model_output_by_index, (const void *compiled, size_t index, void **port)) \
    X(false, int, compiled_model_get_property, (const void *compiled, const char *key, char **value)) \
    X(false, int, compiled_model_get_runtime_model, (const void *compiled, void **graph)) \
    X(false, int, compiled_model_create_infer_request, (const void *compiled, void **request)) \
    X(false, int, infer_request_get_input_tensor_by_index, (const void *request, size_t index, void **tensor)) \
    X(false, int, infer_request_get_output_tensor_by_index, (const void *request, size_t index, void **tensor)) \
    X(false, int, infer_request_get_tensor, (const void *request, const char *name, void **tensor)) \
    X(false, int, infer_request_set_tensor, (void *request, const char *name, const void *tensor)) \
    X(false, void, infer_request_free, (void *request)) \
    X(false, int, infer_request_infer, (void *request)) \
    X(false, int, infer_request_set_callback, (void *request, const struct im_ov_callback *callback)) \
    X(false, int, infer_request_start_async, (void *request)) \
    X(false, int, infer_request_wait, (void *request)) \
    X(false, int, infer_request_get_profiling_info, (const void *request, struct im_ov_counters *counters)) \
    X(false, void, profiling_info_list_free, (struct im_ov_counters *counters)) \
    X(false, int, tensor_create, (int type, struct im_ov_shape shape, void **tensor)) \
    X(false, int, tensor_create_from_host_ptr, (int type, struct im_ov_shape shape, void *bytes, void **tensor)) \
    X(false, int, tensor_set_shape, (void *tensor, struct im_ov_shape shape)) \
    X(false, int, tensor_get_shape, (const void *tensor, struct im_ov_shape *shape)) \
    X(false, int, tensor_get_element_type, (const void *tensor, int *type)) \
    X(false, int, tensor_get_byte_size, (const void *tensor, size_t *size)) \
    X(false, int, tensor_data, (const void *tensor, void **data)) \
    X(true, int, tensor_set_string_data, (void *tensor, const char **strings, size_t count)) \
    X(false, void, tensor_free, (void *tensor))
// clang-format on

struct im_ov_api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define X(optional, result, name, parameters) result(*name) parameters;
    IM_OV_FUNCTIONS(X)
#undef X
    void *core;
    enum im_dtype types[IM_OV_TYPE_CODES]; /* by this release's codes */
};

#endif
