#include "zoo/network.h"

#include <math.h>
#include <string.h>

#include "protocol/buf.h"

/* Field numbers and codes of onnx.proto. */
enum { MODEL_IR_VERSION = 1, MODEL_PRODUCER = 2, MODEL_GRAPH = 7, MODEL_OPSET = 8 };
enum { OPSET_DOMAIN = 1, OPSET_VERSION = 2 };
enum { GRAPH_NODE = 1, GRAPH_NAME = 2, GRAPH_WEIGHT = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12 };
enum { NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_NAME = 3, NODE_OP = 4, NODE_ATTRIBUTE = 5 };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_F = 2, ATTRIBUTE_I = 3, ATTRIBUTE_INTS = 8 };
enum { ATTRIBUTE_TYPE = 20, TYPE_FLOAT = 1, TYPE_INT = 2, TYPE_INTS = 7 };
enum { TENSOR_DIMS = 1, TENSOR_TYPE = 2, TENSOR_NAME = 8, TENSOR_RAW_DATA = 9 };
enum { PORT_NAME = 1, PORT_TYPE = 2, PORT_TENSOR = 1, PORT_ELEMENT = 1, PORT_SHAPE = 2 };
enum { SHAPE_DIM = 1, DIM_VALUE = 1, ELEMENT_FLOAT32 = 1 };
enum { WIRE_VARINT = 0, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };
enum { IR_VERSION = 8, OPSET = 13 };

static const float BIAS_BOUND = 0.05F;

struct weight {
    struct im_buf head; /* all that comes before its values in the file */
    uint64_t count;
    float bound;
};

struct im_network {
    struct im_arena *arena;
    const char *scope, *tensor;
    int channels;
    struct im_buf node;  /* the last layer, still open for attributes and without its output */
    struct im_buf graph; /* all but the weights */
    struct im_buf head;  /* the model's fields, up to the graph's length */
    GArray *weights;
};

static void put_varint(struct im_buf *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        im_buf_append_le(out, (value & 0x7f) | 0x80, 1);
    im_buf_append_le(out, value, 1);
}

static void put_tag(struct im_buf *out, unsigned field, unsigned wire) {
    put_varint(out, field << 3 | wire);
}

static void put_int(struct im_buf *out, unsigned field, int value) {
    put_tag(out, field, WIRE_VARINT);
    put_varint(out, (uint64_t)value);
}

static void put_length(struct im_buf *out, unsigned field, uint64_t size) {
    put_tag(out, field, WIRE_BYTES);
    put_varint(out, size);
}

static void put_text(struct im_buf *out, unsigned field, const char *text) {
    put_length(out, field, strlen(text));
    im_buf_append(out, text, strlen(text));
}

/* Empties `message`. */
static void put_message(struct im_buf *out, unsigned field, struct im_buf *message) {
    put_length(out, field, message->size);
    im_buf_append(out, message->data, message->size);
    im_buf_free(message);
}

