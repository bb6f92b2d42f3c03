/* llama.cpp: the nodes of ggml's graph, with their times. A GGUF file holds no graph, so these
 * nodes are the model's layers too, and each is a stage of its own. */
#include <string.h>

#include "graph/builder.h"
#include "graph/bytes.h"
#include "profile/records.h"
#include "profile/tracer.h"
#include "protocol/fields.h"
#include "stats/summary.h"

enum { MOST_SAMPLES = 1 << 24, MOST_SOURCES = 16 };

struct record {
    const char *name, *op, *type, *shape, *buffer, *weight, *weight_type, *weight_buffer, *sources;
    const char *macs, *bytes, *times_ns;
};

static const char *const keys[] = {
    "name",          "op",      "type", "shape", "buffer",   "weight", "weight_type",
    "weight_buffer", "sources", "macs", "bytes", "times_ns", NULL};

struct naming {
    struct im_builder *builder;
    char block[24]; /* of the latest node: "blk.7.", or empty outside the blocks */
};

static bool fail_corrupt(size_t index, struct im_error *err) {
    return im_fail(err, IM_ERR_RUNTIME, "llama.cpp's profile cannot be used: node %zu is corrupt",
                   index + 1);
}

/* A node is "Qcur-7", "cache_k_l7 (view)" or "result_norm"; "node_24" lies in the block of the one
 * before it. Returns the word without its block, which is empty if the name says nothing. */
static char *split_name(struct naming *naming, const char *name) {
    g_auto(GStrv) parts =
        g_regex_split_simple("(?:-|_l)([0-9]{1,5})(?: \\(.*)?$", name, G_REGEX_RAW, 0);

    if (g_regex_match_simple("^(node_[0-9]+)?( \\(.*)?$", name, G_REGEX_RAW, 0))
        return g_strdup("");
    bool in_block = g_strv_length(parts) > 1;

    *naming->block = '\0';
    if (in_block)
        g_snprintf(naming->block, sizeof naming->block, "blk.%s.", parts[1]);
    return g_strndup(parts[0], strcspn(parts[0], " "));
}

/* A node with a weight is named as `graph` lists it: "blk.7.ffn_up.weight", or "output" where the
 * embeddings give the logits too. The others follow that pattern: "blk.7.Qcur.rope". */
static char *layer_name(struct naming *naming, const struct record *record) {
    g_autofree char *word = split_name(naming, record->name);
    g_autofree char *op = g_ascii_strdown(record->op, -1);
    bool of_block = record->weight && g_str_has_prefix(record->weight, "blk.");
    /* llama.cpp 1.0 also looks rows up in the embeddings a second time. */
    bool gives_logits = record->weight && !of_block && g_str_equal(op, "mul_mat") &&
                        im_builder_find(naming->builder, record->weight);

    if (of_block)
        g_snprintf(naming->block, sizeof naming->block, "blk.%jd.",
                   (intmax_t)g_ascii_strtoll(record->weight + strlen("blk."), NULL, 10));
    g_autofree char *stem = record->weight && (of_block || !*naming->block)
                                ? g_strdup(gives_logits ? "output" : record->weight)
                                : g_strconcat(naming->block, word, *word ? "." : "", op, NULL);
    char *name = g_strdup(stem);

    for (unsigned number = 2; im_builder_find(naming->builder, name); number++) {
        g_free(name);
        name = g_strdup_printf("%s_%u", stem, number);
    }
    return name;
}

static size_t count_feeds(const struct record *record) {
    size_t count = 1;

    for (const char *blank = record->times_ns; (blank = strchr(blank, ' ')); blank++)
        count++;
    return count;
}

/* The counts are sums over all feeds. */
static int64_t per_feed(const char *text, const struct record *record) {
    int64_t sum;

    return text && im_parse_int(text, &sum) && sum >= 0 ? sum / (int64_t)count_feeds(record)
                                                        : IM_UNKNOWN;
}

static bool add_layer(struct naming *naming, const struct record *record, GPtrArray *outputs,
                      struct im_error *err) {
    if (!record->op || !record->type || !record->shape || !record->sources || !record->times_ns)
        return fail_corrupt(outputs->len, err);
    g_autofree char *name = layer_name(naming, record);
    g_auto(GStrv) sources = g_strsplit(record->sources, " ", MOST_SOURCES);
    struct im_layer *layer =
        im_builder_add_layer(naming->builder, name, record->op, g_strv_length(sources), 1, err);
    int64_t index;

    if (!layer)
        return false;
    for (size_t i = 0; sources[i]; i++) {
        if (!im_parse_int(sources[i], &index) || index < 0 || index >= outputs->len)
            return fail_corrupt(outputs->len, err);
        layer->inputs[i] = outputs->pdata[index];
    }
    struct im_tensor *output = layer->outputs[0] = im_builder_define(naming->builder, name);

    output->type = im_dtype_from_name(record->type);
    if (!im_shape_parse(record->shape, &output->shape))
        return fail_corrupt(outputs->len, err);
    layer->macs = per_feed(record->macs, record);
    layer->bytes = per_feed(record->bytes, record);
    g_ptr_array_add(outputs, output);
    return true;
}

