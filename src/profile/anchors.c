/* Runtimes lose the name of a convolution that they fuse, and sometimes every name. This finds such
 * a layer by its place: before the layers that the stage does name, or else after those of the
 * stages that feed it. Kind, edges and sizes must agree. */
#include <stdlib.h>
#include <string.h>

#include "profile/tracer.h"

enum { MOST_VISITS = 256, FARTHEST_TWIN = 1024 };

struct search {
    const struct im_tracer *tracer;
    const struct im_traced_stage *traced;
    GPtrArray *queue, *candidates; /* struct im_site */
};

static bool may_vanish(const struct im_site *site) {
    return site->kind >= IM_KIND_PAD && site->kind <= IM_KIND_IDENTITY;
}

static bool is_candidate(const struct im_traced_stage *traced, const struct im_site *site) {
    /* A stage that got only a layer's name, such as its bias, may stand in a later one. */
    bool open = !site->last || (!may_vanish(site) && site->last->stage.index > traced->stage.index);

    return site->kind == traced->kind && !site->core && open;
}

static void visit(struct search *search, struct im_site *site) {
    if (!site || site->settled || !site->live || search->queue->len >= MOST_VISITS ||
        g_ptr_array_find(search->queue, site, NULL) ||
        g_ptr_array_find(search->candidates, site, NULL))
        return;
    if (is_candidate(search->traced, site))
        g_ptr_array_add(search->candidates, site);
    /* A reshape that also makes an output may be kept for that, and be passed by otherwise. */
    if (site->last ? im_kind_only_moves(site->kind) : may_vanish(site))
        g_ptr_array_add(search->queue, site);
}

static void search_back(struct search *search) {
    g_ptr_array_extend(search->queue, search->traced->sites, NULL, NULL);
    for (size_t i = 0; i < search->queue->len; i++) {
        const struct im_layer *layer = ((struct im_site *)search->queue->pdata[i])->layer;

        for (size_t j = 0; j < layer->input_count; j++)
            visit(search, im_tracer_producer(search->tracer, layer->inputs[j]));
    }
}

static void visit_consumers(struct search *search, const struct im_tensor *tensor) {
    for (size_t i = 0; tensor && i < MIN(tensor->consumer_count, MOST_VISITS); i++)
        visit(search, im_tracer_site(search->tracer, tensor->consumers[i]));
}

static void search_forward(struct search *search) {
    const struct im_graph *scope = search->traced->scope;
    const struct im_traced_stage *feeder = im_traced_upstream(search->traced, 0);

    if (feeder)
        g_ptr_array_extend(search->queue, feeder->sites, NULL, NULL);
    for (size_t i = 0; !feeder && i < scope->input_count; i++)
        visit_consumers(search, scope->inputs[i]);
    for (size_t i = 0; i < search->queue->len; i++) {
        const struct im_layer *layer = ((struct im_site *)search->queue->pdata[i])->layer;

        for (size_t j = 0; j < layer->output_count; j++)
            visit_consumers(search, layer->outputs[j]);
    }
}

static bool feeds(const struct im_traced_stage *feeder, const struct im_traced_stage *traced) {
    for (size_t i = 0; i < traced->stage.input_count; i++) {
        if (im_traced_upstream(traced, i) == feeder)
            return true;
    }
    return false;
}

/* How many of the layer's inputs come straight from the stages that feed this one. */
static int agreeing_edges(const struct search *search, const struct im_site *site) {
    int count = 0;

    for (size_t i = 0; i < site->layer->input_count; i++) {
        const struct im_site *producer = im_tracer_producer(search->tracer, site->layer->inputs[i]);

        count += producer && producer->last && feeds(producer->last, search->traced);
    }
    return count;
}

static bool same_weight_size(const struct im_traced_stage *traced, const struct im_site *site) {
    const struct im_tensor *ours =
        traced->stage.node ? im_layer_input(traced->stage.node, 1) : NULL;
    const struct im_tensor *theirs = im_layer_input(site->layer, 1);

    return ours && theirs && im_shape_elements(&ours->shape) == im_shape_elements(&theirs->shape);
}

