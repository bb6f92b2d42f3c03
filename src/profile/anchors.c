/* Runtimes lose the name of a convolution that they fuse, and sometimes every name. This finds such
 * a layer by its place: before the layers that the stage does name, or else after those of the
 * stages that feed it. Kind, edges and sizes must agree. */
#include <stdlib.h>
#include <string.h>

#include "profile/tracer.h"

enum { MOST_VISITS = 256 };

struct search {
    const struct im_tracer *tracer;
    const struct im_step *step;
    GPtrArray *queue, *candidates; /* struct im_site */
};

static bool may_vanish(const struct im_site *site) {
    return site->kind >= IM_KIND_PAD && site->kind <= IM_KIND_IDENTITY;
}

static bool is_candidate(const struct im_step *step, const struct im_site *site) {
    /* A stage that got only a layer's name, such as its bias, may stand in a later one. */
    bool open = !site->last || (!may_vanish(site) && site->last->stage.index > step->stage.index);

    return site->kind == step->kind && !site->core && open;
}

static void visit(struct search *search, struct im_site *site) {
    if (!site || site->settled || !site->live || search->queue->len >= MOST_VISITS ||
        g_ptr_array_find(search->queue, site, NULL) ||
        g_ptr_array_find(search->candidates, site, NULL))
        return;
    if (is_candidate(search->step, site))
        g_ptr_array_add(search->candidates, site);
    /* A reshape that also makes an output may be kept for that, and be passed by otherwise. */
    if (site->last ? im_kind_only_moves(site->kind) : may_vanish(site))
        g_ptr_array_add(search->queue, site);
}

static void search_back(struct search *search) {
    g_ptr_array_extend(search->queue, search->step->sites, NULL, NULL);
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
    const struct im_graph *scope = search->step->scope;
    const struct im_step *feeder = im_step_upstream(search->step, 0);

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

static bool feeds(const struct im_step *feeder, const struct im_step *step) {
    for (size_t i = 0; i < step->stage.input_count; i++) {
        if (im_step_upstream(step, i) == feeder)
            return true;
    }
    return false;
}

/* How many of the layer's inputs come straight from the stages that feed this one. */
static int agreeing_edges(const struct search *search, const struct im_site *site) {
    int count = 0;

    for (size_t i = 0; i < site->layer->input_count; i++) {
        const struct im_site *producer = im_tracer_producer(search->tracer, site->layer->inputs[i]);

        count += producer && producer->last && feeds(producer->last, search->step);
    }
    return count;
}

static bool same_weight_size(const struct im_step *step, const struct im_site *site) {
    const struct im_tensor *ours = step->stage.node ? im_layer_input(step->stage.node, 1) : NULL;
    const struct im_tensor *theirs = im_layer_input(site->layer, 1);

    return ours && theirs && im_shape_elements(&ours->shape) == im_shape_elements(&theirs->shape);
}

static int score(const struct search *search, const struct im_site *site) {
    return 4 * im_step_fits(search->step, site) + 2 * same_weight_size(search->step, site) +
           MIN(agreeing_edges(search, site), 2);
}

static unsigned long serial_number(const struct im_step *step) {
    const char *underscore = strrchr(step->stage.name, '_');

    return underscore ? strtoul(underscore + 1, NULL, 10) : 0;
}

/* Twin layers differ only in their order, which OpenVINO's made-up names keep: Convolution_29. */
static size_t older_twins(const struct search *search, const struct im_site *site) {
    const GPtrArray *steps = search->tracer->steps;
    const struct im_step *step = search->step;
    size_t count = 0, end = MIN(steps->len, step->stage.index + 4 * MOST_VISITS);

    for (size_t i = step->stage.index + 1; i < end; i++) {
        const struct im_step *other = steps->pdata[i];

        count += other->kind == step->kind && !other->sites->len && other->stage.input_count &&
                 other->stage.inputs[0].stage == step->stage.inputs[0].stage &&
                 im_step_fits(other, site) &&
                 same_weight_size(other, site) == same_weight_size(step, site) &&
                 serial_number(other) < serial_number(step);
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
    const struct im_step *step = search->step;
    bool named = step->sites->len > 0;

    if (named)
        search_back(search);
    else if (step->stage.input_count)
        search_forward(search);
    g_autoptr(GPtrArray) best = best_candidates(search);

    if (!best->len || (!named && !im_step_fits(step, best->pdata[0])))
        return NULL;
    if (named || best->len == 1 || may_vanish(best->pdata[0]))
        return best->pdata[0];
    g_ptr_array_sort(best, im_site_compare);
    size_t rank = older_twins(search, best->pdata[0]);

    return best->pdata[MIN(rank, best->len - 1)];
}

static bool needs_core(const struct im_step *step) {
    for (size_t i = 0; i < step->sites->len; i++) {
        if (((struct im_site *)step->sites->pdata[i])->kind == step->kind)
            return false;
    }
    if (step->sites->len)
        return step->kind != IM_KIND_OTHER && step->kind < IM_KIND_PAD;
    return step->kind != IM_KIND_REORDER && step->kind != IM_KIND_CAST;
}

void im_tracer_find_cores(struct im_tracer *tracer) {
    for (size_t i = 0; i < tracer->steps->len; i++) {
        struct im_step *step = tracer->steps->pdata[i];
        g_autoptr(GPtrArray) queue = g_ptr_array_new();
        g_autoptr(GPtrArray) candidates = g_ptr_array_new();
        struct im_site *core =
            needs_core(step) ? find_core(&(struct search){tracer, step, queue, candidates}) : NULL;

        if (core)
            im_step_claim(step, core);
    }
}
