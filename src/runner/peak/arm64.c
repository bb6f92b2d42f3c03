/* The kernels of 64-bit Arm. 24 sums in registers 0 to 23 are enough to fill six units whose
 * latency is four cycles. The operands are in 30 and 31. */
#include "runner/peak/kernel.h"

#if defined(__aarch64__) && defined(__ARM_NEON)

enum { SUMS = 24 };

/* clang-format off */
#define EACH(numbers, lines) ".irp i," numbers "\n" lines "\n.endr\n"
#define EACH_SUM(lines) EACH("0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23", lines)
#define SUM(lanes) "v\\i\\()." lanes
#define TURNS(lines) ".p2align 4\n1:\n" lines "subs %[turns], %[turns], #1\nb.ne 1b\n"
#define ZERO_SUMS EACH_SUM("movi " SUM("16b") ", #0")
#define STORE_SUMS EACH_SUM("str q\\i, [%[sums], #16 * \\i]")
#define CLOBBERED                                                                                  \
    "cc", "memory", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11",      \
    "v12", "v13", "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24",     \
    "v25", "v26", "v27", "v28", "v29", "v30", "v31"

#define KERNEL(name, turn)                                                                         \
    static void name(const void *operands, size_t turns, void *sums) {                             \
        __asm__ volatile(ZERO_SUMS "ldr q30, [%[in]]\nldr q31, [%[in], #64]\n"                     \
                         TURNS(turn) STORE_SUMS                                                    \
                         : [turns] "+&r"(turns) : [in] "r"(operands), [sums] "r"(sums)             \
                         : CLOBBERED);                                                             \
    }
/* By its opcode, as assemblers disagree on how to allow the newer instructions. */
#define FUSED_KERNEL(name, opcode)                                                                 \
    KERNEL(name, EACH_SUM(".inst " #opcode " + (31 << 16) + (30 << 5) + \\i"))

FUSED_KERNEL(neon_f32, 0x4e20cc00)     /* fmla .4s */
FUSED_KERNEL(neon_f16, 0x4e400c00)     /* fmla .8h */
FUSED_KERNEL(dotprod_int8, 0x4e809400) /* sdot */
FUSED_KERNEL(i8mm_int8, 0x4e80a400)    /* smmla */
FUSED_KERNEL(dot_bf16, 0x6e40fc00)     /* bfdot */
FUSED_KERNEL(matrix_bf16, 0x6e40ec00)  /* bfmmla */

/* Without dotprod, runtimes add two products in 16 bits and then widen them. Six go side by side,
 * as a Cortex-A53 runs its instructions in order. */
#define WIDEN(sum, pair) "sadalp v" #sum ".4s, v" #pair ".8h\n"
#define SIX_SUMS(a, b, c, d, e, f)                                                                 \
    EACH("24,25,26,27,28,29", "smull " SUM("8h") ", v30.8b, v31.8b")                               \
    EACH("24,25,26,27,28,29", "smlal2 " SUM("8h") ", v30.16b, v31.16b")                            \
    WIDEN(a, 24) WIDEN(b, 25) WIDEN(c, 26) WIDEN(d, 27) WIDEN(e, 28) WIDEN(f, 29)

KERNEL(neon_int8, SIX_SUMS(0, 1, 2, 3, 4, 5) SIX_SUMS(6, 7, 8, 9, 10, 11)
                  SIX_SUMS(12, 13, 14, 15, 16, 17) SIX_SUMS(18, 19, 20, 21, 22, 23))

#define ADD(sum, loaded) "add v" #sum ".4s, v" #sum ".4s, v" #loaded ".4s\n"
#define TWO_LINES                                                                                  \
    "ldp q24, q25, [%[line]]\nldp q26, q27, [%[line], #32]\nadd %[line], %[line], %[gap]\n"        \
    "ldp q28, q29, [%[line]]\nldp q30, q31, [%[line], #32]\nadd %[line], %[line], %[gap]\n"        \
    ADD(0, 24) ADD(1, 25) ADD(2, 26) ADD(3, 27) ADD(4, 28) ADD(5, 29) ADD(6, 30) ADD(7, 31)

static void neon_read(const struct im_walk *walk, void *sums) {
    size_t passes = walk->passes, turns;
    const uint8_t *at, *line;

    __asm__ volatile(ZERO_SUMS "2:\nmov %[at], %[start]\nmov %[turns], %[steps]\n"
                     TURNS("mov %[line], %[at]\nadd %[at], %[at], %[stride]\n" TWO_LINES TWO_LINES)
                     "subs %[passes], %[passes], #1\nb.ne 2b\n" STORE_SUMS
                     : [passes] "+&r"(passes), [turns] "=&r"(turns), [at] "=&r"(at),
                       [line] "=&r"(line)
                     : [start] "r"(walk->start), [steps] "r"(walk->steps), [gap] "r"(walk->gap),
                       [stride] "r"(walk->stride), [sums] "r"(sums)
                     : CLOBBERED);
}

#define VECTORS(macs_each) .macs_per_turn = SUMS * (macs_each)

const struct im_kernel im_tuned_kernels[] = {
    {"NEON", IM_KERNEL_F32(neon_f32), VECTORS(4), .needs = IM_FEATURE_NEON},
    {"NEON", IM_KERNEL_INT8(neon_int8), VECTORS(16), .needs = IM_FEATURE_NEON},
    {"dotprod", IM_KERNEL_INT8(dotprod_int8), VECTORS(16), .needs = IM_FEATURE_DOTPROD},
    {"i8mm", IM_KERNEL_INT8(i8mm_int8), VECTORS(32), .needs = IM_FEATURE_I8MM},
    {"NEON fp16", IM_KERNEL_F16(neon_f16, FLOAT16), VECTORS(8), .needs = IM_FEATURE_FP16},
    {"bf16 dot", IM_KERNEL_BF16(dot_bf16), VECTORS(8), .needs = IM_FEATURE_BF16},
    {"bf16 matrix", IM_KERNEL_BF16(matrix_bf16), VECTORS(16), .needs = IM_FEATURE_BF16},
    {"NEON", IM_KERNEL_READ(neon_read), .needs = IM_FEATURE_NEON},
    {0},
};
/* clang-format on */

#endif
