/* Layers that no name led to: each went into the stage before it or the one after it, or was
 * removed. Stages that no name led to: each is a part of a layer that the runtime took apart. */
#include <string.h>

#include "profile/tracer.h"

static bool is_tflite(const struct im_tracer *tracer) {
    return strcmp(tracer->stages->source->format, "tflite") == 0;
}

static bool is_loose(const struct im_site *site) {
    return site && !site->last && !site->opened && !site->settled && site->live &&
           site->kind != IM_KIND_PORT;
}

/* Such as Gelu, LayerNormalization or Attention, which stand for many layers and keep the name of
 * the last. */
static bool replaces_pattern(const struct im_step *step) {
    g_autofree char *word = im_kind_word(step->stage.op);

    for (size_t i = 0; i < step->sites->len; i++) {
        g_autofree char *own = im_kind_word(((struct im_site *)step->sites->pdata[i])->layer->op);

        if (strcmp(word, own) == 0)
            return false;
    }
    return step->kind == IM_KIND_OTHER || step->kind == IM_KIND_ELEMENTWISE ||
           step->kind == IM_KIND_RECURRENT;
}

/* The stage that all readers of the layer's outputs are in; else the first of them, or NULL. */
static struct im_step *reader_of(const struct im_tracer *tracer, const struct im_site *site,
                                 GHashTable *removed_before, bool *alone) {
    struct im_step *first = NULL;

    *alone = true;
    for (size_t i = 0; i < site->layer->output_count; i++) {
        const struct im_tensor *output = site->layer->outputs[i];

        for (size_t j = 0; output && j < output->consumer_count; j++) {
            struct im_site *consumer = im_tracer_site(tracer, output->consumers[j]);
            struct im_step *step = consumer->core ? consumer->core : consumer->last;

            if (consumer->settled || !consumer->live)
                continue;
            if (!step)
                step = g_hash_table_lookup(removed_before, consumer);
            *alone &= step && (!first || first == step);
            if (step && (!first || step->stage.index < first->stage.index))
                first = step;
        }
    }
    return first;
}

static bool takes_over(const struct im_step *step, bool is_pattern, const struct im_site *site) {
    if (site->kind == IM_KIND_IDENTITY || step->kind == IM_KIND_REORDER)
        return false;
    if (step->kind == IM_KIND_OTHER || step->kind == IM_KIND_RECURRENT ||
        strcmp(step->stage.op, "Subgraph") == 0)
        return is_pattern;
    if (site->kind == IM_KIND_TRANSPOSE)
        return step->kind == IM_KIND_PRODUCT;
    return site->kind == IM_KIND_ELEMENTWISE || site->kind == IM_KIND_QUANTIZE ||
           site->kind == IM_KIND_PAD;
}

static void fuse_into_readers(struct im_tracer *tracer, bool only_patterns) {
    g_autoptr(GHashTable) removed_before = g_hash_table_new(NULL, NULL);
    g_autofree bool *is_pattern = g_new0(bool, tracer->steps->len + 1);

    for (size_t i = 0; i < tracer->steps->len; i++)
        is_pattern[i] = replaces_pattern(tracer->steps->pdata[i]);
    for (size_t i = tracer->sites->len; i-- > 0;) {
        struct im_site *site = tracer->sites->pdata[i];
        bool alone;
        struct im_step *step =
            is_loose(site) ? reader_of(tracer, site, removed_before, &alone) : NULL;

        if (!step || (only_patterns && !(alone && is_pattern[step->stage.index])))
            continue;
        if (takes_over(step, is_pattern[step->stage.index], site))
            im_step_claim(step, site);
        else if (im_kind_only_moves(site->kind))
            g_hash_table_insert(removed_before, site, step);
    }
}

static bool is_read_elsewhere(const struct im_tracer *tracer, const struct im_tensor *tensor,
                              const struct im_step *step) {
    for (size_t i = 0; i < tensor->consumer_count; i++) {
        const struct im_site *consumer = im_tracer_site(tracer, tensor->consumers[i]);

        if (consumer->last && consumer->last != step && !consumer->settled)
            return true;
    }
    return false;
}

/* The last stage to make one of the layer's inputs, unless that input is seen outside it. */
static struct im_step *host_of(const struct im_tracer *tracer, const struct im_site *site) {
    struct im_step *host = NULL;
    bool open = false;

