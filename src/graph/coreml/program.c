/* Reads an ML Program. An operation's arguments are its inputs, and those that are small constants
 * are its attributes too. */
#include <string.h>

#include "graph/coreml/coreml.h"

enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };
enum { PROGRAM_FUNCTIONS = 2 };
enum { FUNCTION_INPUTS = 1, FUNCTION_OPSET = 2, FUNCTION_BLOCKS = 3 };
enum { BLOCK_INPUTS = 1, BLOCK_OUTPUTS = 2, BLOCK_OPERATIONS = 3 };
enum { OPERATION_TYPE = 1, OPERATION_INPUTS, OPERATION_OUTPUTS, OPERATION_BLOCKS };
enum { OPERATION_ATTRIBUTES = 5 };
enum { ARGUMENT_BINDINGS = 1, BINDING_NAME = 1, BINDING_VALUE = 2 };
enum { NAMED_NAME = 1, NAMED_TYPE = 2, TYPE_TENSOR = 1, TYPE_STATE = 5, STATE_TYPE = 1 };
enum { TENSOR_DATA_TYPE = 1, TENSOR_RANK = 2, TENSOR_DIMENSIONS = 3 };
enum { DIMENSION_CONSTANT = 1, DIMENSION_UNKNOWN = 2, CONSTANT_SIZE = 1, UNKNOWN_VARIADIC = 1 };
enum { VALUE_TYPE = 2, VALUE_IMMEDIATE = 3, IMMEDIATE_TENSOR = 1, REPEATED_VALUES = 1 };
enum { FLOATS = 1, INTS, BOOLS, STRINGS, LONG_INTS, DOUBLES, BYTES };

/* Arguments that hold data or weights, in the order in which they come first among the inputs. */
static const char *const data_parameters[] = {
    "x",
    "y",
    "a",
    "b",
    "values",
    "weight",
    "bias",
    "gamma",
    "beta",
    "mean",
    "variance",
    "alpha",
    "weight_ih",
    "weight_hh",
    "peephole",
    "bias_back",
    "weight_ih_back",
    "weight_hh_back",
    "data",
    "input",
    "updates",
    "query",
    "key",
    "value",
    "loop_vars",
    "source_val",
    "quantized_data",
    "nonzero_data",
    "peephole_back",
    "input_bias",
    NULL,
};

struct reader {
    GHashTable *texts; /* the values of string constants, by tensor */
    struct im_error *err;
};

struct argument {
    const char *parameter;
    struct im_tensor *tensor;
};

static struct im_pb_bytes member(struct im_pb_bytes message, uint32_t number) {
    return im_pb_find(message, number).bytes;
}

/* The value of a map's entry; with no `data` if there is none. */
static struct im_pb_bytes map_value(struct im_pb_bytes message, uint32_t number, const char *key) {
    struct im_pb_reader reader = im_pb_open(message);

    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == number && im_pb_equals(member(field.bytes, ENTRY_KEY), key))
            return member(field.bytes, ENTRY_VALUE);
    }
    return (struct im_pb_bytes){0};
}

static enum im_dtype data_type(uint64_t code) {
    static const enum im_dtype types[] = {
        [1] = IM_DTYPE_BOOL,         [2] = IM_DTYPE_STRING,   [10] = IM_DTYPE_FLOAT16,
        [11] = IM_DTYPE_FLOAT32,     [12] = IM_DTYPE_FLOAT64, [13] = IM_DTYPE_BFLOAT16,
        [21] = IM_DTYPE_INT8,        [22] = IM_DTYPE_INT16,   [23] = IM_DTYPE_INT32,
        [24] = IM_DTYPE_INT64,       [25] = IM_DTYPE_INT4,    [31] = IM_DTYPE_UINT8,
        [32] = IM_DTYPE_UINT16,      [33] = IM_DTYPE_UINT32,  [34] = IM_DTYPE_UINT64,
        [35] = IM_DTYPE_UINT4,       [36] = IM_DTYPE_UINT2,   [37] = IM_DTYPE_UINT1,
        [38] = IM_DTYPE_UINT6,       [39] = IM_DTYPE_UINT3,   [40] = IM_DTYPE_FLOAT8_E4M3,
        [41] = IM_DTYPE_FLOAT8_E5M2,
    };

