/* Single elements of a tensor's little-endian bytes, as doubles. */
#ifndef IM_INPUTS_ELEMENTS_H
#define IM_INPUTS_ELEMENTS_H

#include <stddef.h>

#include "protocol/dtype.h"

/* Booleans, integers, and floats of 16 bits or more. The functions below need such a type. */
bool im_element_supported(enum im_dtype type);
size_t im_element_bytes(enum im_dtype type, size_t count);
/* The finite values that the type holds; for 64-bit integers, those that a double holds too. */
void im_element_range(enum im_dtype type, double *low, double *high);
double im_element_read(const uint8_t *bytes, enum im_dtype type, size_t index);
/* The first `count`, which is quicker than one by one. */
void im_elements_read(const uint8_t *bytes, enum im_dtype type, size_t count, double *values);
/* Rounds and saturates. Types narrower than a byte need zeroed bytes. */
void im_element_write(uint8_t *bytes, enum im_dtype type, size_t index, double value);

#endif
