#include "util/real.h"

#include <math.h>
#include <string.h>

static double decode_half(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 31);
    double fraction = (double)(bits & 1023);
    double magnitude = exponent == 0   ? ldexp(fraction, -24)
                       : exponent < 31 ? ldexp(fraction + 1024, exponent - 25)
                       : fraction > 0  ? NAN
                                       : INFINITY;

    return bits & 0x8000 ? -magnitude : magnitude;
}

double im_real_decode(enum im_dtype type, uint64_t bits) {
    uint32_t single_bits = (uint32_t)(type == IM_DTYPE_BFLOAT16 ? bits << 16 : bits);
    float single;
    double real;

    if (type == IM_DTYPE_FLOAT16)
        return decode_half(bits);
    memcpy(&single, &single_bits, sizeof single);
    memcpy(&real, &bits, sizeof real);
    return type == IM_DTYPE_FLOAT64 ? real : single;
}