    return code < G_N_ELEMENTS(types) ? types[code] : IM_DTYPE_UNKNOWN;
}

static bool read_type(struct im_pb_bytes value_type, struct im_tensor *tensor,
                      struct im_error *err) {
    struct im_pb_bytes state = member(value_type, TYPE_STATE);
    struct im_pb_bytes type =
        member(state.data ? member(state, STATE_TYPE) : value_type, TYPE_TENSOR);
    struct im_pb_reader reader = im_pb_open(type);
    bool has_rank = type.data && (int64_t)im_pb_find(type, TENSOR_RANK).value >= 0;

    tensor->type = data_type(im_pb_find(type, TENSOR_DATA_TYPE).value);
    tensor->shape.rank = 0;
    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number != TENSOR_DIMENSIONS)
            continue;

        struct im_pb_bytes constant = member(field.bytes, DIMENSION_CONSTANT);
        has_rank &= !im_pb_find(member(field.bytes, DIMENSION_UNKNOWN), UNKNOWN_VARIADIC).value;
        if (!im_tensor_add_dimension(
                tensor,
                constant.data ? (int64_t)im_pb_find(constant, CONSTANT_SIZE).value : IM_UNKNOWN,
                err))
            return false;
    }
    if (!has_rank)
        tensor->shape.rank = IM_UNKNOWN;
    return im_pb_finish(&reader, err);
}

static bool read_numbers(struct im_arena *arena, const struct im_pb_field *list,
                         struct im_tensor *tensor, struct im_error *err) {
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(int64_t));
    struct im_pb_reader reader = im_pb_open(list->bytes);
    bool whole = list->number != FLOATS;

    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (!(whole ? im_pb_append_integers : im_pb_append_floats)(&field, values, err))
            return false;
    }
    if (values->len != im_shape_elements(&tensor->shape))
        return true;
    if (whole)
        tensor->integers = im_arena_copy(arena, values->data, values->len * sizeof(int64_t));
    else
        tensor->reals = im_arena_copy(arena, values->data, values->len * sizeof(double));
    return true;
}

static struct im_pb_bytes first_text(struct im_pb_bytes value) {
    struct im_pb_bytes elements = member(member(value, VALUE_IMMEDIATE), IMMEDIATE_TENSOR);

    return member(member(elements, STRINGS), REPEATED_VALUES);
}

static bool read_value(const struct reader *reader, struct im_arena *arena,
                       struct im_pb_bytes value, struct im_tensor *tensor) {
    struct im_pb_reader lists =
        im_pb_open(member(member(value, VALUE_IMMEDIATE), IMMEDIATE_TENSOR));
    struct im_pb_field list;

    if (!read_type(member(value, VALUE_TYPE), tensor, reader->err))
        return false;
    tensor->constant = true;
    tensor->stored = tensor->type != IM_DTYPE_STRING && tensor->type != IM_DTYPE_UNKNOWN;
    if (tensor->type == IM_DTYPE_STRING && tensor->shape.rank == 0)
        g_hash_table_insert(reader->texts, tensor, im_pb_text(arena, first_text(value)));
    if (!tensor->stored || (uint64_t)im_shape_elements(&tensor->shape) > IM_MAX_VALUES ||
        !im_pb_next(&lists, &list))
        return true;
    if (list.number == BYTES) {
        struct im_pb_bytes bytes = member(list.bytes, REPEATED_VALUES);

        im_tensor_load_values(tensor, arena, bytes.data, bytes.size);
    }
    return list.number > LONG_INTS || list.number == STRINGS ||
           read_numbers(arena, &list, tensor, reader->err);
}

