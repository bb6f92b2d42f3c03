/* The numbered per-layer form, in the Arm Compute Library's words. There x is the width, so every
 * pair is in the reverse of our order. */
#include <math.h>
#include <string.h>

#include "profile/kinds.h"
#include "report/graph/graph_formats.h"
#include "report/graph/roles.h"
#include "report/graph/values.h"

struct listing {
    GString *out;
    size_t count;
    bool has_fields;
};

static void open_entry(struct listing *listing, const char *kind) {
    g_string_append_printf(listing->out, "%s\n  \"%zu\": {\"%s\": {", listing->count ? "," : "",
                           listing->count + 1, kind);
    listing->count++;
    listing->has_fields = false;
}

static void close_entry(const struct listing *listing) {
    g_string_append(listing->out, "}}");
}

static void start_field(struct listing *listing, const char *key) {
    g_string_append_printf(listing->out, "%s\"%s\": ", listing->has_fields ? ", " : "", key);
    listing->has_fields = true;
}

/* Takes `value`. */
static void put(struct listing *listing, const char *key, json_t *value) {
    start_field(listing, key);
    im_json_append_line(value, listing->out);
}

static void put_real(struct listing *listing, const char *key, double value) {
    start_field(listing, key);
    im_float_append(value, listing->out);
}

static json_t *counts_json(const int64_t *counts, size_t length) {
    g_autoptr(json_t) array = json_array();
    bool any_known = false;

    for (size_t i = 0; i < length; i++) {
        json_array_append_new(array, im_json_count(counts[i]));
        any_known |= counts[i] >= 0;
    }
    return any_known ? g_steal_pointer(&array) : json_null();
}

/* The library's own log lists what runs, not a model as written. */
static bool is_log(const struct im_graph *graph) {
    return strcmp(graph->format, "acl") == 0;
}

static bool states_channels_last(const struct im_layer *layer) {
    return strcmp(im_layer_text(layer, "data_layout", ""), "NHWC") == 0;
}

static bool is_colour_count(int64_t size) {
    return size == 1 || size == 3 || size == 4;
}

/* Only a log names a layout. Else a convolution or pool on the input settles it, or sizes hint. */
static bool has_channels_last(const struct im_tensor *input) {
    bool native = strcmp(input->graph->format, "tflite") == 0;
    const int64_t *dims = input->shape.dims;

    if (is_log(input->graph))
        return states_channels_last(input->consumers[0]);
    for (size_t i = 0; i < input->consumer_count; i++) {
        enum im_operation_kind kind = im_layer_kind(input->consumers[i]);

        if (kind == IM_OPERATION_CONVOLUTION || kind == IM_OPERATION_POOLING)
            return native;
    }
    return is_colour_count(dims[1]) == is_colour_count(dims[3]) ? native : is_colour_count(dims[3]);
}

static void put_input(struct listing *listing, const struct im_tensor *input) {
    int64_t dims[4] = {IM_UNKNOWN, IM_UNKNOWN, IM_UNKNOWN, IM_UNKNOWN};
    bool unbatched = input->shape.rank == 3 && strcmp(input->graph->format, "coreml") == 0;
    bool lacks_layout =
        is_log(input->graph) && !im_layer_attribute(input->consumers[0], "data_layout");
    bool is_image = (input->shape.rank == 4 && !lacks_layout) || unbatched;
    bool last = input->shape.rank == 4 && has_channels_last(input);

    if (is_image) {
        dims[0] = 1;
        memcpy(dims + unbatched, input->shape.dims, (size_t)input->shape.rank * sizeof *dims);
    }
    open_entry(listing, "InputLayer");
    put(listing, "input_width", im_json_count(dims[last ? 2 : 3]));
    put(listing, "input_height", im_json_count(dims[last ? 1 : 2]));
    put(listing, "input_channels", im_json_count(dims[last ? 3 : 1]));
    put(listing, "input_batch_size", im_json_count(dims[0]));
    put(listing, "input_dtype", im_json_text(im_dtype_name(input->type)));
    put(listing, "input_layout", im_json_text(!is_image ? NULL : last ? "NHWC" : "NCHW"));
    if (!is_image)
        put(listing, "input_shape", im_json_shape(&input->shape));
    close_entry(listing);
}

struct pair {
    int64_t x, y;
};

/* A window with one axis is a row. */
static struct pair to_pair(const struct im_operation *operation, const int64_t *values,
                           int64_t neutral) {
    return operation->spatial_rank == 1 ? (struct pair){values[0], neutral}
                                        : (struct pair){values[1], values[0]};
}

