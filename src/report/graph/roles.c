#include "report/graph/roles.h"

#include "report/graph/values.h"

static const char *const shape_readers[] = {"Shape", "Size",     "ShapeOf", "SHAPE",
                                            "RANK",  "getShape", "shape",   NULL};

static bool reads_only_shapes(const struct im_layer *layer, const enum im_role *roles) {
    for (size_t i = 0; i < layer->input_count; i++) {
        const struct im_tensor *input = layer->inputs[i];

        if (input && !input->constant &&
            (!input->producer || roles[input->producer->index] != IM_ROLE_SHAPE))
            return false;
    }
    return layer->input_count > 0 && layer->macs <= 0 && layer->parameters <= 0 &&
           im_layer_inner_count(layer) < 0;
}

enum im_role *im_graph_roles(const struct im_graph *graph) {
    enum im_role *roles = g_new0(enum im_role, graph->layer_count + 1);

    for (size_t i = 0; i < graph->layer_count; i++) {
        const struct im_layer *layer = graph->layers[i];
        enum im_operation_kind kind = im_layer_kind(layer);

        if (kind == IM_OPERATION_INPUT || kind == IM_OPERATION_OUTPUT)
            roles[i] = IM_ROLE_PORT;
        else if (kind == IM_OPERATION_CONSTANT || im_layer_is_constant(layer))
            roles[i] = IM_ROLE_CONSTANT;
        else if (g_strv_contains(shape_readers, layer->op) || reads_only_shapes(layer, roles))
            roles[i] = IM_ROLE_SHAPE;
    }
    return roles;
}

bool im_graph_holds(const struct im_graph *graph, const struct im_layer *layer) {
    return layer->index < graph->layer_count && graph->layers[layer->index] == layer;
}
