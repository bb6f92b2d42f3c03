/* What a case that generates asks of its model: the lengths of a request, and its prompt. */
#ifndef IM_MEASURE_GENERATION_H
#define IM_MEASURE_GENERATION_H

#include "graph/graph.h"
#include "options/settings.h"
#include "result/generation.h"

struct im_generation {
    const struct im_decoder *decoder;
    int64_t depth, prompt_tokens, new_tokens;
    enum im_phase phase;   /* what a sample is: a whole request, its prompt, or one new token */
    const int32_t *tokens; /* all of --tokens; NULL for seeded ones */
    size_t token_count;
    int64_t file_bytes; /* of the model, with its weights */
};

/* Leaves `*generation` NULL if the model is timed one call at a time. Otherwise it lives in the
 * settings' arena, and the settings are given the lengths that were left open. */
bool im_generation_plan(const struct im_graph *graph, struct im_settings *settings,
                        const struct im_generation **generation, struct im_error *err);
/* The depth, the prompt and the new tokens together. */
int64_t im_generation_length(const struct im_generation *generation);
/* Refuses a model whose weights and cache exceed the memory. An unknown size is no error. */
bool im_generation_check_memory(const struct im_generation *generation, const char *model,
                                int64_t memory_bytes, struct im_error *err);
/* The tokens in the cache when a new one is fed, in the mean over a request. */
int64_t im_generation_mean_depth(const struct im_generation *generation);
/* The tokens of the depth and the prompt, as PROMPT takes them. */
GBytes *im_generation_prompt(const struct im_generation *generation,
                             const struct im_settings *settings, int64_t vocabulary,
                             struct im_error *err);

#endif
