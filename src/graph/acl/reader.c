/* Makes a graph of a log. Shapes are turned round, so that they run outermost first as in every
 * other format. */
#include <string.h>

#include "graph/acl/layers.h"
#include "graph/builder.h"
#include "graph/bytes.h"
#include "graph/reader.h"
#include "graph/shapes.h"
#include "protocol/fields.h"
#include "util/text.h"

enum { VECTOR_RANK = 2, IMAGE_RANK = 4 };

struct reader {
    struct im_builder *builder;
    const struct im_acl_layer *layers;
    struct im_tensor **outputs; /* by layer */
    GHashTable *tensor_names;
    bool lacks_edges;
};

static enum im_dtype type_named(const char *name) {
    static const struct {
        const char *name;
        enum im_dtype type;
    } types[] = {
        {"QASYMM8", IM_DTYPE_UINT8},   {"QASYMM8_SIGNED", IM_DTYPE_INT8},
        {"QSYMM8", IM_DTYPE_INT8},     {"QSYMM8_PER_CHANNEL", IM_DTYPE_INT8},
        {"QASYMM16", IM_DTYPE_UINT16}, {"QSYMM16", IM_DTYPE_INT16},
        {"QS8", IM_DTYPE_INT8},        {"QS16", IM_DTYPE_INT16},
        {"S8", IM_DTYPE_INT8},         {"S16", IM_DTYPE_INT16},
        {"S32", IM_DTYPE_INT32},       {"S64", IM_DTYPE_INT64},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (strcmp(name, types[i].name) == 0)
            return types[i].type;
    }
    return im_dtype_from_name(name);
}

static enum im_dtype input_type(const struct im_acl_layer *layer) {
    return type_named(im_acl_node_field(layer->node, "data_type"));
}

static struct im_shape to_shape(const struct im_acl_shape *logged, int least_rank) {
    struct im_shape shape = {.rank = logged->rank ? MAX(logged->rank, least_rank) : IM_UNKNOWN};

    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = im_acl_shape_dim(logged, shape.rank - 1 - axis);
    return shape;
}

/* The log drops a batch of 1, and in NHWC a height and a width of 1 too. */
static int rank_of(const struct im_acl_layer *layer, const struct im_acl_shape *logged,
                   const struct im_tensor *input) {
    if (layer->operation.spatial_rank > 0 || logged->rank > VECTOR_RANK)
        return IMAGE_RANK;
    bool keeps_shape = im_acl_shapes_agree(&layer->input, &layer->output, IM_UNKNOWN) &&
                       layer->class != IM_ACL_RESHAPE && layer->class != IM_ACL_FULLY_CONNECTED;

    return input && keeps_shape ? input->shape.rank : VECTOR_RANK;
}

/* "Scale:0.5~Offset:128" */
static void read_quantization(const struct im_acl_layer *layer, const char *key,
                              struct im_tensor *tensor) {
    const char *text = im_acl_node_field(layer->node, key);
    g_auto(GStrv) parts = g_strsplit_set(text ? text : "", ":~", -1);
    double scale;

    if (g_strv_length(parts) == 4 && im_text_to_double(parts[1], &scale) &&
        im_parse_int(parts[3], &tensor->zero_point))
        tensor->scale = scale;
}

/* Equal names are the edges, so a name that layers share gets a number. */
static struct im_tensor *add_tensor(struct reader *reader, const char *name, enum im_dtype type,
                                    struct im_shape shape) {
    g_autofree char *unique = g_strdup(name);

    while (g_hash_table_contains(reader->tensor_names, unique)) {
        char *numbered = g_strdup_printf("%s#%u", unique, g_hash_table_size(reader->tensor_names));

        g_free(unique);
        unique = numbered;
    }
    struct im_tensor *tensor = im_builder_new_tensor(reader->builder, unique);

    g_hash_table_add(reader->tensor_names, (char *)tensor->name);
    tensor->type = type;
    tensor->shape = shape;
    return tensor;
}