static void put_strides_and_pads(struct listing *listing, const char *key,
                                 const struct im_operation *operation) {
    struct pair stride = to_pair(operation, operation->strides, 1);
    struct pair pad = to_pair(operation, operation->pads_begin, 0);

    put(listing, key, counts_json((int64_t[]){stride.x, stride.y, pad.x, pad.y}, 4));
}

/* Whether rounding up gave, or may give, another size than rounding down. */
static bool rounds_up(const struct im_layer *layer) {
    const struct im_operation *window = layer->operation;
    const struct im_tensor *input = im_layer_input(layer, 0), *output = im_layer_output(layer, 0);

    for (int i = 0; window->ceil_mode && i < window->spatial_rank; i++) {
        int axis =
            input ? input->shape.rank - window->spatial_rank - states_channels_last(layer) + i : -1;

        if (axis < 0 || !output || output->shape.rank != input->shape.rank)
            return true;

        double room = (double)input->shape.dims[axis] + (double)window->pads_begin[i] +
                      (double)window->pads_end[i] -
                      ((double)window->kernel[i] - 1) * (double)window->dilations[i] - 1;
        if (output->shape.dims[axis] < 0 ||
            ((double)output->shape.dims[axis] - 1) * (double)window->strides[i] > room)
            return true;
    }
    return false;
}

static void put_window_extras(struct listing *listing, const struct im_layer *layer) {
    const struct im_operation *operation = layer->operation;
    struct pair begin = to_pair(operation, operation->pads_begin, 0);
    struct pair end = to_pair(operation, operation->pads_end, 0);
    struct pair dilation = to_pair(operation, operation->dilations, 1);

    if (begin.x != end.x || begin.y != end.y)
        put(listing, "pad_end", counts_json((int64_t[]){end.x, end.y}, 2));
    if (dilation.x != 1 || dilation.y != 1)
        put(listing, "dilation", counts_json((int64_t[]){dilation.x, dilation.y}, 2));
    if (rounds_up(layer))
        put(listing, "rounding", json_string("CEIL"));
}

static void open_convolution(struct listing *listing, const struct im_layer *layer) {
    const struct im_operation *operation = layer->operation;
    struct pair kernel = to_pair(operation, operation->kernel, 1);

    open_entry(listing, "ConvolutionLayer");
    put(listing, "conv_width", im_json_count(kernel.x));
    put(listing, "conv_height", im_json_count(kernel.y));
    put(listing, "ofm", im_json_count(operation->output_channels));
    put_strides_and_pads(listing, "conv_info", operation);
    put(listing, "num_groups", im_json_count(operation->groups));
    put_window_extras(listing, layer);
}

static void open_pooling(struct listing *listing, const struct im_layer *layer) {
    const struct im_operation *operation = layer->operation;
    struct pair kernel = to_pair(operation, operation->kernel, 1);

    open_entry(listing, "PoolingLayer");
    put(listing, "pool_type", im_json_text(operation->variant));
    put(listing, "pool_size", im_json_count(kernel.x));
    put_strides_and_pads(listing, "pad_stride_info", operation);
    if (kernel.x != kernel.y)
        put(listing, "pool_height", im_json_count(kernel.y));
    put_window_extras(listing, layer);
}

static void open_normalization(struct listing *listing, const struct im_operation *operation) {
    open_entry(listing, "NormalizationLayer");
    put(listing, "type", im_json_text(operation->variant));
    put(listing, "norm_size", im_json_count(operation->kernel[0]));
    put_real(listing, "alpha", operation->alpha);
    put_real(listing, "beta", operation->beta);
    put_real(listing, "kappa", operation->kappa);
    put(listing, "is_scaled",
        isnan(operation->alpha) ? json_null() : json_boolean(operation->is_scaled));
}

static void open_activation(struct listing *listing, const char *type) {
    open_entry(listing, "ActivationLayer");
    put(listing, "activation_type", im_json_text(type));
}

static void open_generic(struct listing *listing, const char *op, json_t *attributes) {
    open_entry(listing, "GenericLayer");
    put(listing, "op", im_json_text(op));
    put(listing, "attributes", attributes);
}

