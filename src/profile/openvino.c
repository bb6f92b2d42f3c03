/* OpenVINO: the serialized runtime model gives the stages, and the counters their times. */
#include <math.h>
#include <string.h>

#include "profile/records.h"
#include "profile/times.h"
#include "profile/tracer.h"
#include "protocol/fields.h"

struct counter {
    const char *name, *op, *kernel, *status, *mean_us;
};

static const char *const counter_keys[] = {"name", "op", "kernel", "status", "mean_us", NULL};

struct reader {
    struct im_tracer *tracer;
    const struct im_capture *capture;
    GArray *counters;
    struct im_steady_time *times; /* per counter */
};

static const struct counter *counter_at(const GArray *counters, size_t index) {
    return &g_array_index(counters, struct counter, index);
}

static bool mean_of(const struct counter *counter, double *mean_us, struct im_error *err) {
    int64_t value;

    if (!counter->op || !counter->mean_us || !im_parse_int(counter->mean_us, &value) || value < 0)
        return im_fail(err, IM_ERR_RUNTIME, "OpenVINO's counter for '%.200s' is corrupt",
                       counter->name);
    *mean_us = (double)value;
    return true;
}

static bool same_nodes(const GArray *a, const GArray *b) {
    for (size_t i = 0; i < MIN(a->len, b->len); i++) {
        if (strcmp(counter_at(a, i)->name, counter_at(b, i)->name) != 0)
            return false;
    }
    return a->len == b->len;
}

/* The CPU's counters are means since the model was compiled, cut to whole microseconds. Other
 * devices give their latest inference. */
static bool has_running_means(const struct im_capture *capture) {
    return !capture->device || !(strstr(capture->device, "GPU") || strstr(capture->device, "NPU"));
}

/* Each counter's mean in each burst: what its total grew by between two readings. */
struct bursts {
    size_t count, capacity;
    double *sizes;
    double *means_ms;  /* by counter, then by burst */
    double *totals_us; /* by counter, at the latest reading */
    int64_t inferences;
    double resolution_ms;
    bool has_warmup; /* it could not be left out */
};

static void clear_bursts(struct bursts *bursts) {
    g_free(bursts->sizes);
    g_free(bursts->means_ms);
    g_free(bursts->totals_us);
}

static bool add_reading(const struct reader *reader, const GArray *counters, int64_t inferences,
                        struct bursts *bursts, struct im_error *err) {
    bool running = has_running_means(reader->capture);
    bool warm = inferences > reader->capture->warmup;
    double size = (double)(inferences - bursts->inferences);

    if (size <= 0 || !same_nodes(counters, reader->counters))
        return true;
    for (size_t i = 0; i < counters->len; i++) {
        double mean_us;

        if (!mean_of(counter_at(counters, i), &mean_us, err))
            return false;
        double total_us = mean_us * (double)inferences;

        bursts->means_ms[i * bursts->capacity + bursts->count] =
            (running ? (total_us - bursts->totals_us[i]) / size : mean_us) / 1e3;
        bursts->totals_us[i] = total_us;
    }
    if (warm) {
        bursts->has_warmup |= running && bursts->inferences < reader->capture->warmup;
        bursts->resolution_ms =
            fmax(bursts->resolution_ms, (running ? (double)inferences / size : 1) / 1e3);
        bursts->sizes[bursts->count++] = size;
    }
    bursts->inferences = inferences;
    return true;
}

