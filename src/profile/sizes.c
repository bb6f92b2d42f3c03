/* The bytes that each stage reads and writes, in the types that it ran in, and the MACs that only
 * the run tells. The best source is the shapes that the profiler saw, then the runtime's own graph,
 * then the model's layers. */
#include <math.h>
#include <string.h>

#include "graph/bytes.h"
#include "graph/op_names.h"
#include "profile/tracer.h"

enum { WEIGHTS_INPUT = 1, SETTING_BITS = 32 };

struct counter {
    const struct im_tracer *tracer;
    const struct im_traced_stage *traced;
    GHashTable *counted;     /* the tensors of this call */
    GHashTable *all_weights; /* those of the whole model, to the most bytes that one stage reads */
    struct im_stage_bytes bytes;
};

static void start_call(struct counter *counter, const struct im_traced_stage *traced) {
    counter->traced = traced;
    counter->bytes = (struct im_stage_bytes){0};
    g_hash_table_remove_all(counter->counted);
}

static double bytes_of(enum im_dtype type, int64_t elements) {
    int64_t bytes = elements ? im_elements_bytes(type, elements) : 0;

    return bytes < 0 ? NAN : (double)bytes;
}

static double tensor_bytes(const struct im_tensor *tensor, enum im_dtype type) {
    return tensor ? bytes_of(type, im_shape_elements(&tensor->shape)) : 0;
}

/* `original` is the tensor that the layer's input is, or is a copy of. */
static void add_input(struct counter *counter, const struct im_layer *layer, size_t index,
                      const struct im_tensor *original, enum im_dtype type) {
    double bytes = bytes_of(type, im_layer_elements_read(layer, index));

    if (bytes == 0 || !g_hash_table_add(counter->counted, (void *)original))
        return;
    if (!layer->inputs[index]->constant) {
        counter->bytes.inputs += bytes;
        return;
    }
    counter->bytes.weights += bytes;
    /* One stage may look up a row of the table that another multiplies by. */
    double *most = g_hash_table_lookup(counter->all_weights, original);

    if (!most)
        g_hash_table_insert(counter->all_weights, (void *)original, most = g_new0(double, 1));
    if (bytes > *most) {
        counter->tracer->stages->weight_bytes += bytes - *most;
        *most = bytes;
    }
}

/* Attention's later outputs are its cache, which it can extend in place. */
static size_t outputs_written(const struct counter *counter, const struct im_layer *layer) {
    return counter->tracer->stages->source->decoder && layer->op_class == IM_CLASS_ATTENTION
               ? MIN(layer->output_count, 1)
               : layer->output_count;
}

static void add_outputs(struct counter *counter, const struct im_layer *layer) {
    for (size_t i = 0; i < outputs_written(counter, layer); i++) {
        if (layer->outputs[i])
            counter->bytes.outputs += tensor_bytes(layer->outputs[i], layer->outputs[i]->type);
    }
}

static void add_calls(struct im_stage_bytes *sum, const struct im_stage_bytes *each, double calls) {
    sum->inputs += each->inputs * calls;
    sum->weights += each->weights * calls;
    sum->outputs += each->outputs * calls;
}

/* From the shapes that the profiler saw. */

static struct im_tensor *copy_tensor(const struct im_tensor *tensor, struct im_graph *calls) {
    struct im_tensor *copy = im_arena_copy(calls->arena, tensor, sizeof *tensor);

    copy->graph = calls;
    copy->producer = NULL;
    copy->consumer_count = 0;
    copy->stated_shape = NULL;
    copy->constant = tensor->stored;
    return copy;
}

static void take_port(struct im_tensor *tensor, const struct im_stage_output *port) {
    tensor->type = port ? port->type : IM_DTYPE_UNKNOWN;
    tensor->shape = port ? port->shape : (struct im_shape){.rank = IM_UNKNOWN};
}

