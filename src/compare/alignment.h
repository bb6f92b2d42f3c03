/* Lines up two profiles through the layers of their models, however each runtime fused them. */
#ifndef IM_COMPARE_ALIGNMENT_H
#define IM_COMPARE_ALIGNMENT_H

#include "graph/graph.h"
#include "judge/comparison.h"

struct im_profiled {
    const struct im_graph *graph;
    const GPtrArray *passes; /* one or more struct im_profile_rows, of stages */
};

/* What the comparison found without the profiler. The layers are scaled to add up to it. */
struct im_overall {
    double baseline_ms;
    struct im_interval change;
    double alpha;
};

/* Those that stand out, then the rest, each by the size of the change. */
struct im_layer_changes im_align_layers(const struct im_profiled *baseline,
                                        const struct im_profiled *candidate,
                                        const struct im_overall *overall, struct im_arena *arena);

#endif
