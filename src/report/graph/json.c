/* Writes one layer at a time, one to a line, so that no tree of the whole graph is ever built. */
#include <math.h>

#include "graph/totals.h"
#include "report/graph/graph_formats.h"
#include "report/graph/values.h"
#include "util/hub_name.h"

enum { INDENT = 2 };

/* An open object or array with one member to a line. */
struct block {
    GString *out;
    int depth;
    bool has_members;
};

static void start_member(struct block *block, const char *key) {
    g_string_append_printf(block->out, "%s\n%*s", block->has_members ? "," : "",
                           (block->depth + 1) * INDENT, "");
    if (key)
        g_string_append_printf(block->out, "\"%s\": ", key);
    block->has_members = true;
}

/* Takes `value`. `key` is NULL in an array. */
static void put(struct block *block, const char *key, json_t *value) {
    start_member(block, key);
    im_json_append_line(value, block->out);
}

static struct block open_block(struct block *outer, const char *key, char bracket) {
    start_member(outer, key);
    g_string_append_c(outer->out, bracket);
    return (struct block){.out = outer->out, .depth = outer->depth + 1};
}

static void close_block(const struct block *block, char bracket) {
    if (block->has_members)
        g_string_append_printf(block->out, "\n%*s", block->depth * INDENT, "");
    g_string_append_c(block->out, bracket);
}

static void put_ports(struct block *object, const char *key, struct im_tensor *const *tensors,
                      size_t count) {
    struct block array = open_block(object, key, '[');

    for (size_t i = 0; i < count; i++) {
        json_t *port = im_tensor_json(tensors[i]);
        json_t *aliases = tensors[i]->aliases ? json_array() : NULL;

        for (size_t j = 0; aliases && tensors[i]->aliases[j]; j++)
            json_array_append_new(aliases, im_json_text(tensors[i]->aliases[j]));
        if (aliases)
            im_json_set(port, "aliases", aliases);
        put(&array, NULL, port);
    }
    close_block(&array, ']');
}

static json_t *layer_json(const struct im_layer *layer) {
    static const struct im_tensor omitted = {.name = "", .shape.rank = IM_UNKNOWN};
    json_t *object = json_object();
    json_t *inputs = json_array();

    for (size_t i = 0; i < layer->input_count; i++)
        json_array_append_new(inputs,
                              im_tensor_json(layer->inputs[i] ? layer->inputs[i] : &omitted));
    im_json_set_text(object, "name", layer->name);
    im_json_set_text(object, "op", layer->op);
    im_json_set(object, "inputs", inputs);
    im_json_set(object, "outputs", im_tensors_json(layer->outputs, layer->output_count));
    im_json_set(object, "attributes", im_attributes_json(layer));
    im_json_set_count(object, "parameters", layer->parameters);
    im_json_set_count(object, "macs", layer->macs);
    im_json_set_count(object, "bytes", layer->bytes);
    im_json_set(object, "constant", json_boolean(im_layer_is_constant(layer)));
    return object;
}

static void put_graph(struct block *object, const struct im_graph *graph, bool with_totals);

static void put_subgraphs(struct block *object, const struct im_layer *layer) {
    struct block array = open_block(object, "subgraphs", '[');

    for (size_t i = 0; i < layer->attribute_count; i++) {
        if (layer->attributes[i].kind != IM_ATTRIBUTE_GRAPH)
            continue;

        struct block inner = open_block(&array, NULL, '{');
        put(&inner, "attribute", im_json_text(layer->attributes[i].name));
        put_graph(&inner, layer->attributes[i].graph, false);
        close_block(&inner, '}');
    }
    close_block(&array, ']');
}

static void put_layer(struct block *array, const struct im_layer *layer) {
    g_autoptr(json_t) members = layer_json(layer);
    const char *key;
    json_t *value;

    if (im_layer_inner_count(layer) == IM_UNKNOWN) {
        put(array, NULL, json_incref(members));
        return;
    }

    struct block object = open_block(array, NULL, '{');
    json_object_foreach (members, key, value) {
        put(&object, key, json_incref(value));
    }
    put_subgraphs(&object, layer);
    close_block(&object, '}');
}

