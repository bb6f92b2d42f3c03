/* LiteRT: a list of events. Its own operators carry their index in the model. A delegate's kernels
 * carry only their kind, and follow an event for their whole partition, which XNNPACK may omit. */
#include <string.h>

#include "profile/records.h"
#include "profile/tracer.h"
#include "protocol/fields.h"
#include "stats/summary.h"

#define XNNPACK "XNNPACK"

enum { MOST_SAMPLES = 1 << 24, SUBGRAPH_SHIFT = 32 };

struct record {
    const char *run, *name, *type, *index, *subgraph, *elapsed_us;
};

struct event {
    const char *name;
    bool in_delegate;
    bool is_call; /* of another signature, as a whole */
    int64_t run, index, subgraph, elapsed_us;
};

/* A subgraph that is running. An operator's event comes before those of its body. */
struct frame {
    int64_t subgraph;
    const struct im_graph *graph;
    struct im_traced_stage *parent, *latest_operator;
    const struct event *partition; /* whose kernels come next, or NULL */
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
    event->is_call = g_strcmp0(record->type, "call") == 0;
    event->in_delegate = !event->is_call && g_strcmp0(record->type, "operator") != 0;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        if (!texts[i] || !im_parse_int(texts[i], numbers[i]))
            return false;
    }
    return record->name && record->type && event->run >= 0 && event->elapsed_us >= 0;
}

/* The TFLite reader puts the subgraph's number in the upper half of a storage key. */
static bool has_number(const struct im_graph *graph, int64_t number) {
    return graph->tensor_count &&
           (int64_t)(graph->tensors[0]->storage_key >> SUBGRAPH_SHIFT) == number;
}