static struct im_tensor *add_weight(struct reader *reader, const char *layer_name, const char *part,
                                    enum im_dtype type, struct im_shape shape) {
    g_autofree char *name = g_strconcat(layer_name, "/", part, NULL);
    struct im_tensor *tensor = add_tensor(reader, name, type, shape);

    tensor->stored = true;
    return tensor;
}

static void add_weights(struct reader *reader, const struct im_acl_layer *layer, const char *name,
                        GPtrArray *inputs) {
    static const char *const statistics[] = {"mean", "variance", "beta", "gamma"};
    enum im_dtype type = input_type(layer);
    struct im_shape per_channel = {.rank = 1, .dims = {IM_UNKNOWN}};

    if (layer->weights.rank) {
        int rank = layer->class == IM_ACL_FULLY_CONNECTED ? VECTOR_RANK : IMAGE_RANK;
        struct im_tensor *weights =
            add_weight(reader, name, "weights", type, to_shape(&layer->weights, rank));

        read_quantization(layer, "weights_quantinfo", weights);
        g_ptr_array_add(inputs, weights);
        per_channel.dims[0] = layer->operation.output_channels;
        if (layer->has_bias)
            g_ptr_array_add(inputs, add_weight(reader, name, "bias",
                                               im_dtype_is_integer(type) ? IM_DTYPE_INT32 : type,
                                               per_channel));
    } else if (layer->class == IM_ACL_BATCH_NORMALIZATION) {
        if (layer->layout)
            per_channel.dims[0] = im_acl_shape_dim(&layer->input, layer->layout->channels);
        for (size_t i = 0; i < G_N_ELEMENTS(statistics); i++)
            g_ptr_array_add(inputs, add_weight(reader, name, statistics[i], type, per_channel));
    } else if (layer->class == IM_ACL_PRELU) {
        g_ptr_array_add(inputs, add_weight(reader, name, "alpha", type, per_channel));
    }
}

static void add_attributes(struct im_builder *builder, const struct im_acl_layer *from,
                           struct im_layer *layer) {
    const struct im_acl_node *node = from->node;

    for (const struct im_acl_field *field = node->fields; field < node->fields + node->field_count;
         field++) {
        struct im_acl_shape logged;
        int64_t integer;
        double real;

        if (g_str_has_suffix(field->key, "shape") && im_acl_shape_parse(field->value, &logged))
            im_builder_add_integers(builder, layer, field->key, logged.dims, (size_t)logged.rank);
        else if (im_parse_int(field->value, &integer))
            im_builder_add_integer(builder, layer, field->key, integer);
        else if (im_text_to_double(field->value, &real))
            im_builder_add_real(builder, layer, field->key, real);
        else
            im_builder_add_text(builder, layer, field->key, field->value);
    }
    if (node->fused_activation)
        im_builder_add_text(builder, layer, "fused_activation", node->fused_activation);
    if (from->layout)
        im_builder_add_text(builder, layer, "data_layout", from->layout->name);
}

static struct im_tensor *add_model_input(struct reader *reader, const struct im_acl_layer *first) {
    struct im_tensor *input =
        add_tensor(reader, "input", input_type(first),
                   to_shape(&first->input, rank_of(first, &first->input, NULL)));

    read_quantization(first, "input_quantinfo", input);
    im_builder_add_input(reader->builder, input);
    return input;
}

/* A line has the type of the input, which these layers change. */
static enum im_dtype output_type(const struct im_acl_layer *layer) {
    return layer->class == IM_ACL_ARG_MIN_MAX || strstr(layer->node->type, "uantizationLayer")
               ? IM_DTYPE_UNKNOWN
               : input_type(layer);
}

static int64_t tensor_bytes(const struct im_tensor *tensor) {
    return tensor ? im_elements_bytes(tensor->type, im_shape_elements(&tensor->shape)) : IM_UNKNOWN;
}

/* A line gives the input's shape even where its source is unknown, or is read only in part, as by
 * one group of a convolution. */
