#include "graph/acl/layers.h"

#include <math.h>
#include <string.h>

enum { FILTER_AXIS = 3, MAX_SETTING = 1 << 20 };

static const struct im_acl_layout nhwc = {.name = "NHWC", .channels = 0, .width = 1, .height = 2};
static const struct im_acl_layout nchw = {.name = "NCHW", .width = 0, .height = 1, .channels = 2};

static const struct {
    enum im_operation_kind kind;
    bool has_weights;
    const char *function; /* in the name of the function whose record has the settings */
} classes[IM_ACL_ARG_MIN_MAX + 1] = {
    [IM_ACL_CONVOLUTION] = {.kind = IM_OPERATION_CONVOLUTION,
                            .has_weights = true,
                            .function = "Conv"},
    [IM_ACL_DEPTHWISE] = {.kind = IM_OPERATION_CONVOLUTION,
                          .has_weights = true,
                          .function = "Depthwise"},
    [IM_ACL_DECONVOLUTION] = {.kind = IM_OPERATION_DECONVOLUTION,
                              .has_weights = true,
                              .function = "Deconv"},
    [IM_ACL_FULLY_CONNECTED] = {.kind = IM_OPERATION_FULLY_CONNECTED,
                                .has_weights = true,
                                .function = "FullyConnected"},
    [IM_ACL_POOLING] = {.kind = IM_OPERATION_POOLING, .function = "Pool"},
    [IM_ACL_LRN] = {.kind = IM_OPERATION_LRN, .function = "Normalization"},
    [IM_ACL_ACTIVATION] = {.kind = IM_OPERATION_ACTIVATION},
    [IM_ACL_PRELU] = {.kind = IM_OPERATION_ACTIVATION},
    [IM_ACL_SOFTMAX] = {.kind = IM_OPERATION_SOFTMAX, .function = "Softmax"},
    [IM_ACL_RESHAPE] = {.kind = IM_OPERATION_RESHAPE},
};

/* By a part of the type, since releases put "NE", "CL", a method or "Fused" around it. */
static enum im_acl_class class_of(const char *type) {
    static const struct {
        const char *part;
        enum im_acl_class class;
    } parts[] = {
        {"DepthwiseConvolution", IM_ACL_DEPTHWISE},
        {"Deconvolution", IM_ACL_DECONVOLUTION},
        {"Convolution", IM_ACL_CONVOLUTION},
        {"FullyConnected", IM_ACL_FULLY_CONNECTED},
        {"PoolingLayer", IM_ACL_POOLING},
        {"BatchNormalization", IM_ACL_BATCH_NORMALIZATION},
        {"NormalizationLayer", IM_ACL_LRN},
        {"ActivationLayer", IM_ACL_ACTIVATION},
        {"PReluLayer", IM_ACL_PRELU},
        {"SoftmaxLayer", IM_ACL_SOFTMAX},
        {"FlattenLayer", IM_ACL_RESHAPE},
        {"ReshapeLayer", IM_ACL_RESHAPE},
        {"Concatenate", IM_ACL_CONCATENATION},
        {"UnaryEltwise", IM_ACL_PLAIN},
        {"EltwiseLayer", IM_ACL_BINARY},
        {"Arithmetic", IM_ACL_BINARY},
        {"PixelWiseMultiplication", IM_ACL_BINARY},
        {"ArgMinMax", IM_ACL_ARG_MIN_MAX},
    };
    static const char *const plain_parts[] = {
        "BoundingBox", "ChannelShuffle", "DepthToSpace", "uantizationLayer",
        "Detection",   "Proposals",      "L2Normalize",  "PlanarYUV",
        "PadLayer",    "Permute",        "PrintLayer",   "PriorBox",
        "Reduction",   "Reorg",          "Resize",       "Scale",
        "ROIAlign",    "SliceLayer",     "StackLayer",   "Upsample",
        "YOLOLayer",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (strstr(type, parts[i].part))
            return parts[i].class;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(plain_parts); i++) {
        if (strstr(type, plain_parts[i]))
            return IM_ACL_PLAIN;
    }
    return IM_ACL_UNKNOWN;
}