static int score(const struct search *search, const struct im_site *site) {
    enum { SAME_OUTPUT_SIZE = 4, SAME_WEIGHT_SIZE = 2, MOST_EDGES = 2 };

    return SAME_OUTPUT_SIZE * im_traced_fits(search->traced, site) +
           SAME_WEIGHT_SIZE * same_weight_size(search->traced, site) +
           MIN(agreeing_edges(search, site), MOST_EDGES);
}

static unsigned long serial_number(const struct im_traced_stage *traced) {
    const char *underscore = strrchr(traced->stage.name, '_');

    return underscore ? strtoul(underscore + 1, NULL, 10) : 0;
}

/* Twin layers differ only in their order, which OpenVINO's made-up names keep: Convolution_29. */
static size_t older_twins(const struct search *search, const struct im_site *site) {
    const GPtrArray *traced_stages = search->tracer->traced_stages;
    const struct im_traced_stage *traced = search->traced;
    size_t count = 0, end = MIN(traced_stages->len, traced->stage.index + FARTHEST_TWIN);

    for (size_t i = traced->stage.index + 1; i < end; i++) {
        const struct im_traced_stage *other = traced_stages->pdata[i];

        count += other->kind == traced->kind && !other->sites->len && other->stage.input_count &&
                 other->stage.inputs[0].stage == traced->stage.inputs[0].stage &&
                 im_traced_fits(other, site) &&
                 same_weight_size(other, site) == same_weight_size(traced, site) &&
                 serial_number(other) < serial_number(traced);
    }
    return count;
}

/* The nearest come first. */
static GPtrArray *best_candidates(const struct search *search) {
    GPtrArray *best = g_ptr_array_new();
    int best_score = -1;

    for (size_t i = 0; i < search->candidates->len; i++) {
        int points = score(search, search->candidates->pdata[i]);

        if (points > best_score)
            g_ptr_array_set_size(best, 0);
        if (points >= best_score)
            g_ptr_array_add(best, search->candidates->pdata[i]);
        best_score = MAX(best_score, points);
    }
    return best;
}

static struct im_site *find_core(struct search *search) {
    const struct im_traced_stage *traced = search->traced;
    bool named = traced->sites->len > 0;

    if (named)
        search_back(search);
    else if (traced->stage.input_count)
        search_forward(search);
    g_autoptr(GPtrArray) best = best_candidates(search);

    if (!best->len || (!named && !im_traced_fits(traced, best->pdata[0])))
        return NULL;
    if (named || best->len == 1 || may_vanish(best->pdata[0]))
        return best->pdata[0];
    g_ptr_array_sort(best, im_site_compare);
    size_t rank = older_twins(search, best->pdata[0]);

    return best->pdata[MIN(rank, best->len - 1)];
}

static bool needs_core(const struct im_traced_stage *traced) {
    for (size_t i = 0; i < traced->sites->len; i++) {
        if (((struct im_site *)traced->sites->pdata[i])->kind == traced->kind)
            return false;
    }
    if (traced->sites->len)
        return traced->kind != IM_KIND_OTHER && traced->kind < IM_KIND_PAD;
    return traced->kind != IM_KIND_REORDER && traced->kind != IM_KIND_CAST;
}

void im_tracer_find_cores(struct im_tracer *tracer) {
    for (size_t i = 0; i < tracer->traced_stages->len; i++) {
        struct im_traced_stage *traced = tracer->traced_stages->pdata[i];
        g_autoptr(GPtrArray) queue = g_ptr_array_new();
        g_autoptr(GPtrArray) candidates = g_ptr_array_new();
        struct im_site *core = needs_core(traced)
                                   ? find_core(&(struct search){tracer, traced, queue, candidates})
                                   : NULL;

        if (core)
            im_traced_claim(traced, core);
    }
}