static void put_operator_totals(struct block *object, const struct im_graph *graph) {
    struct block array = open_block(object, "operators", '[');
    size_t count;
    g_autofree struct im_operator_total *totals = im_graph_operator_totals(graph, &count);

    for (const struct im_operator_total *total = totals; total < totals + count; total++) {
        json_t *row = json_pack("{so}", "op", im_json_text(total->op));

        im_json_set_count(row, "count", (int64_t)total->layer_count);
        im_json_set_count(row, "parameters",
                          im_known_part(total->parameters, total->parameters_complete));
        im_json_set_count(row, "macs", im_known_part(total->macs, total->macs_complete));
        im_json_set(row, "parameters_complete", json_boolean(total->parameters_complete));
        im_json_set(row, "macs_complete", json_boolean(total->macs_complete));
        put(&array, NULL, row);
    }
    close_block(&array, ']');
}

static void put_weight_totals(struct block *object, const struct im_graph *graph) {
    struct block array = open_block(object, "weights", '[');
    size_t count;
    g_autofree struct im_weight_total *totals = im_graph_weight_totals(graph, &count);

    for (const struct im_weight_total *total = totals; total < totals + count; total++) {
        json_t *row = json_pack("{so}", "type", im_json_text(total->type));

        im_json_set_count(row, "tensors", (int64_t)total->tensor_count);
        im_json_set_count(row, "elements", im_known_part(total->elements, total->complete));
        im_json_set_count(row, "size_bytes", im_known_part(total->bytes, total->complete));
        im_json_set(row, "complete", json_boolean(total->complete));
        put(&array, NULL, row);
    }
    close_block(&array, ']');
}

static void put_graph(struct block *object, const struct im_graph *graph, bool with_totals) {
    put(object, "name", im_json_text(*graph->name ? graph->name : NULL));
    put_ports(object, "inputs", graph->inputs, graph->input_count);
    put_ports(object, "outputs", graph->outputs, graph->output_count);
    put(object, "parameters",
        im_json_count(im_known_part(graph->parameters, graph->parameters_complete)));
    put(object, "macs", im_json_count(im_known_part(graph->macs, graph->macs_complete)));
    put(object, "parameters_complete", json_boolean(graph->parameters_complete));
    put(object, "macs_complete", json_boolean(graph->macs_complete));
    if (with_totals) {
        put_operator_totals(object, graph);
        put_weight_totals(object, graph);
    }

    struct block layers = open_block(object, "layers", '[');
    for (size_t i = 0; i < graph->layer_count; i++)
        put_layer(&layers, graph->layers[i]);
    close_block(&layers, ']');
}

static json_t *stage_port_json(const struct im_stage_output *output) {
    json_t *object = json_object();

    im_json_set_text(object, "name", output->name);
    im_json_set_text(object, "type", im_dtype_name(output->type));
    im_json_set(object, "shape", im_json_shape(&output->shape));
    return object;
}

static json_t *stage_input_json(const struct im_stage_input *input) {
    static const struct im_stage_output unknown = {.shape.rank = IM_UNKNOWN};
    const struct im_stage *from = input->stage;
    json_t *object =
        from ? stage_port_json(input->output < from->output_count ? &from->outputs[input->output]
                                                                  : &unknown)
             : im_tensor_json(input->model_input);

    im_json_set_text(object, "stage", from ? from->name : NULL);
    return object;
}

static json_t *names_json(const struct im_layer *const *layers, size_t count) {
    json_t *names = json_array();

    for (size_t i = 0; i < count; i++)
        json_array_append_new(names, im_json_text(layers[i]->name));
    return names;
}

static json_t *source_layers_json(const struct im_stage *stage) {
    json_t *array = json_array();

    for (size_t i = 0; i < stage->layer_count; i++) {
        const struct im_layer *layer = stage->layers[i];

        json_array_append_new(array, json_pack("{sososo}", "name", im_json_text(layer->name), "op",
                                               im_json_text(layer->op), "attributes",
                                               im_attributes_json(layer)));
    }
    return array;
}

