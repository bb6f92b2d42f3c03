/* Layers that no name led to: each went into the stage before it or the one after it, or was
 * removed. Stages that no name led to: each is a part of a layer that the runtime took apart. */
#include <string.h>

#include "graph/op_names.h"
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
static bool replaces_pattern(const struct im_traced_stage *traced) {
    g_autofree char *word = im_op_word(traced->stage.op);

    for (size_t i = 0; i < traced->sites->len; i++) {
        g_autofree char *own = im_op_word(((struct im_site *)traced->sites->pdata[i])->layer->op);

        if (strcmp(word, own) == 0)
            return false;
    }
    return traced->kind == IM_KIND_OTHER || traced->kind == IM_KIND_ELEMENTWISE ||
           traced->kind == IM_KIND_RECURRENT;
}

/* The stage that all readers of the layer's outputs are in; else the first of them, or NULL. */
static struct im_traced_stage *reader_of(const struct im_tracer *tracer, const struct im_site *site,
                                         GHashTable *removed_before, bool *alone) {
    struct im_traced_stage *first = NULL;

    *alone = true;
    for (size_t i = 0; i < site->layer->output_count; i++) {
        const struct im_tensor *output = site->layer->outputs[i];

        for (size_t j = 0; output && j < output->consumer_count; j++) {
            struct im_site *consumer = im_tracer_site(tracer, output->consumers[j]);
            struct im_traced_stage *traced = consumer->core ? consumer->core : consumer->last;

            if (consumer->settled || !consumer->live)
                continue;
            if (!traced)
                traced = g_hash_table_lookup(removed_before, consumer);
            *alone &= traced && (!first || first == traced);
            if (traced && (!first || traced->stage.index < first->stage.index))
                first = traced;
        }
    }
    return first;
}

static bool takes_over(const struct im_traced_stage *traced, bool is_pattern,
                       const struct im_site *site) {
    if (site->kind == IM_KIND_IDENTITY || traced->kind == IM_KIND_REORDER)
        return false;
    if (traced->kind == IM_KIND_OTHER || traced->kind == IM_KIND_RECURRENT || traced->generated)
        return is_pattern;
    if (site->kind == IM_KIND_TRANSPOSE)
        return traced->kind == IM_KIND_PRODUCT;
    return site->kind == IM_KIND_ELEMENTWISE || site->kind == IM_KIND_QUANTIZE ||
           site->kind == IM_KIND_PAD;
}

static void fuse_into_readers(struct im_tracer *tracer, bool only_patterns) {
    g_autoptr(GHashTable) removed_before = g_hash_table_new(NULL, NULL);
    g_autofree bool *is_pattern = g_new0(bool, tracer->traced_stages->len + 1);

    for (size_t i = 0; i < tracer->traced_stages->len; i++)
        is_pattern[i] = replaces_pattern(tracer->traced_stages->pdata[i]);
    for (size_t i = tracer->sites->len; i-- > 0;) {
        struct im_site *site = tracer->sites->pdata[i];
        bool alone;
        struct im_traced_stage *traced =
            is_loose(site) ? reader_of(tracer, site, removed_before, &alone) : NULL;

        if (!traced || (only_patterns && !(alone && is_pattern[traced->stage.index])))
            continue;
        if (takes_over(traced, is_pattern[traced->stage.index], site))
            im_traced_claim(traced, site);
        else if (im_kind_only_moves(site->kind))
            g_hash_table_insert(removed_before, site, traced);
    }
}

static bool is_read_elsewhere(const struct im_tracer *tracer, const struct im_tensor *tensor,
                              const struct im_traced_stage *traced) {
    for (size_t i = 0; i < tensor->consumer_count; i++) {
        const struct im_site *consumer = im_tracer_site(tracer, tensor->consumers[i]);

        if (consumer->last && consumer->last != traced && !consumer->settled)
            return true;
    }
    return false;
}

/* The last stage to make one of the layer's inputs, unless that input is seen outside it. */
static struct im_traced_stage *host_of(const struct im_tracer *tracer, const struct im_site *site) {
    struct im_traced_stage *host = NULL;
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
        struct im_traced_stage *host = is_loose(site) ? host_of(tracer, site) : NULL;

