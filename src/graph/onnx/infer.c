/* The pass over the layers, and how far it believes the shapes that the file states. */
#include "graph/onnx/infer.h"

#include <string.h>

static GHashTable *index_operators(void) {
    static const struct im_onnx_operator *const tables[] = {
        im_onnx_attention_operators, im_onnx_control_operators,  im_onnx_elementwise_operators,
        im_onnx_index_operators,     im_onnx_layout_operators,   im_onnx_loop_operators,
        im_onnx_product_operators,   im_onnx_sampling_operators, im_onnx_sequence_operators,
        im_onnx_window_operators,
    };
    GHashTable *operators = g_hash_table_new(g_str_hash, g_str_equal);

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (const struct im_onnx_operator *row = tables[i]; row->name; row++)
            g_hash_table_insert(operators, (char *)row->name, (void *)row);
    }
    return operators;
}

static bool is_fixed(const struct im_shape *shape) {
    return shape && im_shape_elements(shape) >= 0;
}

/* People open an input's dimension by hand and leave the fixed shapes behind it in the file. So
 * with open inputs, a fixed shape is only believed where nothing else can be had. In a loop, a
 * stated shape is often that of the first turn alone. */
static bool believes_file(const struct im_onnx_pass *pass, const struct im_tensor *tensor,
                          bool has_rule) {
    if (!pass->stated_shapes_hold || !has_rule)
        return pass->stated_shapes_hold;
    return pass->loop_depth == 0 && (pass->inputs_fixed_in_file || !is_fixed(tensor->stated_shape));
}

static void forget_outputs(struct im_onnx_pass *pass, const struct im_layer *layer) {
    for (size_t i = 0; i < layer->output_count; i++) {
        struct im_tensor *output = layer->outputs[i];

        if (!output)
            continue;
        output->stored &= strcmp(layer->op, "ConstantOfShape") != 0;
        im_tensor_forget(output);
        g_hash_table_remove(pass->sequences, output);
    }
}

static bool settle_outputs(struct im_onnx_pass *pass, const struct im_layer *layer, bool has_rule,
                           struct im_error *err) {
    for (size_t i = 0; i < layer->output_count; i++) {
        struct im_tensor *output = layer->outputs[i];

        if (!output)
            continue;
        if (output->type == IM_DTYPE_UNKNOWN)
            output->type = output->stated_type;
        pass->stated_shapes_hold &= !im_tensor_contradicts_file(output);
        if (believes_file(pass, output, has_rule))
            im_tensor_use_stated(output);
        if (!im_tensor_check_size(output, err))
            return false;
    }
    return true;
}

static bool apply_rule(struct im_onnx_step *step, const struct im_onnx_operator *row) {
    step->detail = row->detail;
    step->in = im_onnx_input(step, 0);
    step->out = im_onnx_output(step, 0);
    step->out->type = row->type || !row->rule ? row->type : step->in->type;
    step->layer->setting_inputs = row->settings;
    step->layer->macs = 0;
    if (row->kind != IM_OPERATION_OTHER) {
        step->operation = im_operation_new(step->graph, step->layer, row->kind);
        step->operation->variant = row->variant;
    }
    return !row->rule || row->rule(step);
}

/* What an unknown operator does with its subgraphs is unknown, but they still hold weights. */
static void visit_subgraphs(struct im_onnx_pass *pass, const struct im_layer *layer) {
    struct im_error ignored = {0};

    for (size_t i = 0; i < layer->attribute_count; i++) {
        if (layer->attributes[i].kind == IM_ATTRIBUTE_GRAPH)
            im_onnx_infer_layers(pass, layer->attributes[i].graph, &ignored);
    }
}

static bool infer_layer(struct im_onnx_pass *pass, struct im_graph *graph, struct im_layer *layer,
                        struct im_error *err) {
    const struct im_onnx_node *node = layer->reader_data;
    const struct im_onnx_operator *row = node->calls_function
                                             ? &im_onnx_function_call
                                             : g_hash_table_lookup(pass->operators, layer->op);
    struct im_onnx_step step = {
        .pass = pass, .graph = graph, .layer = layer, .opset = node->opset, .err = err};

    if (pass->loop_depth > 0)
        pass->visits_left -=
            1 + (int64_t)(layer->input_count + layer->output_count + layer->attribute_count) / 8;
    forget_outputs(pass, layer);
    layer->operation = NULL;
    layer->macs = IM_UNKNOWN;
    if (!row)
        visit_subgraphs(pass, layer);
    if ((!row || apply_rule(&step, row)) && settle_outputs(pass, layer, row && row->rule, err))
        return true;
    forget_outputs(pass, layer);
    layer->macs = IM_UNKNOWN;
    return im_layer_blame(layer, err);
}

bool im_onnx_infer_layers(struct im_onnx_pass *pass, struct im_graph *graph, struct im_error *err) {
    struct im_error later = {0};
    bool ok = true;

    graph->macs = 0;
    for (size_t i = 0; i < graph->layer_count; i++) {
        ok &= infer_layer(pass, graph, graph->layers[i], ok ? err : &later);
        graph->macs = im_dim_add(graph->macs, graph->layers[i]->macs);
    }
    return ok;
}

static bool run_pass(struct im_graph *graph, bool use_stated_shapes, struct im_error *err) {
    g_autoptr(im_arena) scratch = im_arena_new();
    g_autoptr(GHashTable) operators = index_operators();
    g_autoptr(GHashTable) sequences = g_hash_table_new(NULL, NULL);
    struct im_tensor blank = {.name = "", .shape.rank = IM_UNKNOWN, .graph = graph};
    struct im_onnx_pass pass = {
        .scratch = scratch,
        .operators = operators,
        .sequences = sequences,
        .unknown = blank,
        .spare = blank,
        .inputs_fixed_in_file = true,
        .stated_shapes_hold = use_stated_shapes,
        .visits_left = IM_ONNX_LOOP_VISITS,
    };

    for (size_t i = 0; i < graph->input_count; i++) {
        if (!im_tensor_check_size(graph->inputs[i], err))
            return false;
        pass.inputs_fixed_in_file &= is_fixed(graph->inputs[i]->stated_shape);
        pass.stated_shapes_hold &= !im_tensor_contradicts_file(graph->inputs[i]);
    }
    return im_onnx_infer_layers(&pass, graph, err);
}

bool im_onnx_infer(struct im_graph *graph, struct im_error *err) {
    struct im_error ignored = {0};

    /* A contradiction may come from a stale shape in the file, which runtimes overlook. */
    if (!run_pass(graph, true, &ignored) && !run_pass(graph, false, err))
        return false;
    if (im_graph_inputs_as_stated(graph)) {
        for (size_t i = 0; i < graph->output_count; i++)
            im_tensor_use_stated(graph->outputs[i]);
    }
    return true;
}
