/* What the files beside a decoder say of it: genai_config.json, or Hugging Face's config.json. */
#ifndef IM_GRAPH_DECODERS_CONFIG_H
#define IM_GRAPH_DECODERS_CONFIG_H

#include "graph/graph.h"

/* NULL or 0 where they say nothing. */
struct im_decoder_config {
    const char *architecture; /* in the graph's arena */
    int64_t vocabulary, context, blocks, head_size;
};

struct im_decoder_config im_decoder_read_config(const struct im_graph *graph);

#endif