static void open_layer(struct listing *listing, const struct im_layer *layer) {
    const struct im_operation *operation = layer->operation;
    enum im_operation_kind kind = operation ? operation->kind : IM_OPERATION_OTHER;
    bool is_planar = operation && (operation->spatial_rank == 1 || operation->spatial_rank == 2);

    if (kind == IM_OPERATION_CONVOLUTION && is_planar) {
        open_convolution(listing, layer);
    } else if (kind == IM_OPERATION_POOLING && is_planar) {
        open_pooling(listing, layer);
    } else if (kind == IM_OPERATION_LRN) {
        open_normalization(listing, operation);
    } else if (kind == IM_OPERATION_ACTIVATION) {
        open_activation(listing, operation->variant);
    } else if (kind == IM_OPERATION_FULLY_CONNECTED) {
        open_entry(listing, "FullyConnectedLayer");
        put(listing, "num_outputs", im_json_count(operation->output_channels));
    } else if (kind == IM_OPERATION_SOFTMAX) {
        open_entry(listing, "SoftmaxLayer");
        put_real(listing, "beta", operation->beta);
    } else {
        open_generic(listing, layer->op, im_attributes_json(layer));
    }
}

/* IR, and ONNX after MatMul, keep a bias as an addition of one constant per output channel. */
static bool is_bias(const struct im_layer *layer) {
    if (g_ascii_strcasecmp(layer->op, "Add") != 0 || layer->input_count != 2 || !layer->inputs[0] ||
        !layer->inputs[1])
        return false;

    bool swapped = layer->inputs[0]->constant;
    const struct im_tensor *data = layer->inputs[swapped], *bias = layer->inputs[!swapped];
    enum im_operation_kind kind = data->producer ? im_layer_kind(data->producer) : 0;

    return bias->constant && data->consumer_count == 1 &&
           (kind == IM_OPERATION_CONVOLUTION || kind == IM_OPERATION_FULLY_CONNECTED) &&
           !data->producer->operation->fused_activation &&
           im_shape_elements(&bias->shape) == data->producer->operation->output_channels;
}

/* Backwards, so that a chain of reshapes before a fully connected layer goes as a whole. */
static bool *find_implicit_layers(const struct im_graph *graph, const enum im_role *roles) {
    bool *implicit = g_new0(bool, graph->layer_count + 1);
    g_autofree bool *flattens = g_new0(bool, graph->layer_count + 1);

    for (size_t i = graph->layer_count; i-- > 0;) {
        const struct im_layer *layer = graph->layers[i];
        enum im_operation_kind kind = im_layer_kind(layer);
        const struct im_tensor *output = im_layer_output(layer, 0);

        flattens[i] = kind == IM_OPERATION_FULLY_CONNECTED;
        if ((kind == IM_OPERATION_RESHAPE || kind == IM_OPERATION_IDENTITY) && output) {
            flattens[i] = output->consumer_count > 0;
            for (size_t j = 0; j < output->consumer_count; j++) {
                const struct im_layer *next = output->consumers[j];

                flattens[i] &= im_graph_holds(graph, next) &&
                               (flattens[next->index] || roles[next->index] == IM_ROLE_SHAPE);
            }
        }
        implicit[i] = roles[i] != IM_ROLE_WORK || kind == IM_OPERATION_IDENTITY ||
                      (kind == IM_OPERATION_RESHAPE && flattens[i]) || is_bias(layer);
    }
    return implicit;
}

static void put_layers(struct listing *listing, const struct im_graph *graph,
                       const bool *implicit) {
    for (size_t i = 0; i < graph->layer_count; i++) {
        const struct im_layer *layer = graph->layers[i];

        if (implicit[i])
            continue;
        open_layer(listing, layer);
        close_entry(listing);
        if (layer->operation && layer->operation->fused_activation) {
            open_activation(listing, layer->operation->fused_activation);
            close_entry(listing);
        }
    }
}

static void put_logged_layers(struct listing *listing, const struct im_graph *graph) {
    for (size_t i = 0; i < graph->layer_count; i++) {
        const struct im_layer *layer = graph->layers[i];

        open_layer(listing, layer);
        if (layer->operation->fused_activation)
            put(listing, "fused_activation", im_json_text(layer->operation->fused_activation));
        put(listing, "kernel", im_json_text(layer->op));
        close_entry(listing);
    }
}

static bool is_fused_work(const struct im_stage *stage, const struct im_layer *layer) {
    enum im_operation_kind kind = im_layer_kind(layer);

    return layer != stage->main_layer && kind != IM_OPERATION_IDENTITY &&
           kind != IM_OPERATION_RESHAPE && !im_layer_is_constant(layer) && !is_bias(layer);
}

/* The first activation that the stage took over; `others` gets the operators of the rest. */
static const char *find_fused(const struct im_stage *stage, const char *activation,
                              json_t *others) {
    for (size_t i = 0; i < stage->layer_count; i++) {
        const struct im_layer *layer = stage->layers[i];

        if (!is_fused_work(stage, layer))
            continue;
        if (im_layer_kind(layer) == IM_OPERATION_ACTIVATION && !activation)
            activation = layer->operation->variant;
        else
            json_array_append_new(others, im_json_text(layer->op));
    }
    return activation;
}