/* From the first of `keys` that the node has. */
static bool read_shape(const struct im_acl_node *node, const char *const *keys,
                       struct im_acl_shape *shape, struct im_error *err) {
    for (; *keys; keys++) {
        const char *text = im_acl_node_field(node, *keys);

        if (text)
            return im_acl_shape_parse(text, shape) ||
                   im_fail(err, IM_ERR_FILE, "'%.60s' is not a shape, or is too large", text);
    }
    return true;
}

static bool read_shapes(struct im_acl_layer *layer, struct im_error *err) {
    static const char *const inputs[] = {"input_shape",  "input0_shape", "inputs_shape",
                                         "scores_shape", "shape",        NULL};
    static const char *const outputs[] = {"output_shape", "output0_shape", "proposals_shape",
                                          "shape", NULL};
    static const char *const weights[] = {"weights_shape", NULL};
    const struct im_acl_node *node = layer->node;
    bool has_weights = classes[layer->class].has_weights;
    bool is_whole = im_acl_node_field(node, "data_type") != NULL;

    if (!read_shape(node, inputs, &layer->input, err) ||
        !read_shape(node, outputs, &layer->output, err) ||
        (has_weights && !read_shape(node, weights, &layer->weights, err)))
        return false;
    if (layer->class > IM_ACL_PLAIN)
        is_whole &=
            layer->input.rank && layer->output.rank && (!has_weights || layer->weights.rank);
    if (!is_whole)
        return im_fail(
            err, IM_ERR_FILE,
            "the layer's line is cut, or other output broke into it; save the log again");
    /* For these two, "Shape" is that of one side only. */
    if (layer->class == IM_ACL_CONCATENATION)
        layer->input.rank = 0;
    if (layer->class == IM_ACL_ARG_MIN_MAX)
        layer->output.rank = 0;
    return true;
}

static const char *own_record(const struct im_acl_layer *layer) {
    const char *function = classes[layer->class].function;

    for (size_t i = 0; function && i < layer->node->record_count; i++) {
        const char *record = layer->node->records[i];

        if (g_strstr_len(record, (gssize)strcspn(record, ":"), function))
            return record;
    }
    return "";
}

/* Reads the numbers that follow `mark`, with `separators` between them. */
static bool read_numbers(const char *record, const char *mark, const char *separators,
                         int64_t *numbers) {
    const char *at = strstr(record, mark);

    if (!at)
        return false;
    at += strlen(mark);
    for (;; separators++, numbers++) {
        char *end;

        *numbers = g_ascii_strtoll(at, &end, 10);
        if (end == at || *numbers < 0 || *numbers > MAX_SETTING ||
            (*separators && *end != *separators))
            return false;
        if (!*separators)
            return true;
        at = end + 1;
    }
}

static bool channels_fit(const struct im_acl_layer *layer, const struct im_acl_layout *layout) {
    int64_t read = im_acl_shape_dim(&layer->input, layout->channels);
    int64_t written = im_acl_shape_dim(&layer->output, layout->channels);
    int64_t depth = im_acl_shape_dim(&layer->weights, layout->channels);

    if (layer->class == IM_ACL_DEPTHWISE)
        return depth == written && written % read == 0;
    return read % depth == 0 && im_acl_shape_dim(&layer->weights, FILTER_AXIS) == written;
}

static bool has_filters(const struct im_acl_layer *layer) {
    return classes[layer->class].has_weights && layer->class != IM_ACL_FULLY_CONNECTED;
}