/* The profiler leaves out the weights that a kernel has packed, and what is no tensor. */
static void take_inputs(struct im_layer *call, const struct im_call_shapes *seen) {
    size_t needed = 0, next = 0;

    for (size_t i = 0; i < call->input_count; i++)
        needed += call->inputs[i] && !call->inputs[i]->stored;
    bool complete = needed <= seen->input_count;

    for (size_t i = 0; i < call->input_count; i++) {
        struct im_tensor *input = call->inputs[i];

        if (input && input->stored) {
            next += complete && next + needed < seen->input_count &&
                    im_shape_equal(&seen->inputs[next].shape, &input->shape);
        } else if (input) {
            take_port(input, complete ? &seen->inputs[next++] : NULL);
            needed--;
        }
    }
}

/* An output that nothing reads may not be made at all. */
static void take_outputs(struct im_layer *call, const struct im_call_shapes *seen) {
    size_t next = 0;

    for (size_t i = 0; i < call->output_count; i++) {
        if (next > 0 && next == seen->output_count)
            call->outputs[i] = NULL;
        if (call->outputs[i])
            take_port(call->outputs[i], next < seen->output_count ? &seen->outputs[next++] : NULL);
    }
}

static struct im_tensor **copy_tensors(struct im_tensor *const *tensors, size_t count,
                                       struct im_graph *calls) {
    struct im_tensor **copies = im_arena_array(calls->arena, count, sizeof *copies);

    for (size_t i = 0; i < count; i++)
        copies[i] = tensors[i] ? copy_tensor(tensors[i], calls) : NULL;
    return copies;
}

static bool has_subgraph(const struct im_layer *layer) {
    for (size_t i = 0; i < layer->attribute_count; i++) {
        if (layer->attributes[i].kind == IM_ATTRIBUTE_GRAPH)
            return true;
    }
    return false;
}

static bool was_seen(const struct im_traced_stage *traced) {
    return traced->seen.count && traced->stage.node && !has_subgraph(traced->stage.node);
}

/* A graph of unconnected layers: a copy of each node for each set of shapes that it was seen with.
 * The rules for any model then give their classes and MACs. */
static void infer_calls(const struct im_tracer *tracer, struct im_graph *calls) {
    IM_LIST_OF(struct im_layer *) layers = {0};
    struct im_error leaves_macs_unknown = {0};

    for (size_t i = 0; i < tracer->traced_stages->len; i++) {
        const struct im_traced_stage *traced = tracer->traced_stages->pdata[i];

        for (size_t j = 0; was_seen(traced) && j < traced->seen.count; j++) {
            struct im_layer *call = im_arena_copy(calls->arena, traced->stage.node, sizeof *call);

            call->index = layers.count;
            call->inputs = copy_tensors(call->inputs, call->input_count, calls);
            call->outputs = copy_tensors(call->outputs, call->output_count, calls);
            take_inputs(call, traced->seen.items[j]);
            *IM_LIST_ADD(&layers, calls->arena) = call;
        }
    }
    calls->layers = layers.items;
    calls->layer_count = layers.count;
    if (layers.count) {
        calls->format = tracer->stages->finalized->format;
        im_graph_infer(calls, &leaves_macs_unknown);
    }
}

static void count_seen(struct counter *counter, struct im_traced_stage *traced,
                       struct im_layer *const *calls) {
    struct im_stage *stage = &traced->stage;
    double macs = 0;

    for (size_t i = 0; i < traced->seen.count; i++) {
        struct im_layer *call = calls[i];
        double weight =
            (double)traced->seen.items[i]->calls / (double)counter->tracer->stages->inferences;

        start_call(counter, traced);
        take_outputs(call, traced->seen.items[i]);
        for (size_t j = 0; j < call->input_count; j++) {
            if (call->inputs[j])
                add_input(counter, call, j, stage->node->inputs[j], call->inputs[j]->type);
        }
        add_outputs(counter, call);
        add_calls(&stage->bytes, &counter->bytes, weight);
        macs += call->macs < 0 ? NAN : (double)call->macs * weight;
    }
    stage->sized_by_run = true;
    stage->run_macs = macs < (double)INT64_MAX ? llround(macs) : IM_UNKNOWN;
}

