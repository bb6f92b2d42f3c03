/* The stages' inputs and outputs: from the runtime's graph where there is one. */
#include "profile/tracer.h"

static size_t output_index(const struct im_tensor *tensor) {
    size_t index = 0;

    while (tensor->producer->outputs[index] != tensor)
        index++;
    return index;
}

static const struct im_tensor *among(struct im_tensor *const *ports, size_t count,
                                     const struct im_tensor *tensor) {
    for (size_t i = 0; i < count; i++) {
        if (ports[i] == tensor)
            return tensor;
    }
    return NULL;
}

static void keep_inputs(struct im_tracer *tracer, struct im_stage *stage, const GArray *inputs) {
    stage->input_count = inputs->len;
    stage->inputs = im_arena_copy(tracer->arena, inputs->data, inputs->len * sizeof *stage->inputs);
}

static void add_node_inputs(const struct im_tracer *tracer, GHashTable *earlier,
                            struct im_tensor *const *tensors, size_t count, GArray *inputs) {
    const struct im_graph *source = tracer->stages->source;

    for (size_t i = 0; i < count; i++) {
        const struct im_tensor *tensor = tensors[i];
        struct im_stage_input input = {0};

        if (!tensor)
            continue;
        input.stage = g_hash_table_lookup(earlier, tensor->producer);
        if (input.stage)
            input.output = output_index(tensor);
        else if (!tensor->constant)
            input.model_input = among(source->inputs, source->input_count,
                                      im_tracer_find_tensor(tracer, source, tensor->name));
        if (input.stage || input.model_input)
            g_array_append_val(inputs, input);
    }
}

/* A shape that the profiler gave is better than the one in the graph. */
static void add_node_outputs(struct im_tracer *tracer, struct im_stage *stage) {
    const struct im_layer *node = stage->node;
    struct im_stage_output *outputs =
        im_arena_array(tracer->arena, node->output_count, sizeof *outputs);
    size_t seen = 0;

    for (size_t i = 0; i < node->output_count; i++) {
        const struct im_tensor *tensor = node->outputs[i];

        outputs[i] = (struct im_stage_output){.name = "", .shape.rank = IM_UNKNOWN};
        if (!tensor)
            continue;
        outputs[i].type = tensor->type;
        outputs[i].shape = tensor->shape;
        if (seen < stage->output_count)
            outputs[i] = stage->outputs[seen++];
        outputs[i].name = tensor->name;
    }
    stage->outputs = outputs;
    stage->output_count = node->output_count;
}

void im_tracer_connect_nodes(struct im_tracer *tracer) {
    g_autoptr(GHashTable) earlier = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) inputs = g_array_new(FALSE, FALSE, sizeof(struct im_stage_input));

    for (size_t i = 0; i < tracer->traced_stages->len; i++) {
        struct im_stage *stage = tracer->traced_stages->pdata[i];
        const struct im_layer *node = stage->node;

        if (!node)
            continue;
        g_array_set_size(inputs, 0);
        add_node_inputs(tracer, earlier, node->inputs, node->input_count, inputs);
        for (size_t j = 0; j < node->attribute_count; j++) {
            const struct im_attribute *body = &node->attributes[j];

            if (body->kind == IM_ATTRIBUTE_GRAPH)
                add_node_inputs(tracer, earlier, body->graph->captures, body->graph->capture_count,
                                inputs);
        }
        keep_inputs(tracer, stage, inputs);
        add_node_outputs(tracer, stage);
        g_hash_table_insert(earlier, (void *)node, stage);
    }
}

/* Past the layers that were removed. */
static const struct im_tensor *real_source(const struct im_tracer *tracer,
                                           const struct im_tensor *tensor) {
    for (const struct im_site *site; (site = im_tracer_producer(tracer, tensor)) && !site->last;)
        tensor = site->settled ? NULL : im_layer_input(site->layer, 0);
    return tensor;
}

static size_t output_named(const struct im_stage *stage, const struct im_tensor *tensor) {
    for (size_t i = 0; i < stage->output_count; i++) {
        if (stage->outputs[i].name == tensor->name)
            return i;
    }
    return 0;
}

static void add_layer_input(const struct im_tracer *tracer, const struct im_traced_stage *traced,
                            const struct im_tensor *read, GArray *inputs) {
    const struct im_graph *source = tracer->stages->source;
    const struct im_tensor *tensor = real_source(tracer, read);
    const struct im_site *producer = im_tracer_producer(tracer, tensor);
    struct im_stage_input input = {.model_input =
                                       among(source->inputs, source->input_count, tensor)};

    if (producer && producer->last->stage.index < traced->stage.index) {
        input.stage = &producer->last->stage;
        input.output = output_named(input.stage, tensor);
    }
    if (input.stage || input.model_input)
        g_array_append_val(inputs, input);
}

bool im_tracer_leaves_stage(const struct im_tracer *tracer, const struct im_traced_stage *traced,
                            const struct im_tensor *tensor) {
    for (size_t i = 0; i < tensor->consumer_count; i++) {
        if (im_tracer_site(tracer, tensor->consumers[i])->last != traced)
            return true;
    }
    return among(tensor->graph->outputs, tensor->graph->output_count, tensor) != NULL;
}

static void add_layer_outputs(const struct im_tracer *tracer, const struct im_traced_stage *traced,
                              const struct im_layer *layer, GArray *outputs) {
    const struct im_graph *source = tracer->stages->source;

    for (size_t i = 0; i < layer->output_count; i++) {
        const struct im_tensor *tensor = layer->outputs[i];

        if (!tensor || !im_tracer_leaves_stage(tracer, traced, tensor))
            continue;
        struct im_stage_output output = {tensor->name, tensor->type, tensor->shape,
                                         among(source->outputs, source->output_count, tensor)};

        g_array_append_val(outputs, output);
    }
}

/* The parts of a layer that was split follow one another. */
static void connect_stage(struct im_tracer *tracer, struct im_traced_stage *traced,
                          GHashTable *begun) {
    g_autoptr(GArray) inputs = g_array_new(FALSE, FALSE, sizeof(struct im_stage_input));
    g_autoptr(GArray) outputs = g_array_new(FALSE, FALSE, sizeof(struct im_stage_output));

    for (size_t i = 0; i < traced->sites->len; i++) {
        struct im_site *site = traced->sites->pdata[i];
        struct im_stage_input earlier_part = {.stage = g_hash_table_lookup(begun, site)};

        if (earlier_part.stage)
            g_array_append_val(inputs, earlier_part);
        for (size_t j = 0; !earlier_part.stage && j < site->layer->input_count; j++)
            add_layer_input(tracer, traced, site->layer->inputs[j], inputs);
        if (site->last == traced)
            add_layer_outputs(tracer, traced, site->layer, outputs);
        g_hash_table_insert(begun, site, traced);
    }
    keep_inputs(tracer, &traced->stage, inputs);
    if (traced->stage.output_count)
        return;
    traced->stage.output_count = outputs->len;
    traced->stage.outputs =
        im_arena_copy(tracer->arena, outputs->data, outputs->len * sizeof *traced->stage.outputs);
}

void im_tracer_connect_layers(struct im_tracer *tracer) {
    g_autoptr(GHashTable) begun = g_hash_table_new(NULL, NULL);

    for (size_t i = 0; i < tracer->traced_stages->len; i++) {
        struct im_traced_stage *traced = tracer->traced_stages->pdata[i];

        if (!traced->stage.node)
            connect_stage(tracer, traced, begun);
    }
}
