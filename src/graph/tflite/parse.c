/* Reads a .tflite file. What is appended to the flatbuffer (weights, a zip of metadata) is left
 * alone. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "graph/builder.h"
#include "graph/protobuf.h"
#include "graph/reader.h"
#include "graph/tflite/flatbuffer.h"
#include "graph/tflite/flexbuffer.h"
#include "graph/tflite/schema.h"
#include "graph/tflite/tflite.h"

enum { MODEL_CODES = 1, MODEL_SUBGRAPHS = 2, MODEL_BUFFERS = 4, MODEL_SIGNATURES = 7 };
enum { CODE_OLD_BUILTIN = 0, CODE_CUSTOM = 1, CODE_BUILTIN = 3 };
enum { SUBGRAPH_TENSORS, SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS, SUBGRAPH_OPERATORS, SUBGRAPH_NAME };
enum { TENSOR_SHAPE, TENSOR_TYPE, TENSOR_BUFFER, TENSOR_NAME, TENSOR_QUANTIZATION };
enum { TENSOR_IS_VARIABLE = 5, TENSOR_SPARSITY, TENSOR_SIGNATURE, TENSOR_HAS_RANK };
enum { TENSOR_EXTERNAL_BUFFER = 10 };
enum { BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE };
enum { QUANTIZATION_SCALE = 2, QUANTIZATION_ZERO_POINT = 3 };
enum { OPERATOR_CODE, OPERATOR_INPUTS, OPERATOR_OUTPUTS, OPERATOR_OPTIONS_TYPE };
enum { OPERATOR_CUSTOM_OPTIONS = 5 };
enum { OPERATOR_OPTIONS_2_TYPE = 11 }; /* a union's table is in the slot after its type */
enum { SIGNATURE_INPUTS, SIGNATURE_OUTPUTS, SIGNATURE_NAME, SIGNATURE_SUBGRAPH = 4 };
enum { PORT_NAME, PORT_TENSOR };
enum { OMITTED_TENSOR = -1 };

/* Tables may share their parts, so a small file can describe a vast graph. We stop at this much
 * memory plus a multiple of the file's size. */
enum { BASE_BUDGET_BYTES = 64 << 20, BUDGET_PER_FILE_BYTE = 32, ITEM_COST_BYTES = 256 };

struct reader {
    struct im_flat_buffer buffer;
    struct im_flat_vector codes, subgraphs, buffers;
    struct im_flat_table signature; /* of the main graph; absent if it has none */
    const struct im_graph *graph;   /* the main one */
    struct im_arena *arena;
    uint64_t budget_bytes;
    bool exhausted;
    struct im_error *err;
};

struct subgraph {
    struct im_builder *builder;
    struct im_flat_table table;
    struct im_flat_vector tensor_tables;
    struct im_tensor **tensors; /* made on first use */
    size_t index;
};

static bool read_subgraph(struct reader *reader, struct im_builder *builder, int64_t index);

static bool spend(struct reader *reader, uint64_t bytes) {
    reader->exhausted |= bytes > reader->budget_bytes;
    reader->budget_bytes -= MIN(bytes, reader->budget_bytes);
    return !reader->exhausted;
}

static bool is_sound(const struct reader *reader) {
    if (reader->buffer.damaged)
        return im_fail(reader->err, IM_ERR_FILE,
                       "the file is cut or corrupt: it refers to byte %" PRIu64
                       " but has %zu; download or export it again",
                       reader->buffer.damage_offset, reader->buffer.size);
    return !reader->exhausted ||
           im_fail(reader->err, IM_ERR_FILE,
                   "the file is corrupt: it describes a graph past the limit for its size");
}

static struct im_flat_vector read_vector(struct reader *reader, struct im_flat_table table,
                                         unsigned slot, size_t element_bytes) {
    struct im_flat_vector vector = im_flat_vector(table, slot, element_bytes);

    if (!spend(reader, (uint64_t)vector.count * element_bytes * 2))
        vector.count = 0;
    return vector;
}