    for (size_t i = 0; i < site->layer->input_count; i++) {
        const struct im_tensor *input = site->layer->inputs[i];
        const struct im_site *producer = im_tracer_producer(tracer, input);

        if (!producer || producer->settled)
            continue;
        if (!producer->last)
            return NULL;
        if (host && producer->last->stage.index < host->stage.index)
            continue;
        open = (producer->last == host && open) ||
               (!producer->sealed && !is_read_elsewhere(tracer, input, producer->last));
        host = producer->last;
    }
    return open && !im_kind_only_moves(host->kind) ? host : NULL;
}

static void fuse_into_producers(struct im_tracer *tracer) {
    for (size_t i = 0; i < tracer->sites->len; i++) {
        struct im_site *site = tracer->sites->pdata[i];
        bool light = site->kind == IM_KIND_ELEMENTWISE || site->kind == IM_KIND_QUANTIZE;
        struct im_step *host = light && is_loose(site) ? host_of(tracer, site) : NULL;

        if (host)
            im_step_claim(host, site);
    }
}

static bool is_unexplained(const struct im_step *step) {
    return step->sites->len == 0 && !im_kind_only_moves(step->kind) && step->kind != IM_KIND_PORT;
}

static struct im_site *outermost_site(const struct im_step *step, bool last) {
    struct im_site *found = NULL;

    for (size_t i = 0; i < step->sites->len; i++) {
        struct im_site *site = step->sites->pdata[i];

        if (!site->settled && (!found || (site->order > found->order) == last))
            found = site;
    }
    return found;
}

/* As HardSwish becomes HardSigmoid and Mul. In TFLite, such a step belongs to the layer before. */
static bool may_be_taken_apart(const struct im_tracer *tracer, const struct im_site *site) {
    if (site->core && site->kind == IM_KIND_ELEMENTWISE)
        return !is_tflite(tracer) && replaces_pattern(site->core);
    return !site->core || site->kind == IM_KIND_OTHER || site->kind == IM_KIND_RECURRENT;
}

static bool may_be_part(const struct im_step *step, const struct im_site *whole) {
    if (step->kind == IM_KIND_PRODUCT)
        return whole->layer->macs != 0 || whole->kind == IM_KIND_OTHER;
    return step->kind != IM_KIND_QUANTIZE;
}

/* A layer's name stays with the last of its parts, so the others lead up to that one. */
static void join_later_parts(struct im_tracer *tracer) {
    g_autofree struct im_site **leads_to = g_new0(struct im_site *, tracer->steps->len + 1);

    for (size_t i = tracer->steps->len; i-- > 0;) {
        struct im_step *step = tracer->steps->pdata[i];

        if (leads_to[i] && is_unexplained(step) && may_be_part(step, leads_to[i]))
            im_step_claim(step, leads_to[i]);
        struct im_site *whole = step->sites->len ? outermost_site(step, false) : leads_to[i];

        if (whole && !may_be_taken_apart(tracer, whole))
            continue;
        for (size_t j = 0; whole && j < step->stage.input_count; j++) {
            if (step->stage.inputs[j].stage)
                leads_to[step->stage.inputs[j].stage->index] = whole;
        }
    }
}

/* TFLite's operators end with an activation and a quantization of their own. */
static void join_earlier_parts(struct im_tracer *tracer) {
    for (size_t i = 0; i < tracer->steps->len; i++) {
        struct im_step *step = tracer->steps->pdata[i];
        bool follows = step->kind == IM_KIND_ELEMENTWISE || step->kind == IM_KIND_QUANTIZE;
        const struct im_step *feeder = follows && is_unexplained(step) && step->stage.input_count
                                           ? im_step_upstream(step, 0)
                                           : NULL;
        struct im_site *whole = feeder ? outermost_site(feeder, true) : NULL;

        if (whole)
            im_step_claim(step, whole);
    }
}

void im_tracer_find_fused(struct im_tracer *tracer) {
    fuse_into_readers(tracer, true);
    fuse_into_producers(tracer);
    fuse_into_readers(tracer, false);
    join_later_parts(tracer);
    if (is_tflite(tracer))
        join_earlier_parts(tracer);
}
