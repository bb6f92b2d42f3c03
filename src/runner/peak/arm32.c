/* The kernels of 32-bit Arm, with sums in registers 0 to 9 and the operands in 14 and 15. */
#include "runner/peak/kernel.h"

#if defined(__arm__) && defined(__ARM_NEON)

enum { SUMS = 10 };

/* clang-format off */
#define EACH(numbers, lines) ".irp i," numbers "\n" lines "\n.endr\n"
#define EACH_SUM(lines) EACH("0,1,2,3,4,5,6,7,8,9", lines)
#define TURNS(lines) "1:\n" lines "subs %[turns], %[turns], #1\nbne 1b\n"
#define ZERO_SUMS EACH_SUM("vmov.i32 q\\i, #0")
#define STORE_SUMS EACH_SUM("vst1.32 {q\\i}, [%[sums]]!")
#define CLOBBERED                                                                                  \
    "cc", "memory", "q0", "q1", "q2", "q3", "q4", "q5", "q6", "q7", "q8", "q9", "q10", "q11",      \
    "q12", "q13", "q14", "q15"

/* The directive only lets the assembler take vfma; the compiler makes none. */
#define KERNEL(name, turn)                                                                         \
    static void name(const void *operands, size_t turns, void *sums) {                             \
        __asm__ volatile(".fpu neon-vfpv4\n" ZERO_SUMS                                             \
                         "vld1.32 {q14}, [%[a]]\nvld1.32 {q15}, [%[b]]\n" TURNS(turn) STORE_SUMS   \
                         : [turns] "+&r"(turns), [sums] "+&r"(sums)                                \
                         : [a] "r"(operands), [b] "r"((const char *)operands + IM_OPERAND_BYTES)   \
                         : CLOBBERED);                                                             \
    }
/* Runtimes add two products of bytes in 16 bits, and then widen them. */
#define FOUR_SUMS(a, b, c, d)                                                                      \
    EACH("10,11,12,13", "vmull.s8 q\\i, d28, d30") EACH("10,11,12,13", "vmlal.s8 q\\i, d29, d31")  \
    "vpadal.s16 q" #a ", q10\nvpadal.s16 q" #b ", q11\n"                                           \
    "vpadal.s16 q" #c ", q12\nvpadal.s16 q" #d ", q13\n"

KERNEL(neon_f32, EACH_SUM("vmla.f32 q\\i, q14, q15"))
KERNEL(fused_f32, EACH_SUM("vfma.f32 q\\i, q14, q15"))
KERNEL(neon_int8, FOUR_SUMS(0, 1, 2, 3) FOUR_SUMS(4, 5, 6, 7))

#define TWO_LINES                                                                                  \
    "vldm %[line], {d16-d23}\nadd %[line], %[line], %[gap]\n"                                      \
    "vldm %[line], {d24-d31}\nadd %[line], %[line], %[gap]\n"                                      \
    "vadd.i32 q0, q0, q8\nvadd.i32 q1, q1, q9\nvadd.i32 q2, q2, q10\nvadd.i32 q3, q3, q11\n"       \
    "vadd.i32 q4, q4, q12\nvadd.i32 q5, q5, q13\nvadd.i32 q6, q6, q14\nvadd.i32 q7, q7, q15\n"

static void neon_read(const struct im_walk *walk, void *sums) {
    size_t passes = walk->passes, turns;
    const uint8_t *at, *line;

    __asm__ volatile(ZERO_SUMS "2:\nmov %[at], %[start]\nmov %[turns], %[steps]\n"
                     TURNS("mov %[line], %[at]\nadd %[at], %[at], %[stride]\n" TWO_LINES TWO_LINES)
                     "subs %[passes], %[passes], #1\nbne 2b\nvstm %[sums], {d0-d15}"
                     : [passes] "+&r"(passes), [turns] "=&r"(turns), [at] "=&r"(at),
                       [line] "=&r"(line)
                     : [start] "r"(walk->start), [steps] "r"(walk->steps), [gap] "r"(walk->gap),
                       [stride] "r"(walk->stride), [sums] "r"(sums)
                     : CLOBBERED);
}

const struct im_kernel im_tuned_kernels[] = {
    {"NEON", IM_KERNEL_F32(neon_f32), .macs_per_turn = SUMS * 4, .needs = IM_FEATURE_NEON},
    {"NEON FMA", IM_KERNEL_F32(fused_f32), .macs_per_turn = SUMS * 4,
     .needs = IM_FEATURE_NEON | IM_FEATURE_FMA},
    /* A newer core has dotprod in this mode too. */
    {"NEON", IM_KERNEL_INT8(neon_int8), .macs_per_turn = 8 * 16, .needs = IM_FEATURE_NEON,
     .lower_bound = true},
    {"NEON", IM_KERNEL_READ(neon_read), .needs = IM_FEATURE_NEON},
    {0},
};
/* clang-format on */

#endif