static const char *read_text(struct reader *reader, struct im_flat_table table, unsigned slot) {
    struct im_flat_vector text = read_vector(reader, table, slot, 1);

    return text.count ? im_pb_text(reader->arena, (struct im_pb_bytes){text.data, text.count}) : "";
}

static bool read_shape(struct im_tensor *tensor, struct im_flat_vector dims, struct im_error *err) {
    tensor->shape.rank = 0;
    for (size_t i = 0; i < dims.count; i++) {
        if (!im_tensor_add_dimension(tensor, im_flat_integer_at(dims, i), err))
            return false;
    }
    return true;
}

/* Past 2 GB, converters put the weights after the flatbuffer. */
static bool read_weights(struct reader *reader, struct im_flat_table table,
                         struct im_tensor *tensor) {
    size_t index = (uint32_t)im_flat_integer(table, TENSOR_BUFFER, 4, 0);
    struct im_flat_table buffer = im_flat_table_at(reader->buffers, index);
    struct im_flat_vector data = im_flat_vector(buffer, BUFFER_DATA, 1);
    uint64_t offset = (uint64_t)im_flat_integer(buffer, BUFFER_OFFSET, 8, 0);
    uint64_t size = (uint64_t)im_flat_integer(buffer, BUFFER_SIZE, 8, 0);

    if (index > 0 && index >= reader->buffers.count)
        return im_fail(reader->err, IM_ERR_FILE, "tensor '%s' names buffer %zu of %zu",
                       tensor->name, index, reader->buffers.count);
    if (offset > 1 && im_flat_contains(&reader->buffer, offset, size)) {
        data.data = reader->buffer.bytes + offset;
        data.count = (size_t)size;
    }
    tensor->stored = data.count > 0 || im_flat_integer(table, TENSOR_EXTERNAL_BUFFER, 4, 0) != 0;
    if (data.count > 0 && im_flat_table(table, TENSOR_SPARSITY).position == 0)
        im_tensor_load_values(tensor, reader->arena, data.data, data.count);
    return true;
}

static void read_quantization(struct im_flat_table table, struct im_tensor *tensor) {
    struct im_flat_vector scales = im_flat_vector(table, QUANTIZATION_SCALE, 4);

    if (scales.count == 1 && isfinite(im_flat_float_at(scales, 0))) {
        tensor->scale = im_flat_float_at(scales, 0);
        tensor->zero_point =
            im_flat_integer_at(im_flat_vector(table, QUANTIZATION_ZERO_POINT, 8), 0);
    }
}

/* `shape` has a 1 wherever `shape_signature` is open, and no dimensions if they are unknown. Only
 * the signature states facts. */
static bool read_tensor(struct reader *reader, struct im_flat_table table, bool is_input,
                        struct im_tensor *tensor) {
    struct im_flat_vector signature = im_flat_vector(table, TENSOR_SIGNATURE, 4);

    tensor->type = im_tflite_dtype(im_flat_integer(table, TENSOR_TYPE, 1, 0));
    read_quantization(im_flat_table(table, TENSOR_QUANTIZATION), tensor);
    if (!read_shape(tensor, im_flat_vector(table, TENSOR_SHAPE, 4), reader->err) ||
        (!is_input && !read_weights(reader, table, tensor)))
        return false;
    if (tensor->stored)
        return true;
    if (signature.count > 0)
        return read_shape(tensor, signature, reader->err);
    if (tensor->shape.rank == 0 && !is_input && !im_flat_integer(table, TENSOR_HAS_RANK, 1, 0))
        tensor->shape.rank = IM_UNKNOWN;
    return true;
}

