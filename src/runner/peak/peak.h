/* PEAK of protocol/worker_protocol.h: the workload that needs no runtime and no model. */
#ifndef IM_RUNNER_PEAK_PEAK_H
#define IM_RUNNER_PEAK_PEAK_H

#include "runner/peak/kernel.h"
#include "runner/worker/waits.h"

/* What later requests use again. Start from {0}. It lasts as long as the process. */
struct im_peak_state {
    uint8_t *buffer;
    size_t buffer_bytes;
    struct im_waits *waits;
};

/* `tuned` is a table such as im_tuned_kernels. */
bool im_peak_answer(struct im_peak_state *state, const struct im_kernel *tuned,
                    const struct im_buf *request, struct im_buf *answer, struct im_buf *data,
                    struct im_error *err);

#endif