/* A burst's mean is coarse, but the errors of neighbours cancel when they are added up again. */
static bool read_times(struct reader *reader, struct im_error *err) {
    const struct im_capture *capture = reader->capture;
    size_t count = reader->counters->len, capacity = capture->earlier_count + 1;
    __attribute__((cleanup(clear_bursts))) struct bursts bursts = {
        .capacity = capacity,
        .sizes = g_new0(double, capacity),
        .means_ms = g_new0(double, (count + 1) * capacity),
        .totals_us = g_new0(double, count + 1),
    };
    bool any = false;

    for (size_t i = 0; i < capture->earlier_count; i++) {
        g_autoptr(GArray) counters =
            im_records_parse(&capture->earlier[i].times, counter_keys, err);

        if (!counters ||
            !add_reading(reader, counters, capture->earlier[i].inferences, &bursts, err))
            return false;
    }
    if (!add_reading(reader, reader->counters, capture->warmup + capture->inferences, &bursts, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct im_steady_time *time = &reader->times[i];

        *time = im_steady_time(&bursts.means_ms[i * capacity], bursts.sizes, bursts.count,
                               bursts.resolution_ms);
        time->mean_ms = round(time->mean_ms * 1e3) / 1e3;
        /* What the coarse means alone spread by cancels, and is no error. */
        time->error_ms =
            fmax(time->error_ms - bursts.resolution_ms / 2 / sqrt((double)bursts.count), 0);
        any |= g_strcmp0(counter_at(reader->counters, i)->kernel, "undef") != 0;
    }
    if (bursts.has_warmup)
        im_tracer_add_caveat(reader->tracer, "The warm-up could not be taken out of the counters.");
    return any || reader->tracer->stages->finalized ||
           im_fail(err, IM_ERR_RUNTIME, "this OpenVINO device has no per-layer counters");
}

static const char *node_text(struct im_tracer *tracer, const struct im_layer *node,
                             const char *name) {
    const struct im_attribute *attribute = im_layer_attribute(node, name);
    g_autoptr(GString) text = g_string_new(NULL);

    /* The IR reader takes "246,247" for numbers. */
    for (size_t i = 0; attribute && i < attribute->count; i++) {
        g_string_append(text, i ? "," : "");
        if (attribute->kind == IM_ATTRIBUTE_TEXT)
            g_string_append(text, attribute->texts[i]);
        else if (attribute->kind == IM_ATTRIBUTE_INTEGER)
            g_string_append_printf(text, "%jd", (intmax_t)attribute->integers[i]);
        else if (attribute->kind == IM_ATTRIBUTE_REAL)
            g_string_append_printf(text, "%.15g", attribute->reals[i]);
    }
    return text->len && strcmp(text->str, "undef") != 0 ? im_arena_strdup(tracer->arena, text->str)
                                                        : NULL;
}

static int by_execution_order(const void *first, const void *second) {
    int64_t a = im_layer_integer(*(struct im_layer *const *)first, "execOrder", 0);
    int64_t b = im_layer_integer(*(struct im_layer *const *)second, "execOrder", 0);

    return (a > b) - (a < b);
}

/* HETERO puts "subgraph0: " before the names of its counters. */
static const char *bare_name(const struct counter *counter) {
    const char *colon =
        g_str_has_prefix(counter->name, "subgraph") ? strstr(counter->name, ": ") : NULL;

    return colon ? colon + 2 : counter->name;
}

static struct im_traced_stage *add_stage(struct reader *reader, const char *name, const char *op,
                                         const char *kernel) {
    struct im_traced_stage *traced = im_tracer_add_stage(reader->tracer, name, op);
    const char *suffix = kernel ? strrchr(kernel, '_') : NULL;

    traced->stage.kernel = im_arena_strdup(reader->tracer->arena, kernel);
    traced->stage.precision = suffix ? im_precision_name(im_dtype_from_name(suffix + 1)) : NULL;
    traced->stage.device = im_arena_strdup(reader->tracer->arena, reader->capture->device);
    traced->stage.time_ms = 0;
    /* It calls its plain copies "ref" too, and has nothing faster for them. */
    traced->stage.untuned = kernel && g_str_has_prefix(kernel, "ref") &&
                            traced->kind != IM_KIND_CONCAT && traced->kind != IM_KIND_SLICE;
    traced->takes_depthwise = kernel && strstr(kernel, "_dw_1x1");
    traced->generated = strcmp(op, "Subgraph") == 0;
    return traced;
}

/* Maps each name to its counters' indices, the last first. */
static GHashTable *index_counters(const GArray *counters) {
    GHashTable *by_name =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);

    for (size_t i = counters->len; i-- > 0;) {
        const char *name = bare_name(counter_at(counters, i));

        if (!g_hash_table_contains(by_name, name))
            g_hash_table_insert(by_name, (char *)name, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(by_name, name), GSIZE_TO_POINTER(i));
    }
    return by_name;
}

