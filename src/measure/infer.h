/* Untimed inferences on values that travel with the request, and leave no file on the target. */
#ifndef IM_MEASURE_INFER_H
#define IM_MEASURE_INFER_H

#include "measure/outputs.h"

/* An input of the loaded model, in the runtime's order. */
struct im_infer_port {
    const struct im_input *input; /* of the plan that the case is fed from: see im_case_fed() */
    enum im_dtype type;           /* as the runtime wants it */
};

size_t im_infer_port_count(const struct im_worker *worker);
struct im_infer_port im_infer_port(const struct im_worker *worker, size_t index);

struct im_infer_value {
    const struct im_shape *shape;
    GBytes *bytes;
};

/* Start from {0}. */
struct im_inferred {
    struct im_outputs *sets; /* they point into this, and are not to be freed */
    size_t count;
    bool refused; /* the runtime failed on the set after these */
    struct im_arena *arena;
    struct im_reply reply;
};

/* `values` has one for each port of the first set, then those of the second, and so on. The worker
 * forgets the sets that it held. Clear `inferred` after a failure too. */
bool im_worker_infer(struct im_worker *worker, const struct im_infer_value *values,
                     size_t set_count, struct im_inferred *inferred, struct im_error *err);
void im_inferred_clear(struct im_inferred *inferred);

#endif
