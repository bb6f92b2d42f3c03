/* What a back end gives the generating loop: three hooks, and facts about the loaded decoder. */
#ifndef IM_RUNNER_BACKEND_DECODER_H
#define IM_RUNNER_BACKEND_DECODER_H

#include "protocol/buf.h"

struct im_model;

/* The part of LOAD that asks for a decoder. */
struct im_decoder_request {
    int64_t context;      /* the most tokens that the cache will hold; 0: no decoder is wanted */
    int64_t longest_feed; /* the most tokens in one feed */
    int64_t vocabulary;   /* as the host read it; 0 if it could not */
    struct im_buf traits; /* fields: the `traits` of graph/decoder.h */
};

/* Set by load(). The back end also reports, with im_model_effective(), what differs between
 * runtimes: `cache_type` ("f32", "f16", "u8", "q8_0", ...) and `prompt_logits` ("last" or "all").
 */
struct im_decoder_facts {
    int64_t vocabulary;  /* the length of the logits; 0 if the model was not loaded as a decoder */
    int64_t context;     /* the most tokens that it can hold as loaded; 0 if it has no limit */
    int64_t cache_bytes; /* when it holds the request's `context` tokens; 0 if unknown */
};

struct im_tokens {
    const int32_t *ids; /* within the vocabulary */
    size_t count;       /* from 1 to `longest_feed` */
    int64_t position;   /* of the first, which is how many the cache holds */
    bool timed;         /* else it only fills the cache, and belongs in no profile */
};

/* One sequence, on one thread. A decoder has one slot, and needs no inputs, infer() or outputs().
 */
struct im_decoder_hooks {
    /* Not timed. Forgets the tokens after the first `*keep`. A runtime that can only forget all of
     * them does that, and sets `*keep` to 0. It is also called before the first feed. */
    bool (*reset)(struct im_model *model, int64_t *keep, struct im_error *err);
    /* Timed. Appends the tokens, in as many calls of the runtime as that takes. */
    bool (*feed)(struct im_model *model, const struct im_tokens *tokens, struct im_error *err);
    /* Timed. Those that follow the last token fed, in the CPU's memory, and valid until the next
     * hook is called. NULL on failure. */
    const float *(*logits)(struct im_model *model, struct im_error *err);
};

#endif
