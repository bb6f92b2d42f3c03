/* ONNX Runtime: the profile gives the stages with their times and shapes, and the optimized model
 * their edges. Fused nodes lose their names, but the tensors between them mostly keep theirs. */
#include <string.h>

#include "profile/onnxruntime_trace.h"
#include "profile/tracer.h"
#include "stats/summary.h"

#define NCHWC_DOMAIN "com.microsoft.nchwc::"

/* The profiler and our own reader both make up "<op>_<index>" for a node without a name. */
static bool is_numbered(const char *name, const char *op, int64_t index) {
    g_autofree char *numbered = g_strdup_printf("%s_%jd", op, (intmax_t)index);

    return g_str_has_prefix(name, numbered);
}

static bool may_be(const struct im_trace_node *timed, const struct im_layer *node) {
    return node && strcmp(timed->op, im_op_bare(node->op)) == 0 &&
           (strcmp(timed->name, node->name) == 0 || strcmp(timed->unquoted, node->name) == 0 ||
            (is_numbered(timed->name, timed->op, timed->index) &&
             is_numbered(node->name, timed->op, (int64_t)node->index)));
}

static GPtrArray *match_in_order(const struct im_trace_node *first, const struct im_graph *graph) {
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();

    for (const struct im_trace_node *timed = first; timed; timed = timed->next) {
        if (nodes->len == graph->layer_count || !may_be(timed, graph->layers[nodes->len]))
            return NULL;
        g_ptr_array_add(nodes, graph->layers[nodes->len]);
    }
    return nodes->len == graph->layer_count ? g_steal_pointer(&nodes) : NULL;
}

static struct im_layer *take_first_fit(const struct im_trace_node *timed,
                                       const struct im_graph *graph, GHashTable *left,
                                       size_t *start) {
    while (*start < graph->layer_count && !g_hash_table_contains(left, graph->layers[*start]->name))
        ++*start;
    for (size_t i = *start; i < graph->layer_count; i++) {
        if (may_be(timed, graph->layers[i]) && g_hash_table_remove(left, graph->layers[i]->name))
            return graph->layers[i];
    }
    return NULL;
}

/* The graph's node, or NULL, for each of the timed ones. Adds to `found` how many there were. */
static GPtrArray *match(const struct im_trace_node *first, const struct im_graph *graph,
                        size_t *found) {
    GPtrArray *nodes = match_in_order(first, graph);
    g_autoptr(GHashTable) left = g_hash_table_new(g_str_hash, g_str_equal);
    size_t start = 0;

    if (nodes) {
        *found += nodes->len;
        return nodes;
    }
    nodes = g_ptr_array_new();
    for (size_t i = 0; i < graph->layer_count; i++)
        g_hash_table_insert(left, (char *)graph->layers[i]->name, graph->layers[i]);
    for (const struct im_trace_node *timed = first; timed; timed = timed->next) {
        struct im_layer *node = g_hash_table_lookup(left, timed->name);

        if (may_be(timed, node))
            g_hash_table_remove(left, timed->name);
        else
            node = take_first_fit(timed, graph, left, &start);
        g_ptr_array_add(nodes, node);
        *found += node != NULL;
    }
    return nodes;
}

/* Some nodes take floats, and quantize them to compute in integers. */
static enum im_dtype work_type(const struct im_trace_node *timed, const struct im_layer *node) {
    enum { INT8_ACCURACY = 4 };

    if (g_str_has_prefix(timed->op, "DynamicQuantize") && im_kind_of(timed->op) != IM_KIND_OTHER)
        return IM_DTYPE_UINT8;
    if (node && im_layer_integer(node, "accuracy_level", 0) == INT8_ACCURACY)
        return IM_DTYPE_INT8;
    return timed->seen.items[0]->input_count ? timed->seen.items[0]->inputs[0].type
                                             : IM_DTYPE_UNKNOWN;
}

