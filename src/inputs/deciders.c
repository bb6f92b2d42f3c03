/* Which inputs decide by their values how much work an inference is. The walk starts at each layer
 * that lets values decide, and goes back to the inputs that those values come from. */
#include "inputs/plan.h"

enum { LOOP_CONDITION_PORT = 1 }; /* after the count */

/* These search or filter, so that their time depends on what they find. */
#define SEARCHES                                                                                   \
    "nonmaxsuppression|non_max_suppression|nms|nonzero|^unique|^compress$|detectionoutput|"        \
    "detection_postprocess|proposal|beamsearch|greedysearch"

struct walk {
    GHashTable *owners;   /* a subgraph to its layer */
    GHashTable *deciders; /* a tensor to the layer whose work it decides */
    GPtrArray *pending;   /* tensors */
    const char *format;
};

static void mark(struct walk *walk, const struct im_tensor *tensor, const struct im_layer *layer) {
    if (!tensor || tensor->constant || tensor->integers ||
        g_hash_table_contains(walk->deciders, tensor))
        return;
    g_hash_table_insert(walk->deciders, (void *)tensor, (void *)layer);
    g_ptr_array_add(walk->pending, (void *)tensor);
}

static struct im_graph *body_at(const struct im_layer *layer, size_t attribute) {
    return layer->attributes[attribute].kind == IM_ATTRIBUTE_GRAPH
               ? layer->attributes[attribute].graph
               : NULL;
}

static bool has_open_output(const struct im_layer *layer) {
    const struct im_tensor *output = im_layer_output(layer, 0);

    return output && im_shape_elements(&output->shape) < 0;
}

static bool port_decides(const struct im_layer *layer, size_t port) {
    switch (layer->op_class) {
    case IM_CLASS_BRANCH:
        return port == 0;
    case IM_CLASS_LOOP:
        return port <= LOOP_CONDITION_PORT && g_ascii_strcasecmp(layer->op, "Loop") == 0;
    case IM_CLASS_RANGE:
        return has_open_output(layer);
    case IM_CLASS_FILL:
        return port == 0 && has_open_output(layer);
    case IM_CLASS_EXPAND:
    case IM_CLASS_SLICE:
    case IM_CLASS_PAD:
    case IM_CLASS_RESIZE:
    case IM_CLASS_TOP_K:
        return port > 0 && has_open_output(layer);
    case IM_CLASS_OTHER:
        return im_name_has(im_op_bare(layer->op), SEARCHES) ||
               (layer->input_count == 1 && im_name_has(layer->op, "^where$"));
    default:
        return false;
    }
}

/* ONNX's Loop goes on while its body's first output is true; TFLite's WHILE has a graph for it. */
static bool gives_condition(const struct walk *walk, const struct im_layer *layer,
                            const struct im_attribute *attribute) {
    return layer->op_class == IM_CLASS_LOOP &&
           (g_str_has_prefix(attribute->name, "cond") ||
            (g_str_equal(walk->format, "onnx") && g_str_equal(layer->op, "Loop")));
}

static void start(struct walk *walk, const struct im_graph *graph) {
    for (size_t i = 0; i < graph->layer_count; i++) {
        const struct im_layer *layer = graph->layers[i];

        for (size_t port = 0; port < layer->input_count; port++) {
            if (layer->inputs[port] && !layer->inputs[port]->constant && port_decides(layer, port))
                mark(walk, layer->inputs[port], layer);
        }
        for (size_t a = 0; a < layer->attribute_count; a++) {
            const struct im_graph *body = body_at(layer, a);

            if (!body || !g_hash_table_insert(walk->owners, (void *)body, (void *)layer))
                continue;
            if (body->output_count && gives_condition(walk, layer, &layer->attributes[a]))
                mark(walk, body->outputs[0], layer);
            start(walk, body);
        }
    }
}

/* A body takes its layer's last operands in order, and a loop's body then its own outputs. IR maps
 * ports freely, so there the walk ends. */
static void leave_body(struct walk *walk, const struct im_tensor *tensor,
                       const struct im_layer *decided) {
    const struct im_graph *body = tensor->graph;
    const struct im_layer *owner = g_hash_table_lookup(walk->owners, body);
    size_t port = 0;

    while (owner && port < body->input_count && body->inputs[port] != tensor)
        port++;
    if (!owner || port == body->input_count || g_str_equal(walk->format, "ir"))
        return;
    mark(walk, im_layer_input(owner, owner->input_count - (body->input_count - port)), decided);
    /* The first input of an ONNX Loop's body counts the steps, and has no output. */
    size_t carried = port - g_str_equal(owner->op, "Loop");

    for (size_t a = 0; owner->op_class == IM_CLASS_LOOP && a < owner->attribute_count; a++) {
        const struct im_graph *step = body_at(owner, a);

        if (step && g_str_has_prefix(owner->attributes[a].name, "body") &&
            carried < step->output_count)
            mark(walk, step->outputs[carried], decided);
    }
}

static void step_back(struct walk *walk, const struct im_tensor *tensor) {
    const struct im_layer *decided = g_hash_table_lookup(walk->deciders, tensor);
    const struct im_layer *layer = tensor->producer;

    if (!layer) {
        leave_body(walk, tensor, decided);
        return;
    }
    for (size_t port = 0; layer->op_class != IM_CLASS_SHAPE && port < layer->input_count; port++) {
        /* The second operand of a CastLike lends only its type. */
        if (port == 0 || layer->op_class != IM_CLASS_CAST)
            mark(walk, layer->inputs[port], decided);
    }
    for (size_t a = 0; a < layer->attribute_count; a++) {
        const struct im_graph *body = body_at(layer, a);

        for (size_t i = 0; body && i < body->output_count; i++)
            mark(walk, body->outputs[i], decided);
    }
}

void im_inputs_find_deciders(struct im_inputs *inputs) {
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) deciders = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    struct walk walk = {owners, deciders, pending, inputs->graph->format};

    start(&walk, inputs->graph);
    for (size_t i = 0; i < pending->len; i++)
        step_back(&walk, pending->pdata[i]);
    for (size_t i = 0; i < inputs->count; i++)
        inputs->items[i].decides = g_hash_table_lookup(deciders, inputs->graph->inputs[i]);
}
