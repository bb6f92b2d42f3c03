/* A layer's MACs count once: in the stage that does its work, or in shares where several do. */
#include <math.h>

#include "profile/tracer.h"

/* The stages that multiply for one layer. */
struct parts {
    size_t count, seen;
    double size, size_seen;
    int64_t macs_given;
    bool sized; /* else the shares are equal */
};

static bool multiplies(enum im_kind kind) {
    return kind == IM_KIND_PRODUCT || kind == IM_KIND_RECURRENT;
}

/* A layer whose stages are all of other kinds counts in the slowest. */
static void choose_cores(const struct im_tracer *tracer) {
    for (size_t i = 0; i < tracer->traced_stages->len; i++) {
        struct im_traced_stage *traced = tracer->traced_stages->pdata[i];

        for (size_t j = 0; j < traced->sites->len; j++) {
            struct im_site *site = traced->sites->pdata[j];

            if (!site->core || (site->core->kind != site->kind &&
                                traced->stage.time_ms > site->core->stage.time_ms))
                site->core = traced;
        }
    }
}

static bool is_part(const struct im_traced_stage *traced, const struct im_site *site) {
    return site && site->layer == traced->stage.main_layer && multiplies(traced->kind) &&
           !site->opened && !site->core->stage.has_body;
}

/* In proportion to its MACs: the outputs, and for a matrix product the depth of each. 0 if unknown.
 */
static double size_of_part(const struct im_stage *stage) {
    const struct im_operation *operation = stage->main_layer->operation;
    const struct im_tensor *input = stage->node ? im_layer_input(stage->node, 0) : NULL;
    int64_t outputs = stage->output_count ? im_shape_elements(&stage->outputs[0].shape) : 0;
    bool slides = operation && operation->spatial_rank > 0;
    int64_t depth =
        !slides && input && input->shape.rank > 0 ? input->shape.dims[input->shape.rank - 1] : 1;

    return (double)MAX(outputs, 0) * (double)MAX(depth, 0);
}

/* The last part takes what rounding left, so that the shares add up exactly. */
static int64_t take_share(struct parts *parts, const struct im_stage *stage) {
    int64_t whole = stage->main_layer->macs, given = parts->macs_given;

    parts->seen++;
    parts->size_seen += size_of_part(stage);
    double done =
        parts->sized ? parts->size_seen / parts->size : (double)parts->seen / (double)parts->count;
    double due = round(done * (double)whole);

    parts->macs_given = parts->seen < parts->count && due < (double)whole ? (int64_t)due : whole;
    return parts->macs_given - given;
}

static int64_t macs_of(const struct im_traced_stage *traced, struct parts *parts_by_site) {
    double sum = 0;

    if (!traced->sites->len && !traced->stage.conversion)
        return traced->kind == IM_KIND_OTHER || multiplies(traced->kind) ? IM_UNKNOWN : 0;
    for (size_t i = 0; i < traced->sites->len; i++) {
        const struct im_site *site = traced->sites->pdata[i];
        struct parts *parts = &parts_by_site[site->order];
        bool counts_here = parts->count ? is_part(traced, site) : site->core == traced;

        if (!counts_here || site->opened || traced->stage.has_body)
            continue;
        if (site->layer->macs < 0)
            return IM_UNKNOWN;
        sum += (double)(parts->count ? take_share(parts, &traced->stage) : site->layer->macs) *
               traced->stage.calls;
    }
    return sum < (double)INT64_MAX ? (int64_t)sum : IM_UNKNOWN;
}

void im_tracer_share_macs(const struct im_tracer *tracer) {
    g_autofree struct parts *parts_by_site = g_new0(struct parts, tracer->sites->len + 1);

    choose_cores(tracer);
    for (size_t i = 0; i < tracer->traced_stages->len; i++) {
        const struct im_traced_stage *traced = tracer->traced_stages->pdata[i];
        const struct im_site *site = im_tracer_site(tracer, traced->stage.main_layer);

        if (!is_part(traced, site))
            continue;
        struct parts *parts = &parts_by_site[site->order];
        double size = size_of_part(&traced->stage);

        parts->sized = size > 0 && (parts->sized || parts->count == 0);
        parts->size += size;
        parts->count++;
    }
    for (size_t i = 0; i < tracer->traced_stages->len; i++) {
        struct im_traced_stage *traced = tracer->traced_stages->pdata[i];
        const struct im_site *site = im_tracer_site(tracer, traced->stage.main_layer);
        size_t count = site ? parts_by_site[site->order].count : 0;

        traced->stage.macs = macs_of(traced, parts_by_site);
        if (site)
            traced->stage.part_count = count ? count * is_part(traced, site) : site->core == traced;
    }
}
