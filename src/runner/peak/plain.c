/* Kernels for any processor. They use no vectors, so their rates are lower bounds. */
#include <string.h>

#include "runner/peak/kernel.h"

enum { ROWS = 3, COLUMNS = 4 };

/* A product of 3 by 4 in each turn. The operands are volatile, or the compiler would multiply them
 * only once. Sums of integers wrap around. */
/* NOLINTBEGIN(bugprone-macro-parentheses): two arguments are types. */
#define PLAIN_KERNEL(name, operand, sum)                                                           \
    static void name(const void *operands, size_t turns, void *sums) {                             \
        const volatile operand *a = operands, *b = a + IM_OPERAND_BYTES / sizeof *a;               \
        sum s[ROWS][COLUMNS] = {{0}};                                                              \
                                                                                                   \
        while (turns--) {                                                                          \
            sum b0 = b[0], b1 = b[1], b2 = b[2], b3 = b[3], a0 = a[0], a1 = a[1], a2 = a[2];       \
                                                                                                   \
            s[0][0] += a0 * b0, s[0][1] += a0 * b1, s[0][2] += a0 * b2, s[0][3] += a0 * b3;        \
            s[1][0] += a1 * b0, s[1][1] += a1 * b1, s[1][2] += a1 * b2, s[1][3] += a1 * b3;        \
            s[2][0] += a2 * b0, s[2][1] += a2 * b1, s[2][2] += a2 * b2, s[2][3] += a2 * b3;        \
        }                                                                                          \
        memcpy(sums, s, sizeof s);                                                                 \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

PLAIN_KERNEL(multiply_floats, float, float)
PLAIN_KERNEL(multiply_bytes, uint8_t, uint32_t)

static void read_words(const struct im_walk *walk, void *sums) {
    size_t gap = walk->gap / sizeof(uint32_t);
    uint32_t total = 0;

    for (size_t pass = 0; pass < walk->passes; pass++) {
        for (size_t step = 0; step < walk->steps; step++) {
            const volatile uint32_t *at = (const void *)(walk->start + step * walk->stride);

            for (size_t i = 0; i < IM_WALK_LINE_BYTES / sizeof *at; i++)
                total += at[i] + at[gap + i] + at[2 * gap + i] + at[3 * gap + i];
        }
    }
    memcpy(sums, &total, sizeof total);
}

const struct im_kernel im_plain_kernels[] = {
    {"plain", IM_KERNEL_F32(multiply_floats), .macs_per_turn = ROWS * COLUMNS, .lower_bound = true},
    {"plain", IM_KERNEL_INT8(multiply_bytes), .macs_per_turn = ROWS * COLUMNS, .lower_bound = true},
    {"plain", IM_KERNEL_READ(read_words), .lower_bound = true},
    {0},
};

#if !defined(__x86_64__) && !defined(__ARM_NEON)
const struct im_kernel im_tuned_kernels[] = {{0}};
#endif