static struct im_graph *new_graph(void) {
    struct im_arena *arena = im_arena_new();

    return im_arena_copy(arena, &(struct im_graph){.arena = arena, .format = "gguf", .name = ""},
                         sizeof(struct im_graph));
}

struct im_graph *im_llamacpp_graph(const struct im_capture *capture, struct im_error *err) {
    g_autoptr(GArray) records = im_records_parse(capture->times, keys, err);
    g_autoptr(im_graph) graph = new_graph();
    g_autoptr(im_builder) builder = im_builder_new(graph);
    g_autoptr(GPtrArray) outputs = g_ptr_array_new();
    struct naming naming = {.builder = builder};

    if (!records)
        return NULL;
    if (records->len == 0) {
        im_error_set(err, IM_ERR_RUNTIME, "llama.cpp reported no node of its graph");
        return NULL;
    }
    for (guint i = 0; i < records->len; i++) {
        if (!add_layer(&naming, &g_array_index(records, struct record, i), outputs, err))
            return NULL;
    }
    return im_builder_finish(builder, err) ? g_steal_pointer(&graph) : NULL;
}

/* Buffers are "CPU", "CPU_Mapped", "Vulkan0", or "Vulkan_Host" for the CPU's pinned memory. */
static const char *device_of(const char *buffer) {
    return !buffer || g_str_has_prefix(buffer, "CPU") || g_str_has_suffix(buffer, "_Host") ? "CPU"
                                                                                           : buffer;
}

/* The feeds of the warm-up come first. */
static bool read_times(struct im_stage *stage, const char *text, size_t warmup,
                       const struct im_stages *stages) {
    stage->samples_ms = im_arena_array(stages->arena, stages->inferences, sizeof(double));
    for (size_t feed = 0; feed < warmup + stages->inferences; feed++) {
        char *end;
        int64_t time_ns = g_ascii_strtoll(text, &end, 10);

        if (end == text || time_ns < 0)
            return false;
        if (feed >= warmup)
            stage->samples_ms[feed - warmup] = (double)time_ns / 1e6;
        text = end;
    }
    stage->time_ms = im_stats_mean(stage->samples_ms, stages->inferences);
    return true;
}

static double output_bytes(const struct im_tensor *tensor) {
    return (double)im_elements_bytes(tensor->type, im_shape_elements(&tensor->shape));
}

/* The runner gives a node's total. With a weight, that is all but the node's data. */
static struct im_stage_bytes split_bytes(const struct record *record,
                                         const struct im_layer *layer) {
    double total = layer->bytes < 0 ? NAN : (double)layer->bytes, data = 0;

    if (!record->weight)
        return (struct im_stage_bytes){.inputs = total};
    for (size_t i = 0; i < layer->input_count; i++)
        data += output_bytes(layer->inputs[i]);
    data = CLAMP(data + output_bytes(layer->outputs[0]), 0, total);
    return (struct im_stage_bytes){.inputs = data, .weights = total - data};
}

static struct im_stage *add_stage(struct im_tracer *tracer, const struct record *record,
                                  const struct im_layer *layer) {
    struct im_traced_stage *traced = im_tracer_add_stage(tracer, record->name, record->op);
    struct im_stage *stage = &traced->stage;
    const struct im_tensor *output = layer->outputs[0];

    /* The buffer that a weight was put in selects its kernel: "CPU_REPACK", "AMX". */
    stage->kernel = im_arena_strdup(tracer->arena, record->weight_buffer);
    stage->precision =
        im_arena_strdup(tracer->arena, record->weight_type ? record->weight_type : record->type);
    stage->device = im_arena_strdup(tracer->arena, device_of(record->buffer));
    stage->precision_of_weights = record->weight_type != NULL;
    stage->bytes = split_bytes(record, layer);
    stage->run_macs = layer->macs;
    stage->sized_by_run = true;
    stage->output_count = 1;
    stage->outputs = im_arena_alloc(tracer->arena, sizeof *stage->outputs);
    *stage->outputs = (struct im_stage_output){
        .name = output->name, .type = output->type, .shape = output->shape};
    im_traced_claim(traced, im_tracer_site(tracer, layer));
    return stage;
}

bool im_tracer_read_llamacpp(struct im_tracer *tracer, const struct im_capture *capture,
                             struct im_error *err) {
    g_autoptr(GArray) records = im_records_parse(capture->times, keys, err);
    struct im_stages *stages = tracer->stages;
    size_t warmup = (size_t)capture->warmup;

    if (!records)
        return false;
    size_t feeds = count_feeds(&g_array_index(records, struct record, 0));

    if (feeds <= warmup || feeds > MOST_SAMPLES / records->len)
        return fail_corrupt(0, err);
    stages->inferences = MIN(feeds - warmup, (size_t)capture->inferences);
    for (guint i = 0; i < records->len; i++) {
        const struct record *record = &g_array_index(records, struct record, i);

        if (!read_times(add_stage(tracer, record, stages->source->layers[i]), record->times_ns,
                        warmup, stages))
            return fail_corrupt(i, err);
    }
    im_tracer_add_caveat(tracer, "llama.cpp runs each layer alone while it is profiled, so layers "
                                 "that it would fuse have rows of their own.");
    return true;
}
