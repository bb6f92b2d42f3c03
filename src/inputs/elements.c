#include "inputs/elements.h"

#include <float.h>
#include <glib.h>
#include <math.h>
#include <string.h>

#include "protocol/buf.h"
#include "util/real.h"

bool im_element_supported(enum im_dtype type) {
    unsigned bits = im_dtype_bits(type);

    if (im_dtype_is_float(type))
        return bits >= 16;
    return type == IM_DTYPE_BOOL || (im_dtype_is_integer(type) && (bits & (bits - 1)) == 0);
}

size_t im_element_bytes(enum im_dtype type, size_t count) {
    return (size_t)(((uint64_t)count * im_dtype_bits(type) + 7) / 8);
}

void im_element_range(enum im_dtype type, double *low, double *high) {
    int bits = (int)im_dtype_bits(type) - im_dtype_is_signed(type);

    if (im_dtype_is_float(type)) {
        *high = type == IM_DTYPE_FLOAT16 ? 65504 : type == IM_DTYPE_FLOAT64 ? DBL_MAX : 0x1.fep127;
        *high = type == IM_DTYPE_FLOAT32 ? FLT_MAX : *high;
        *low = -*high;
        return;
    }
    *high = type == IM_DTYPE_BOOL ? 1 : (double)((UINT64_C(1) << (bits < 53 ? bits : 53)) - 1);
    *low = im_dtype_is_signed(type) ? -*high - 1 : 0;
}

static uint64_t to_half(double value) {
    uint64_t sign = signbit(value) ? 0x8000 : 0;
    int exponent = 0;

    if (!isfinite(value))
        return isnan(value) ? 0x7e00 : sign | 0x7c00;
    frexp(value, &exponent);
    if (exponent < -13 || value == 0)
        exponent = -13;
    /* A significand that rounds up to 2048 carries into the exponent, as it should. */
    return sign | (((uint64_t)(exponent + 13) << 10) +
                   (uint64_t)nearbyint(ldexp(fabs(value), 11 - exponent)));
}

double im_element_read(const uint8_t *bytes, enum im_dtype type, size_t index) {
    unsigned bits = im_dtype_bits(type);
    uint64_t raw = bits < 8
                       ? (uint64_t)(bytes[index * bits / 8] >> (index * bits % 8)) % (1U << bits)
                       : im_read_le(bytes + index * (bits / 8), bits / 8);

    if (im_dtype_is_float(type) && bits >= 16)
        return im_real_decode(type, raw);
    if (im_dtype_is_signed(type) && raw >> (bits - 1))
        return (double)(int64_t)(raw | UINT64_MAX << (bits - 1));
    return (double)raw;
}

void im_elements_read(const uint8_t *bytes, enum im_dtype type, size_t count, double *values) {
    if (type != IM_DTYPE_FLOAT32 || G_BYTE_ORDER != G_LITTLE_ENDIAN) {
        for (size_t i = 0; i < count; i++)
            values[i] = im_element_read(bytes, type, i);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        float single;

        memcpy(&single, bytes + i * sizeof single, sizeof single);
        values[i] = single;
    }
}

static uint64_t encode(enum im_dtype type, double value) {
    double low, high;
    uint64_t raw;
    uint32_t word;

    im_element_range(type, &low, &high);
    if (isfinite(value) || !im_dtype_is_float(type))
        value = isnan(value) ? 0 : value < low ? low : value > high ? high : value;
    if (!im_dtype_is_float(type))
        return (uint64_t)llrint(value);
    if (type == IM_DTYPE_FLOAT16)
        return to_half(value);
    if (type == IM_DTYPE_FLOAT64) {
        memcpy(&raw, &value, sizeof raw);
        return raw;
    }
    float single = (float)value;

    memcpy(&word, &single, sizeof word);
    if (type == IM_DTYPE_FLOAT32)
        return word;
    return isnan(value) ? 0x7fc0 : (word + 0x7fff + (word >> 16 & 1)) >> 16;
}

void im_element_write(uint8_t *bytes, enum im_dtype type, size_t index, double value) {
    unsigned bits = im_dtype_bits(type);
    uint64_t raw = encode(type, value);

    if (bits < 8)
        bytes[index * bits / 8] |= (uint8_t)(raw % (1U << bits) << (index * bits % 8));
    else
        im_write_le(bytes + index * (bits / 8), raw, bits / 8);
}
