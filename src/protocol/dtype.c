#include "protocol/dtype.h"

#include <stddef.h>
#include <strings.h>

enum family { OTHER, FLOAT, SIGNED, UNSIGNED };

static const struct {
    const char *names[4]; /* ours first */
    unsigned bits;
    enum family family;
} types[IM_DTYPE_COUNT] = {
    [IM_DTYPE_BOOL] = {{"bool", "boolean"}, 8, OTHER},
    [IM_DTYPE_FLOAT16] = {{"float16", "f16", "fp16"}, 16, FLOAT},
    [IM_DTYPE_BFLOAT16] = {{"bfloat16", "bf16"}, 16, FLOAT},
    [IM_DTYPE_FLOAT32] = {{"float32", "f32", "fp32", "float"}, 32, FLOAT},
    [IM_DTYPE_FLOAT64] = {{"float64", "f64", "fp64", "double"}, 64, FLOAT},
    [IM_DTYPE_INT8] = {{"int8", "i8"}, 8, SIGNED},
    [IM_DTYPE_INT16] = {{"int16", "i16"}, 16, SIGNED},
    [IM_DTYPE_INT32] = {{"int32", "i32"}, 32, SIGNED},
    [IM_DTYPE_INT64] = {{"int64", "i64"}, 64, SIGNED},
    [IM_DTYPE_UINT8] = {{"uint8", "u8"}, 8, UNSIGNED},
    [IM_DTYPE_UINT16] = {{"uint16", "u16"}, 16, UNSIGNED},
    [IM_DTYPE_UINT32] = {{"uint32", "u32"}, 32, UNSIGNED},
    [IM_DTYPE_UINT64] = {{"uint64", "u64"}, 64, UNSIGNED},
    [IM_DTYPE_INT2] = {{"int2", "i2"}, 2, SIGNED},
    [IM_DTYPE_INT4] = {{"int4", "i4"}, 4, SIGNED},
    [IM_DTYPE_UINT1] = {{"uint1", "u1", "bin"}, 1, UNSIGNED},
    [IM_DTYPE_UINT2] = {{"uint2", "u2"}, 2, UNSIGNED},
    [IM_DTYPE_UINT3] = {{"uint3", "u3"}, 3, UNSIGNED},
    [IM_DTYPE_UINT4] = {{"uint4", "u4"}, 4, UNSIGNED},
    [IM_DTYPE_UINT6] = {{"uint6", "u6"}, 6, UNSIGNED},
    [IM_DTYPE_NF4] = {{"nf4"}, 4, FLOAT},
    [IM_DTYPE_FLOAT4_E2M1] = {{"float4e2m1", "f4e2m1"}, 4, FLOAT},
    [IM_DTYPE_FLOAT8_E4M3] = {{"float8e4m3fn", "f8e4m3"}, 8, FLOAT},
    [IM_DTYPE_FLOAT8_E4M3_FNUZ] = {{"float8e4m3fnuz"}, 8, FLOAT},
    [IM_DTYPE_FLOAT8_E5M2] = {{"float8e5m2", "f8e5m2"}, 8, FLOAT},
    [IM_DTYPE_FLOAT8_E5M2_FNUZ] = {{"float8e5m2fnuz"}, 8, FLOAT},
    [IM_DTYPE_FLOAT8_E8M0] = {{"float8e8m0", "f8e8m0"}, 8, FLOAT},
    [IM_DTYPE_COMPLEX64] = {{"complex64"}, 64, OTHER},
    [IM_DTYPE_COMPLEX128] = {{"complex128"}, 128, OTHER},
    [IM_DTYPE_STRING] = {{"string"}, 0, OTHER},
};

const char *im_dtype_name(enum im_dtype type) {
    return types[type].names[0];
}

const char *im_dtype_short_name(enum im_dtype type) {
    return types[type].names[1];
}

enum im_dtype im_dtype_from_name(const char *name) {
    for (size_t type = 0; name && type < IM_DTYPE_COUNT; type++) {
        for (size_t i = 0; i < 4 && types[type].names[i]; i++) {
            if (strcasecmp(types[type].names[i], name) == 0)
                return (enum im_dtype)type;
        }
    }
    return IM_DTYPE_UNKNOWN;
}

unsigned im_dtype_bits(enum im_dtype type) {
    return types[type].bits;
}

bool im_dtype_is_float(enum im_dtype type) {
    return types[type].family == FLOAT;
}

bool im_dtype_is_integer(enum im_dtype type) {
    return types[type].family == SIGNED || types[type].family == UNSIGNED;
}

bool im_dtype_is_signed(enum im_dtype type) {
    return types[type].family == SIGNED || types[type].family == FLOAT;
}