static struct im_tensor *get_tensor(struct reader *reader, struct subgraph *subgraph, int64_t index,
                                    bool is_input) {
    if ((uint64_t)index >= subgraph->tensor_tables.count) {
        im_error_set(reader->err, IM_ERR_FILE,
                     "dangling edge: subgraph %zu has no tensor %" PRId64 ", only %zu tensors",
                     subgraph->index, index, subgraph->tensor_tables.count);
        return NULL;
    }
    if (subgraph->tensors[index])
        return subgraph->tensors[index];

    struct im_flat_table table = im_flat_table_at(subgraph->tensor_tables, (size_t)index);
    struct im_tensor *tensor = im_builder_new_tensor(subgraph->builder, NULL);

    tensor->name = read_text(reader, table, TENSOR_NAME);
    if (!*tensor->name)
        tensor->name = im_arena_printf(reader->arena, "tensor_%" PRId64, index);
    /* A subgraph that is called twice is read twice. */
    tensor->storage_key = ((uint64_t)subgraph->index << 32) + (uint64_t)index + 1;
    spend(reader, ITEM_COST_BYTES);
    if (!read_tensor(reader, table, is_input, tensor) || !is_sound(reader))
        return NULL;
    return subgraph->tensors[index] = tensor;
}

static bool add_subgraph(struct reader *reader, struct im_builder *parent, struct im_layer *layer,
                         const char *name, int64_t index) {
    g_autoptr(im_builder) builder = im_builder_nest_closed(parent, reader->err);

    if (!builder || !read_subgraph(reader, builder, index))
        return false;
    im_builder_add_attribute(parent, layer, name, IM_ATTRIBUTE_GRAPH)->graph =
        im_builder_graph(builder);
    return true;
}

static void add_list(struct reader *reader, struct im_builder *builder, struct im_layer *layer,
                     struct im_flat_table table, const struct im_tflite_option *option) {
    struct im_flat_vector list =
        read_vector(reader, table, option->slot, option->type == IM_TFLITE_INT64_LIST ? 8 : 4);
    g_autofree int64_t *integers = g_new(int64_t, list.count + 1);
    g_autofree double *reals = g_new(double, list.count + 1);

    for (size_t i = 0; i < list.count; i++) {
        integers[i] = im_flat_integer_at(list, i);
        reals[i] = im_flat_float_at(list, i);
    }
    if (option->type == IM_TFLITE_FLOAT_LIST)
        im_builder_add_reals(builder, layer, option->name, reals, list.count);
    else if (list.data)
        im_builder_add_integers(builder, layer, option->name, integers, list.count);
}

static void add_byte(struct im_builder *builder, struct im_layer *layer, struct im_flat_table table,
                     const struct im_tflite_option *option) {
    int64_t value = im_flat_integer(table, option->slot, 1, option->absent);

    if (option->type == IM_TFLITE_BOOL)
        im_builder_add_bool(builder, layer, option->name, value != 0);
    else if (option->type != IM_TFLITE_INT8 && im_tflite_enum_name(option->type, value))
        im_builder_add_text(builder, layer, option->name, im_tflite_enum_name(option->type, value));
    else
        im_builder_add_integer(builder, layer, option->name, value);
}

static bool add_option(struct reader *reader, struct im_builder *builder, struct im_layer *layer,
                       struct im_flat_table table, const struct im_tflite_option *option) {
    switch (option->type) {
    case IM_TFLITE_INT32:
    case IM_TFLITE_INT64:
        im_builder_add_integer(builder, layer, option->name,
                               im_flat_integer(table, option->slot,
                                               option->type == IM_TFLITE_INT32 ? 4 : 8,
                                               option->absent));
        return true;
    case IM_TFLITE_FLOAT:
        im_builder_add_real(builder, layer, option->name, im_flat_float(table, option->slot));
        return true;
    case IM_TFLITE_TEXT:
        im_builder_add_text(builder, layer, option->name, read_text(reader, table, option->slot));
        return true;
    case IM_TFLITE_INT32_LIST:
    case IM_TFLITE_INT64_LIST:
    case IM_TFLITE_FLOAT_LIST:
        add_list(reader, builder, layer, table, option);
        return true;
    case IM_TFLITE_SUBGRAPH:
        return add_subgraph(reader, builder, layer, option->name,
                            im_flat_integer(table, option->slot, 4, 0));
    default:
        add_byte(builder, layer, table, option);
        return true;
    }
}

