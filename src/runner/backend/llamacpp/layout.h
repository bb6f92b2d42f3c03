/* Where a build of llama.cpp keeps its parameters. No version or file name tells that, and its
 * archives have no headers, so a layout is known by the default value of each field. */
#ifndef IM_RUNNER_BACKEND_LLAMACPP_LAYOUT_H
#define IM_RUNNER_BACKEND_LLAMACPP_LAYOUT_H

#include "runner/backend/llamacpp/api.h"

/* The start of struct llama_model_params, in every known build. */
struct im_llama_model_start {
    void **devices; /* ends with NULL; NULL for all GPUs */
    const void *tensor_buft_overrides;
    int32_t n_gpu_layers, split_mode;
};

/* The start of struct llama_context_params, likewise. */
struct im_llama_context_start {
    uint32_t n_ctx, n_batch, n_ubatch, n_seq_max;
};

/* A later part of it, which moves as a whole. */
struct im_llama_context_hooks {
    bool (*cb_eval)(const struct im_ggml_tensor *node, bool ask, void *listener);
    void *cb_eval_user_data;
    int32_t type_k, type_v;
};

/* Offsets in struct llama_context_params. */
struct im_llama_layout {
    size_t hooks, flash_attention;
    bool flash_attention_is_bool; /* else an int32_t, where -1 is "auto" */
};

/* False if the defaults fit no known layout. */
bool im_llama_layout_find(const struct im_llama_block *model, const struct im_llama_block *context,
                          struct im_llama_layout *layout);

#endif
