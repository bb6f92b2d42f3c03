/* Lines up two profiles through the layers of their models, however each runtime fused them. */
#ifndef IM_COMPARE_ALIGNMENT_H
#define IM_COMPARE_ALIGNMENT_H

#include "graph/graph.h"
#include "stats/interval.h"
#include "util/json.h"

struct im_profiled {
    const struct im_graph *graph;
    const json_t *passes; /* one or more `stages` of a profile */
};

/* What the comparison found without the profiler. The layers are scaled to add up to it. */
struct im_overall {
    double baseline_ms;
    struct im_interval change;
    double alpha;
};

/* A candidate's `layers`: those that stand out, then the rest, each by the size of the change. */
json_t *im_align_layers(const struct im_profiled *baseline, const struct im_profiled *candidate,
                        const struct im_overall *overall);
/* Whether a row's change in time is more than noise. */
bool im_layer_stands_out(const json_t *layer);

#endif
