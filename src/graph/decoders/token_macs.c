#include <string.h>

#include "graph/decoders/decoders.h"
#include "graph/feed.h"

/* Attention over OpenVINO's state has no sizes, and next to no work while that is empty. */
static bool is_counted(const struct im_graph *step) {
    for (size_t i = 0; !step->macs_complete && i < step->layer_count; i++) {
        const struct im_layer *layer = step->layers[i];

        if (layer->macs == IM_UNKNOWN && strcmp(layer->op, "ScaledDotProductAttention") != 0)
            return false;
    }
    return true;
}

void im_decoder_count_macs(struct im_graph *graph) {
    if (!graph->decoder || graph->decoder->macs_per_token || graph->decoder->obstacle)
        return;
    struct im_error unused = {0};
    g_autoptr(im_graph) step = im_graph_open(graph->file, &unused);

    if (!step)
        return;
    im_graph_size_feed(step, 0, 1);
    if (!im_graph_infer(step, &unused) || !is_counted(step))
        return;
    struct im_decoder *counted = im_arena_copy(graph->arena, graph->decoder, sizeof *counted);

    counted->macs_per_token = step->macs;
    graph->decoder = counted;
}
