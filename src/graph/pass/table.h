/* How a format lists its operators: one row gives some operators their class, their rule, and the
 * places where that rule finds its arguments.
 *
 *     IM_OP("GATHER", GATHER, im_op_gather, .indices = IM_AT(1), .axis = IM_NAMED_OR("axis", 0))
 */
#ifndef IM_GRAPH_PASS_TABLE_H
#define IM_GRAPH_PASS_TABLE_H

#include "graph/graph.h"

struct im_step;

/* Where an argument is. The first of these that the layer has gives it. */
struct im_argument_source {
    bool is_input;
    size_t input;
    const char *name; /* of an attribute, or of an input in a format that names them */
    bool has_default;
    int64_t fallback;
};

#define IM_SOURCE(...) (&(const struct im_argument_source){__VA_ARGS__})
#define IM_AT(index) IM_SOURCE(.is_input = true, .input = (index))
#define IM_NAMED(text) IM_SOURCE(.name = (text))
#define IM_NAMED_OR(text, value) IM_SOURCE(.name = (text), .has_default = true, .fallback = (value))
#define IM_AT_OR_NAMED(index, text) IM_SOURCE(.is_input = true, .input = (index), .name = (text))
#define IM_FIXED(value) IM_NAMED_OR(NULL, value)

/* Sets of inputs, as in a layer's setting_inputs. */
#define IM_INPUT(index) (UINT32_C(1) << (index))
#define IM_INPUTS_FROM(index) (UINT32_MAX << (index))

/* The names of the arguments that flag entries of a strided slice. NULL if the format has none. */
struct im_slice_masks {
    const char *open_start, *open_end, *dropped, *new_axis, *ellipsis;
};

struct im_op {
    const char *names;                   /* parted by spaces */
    bool (*apply)(struct im_step *step); /* the rule; it fails only on a contradiction */
    const char *variant;                 /* see struct im_operation */
    enum im_op_class op_class;
    enum im_arithmetic arithmetic;
    int detail;         /* tells apart the operators that share a rule; the rule says how */
    enum im_dtype type; /* of the first output, in a format whose files may not state it */

    /* Arguments that are settings. An input that gives one holds no parameters. */
    const struct im_argument_source *axis, *axes, *sizes, *starts, *ends, *steps;
    const struct im_argument_source *keep_dims, *batch_dims, *transpose_a, *transpose_b,
        *zero_copies;
    const struct im_slice_masks *masks;
    uint32_t settings; /* further inputs that are settings */
    /* An input that is among `integer_settings`, or that gives `indices`, is a setting only if it
     * is a constant of whole numbers. */
    uint32_t integer_settings;
    const struct im_argument_source *indices;
    /* Arguments that are data or weights. Without `data`, that is the first input. */
    const struct im_argument_source *data, *weights, *value;
};

/* After the class comes the rule, and then any other fields by name. */
#define IM_OP(op_names, class_suffix, ...)                                                         \
    { .names = (op_names), .op_class = IM_CLASS_##class_suffix, .apply = __VA_ARGS__ }
#define IM_ARITHMETIC(op_names, rule, computes)                                                    \
    IM_OP(op_names, ELEMENTWISE, rule, .arithmetic = (computes))
#define IM_ACTIVATION(op_names, title)                                                             \
    IM_OP(op_names, ELEMENTWISE, im_op_activation, .variant = (title))

/* A set of operators. One without a row has unknown MACs, and the shapes that the file states. */
struct im_dialect {
    /* Each table ends with a row of zeros, and the list with NULL. */
    const struct im_op *const *tables;
    const struct im_op *any_op; /* optional, in place of tables: the row of every layer */
    /* Optional: the dialect of each layer, in a graph that mixes them. */
    const struct im_dialect *(*choose)(const struct im_layer *layer);
    /* Optional: runs in place of each rule, and calls it. */
    bool (*apply)(struct im_step *step);
    /* Optional: a layer's input of that name, or NULL. */
    struct im_tensor *(*named_input)(const struct im_layer *layer, const char *name);
    /* Runtimes of this format overlook the types and shapes that a file states for inner tensors,
     * so these are often stale. pass.c says how far they are then believed. */
    bool stated_are_hints;
};

#define IM_TABLES(...) ((const struct im_op *const[]){__VA_ARGS__, NULL})

#endif
