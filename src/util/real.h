/* Floating-point numbers as files store them. */
#ifndef IM_UTIL_REAL_H
#define IM_UTIL_REAL_H

#include "protocol/dtype.h"

/* `type` is float16, bfloat16, float32 or float64. */
double im_real_decode(enum im_dtype type, uint64_t bits);

#endif
