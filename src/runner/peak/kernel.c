#include "runner/peak/kernel.h"

#include <string.h>

enum { FIRST_OPERAND = 2, SECOND_OPERAND = 3 };
/* Few, so that f16 holds every sum exactly. */
enum { CHECKED_TURNS = 5, CHECKED_STEPS = 3, CHECKED_PASSES = 2 };
enum { HALF_FRACTION_BITS = 10, HALF_BIAS = 15, HALF_TWO = 0x4000, HALF_THREE = 0x4200 };

static void fill(uint8_t *operand, const void *element, size_t size) {
    for (size_t at = 0; at < IM_OPERAND_BYTES; at += size)
        memcpy(operand + at, element, size);
}

/* bf16 is the upper half of a float. */
static uint16_t upper_half(float value) {
    uint32_t bits;

    memcpy(&bits, &value, sizeof bits);
    return (uint16_t)(bits >> 16);
}

void im_registers_fill(struct im_registers *registers, enum im_dtype operands) {
    for (size_t i = 0; i < 2; i++) {
        uint8_t byte = i ? SECOND_OPERAND : FIRST_OPERAND;
        float real = byte;
        uint16_t half = operands == IM_DTYPE_FLOAT16    ? (i ? HALF_THREE : HALF_TWO)
                        : operands == IM_DTYPE_BFLOAT16 ? upper_half(real)
                                                        : byte;

        if (operands == IM_DTYPE_FLOAT32)
            fill(registers->operands[i], &real, sizeof real);
        else if (operands == IM_DTYPE_INT8)
            fill(registers->operands[i], &byte, sizeof byte);
        else
            fill(registers->operands[i], &half, sizeof half);
    }
    memset(registers->sums, 0, sizeof registers->sums);
}

/* Of an f16 that holds a whole number; 0 for one that is under 1 or no number. */
static uint32_t whole_of_half(uint32_t bits) {
    uint32_t one = 1U << HALF_FRACTION_BITS, exponent = bits / one;

    return exponent < HALF_BIAS || exponent > 2 * HALF_BIAS
               ? 0
               : (one + bits % one) << (exponent - HALF_BIAS) >> HALF_FRACTION_BITS;
}

static uint32_t add_up(const uint8_t *sums, enum im_dtype type) {
    uint32_t total = 0, word;
    float real;

    for (size_t at = 0; at < IM_SUMS_BYTES; at += sizeof word) {
        memcpy(&word, sums + at, sizeof word);
        memcpy(&real, sums + at, sizeof real);
        if (type == IM_DTYPE_FLOAT32)
            total += real >= 0 && real < (float)INT32_MAX ? (uint32_t)real : 0;
        else if (type == IM_DTYPE_FLOAT16)
            total += whole_of_half(word >> 16) + whole_of_half(word & UINT16_MAX);
        else
            total += word;
    }
    return total;
}

/* No two words are alike, so one that is missed or read twice shows. */
static bool reads_right(const struct im_kernel *kernel, struct im_registers *registers) {
    enum { WORDS = CHECKED_STEPS * IM_WALK_STEP_BYTES / sizeof(uint32_t) };
    _Alignas(IM_WALK_LINE_BYTES) uint32_t words[WORDS];
    uint32_t total = 0;

    for (uint32_t i = 0; i < WORDS; i++) {
        words[i] = i * i * i + 1;
        total += words[i];
    }
    kernel->read(&(struct im_walk){.start = (const uint8_t *)words,
                                   .gap = CHECKED_STEPS * IM_WALK_LINE_BYTES,
                                   .stride = IM_WALK_LINE_BYTES,
                                   .steps = CHECKED_STEPS,
                                   .passes = CHECKED_PASSES},
                 registers->sums);
    return add_up(registers->sums, IM_DTYPE_UINT32) == CHECKED_PASSES * total;
}

bool im_kernel_is_right(const struct im_kernel *kernel) {
    struct im_registers registers;

    im_registers_fill(&registers, kernel->operands);
    if (kernel->read)
        return reads_right(kernel, &registers);
    kernel->multiply(registers.operands, CHECKED_TURNS, registers.sums);
    return add_up(registers.sums, kernel->sums) ==
           CHECKED_TURNS * kernel->macs_per_turn * FIRST_OPERAND * SECOND_OPERAND;
}