/* Moves to the stage the first time that a counter of that name still has. */
static void take_time(struct reader *reader, GHashTable *by_name, struct im_stage *stage) {
    GPtrArray *indices = g_hash_table_lookup(by_name, stage->name);

    while (indices && indices->len && stage->time_ms == 0) {
        size_t index = GPOINTER_TO_SIZE(g_ptr_array_steal_index(indices, indices->len - 1));

        im_stage_set_time(stage, reader->times[index]);
        reader->times[index].mean_ms = 0;
    }
}

static bool is_fused_attention(const struct im_layer *node) {
    return strcmp(node->op, "ScaledDotProductAttention") == 0;
}

static bool is_cache(const struct im_tensor *tensor) {
    bool attended = false;

    for (size_t i = 0; tensor && i < tensor->consumer_count; i++)
        attended |= is_fused_attention(tensor->consumers[i]);
    return attended && tensor->producer && strcmp(tensor->producer->op, "MemoryInput") == 0;
}

/* The graph gives fused attention's keys and values the model's type, but they are kept in the
 * device's, which on a CPU is u8. */
static void set_cache_types(const struct im_graph *graph, const char *cache_type) {
    g_auto(GStrv) names = g_strsplit(cache_type ? cache_type : "", "/", 2);

    for (size_t i = 0; names[0] && i < graph->layer_count; i++) {
        const struct im_layer *node = graph->layers[i];
        const char *name = names[0];

        for (size_t j = 0; is_fused_attention(node) && j < node->input_count; j++) {
            if (!is_cache(node->inputs[j]))
                continue;
            if (im_dtype_from_name(name))
                node->inputs[j]->type = im_dtype_from_name(name);
            name = names[1] ? names[1] : name;
        }
    }
}

static void add_node_stages(struct reader *reader) {
    struct im_tracer *tracer = reader->tracer;
    const struct im_graph *graph = tracer->stages->finalized;
    g_autoptr(GHashTable) by_name = index_counters(reader->counters);
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();

    set_cache_types(graph, reader->capture->cache_type);
    for (size_t i = 0; i < graph->layer_count; i++)
        g_ptr_array_add(nodes, graph->layers[i]);
    g_ptr_array_sort(nodes, by_execution_order);
    for (size_t i = 0; i < nodes->len; i++) {
        const struct im_layer *node = nodes->pdata[i];
        const struct im_tensor *output = im_layer_output(node, 0);
        bool at_load = output && output->constant && strcmp(node->op, "RandomUniform") != 0 &&
                       strcmp(node->op, "MemoryInput") != 0;

        if (at_load || im_kind_of(node->op) == IM_KIND_PORT)
            continue;
        struct im_traced_stage *traced =
            add_stage(reader, node->name, node->op, node_text(tracer, node, "primitiveType"));
        enum im_dtype stated = im_dtype_from_name(im_layer_text(node, "runtimePrecision", NULL));
        enum im_dtype kernel = im_dtype_from_name(traced->stage.precision);
        /* It states the narrowest input, but a float kernel unpacks its weights first. */
        bool unpacks =
            traced->kind == IM_KIND_PRODUCT && im_dtype_is_float(kernel) &&
            (im_dtype_is_integer(stated) || im_dtype_bits(stated) < im_dtype_bits(kernel));

        traced->stage.node = node;
        traced->lends_state = is_cache(output);
        traced->stage.layout = node_text(tracer, node, "outputLayouts");
        if (im_precision_name(stated) && !unpacks)
            traced->stage.precision = im_precision_name(stated);
        take_time(reader, by_name, &traced->stage);
    }
}