        if (host && (light || (host->takes_depthwise && site->kind == IM_KIND_PRODUCT)))
            im_traced_claim(host, site);
    }
}

static bool is_unexplained(const struct im_traced_stage *traced) {
    return traced->sites->len == 0 && !im_kind_only_moves(traced->kind) &&
           traced->kind != IM_KIND_PORT;
}

static struct im_site *outermost_site(const struct im_traced_stage *traced, bool last) {
    struct im_site *found = NULL;

    for (size_t i = 0; i < traced->sites->len; i++) {
        struct im_site *site = traced->sites->pdata[i];

        if (!site->settled && (!found || (site->order > found->order) == last))
            found = site;
    }
    return found;
}

/* As HardSwish becomes HardSigmoid and Mul. In TFLite, such a stage belongs to the layer before. */
static bool may_be_taken_apart(const struct im_tracer *tracer, const struct im_site *site) {
    if (site->core && site->kind == IM_KIND_ELEMENTWISE)
        return !is_tflite(tracer) && replaces_pattern(site->core);
    return !site->core || site->kind == IM_KIND_OTHER || site->kind == IM_KIND_RECURRENT;
}

static bool may_be_part(const struct im_traced_stage *traced, const struct im_site *whole) {
    if (traced->kind == IM_KIND_PRODUCT)
        return whole->layer->macs != 0 || whole->kind == IM_KIND_OTHER;
    return traced->kind != IM_KIND_QUANTIZE;
}

/* A layer's name stays with the last of its parts, so the others lead up to that one. */
static void join_later_parts(struct im_tracer *tracer) {
    g_autofree struct im_site **leads_to = g_new0(struct im_site *, tracer->traced_stages->len + 1);

    for (size_t i = tracer->traced_stages->len; i-- > 0;) {
        struct im_traced_stage *traced = tracer->traced_stages->pdata[i];

        if (leads_to[i] && is_unexplained(traced) && may_be_part(traced, leads_to[i]))
            im_traced_claim(traced, leads_to[i]);
        struct im_site *whole = traced->sites->len ? outermost_site(traced, false) : leads_to[i];

        if (whole && !may_be_taken_apart(tracer, whole))
            continue;
        for (size_t j = 0; whole && j < traced->stage.input_count; j++) {
            if (traced->stage.inputs[j].stage)
                leads_to[traced->stage.inputs[j].stage->index] = whole;
        }
    }
}

/* What splits a layer's input among its parts belongs to the layer too. */
static void join_splits(struct im_tracer *tracer) {
    for (size_t i = 0; i < tracer->traced_stages->len; i++) {
        struct im_traced_stage *part = tracer->traced_stages->pdata[i];
        struct im_site *whole = outermost_site(part, false);

        if (!whole || part->kind != IM_KIND_PRODUCT || whole->core == part)
            continue;
        struct im_traced_stage *feeder = im_traced_feeder(part);

        while (feeder && !feeder->sites->len && im_kind_only_moves(feeder->kind))
            feeder = im_traced_feeder(feeder);
        if (feeder && !feeder->sites->len && feeder->kind == IM_KIND_SLICE)
            im_traced_claim(feeder, whole);
    }
}

/* TFLite's operators end with an activation and a quantization of their own. */
static void join_earlier_parts(struct im_tracer *tracer) {
    for (size_t i = 0; i < tracer->traced_stages->len; i++) {
        struct im_traced_stage *traced = tracer->traced_stages->pdata[i];
        bool follows = traced->kind == IM_KIND_ELEMENTWISE || traced->kind == IM_KIND_QUANTIZE;
        const struct im_traced_stage *feeder =
            follows && is_unexplained(traced) && traced->stage.input_count
                ? im_traced_upstream(traced, 0)
                : NULL;
        struct im_site *whole = feeder ? outermost_site(feeder, true) : NULL;

        if (whole)
            im_traced_claim(traced, whole);
    }
}

void im_tracer_find_fused(struct im_tracer *tracer) {
    fuse_into_readers(tracer, true);
    fuse_into_producers(tracer);
    fuse_into_readers(tracer, false);
    join_later_parts(tracer);
    join_splits(tracer);
    if (is_tflite(tracer))
        join_earlier_parts(tracer);
}
