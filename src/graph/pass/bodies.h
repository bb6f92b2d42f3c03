/* Branches, loops and calls. */
#ifndef IM_GRAPH_PASS_BODIES_H
#define IM_GRAPH_PASS_BODIES_H

#include "graph/pass/pass.h"

/* A value that a loop's body takes in `inner` and hands to its next turn in `next`. */
struct im_carried {
    struct im_tensor *inner;
    const struct im_tensor *next;
};

/* The layer's subgraphs in the order of its attributes; NULL past the last. */
struct im_graph *im_step_body(const struct im_step *step, size_t index);
/* Gives a body's input the shape and values of a tensor outside. */
void im_body_bind(struct im_tensor *inner, const struct im_tensor *outer);
/* Binds the body's inputs to the layer's, from `first` on. */
void im_step_bind(const struct im_step *step, struct im_graph *body, size_t first);
/* Of one run; IM_UNKNOWN unless every layer's are known. */
int64_t im_body_macs(const struct im_graph *body);

/* The same, widening what is carried until it holds for every turn. */
bool im_step_run_loop(struct im_step *step, struct im_graph *body, const struct im_carried *carried,
                      size_t count);
/* Runs every body with no more than the file's shapes. Unless none has MACs, the layer's become
 * unknown. */
bool im_step_run_unbound(struct im_step *step);
/* Runs two bound branches on the condition in `step->in`, and sets the MACs. `taken` is 0 or 1,
 * or IM_UNKNOWN. */
bool im_step_run_branches(struct im_step *step, struct im_graph *const branches[2], int *taken);
/* Sets a layer's output from the two branches' results. */
void im_branches_merge(struct im_tensor *out, const struct im_tensor *const results[2], int taken);
/* Rules for bodies whose inputs and outputs match the layer's by position. */
bool im_op_call(struct im_step *step);
bool im_op_branch(struct im_step *step); /* the condition is the first input */
bool im_op_while(struct im_step *step);  /* the condition is the first body */

#endif
