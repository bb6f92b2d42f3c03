/* llama.cpp, through libllama. It only generates. */
#include "runner/backend/llamacpp/model.h"

enum { SEQUENCE = 0, TO_THE_END = -1, LAST_TOKEN = -1 };

/* A recurrent model cannot go back, and says so. */
static bool reset(struct im_model *model, int64_t *keep, struct im_error *err) {
    const struct im_llama_model *self = (struct im_llama_model *)model;
    const struct im_llama_api *api = self->api;
    void *memory = api->llama_get_memory(self->context);

    if (!memory)
        return im_fail(err, IM_ERR_RUNTIME,
                       "the model keeps no cache, so it does not generate token by token");
    if (*keep > 0 && api->llama_memory_seq_rm(memory, SEQUENCE, (int32_t)*keep, TO_THE_END) &&
        api->llama_memory_seq_pos_max(memory, SEQUENCE) + 1 == *keep)
        return true;
    *keep = 0;
    api->llama_memory_clear(memory, false);
    return true;
}

static bool feed(struct im_model *model, const struct im_tokens *tokens, struct im_error *err) {
    const struct im_llama_model *self = (struct im_llama_model *)model;
    const struct im_llama_api *api = self->api;

    if (self->nodes)
        im_llama_nodes_start_feed(self->nodes, tokens->timed);
    for (size_t done = 0; done < tokens->count; done += self->batch) {
        size_t count = tokens->count - done < self->batch ? tokens->count - done : self->batch;

        if (api->llama_decode(self->context,
                              api->llama_batch_get_one(tokens->ids + done, (int32_t)count)) != 0)
            return im_llama_fail(self->library, "it cannot decode the tokens", err);
    }
    /* A GPU would finish this work within the next timed feed. */
    if (!tokens->timed)
        api->llama_synchronize(self->context);
    return true;
}

static const float *logits(struct im_model *model, struct im_error *err) {
    const struct im_llama_model *self = (struct im_llama_model *)model;
    const float *values = self->api->llama_get_logits_ith(self->context, LAST_TOKEN);

    if (!values)
        im_llama_fail(self->library, "the model gives no logits", err);
    return values;
}

static bool properties(struct im_model *model, struct im_buf *data, struct im_error *err) {
    const struct im_buf *records = &((struct im_llama_model *)model)->properties;

    (void)err;
    im_buf_append(data, records->data, records->size);
    return true;
}

const struct im_backend im_llamacpp_backend = {
    .name = "llamacpp",
    .title = "llama.cpp",
    .markers = {"llama_decode"},
    .open = im_llama_open,
    .list_devices = im_llama_list_devices,
    .load = im_llama_load,
    .decoder = &(const struct im_decoder_hooks){.reset = reset, .feed = feed, .logits = logits},
    .properties = properties,
    .profile = im_llama_profile,
};
