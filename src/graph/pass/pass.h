/* Inference for formats whose files state most shapes: IR, TFLite and Core ML. A table gives each
 * operator a rule. Stated shapes fill in what rules leave open, for as long as the graph's inputs
 * and the rules agree with the file. */
#ifndef IM_GRAPH_PASS_PASS_H
#define IM_GRAPH_PASS_PASS_H

#include "graph/shapes.h"

struct im_step;

/* Tables end with a row of zeros. An operator without a row has unknown MACs. */
struct im_op {
    const char *names; /* parted by spaces */
    bool (*apply)(struct im_step *step);
    /* Where the rule finds its arguments, parted by spaces:
     *   "2"       input 2, which steers the layer and so holds no parameters
     *   "+2"      input 2, which steers the layer only if it is a constant of whole numbers
     *   "*2"      input 2, which is data or weights
     *   "axis"    that attribute or named input; "axis=1" gives a default, "=1" a fixed value
     *   "-"       none */
    const char *arguments;
    enum im_arithmetic arithmetic;
};

struct im_dialect {
    const struct im_op *ops;
    /* Optional, in place of all else: the dialect of each layer, in a graph that mixes them. */
    const struct im_dialect *(*choose)(const struct im_layer *layer);
    /* Optional: runs in place of each rule, and calls it. */
    bool (*apply)(struct im_step *step);
    /* Optional: a layer's input of that name, or NULL. */
    struct im_tensor *(*named_input)(const struct im_layer *layer, const char *name);
};

/* One call of im_graph_infer(). */
struct im_pass {
    GHashTable *tables; /* each dialect's rows by name */
    size_t work;        /* layers, ports and attributes visited */
    struct im_error *err;
};

/* One layer under its rule. MACs start as 0. */
struct im_step {
    struct im_pass *pass;
    const struct im_dialect *dialect;
    const struct im_op *op;
    struct im_graph *graph;
    struct im_layer *layer;
    const struct im_tensor *in; /* the first input; never NULL */
    struct im_tensor *out;      /* the first output; never NULL */
    size_t operand_count;       /* inputs that a concatenation or a sum takes; normally all */
    bool stated_holds, ran_bodies;
    struct im_error *err;
};

bool im_pass_infer(const struct im_dialect *dialect, struct im_graph *graph, struct im_error *err);
/* For a body whose inputs are bound. */
bool im_pass_run(struct im_pass *pass, const struct im_dialect *dialect, struct im_graph *graph,
                 bool stated_holds);

/* Never NULL: one that is left out has an unknown shape. */
const struct im_tensor *im_step_input(const struct im_step *step, size_t index);
/* NULL for one that is left out, or that is a weight and so must not change. */
struct im_tensor *im_step_output(const struct im_step *step, size_t index);
void im_step_shape_outputs(const struct im_step *step, struct im_shape shape); /* all of them */
/* These take a position in the row's `arguments`. */
const struct im_tensor *im_step_tensor(const struct im_step *step, int argument); /* never NULL */
bool im_step_has(const struct im_step *step, int argument);
struct im_list im_step_list(const struct im_step *step, int argument); /* empty if absent */
int64_t im_step_item(const struct im_step *step, int argument);        /* or IM_UNKNOWN_ITEM */
struct im_value im_step_value(const struct im_step *step, int argument);
/* A bit per axis, from a number or from a list of flags. False if unknown. */
bool im_step_mask(const struct im_step *step, int argument, uint64_t *mask);

struct im_list im_step_attribute(const struct im_step *step, const char *name);
/* Whether a text attribute is that word, in any letter case. */
bool im_step_says(const struct im_step *step, const char *name, const char *word);
struct im_operation *im_step_operation(const struct im_step *step, enum im_operation_kind kind);

/* An axis that is not there makes the whole shape unknown. Negative axes count from the end. */
struct im_shape im_shape_with(struct im_shape shape, int64_t axis, int64_t dim);
struct im_shape im_shape_inserting(struct im_shape shape, int64_t axis, int64_t dim);
struct im_shape im_shape_without(struct im_shape shape, int64_t axis);

#endif
