#include "protocol/decoder_ports.h"

#include <string.h>

static const struct {
    const char *name;
    enum im_decoder_role role;
} roles[] = {
    {.name = "input_ids", .role = IM_ROLE_TOKENS},
    {.name = "tokens", .role = IM_ROLE_TOKENS},
    {.name = "token_ids", .role = IM_ROLE_TOKENS},
    {.name = "position_ids", .role = IM_ROLE_POSITIONS},
    {.name = "cache_position", .role = IM_ROLE_POSITIONS},
    {.name = "input_pos", .role = IM_ROLE_POSITIONS},
    {.name = "positions", .role = IM_ROLE_POSITIONS},
    {.name = "attention_mask", .role = IM_ROLE_PADDING_MASK},
    {.name = "mask", .role = IM_ROLE_CAUSAL_MASK},
    {.name = "attn_mask", .role = IM_ROLE_CAUSAL_MASK},
    {.name = "beam_idx", .role = IM_ROLE_BEAMS},
    {.name = "use_cache_branch", .role = IM_ROLE_CACHE_BRANCH},
    {.name = "num_logits_to_keep", .role = IM_ROLE_LOGIT_ROWS},
    {.name = "param_tensor", .role = IM_ROLE_CACHE_SPAN},
};

enum im_decoder_role im_decoder_role_of(const char *input) {
    for (size_t i = 0; i < sizeof roles / sizeof *roles; i++) {
        if (strcmp(roles[i].name, input) == 0)
            return roles[i].role;
    }
    return IM_ROLE_OTHER;
}

bool im_decoder_role_takes(enum im_decoder_role role, enum im_dtype type) {
    bool whole = type == IM_DTYPE_INT32 || type == IM_DTYPE_INT64;

    switch (role) {
    case IM_ROLE_OTHER:
        return false;
    case IM_ROLE_CAUSAL_MASK:
        return type == IM_DTYPE_BOOL || type == IM_DTYPE_FLOAT32 || type == IM_DTYPE_FLOAT16;
    case IM_ROLE_PADDING_MASK:
    case IM_ROLE_CACHE_BRANCH:
        return whole || type == IM_DTYPE_BOOL || type == IM_DTYPE_FLOAT32;
    default:
        return whole;
    }
}

bool im_decoder_reads_logits(enum im_dtype type) {
    return type == IM_DTYPE_FLOAT32 || type == IM_DTYPE_FLOAT16 || type == IM_DTYPE_BFLOAT16;
}