static bool add_value_argument(const struct reader *reader, struct im_coreml_scope *scope,
                               const char *parameter, struct im_pb_bytes value, GArray *arguments) {
    struct argument argument = {parameter, im_builder_new_tensor(scope->builder, NULL)};

    argument.tensor->name = parameter;
    g_array_append_val(arguments, argument);
    return read_value(reader, scope->arena, value, argument.tensor);
}

static bool read_bindings(const struct reader *reader, struct im_coreml_scope *scope,
                          struct im_pb_bytes entry, GArray *arguments) {
    const char *parameter = im_pb_text(scope->arena, member(entry, ENTRY_KEY));
    struct im_pb_reader bindings = im_pb_open(member(entry, ENTRY_VALUE));

    for (struct im_pb_field field; im_pb_next(&bindings, &field);) {
        struct im_pb_bytes value = member(field.bytes, BINDING_VALUE);

        if (!value.data) {
            struct argument argument = {parameter,
                                        im_coreml_use(scope, member(field.bytes, BINDING_NAME))};

            g_array_append_val(arguments, argument);
        } else if (!add_value_argument(reader, scope, parameter, value, arguments)) {
            return false;
        }
    }
    return im_pb_finish(&bindings, reader->err);
}

static size_t data_position(const char *parameter) {
    size_t position = 0;

    while (data_parameters[position] && strcmp(data_parameters[position], parameter) != 0)
        position++;
    return position;
}

/* A map has no order, so we give it one. The sort is stable. */
static int by_parameter(const void *first, const void *second) {
    const struct argument *a = first, *b = second;
    int difference = (int)data_position(a->parameter) - (int)data_position(b->parameter);

    return difference != 0 ? difference : strcmp(a->parameter, b->parameter);
}

static void add_attribute(const struct reader *reader, struct im_builder *builder,
                          struct im_layer *layer, const struct argument *argument) {
    const struct im_tensor *tensor = argument->tensor;
    const char *text = g_hash_table_lookup(reader->texts, tensor);
    size_t count = (size_t)im_shape_elements(&tensor->shape);

    if (text)
        im_builder_add_text(builder, layer, argument->parameter, text);
    else if (tensor->integers && tensor->shape.rank == 0 && tensor->type == IM_DTYPE_BOOL)
        im_builder_add_bool(builder, layer, argument->parameter, tensor->integers[0] != 0);
    else if (tensor->integers && tensor->shape.rank == 0)
        im_builder_add_integer(builder, layer, argument->parameter, tensor->integers[0]);
    else if (tensor->integers)
        im_builder_add_integers(builder, layer, argument->parameter, tensor->integers, count);
    else if (tensor->reals && tensor->shape.rank == 0)
        im_builder_add_real(builder, layer, argument->parameter, tensor->reals[0]);
}

/* Before iOS 18, palette indices are packed into plain bytes. */
static void unpack_indices(const struct im_layer *layer) {
    static const enum im_dtype types[] = {[1] = IM_DTYPE_UINT1,
                                          [2] = IM_DTYPE_UINT2,
                                          [4] = IM_DTYPE_UINT4,
                                          [6] = IM_DTYPE_UINT6,
                                          [8] = IM_DTYPE_UINT8};
    struct im_tensor *indices = im_coreml_argument(layer, "indices");
    const struct im_tensor *palette = im_coreml_argument(layer, "lut");

    if (!indices || !palette || palette->shape.rank != 1 || layer->output_count != 1)
        return;

    guint bits = g_bit_storage((gulong)MAX(palette->shape.dims[0], 2) - 1);
    indices->type = bits < G_N_ELEMENTS(types) ? types[bits] : IM_DTYPE_UNKNOWN;
    indices->shape = layer->outputs[0]->shape;
    indices->integers = NULL;
    indices->reals = NULL;
}