static bool add_options(struct reader *reader, struct im_builder *builder, struct im_layer *layer,
                        struct im_flat_table operator_table, unsigned type_slot) {
    unsigned member = (uint8_t)im_flat_integer(operator_table, type_slot, 1, 0);
    struct im_flat_table table = im_flat_table(operator_table, type_slot + 1);

    if (type_slot == OPERATOR_OPTIONS_2_TYPE)
        member += IM_TFLITE_SECOND_UNION;

    const struct im_tflite_option *options = im_tflite_options(member);
    for (size_t i = 0; table.position != 0 && options && options[i].name; i++) {
        if (!add_option(reader, builder, layer, table, &options[i]))
            return false;
    }
    return true;
}

static const char *read_operator_name(struct reader *reader, struct im_flat_table table) {
    size_t index = (uint32_t)im_flat_integer(table, OPERATOR_CODE, 4, 0);
    struct im_flat_table code_table = im_flat_table_at(reader->codes, index);
    /* The old field stops at 127, and old files lack the new one. */
    int64_t old_code = im_flat_integer(code_table, CODE_OLD_BUILTIN, 1, 0);
    int64_t code = MAX(old_code, im_flat_integer(code_table, CODE_BUILTIN, 4, 0));
    const char *name = im_tflite_operator_name(code);

    if (index >= reader->codes.count) {
        im_error_set(reader->err, IM_ERR_FILE, "an operator names code %zu of %zu", index,
                     reader->codes.count);
        return NULL;
    }
    if (!name)
        return im_arena_printf(reader->arena, "BUILTIN_%" PRId64, code);
    if (strcmp(name, "CUSTOM") != 0)
        return name;
    return im_arena_printf(reader->arena, "CUSTOM::%s", read_text(reader, code_table, CODE_CUSTOM));
}

static bool connect(struct reader *reader, struct subgraph *subgraph, struct im_flat_vector indices,
                    struct im_tensor **tensors) {
    for (size_t i = 0; i < indices.count; i++) {
        int64_t index = im_flat_integer_at(indices, i);

        if (index == OMITTED_TENSOR)
            continue;
        tensors[i] = get_tensor(reader, subgraph, index, false);
        if (!tensors[i])
            return false;
    }
    return true;
}

/* A recurrent layer's state, and a constant with no elements, have neither data nor a producer. */
static void admit_sourceless(const struct subgraph *subgraph, struct im_flat_vector indices,
                             struct im_layer *layer) {
    for (size_t i = 0; i < layer->input_count; i++) {
        size_t index = (size_t)im_flat_integer_at(indices, i);
        struct im_flat_table table = im_flat_table_at(subgraph->tensor_tables, index);
        struct im_tensor *tensor = layer->inputs[i];

        if (tensor && (im_flat_integer(table, TENSOR_IS_VARIABLE, 1, 0) ||
                       im_shape_elements(&tensor->shape) == 0))
            tensor->constant = true;
    }
}

static bool read_operator(struct reader *reader, struct subgraph *subgraph,
                          struct im_flat_table table) {
    struct im_flat_vector inputs = read_vector(reader, table, OPERATOR_INPUTS, 4);
    struct im_flat_vector outputs = read_vector(reader, table, OPERATOR_OUTPUTS, 4);
    const char *op = read_operator_name(reader, table);
    struct im_layer *layer = op ? im_builder_add_layer(subgraph->builder, NULL, op, inputs.count,
                                                       outputs.count, reader->err)
                                : NULL;

    if (!layer || !connect(reader, subgraph, inputs, layer->inputs) ||
        !connect(reader, subgraph, outputs, layer->outputs))
        return false;
    admit_sourceless(subgraph, inputs, layer);
    /* Operators have no names: LiteRT's tools, too, call one after its output. */
    if (im_layer_output(layer, 0))
        layer->name = layer->outputs[0]->name;
    spend(reader, ITEM_COST_BYTES);

    struct im_flat_vector custom = read_vector(reader, table, OPERATOR_CUSTOM_OPTIONS, 1);
    spend(reader, ITEM_COST_BYTES *
                      im_flex_add_attributes(subgraph->builder, layer, custom.data, custom.count));
    return add_options(reader, subgraph->builder, layer, table, OPERATOR_OPTIONS_TYPE) &&
           add_options(reader, subgraph->builder, layer, table, OPERATOR_OPTIONS_2_TYPE) &&
           is_sound(reader);
}