/* The model's own count comes first, as the runtime's graph may have padded channels. The work of a
 * stage that was not traced is counted with some other. */
static void complete_macs(const struct im_tracer *tracer, struct im_traced_stage *traced) {
    struct im_stage *stage = &traced->stage;
    bool is_its_own = stage->layer_count || tracer->stages->source->opaque || stage->run_macs == 0;

    if (stage->run_macs >= 0 && is_its_own && (stage->macs < 0 || traced->seen.count > 1))
        stage->macs = stage->run_macs;
}

/* From the runtime's graph. */

/* A kernel keeps its own copy of the weights, in no wider a type than it computes in. */
static enum im_dtype type_of_port(const struct im_traced_stage *traced,
                                  const struct im_tensor *input, size_t index) {
    enum im_dtype work = im_dtype_from_name(traced->stage.precision);
    bool packed = traced->kind == IM_KIND_PRODUCT && index == WEIGHTS_INPUT && input->constant;

    return packed && work && im_dtype_bits(work) < im_dtype_bits(input->type) ? work : input->type;
}

static void count_node(struct counter *counter) {
    struct im_layer node = *counter->traced->stage.node;

    node.op_class = im_op_class_of(node.op);
    for (size_t i = 1; i < MIN(node.input_count, SETTING_BITS - 1); i++) {
        if (node.inputs[i] && im_dtype_is_integer(node.inputs[i]->type) &&
            im_dtype_bits(node.inputs[i]->type) >= SETTING_BITS && !counter->traced->stage.macs)
            node.setting_inputs |= UINT32_C(1) << i;
    }
    for (size_t i = 0; i < node.input_count; i++) {
        if (node.inputs[i])
            add_input(counter, &node, i, node.inputs[i],
                      type_of_port(counter->traced, node.inputs[i], i));
    }
    add_outputs(counter, &node);
}

/* From the model's layers. */

/* Floats take the type of the kernel. One that multiplies integers has its operands quantized
 * beforehand, unless it is one of LiteRT's own, which do that themselves. */
static enum im_dtype type_in_stage(const struct im_traced_stage *traced,
                                   const struct im_tensor *tensor, bool is_operand) {
    enum im_dtype work = im_dtype_from_name(traced->stage.precision);
    bool quantized = work && is_operand && traced->kind == IM_KIND_PRODUCT &&
                     g_strcmp0(traced->stage.kernel, "builtin") != 0;

    return im_dtype_is_float(tensor->type) && (im_dtype_is_float(work) || quantized) ? work
                                                                                     : tensor->type;
}

static void count_layers(struct counter *counter, bool with_weights) {
    const struct im_traced_stage *traced = counter->traced;

    for (size_t i = 0; i < traced->sites->len; i++) {
        const struct im_layer *layer = ((const struct im_site *)traced->sites->pdata[i])->layer;

        for (size_t j = 0; j < layer->input_count; j++) {
            const struct im_tensor *input = layer->inputs[j];

            if (input && (with_weights || !input->constant))
                add_input(counter, layer, j, input,
                          type_in_stage(traced, input, j <= WEIGHTS_INPUT));
        }
        for (size_t j = 0; j < outputs_written(counter, layer); j++) {
            const struct im_tensor *output = layer->outputs[j];

            /* The stage's later layers do not read it from memory. */
            if (!output || !g_hash_table_add(counter->counted, (void *)output))
                continue;
            if (i + 1 == traced->sites->len ||
                im_tracer_leaves_stage(counter->tracer, traced, output))
                counter->bytes.outputs +=
                    tensor_bytes(output, type_in_stage(traced, output, false));
        }
    }
}

