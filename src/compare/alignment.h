/* Lines up two profiles through the layers of their models, however each runtime fused them. */
#ifndef IM_COMPARE_ALIGNMENT_H
#define IM_COMPARE_ALIGNMENT_H

#include "base/json.h"
#include "graph/graph.h"

struct im_profiled {
    const struct im_graph *graph;
    const json_t *passes; /* one or more `stages` of a profile */
    double total_ms;      /* without the profiler; each pass is scaled to it */
};

/* A candidate's `layers`, the largest change first: see docs/compare.md. */
json_t *im_align_layers(const struct im_profiled *baseline, const struct im_profiled *candidate);

#endif