static bool read_ports(struct reader *reader, struct subgraph *subgraph, unsigned slot) {
    struct im_flat_vector indices = read_vector(reader, subgraph->table, slot, 4);

    for (size_t i = 0; i < indices.count; i++) {
        struct im_tensor *tensor =
            get_tensor(reader, subgraph, im_flat_integer_at(indices, i), slot == SUBGRAPH_INPUTS);

        if (!tensor)
            return false;
        if (slot == SUBGRAPH_OUTPUTS)
            im_builder_add_output(subgraph->builder, tensor);
        else
            im_builder_add_input(subgraph->builder, tensor);
    }
    return true;
}

/* For an open dimension, the file also has the size that LiteRT starts with. We use it, unless it
 * is a 1 on an axis other than the batch: converters write that as a placeholder. */
static bool use_starting_sizes(struct reader *reader, const struct subgraph *subgraph) {
    struct im_flat_vector indices = im_flat_vector(subgraph->table, SUBGRAPH_INPUTS, 4);

    for (size_t i = 0; i < indices.count; i++) {
        size_t index = (size_t)im_flat_integer_at(indices, i);
        struct im_flat_table table = im_flat_table_at(subgraph->tensor_tables, index);
        struct im_flat_vector sizes = im_flat_vector(table, TENSOR_SHAPE, 4);
        struct im_shape *shape = &subgraph->tensors[index]->shape;

        for (int axis = 0; axis < shape->rank; axis++) {
            int64_t size = im_flat_integer_at(sizes, (size_t)axis);

            if (shape->dims[axis] < 0 && size > (axis > 0))
                shape->dims[axis] = size;
        }
        if (!im_tensor_check_size(subgraph->tensors[index], reader->err))
            return false;
    }
    return true;
}

static void add_aliases(struct reader *reader, const struct subgraph *subgraph,
                        struct im_flat_vector ports) {
    for (size_t i = 0; i < ports.count && spend(reader, ITEM_COST_BYTES); i++) {
        struct im_flat_table port = im_flat_table_at(ports, i);
        size_t index = (uint32_t)im_flat_integer(port, PORT_TENSOR, 4, 0);
        const char *names[] = {read_text(reader, port, PORT_NAME), NULL};

        if (index < subgraph->tensor_tables.count && subgraph->tensors[index] && *names[0])
            subgraph->tensors[index]->aliases = im_arena_copy(reader->arena, names, sizeof names);
    }
}

static bool read_subgraph(struct reader *reader, struct im_builder *builder, int64_t index) {
    if ((uint64_t)index >= reader->subgraphs.count)
        return im_fail(reader->err, IM_ERR_FILE, "there is no subgraph %" PRId64, index);

    struct im_graph *graph = im_builder_graph(builder);
    struct im_flat_table table = im_flat_table_at(reader->subgraphs, (size_t)index);
    struct im_flat_vector operators = read_vector(reader, table, SUBGRAPH_OPERATORS, 4);
    struct im_flat_vector tensor_tables = read_vector(reader, table, SUBGRAPH_TENSORS, 4);
    g_autofree struct im_tensor **tensors = g_new0(struct im_tensor *, tensor_tables.count + 1);
    struct subgraph subgraph = {.builder = builder,
                                .table = table,
                                .tensor_tables = tensor_tables,
                                .tensors = tensors,
                                .index = (size_t)index};

    graph->name = read_text(reader, table, SUBGRAPH_NAME);
    if (!*graph->name && index > 0)
        graph->name = im_arena_printf(reader->arena, "subgraph_%" PRId64, index);
    spend(reader, ITEM_COST_BYTES);
    if (!read_ports(reader, &subgraph, SUBGRAPH_INPUTS))
        return false;
    for (size_t i = 0; i < operators.count; i++) {
        if (!read_operator(reader, &subgraph, im_flat_table_at(operators, i)))
            return false;
    }
    if (!read_ports(reader, &subgraph, SUBGRAPH_OUTPUTS) || !is_sound(reader) ||
        !im_builder_finish(builder, reader->err))
        return false;
    if (graph != reader->graph)
        return true;
    /* A signature has the names that the model's author gave its inputs and outputs. */
    add_aliases(reader, &subgraph, im_flat_vector(reader->signature, SIGNATURE_INPUTS, 4));
    add_aliases(reader, &subgraph, im_flat_vector(reader->signature, SIGNATURE_OUTPUTS, 4));
    return use_starting_sizes(reader, &subgraph);
}