/* Only a record names the layout. Filters show it too, unless their sizes fit both. */
static const struct im_acl_layout *own_layout(const struct im_acl_layer *layer) {
    const char *stated = strstr(own_record(layer), "DataLayout=");

    if (stated && layer->class != IM_ACL_FULLY_CONNECTED && layer->class != IM_ACL_SOFTMAX)
        return g_str_has_prefix(stated, "DataLayout=NCHW") ? &nchw : &nhwc;
    if (!has_filters(layer) || channels_fit(layer, &nhwc) == channels_fit(layer, &nchw))
        return NULL;
    return channels_fit(layer, &nhwc) ? &nhwc : &nchw;
}

static int64_t size_along(const struct im_acl_shape *shape, const struct im_acl_layout *layout,
                          int spatial_axis) {
    return layout ? im_acl_shape_dim(shape, spatial_axis ? layout->width : layout->height)
                  : IM_UNKNOWN;
}

/* "2,2;0,1,0,1": the strides in x and y, then the padding left, right, top and bottom. */
static void read_window(const char *record, struct im_operation *operation) {
    static const char *const marks[] = {
        "conv_info: ", "conv_info=", "PadStrideInfo=", "PadStride=", " info: "};
    enum { STRIDE_X, STRIDE_Y, LEFT, RIGHT, TOP, BOTTOM, COUNT };
    int64_t numbers[COUNT];
    bool found = false;

    for (size_t i = 0; !found && i < G_N_ELEMENTS(marks); i++)
        found = read_numbers(record, marks[i], ",;,,,", numbers);
    operation->spatial_rank = 2;
    for (int axis = 0; axis < 2; axis++) {
        operation->strides[axis] = found ? numbers[axis ? STRIDE_X : STRIDE_Y] : IM_UNKNOWN;
        operation->pads_begin[axis] = found ? numbers[axis ? LEFT : TOP] : IM_UNKNOWN;
        operation->pads_end[axis] = found ? numbers[axis ? RIGHT : BOTTOM] : IM_UNKNOWN;
        operation->dilations[axis] = 1; /* The graph API has no other. */
    }
}

static int64_t multiply(int64_t a, int64_t b) {
    int64_t product;

    return __builtin_mul_overflow(a, b, &product) ? IM_UNKNOWN : product;
}

static void describe_filters(struct im_acl_layer *layer, const char *record) {
    const struct im_acl_layout *layout = layer->layout;
    struct im_operation *operation = &layer->operation;
    int64_t weights = im_acl_shape_elements(&layer->weights);
    int64_t read = layout ? im_acl_shape_dim(&layer->input, layout->channels) : IM_UNKNOWN;
    int64_t depth = layout ? im_acl_shape_dim(&layer->weights, layout->channels) : IM_UNKNOWN;
    bool depthwise = layer->class == IM_ACL_DEPTHWISE;

    read_window(record, operation);
    for (int axis = 0; axis < 2; axis++)
        operation->kernel[axis] = size_along(&layer->weights, layout, axis);
    operation->output_channels = depthwise ? depth : im_acl_shape_dim(&layer->weights, FILTER_AXIS);
    operation->groups = !layout ? IM_UNKNOWN : depthwise ? read : read / depth;

    /* A convolution uses a filter for each output; its transpose spreads each input. */
    bool transposed = layer->class == IM_ACL_DECONVOLUTION;
    int64_t channels = transposed ? depth : operation->output_channels;
    int64_t elements = im_acl_shape_elements(transposed ? &layer->input : &layer->output);

    layer->macs = channels > 0 ? multiply(elements, weights / channels) : IM_UNKNOWN;
}

static void describe_pooling(struct im_acl_layer *layer, const char *record) {
    struct im_operation *window = &layer->operation;
    int64_t size[2];
    bool sized = read_numbers(record, "PoolSize=", ",", size);
    bool global = strstr(record, "IsGlobalPooling=1") || strstr(record, "IsGlobalPooling=true");

    window->variant = im_acl_node_field(layer->node, "pooling_info");
    read_window(global ? "conv_info: 1,1;0,0,0,0" : record, window);
    for (int axis = 0; axis < 2; axis++) {
        int64_t read = size_along(&layer->input, layer->layout, axis);
        int64_t written = size_along(&layer->output, layer->layout, axis);

        window->kernel[axis] = global ? read : sized ? size[1 - axis] : IM_UNKNOWN;
        window->ceil_mode |= sized && layer->layout && window->strides[axis] > 0 &&
                             (written - 1) * window->strides[axis] + window->kernel[axis] >
                                 read + window->pads_begin[axis] + window->pads_end[axis];
    }
}

