/* What is said to a worker that holds a decoder. */
#ifndef IM_MEASURE_DECODER_H
#define IM_MEASURE_DECODER_H

#include "measure/worker.h"

/* Adds LOAD's fields for a case that generates. */
void im_worker_ask_for_decoder(const struct im_generation *generation, struct im_buf *fields);
/* After LOAD: records what its answer says of the decoder, and sends the prompt. */
bool im_worker_send_prompt(struct im_worker *worker, const struct im_buf *answer,
                           struct im_error *err);
/* Gives `round` the tokens' times that RUN's DATA begins with, and the result the tokens. */
void im_worker_read_tokens(struct im_worker *worker, const struct im_reply *reply,
                           struct im_round *round);

int64_t im_worker_vocabulary(const struct im_worker *worker);
/* Feeds the tokens after those fed before, or with `reset` to an empty cache. Fills `logits`, which
 * has room for the vocabulary. The worker can time nothing afterwards. */
bool im_worker_logits(struct im_worker *worker, bool reset, const int32_t *tokens, size_t count,
                      float *logits, struct im_error *err);

#endif