/* Pruning changes no count, so the weights that are left stand for all. */
static void count_pruned(const struct im_layer *layer) {
    struct im_tensor *kept = im_coreml_argument(layer, "nonzero_data");

    if (kept && layer->output_count == 1)
        kept->packed_count = MAX(im_shape_elements(&layer->outputs[0]->shape), 0);
}

static void keep_arguments(const struct reader *reader, struct im_coreml_scope *scope,
                           struct im_layer *layer, GArray *arguments) {
    const char **parameters = im_arena_array(scope->arena, arguments->len, sizeof *parameters);
    bool has_palette = strcmp(layer->op, "constexpr_lut_to_dense") == 0;

    g_array_sort(arguments, by_parameter);
    struct im_coreml_kind kind = {.dialect = IM_COREML_PROGRAM, .parameters = parameters};
    layer->reader_data = im_arena_copy(scope->arena, &kind, sizeof kind);
    layer->input_count = arguments->len;
    layer->inputs = im_arena_array(scope->arena, arguments->len, sizeof *layer->inputs);
    for (guint i = 0; i < arguments->len; i++) {
        const struct argument *argument = &g_array_index(arguments, struct argument, i);
        bool is_data = data_parameters[data_position(argument->parameter)] ||
                       (has_palette && strcmp(argument->parameter, "indices") == 0);

        parameters[i] = argument->parameter;
        layer->inputs[i] = argument->tensor;
        if (!is_data && argument->tensor->constant && i < 31)
            layer->setting_inputs |= UINT32_C(1) << i;
        if (!is_data || argument->tensor->shape.rank == 0)
            add_attribute(reader, scope->builder, layer, argument);
    }
    if (has_palette)
        unpack_indices(layer);
    count_pruned(layer);
}

static struct im_tensor *define_named(struct im_coreml_scope *scope, struct im_pb_bytes named,
                                      struct im_error *err) {
    struct im_tensor *tensor = im_coreml_define(scope, member(named, NAMED_NAME));

    return read_type(member(named, NAMED_TYPE), tensor, err) ? tensor : NULL;
}

static bool read_block(const struct reader *reader, struct im_coreml_scope *scope,
                       struct im_pb_bytes block, bool is_inner);

static bool read_inner_block(const struct reader *reader, struct im_coreml_scope *scope,
                             struct im_layer *layer, struct im_pb_bytes block) {
    g_autofree char *name = g_strdup_printf("block%zu", layer->attribute_count);
    g_autoptr(im_coreml_scope) inner = im_coreml_scope_nest(scope, layer, name, reader->err);

    return inner && read_block(reader, inner, block, true) &&
           im_builder_finish(inner->builder, reader->err);
}

/* Operations that unpack weights have had them as attributes. */
static bool read_operands(const struct reader *reader, struct im_coreml_scope *scope,
                          struct im_layer *layer, struct im_pb_bytes message, GArray *arguments) {
    struct im_pb_reader fields = im_pb_open(message);
    bool read = true;

    for (struct im_pb_field field; read && im_pb_next(&fields, &field);) {
        if (field.number == OPERATION_INPUTS)
            read = read_bindings(reader, scope, field.bytes, arguments);
        else if (field.number == OPERATION_BLOCKS)
            read = read_inner_block(reader, scope, layer, field.bytes);
        else if (field.number == OPERATION_ATTRIBUTES &&
                 g_str_has_prefix(layer->op, "constexpr_") &&
                 !im_pb_equals(member(field.bytes, ENTRY_KEY), "name"))
            read = add_value_argument(reader, scope,
                                      im_pb_text(scope->arena, member(field.bytes, ENTRY_KEY)),
                                      member(field.bytes, ENTRY_VALUE), arguments);
    }
    return read && im_pb_finish(&fields, reader->err);
}

