/* Element types, under one set of names for every format and runtime. */
#ifndef IM_PROTOCOL_DTYPE_H
#define IM_PROTOCOL_DTYPE_H

#include <stdbool.h>
#include <stdint.h>

enum im_dtype {
    IM_DTYPE_UNKNOWN,
    IM_DTYPE_BOOL,
    IM_DTYPE_FLOAT16,
    IM_DTYPE_BFLOAT16,
    IM_DTYPE_FLOAT32,
    IM_DTYPE_FLOAT64,
    IM_DTYPE_INT8,
    IM_DTYPE_INT16,
    IM_DTYPE_INT32,
    IM_DTYPE_INT64,
    IM_DTYPE_UINT8,
    IM_DTYPE_UINT16,
    IM_DTYPE_UINT32,
    IM_DTYPE_UINT64,
    IM_DTYPE_INT2,
    IM_DTYPE_INT4,
    IM_DTYPE_UINT1,
    IM_DTYPE_UINT2,
    IM_DTYPE_UINT3,
    IM_DTYPE_UINT4,
    IM_DTYPE_UINT6,
    IM_DTYPE_NF4,
    IM_DTYPE_FLOAT4_E2M1,
    IM_DTYPE_FLOAT8_E4M3,
    IM_DTYPE_FLOAT8_E4M3_FNUZ,
    IM_DTYPE_FLOAT8_E5M2,
    IM_DTYPE_FLOAT8_E5M2_FNUZ,
    IM_DTYPE_FLOAT8_E8M0,
    IM_DTYPE_COMPLEX64,
    IM_DTYPE_COMPLEX128,
    IM_DTYPE_STRING,
    IM_DTYPE_COUNT,
};

/* "float32", "int64", "bool"; NULL for IM_DTYPE_UNKNOWN. */
const char *im_dtype_name(enum im_dtype type);
/* "f32", "i64", "boolean"; NULL if the type has no such name. */
const char *im_dtype_short_name(enum im_dtype type);
/* Takes our names, OpenVINO's short ones ("f32") and IR precisions ("FP32"), in any case. */
enum im_dtype im_dtype_from_name(const char *name);
/* 0 for strings and the unknown type. */
unsigned im_dtype_bits(enum im_dtype type);
bool im_dtype_is_float(enum im_dtype type);
bool im_dtype_is_integer(enum im_dtype type);
bool im_dtype_is_signed(enum im_dtype type);

#endif