static json_t *stage_json(const struct im_stage *stage) {
    const struct im_layer *described = stage->main_layer ? stage->main_layer : stage->node;
    json_t *object = json_object(), *inputs = json_array(), *outputs = json_array();

    for (size_t i = 0; i < stage->input_count; i++)
        json_array_append_new(inputs, stage_input_json(&stage->inputs[i]));
    for (size_t i = 0; i < stage->output_count; i++)
        json_array_append_new(outputs, stage_port_json(&stage->outputs[i]));
    im_json_set_text(object, "name", stage->name);
    im_json_set_text(object, "op", stage->op);
    im_json_set_text(object, "kernel", stage->kernel);
    im_json_set_text(object, "precision", stage->precision);
    im_json_set_text(object, "layout", stage->layout);
    im_json_set_text(object, "device", stage->device);
    im_json_set(object, "layers", names_json(stage->layers, stage->layer_count));
    im_json_set(object, "inputs", inputs);
    im_json_set(object, "outputs", outputs);
    im_json_set(object, "attributes", described ? im_attributes_json(described) : json_object());
    im_json_set(object, "source_layers", source_layers_json(stage));
    im_json_set(object, "inserted", json_boolean(stage->layer_count == 0));
    im_json_set(object, "conversion", json_boolean(stage->conversion));
    im_json_set_text(object, "parent", stage->parent ? stage->parent->name : NULL);
    im_json_set_count(object, "macs", stage->macs);
    im_json_set_count(object, "bytes", im_stage_total_bytes(stage));
    return object;
}

static void put_finalized(struct block *document, const struct im_graph_view *view) {
    static const char *const result_keys[] = {"runtime", "target", "settings", "warnings"};
    const struct im_stages *stages = view->stages;
    g_autoptr(json_t) result = im_result_to_json(view->result, IM_WITHOUT_SAMPLES);

    for (size_t i = 0; i < G_N_ELEMENTS(result_keys); i++)
        put(document, result_keys[i], json_incref(json_object_get(result, result_keys[i])));

    struct block array = open_block(document, "stages", '[');
    for (size_t i = 0; i < stages->count; i++)
        put(&array, NULL, stage_json(stages->items[i]));
    close_block(&array, ']');
    put(document, "folded_layers", names_json(stages->folded, stages->folded_count));
    put(document, "caveat", im_json_text(stages->caveat));
}

static void put_signatures(struct block *document, const struct im_graph *graph) {
    json_t *names = json_array();

    for (size_t i = 0; i < graph->signature_count; i++)
        json_array_append_new(names, im_json_text(graph->signatures[i]));
    put(document, "signature", im_json_text(graph->signature));
    put(document, "signatures", names);
}

static json_t *decoder_json(const struct im_graph *graph) {
    const struct im_decoder *decoder = graph->decoder;
    const struct {
        const char *key;
        int64_t value;
    } counts[] = {
        {"blocks", decoder->blocks},
        {"vocabulary", decoder->vocabulary},
        {"context", decoder->context},
        {"macs_per_token", decoder->macs_per_token},
        {"cache_bytes_per_token", decoder->cache_bytes_per_token},
    };
    json_t *object = json_object();

    im_json_set_text(object, "architecture", decoder->architecture);
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        im_json_set_count(object, counts[i].key, counts[i].value ? counts[i].value : IM_UNKNOWN);
    im_json_set_number(object, "bits_per_weight",
                       graph->weights_only ? im_graph_bits_per_weight(graph) : NAN);
    return object;
}

static bool write_json(const void *subject, const struct im_style *style G_GNUC_UNUSED,
                       GString *out, struct im_error *err G_GNUC_UNUSED) {
    const struct im_graph_view *view = subject;
    g_autofree char *commit = im_hub_commit_of(view->model);
    struct block document = {.out = out};

    g_string_append_c(out, '{');
    put(&document, "format_version", json_integer(IM_JSON_FORMAT_VERSION));
    put(&document, "model",
        json_pack("{sososs*}", "path", im_json_text(view->model), "format",
                  im_json_text(view->graph->format), "revision", commit));
    put_signatures(&document, view->graph);
    if (view->graph->decoder)
        put(&document, "decoder", decoder_json(view->graph));
    put_graph(&document, view->graph, true);
    if (view->stages)
        put_finalized(&document, view);
    close_block(&document, '}');
    g_string_append_c(out, '\n');
    return true;
}

const struct im_format im_graph_format_json = {
    .name = "json", .extension = ".json", .write = write_json};
