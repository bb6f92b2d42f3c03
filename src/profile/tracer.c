#include "profile/tracer.h"

#include <math.h>
#include <string.h>

struct scoped_name {
    const struct im_graph *scope; /* NULL: anywhere */
    const char *name;
};

static guint hash_name(const void *key) {
    const struct scoped_name *scoped = key;

    return g_str_hash(scoped->name) ^ g_direct_hash(scoped->scope);
}

static gboolean same_name(const void *first, const void *second) {
    const struct scoped_name *a = first, *b = second;

    return a->scope == b->scope && strcmp(a->name, b->name) == 0;
}

static void add_name(GHashTable *names, const struct im_graph *graph, const char *name,
                     void *named) {
    const struct scoped_name keys[] = {{graph, name}, {NULL, name}};

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (!g_hash_table_contains(names, &keys[i]))
            g_hash_table_insert(names, g_memdup2(&keys[i], sizeof keys[i]), named);
    }
}

static void *find_name(GHashTable *names, const struct im_graph *scope, const char *name) {
    void *found = name ? g_hash_table_lookup(names, &(struct scoped_name){scope, name}) : NULL;

    return found || !name ? found : g_hash_table_lookup(names, &(struct scoped_name){NULL, name});
}

static bool is_settled(const struct im_tracer *tracer, const struct im_site *site) {
    const struct im_layer *layer = site->layer;

    if (site->kind == IM_KIND_SHAPE)
        return true;
    for (size_t i = 0; i < layer->attribute_count; i++) {
        if (layer->attributes[i].kind == IM_ATTRIBUTE_GRAPH)
            return false;
    }
    for (size_t i = 0; i < layer->input_count; i++) {
        const struct im_site *producer = im_tracer_producer(tracer, layer->inputs[i]);

        if (layer->inputs[i] && !layer->inputs[i]->constant && !(producer && producer->settled))
            return false;
    }
    return layer->input_count > 0;
}

static void index_graph(struct im_tracer *tracer, const struct im_graph *graph,
                        struct im_site *enclosing) {
    for (size_t i = 0; i < graph->tensor_count; i++) {
        struct im_tensor *tensor = graph->tensors[i];

        for (const char **alias = tensor->aliases; alias && *alias; alias++)
            add_name(tracer->tensor_names, graph, *alias, tensor);
        add_name(tracer->tensor_names, graph, tensor->name, tensor);
    }
    for (size_t i = 0; i < graph->layer_count; i++) {
        const struct im_layer *layer = graph->layers[i];
        struct im_site *site = g_new(struct im_site, 1);

        *site = (struct im_site){layer, graph, enclosing, tracer->sites->len,
                                 .kind = im_kind_of(layer->op)};
        site->settled = is_settled(tracer, site);
        g_ptr_array_add(tracer->sites, site);
        g_hash_table_insert(tracer->site_of_layer, (void *)layer, site);
        add_name(tracer->layer_names, graph, layer->name, site);
        for (size_t j = 0; j < layer->attribute_count; j++) {
            if (layer->attributes[j].kind == IM_ATTRIBUTE_GRAPH)
                index_graph(tracer, layer->attributes[j].graph, site);
        }
    }
}

static void mark_live(const struct im_tracer *tracer, struct im_tensor *const *tensors,
                      size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct im_site *producer = im_tracer_producer(tracer, tensors[i]);

        if (producer)
            producer->live = true;
    }
}

static void find_live(const struct im_tracer *tracer) {
    for (size_t i = tracer->sites->len; i-- > 0;) {
        const struct im_site *site = tracer->sites->pdata[i];

        if (site->layer->index + 1 == site->graph->layer_count)
            mark_live(tracer, site->graph->outputs, site->graph->output_count);
        if (site->live || site->layer->output_count == 0)
            mark_live(tracer, site->layer->inputs, site->layer->input_count);
    }
}

static void free_stage(void *traced) {
    g_ptr_array_unref(((struct im_traced_stage *)traced)->sites);
}

struct im_tracer *im_tracer_new(const struct im_graph *source) {
    struct im_tracer *tracer = g_new(struct im_tracer, 1);
    struct im_arena *arena = im_arena_new();

    *tracer = (struct im_tracer){
        .stages = im_arena_alloc(arena, sizeof *tracer->stages),
        .arena = arena,
        .traced_stages = g_ptr_array_new_with_free_func(free_stage),
        .sites = g_ptr_array_new_with_free_func(g_free),
        .site_of_layer = g_hash_table_new(NULL, NULL),
        .layer_names = g_hash_table_new_full(hash_name, same_name, g_free, NULL),
        .tensor_names = g_hash_table_new_full(hash_name, same_name, g_free, NULL),
    };
    *tracer->stages = (struct im_stages){.arena = arena, .source = source};
    index_graph(tracer, source, NULL);
    find_live(tracer);
    return tracer;
}