static const struct im_graph *subgraph_of(const struct im_traced_stage *traced, int64_t number) {
    const struct im_layer *layer =
        traced && traced->sites->len ? ((struct im_site *)traced->sites->pdata[0])->layer : NULL;

    for (size_t i = 0; layer && i < layer->attribute_count; i++) {
        const struct im_graph *graph =
            layer->attributes[i].kind == IM_ATTRIBUTE_GRAPH ? layer->attributes[i].graph : NULL;

        if (graph && has_number(graph, number))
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
            frame[1] = (struct frame){
                .subgraph = subgraph, .graph = body, .parent = frame->latest_operator};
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

static bool is_own(const struct frame *frame, const struct event *event) {
    return !event->in_delegate && frame->graph &&
           (uint64_t)event->index < frame->graph->layer_count;
}

/* Past the model's operators come a delegate's partitions, and the worker's copies of outputs. */
static bool is_partition(const struct frame *frame, const struct event *event) {
    return !event->in_delegate && !is_own(frame, event) && im_kind_of(event->name) == IM_KIND_OTHER;
}

static bool names(const struct event *partition, const char *word) {
    g_autofree char *upper = g_ascii_strup(partition->name, -1);

    return strstr(upper, word) != NULL;
}

/* XNNPACK writes "Fully Connected (NC, F32) GEMM"; the GPU, "convolution1x1(conv_generic)". */
static bool is_kernel_of(const struct event *event, const struct event *partition) {
    bool as_xnnpack = g_ascii_isupper(*event->name) && strstr(event->name, " (");

    return partition && event->in_delegate && event->subgraph == partition->subgraph &&
           event->run == partition->run && (!as_xnnpack || names(partition, XNNPACK));
}

/* Partitions have names such as "TfLiteGpuDelegateV2" and "LITERT_WEBGPU". */
static const char *device_of(const struct reader *reader, const struct event *partition) {
    g_auto(GStrv) devices = g_strsplit(reader->device ? reader->device : "", ",", -1);

    if (!partition || names(partition, XNNPACK))
        return XNNPACK;
    if (names(partition, "GPU") || names(partition, "_CL") || names(partition, "METAL"))
        return "GPU";
    for (char **device = devices; *device && !names(partition, "FLEX"); device++) {
        if (g_ascii_strcasecmp(*device, "CPU") != 0)
            return im_arena_strdup(reader->tracer->arena, *device);
    }
    return im_arena_strdup(reader->tracer->arena, partition->name);
}

/* Without the variant in brackets, and what a GPU's kernel took over: "add -> relu". */
static char *op_of(const struct event *event) {
    const char *arrow = strstr(event->name, " -> ");
    size_t length = strcspn(event->name, "(");

    return g_strchomp(
        g_strndup(event->name, arrow ? MIN(length, (size_t)(arrow - event->name)) : length));
}

static struct im_traced_stage *add_stage(struct reader *reader, const struct frame *frame,
                                         const struct event *event) {
    struct im_tracer *tracer = reader->tracer;
    const struct im_layer *own = is_own(frame, event) ? frame->graph->layers[event->index] : NULL;
    g_autofree char *op = op_of(event);
    g_autofree char *numbered = g_strdup_printf("%s %u", op, tracer->traced_stages->len + 1);
    struct im_traced_stage *traced = im_tracer_add_stage(tracer, own ? own->name : numbered, op);
    struct im_stage *stage = &traced->stage;

    traced->scope = frame->graph;
    traced->in_delegate = event->in_delegate;
    traced->opaque = is_partition(frame, event);
    bool builtin = !traced->in_delegate && !traced->opaque;

    stage->parent = frame->parent ? &frame->parent->stage : NULL;
    stage->kernel = builtin ? "builtin" : im_arena_strdup(tracer->arena, event->name);
    stage->precision = kernel_precision(event->name);
    stage->layout = strstr(event->name, "NHWC")   ? "nhwc"
                    : strstr(event->name, "NCHW") ? "nchw"
                                                  : NULL;
    stage->device = builtin ? "CPU" : device_of(reader, traced->opaque ? event : frame->partition);
    stage->samples_ms = im_arena_array(tracer->arena, reader->capacity, sizeof(double));
    stage->self_timed = event->in_delegate;
    stage->calls = 0;
    if (traced->in_delegate && strcmp(stage->device, XNNPACK) != 0)
        traced->kind = im_kind_of_gpu_kernel(op);
    if (own) {
        struct im_site *site = im_tracer_site(tracer, own);

        im_traced_claim(traced, site);
        site->sealed = true;
    }
    return traced;
}

static bool add_call(struct reader *reader, const struct event *event) {
    g_autofree char *name = g_strconcat("signature ", event->name, NULL);
    struct im_traced_stage *traced = g_hash_table_lookup(reader->traced_stages, name);

    if (!traced) {
        if (g_hash_table_size(reader->traced_stages) >= MOST_SAMPLES / reader->capacity)
            return false;
        traced = im_tracer_add_stage(reader->tracer, name, "Signature");
        traced->stage.device =
            im_arena_strdup(reader->tracer->arena, reader->device ? reader->device : "CPU");
        traced->stage.samples_ms =
            im_arena_array(reader->tracer->arena, reader->capacity, sizeof(double));
        traced->stage.self_timed = true;
        traced->stage.calls = 0;
        g_hash_table_insert(reader->traced_stages, g_steal_pointer(&name), traced);
    }
    traced->stage.samples_ms[event->run] += (double)event->elapsed_us / 1e3;
    traced->stage.calls++;
    return true;
}

/* `next` is NULL for the last. */
static bool add_event(struct reader *reader, const struct event *event, const struct event *next) {
    if (event->is_call)
        return add_call(reader, event);
    struct frame *frame = enter(reader, event->subgraph);

    /* To time its kernels, a GPU runs each of them again within the partition's event. That time is
     * the profiler's, so a partition that lists kernels is no stage. */
    if (next && is_partition(frame, event) && is_kernel_of(next, event)) {
        frame->partition = event;
        return true;
    }
    if (!is_kernel_of(event, frame->partition))
        frame->partition = NULL;
    g_autofree char *key =
        g_strdup_printf("%p %jd %p %jd %jd %s", (void *)frame->parent, (intmax_t)event->subgraph,
                        event->in_delegate ? (void *)frame->latest_operator : NULL,
                        (intmax_t)(frame->partition ? frame->partition->index : IM_UNKNOWN),
                        (intmax_t)event->index, event->name);
    struct im_traced_stage *traced = g_hash_table_lookup(reader->traced_stages, key);
    double time_ms = (double)event->elapsed_us / 1e3;

    if (!traced) {
        if (g_hash_table_size(reader->traced_stages) >= MOST_SAMPLES / reader->capacity)
            return false;
        traced = add_stage(reader, frame, event);
        g_hash_table_insert(reader->traced_stages, g_steal_pointer(&key), traced);
    }
    traced->stage.samples_ms[event->run] += time_ms;
    traced->stage.calls++;
    im_path_add(&reader->tracer->stages->paths[event->run], traced->stage.index);
    if (frame->parent) {
        frame->parent->stage.samples_ms[event->run] -= time_ms;
        frame->parent->stage.has_body = true;
    }
    if (!event->in_delegate)
        frame->latest_operator = traced;
    return true;
}

static bool fail_corrupt(size_t index, struct im_error *err) {
    return im_fail(err, IM_ERR_RUNTIME, "LiteRT's profile cannot be used: event %zu is corrupt",
                   index + 1);
}

static bool add_events(struct reader *reader, const GArray *records, struct im_error *err) {
    struct im_stages *stages = reader->tracer->stages;
    g_autofree struct event *events = g_new0(struct event, records->len + 1);

    for (size_t i = 0; i < records->len; i++) {
        if (!parse_event(&g_array_index(records, struct record, i), &events[i]))
            return fail_corrupt(i, err);
    }
    stages->paths = im_arena_array(stages->arena, reader->capacity, sizeof *stages->paths);
    for (size_t i = 0; i < records->len; i++) {
        const struct event *event = &events[i];

        if ((size_t)event->run == stages->inferences && stages->inferences < reader->capacity) {
            reader->frames[0] =
                (struct frame){.subgraph = event->subgraph, .graph = stages->source};
            reader->depth = 0;
            stages->inferences++;
        }
        if ((size_t)event->run + 1 != stages->inferences ||
            !add_event(reader, event, i + 1 < records->len ? event + 1 : NULL))
            return fail_corrupt(i, err);
    }
    return stages->inferences > 0 ||
           im_fail(err, IM_ERR_RUNTIME, "LiteRT's profiler recorded no operator");
}

/* A kernel of the CPU's computes in the type of its output, but with quantized weights it quantizes
 * a float input first. An accelerator may compute in any type. */
static const char *layer_precision(const struct im_traced_stage *traced) {
    const struct im_site *site = traced->sites->len ? traced->sites->pdata[0] : NULL;
    const struct im_tensor *output = site ? im_layer_output(site->layer, 0) : NULL;
    const struct im_tensor *weights = site ? im_layer_input(site->layer, 1) : NULL;
    bool builtin = strcmp(traced->stage.device, "CPU") == 0;

    if (!output || traced->opaque || !(builtin || strcmp(traced->stage.device, XNNPACK) == 0))
        return NULL;
    bool hybrid = builtin && site->layer->macs > 0 && im_dtype_is_float(output->type) && weights &&
                  weights->type == IM_DTYPE_INT8;

    return im_precision_name(hybrid ? weights->type : output->type);
}

static void finish_stage(const struct im_tracer *tracer, struct im_traced_stage *traced) {
    struct im_stage *stage = &traced->stage;
    size_t inferences = tracer->stages->inferences;

    for (size_t i = 0; i < inferences; i++)
        stage->samples_ms[i] = MAX(stage->samples_ms[i], 0);
    stage->time_ms = im_stats_mean(stage->samples_ms, inferences);
    stage->calls /= (double)inferences;
    if (!stage->precision)
        stage->precision = layer_precision(traced);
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
