/* Opening OpenVINO's library, and reading its errors, types and ports. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runner/backend/openvino/model.h"

static const struct im_symbol symbols[] = {
#define X(is_optional, result, function, parameters)                                               \
    {.name = "ov_" #function,                                                                      \
     .offset = offsetof(struct im_ov_api, function),                                               \
     .optional = (is_optional)},
    IM_OV_FUNCTIONS(X)
#undef X
};

/* By the codes of 2025.2 and later. */
static const enum im_dtype newest_types[] = {
    [1] = IM_DTYPE_BOOL,         [2] = IM_DTYPE_BFLOAT16, [3] = IM_DTYPE_FLOAT16,
    [4] = IM_DTYPE_FLOAT32,      [5] = IM_DTYPE_FLOAT64,  [6] = IM_DTYPE_INT4,
    [7] = IM_DTYPE_INT8,         [8] = IM_DTYPE_INT16,    [9] = IM_DTYPE_INT32,
    [10] = IM_DTYPE_INT64,       [11] = IM_DTYPE_UINT1,   [12] = IM_DTYPE_UINT2,
    [13] = IM_DTYPE_UINT3,       [14] = IM_DTYPE_UINT4,   [15] = IM_DTYPE_UINT6,
    [16] = IM_DTYPE_UINT8,       [17] = IM_DTYPE_UINT16,  [18] = IM_DTYPE_UINT32,
    [19] = IM_DTYPE_UINT64,      [20] = IM_DTYPE_NF4,     [21] = IM_DTYPE_FLOAT8_E4M3,
    [22] = IM_DTYPE_FLOAT8_E5M2, [23] = IM_DTYPE_STRING,  [24] = IM_DTYPE_FLOAT4_E2M1,
    [25] = IM_DTYPE_FLOAT8_E8M0,
};

bool im_ov_check(const struct im_ov_api *ov, int status, struct im_error *err) {
    if (status == 0)
        return true;
    /* A refused argument leaves an earlier call's message in place. */
    const char *message = status == IM_OV_BAD_ARGUMENT ? NULL : ov->get_last_err_msg();

    im_runtime_fail(err, "OpenVINO", message ? message : ov->get_error_info(status));
    if (message)
        ov->free(message);
    return false;
}

static size_t bytes_of_eight(const struct im_ov_api *ov, int code) {
    int64_t count = 8;
    size_t size = 0;
    void *tensor;

    if (ov->tensor_create(code, (struct im_ov_shape){1, &count}, &tensor) == 0) {
        ov->tensor_get_byte_size(tensor, &size);
        ov->tensor_free(tensor);
    }
    return size;
}

/* 2024.2 put three types in among the codes, and 2025.2 removed the first. The sizes of tensors
 * tell the numberings apart, whatever a build calls its version. */
static void learn_type_codes(struct im_ov_api *ov) {
    enum { NEWEST_FLOAT32 = 4, OLDEST_UINT8 = 14 };
    bool newest = bytes_of_eight(ov, NEWEST_FLOAT32) == 8 * sizeof(float);
    bool oldest = !newest && bytes_of_eight(ov, OLDEST_UINT8) == 8;
    size_t code = newest ? 0 : 1;

    for (size_t i = 0; i < IM_COUNT(newest_types); i++) {
        enum im_dtype type = newest_types[i];

        if (!oldest || (type != IM_DTYPE_UINT2 && type != IM_DTYPE_UINT3 && type != IM_DTYPE_UINT6))
            ov->types[code++] = type;
    }
}

bool im_ov_open(struct im_library *library, struct im_error *err) {
    struct im_ov_api *ov = library->api = im_allocate(1, sizeof *ov);
    struct im_ov_version version;

    if (!im_library_bind(library, symbols, IM_COUNT(symbols), ov, err) ||
        !im_ov_check(ov, ov->get_openvino_version(&version), err))
        return false;
    snprintf(library->version, sizeof library->version, "%.*s", (int)strcspn(version.build, "-"),
             version.build);
    ov->version_free(&version);
    learn_type_codes(ov);
    /* Otherwise TBB opens its libraries with RTLD_DEEPBIND, which the sanitizers refuse. */
    if (dlsym(dlopen(NULL, RTLD_NOW), "__sanitizer_set_report_path"))
        setenv("TBB_ENABLE_SANITIZERS", "1", 0);
    return im_ov_check(ov, ov->core_create(&ov->core), err);
}

void im_ov_list_devices(const struct im_library *library, struct im_buf *answer) {
    const struct im_ov_api *ov = library->api;
    struct im_ov_devices devices = {0};

    if (ov->core_get_available_devices(ov->core, &devices) != 0)
        return;
    for (size_t i = 0; i < devices.count; i++)
        im_fields_add(answer, "device", devices.names[i]);
    ov->available_devices_free(&devices);
}

enum im_dtype im_ov_type(const struct im_ov_api *ov, int code) {
    return code >= 0 && code < IM_OV_TYPE_CODES ? ov->types[code] : IM_DTYPE_UNKNOWN;
}

int im_ov_type_code(const struct im_ov_api *ov, enum im_dtype type) {
    int code = 0;

    while (code < IM_OV_TYPE_CODES && ov->types[code] != type)
        code++;
    return code;
}

char *im_ov_port_name(const struct im_ov_api *ov, const void *port) {
    char *theirs = NULL;

    if (ov->port_get_any_name(port, &theirs) != 0)
        return im_duplicate("");
    char *name = im_duplicate(theirs);

    ov->free(theirs);
    return name;
}

static int64_t exact(struct im_ov_range range) {
    return range.min == range.max && range.min >= 0 ? range.min : IM_UNKNOWN;
}

bool im_ov_read_port(const struct im_ov_api *ov, void *handle, struct im_port *port,
                     struct im_error *err) {
    struct im_ov_partial_shape shape = {0};
    int code = 0;

    port->name = im_ov_port_name(ov, handle);
    if (ov->port_get_element_type(handle, &code) == 0)
        port->type = im_ov_type(ov, code);
    bool ok = im_ov_check(ov, ov->port_get_partial_shape(handle, &shape), err);

    ov->output_const_port_free(handle);
    if (!ok)
        return false;
    ok = im_port_set_rank(port, exact(shape.rank), err);
    for (int i = 0; ok && i < port->shape.rank; i++)
        port->shape.dims[i] = exact(shape.dims[i]);
    ov->partial_shape_free(&shape);
    return ok;
}
