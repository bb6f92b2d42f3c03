/* Shape inference for every format: one pass over the layers, in which each meets the rule of its
 * operator. The shapes that the file states fill in what rules leave open, for as long as the
 * graph's inputs and the rules agree with the file. */
#ifndef IM_GRAPH_PASS_PASS_H
#define IM_GRAPH_PASS_PASS_H

#include "graph/pass/table.h"
#include "graph/shapes.h"

/* One pass over a model. */
struct im_pass {
    const struct im_dialect *dialect;
    GHashTable *rows;  /* for each dialect, its rows by name */
    bool stated_holds; /* until an input or a layer contradicts the file */
    bool inputs_fixed; /* the file leaves no dimension of an input open */
    int loop_depth;    /* how many loops lie around the present layer */
    size_t loop_work;  /* about how many layers were visited inside loops */
    struct im_error ignored;
};

/* One layer under its rule, which starts with 0 MACs and outputs of unknown shape. */
struct im_step {
    struct im_pass *pass;
    const struct im_dialect *dialect;
    const struct im_op *op;
    struct im_graph *graph;
    struct im_layer *layer;
    const struct im_tensor *in; /* the first input; never NULL */
    struct im_tensor *out;      /* the first output; never NULL */
    size_t operand_count;       /* inputs that a concatenation or a sum takes; normally all */
    bool ran_bodies;
    struct im_error *err;
};

bool im_pass_infer(const struct im_dialect *dialect, struct im_graph *graph, struct im_error *err);
/* For a graph whose inputs are set. Visits every layer even after a contradiction, and reports the
 * first. */
bool im_pass_run(struct im_pass *pass, struct im_graph *graph, struct im_error *err);

/* Stands for a tensor that is left out. Its type and shape are unknown. */
extern const struct im_tensor im_absent_tensor;

bool im_step_has_input(const struct im_step *step, size_t index);
const struct im_tensor *im_step_input(const struct im_step *step, size_t index); /* never NULL */
int64_t im_step_input_dim(const struct im_step *step, size_t index, int64_t axis);
/* Fails if an input's rank is known and another. */
bool im_step_check_rank(const struct im_step *step, size_t index, int rank);
/* NULL for one that is left out, or that is a weight and so must not change. */
struct im_tensor *im_step_output(const struct im_step *step, size_t index);
void im_step_set_output(const struct im_step *step, size_t index, enum im_dtype type,
                        struct im_shape shape);
void im_step_shape_outputs(const struct im_step *step, struct im_shape shape); /* all of them */

/* These read an argument. A NULL source is one that is absent. */
bool im_step_has(const struct im_step *step, const struct im_argument_source *source);
/* Never NULL. */
const struct im_tensor *im_step_tensor(const struct im_step *step,
                                       const struct im_argument_source *source);
/* Empty if absent. */
struct im_list im_step_list(const struct im_step *step, const struct im_argument_source *source);
/* IM_UNKNOWN_ITEM if absent or unknown. */
int64_t im_step_item(const struct im_step *step, const struct im_argument_source *source);
int64_t im_step_item_or(const struct im_step *step, const struct im_argument_source *source,
                        int64_t absent);
struct im_value im_step_value(const struct im_step *step, const struct im_argument_source *source);
/* A bit per axis, from a number or from a list of flags. False if unknown. */
bool im_step_mask(const struct im_step *step, const struct im_argument_source *source,
                  uint64_t *mask);

struct im_list im_step_attribute(const struct im_step *step, const char *name);
/* An attribute that gives a size; IM_UNKNOWN if it is absent or negative. */
int64_t im_step_size(const struct im_step *step, const char *name);
/* The index of the "axis" attribute among `rank` axes, as im_shape_axis() gives it. */
bool im_step_axis(const struct im_step *step, int rank, int64_t absent, int *index);
/* Whether a text attribute is that word, in any letter case. */
bool im_step_says(const struct im_step *step, const char *name, const char *word);
/* Gives the layer a new operation, with the row's variant. */
struct im_operation *im_step_operation(const struct im_step *step, enum im_operation_kind kind);

/* An axis that is not there makes the whole shape unknown. Negative axes count from the end. */
struct im_shape im_shape_with(struct im_shape shape, int64_t axis, int64_t dim);
struct im_shape im_shape_inserting(struct im_shape shape, int64_t axis, int64_t dim);
struct im_shape im_shape_without(struct im_shape shape, int64_t axis);

#endif