/* OpenVINO makes up names such as "Transpose_26", which a layer may have by chance. */
static bool may_be_made_up(const char *name) {
    size_t letters = strspn(name, G_CSET_A_2_Z G_CSET_a_2_z);

    return letters && name[letters] == '_' &&
           !name[letters + 1 + strspn(name + letters + 1, G_CSET_DIGITS)];
}

/* Its TFLite reader names the operators by their numbers: "7", or "7_1" if a body has one too. */
static struct im_site *find_numbered(const struct im_tracer *tracer, const char *name) {
    const struct im_graph *source = tracer->stages->source;
    size_t digits = strspn(name, G_CSET_DIGITS);
    const char *rest = name + digits + (name[digits] == '_');
    uint64_t index = g_ascii_strtoull(name, NULL, 10);

    if (strcmp(source->format, "tflite") != 0 || !digits || rest[strspn(rest, G_CSET_DIGITS)] ||
        index >= source->layer_count)
        return NULL;
    return im_tracer_site(tracer, source->layers[index]);
}

static struct im_site *find_exactly(const struct im_tracer *tracer,
                                    const struct im_traced_stage *traced, const char *name) {
    const struct im_graph *source = tracer->stages->source;
    struct im_site *site = im_tracer_find_layer(tracer, source, name);
    struct im_site *numbered = find_numbered(tracer, name);

    if (numbered &&
        (im_traced_fits(traced, numbered) || numbered->layer->op_class == IM_CLASS_LOOP))
        return numbered;
    if (site && may_be_made_up(name) && site->kind != traced->kind && !im_traced_fits(traced, site))
        return NULL;
    return site ? site : im_tracer_producer(tracer, im_tracer_find_tensor(tracer, source, name));
}

/* Parts of a layer get names such as "conv1/WithoutBiases", "conv1_original" and "split.0". */
static bool drop_suffix(char *name) {
    char *mark = strrchr(name, '/'), *dot = strrchr(name, '.');

    if (g_str_has_suffix(name, "_original"))
        mark = strrchr(name, '_');
    else if (dot && g_ascii_isdigit(dot[1]) && !dot[2])
        mark = dot;
    if (mark)
        *mark = '\0';
    return mark != NULL;
}

static void claim_name(struct im_tracer *tracer, struct im_traced_stage *traced, const char *name) {
    g_autofree char *stem = g_strdup(name);
    struct im_site *site = find_exactly(tracer, traced, stem);

    while (!site && drop_suffix(stem))
        site = find_exactly(tracer, traced, stem);
    const struct im_tensor *output = site ? im_layer_output(site->layer, 0) : NULL;

    if (site && !(output && output->constant) && site->kind != IM_KIND_PORT)
        im_tracer_claim_output(tracer, traced, site);
}

/* A name may itself hold commas, so the longest run of pieces that names a layer wins. */
static void claim_names(struct im_tracer *tracer, struct im_traced_stage *traced,
                        const char *names) {
    enum { MOST_COMMAS = 8 };
    g_auto(GStrv) pieces = g_strsplit(names, ",", -1);

    for (size_t i = 0; pieces[i]; i++) {
        g_autoptr(GString) run = g_string_new(pieces[i]);
        size_t first = i, length = run->len;

        for (size_t j = first + 1; pieces[j] && j <= first + MOST_COMMAS; j++) {
            g_string_append_printf(run, ",%s", pieces[j]);
            if (find_exactly(tracer, traced, run->str)) {
                length = run->len;
                i = j;
            }
        }
        claim_name(tracer, traced, g_string_truncate(run, length)->str);
    }
}

static const struct im_tensor *model_output_of(const struct im_tracer *tracer,
                                               const struct im_layer *port) {
    const struct im_graph *source = tracer->stages->source;
    g_autofree char *name = g_strdup(port->name);

    do {
        const struct im_site *result = im_tracer_find_layer(tracer, source, name);
        const struct im_tensor *tensor = result && result->kind == IM_KIND_PORT
                                             ? im_layer_input(result->layer, 0)
                                             : im_tracer_find_tensor(tracer, source, name);

        for (size_t i = 0; i < source->output_count; i++) {
            if (source->outputs[i] == tensor)
                return tensor;
        }
    } while (drop_suffix(name));
    return source->output_count == 1 ? source->outputs[0] : NULL;
}