static uint32_t float_bits(float value) {
    uint32_t bits;

    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static void add_port(struct im_network *network, unsigned field, const char *name, const int *dims,
                     size_t rank) {
    struct im_buf dim = {0}, shape = {0}, tensor = {0}, type = {0}, port = {0};

    for (size_t i = 0; i < rank; i++) {
        put_int(&dim, DIM_VALUE, dims[i]);
        put_message(&shape, SHAPE_DIM, &dim);
    }
    put_int(&tensor, PORT_ELEMENT, ELEMENT_FLOAT32);
    put_message(&tensor, PORT_SHAPE, &shape);
    put_message(&type, PORT_TENSOR, &tensor);
    put_text(&port, PORT_NAME, name);
    put_message(&port, PORT_TYPE, &type);
    put_message(&network->graph, field, &port);
}

struct im_network *im_network_new(const char *name, int side) {
    struct im_network *network = g_new0(struct im_network, 1);

    network->arena = im_arena_new();
    network->weights = g_array_new(FALSE, TRUE, sizeof(struct weight));
    network->scope = "";
    network->tensor = "input";
    network->channels = 3;
    put_text(&network->graph, GRAPH_NAME, name);
    add_port(network, GRAPH_INPUT, network->tensor, (const int[]){1, 3, side, side}, 4);
    return network;
}

void im_network_free(struct im_network *network) {
    if (!network)
        return;
    for (guint i = 0; i < network->weights->len; i++)
        im_buf_free(&g_array_index(network->weights, struct weight, i).head);
    g_array_unref(network->weights);
    im_buf_free(&network->node);
    im_buf_free(&network->graph);
    im_buf_free(&network->head);
    im_arena_free(network->arena);
    g_free(network);
}

static void close_node(struct im_network *network, const char *output) {
    if (network->node.size == 0)
        return;
    put_text(&network->node, NODE_OUTPUT, output);
    put_message(&network->graph, GRAPH_NODE, &network->node);
}

void im_network_apply(struct im_network *network, const char *name, const char *op) {
    close_node(network, network->tensor);
    put_text(&network->node, NODE_INPUT, network->tensor);
    network->tensor = im_arena_printf(network->arena, "%s%s", network->scope, name);
    put_text(&network->node, NODE_NAME, network->tensor);
    put_text(&network->node, NODE_OP, op);
}

static void add_attribute(struct im_network *network, const char *name, int type,
                          struct im_buf *value) {
    put_text(value, ATTRIBUTE_NAME, name);
    put_int(value, ATTRIBUTE_TYPE, type);
    put_message(&network->node, NODE_ATTRIBUTE, value);
}

static void set_int(struct im_network *network, const char *name, int number) {
    struct im_buf value = {0};

    put_int(&value, ATTRIBUTE_I, number);
    add_attribute(network, name, TYPE_INT, &value);
}

static void set_repeated(struct im_network *network, const char *name, int number, int times) {
    struct im_buf value = {0};

    for (int i = 0; i < times; i++)
        put_int(&value, ATTRIBUTE_INTS, number);
    add_attribute(network, name, TYPE_INTS, &value);
}

static void set_float(struct im_network *network, const char *name, float number) {
    struct im_buf value = {0};

    put_tag(&value, ATTRIBUTE_F, WIRE_FIXED32);
    im_buf_append_le(&value, float_bits(number), sizeof number);
    add_attribute(network, name, TYPE_FLOAT, &value);
}

static void add_weight(struct im_network *network, const char *role, const int *dims, size_t rank,
                       float bound) {
    const char *name = im_arena_printf(network->arena, "%s.%s", network->tensor, role);
    struct weight weight = {.count = 1, .bound = bound};
    IM_AUTO_BUF tensor = {0};

    for (size_t i = 0; i < rank; i++) {
        put_int(&tensor, TENSOR_DIMS, dims[i]);
        weight.count *= (uint64_t)dims[i];
    }
    put_int(&tensor, TENSOR_TYPE, ELEMENT_FLOAT32);
    put_text(&tensor, TENSOR_NAME, name);
    put_length(&tensor, TENSOR_RAW_DATA, weight.count * sizeof(float));
    put_length(&weight.head, GRAPH_WEIGHT, tensor.size + weight.count * sizeof(float));
    im_buf_append(&weight.head, tensor.data, tensor.size);
    g_array_append_val(network->weights, weight);
    put_text(&network->node, NODE_INPUT, name);
}

/* Uniform, with the variance 2 / fan-in of He et al. (2015), "Delving deep into rectifiers". */
static void add_weight_and_bias(struct im_network *network, const int *dims, size_t rank,
                                double gain) {
    double fan_in = 1;

    for (size_t i = 1; i < rank; i++)
        fan_in *= dims[i];
    add_weight(network, "weight", dims, rank, (float)(gain * sqrt(6 / fan_in)));
    add_weight(network, "bias", dims, 1, BIAS_BOUND);
    network->channels = dims[0];
}

void im_network_convolve(struct im_network *network, const char *name,
                         struct im_convolution convolution) {
    const int dims[] = {convolution.channels, network->channels / convolution.groups,
                        convolution.kernel, convolution.kernel};

    im_network_apply(network, name, "Conv");
    add_weight_and_bias(network, dims, G_N_ELEMENTS(dims), convolution.gain);
    set_int(network, "group", convolution.groups);
    set_repeated(network, "kernel_shape", convolution.kernel, 2);
    set_repeated(network, "pads", convolution.pad, 4);
    set_repeated(network, "strides", convolution.stride, 2);
}

void im_network_dense(struct im_network *network, const char *name, int outputs, double gain) {
    im_network_apply(network, name, "Gemm");
    add_weight_and_bias(network, (const int[]){outputs, network->channels}, 2, gain);
    set_int(network, "transB", 1);
}

void im_network_max_pool(struct im_network *network, const char *name, int kernel, int stride) {
    im_network_apply(network, name, "MaxPool");
    set_repeated(network, "kernel_shape", kernel, 2);
    set_repeated(network, "strides", stride, 2);
}

void im_network_normalize(struct im_network *network, const char *name) {
    im_network_apply(network, name, "LRN");
    set_float(network, "alpha", 0.0001F);
    set_float(network, "beta", 0.75F);
    set_float(network, "bias", 1.0F);
    set_int(network, "size", 5);
}

void im_network_flatten(struct im_network *network, const char *name, int features) {
    im_network_apply(network, name, "Flatten");
    network->channels = features;
}

void im_network_multiply(struct im_network *network, const char *name, const char *other) {
    im_network_apply(network, name, "Mul");
    put_text(&network->node, NODE_INPUT, other);
}

void im_network_scope(struct im_network *network, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *scope = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    network->scope = im_arena_strdup(network->arena, scope);
}

const char *im_network_tensor(const struct im_network *network) {
    return network->tensor;
}

int im_network_channels(const struct im_network *network) {
    return network->channels;
}

uint64_t im_network_finish(struct im_network *network) {
    struct im_buf opset = {0};

    close_node(network, "output");
    add_port(network, GRAPH_OUTPUT, "output", (const int[]){1, network->channels}, 2);
    uint64_t graph_bytes = network->graph.size;

    for (guint i = 0; i < network->weights->len; i++) {
        const struct weight *weight = &g_array_index(network->weights, struct weight, i);

        graph_bytes += weight->head.size + weight->count * sizeof(float);
    }
    put_int(&network->head, MODEL_IR_VERSION, IR_VERSION);
    put_text(&network->head, MODEL_PRODUCER, "infermeter");
    put_text(&opset, OPSET_DOMAIN, "");
    put_int(&opset, OPSET_VERSION, OPSET);
    put_message(&network->head, MODEL_OPSET, &opset);
    put_length(&network->head, MODEL_GRAPH, graph_bytes);
    return network->head.size + graph_bytes;
}

/* A linear congruential generator with Knuth's MMIX constants. Its top 24 bits fit a float, and
 * one rounded product follows, so every IEEE 754 machine draws the same bits. */
static void write_values(const struct weight *weight, uint64_t *state, FILE *stream) {
    const float step = weight->bound / (1 << 23);
    uint32_t block[16384];

    for (uint64_t left = weight->count; left > 0 && !ferror(stream);) {
        size_t count = (size_t)MIN(left, G_N_ELEMENTS(block));

        for (size_t i = 0; i < count; i++) {
            *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
            uint32_t bits = float_bits((float)((int32_t)(*state >> 40) - (1 << 23)) * step);

            block[i] = GUINT32_TO_LE(bits);
        }
        fwrite(block, sizeof *block, count, stream);
        left -= count;
    }
}

void im_network_write(const struct im_network *network, FILE *stream) {
    uint64_t state = 1;

    fwrite(network->head.data, 1, network->head.size, stream);
    fwrite(network->graph.data, 1, network->graph.size, stream);
    for (guint i = 0; i < network->weights->len; i++) {
        const struct weight *weight = &g_array_index(network->weights, struct weight, i);

        fwrite(weight->head.data, 1, weight->head.size, stream);
        write_values(weight, &state, stream);
    }
}
