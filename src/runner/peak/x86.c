/* The kernels of x86-64. Twelve sums in registers 0 to 11 are enough to fill two units whose
 * latency is six cycles. The operands are in 14 and 15. */
#include "runner/peak/kernel.h"

#ifdef __x86_64__

enum { SUMS = 12, TILES = 6, TILE_ROWS = 16, TILE_SUMS = 16 * 16 };

/* NOLINTBEGIN(bugprone-macro-parentheses): the macros join strings of assembly. */
/* clang-format off */
#define EACH_SUM(lines) ".irp i,0,1,2,3,4,5,6,7,8,9,10,11\n" lines "\n.endr\n"
#define EACH_TILE(lines) ".irp i,0,1,2,3,4,5\n" lines "\n.endr\n"
#define TURNS(lines) ".p2align 5\n1:\n" lines "dec %[turns]\njnz 1b\n"
#define CLOBBERED                                                                                  \
    "cc", "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",        \
    "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"

#define KERNEL(name, code)                                                                         \
    static void name(const void *operands, size_t turns, void *sums) {                             \
        __asm__ volatile(code : [turns] "+&r"(turns) : [in] "r"(operands), [sums] "r"(sums)        \
                         : CLOBBERED);                                                             \
    }

#define SSE_KERNEL(name, step)                                                                     \
    KERNEL(name, EACH_SUM("pxor %%xmm\\i, %%xmm\\i")                                               \
                 "movaps (%[in]), %%xmm14\nmovaps 64(%[in]), %%xmm15\n"                            \
                 TURNS(EACH_SUM(step))                                                             \
                 EACH_SUM("movaps %%xmm\\i, \\i*64(%[sums])"))

/* `mm` is "%%ymm" or "%%zmm". */
#define AVX_KERNEL(name, mm, setup, step)                                                          \
    KERNEL(name, "vzeroall\nvmovaps (%[in]), " mm "14\nvmovaps 64(%[in]), " mm "15\n" setup        \
                 TURNS(EACH_SUM(step))                                                             \
                 EACH_SUM("vmovaps " mm "\\i, \\i*64(%[sums])") "vzeroupper")
#define FUSED_KERNEL(name, mm, instruction)                                                        \
    AVX_KERNEL(name, mm, "", instruction " " mm "15, " mm "14, " mm "\\i")
/* Without VNNI, runtimes add products of bytes in pairs, and widen those by a product with ones. */
#define BYTES_KERNEL(name, mm, set_all_bits)                                                       \
    AVX_KERNEL(name, mm, set_all_bits " " mm "13, " mm "13, " mm "13\n"                            \
                         "vpsrlw $15, " mm "13, " mm "13\n",                                       \
               "vpmaddubsw " mm "15, " mm "14, " mm "12\n"                                         \
               "vpmaddwd " mm "13, " mm "12, " mm "12\n"                                           \
               "vpaddd " mm "12, " mm "\\i, " mm "\\i")

SSE_KERNEL(sse2_f32, "movaps %%xmm14, %%xmm12\nmulps %%xmm15, %%xmm12\naddps %%xmm12, %%xmm\\i")
SSE_KERNEL(sse2_int8, "movdqa %%xmm14, %%xmm12\npmaddwd %%xmm15, %%xmm12\npaddd %%xmm12, %%xmm\\i")
AVX_KERNEL(avx_f32, "%%ymm", "",
           "vmulps %%ymm15, %%ymm14, %%ymm12\nvaddps %%ymm12, %%ymm\\i, %%ymm\\i")
FUSED_KERNEL(avx2_f32, "%%ymm", "vfmadd231ps")
BYTES_KERNEL(avx2_int8, "%%ymm", "vpcmpeqw")
FUSED_KERNEL(avx_vnni_int8, "%%ymm", "%{vex%} vpdpbusd")
FUSED_KERNEL(avx512_f32, "%%zmm", "vfmadd231ps")
BYTES_KERNEL(avx512_int8, "%%zmm", "vpternlogd $0xff,")
FUSED_KERNEL(avx512_vnni_int8, "%%zmm", "vpdpbusd")
FUSED_KERNEL(avx512_f16, "%%zmm", "vfmadd231ph")
FUSED_KERNEL(avx512_bf16, "%%zmm", "vdpbf16ps")

/* What ldtilecfg reads: eight tiles of the largest size. */
static const struct {
    uint8_t palette, reserved[15];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} tile_layout = {
    .palette = 1,
    .row_bytes = {64, 64, 64, 64, 64, 64, 64, 64},
    .rows = {TILE_ROWS, TILE_ROWS, TILE_ROWS, TILE_ROWS, TILE_ROWS, TILE_ROWS, TILE_ROWS, TILE_ROWS},
};

/* Loading the layout zeroes the tiles. With a stride of 0, each row of an operand is the same. */
#define AMX_KERNEL(name, step)                                                                     \
    static void name(const void *operands, size_t turns, void *sums) {                             \
        __asm__ volatile("ldtilecfg (%[layout])\n"                                                 \
                         "tileloadd (%[in],%[none],1), %%tmm6\n"                                   \
                         "tileloadd 64(%[in],%[none],1), %%tmm7\n"                                 \
                         TURNS(EACH_TILE(step))                                                    \
                         EACH_TILE("tilestored %%tmm\\i, \\i*1024(%[sums],%[row],1)")              \
                         "tilerelease"                                                             \
                         : [turns] "+&r"(turns)                                                    \
                         : [in] "r"(operands), [sums] "r"(sums), [layout] "r"(&tile_layout),       \
                           [none] "r"((size_t)0), [row] "r"((size_t)64)                            \
                         : "cc", "memory");                                                        \
    }

