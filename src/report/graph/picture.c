/* The graph as DOT and as SVG. */
#include <math.h>

#include "report/graph/drawing.h"
#include "report/graph/graph_formats.h"
#include "report/graph/roles.h"
#include "report/graph/values.h"
#include "util/text.h"

enum { INPUT = 'i', OUTPUT = 'o', LAYER = 'n', STAGE = 's' };

static const char WHITE[] = "#ffffff";

struct picture {
    struct im_drawing drawing;
    const struct im_graph_view *view;
    enum im_role *roles;
    GHashTable *input_numbers; /* from 1, by tensor */
    GString *text;
    double longest_ms, total_ms; /* of the stages; 0 unless they are coloured by time */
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
        return layer->macs != 0 ? "#e2d9f7" : "#eef1f4";
    }
}

static struct im_node layer_node(struct picture *picture, const struct im_layer *layer,
                                 struct im_node_id id, const char *fill) {
    GString *details = g_string_truncate(picture->text, 0);

    im_layer_details_append(layer, details);
    if (layer->macs > 0)
        g_string_append_printf(details, "%s%s MACs", details->len ? ", " : "",
                               layer->macs < 1000 ? im_format_count((double)layer->macs).text
                                                  : im_format_si((double)layer->macs).text);
    return (struct im_node){
        .id = id, .title = layer->op, .name = layer->name, .details = details->str, .fill = fill};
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

/* Gives the edge its start, if the tensor is one of the model's inputs. */
static bool start_at_input(const struct picture *picture, const struct im_tensor *tensor,
                           struct im_edge *edge) {
    size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(picture->input_numbers, tensor));

    edge->from = (struct im_node_id){INPUT, number - 1};
    return number > 0;
}

static void add_tensor_edge(struct picture *picture, const struct im_tensor *tensor,
                            struct im_node_id to) {
    struct im_edge edge = {.to = to};

    if (!start_at_input(picture, tensor, &edge)) {
        if (!tensor || !tensor->producer || !is_drawn(picture, tensor->producer))
            return;
        edge.from = (struct im_node_id){LAYER, tensor->producer->index};
    }
    im_drawing_add_edge(&picture->drawing, &edge);
}

static void add_layer(struct picture *picture, const struct im_layer *layer) {
    bool works = picture->roles[layer->index] == IM_ROLE_WORK;
    struct im_node node = layer_node(picture, layer, (struct im_node_id){LAYER, layer->index},
                                     works ? layer_fill(layer) : WHITE);
    g_autoptr(GString) shapes = g_string_new(NULL);

    /* On the edges, shapes would make the layout several times slower. */
    im_output_shapes_append(layer->outputs, layer->output_count, shapes);
    node.more = shapes->str;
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

/* Where edges meet a stage: at one node, or at the first and last layer of its group. */
struct stage_ends {
    struct im_node_id first, last, group;
};

/* From white through orange to red. The root keeps small times apart. */
static void print_heat(double fraction, char fill[sizeof WHITE]) {
    double heat = sqrt(CLAMP(fraction, 0, 1));

    g_snprintf(fill, sizeof WHITE, "#%02x%02x%02x", (unsigned)(255 - 5 * heat),
               (unsigned)(255 - 125 * heat * heat), (unsigned)(255 - 155 * heat));
}

static void describe_stage(const struct im_stage *stage, GString *text) {
    const char *facts[] = {g_strcmp0(stage->kernel, stage->op) != 0 ? stage->kernel : NULL,
                           stage->precision, stage->layout};

    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++) {
        if (facts[i] && *facts[i])
            g_string_append_printf(text, "%s%s", text->len ? ", " : "", facts[i]);
    }
}

