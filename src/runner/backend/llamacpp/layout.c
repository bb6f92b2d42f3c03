#include "runner/backend/llamacpp/layout.h"

#include <string.h>

#include "runner/backend/support.h"

enum { F16 = 1, SPLIT_BY_LAYER = 1, DEFAULT_THREADS = 4, ALL_LAYERS = 999 };
/* Counts have been added before the threads, and a type of context after them. */
enum { MOST_ADDED_COUNTS = 8, MOST_ADDED_TYPES = 1 };

/* From rope_freq_base to yarn_orig_ctx. */
struct positions {
    float base, scale, extrapolation, attention, beta_fast, beta_slow;
    uint32_t original_context;
};

/* What follows the hooks where flash attention is a bool. */
struct old_end {
    void *abort_callback, *abort_callback_data;
    uint8_t embeddings, offload_kqv, flash_attn, no_perf;
};

struct reader {
    const struct im_llama_block *block;
    size_t at;
};

/* Moves on only if the next bytes are these. */
static bool accept(struct reader *reader, const void *expected, size_t size) {
    bool same = memcmp(reader->block->bytes + reader->at, expected, size) == 0;

    reader->at += same ? size : 0;
    return same;
}

static bool accept_number(struct reader *reader, int32_t number) {
    return accept(reader, &number, sizeof number);
}

static bool accept_positions(struct reader *reader) {
    static const struct positions known[] = {
        {.extrapolation = -1, .attention = 1, .beta_fast = 32, .beta_slow = 1},
        {.extrapolation = -1, .attention = -1, .beta_fast = -1, .beta_slow = -1},
    };

    if (!accept(reader, &known[0], sizeof *known) && !accept(reader, &known[1], sizeof *known))
        return false;
    /* defrag_thold, which 1.0 dropped. */
    accept(reader, &(float){-1}, sizeof(float));
    return true;
}

/* Counts that are 0, or 1 for one output a sequence, and then both numbers of threads. */
static bool accept_threads(struct reader *reader) {
    static const int32_t threads[] = {DEFAULT_THREADS, DEFAULT_THREADS};

    for (int i = 0; i < MOST_ADDED_COUNTS; i++) {
        if (!accept_number(reader, 0))
            accept_number(reader, 1);
    }
    return accept(reader, threads, sizeof threads);
}

/* The types of scaling, pooling and attention, each left to the model. */
static bool accept_types(struct reader *reader) {
    static const int32_t unspecified[] = {-1, -1, -1};

    for (int i = 0; i < MOST_ADDED_TYPES; i++)
        accept_number(reader, 0);
    return accept(reader, unspecified, sizeof unspecified);
}

static bool is_known_model(const struct im_llama_block *block) {
    struct im_llama_model_start start;

    memcpy(&start, block, sizeof start);
    return !start.devices && !start.tensor_buft_overrides && start.split_mode == SPLIT_BY_LAYER &&
           (start.n_gpu_layers == 0 || start.n_gpu_layers == -1 ||
            start.n_gpu_layers == ALL_LAYERS);
}

bool im_llama_layout_find(const struct im_llama_block *model, const struct im_llama_block *context,
                          struct im_llama_layout *layout) {
    static const struct im_llama_context_start start = {
        .n_ctx = 512, .n_batch = 2048, .n_ubatch = 512, .n_seq_max = 1};
    static const struct im_llama_context_hooks hooks = {.type_k = F16, .type_v = F16};
    static const struct old_end end = {.offload_kqv = true, .no_perf = true};
    struct reader reader = {.block = context};

    if (!is_known_model(model) || !accept(&reader, &start, sizeof start) ||
        !accept_threads(&reader) || !accept_types(&reader))
        return false;
    layout->flash_attention = reader.at;
    layout->flash_attention_is_bool = !accept_number(&reader, -1);
    if (!accept_positions(&reader))
        return false;
    layout->hooks = reader.at = (reader.at + sizeof(void *) - 1) / sizeof(void *) * sizeof(void *);
    if (!accept(&reader, &hooks, sizeof hooks))
        return false;
    if (!layout->flash_attention_is_bool)
        return true;
    layout->flash_attention = reader.at + offsetof(struct old_end, flash_attn);
    return accept(&reader, &end, offsetof(struct old_end, no_perf) + sizeof end.no_perf);
}
