/* The graph as DOT and as SVG. */
#include "base/text.h"
#include "report/graph/drawing.h"
#include "report/graph/graph_formats.h"
#include "report/graph/roles.h"
#include "report/graph/values.h"

enum { INPUT = 'i', OUTPUT = 'o', LAYER = 'n' };

static const char WHITE[] = "#ffffff";

struct picture {
    struct im_drawing drawing;
    const struct im_graph_view *view;
    enum im_role *roles;
    GHashTable *input_numbers; /* from 1, by tensor */
    GString *text;
};

static const char *layer_fill(const struct im_layer *layer) {
    switch (im_layer_kind(layer)) {
    case IM_OPERATION_CONVOLUTION:
    case IM_OPERATION_DECONVOLUTION:
        return "#cfe3fa";
    case IM_OPERATION_POOLING:
        return "#d3efd8";
    case IM_OPERATION_ACTIVATION:
    case IM_OPERATION_SOFTMAX:
        return "#fdebc8";
    default:
        return layer->macs > 0 ? "#e2d9f7" : "#eef1f4";
    }
}

static struct im_node layer_node(struct picture *picture, const struct im_layer *layer) {
    bool works = picture->roles[layer->index] == IM_ROLE_WORK;
    GString *details = g_string_truncate(picture->text, 0);

    im_layer_details_append(layer, details);
    if (layer->macs > 0)
        g_string_append_printf(details, "%s%s MACs", details->len ? ", " : "",
                               layer->macs < 1000 ? im_format_count((double)layer->macs).text
                                                  : im_format_si((double)layer->macs).text);
    return (struct im_node){.id = {LAYER, layer->index},
                            .title = layer->op,
                            .name = layer->name,
                            .details = details->str,
                            .fill = works ? layer_fill(layer) : WHITE};
}

static void add_ports(struct picture *picture, char kind, struct im_tensor *const *tensors,
                      size_t count) {
    for (size_t i = 0; i < count; i++) {
        const char *type = im_dtype_name(tensors[i]->type);

        g_string_printf(picture->text, "%s ", type ? type : "?");
        im_named_shape_append(tensors[i], picture->text);
        im_drawing_add_node(&picture->drawing, &(struct im_node){.id = {kind, i},
                                                                 .title = tensors[i]->name,
                                                                 .details = picture->text->str,
                                                                 .fill = WHITE,
                                                                 .is_port = true});
        if (kind == INPUT)
            g_hash_table_insert(picture->input_numbers, tensors[i], GSIZE_TO_POINTER(i + 1));
    }
}

static bool is_drawn(const struct picture *picture, const struct im_layer *layer) {
    enum im_role role = picture->roles[layer->index];

    return role != IM_ROLE_PORT && (role != IM_ROLE_CONSTANT || picture->view->all_layers);
}

static void add_tensor_edge(struct picture *picture, const struct im_tensor *tensor,
                            struct im_node_id to) {
    size_t input = GPOINTER_TO_SIZE(g_hash_table_lookup(picture->input_numbers, tensor));
    GString *label = g_string_truncate(picture->text, 0);

    if (input > 0) {
        im_drawing_add_edge(&picture->drawing, (struct im_node_id){INPUT, input - 1}, to, NULL);
    } else if (tensor && tensor->producer && is_drawn(picture, tensor->producer)) {
        if (to.kind != OUTPUT && tensor->shape.rank >= 0)
            im_shape_append(&tensor->shape, label);
        im_drawing_add_edge(&picture->drawing, (struct im_node_id){LAYER, tensor->producer->index},
                            to, label->str);
    }
}

static void add_layer(struct picture *picture, const struct im_layer *layer) {
    struct im_node node = layer_node(picture, layer);

    im_drawing_add_node(&picture->drawing, &node);
    for (size_t i = 0; i < layer->input_count; i++)
        add_tensor_edge(picture, layer->inputs[i], node.id);
    for (size_t i = 0; i < layer->attribute_count; i++) {
        const struct im_attribute *attribute = &layer->attributes[i];

        for (size_t j = 0;
             attribute->kind == IM_ATTRIBUTE_GRAPH && j < attribute->graph->capture_count; j++)
            add_tensor_edge(picture, attribute->graph->captures[j], node.id);
    }
}

static void add_layers(struct picture *picture) {
    const struct im_graph *graph = picture->view->graph;

    for (size_t i = 0; i < graph->layer_count; i++) {
        if (is_drawn(picture, graph->layers[i]))
            add_layer(picture, graph->layers[i]);
    }
    for (size_t i = 0; i < graph->output_count; i++)
        add_tensor_edge(picture, graph->outputs[i], (struct im_node_id){OUTPUT, i});
}

static struct im_drawing draw(const struct im_graph_view *view, GString *dot) {
    const struct im_graph *graph = view->graph;
    g_autofree enum im_role *roles = im_graph_roles(graph);
    g_autoptr(GHashTable) input_numbers = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *title = g_path_get_basename(view->model);
    struct picture picture = {{.dot = dot}, view, roles, input_numbers, text};

    im_drawing_open(&picture.drawing, title);
    add_ports(&picture, INPUT, graph->inputs, graph->input_count);
    add_ports(&picture, OUTPUT, graph->outputs, graph->output_count);
    add_layers(&picture);
    im_drawing_close(&picture.drawing);
    return picture.drawing;
}

static bool write_dot(const void *subject, const struct im_style *style G_GNUC_UNUSED, GString *out,
                      struct im_error *err G_GNUC_UNUSED) {
    draw(subject, out);
    return true;
}

static bool write_svg(const void *subject, const struct im_style *style G_GNUC_UNUSED, GString *out,
                      struct im_error *err) {
    g_autoptr(GString) dot = g_string_new(NULL);
    struct im_drawing drawing = draw(subject, dot);

    return im_drawing_to_svg(&drawing, out, err);
}

const struct im_format im_graph_format_dot = {
    .name = "dot", .extension = ".dot", .write = write_dot};
const struct im_format im_graph_format_svg = {
    .name = "svg", .extension = ".svg", .write = write_svg};