/* These return as soon as they have queued a node's work. */
static bool only_launches(const char *device) {
    static const char *const providers[] = {"CUDA", "Tensorrt", "NvTensorRTRTX", "ROCM", "MIGraphX",
                                            "Dml",  "WebGpu",   "CANN",          NULL};

    return device && g_strv_contains(providers, device);
}

/* A node that launches nothing takes no time, even if the host waits there for earlier nodes. */
static void use_device_times(struct im_tracer *tracer, const struct im_trace *trace,
                             const struct im_trace_node *timed, struct im_stage *stage) {
    if (!trace->has_device_times) {
        tracer->stages->times_only_launch = true;
        return;
    }
    stage->samples_ms = timed->device_ms
                            ? timed->device_ms
                            : im_arena_array(tracer->arena, trace->inferences, sizeof(double));
    stage->self_timed = true;
    stage->kernel = timed->program ? timed->program : stage->kernel;
}

static struct im_traced_stage *add_stage(struct im_tracer *tracer, const struct im_trace *trace,
                                         const struct im_trace_node *timed,
                                         const struct im_layer *node) {
    bool named = node && !is_numbered(timed->name, timed->op, timed->index);
    struct im_traced_stage *traced =
        im_tracer_add_stage(tracer, named ? node->name : timed->name, timed->op);
    struct im_stage *stage = &traced->stage;
    size_t inferences = tracer->stages->inferences;
    bool blocked = node && g_str_has_prefix(node->op, NCHWC_DOMAIN);
    const char *suffix = timed->provider ? strstr(timed->provider, "ExecutionProvider") : NULL;

    stage->node = node;
    stage->kernel = blocked ? im_arena_printf(tracer->arena, "nchwc.%s", timed->op) : timed->op;
    stage->layout = blocked && strcmp(timed->op, "ReorderOutput") != 0 ? "nchwc" : NULL;
    stage->precision = im_precision_name(work_type(timed, node));
    stage->device = suffix ? im_arena_strndup(tracer->arena, timed->provider,
                                              (size_t)(suffix - timed->provider))
                           : timed->provider;
    stage->outputs = timed->seen.items[0]->outputs;
    stage->output_count = timed->seen.items[0]->output_count;
    stage->samples_ms = timed->samples_ms;
    if (!timed->shapes_lost)
        traced->seen = timed->seen;
    if (only_launches(stage->device))
        use_device_times(tracer, trace, timed, stage);
    stage->time_ms = im_stats_mean(stage->samples_ms, inferences);
    stage->calls = (double)timed->calls / (double)inferences;
    traced->stage.has_body = timed->body != NULL;
    return traced;
}

/* The nodes of a body, from the subgraphs of `owner`. Where nameless nodes fit both branches of an
 * If, the profile does not tell which of them ran. */
static GPtrArray *match_body(const struct im_trace_node *first, const struct im_layer *owner) {
    GPtrArray *nodes = g_ptr_array_new();
    size_t most = 0;
    bool ambiguous = false;

    for (size_t i = 0; owner && i < owner->attribute_count; i++) {
        size_t found = 0;
        g_autoptr(GPtrArray) matched = owner->attributes[i].kind == IM_ATTRIBUTE_GRAPH
                                           ? match(first, owner->attributes[i].graph, &found)
                                           : NULL;
        bool shared = false;

        if (!matched)
            continue;
        g_ptr_array_set_size(nodes, (gint)matched->len);
        for (size_t j = 0; j < matched->len; j++) {
            shared |= nodes->pdata[j] && matched->pdata[j];
            if (matched->pdata[j] && (!nodes->pdata[j] || found > most))
                nodes->pdata[j] = matched->pdata[j];
        }
        ambiguous |= shared && found == most;
        most = MAX(most, found);
    }
    if (ambiguous)
        g_ptr_array_set_size(nodes, 0);
    return nodes;
}