static double softmax_beta(const char *record) {
    const char *mark = strstr(record, "beta: ") ? "beta: " : "Beta=";
    const char *at = strstr(record, mark);

    return at ? g_ascii_strtod(at + strlen(mark), NULL) : NAN;
}

static void describe(struct im_acl_layer *layer) {
    const char *record = own_record(layer);
    struct im_operation *operation = &layer->operation;

    *operation = (struct im_operation){
        .kind = classes[layer->class].kind,
        .fused_activation = layer->node->fused_activation,
        .alpha = NAN,
        .beta = layer->class == IM_ACL_SOFTMAX ? softmax_beta(record) : NAN,
        .kappa = NAN,
    };
    layer->macs = layer->class == IM_ACL_UNKNOWN ? IM_UNKNOWN : 0;
    /* A batch normalization that is fused in leaves a bias. */
    layer->has_bias = strstr(layer->node->type, "BatchNormalization") ||
                      !(strstr(record, "biases: nullptr") || strstr(record, "bias: nullptr"));
    if (has_filters(layer)) {
        describe_filters(layer, record);
    } else if (layer->class == IM_ACL_FULLY_CONNECTED) {
        operation->output_channels = layer->output.dims[0];
        layer->macs = multiply(im_acl_shape_elements(&layer->weights),
                               im_acl_shape_elements(&layer->output) / layer->output.dims[0]);
    } else if (layer->class == IM_ACL_POOLING) {
        describe_pooling(layer, record);
    } else if (layer->class == IM_ACL_LRN) {
        operation->variant = im_acl_node_field(layer->node, "normalization_info");
        if (!read_numbers(record, "NormSize=", "", operation->kernel))
            operation->kernel[0] = IM_UNKNOWN;
    } else if (operation->kind == IM_OPERATION_ACTIVATION) {
        operation->variant = layer->class == IM_ACL_PRELU
                                 ? "PRELU"
                                 : im_acl_node_field(layer->node, "activation_function");
    }
}

static bool check_weights(const struct im_acl_layer *layer, struct im_error *err) {
    const struct im_acl_shape *weights = &layer->weights;
    bool fits = true;

    if (has_filters(layer))
        fits = channels_fit(layer, &nhwc) || channels_fit(layer, &nchw);
    else if (layer->class == IM_ACL_FULLY_CONNECTED)
        fits = im_acl_shape_dim(weights, 0) == layer->output.dims[0] ||
               im_acl_shape_dim(weights, 1) == layer->output.dims[0];
    return fits || im_fail(err, IM_ERR_FILE,
                           "the layer's weights do not fit its input and output; is the line cut?");
}

bool im_acl_describe(const GArray *nodes, struct im_acl_layer *layers, struct im_error *err) {
    const struct im_acl_layout *layout = NULL;

    for (size_t i = 0; i < nodes->len; i++) {
        struct im_acl_layer *layer = &layers[i];

        layer->node = &g_array_index(nodes, struct im_acl_node, i);
        layer->class = class_of(layer->node->type);
        if (!read_shapes(layer, err) || !check_weights(layer, err))
            return im_context(err, "line %zu", layer->node->line);
        layer->layout = own_layout(layer);
        layout = layout ? layout : layer->layout;
    }
    /* A layer that does not show its layout has that of the layers before it. */
    for (size_t i = 0; i < nodes->len; i++) {
        layout = layers[i].layout ? layers[i].layout : layout;
        layers[i].layout = layout;
        describe(&layers[i]);
    }
    return true;
}