/* Maps each layer that holds its own activation, as TFLite's do, to the stage that applies it: the
 * last element-wise one, if it has any. After a quantized layer, those only rescale. */
static GHashTable *find_activation_stages(const struct im_stages *stages) {
    GHashTable *found = g_hash_table_new(NULL, NULL);

    for (size_t i = 0; i < stages->count; i++) {
        const struct im_stage *stage = stages->items[i];
        const struct im_layer *layer = stage->main_layer;
        const struct im_tensor *output = layer ? im_layer_output(layer, 0) : NULL;

        if (output && layer->operation && layer->operation->fused_activation &&
            (stage->part_count > 0 ||
             (im_kind_of(stage->op) == IM_KIND_ELEMENTWISE && output->scale == 0)))
            g_hash_table_insert(found, (void *)layer, (void *)stage);
    }
    return found;
}

/* Runtimes split a layer by its groups, or else by its outputs. */
static void open_part(struct listing *listing, const struct im_stage *stage) {
    struct im_layer layer = *stage->main_layer;
    struct im_operation part = layer.operation ? *layer.operation : (struct im_operation){0};
    const struct im_shape *shape = stage->output_count ? &stage->outputs[0].shape : NULL;
    int64_t count = (int64_t)stage->part_count;

    if (count > 1 && part.groups > 0 && part.groups % count == 0 && part.output_channels > 0) {
        part.groups /= count;
        part.output_channels /= count;
    } else if (count > 1) {
        part.output_channels = !shape || shape->rank < 2 ? IM_UNKNOWN
                               : part.spatial_rank > 0   ? shape->dims[1]
                                                         : shape->dims[shape->rank - 1];
    }
    layer.operation = &part;
    open_layer(listing, &layer);
}

static void open_stage(struct listing *listing, const struct im_stage *stage,
                       GHashTable *activation_stages) {
    const struct im_layer *layer = stage->main_layer;
    const struct im_stage *activating = g_hash_table_lookup(activation_stages, layer);
    bool activates =
        activating == stage || (activating && activating->part_count && stage->part_count);
    g_autoptr(json_t) others = json_array();
    const char *activation =
        find_fused(stage, activates ? layer->operation->fused_activation : NULL, others);

    if (stage->part_count > 0) {
        open_part(listing, stage);
    } else if (layer && activation && im_kind_of(stage->op) == IM_KIND_ELEMENTWISE) {
        open_activation(listing, g_steal_pointer(&activation));
    } else {
        open_generic(listing, stage->op, json_object());
    }
    if (activation)
        put(listing, "fused_activation", im_json_text(activation));
    if (json_array_size(others) > 0)
        put(listing, "fused_ops", json_incref(others));
    if (layer && stage->part_count != 1)
        put(listing, "part_of", im_json_text(layer->name));
    if (stage->layer_count == 0)
        put(listing, "inserted", json_true());
    put(listing, "kernel", im_json_text(stage->kernel));
}

static void put_stages(struct listing *listing, const struct im_stages *stages,
                       const bool *implicit) {
    g_autoptr(GHashTable) activation_stages = find_activation_stages(stages);

    for (size_t i = 0; i < stages->count; i++) {
        const struct im_stage *stage = stages->items[i];
        const struct im_layer *layer = stage->main_layer;

        if (stage->parent || (layer && im_graph_holds(stages->source, layer) &&
                              implicit[layer->index] && !is_bias(layer)))
            continue;
        open_stage(listing, stage, activation_stages);
        close_entry(listing);
    }
}

static bool write_acl(const void *subject, const struct im_style *style G_GNUC_UNUSED, GString *out,
                      struct im_error *err) {
    const struct im_graph_view *view = subject;

    if (!im_graph_view_check_edges(view, err))
        return false;
    const struct im_graph *layers = view->stages ? view->stages->source : view->graph;
    g_autofree enum im_role *roles = im_graph_roles(layers);
    g_autofree bool *implicit = find_implicit_layers(layers, roles);
    struct listing listing = {.out = out};

    g_string_append_c(out, '{');
    for (size_t i = 0; i < view->graph->input_count; i++)
        put_input(&listing, view->graph->inputs[i]);
    if (view->stages)
        put_stages(&listing, view->stages, implicit);
    else if (is_log(view->graph))
        put_logged_layers(&listing, view->graph);
    else
        put_layers(&listing, view->graph, implicit);
    g_string_append(out, "\n}\n");
    return true;
}

const struct im_format im_graph_format_acl = {
    .name = "acl", .extension = ".acl.json", .write = write_acl};
