#include "protocol/onnx_types.h"

static const enum im_dtype types[] = {
    [1] = IM_DTYPE_FLOAT32,      [2] = IM_DTYPE_UINT8,
    [3] = IM_DTYPE_INT8,         [4] = IM_DTYPE_UINT16,
    [5] = IM_DTYPE_INT16,        [6] = IM_DTYPE_INT32,
    [7] = IM_DTYPE_INT64,        [8] = IM_DTYPE_STRING,
    [9] = IM_DTYPE_BOOL,         [10] = IM_DTYPE_FLOAT16,
    [11] = IM_DTYPE_FLOAT64,     [12] = IM_DTYPE_UINT32,
    [13] = IM_DTYPE_UINT64,      [14] = IM_DTYPE_COMPLEX64,
    [15] = IM_DTYPE_COMPLEX128,  [16] = IM_DTYPE_BFLOAT16,
    [17] = IM_DTYPE_FLOAT8_E4M3, [18] = IM_DTYPE_FLOAT8_E4M3_FNUZ,
    [19] = IM_DTYPE_FLOAT8_E5M2, [20] = IM_DTYPE_FLOAT8_E5M2_FNUZ,
    [21] = IM_DTYPE_UINT4,       [22] = IM_DTYPE_INT4,
    [23] = IM_DTYPE_FLOAT4_E2M1, [24] = IM_DTYPE_FLOAT8_E8M0,
    [25] = IM_DTYPE_UINT2,       [26] = IM_DTYPE_INT2,
};

enum { CODES = sizeof types / sizeof *types };

enum im_dtype im_onnx_dtype(int64_t code) {
    return (uint64_t)code < CODES ? types[code] : IM_DTYPE_UNKNOWN;
}

int im_onnx_type_code(enum im_dtype type) {
    for (int code = 0; code < CODES; code++) {
        if (types[code] == type)
            return code;
    }
    return 0;
}
