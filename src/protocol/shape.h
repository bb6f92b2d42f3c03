#ifndef IM_PROTOCOL_SHAPE_H
#define IM_PROTOCOL_SHAPE_H

#include "protocol/buf.h"

enum { IM_MAX_RANK = 12 };

/* For any count, size, rank or dimension that is not known. JSON shows it as null. */
#define IM_UNKNOWN (-1)

struct im_shape {
    int rank;                  /* or IM_UNKNOWN */
    int64_t dims[IM_MAX_RANK]; /* each may be IM_UNKNOWN */
};

/* IM_UNKNOWN if a dimension is, or if the product overflows. */
int64_t im_shape_elements(const struct im_shape *shape);
bool im_shape_equal(const struct im_shape *a, const struct im_shape *b);
/* Appends "[1,3,?,?]", "[]" for a scalar, or "?" for an unknown rank. */
void im_shape_print(const struct im_shape *shape, struct im_buf *out);
/* Reads what im_shape_print() writes; also blanks, and -1 for "?". */
bool im_shape_parse(const char *text, struct im_shape *shape);

#endif