static int64_t count_bytes(const struct im_acl_layer *from, const struct im_layer *layer) {
    int64_t bytes = tensor_bytes(layer->outputs[0]);
    bool by_line = from->class != IM_ACL_BINARY && from->input.rank;

    if (from->class == IM_ACL_UNKNOWN || (from->class == IM_ACL_PLAIN && from->source_count > 1))
        return IM_UNKNOWN;
    if (from->class == IM_ACL_CONCATENATION)
        return im_dim_add(bytes, bytes);
    if (by_line)
        bytes = im_dim_add(
            bytes, im_elements_bytes(input_type(from), im_acl_shape_elements(&from->input)));
    for (size_t i = by_line; i < layer->input_count; i++)
        bytes = im_dim_add(bytes, tensor_bytes(layer->inputs[i]));
    return bytes == INT64_MAX ? IM_UNKNOWN : bytes;
}

static bool add_layer(struct reader *reader, size_t index, struct im_error *err) {
    const struct im_acl_layer *from = &reader->layers[index];
    g_autofree char *made_up = g_strdup_printf("%s_%zu", from->node->type, index);
    const char *name = *from->node->name ? from->node->name : made_up;
    g_autoptr(GPtrArray) inputs = g_ptr_array_new();

    if (index == 0)
        g_ptr_array_add(inputs, add_model_input(reader, from));
    for (size_t i = 0; i < from->source_count; i++) {
        const struct im_acl_layer *source = from->sources[i];

        g_ptr_array_add(inputs, source ? reader->outputs[source - reader->layers] : NULL);
        reader->lacks_edges |= !source;
    }
    int rank = rank_of(from, &from->output, inputs->pdata[0]);

    reader->outputs[index] =
        add_tensor(reader, name, output_type(from), to_shape(&from->output, rank));
    read_quantization(from, "output_quantinfo", reader->outputs[index]);
    add_weights(reader, from, name, inputs);
    struct im_layer *layer =
        im_builder_add_layer(reader->builder, name, from->node->type, inputs->len, 1, err);

    if (!layer)
        return false;
    memcpy(layer->inputs, inputs->pdata, inputs->len * sizeof *layer->inputs);
    layer->outputs[0] = reader->outputs[index];
    layer->operation = &from->operation;
    layer->macs = from->macs;
    layer->bytes = count_bytes(from, layer);
    add_attributes(reader->builder, from, layer);
    return true;
}

static bool parse(struct im_graph *graph, const uint8_t *bytes, size_t size,
                  const char *path G_GNUC_UNUSED, struct im_error *err) {
    g_autoptr(GArray) nodes = im_acl_log_parse(bytes, size, graph->arena, err);
    struct im_acl_layer *layers =
        nodes ? im_arena_array(graph->arena, nodes->len, sizeof *layers) : NULL;

    if (!nodes || !im_acl_describe(nodes, layers, err))
        return false;
    g_autoptr(im_builder) builder = im_builder_new(graph);
    g_autoptr(GHashTable) tensor_names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree struct im_tensor **outputs = g_new0(struct im_tensor *, nodes->len);
    struct reader reader = {
        .builder = builder, .layers = layers, .outputs = outputs, .tensor_names = tensor_names};

    im_acl_find_edges(layers, nodes->len, graph->arena);
    for (size_t i = 0; i < nodes->len; i++) {
        if (!add_layer(&reader, i, err))
            return false;
    }
    /* With an edge missing, what nothing reads need not be an output. */
    for (size_t i = 0; i < nodes->len; i++) {
        if (i + 1 == nodes->len || (!layers[i].is_read && !reader.lacks_edges))
            im_builder_add_output(builder, outputs[i]);
    }
    if (!im_builder_finish(builder, err))
        return false;
    /* A layer whose source is unknown still reads data, not only its weights. */
    for (size_t i = 0; i < nodes->len; i++)
        outputs[i]->constant = false;
    return true;
}

static bool infer(struct im_graph *graph, struct im_error *err) {
    const struct im_tensor *input = graph->inputs[0];

    return !input->stated_shape || im_shape_equal(&input->shape, input->stated_shape) ||
           im_fail(err, IM_ERR_USAGE,
                   "a log holds only the shapes that ran; run the program on the other shape");
}

const struct im_reader im_reader_acl = {
    .format = "acl",
    .title = "a log of Arm Compute Library with logging=1",
    .recognise = im_acl_is_log,
    .parse = parse,
    .infer = infer,
};
