/* Branches, loops and calls: the layers that run subgraphs, which are their bodies. */
#ifndef IM_GRAPH_PASS_BODIES_H
#define IM_GRAPH_PASS_BODIES_H

#include "graph/pass/pass.h"

/* The layer's subgraphs in the order of its attributes; NULL past the last. */
struct im_graph *im_step_body(const struct im_step *step, size_t index);
struct im_graph *im_step_body_named(const struct im_step *step, const char *name); /* or NULL */
const struct im_tensor *im_body_output(const struct im_graph *body, size_t index); /* never NULL */
/* Of one run; IM_UNKNOWN unless every layer's are known. */
int64_t im_body_macs(const struct im_graph *body);

/* Gives `to` the type, shape and values of `from`. Does nothing if `to` is NULL. */
void im_tensor_bind(struct im_tensor *to, const struct im_tensor *from);
/* The same without values, for a body's input that changes from turn to turn. */
void im_tensor_bind_shape(struct im_tensor *to, enum im_dtype type, struct im_shape shape);
/* Binds the body's inputs to the layer's, from `first` on. */
void im_step_bind(const struct im_step *step, struct im_graph *body, size_t first);

/* For a layer whose use of its bodies is unknown: runs each with the shapes in the file, since
 * they still hold weights. If any has MACs, the layer's become unknown. */
void im_step_run_unbound(struct im_step *step);
/* Binds the body to the layer's inputs, runs it, and sets the outputs and the MACs. */
bool im_step_call(struct im_step *step, struct im_graph *body);

/* Runs the bound branches for a true and for a false `step->in`, and sets the MACs. `taken` becomes
 * the index of the branch that runs, or IM_UNKNOWN if data decides. */
bool im_step_run_branches(struct im_step *step, struct im_graph *const branches[2], int *taken);
/* Sets a layer's output, which may be NULL, from the two branches' results. */
void im_branches_merge(struct im_tensor *out, const struct im_tensor *const results[2], int taken);
/* Both of these, for branches whose outputs match the layer's by position. */
bool im_step_branch(struct im_step *step, struct im_graph *const branches[2]);

/* A value that a loop's body takes in `inner` and hands to its next turn in `next`. */
struct im_carried {
    struct im_tensor *inner;
    const struct im_tensor *next;
};

struct im_graph_loop {
    struct im_graph *body;
    struct im_carried *carried;
    size_t carried_count;
    /* While the loop is followed turn by turn: the carried values now, and the totals so far. */
    struct im_tensor *state;
    int64_t turns, macs;
};

/* A loop that carries `count` neighbouring outputs of its body to as many neighbouring inputs,
 * which the body must have. */
struct im_graph_loop im_graph_loop_new(struct im_graph *body, size_t first_input,
                                       size_t first_output, size_t count);
void im_graph_loop_clear(struct im_graph_loop *loop);
#define IM_AUTO_LOOP __attribute__((cleanup(im_graph_loop_clear))) struct im_graph_loop

/* Runs the bound body until the shapes of what it carries hold for every turn. */
bool im_graph_loop_run(struct im_step *step, const struct im_graph_loop *loop);
/* The MACs of that many turns, after im_graph_loop_run(). */
int64_t im_graph_loop_macs(const struct im_graph_loop *loop, int64_t turns);

/* Following a loop turn by turn, with the values of its counters, tells how many turns it takes
 * and how its state grows. The state starts as the layer's inputs from `first` on. */
void im_graph_loop_start(const struct im_step *step, struct im_graph_loop *loop, size_t first);
/* False on a contradiction, or once following loops has cost too much. */
bool im_graph_loop_take_turn(struct im_step *step, struct im_graph_loop *loop);
/* The state becomes the layer's first outputs, and the turns' MACs the layer's. */
void im_graph_loop_finish(const struct im_step *step, const struct im_graph_loop *loop);

/* Rules for bodies whose inputs and outputs match the layer's by position. */
bool im_op_call(struct im_step *step);
bool im_op_branch(struct im_step *step); /* the condition is the first input */
bool im_op_while(struct im_step *step);  /* the condition is the first body */

#endif
