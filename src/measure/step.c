#include "measure/step.h"

#include <math.h>

#include "graph/feed.h"

/* Of the depth within a group. Attention slows with it, and must not seem to have been paused. */
static const double group_growth = 1.25;

static struct im_graph *open_graph(const struct im_graph *model, const char *signature,
                                   const struct im_generation *step, struct im_error *err) {
    struct im_graph_request request = {.signature = signature};
    g_autoptr(im_graph) graph = im_graph_open_with(model->file, &request, err);

    if (graph && step && step->phase == IM_PHASE_DECODE)
        im_graph_size_feed(graph, im_generation_mean_depth(step), 1);
    else if (graph && step)
        im_graph_size_feed(graph, step->depth, step->prompt_tokens);
    return graph && im_graph_infer(graph, err) ? g_steal_pointer(&graph) : NULL;
}

/* A branch that the step does not take may contradict its shapes. They then stay open. */
struct im_graph *im_step_graph(const struct im_graph *model, const char *signature,
                               const struct im_generation *step, struct im_error *err) {
    struct im_error contradiction = {0};
    struct im_graph *graph = open_graph(model, signature, step, &contradiction);

    return graph ? graph : open_graph(model, signature, NULL, err);
}

uint64_t im_step_group(const struct im_generation *step, int64_t number) {
    int64_t deeper = step->phase == IM_PHASE_DECODE ? number % (step->new_tokens - 1) : 0;

    return (uint64_t)(log1p((double)deeper / (double)(step->depth + step->prompt_tokens)) /
                      log(group_growth));
}
