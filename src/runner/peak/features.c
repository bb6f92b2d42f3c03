/* Which of the kernels' instructions this processor announces. */
#include "runner/peak/kernel.h"

#if defined(__x86_64__)

#include <sys/syscall.h>
#include <unistd.h>

enum { EAX, EBX, ECX, EDX };
/* The registers that the system saves, as bits of XCR0. */
enum { SAVES_YMM = 0x6, SAVES_ZMM = 0xe6, SAVES_TILES = 0x60000 };
enum { ARCH_PRCTL = 158, REQUEST_PERMISSION = 0x1023, TILE_DATA = 18, HAS_XGETBV_BIT = 27 };

static const struct announcement {
    unsigned feature, leaf, subleaf, word, bit, saves;
} announcements[] = {
    {IM_FEATURE_AVX, .leaf = 1, .word = ECX, .bit = 28, .saves = SAVES_YMM},
    {IM_FEATURE_FMA, .leaf = 1, .word = ECX, .bit = 12, .saves = SAVES_YMM},
    {IM_FEATURE_AVX2, .leaf = 7, .word = EBX, .bit = 5, .saves = SAVES_YMM},
    {IM_FEATURE_AVX_VNNI, .leaf = 7, .subleaf = 1, .word = EAX, .bit = 4, .saves = SAVES_YMM},
    {IM_FEATURE_AVX512, .leaf = 7, .word = EBX, .bit = 16, .saves = SAVES_ZMM},
    {IM_FEATURE_AVX512_BW, .leaf = 7, .word = EBX, .bit = 30, .saves = SAVES_ZMM},
    {IM_FEATURE_AVX512_VNNI, .leaf = 7, .word = ECX, .bit = 11, .saves = SAVES_ZMM},
    {IM_FEATURE_FP16, .leaf = 7, .word = EDX, .bit = 23, .saves = SAVES_ZMM},
    {IM_FEATURE_BF16, .leaf = 7, .subleaf = 1, .word = EAX, .bit = 5, .saves = SAVES_ZMM},
    {IM_FEATURE_AMX_INT8, .leaf = 7, .word = EDX, .bit = 25, .saves = SAVES_TILES},
    {IM_FEATURE_AMX_BF16, .leaf = 7, .word = EDX, .bit = 22, .saves = SAVES_TILES},
    {IM_FEATURE_AMX_FP16, .leaf = 7, .subleaf = 1, .word = EAX, .bit = 21, .saves = SAVES_TILES},
    {0},
};

static unsigned cpuid(unsigned leaf, unsigned subleaf, unsigned word) {
    unsigned words[4];

    __asm__("cpuid"
            : "=a"(words[EAX]), "=b"(words[EBX]), "=c"(words[ECX]), "=d"(words[EDX])
            : "a"(leaf), "c"(subleaf));
    return words[word];
}

unsigned im_features_find(void) {
    unsigned features = 0, saved = 0, last_leaf = cpuid(0, 0, EAX);

    if (cpuid(1, 0, ECX) >> HAS_XGETBV_BIT & 1)
        __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
#ifdef __linux__
    /* Until a process has asked for the tiles, they trap. If it is refused, trying them tells. */
    if (saved & SAVES_TILES)
        syscall(ARCH_PRCTL, REQUEST_PERMISSION, TILE_DATA);
#endif
    for (const struct announcement *row = announcements; row->feature; row++) {
        if (row->leaf <= last_leaf && (saved & row->saves) == row->saves &&
            cpuid(row->leaf, row->subleaf, row->word) >> row->bit & 1)
            features |= row->feature;
    }
    return features;
}

#elif defined(__aarch64__) && defined(__APPLE__)

#include <sys/sysctl.h>

static unsigned if_announced(const char *name, unsigned feature) {
    int announced = 0;
    size_t size = sizeof announced;

    return sysctlbyname(name, &announced, &size, NULL, 0) == 0 && announced ? feature : 0;
}

unsigned im_features_find(void) {
    return IM_FEATURE_NEON | if_announced("hw.optional.arm.FEAT_DotProd", IM_FEATURE_DOTPROD) |
           if_announced("hw.optional.arm.FEAT_I8MM", IM_FEATURE_I8MM) |
           if_announced("hw.optional.arm.FEAT_FP16", IM_FEATURE_FP16) |
           if_announced("hw.optional.arm.FEAT_BF16", IM_FEATURE_BF16) |
           if_announced("hw.optional.arm.FEAT_SME", IM_FEATURE_UNMEASURED);
}

#elif defined(__aarch64__) || defined(__arm__)

#include <sys/auxv.h>
#include <sys/prctl.h>

static unsigned if_announced(unsigned long word, unsigned bit, unsigned feature) {
    return getauxval(word) >> bit & 1 ? feature : 0;
}

#ifdef __aarch64__
unsigned im_features_find(void) {
    /* Bits of AT_HWCAP, and then of AT_HWCAP2. */
    enum { ASIMD = 1, ASIMDHP = 10, ASIMDDP = 20, I8MM = 13, BF16 = 14, SME = 23 };
    /* Where SVE has 256 bits, as on Neoverse V1, NEON has twice the units and the same rate. */
    enum { GET_SVE_LENGTH = 51, SVE_LENGTH_MASK = 0xffff, WIDEST_MATCHED_BYTES = 32 };
    int sve = prctl(GET_SVE_LENGTH, 0, 0, 0, 0);
    bool wide = sve > 0 && (sve & SVE_LENGTH_MASK) > WIDEST_MATCHED_BYTES;

    return if_announced(AT_HWCAP, ASIMD, IM_FEATURE_NEON) |
           if_announced(AT_HWCAP, ASIMDHP, IM_FEATURE_FP16) |
           if_announced(AT_HWCAP, ASIMDDP, IM_FEATURE_DOTPROD) |
           if_announced(AT_HWCAP2, I8MM, IM_FEATURE_I8MM) |
           if_announced(AT_HWCAP2, BF16, IM_FEATURE_BF16) |
           if_announced(AT_HWCAP2, SME, IM_FEATURE_UNMEASURED) | (wide ? IM_FEATURE_UNMEASURED : 0);
}
#else
unsigned im_features_find(void) {
    enum { NEON = 12, VFPV4 = 16 };

    return if_announced(AT_HWCAP, NEON, IM_FEATURE_NEON) |
           if_announced(AT_HWCAP, VFPV4, IM_FEATURE_FMA);
}
#endif

#else

unsigned im_features_find(void) {
    return 0;
}

#endif
