/* The figures of a result whose samples are requests to a language model. */
#ifndef IM_RESULT_GENERATION_H
#define IM_RESULT_GENERATION_H

#include "protocol/worker_protocol.h"
#include "result/result.h"

/* NULL for IM_PHASE_BOTH. */
extern const char *const im_phase_names[IM_PHASE_DECODE + 1];

bool im_result_generates(const struct im_result *result);
/* The typical time of a request, of its prompt, or of each later token. */
double im_result_phase_ms(const struct im_result *result, enum im_phase phase);
/* The same of what its profile calls an inference. */
double im_profile_latency_ms(const struct im_result *result);
/* IM_PHASE_BOTH for NULL. */
enum im_phase im_phase_named(const char *name);

/* An array of the rounds with each request's time replaced by that of a phase: until its first
 * token, or the mean of its later ones. Rounds that lack the phase are left out. */
GArray *im_rounds_of_phase(const struct im_round *rounds, size_t count, enum im_phase phase);
/* Sets the median and the percentiles of the times of all tokens but each request's first. */
void im_rounds_summarize_tokens(const struct im_round *rounds, size_t count,
                                struct im_figures *figures);
/* The median time of these new tokens, counted from 0, over all requests; NaN if there are none. */
double im_rounds_token_ms(const struct im_round *rounds, size_t count, size_t first, size_t end);

#endif
