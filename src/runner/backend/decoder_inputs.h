/* The values that an exported decoder takes with each call, whichever runtime runs it. */
#ifndef IM_RUNNER_BACKEND_DECODER_INPUTS_H
#define IM_RUNNER_BACKEND_DECODER_INPUTS_H

#include "protocol/decoder_ports.h"
#include "runner/backend/support.h"

/* Writes all elements of an input that is no cache. If it has room for more tokens than there are,
 * token 0 pads it, at the positions that follow. */
void im_decoder_fill(enum im_decoder_role role, const struct im_port *port,
                     const struct im_tokens *tokens, void *bytes);
/* The last row of an output of logits, which has `size` bytes. It is in `bytes` if they are of
 * float32, and else in `converted`. NULL on failure. */
const float *im_decoder_last_logits(const struct im_model *model, enum im_dtype type,
                                    const void *bytes, size_t size, struct im_buf *converted,
                                    struct im_error *err);

static inline bool im_decoder_is_wanted(const struct im_load_request *request) {
    return request->decoder.context > 0;
}

/* The rest is for models whose calls take any number of tokens. The runtime reads and writes our
 * memory, so the cache that one call gives is what the next takes. */

struct im_decoder_tensor {
    struct im_port port; /* with its shape in the present call */
    void *bytes;
    bool on_device;
};

struct im_decoder_input {
    enum im_decoder_role role;
    int token_axis; /* -1 if it has none */
    struct im_decoder_tensor given;
    struct im_decoder_tensor next; /* of a cache: the output that continues it */
};

struct im_decoder_inputs {
    struct im_decoder_input *items;
    size_t count;
    bool shared; /* each cache and its output are one buffer, of the whole context */
    bool has_cache_branch;
    bool can_forget; /* the last tokens, while it keeps those before them */
    int64_t context, held;
    bool lists_calls;
    struct im_buf calls; /* an im_call_mark for each */
};

struct im_cache_place {
    bool may_share; /* the runtime can append to a cache in place, if the model can */
    /* Optional: memory of the device. Else the cache is in the CPU's. */
    bool (*allocate)(struct im_model *model, size_t size, void **bytes, struct im_error *err);
};

/* From the request's traits. Sets the model's facts, and reports them. */
bool im_decoder_inputs_create(struct im_decoder_inputs *inputs, struct im_model *model,
                              const struct im_load_request *load, struct im_cache_place place,
                              struct im_error *err);
void im_decoder_inputs_reset(struct im_decoder_inputs *inputs, int64_t *keep);
/* Sets the inputs for each call that the tokens take, and has `call` make it. */
bool im_decoder_inputs_feed(struct im_decoder_inputs *inputs, struct im_model *model,
                            const struct im_tokens *tokens,
                            bool (*call)(struct im_model *model, struct im_error *err),
                            struct im_error *err);

#endif
