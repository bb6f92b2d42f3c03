/* The element types of ggml, by the numbers that GGUF files hold. */
#include "graph/gguf/gguf.h"

#define BLOCKS(title, weights, size)                                                               \
    {                                                                                              \
        .block = {.name = (title), .elements = (weights), .bytes = (size) }                        \
    }

static const struct {
    enum im_dtype plain;
    struct im_block_type block;
} types[] = {
    [0] = {.plain = IM_DTYPE_FLOAT32},   [1] = {.plain = IM_DTYPE_FLOAT16},
    [2] = BLOCKS("q4_0", 32, 18),        [3] = BLOCKS("q4_1", 32, 20),
    [6] = BLOCKS("q5_0", 32, 22),        [7] = BLOCKS("q5_1", 32, 24),
    [8] = BLOCKS("q8_0", 32, 34),        [9] = BLOCKS("q8_1", 32, 36),
    [10] = BLOCKS("q2_K", 256, 84),      [11] = BLOCKS("q3_K", 256, 110),
    [12] = BLOCKS("q4_K", 256, 144),     [13] = BLOCKS("q5_K", 256, 176),
    [14] = BLOCKS("q6_K", 256, 210),     [15] = BLOCKS("q8_K", 256, 292),
    [16] = BLOCKS("iq2_xxs", 256, 66),   [17] = BLOCKS("iq2_xs", 256, 74),
    [18] = BLOCKS("iq3_xxs", 256, 98),   [19] = BLOCKS("iq1_s", 256, 50),
    [20] = BLOCKS("iq4_nl", 32, 18),     [21] = BLOCKS("iq3_s", 256, 110),
    [22] = BLOCKS("iq2_s", 256, 82),     [23] = BLOCKS("iq4_xs", 256, 136),
    [24] = {.plain = IM_DTYPE_INT8},     [25] = {.plain = IM_DTYPE_INT16},
    [26] = {.plain = IM_DTYPE_INT32},    [27] = {.plain = IM_DTYPE_INT64},
    [28] = {.plain = IM_DTYPE_FLOAT64},  [29] = BLOCKS("iq1_m", 256, 56),
    [30] = {.plain = IM_DTYPE_BFLOAT16}, [34] = BLOCKS("tq1_0", 256, 54),
    [35] = BLOCKS("tq2_0", 256, 66),     [39] = BLOCKS("mxfp4", 32, 17),
    [40] = BLOCKS("nvfp4", 64, 36),      [41] = BLOCKS("q1_0", 128, 18),
    [42] = BLOCKS("q2_0", 64, 18),
};

void im_gguf_set_type(struct im_tensor *tensor, uint32_t number) {
    if (number >= G_N_ELEMENTS(types))
        return;
    tensor->type = types[number].plain;
    tensor->block_type = types[number].block.name ? &types[number].block : NULL;
}
