/* The tensors of one classic interpreter: those of its first subgraph, or of a signature. */
#ifndef IM_RUNNER_BACKEND_LITERT_CLASSIC_SLOT_H
#define IM_RUNNER_BACKEND_LITERT_CLASSIC_SLOT_H

#include "runner/backend/litert/classic_api.h"
#include "runner/backend/litert/common.h"

struct im_classic_slot {
    const struct im_classic_api *api;
    void *interpreter;
    void *runner; /* of a signature, or NULL */
};

bool im_classic_choose_signature(struct im_classic_slot *slot, const char *signature,
                                 struct im_error *err);
/* Fills the model's inputs, with the shapes that the request asks for. */
bool im_classic_read_inputs(const struct im_classic_slot *slot, struct im_model *model,
                            const struct im_load_request *request, struct im_error *err);
/* Takes effect with im_classic_allocate(). */
bool im_classic_resize(const struct im_classic_slot *slot, size_t index,
                       const struct im_shape *shape, struct im_error *err);
bool im_classic_allocate(const struct im_classic_slot *slot, struct im_error *err);
bool im_classic_fill(const struct im_classic_slot *slot, size_t index, const void *bytes,
                     size_t size, struct im_error *err);
bool im_classic_add_outputs(const struct im_classic_slot *slot, struct im_buf *answer,
                            struct im_buf *data, struct im_error *err);

#endif
