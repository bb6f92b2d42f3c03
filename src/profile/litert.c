/* LiteRT: a list of events. Its own operators carry their index in the model; a delegate's kernels
 * come in partitions, and carry only their kind. */
#include <string.h>

#include "profile/records.h"
#include "profile/tracer.h"
#include "protocol/fields.h"
#include "stats/summary.h"

enum { MOST_SAMPLES = 1 << 24 };

struct record {
    const char *run, *name, *type, *index, *subgraph, *elapsed_us;
};

struct event {
    const char *name;
    bool in_delegate;
    int64_t run, index, subgraph, elapsed_us;
};

/* A subgraph that is running. An operator's event comes before those of its body. */
struct frame {
    int64_t subgraph;
    const struct im_graph *graph;
    struct im_traced_stage *parent, *latest_operator;
};

struct reader {
    struct im_tracer *tracer;
    const char *device;
    GHashTable *traced_stages; /* by their place */
    size_t capacity;           /* inferences */
    struct frame frames[IM_MAX_NESTING + 1];
    size_t depth;
};

static bool parse_event(const struct record *record, struct event *event) {
    const char *texts[] = {record->run, record->index, record->subgraph, record->elapsed_us};
    int64_t *numbers[] = {&event->run, &event->index, &event->subgraph, &event->elapsed_us};

    event->name = record->name;
    event->in_delegate = g_strcmp0(record->type, "operator") != 0;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        if (!texts[i] || !im_parse_int(texts[i], numbers[i]))
            return false;
    }
    return record->name && record->type && event->run >= 0 && event->elapsed_us >= 0;
}

/* The TFLite reader puts the subgraph's number in the upper half of a storage key. */
static const struct im_graph *subgraph_of(const struct im_traced_stage *traced, int64_t number) {
    const struct im_layer *layer =
        traced && traced->sites->len ? ((struct im_site *)traced->sites->pdata[0])->layer : NULL;

    for (size_t i = 0; layer && i < layer->attribute_count; i++) {
        const struct im_graph *graph =
            layer->attributes[i].kind == IM_ATTRIBUTE_GRAPH ? layer->attributes[i].graph : NULL;

        if (graph && graph->tensor_count &&
            (int64_t)(graph->tensors[0]->storage_key >> 32) == number)
            return graph;
    }
    return NULL;
}

static struct frame *enter(struct reader *reader, int64_t subgraph) {
    for (size_t depth = reader->depth + 1; depth-- > 0;) {
        struct frame *frame = &reader->frames[depth];
        const struct im_graph *body = subgraph_of(frame->latest_operator, subgraph);

        reader->depth = depth;
        if (frame->subgraph == subgraph)
            return frame;
        if (depth < IM_MAX_NESTING && (body || (depth == 0 && frame->latest_operator))) {
            frame[1] = (struct frame){subgraph, body, frame->latest_operator, NULL};
            return &reader->frames[++reader->depth];
        }
    }
    return reader->frames;
}

/* "Fully Connected (NC, QS8, QC8W) GEMM" computes in i8. */
static const char *kernel_precision(const char *kernel) {
    static const char *const codes[][2] = {{"QU8", "u8"},    {"QS8", "i8"},  {"QC8", "i8"},
                                           {"QD8", "i8"},    {"QP8", "i8"},  {"QDU8", "u8"},
                                           {"BF16", "bf16"}, {"F16", "f16"}, {"F32", "f32"}};
    g_auto(GStrv) words = g_strsplit_set(kernel, "(), ", -1);

    for (char **word = words; *word; word++) {
        for (size_t i = 0; i < G_N_ELEMENTS(codes); i++) {
            if (g_str_has_suffix(*word, codes[i][0]))
                return codes[i][1];
        }
    }
    return NULL;
}

static struct im_traced_stage *add_stage(struct reader *reader, const struct frame *frame,
                                         const struct event *event) {
    struct im_tracer *tracer = reader->tracer;
    const struct im_graph *graph = frame->graph;
    bool own = !event->in_delegate && graph && (uint64_t)event->index < graph->layer_count;
    g_autofree char *op = g_strchomp(g_strndup(event->name, strcspn(event->name, "(")));
    g_autofree char *numbered = g_strdup_printf("%s %u", op, tracer->traced_stages->len + 1);
    struct im_traced_stage *traced =
        im_tracer_add_stage(tracer, own ? graph->layers[event->index]->name : numbered, op);
    bool on_cpu = !reader->device || g_ascii_strcasecmp(reader->device, "CPU") == 0;

    traced->scope = graph;
    traced->in_delegate = event->in_delegate;
    /* Past the model's operators come a delegate's partitions, and the worker's copies of outputs.
     */
    traced->opaque = !own && !event->in_delegate && traced->kind == IM_KIND_OTHER;
    bool builtin = !traced->in_delegate && !traced->opaque;

    traced->stage.parent = frame->parent ? &frame->parent->stage : NULL;
    traced->stage.kernel = builtin ? "builtin" : im_arena_strdup(tracer->arena, event->name);
    traced->stage.precision = kernel_precision(event->name);
    traced->stage.layout = strstr(event->name, "NHWC")   ? "nhwc"
                           : strstr(event->name, "NCHW") ? "nchw"
                                                         : NULL;
    traced->stage.device = builtin ? "CPU"
                           : on_cpu || (event->in_delegate && strchr(event->name, '('))
                               ? "XNNPACK"
                               : im_arena_strdup(tracer->arena, reader->device);
    traced->stage.samples_ms = im_arena_array(tracer->arena, reader->capacity, sizeof(double));
    traced->stage.calls = 0;
    if (own) {
        struct im_site *site = im_tracer_site(tracer, graph->layers[event->index]);

        im_traced_claim(traced, site);
        site->sealed = true;
    }
    return traced;
}