/* A stage that only prepares a layer's input, or finishes its output. */
static void count_helper(struct counter *counter, const struct im_site *site) {
    const struct im_traced_stage *traced = counter->traced;
    bool prepares = traced->stage.index < site->core->stage.index;
    const struct im_tensor *tensor =
        prepares ? im_layer_input(site->layer, 0) : im_layer_output(site->layer, 0);

    counter->bytes.inputs =
        tensor ? tensor_bytes(tensor, type_in_stage(traced, tensor, false)) : NAN;
    counter->bytes.outputs = tensor && prepares
                                 ? tensor_bytes(tensor, type_in_stage(site->core, tensor, true))
                                 : counter->bytes.inputs;
}

/* The stages next to one another that run one kernel for one layer, as the copies of a
 * concatenation do. */
static size_t count_repeats(const struct im_tracer *tracer, const struct im_stage *stage) {
    size_t count = 1;

    for (int direction = -1; stage->main_layer && direction <= 1; direction += 2) {
        for (size_t i = stage->index + (size_t)direction; i < tracer->stages->count;
             i += (size_t)direction, count++) {
            const struct im_stage *other = tracer->stages->items[i];

            if (other->main_layer != stage->main_layer || strcmp(other->op, stage->op) != 0)
                break;
        }
    }
    return count;
}

static void count_without_run(struct counter *counter, struct im_traced_stage *traced) {
    struct im_stage *stage = &traced->stage;
    const struct im_site *site = im_tracer_site(counter->tracer, stage->main_layer);
    double parts = 1;

    start_call(counter, traced);
    if (stage->node)
        count_node(counter);
    else if (!stage->layer_count)
        counter->bytes.inputs = NAN;
    if (stage->layer_count &&
        (!stage->node || isnan(counter->bytes.inputs + counter->bytes.outputs))) {
        counter->bytes.inputs = counter->bytes.outputs = 0;
        if (site && !stage->part_count && strcmp(site->core->stage.op, stage->op) != 0) {
            count_helper(counter, site);
        } else {
            count_layers(counter, !stage->node);
            parts = (double)MAX(count_repeats(counter->tracer, stage), stage->part_count);
        }
    }
    add_calls(&stage->bytes, &counter->bytes, stage->calls / parts);
}

/* Such a stage can write into its first input, which then moves nothing but the update. */
static void count_update(struct im_stage *stage) {
    const struct im_layer *layer = stage->layer_count == 1 ? stage->layers[0] : NULL;
    const struct im_tensor *update = layer ? im_layer_input(layer, 1) : NULL;

    if (update && g_str_has_suffix(layer->op, "DYNAMIC_UPDATE_SLICE")) {
        double bytes = tensor_bytes(update, update->type) * stage->calls;

        stage->bytes = (struct im_stage_bytes){.inputs = bytes, .outputs = bytes};
    }
}

void im_tracer_count_sizes(const struct im_tracer *tracer) {
    g_autoptr(im_arena) arena = im_arena_new();
    g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) all_weights = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct counter counter = {.tracer = tracer, .counted = counted, .all_weights = all_weights};
    struct im_graph calls = {.arena = arena, .name = ""};
    size_t next_call = 0;

    infer_calls(tracer, &calls);
    for (size_t i = 0; i < tracer->traced_stages->len; i++) {
        struct im_traced_stage *traced = tracer->traced_stages->pdata[i];

        if (was_seen(traced)) {
            count_seen(&counter, traced, calls.layers + next_call);
            complete_macs(tracer, traced);
            next_call += traced->seen.count;
        } else if (traced->stage.has_body || traced->lends_state) {
            traced->stage.bytes = (struct im_stage_bytes){0};
        } else if (traced->stage.sized_by_run) {
            tracer->stages->weight_bytes += fmax(traced->stage.bytes.weights, 0);
        } else {
            count_without_run(&counter, traced);
            count_update(&traced->stage);
        }
    }
}
