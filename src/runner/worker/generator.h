/* The one generating loop, over a back end's three hooks. A request is a prompt and the tokens that
 * follow it, each chosen greedily. */
#ifndef IM_RUNNER_WORKER_GENERATOR_H
#define IM_RUNNER_WORKER_GENERATOR_H

#include "protocol/worker_protocol.h"
#include "runner/backend/backend.h"

/* As in LOAD. */
struct im_generator_plan {
    int64_t depth, prompt_tokens, new_tokens;
    enum im_phase phase;
};

struct im_generator;

/* Refuses a model that was not loaded as a decoder, or that cannot hold the plan. */
struct im_generator *im_generator_new(const struct im_backend *backend, struct im_model *model,
                                      const struct im_generator_plan *plan, struct im_error *err);
/* PROMPT. */
bool im_generator_read_prompt(struct im_generator *generator, const char *path,
                              struct im_error *err);

/* Not timed: brings the cache to where the next sample begins. */
bool im_generator_prepare(struct im_generator *generator, struct im_error *err);
/* One sample: a whole request, or the plan's phase of one. */
bool im_generator_time(struct im_generator *generator, int64_t *start_ns, int64_t *duration_ns,
                       struct im_error *err);
/* Drops the tokens' times so far, which were those of a warm-up or of the previous round. */
void im_generator_start_round(struct im_generator *generator);
/* Adds what RUN says of the round's tokens. */
void im_generator_report(const struct im_generator *generator, struct im_buf *answer,
                         struct im_buf *data);
/* The memory that the times keep resident, which is ours and not the runtime's. */
int64_t im_generator_resident_bytes(const struct im_generator *generator);

/* These answer OUTPUTS and LOGITS. */
bool im_generator_outputs(struct im_generator *generator, struct im_buf *answer,
                          struct im_buf *data, struct im_error *err);
bool im_generator_logits(struct im_generator *generator, const struct im_buf *request,
                         struct im_buf *answer, struct im_buf *data, struct im_error *err);

#endif