static bool read_operation(const struct reader *reader, struct im_coreml_scope *scope,
                           struct im_pb_bytes message) {
    g_autoptr(GArray) arguments = g_array_new(FALSE, FALSE, sizeof(struct argument));
    struct im_pb_bytes name = first_text(map_value(message, OPERATION_ATTRIBUTES, "name"));
    struct im_pb_bytes value = map_value(message, OPERATION_ATTRIBUTES, "val");
    struct im_layer *layer =
        im_builder_add_layer(scope->builder, im_pb_text(scope->arena, name),
                             im_pb_text(scope->arena, member(message, OPERATION_TYPE)), 0,
                             im_pb_count(message, OPERATION_OUTPUTS), reader->err);
    struct im_pb_reader fields = im_pb_open(message);
    size_t count = 0;

    if (!layer || !read_operands(reader, scope, layer, message, arguments))
        return false;
    for (struct im_pb_field field; im_pb_next(&fields, &field);) {
        if (field.number != OPERATION_OUTPUTS)
            continue;
        layer->outputs[count] = define_named(scope, field.bytes, reader->err);
        if (!layer->outputs[count++])
            return false;
    }
    if (!*layer->name && count > 0)
        layer->name = layer->outputs[0]->name;
    keep_arguments(reader, scope, layer, arguments);
    return !value.data || count != 1 || read_value(reader, scope->arena, value, layer->outputs[0]);
}

static bool read_block(const struct reader *reader, struct im_coreml_scope *scope,
                       struct im_pb_bytes block, bool is_inner) {
    struct im_pb_reader fields = im_pb_open(block);

    for (struct im_pb_field field; im_pb_next(&fields, &field);) {
        if (field.number == BLOCK_OPERATIONS && !read_operation(reader, scope, field.bytes))
            return false;
        if (field.number == BLOCK_INPUTS) {
            struct im_tensor *input = define_named(scope, field.bytes, reader->err);

            if (!input)
                return false;
            im_builder_add_input(scope->builder, input);
        }
    }

    struct im_pb_reader outputs = im_pb_open(block);
    for (struct im_pb_field field; is_inner && im_pb_next(&outputs, &field);) {
        if (field.number == BLOCK_OUTPUTS)
            im_builder_add_output(scope->builder, im_coreml_use(scope, field.bytes));
    }
    return im_pb_finish(&fields, reader->err);
}

/* The description has the model's inputs already, but not its states. */
static bool add_states(struct im_coreml_scope *scope, struct im_pb_bytes function,
                       struct im_error *err) {
    struct im_pb_reader fields = im_pb_open(function);

    for (struct im_pb_field field; im_pb_next(&fields, &field);) {
        if (field.number != FUNCTION_INPUTS ||
            im_coreml_find(scope, member(field.bytes, NAMED_NAME)))
            continue;

        struct im_tensor *state = define_named(scope, field.bytes, err);
        if (!state)
            return false;
        im_builder_add_input(scope->builder, state);
    }
    return im_pb_finish(&fields, err);
}

bool im_coreml_read_program(struct im_coreml_scope *scope, struct im_pb_bytes program,
                            struct im_pb_bytes function_name, struct im_error *err) {
    g_autoptr(GHashTable) texts = g_hash_table_new(NULL, NULL);
    const char *name = function_name.size ? im_pb_text(scope->arena, function_name) : "main";
    struct im_pb_bytes function = map_value(program, PROGRAM_FUNCTIONS, name);
    const char *opset = im_pb_text(scope->arena, member(function, FUNCTION_OPSET));
    struct im_pb_bytes block = map_value(function, FUNCTION_BLOCKS, opset);

    if (!block.data)
        return im_fail(err, IM_ERR_FILE, "the ML Program is corrupt: it has no function '%s'",
                       name);
    return add_states(scope, function, err) &&
           read_block(&(struct reader){.texts = texts, .err = err}, scope, block, false);
}

struct im_tensor *im_coreml_argument(const struct im_layer *layer, const char *parameter) {
    const struct im_coreml_kind *kind = layer->reader_data;

    for (size_t i = 0; i < layer->input_count; i++) {
        if (strcmp(kind->parameters[i], parameter) == 0)
            return layer->inputs[i];
    }
    return NULL;
}