static bool add_event(struct reader *reader, const struct event *event) {
    struct frame *frame = enter(reader, event->subgraph);
    struct im_traced_stage *before = event->in_delegate ? frame->latest_operator : NULL;
    g_autofree char *key =
        g_strdup_printf("%p %jd %p %jd %s", (void *)frame->parent, (intmax_t)event->subgraph,
                        (void *)before, (intmax_t)event->index, event->name);
    struct im_traced_stage *traced = g_hash_table_lookup(reader->traced_stages, key);
    /* A partition's own event covers the kernels that its delegate lists. */
    struct im_traced_stage *outer = before && before->opaque ? before : frame->parent;
    double time_ms = (double)event->elapsed_us / 1e3;

    if (!traced) {
        if (g_hash_table_size(reader->traced_stages) >= MOST_SAMPLES / reader->capacity)
            return false;
        traced = add_stage(reader, frame, event);
        g_hash_table_insert(reader->traced_stages, g_steal_pointer(&key), traced);
    }
    traced->stage.samples_ms[event->run] += time_ms;
    traced->stage.calls++;
    if (outer) {
        outer->stage.samples_ms[event->run] -= time_ms;
        outer->stage.has_body = true;
    }
    if (!event->in_delegate)
        frame->latest_operator = traced;
    return true;
}

static bool add_events(struct reader *reader, const GArray *records, struct im_error *err) {
    struct im_stages *stages = reader->tracer->stages;

    for (size_t i = 0; i < records->len; i++) {
        struct event event;
        bool sound = parse_event(&g_array_index(records, struct record, i), &event);

        if (sound && (size_t)event.run == stages->inferences &&
            stages->inferences < reader->capacity) {
            reader->frames[0] = (struct frame){event.subgraph, stages->source, NULL, NULL};
            reader->depth = 0;
            stages->inferences++;
        }
        if (!sound || (size_t)event.run + 1 != stages->inferences || !add_event(reader, &event))
            return im_fail(err, IM_ERR_RUNTIME,
                           "LiteRT's profile cannot be used: event %zu is corrupt", i + 1);
    }
    return stages->inferences > 0 ||
           im_fail(err, IM_ERR_RUNTIME, "LiteRT's profiler recorded no operator");
}

static void finish_stage(const struct im_tracer *tracer, struct im_traced_stage *traced) {
    struct im_stage *stage = &traced->stage;
    size_t inferences = tracer->stages->inferences;
    const struct im_tensor *output =
        traced->sites->len && !traced->opaque
            ? im_layer_output(((struct im_site *)traced->sites->pdata[0])->layer, 0)
            : NULL;

    for (size_t i = 0; i < inferences; i++)
        stage->samples_ms[i] = MAX(stage->samples_ms[i], 0);
    stage->time_ms = im_stats_mean(stage->samples_ms, inferences);
    stage->calls /= (double)inferences;
    if (!stage->precision && output)
        stage->precision = im_precision_name(output->type);
}

bool im_tracer_read_litert(struct im_tracer *tracer, const struct im_capture *capture,
                           struct im_error *err) {
    static const char *const keys[] = {"run",      "name",       "type", "index",
                                       "subgraph", "elapsed_us", NULL};
    g_autoptr(GArray) records = im_records_parse(capture->times, keys, err);
    g_autoptr(GHashTable) traced_stages =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct reader reader = {tracer, capture->device, traced_stages,
                            .capacity = (size_t)capture->inferences};

    if (!records || !add_events(&reader, records, err))
        return false;
    im_tracer_align_partitions(tracer);
    im_tracer_find_fused(tracer);
    for (size_t i = 0; i < tracer->traced_stages->len; i++)
        finish_stage(tracer, tracer->traced_stages->pdata[i]);
    return true;
}