AMX_KERNEL(amx_int8, "tdpbssd %%tmm7, %%tmm6, %%tmm\\i")
AMX_KERNEL(amx_bf16, "tdpbf16ps %%tmm7, %%tmm6, %%tmm\\i")
/* tdpfp16ps, with the same registers. Clang knows it only from version 16. */
AMX_KERNEL(amx_f16, ".byte 0xc4, 0xe2, 0x43, 0x5c, 0xc6 + 8 * \\i")

/* `add(ADDRESS, N)` adds the vector at offset \o of a line to register N. */
#define READ_KERNEL(name, zero, offsets, add, store)                                               \
    static void name(const struct im_walk *walk, void *sums) {                                     \
        size_t passes = walk->passes, turns;                                                       \
        const uint8_t *at;                                                                         \
                                                                                                   \
        __asm__ volatile(zero "2:\nmov %[start], %[at]\nmov %[steps], %[turns]\n"                  \
                         TURNS(".irp o," offsets "\n"                                              \
                               add("(%[at])", "0") add("(%[at],%[gap])", "1")                      \
                               add("(%[at],%[gap],2)", "2") add("(%[at],%[last])", "3")            \
                               ".endr\nadd %[stride], %[at]\n")                                    \
                         "dec %[passes]\njnz 2b\n" store                                           \
                         : [passes] "+&r"(passes), [turns] "=&r"(turns), [at] "=&r"(at)            \
                         : [start] "r"(walk->start), [steps] "r"(walk->steps),                     \
                           [gap] "r"(walk->gap), [last] "r"(3 * walk->gap),                        \
                           [stride] "r"(walk->stride), [sums] "r"(sums)                            \
                         : CLOBBERED);                                                             \
    }
#define ADD_XMM(address, n) "paddd \\o" address ", %%xmm" n "\n"
#define ADD_YMM(address, n) "vpaddd \\o" address ", %%ymm" n ", %%ymm" n "\n"
#define ADD_ZMM(address, n) "vpaddd \\o" address ", %%zmm" n ", %%zmm" n "\n"
#define EACH_LINE(lines) ".irp i,0,1,2,3\n" lines "\n.endr\n"

READ_KERNEL(sse2_read, EACH_LINE("pxor %%xmm\\i, %%xmm\\i"), "0,16,32,48", ADD_XMM,
            EACH_LINE("movaps %%xmm\\i, \\i*64(%[sums])"))
READ_KERNEL(avx2_read, "vzeroall\n", "0,32", ADD_YMM,
            EACH_LINE("vmovaps %%ymm\\i, \\i*64(%[sums])") "vzeroupper")
READ_KERNEL(avx512_read, "vzeroall\n", "0", ADD_ZMM,
            EACH_LINE("vmovaps %%zmm\\i, \\i*64(%[sums])") "vzeroupper")

#define VECTORS(macs_each) .macs_per_turn = SUMS * (macs_each)
#define TILES_OF_DEPTH(depth) .macs_per_turn = TILES * TILE_SUMS * (depth)

const struct im_kernel im_tuned_kernels[] = {
    {"SSE2", IM_KERNEL_F32(sse2_f32), VECTORS(4)},
    {"AVX", IM_KERNEL_F32(avx_f32), VECTORS(8), .needs = IM_FEATURE_AVX},
    {"AVX2 FMA", IM_KERNEL_F32(avx2_f32), VECTORS(8), .needs = IM_FEATURE_AVX2 | IM_FEATURE_FMA},
    {"AVX-512", IM_KERNEL_F32(avx512_f32), VECTORS(16), .needs = IM_FEATURE_AVX512},

    /* SSE2 multiplies no bytes, so runtimes widen them first. */
    {"SSE2", IM_KERNEL("int8", sse2_int8, INT16, INT32), VECTORS(8)},
    {"AVX2", IM_KERNEL_INT8(avx2_int8), VECTORS(32), .needs = IM_FEATURE_AVX2},
    {"AVX-VNNI", IM_KERNEL_INT8(avx_vnni_int8), VECTORS(32), .needs = IM_FEATURE_AVX_VNNI},
    {"AVX-512", IM_KERNEL_INT8(avx512_int8), VECTORS(64), .needs = IM_FEATURE_AVX512_BW},
    {"AVX-512 VNNI", IM_KERNEL_INT8(avx512_vnni_int8), VECTORS(64),
     .needs = IM_FEATURE_AVX512_VNNI},
    {"AMX", IM_KERNEL_INT8(amx_int8), TILES_OF_DEPTH(64), .needs = IM_FEATURE_AMX_INT8},

    {"AVX-512 FP16", IM_KERNEL_F16(avx512_f16, FLOAT16), VECTORS(32), .needs = IM_FEATURE_FP16},
    {"AMX", IM_KERNEL_F16(amx_f16, FLOAT32), TILES_OF_DEPTH(32), .needs = IM_FEATURE_AMX_FP16},

    {"AVX-512 BF16", IM_KERNEL_BF16(avx512_bf16), VECTORS(32), .needs = IM_FEATURE_BF16},
    {"AMX", IM_KERNEL_BF16(amx_bf16), TILES_OF_DEPTH(32), .needs = IM_FEATURE_AMX_BF16},

    {"SSE2", IM_KERNEL_READ(sse2_read)},
    {"AVX2", IM_KERNEL_READ(avx2_read), .needs = IM_FEATURE_AVX2},
    {"AVX-512", IM_KERNEL_READ(avx512_read), .needs = IM_FEATURE_AVX512},
    {0},
};
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