static void add_stages(struct im_tracer *tracer, const struct im_trace *trace,
                       const struct im_trace_node *first, const GPtrArray *nodes,
                       const struct im_stage *parent) {
    size_t i = 0;

    for (const struct im_trace_node *timed = first; timed; timed = timed->next, i++) {
        const struct im_layer *node = nodes && i < nodes->len ? nodes->pdata[i] : NULL;
        struct im_traced_stage *traced = add_stage(tracer, trace, timed, node);
        g_autoptr(GPtrArray) body = timed->body ? match_body(timed->body, node) : NULL;

        traced->stage.parent = parent;
        add_stages(tracer, trace, timed->body, body, &traced->stage);
    }
}

/* Drops "_token_12", which makes a new name unique. */
static char *without_token(const char *name) {
    const char *token = g_strrstr(name, "_token_");

    return token ? g_strndup(name, (size_t)(token - name)) : g_strdup(name);
}

/* The source's subgraph that stands where the node's does. */
static const struct im_graph *scope_of(const struct im_traced_stage *traced) {
    const struct im_traced_stage *parent = im_traced_of(traced->stage.parent);
    const struct im_tensor *output =
        traced->stage.node ? im_layer_output(traced->stage.node, 0) : NULL;

    if (!parent || !parent->sites->len || !parent->stage.node || !output)
        return traced->scope;
    for (size_t i = 0; i < parent->stage.node->attribute_count; i++) {
        const struct im_attribute *ours = &parent->stage.node->attributes[i];
        const struct im_attribute *theirs =
            im_layer_attribute(((struct im_site *)parent->sites->pdata[0])->layer, ours->name);

        if (ours->kind == IM_ATTRIBUTE_GRAPH && ours->graph == output->graph && theirs &&
            theirs->kind == IM_ATTRIBUTE_GRAPH)
            return theirs->graph;
    }
    return traced->scope;
}

static struct im_site *producer_named(const struct im_tracer *tracer,
                                      const struct im_traced_stage *traced, const char *name) {
    return im_tracer_producer(tracer, im_tracer_find_tensor(tracer, traced->scope, name));
}

/* "relu_out_nchwc", "matmul/MatMulAddFusion", "_if_then_branch_conv", or a layer's own name. */
static struct im_site *site_in_name(const struct im_tracer *tracer,
                                    const struct im_traced_stage *traced) {
    static const char *const blocked_suffixes[] = {"_nchwc", "_bn_nchwc", "_mul_nchwc"};
    g_autofree char *whole = without_token(traced->stage.name);
    char *name = whole;
    struct im_site *site = NULL;

    while (g_str_has_prefix(name, "_if_then_branch_") || g_str_has_prefix(name, "_if_else_branch_"))
        name += strlen("_if_then_branch_");
    for (size_t i = 0; !site && i < G_N_ELEMENTS(blocked_suffixes); i++) {
        if (!g_str_has_suffix(name, blocked_suffixes[i]))
            continue;
        g_autofree char *tensor = g_strndup(name, strlen(name) - strlen(blocked_suffixes[i]));

        site = producer_named(tracer, traced, tensor);
    }
    for (char *slash = name + strlen(name); !site && slash; slash = strrchr(name, '/')) {
        *slash = '\0';
        site = im_tracer_find_layer(tracer, traced->scope, name);
    }
    return site && site->kind != IM_KIND_PORT ? site : NULL;
}

static void claim_by_name(struct im_tracer *tracer, struct im_traced_stage *traced) {
    const struct im_layer *node = traced->stage.node;
    bool nameless = node && is_numbered(node->name, traced->stage.op, (int64_t)node->index);
    struct im_site *site =
        nameless ? producer_named(tracer, traced,
                                  traced->stage.output_count ? traced->stage.outputs[0].name : NULL)
                 : site_in_name(tracer, traced);

    if (site && (site->kind == traced->kind || !(nameless || im_kind_only_moves(traced->kind))))
        im_traced_claim(traced, site);
}

