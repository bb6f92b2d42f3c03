/* The loops that find a processor's limits. The tuned ones are assembly, so that they are the same
 * under every compiler and need no flags that would keep the runner from starting elsewhere. */
#ifndef IM_RUNNER_PEAK_KERNEL_H
#define IM_RUNNER_PEAK_KERNEL_H

#include <stddef.h>

#include "protocol/dtype.h"

enum im_feature {
    IM_FEATURE_AVX = 1 << 0,
    IM_FEATURE_AVX2 = 1 << 1,
    IM_FEATURE_FMA = 1 << 2,
    IM_FEATURE_AVX512 = 1 << 3,
    IM_FEATURE_AVX512_BW = 1 << 4,
    IM_FEATURE_AVX_VNNI = 1 << 5,
    IM_FEATURE_AVX512_VNNI = 1 << 6,
    IM_FEATURE_AMX_INT8 = 1 << 7,
    IM_FEATURE_AMX_BF16 = 1 << 8,
    IM_FEATURE_AMX_FP16 = 1 << 9,
    IM_FEATURE_NEON = 1 << 10,
    IM_FEATURE_DOTPROD = 1 << 11,
    IM_FEATURE_I8MM = 1 << 12,
    IM_FEATURE_FP16 = 1 << 13, /* on vectors: AVX-512's, or NEON's */
    IM_FEATURE_BF16 = 1 << 14,
    /* Faster than any of our kernels: SME, or SVE of over 256 bits. */
    IM_FEATURE_UNMEASURED = 1 << 15,
};

/* What the processor announces and the system lets this process use. */
unsigned im_features_find(void);

enum {
    IM_OPERAND_BYTES = 64,
    IM_SUMS_BYTES = 6 * 1024, /* six of AMX's tiles */
    IM_WALK_LINE_BYTES = 64,
    IM_WALK_LINES = 4,
    IM_WALK_STEP_BYTES = IM_WALK_LINES * IM_WALK_LINE_BYTES,
};

/* What a kernel multiplies: every element of the first operand is 2, and of the second 3. */
struct im_registers {
    _Alignas(64) uint8_t operands[2][IM_OPERAND_BYTES];
    uint8_t sums[IM_SUMS_BYTES];
};

/* Each step reads four lines that are `gap` bytes apart, and then moves on by `stride`. A pass
 * takes `steps` of them from `start`. Both counts are at least 1. */
struct im_walk {
    const uint8_t *start; /* aligned to a line */
    size_t gap, stride, steps, passes;
};

/* Has one of the two functions. Each starts from zero, and leaves all of its sums in `sums`. */
struct im_kernel {
    const char *instructions; /* NULL ends a table */
    const char *type;         /* "f32", "int8", "f16", "bf16", or "read" */
    void (*multiply)(const void *operands, size_t turns, void *sums);
    void (*read)(const struct im_walk *walk, void *sums); /* adds up 32-bit words */
    unsigned needs;                                       /* enum im_feature */
    enum im_dtype operands, sums;
    unsigned macs_per_turn;
    bool lower_bound; /* the processor may well have faster instructions */
};

/* Parts of a table's row. */
#define IM_KERNEL(name, function, operand_type, sum_type)                                          \
    .type = (name), .multiply = (function), .operands = IM_DTYPE_##operand_type,                   \
    .sums = IM_DTYPE_##sum_type
#define IM_KERNEL_F32(function) IM_KERNEL("f32", function, FLOAT32, FLOAT32)
#define IM_KERNEL_INT8(function) IM_KERNEL("int8", function, INT8, INT32)
#define IM_KERNEL_F16(function, sum_type) IM_KERNEL("f16", function, FLOAT16, sum_type)
#define IM_KERNEL_BF16(function) IM_KERNEL("bf16", function, BFLOAT16, FLOAT32)
#define IM_KERNEL_READ(function) .type = "read", .read = (function)

/* For this architecture; may be empty. Of each type, the newest comes last. */
extern const struct im_kernel im_tuned_kernels[];
/* In C, for a type that no tuned kernel serves. */
extern const struct im_kernel im_plain_kernels[];

void im_registers_fill(struct im_registers *registers, enum im_dtype operands);
/* Runs the kernel briefly: whether its sums show exactly the work that it is credited with. */
bool im_kernel_is_right(const struct im_kernel *kernel);

#endif