static void add_inner_edges(struct picture *picture, const struct im_layer *layer, size_t number,
                            GHashTable *numbers) {
    for (size_t i = 0; i < layer->input_count; i++) {
        const struct im_layer *producer = layer->inputs[i] ? layer->inputs[i]->producer : NULL;
        size_t from = GPOINTER_TO_SIZE(g_hash_table_lookup(numbers, producer));

        if (from > 0)
            im_drawing_add_edge(&picture->drawing,
                                &(struct im_edge){.from = {LAYER, from}, .to = {LAYER, number}});
    }
}

static struct stage_ends add_group(struct picture *picture, const struct im_node *caption,
                                   const GPtrArray *layers) {
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    size_t first = picture->drawing.node_count + 1;

    im_drawing_open_group(&picture->drawing, caption);
    for (guint i = 0; i < layers->len; i++) {
        const struct im_layer *layer = layers->pdata[i];
        struct im_node node = layer_node(picture, layer, (struct im_node_id){LAYER, first + i},
                                         picture->longest_ms > 0 ? WHITE : layer_fill(layer));

        im_drawing_add_node(&picture->drawing, &node);
        add_inner_edges(picture, layer, first + i, numbers);
        g_hash_table_insert(numbers, layers->pdata[i], GSIZE_TO_POINTER(first + i));
    }
    im_drawing_close(&picture->drawing);
    return (struct stage_ends){{LAYER, first}, {LAYER, first + layers->len - 1}, caption->id};
}

static struct stage_ends add_stage(struct picture *picture, const struct im_stage *stage) {
    g_autoptr(GPtrArray) layers = g_ptr_array_new();
    g_autoptr(GString) details = g_string_new(NULL);
    g_autoptr(GString) more = g_string_new(NULL);
    char heat[sizeof WHITE];

    for (size_t i = 0; i < stage->layer_count; i++) {
        if (picture->view->all_layers || !im_layer_is_constant(stage->layers[i]))
            g_ptr_array_add(layers, (void *)stage->layers[i]);
    }

    const struct im_layer *only = layers->len == 1 ? layers->pdata[0] : NULL;
    struct im_node node = {.id = {STAGE, stage->index},
                           .title = stage->op,
                           .name = only                      ? only->name
                                   : stage->layer_count == 0 ? "inserted"
                                                             : NULL,
                           .fill = only              ? layer_fill(only)
                                   : layers->len > 0 ? "#f6f8fa"
                                                     : WHITE,
                           .is_dashed = stage->layer_count == 0};

    describe_stage(stage, details);
    im_stage_shapes_append(stage, more);
    if (picture->longest_ms > 0) {
        print_heat(stage->time_ms > 0 ? stage->time_ms / picture->longest_ms : 0, heat);
        node.fill = heat;
        if (stage->time_ms >= 0)
            g_string_append_printf(more, "  %s (%.1f%%)", im_format_ms(stage->time_ms).text,
                                   100 * stage->time_ms / picture->total_ms);
    }
    node.details = details->str;
    node.more = more->str;
    if (layers->len > 1)
        return add_group(picture, &node, layers);
    im_drawing_add_node(&picture->drawing, &node);
    return (struct stage_ends){.first = node.id, .last = node.id};
}

static void add_stage_edges(struct picture *picture, const struct im_stage *stage,
                            const struct stage_ends *ends, GHashTable *output_numbers) {
    const struct stage_ends *own = &ends[stage->index];

    /* A stage whose inputs the runtime does not tell still belongs after the one before it. */
    if (stage->input_count == 0 && stage->index > 0)
        im_drawing_add_edge(
            &picture->drawing,
            &(struct im_edge){.from = own[-1].last, .to = own->first, .only_orders = true});
    for (size_t i = 0; i < stage->input_count; i++) {
        const struct im_stage_input *input = &stage->inputs[i];
        struct im_edge edge = {.to = own->first, .to_group = own->group};

        if (input->stage) {
            edge.from = ends[input->stage->index].last;
            edge.from_group = ends[input->stage->index].group;
        }
        if (input->stage || start_at_input(picture, input->model_input, &edge))
            im_drawing_add_edge(&picture->drawing, &edge);
    }
    for (size_t i = 0; i < stage->output_count; i++) {
        size_t number =
            GPOINTER_TO_SIZE(g_hash_table_lookup(output_numbers, stage->outputs[i].model_output));

        if (number > 0)
            im_drawing_add_edge(&picture->drawing, &(struct im_edge){.from = own->last,
                                                                     .from_group = own->group,
                                                                     .to = {OUTPUT, number - 1}});
    }
}

