/* From a capture to finished stages: the runtime's reader, then what is the same for all. */
#include <string.h>

#include "profile/tracer.h"
#include "util/log.h"

/* A runtime needs a reader in this folder, and a row here. */
static const struct {
    const char *times_kind; /* as its back end answers PROFILE */
    bool has_graph;         /* its answer to FINALIZED is a model in a format that we read */
    bool (*read)(struct im_tracer *, const struct im_capture *, struct im_error *);
    /* Where the model's file holds no graph: makes the one that stands in for it. */
    struct im_graph *(*make_source)(const struct im_capture *, struct im_error *);
} readers[] = {
    {.times_kind = "openvino-counters", .has_graph = true, .read = im_tracer_read_openvino},
    {.times_kind = "onnxruntime-trace", .has_graph = true, .read = im_tracer_read_onnxruntime},
    {.times_kind = "litert-events", .read = im_tracer_read_litert},
    {.times_kind = "llamacpp-nodes",
     .read = im_tracer_read_llamacpp,
     .make_source = im_llamacpp_graph},
};

/* Among layers with equal MACs, each of these outweighs all that follow it. */
static int weight_in(const struct im_traced_stage *traced, const struct im_site *site) {
    enum { USES_DATA = 8, SAME_KIND = 4, COMPUTES = 2, NOT_A_QUANTIZER = 1 };

    return USES_DATA * !site->settled +
           SAME_KIND * (site->kind == traced->kind && site->kind != IM_KIND_OTHER) +
           COMPUTES * !im_kind_only_moves(site->kind) +
           NOT_A_QUANTIZER * (site->kind != IM_KIND_QUANTIZE);
}

static const struct im_layer *main_layer(const struct im_traced_stage *traced) {
    const struct im_site *best = NULL;

    for (size_t i = 0; i < traced->sites->len; i++) {
        const struct im_site *site = traced->sites->pdata[i];
        int64_t macs = site->opened ? 0 : MAX(site->layer->macs, 0);
        int64_t best_macs = !best || best->opened ? 0 : MAX(best->layer->macs, 0);

        if (!best || macs > best_macs ||
            (macs == best_macs && weight_in(traced, site) > weight_in(traced, best)))
            best = site;
    }
    return best && !traced->opaque ? best->layer : NULL;
}

static void finish_stage(struct im_tracer *tracer, struct im_traced_stage *traced) {
    struct im_stage *stage = &traced->stage;

    stage->layer_count = traced->sites->len;
    stage->layers = im_arena_array(tracer->arena, stage->layer_count, sizeof *stage->layers);
    for (size_t i = 0; i < stage->layer_count; i++)
        stage->layers[i] = ((struct im_site *)traced->sites->pdata[i])->layer;
    stage->main_layer = main_layer(traced);
    bool converts = im_kind_only_moves(traced->kind) || traced->kind == IM_KIND_QUANTIZE ||
                    traced->kind == IM_KIND_PORT;

    /* Without the model's layers, only what no model holds is known to be inserted. */
    stage->conversion = tracer->stages->source->opaque ? traced->kind == IM_KIND_REORDER
                                                       : converts && !stage->layer_count;
}

static void list_folded(struct im_tracer *tracer) {
    struct im_stages *stages = tracer->stages;
    const struct im_graph *source = stages->source;

    stages->folded = im_arena_array(tracer->arena, source->layer_count, sizeof *stages->folded);
    for (size_t i = 0; i < source->layer_count; i++) {
        const struct im_layer *layer = source->layers[i];
        const struct im_site *site = im_tracer_site(tracer, layer);
        const struct im_tensor *output = im_layer_output(layer, 0);

        if (!site->last && !site->opened && site->kind != IM_KIND_PORT &&
            !(output && output->stored))
            stages->folded[stages->folded_count++] = layer;
    }
}

static struct im_stages *finish(struct im_tracer *tracer) {
    struct im_stages *stages = tracer->stages;

    stages->count = tracer->traced_stages->len;
    stages->items = im_arena_array(tracer->arena, stages->count, sizeof *stages->items);
    for (size_t i = 0; i < stages->count; i++) {
        struct im_traced_stage *traced = tracer->traced_stages->pdata[i];

        g_ptr_array_sort(traced->sites, im_site_compare);
        finish_stage(tracer, traced);
        stages->items[i] = &traced->stage;
    }
    im_tracer_share_macs(tracer);
    im_tracer_count_sizes(tracer);
    im_tracer_connect_layers(tracer);
    list_folded(tracer);
    if (stages->source->opaque)
        im_tracer_add_caveat(tracer, "The layers of this format cannot be read, so the rows are "
                                     "the runtime's stages under its own names.");
    return g_steal_pointer(&tracer->stages);
}

/* OpenVINO writes XML that is not well-formed if a name has a control character. The times alone
 * still give every stage, and each reader tells what it lacks without the graph. */
static struct im_graph *read_graph(const struct im_capture *capture) {
    struct im_error err = {0};

    if (!capture->graph_kind || strcmp(capture->graph_kind, "none") == 0)
        return NULL;
    struct im_graph *graph =
        im_graph_parse(capture->graph->data, capture->graph->size, "the runtime's graph", &err);

    if (!graph)
        im_log(IM_LOG_DETAIL, "%s", err.message);
    return graph;
}

struct im_stages *im_stages_from_capture(const struct im_graph *source,
                                         const struct im_capture *capture, struct im_error *err) {
    for (size_t i = 0; i < G_N_ELEMENTS(readers); i++) {
        if (g_strcmp0(readers[i].times_kind, capture->times_kind) != 0)
            continue;
        struct im_graph *made =
            readers[i].make_source ? readers[i].make_source(capture, err) : NULL;

        if (readers[i].make_source && !made)
            return NULL;
        g_autoptr(im_tracer) tracer = im_tracer_new(made ? made : source);

        tracer->stages->finalized = readers[i].has_graph ? read_graph(capture) : made;
        return readers[i].read(tracer, capture, err) ? finish(tracer) : NULL;
    }
    im_error_set(err, IM_ERR_RUNTIME, "the runtime has no per-layer counters");
    return NULL;
}

void im_stages_free(struct im_stages *stages) {
    if (!stages)
        return;
    im_graph_free(stages->finalized);
    im_graph_free(stages->own_source);
    im_arena_free(stages->arena);
}