void im_tracer_free(struct im_tracer *tracer) {
    if (!tracer)
        return;
    g_ptr_array_unref(tracer->traced_stages);
    g_ptr_array_unref(tracer->sites);
    g_hash_table_unref(tracer->site_of_layer);
    g_hash_table_unref(tracer->layer_names);
    g_hash_table_unref(tracer->tensor_names);
    im_stages_free(tracer->stages);
    g_free(tracer);
}

struct im_traced_stage *im_tracer_add_stage(struct im_tracer *tracer, const char *name,
                                            const char *op) {
    struct im_traced_stage *traced = im_arena_alloc(tracer->arena, sizeof *traced);

    *traced = (struct im_traced_stage){
        .stage = {.index = tracer->traced_stages->len,
                  .name = im_arena_strdup(tracer->arena, name),
                  .op = im_arena_strdup(tracer->arena, op),
                  .time_ms = NAN,
                  .calls = 1,
                  .run_macs = IM_UNKNOWN},
        .kind = im_kind_of(op),
        .sites = g_ptr_array_new(),
        .scope = tracer->stages->source,
    };
    g_ptr_array_add(tracer->traced_stages, traced);
    return traced;
}

void im_tracer_add_caveat(struct im_tracer *tracer, const char *sentence) {
    const char *earlier = tracer->stages->caveat;

    if (!earlier || !strstr(earlier, sentence))
        tracer->stages->caveat = im_arena_printf(tracer->arena, "%s%s%s", earlier ? earlier : "",
                                                 earlier ? " " : "", sentence);
}

struct im_site *im_tracer_site(const struct im_tracer *tracer, const struct im_layer *layer) {
    return g_hash_table_lookup(tracer->site_of_layer, layer);
}

struct im_site *im_tracer_find_layer(const struct im_tracer *tracer, const struct im_graph *scope,
                                     const char *name) {
    return find_name(tracer->layer_names, scope, name);
}

const struct im_tensor *im_tracer_find_tensor(const struct im_tracer *tracer,
                                              const struct im_graph *scope, const char *name) {
    return find_name(tracer->tensor_names, scope, name);
}

struct im_site *im_tracer_producer(const struct im_tracer *tracer, const struct im_tensor *tensor) {
    struct im_site *site = tensor ? im_tracer_site(tracer, tensor->producer) : NULL;

    return site && site->kind != IM_KIND_PORT ? site : NULL;
}

void im_traced_claim(struct im_traced_stage *traced, struct im_site *site) {
    if (site->last == traced || (site->last && g_ptr_array_find(traced->sites, site, NULL)))
        return;
    g_ptr_array_add(traced->sites, site);
    if (!site->last || site->last->stage.index < traced->stage.index)
        site->last = traced;
    if (!site->core && site->kind == traced->kind)
        site->core = traced;
    for (struct im_site *outer = site->enclosing; outer; outer = outer->enclosing)
        outer->opened = true;
}

struct im_traced_stage *im_traced_feeder(const struct im_traced_stage *traced) {
    return traced->stage.input_count ? im_traced_of(traced->stage.inputs[0].stage) : NULL;
}

/* A layer such as DepthToSpace may itself have become a Transpose. */
static struct im_traced_stage *past_movers(struct im_traced_stage *traced,
                                           const struct im_site *site) {
    struct im_traced_stage *maker = traced;

    while (maker && maker->kind != site->kind && im_kind_only_moves(maker->kind))
        maker = im_traced_feeder(maker);
    if (maker && (maker->kind == site->kind || site->kind != IM_KIND_OTHER || !maker->sites->len))
        return im_kind_only_moves(site->kind) && maker->kind != site->kind ? traced : maker;
    return traced;
}

void im_tracer_claim_output(const struct im_tracer *tracer, struct im_traced_stage *traced,
                            struct im_site *site) {
    while (site && site->kind == IM_KIND_IDENTITY && traced->kind != IM_KIND_IDENTITY)
        site = im_tracer_producer(tracer, im_layer_input(site->layer, 0));
    while (traced && traced->kind == IM_KIND_REORDER)
        traced = im_traced_feeder(traced);
    if (site && traced)
        im_traced_claim(past_movers(traced, site), site);
}

bool im_traced_fits(const struct im_traced_stage *traced, const struct im_site *site) {
    const struct im_tensor *output = im_layer_output(site->layer, 0);
    int64_t made =
        traced->stage.output_count ? im_shape_elements(&traced->stage.outputs[0].shape) : -1;
    int64_t stated = output ? im_shape_elements(&output->shape) : -1;

    return made < 0 || stated < 0 || made == stated;
}

struct im_traced_stage *im_traced_upstream(const struct im_traced_stage *traced, size_t input) {
    struct im_traced_stage *feeder = im_traced_of(traced->stage.inputs[input].stage);

    while (feeder && feeder->sites->len == 0)
        feeder = im_traced_feeder(feeder);
    return feeder;
}

int im_site_compare(const void *first, const void *second) {
    const struct im_site *a = *(struct im_site *const *)first,
                         *b = *(struct im_site *const *)second;

    return (a->order > b->order) - (a->order < b->order);
}