static void add_stages(struct picture *picture) {
    const struct im_stages *stages = picture->view->stages;
    g_autofree struct stage_ends *ends = g_new0(struct stage_ends, stages->count + 1);
    g_autoptr(GHashTable) output_numbers = g_hash_table_new(NULL, NULL);

    for (size_t i = 0; i < stages->source->output_count; i++)
        g_hash_table_insert(output_numbers, stages->source->outputs[i], GSIZE_TO_POINTER(i + 1));
    for (size_t i = 0; i < stages->count; i++)
        ends[i] = add_stage(picture, stages->items[i]);
    for (size_t i = 0; i < stages->count; i++)
        add_stage_edges(picture, stages->items[i], ends, output_numbers);
}

static struct im_drawing draw(const struct im_graph_view *view, bool by_time, GString *dot) {
    const struct im_graph *graph = view->graph;
    g_autofree enum im_role *roles = im_graph_roles(graph);
    g_autoptr(GHashTable) input_numbers = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *name = g_path_get_basename(view->model);
    g_autofree char *title = view->result
                                 ? g_strdup_printf("%s on %s", name, view->result->runtime.name)
                                 : g_strdup(name);
    struct picture picture = {{.dot = dot}, view, roles, input_numbers, text, 0, 0};

    for (size_t i = 0; by_time && i < view->stages->count; i++) {
        double time_ms = fmax(view->stages->items[i]->time_ms, 0);

        picture.longest_ms = fmax(picture.longest_ms, time_ms);
        picture.total_ms += time_ms;
    }
    im_drawing_open(&picture.drawing, title);
    add_ports(&picture, INPUT, graph->inputs, graph->input_count);
    add_ports(&picture, OUTPUT, graph->outputs, graph->output_count);
    if (view->stages)
        add_stages(&picture);
    else
        add_layers(&picture);
    im_drawing_close(&picture.drawing);
    return picture.drawing;
}

static bool draw_svg(const struct im_graph_view *view, bool by_time, GString *svg,
                     struct im_error *err) {
    g_autoptr(GString) dot = g_string_new(NULL);
    struct im_drawing drawing = draw(view, by_time, dot);

    return im_drawing_to_svg(&drawing, svg, err);
}

bool im_stages_draw_times(const struct im_stages *stages, const char *title, GString *svg,
                          struct im_error *err) {
    return draw_svg(
        &(struct im_graph_view){.model = title, .graph = stages->source, .stages = stages}, true,
        svg, err);
}

bool im_graph_view_check_edges(const struct im_graph_view *view, struct im_error *err) {
    return view->stages || !view->graph->weights_only ||
           im_fail(err, IM_ERR_USAGE,
                   "%s holds weights but no edges, which this format needs\nAdd --finalized for "
                   "the graph that the runtime builds.",
                   view->model);
}

static bool write_dot(const void *subject, const struct im_style *style G_GNUC_UNUSED, GString *out,
                      struct im_error *err) {
    if (!im_graph_view_check_edges(subject, err))
        return false;
    draw(subject, false, out);
    return true;
}

static bool write_svg(const void *subject, const struct im_style *style G_GNUC_UNUSED, GString *out,
                      struct im_error *err) {
    return im_graph_view_check_edges(subject, err) && draw_svg(subject, false, out, err);
}

const struct im_format im_graph_format_dot = {
    .name = "dot", .extension = ".dot", .write = write_dot};
const struct im_format im_graph_format_svg = {
    .name = "svg", .extension = ".svg", .write = write_svg};