/* Lists the signatures and finds the wanted one, or else the first that runs subgraph 0. */
static bool choose_signature(struct reader *reader, struct im_flat_table model,
                             struct im_graph *graph) {
    struct im_flat_vector all = read_vector(reader, model, MODEL_SIGNATURES, IM_FLAT_OFFSET_BYTES);
    const char *wanted = g_steal_pointer(&graph->signature);

    graph->signatures = im_arena_array(reader->arena, all.count + 1, sizeof *graph->signatures);
    for (size_t i = 0; i < all.count && spend(reader, ITEM_COST_BYTES); i++) {
        struct im_flat_table signature = im_flat_table_at(all, i);
        const char *name = read_text(reader, signature, SIGNATURE_NAME);
        bool runs_first = im_flat_integer(signature, SIGNATURE_SUBGRAPH, 4, 0) == 0;

        graph->signatures[graph->signature_count++] = name;
        if (!graph->signature && (wanted ? strcmp(name, wanted) == 0 : runs_first)) {
            graph->signature = name;
            reader->signature = signature;
        }
    }
    g_autofree char *names = g_strjoinv(", ", (char **)graph->signatures);

    if (wanted && !graph->signature && all.count > 0)
        return im_fail(reader->err, IM_ERR_USAGE, "there is no signature '%s'; it has %s", wanted,
                       names);
    return true;
}

static bool parse(struct im_graph *graph, const uint8_t *bytes, size_t size,
                  const char *path G_GNUC_UNUSED, struct im_error *err) {
    g_autoptr(im_builder) builder = im_builder_new(graph);
    struct reader reader = {
        .buffer = {.bytes = bytes, .size = size},
        .signature.buffer = &reader.buffer,
        .graph = graph,
        .arena = graph->arena,
        .budget_bytes = BASE_BUDGET_BYTES + (uint64_t)size * BUDGET_PER_FILE_BYTE,
        .err = err,
    };
    struct im_flat_table model = im_flat_root(&reader.buffer);

    reader.codes = im_flat_vector(model, MODEL_CODES, IM_FLAT_OFFSET_BYTES);
    reader.subgraphs = im_flat_vector(model, MODEL_SUBGRAPHS, IM_FLAT_OFFSET_BYTES);
    reader.buffers = im_flat_vector(model, MODEL_BUFFERS, IM_FLAT_OFFSET_BYTES);

    bool parsed = choose_signature(&reader, model, graph) &&
                  read_subgraph(&reader, builder,
                                im_flat_integer(reader.signature, SIGNATURE_SUBGRAPH, 4, 0));
    /* Damage is the cause of whatever else went wrong. */
    return is_sound(&reader) && parsed;
}

static bool recognise(const uint8_t *bytes, size_t size) {
    return size >= 8 && memcmp(bytes + 4, "TFL3", 4) == 0;
}

const struct im_reader im_reader_tflite = {
    .format = "tflite",
    .title = "TFLite",
    .recognise = recognise,
    .parse = parse,
    .infer = im_tflite_infer,
    .expose = im_tflite_expose,
};
