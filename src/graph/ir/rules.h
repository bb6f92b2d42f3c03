/* IR's own rules, for the table in infer.c. */
#ifndef IM_GRAPH_IR_RULES_H
#define IM_GRAPH_IR_RULES_H

#include "graph/pass/ops.h"

/* Each comment lists the fields of the row that the rule reads. */
bool im_ir_convolution(struct im_step *step);   /* weights */
bool im_ir_deconvolution(struct im_step *step); /* weights; sizes: the output's */
bool im_ir_pool(struct im_step *step);          /* variant */
bool im_ir_adaptive_pool(struct im_step *step); /* sizes: the output's */
bool im_ir_lrn(struct im_step *step);           /* axes */
bool im_ir_interpolate(struct im_step *step);
bool im_ir_shuffle_blocks(struct im_step *step); /* detail */
bool im_ir_if(struct im_step *step);
bool im_ir_loop(struct im_step *step); /* detail */

/* The `detail` of a loop whose first inputs are its number of turns and its condition. */
enum { IM_IR_COUNTED = 1 };

#endif
