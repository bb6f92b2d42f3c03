/* What an operator does, coarsely enough that the words of all formats and runtimes agree. */
#ifndef IM_PROFILE_KINDS_H
#define IM_PROFILE_KINDS_H

#include "protocol/dtype.h"

enum im_kind {
    IM_KIND_OTHER,
    IM_KIND_PRODUCT, /* convolutions and matrix products, which runtimes turn into each other */
    IM_KIND_POOL,    /* and reductions, likewise */
    IM_KIND_RECURRENT,
    IM_KIND_SOFTMAX,
    IM_KIND_CONCAT,
    IM_KIND_SLICE,
    IM_KIND_RESIZE,
    IM_KIND_PAD,
    IM_KIND_ELEMENTWISE,
    IM_KIND_QUANTIZE,
    IM_KIND_TRANSPOSE,
    IM_KIND_CAST,
    IM_KIND_RESHAPE,
    IM_KIND_IDENTITY,
    IM_KIND_REORDER, /* changes layout or device; no model has one */
    IM_KIND_SHAPE,   /* reads only the shape of its input */
    IM_KIND_PORT,    /* holds an input, an output or a weight */
};

/* Ignores the domain, letter case, '_', blanks and what stands in brackets. */
enum im_kind im_kind_of(const char *op);
/* The same for a kernel of LiteRT's GPU accelerator, such as "convolution3x3". */
enum im_kind im_kind_of_gpu_kernel(const char *name);
/* Whether such an operator leaves the values as they are. */
bool im_kind_only_moves(enum im_kind kind);
/* As runtimes write it: "f32", "u8". NULL if unknown. */
const char *im_precision_name(enum im_dtype type);

#endif