static void trace_node(struct im_tracer *tracer, struct im_traced_stage *traced) {
    const struct im_layer *node = traced->stage.node;
    const char *names = node_text(tracer, node, "originalLayersNames");

    if (names && traced->kind != IM_KIND_REORDER) {
        claim_name(tracer, traced, node->name);
        claim_names(tracer, traced, names);
    }
    for (size_t i = 0; i < node->output_count; i++) {
        for (size_t j = 0; node->outputs[i] && j < node->outputs[i]->consumer_count; j++) {
            const struct im_layer *port = node->outputs[i]->consumers[j];

            if (im_kind_of(port->op) == IM_KIND_PORT)
                traced->stage.outputs[i].model_output = model_output_of(tracer, port);
        }
    }
}

/* A layer that was fused is listed after its host, without a kernel. */
static void add_counter_stages(struct reader *reader) {
    struct im_tracer *tracer = reader->tracer;
    struct im_traced_stage *host = NULL;

    for (size_t i = 0; i < reader->counters->len; i++) {
        const struct counter *counter = counter_at(reader->counters, i);
        bool fused = !counter->kernel || strcmp(counter->kernel, "undef") == 0;
        bool listed = !tracer->stages->finalized && im_kind_of(counter->op) != IM_KIND_PORT;

        if (reader->times[i].mean_ms > 0 || (listed && !fused)) {
            host = add_stage(reader, bare_name(counter), counter->op, counter->kernel);
            im_stage_set_time(&host->stage, reader->times[i]);
        } else if (!listed) {
            continue;
        }
        if (host && host->kind != IM_KIND_REORDER && host->kind != IM_KIND_PORT)
            claim_name(tracer, host, bare_name(counter));
    }
}

/* Quantizing stages that it adds run as generic element-wise code; only their names tell. */
static void mark_quantizers(const struct im_tracer *tracer) {
    for (size_t i = 0; i < tracer->traced_stages->len; i++) {
        struct im_traced_stage *traced = tracer->traced_stages->pdata[i];
        const char *name = traced->stage.name;

        if (!traced->sites->len && traced->kind == IM_KIND_ELEMENTWISE &&
            (g_str_has_prefix(name, "FakeQuantize_") || g_str_has_prefix(name, "Convert_") ||
             strstr(name, "/Dequantization")))
            traced->kind = IM_KIND_QUANTIZE;
    }
}

bool im_tracer_read_openvino(struct im_tracer *tracer, const struct im_capture *capture,
                             struct im_error *err) {
    g_autoptr(GArray) counters = im_records_parse(capture->times, counter_keys, err);
    g_autofree struct im_steady_time *times =
        counters ? g_new0(struct im_steady_time, counters->len + 1) : NULL;
    struct reader reader = {
        .tracer = tracer, .capture = capture, .counters = counters, .times = times};

    if (!counters || !read_times(&reader, err))
        return false;
    if (tracer->stages->finalized)
        add_node_stages(&reader);
    else
        im_tracer_add_caveat(tracer, "OpenVINO gave no graph that can be read, so edges and shapes "
                                     "are the model's own, and layouts are unknown.");
    im_tracer_connect_nodes(tracer);
    for (size_t i = 0; i < tracer->traced_stages->len; i++)
        trace_node(tracer, tracer->traced_stages->pdata[i]);
    /* All of them without a graph; else any time that no node accounts for. */
    add_counter_stages(&reader);
    im_tracer_find_cores(tracer);
    im_tracer_find_fused(tracer);
    mark_quantizers(tracer);
    tracer->stages->inferences = (size_t)capture->inferences;
    return true;
}