static void claim_by_outputs(struct im_tracer *tracer, struct im_traced_stage *traced) {
    const struct im_graph *source = tracer->stages->source;

    for (size_t i = 0; i < traced->stage.output_count; i++) {
        struct im_stage_output *output = &traced->stage.outputs[i];
        const struct im_tensor *tensor = im_tracer_find_tensor(tracer, traced->scope, output->name);
        struct im_site *site = im_tracer_producer(tracer, tensor);

        for (size_t j = 0; tensor && j < source->output_count; j++) {
            if (source->outputs[j] == tensor)
                output->model_output = tensor;
        }
        if (site && !site->last)
            im_tracer_claim_output(tracer, traced, site);
        if (site)
            site->sealed = true;
    }
}

/* Without the optimized model, a provider's compiled part is known only as what the others leave.
 */
static void cover_rest(struct im_tracer *tracer) {
    struct im_traced_stage *compiled = NULL;

    for (size_t i = 0; i < tracer->traced_stages->len; i++) {
        struct im_traced_stage *traced = tracer->traced_stages->pdata[i];

        if (traced->sites->len || traced->kind != IM_KIND_OTHER ||
            g_strcmp0(traced->stage.device, "CPU") == 0)
            continue;
        if (compiled)
            return;
        compiled = traced;
    }
    for (size_t i = 0; compiled && i < tracer->sites->len; i++) {
        struct im_site *site = tracer->sites->pdata[i];

        compiled->opaque = true;
        if (!site->last && !site->enclosing && !site->settled && site->kind != IM_KIND_PORT)
            im_traced_claim(compiled, site);
    }
}

static void trace_stages(struct im_tracer *tracer) {
    GPtrArray *traced_stages = tracer->traced_stages;

    im_tracer_connect_nodes(tracer);
    for (size_t i = 0; i < traced_stages->len; i++) {
        struct im_traced_stage *traced = traced_stages->pdata[i];

        traced->scope = scope_of(traced);
        if (traced->stage.node || !traced->stage.parent)
            claim_by_name(tracer, traced);
    }
    for (size_t i = 0; i < traced_stages->len; i++)
        claim_by_outputs(tracer, traced_stages->pdata[i]);
    im_tracer_find_cores(tracer);
    if (!tracer->stages->finalized)
        cover_rest(tracer);
    im_tracer_find_fused(tracer);
    /* What cannot be told apart in a body is at least a part of its If or Loop. */
    for (size_t i = 0; i < traced_stages->len; i++) {
        struct im_traced_stage *traced = traced_stages->pdata[i];
        const struct im_traced_stage *parent = im_traced_of(traced->stage.parent);

        if (parent && parent->sites->len && !traced->sites->len &&
            !im_kind_only_moves(traced->kind))
            im_traced_claim(traced, parent->sites->pdata[0]);
    }
}

bool im_tracer_read_onnxruntime(struct im_tracer *tracer, const struct im_capture *capture,
                                struct im_error *err) {
    const struct im_graph *graph = tracer->stages->finalized;
    struct im_trace trace;
    size_t found = 0;

    if (!im_trace_parse(capture, tracer->arena, &trace, err))
        return false;
    g_autoptr(GPtrArray) nodes = graph ? match(trace.root.body, graph, &found) : NULL;

    tracer->stages->inferences = trace.inferences;
    tracer->stages->paths = trace.paths;
    if (capture->device && !g_str_has_prefix(capture->device, "CPU"))
        tracer->stages->accelerator = im_arena_strdup(tracer->arena, capture->device);
    add_stages(tracer, &trace, trace.root.body, nodes, NULL);
    trace_stages(tracer);
    if (tracer->stages->times_only_launch)
        im_tracer_add_caveat(tracer, "ONNX Runtime gave no times of the device: its rows show only "
                                     "how long each node took to queue, not to run.");
    if (!graph)
        im_tracer_add_caveat(tracer, "ONNX Runtime gave no graph that can be read, so edges are "
                                     "the model's own, and some fused layers may be missed.");
    for (size_t i = 0; i < tracer->traced_stages->len; i++) {
        if (((struct im_stage *)tracer->traced_stages->pdata[i])->parent)
            im_tracer_add_caveat(tracer, "Only the branches that ran are listed; an If or a Loop "
                                         "does not count the time of its body again.");
    }
    return true;
}
