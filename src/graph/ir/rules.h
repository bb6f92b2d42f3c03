/* IR's own rules, for the table in infer.c. */
#ifndef IM_GRAPH_IR_RULES_H
#define IM_GRAPH_IR_RULES_H

#include "graph/pass/ops.h"

bool im_ir_convolution(struct im_step *step);    /* the weights */
bool im_ir_deconvolution(struct im_step *step);  /* the weights, output sizes */
bool im_ir_pool(struct im_step *step);           /* its kind in upper case */
bool im_ir_adaptive_pool(struct im_step *step);  /* output sizes */
bool im_ir_lrn(struct im_step *step);            /* axes */
bool im_ir_interpolate(struct im_step *step);    /* every input but the first */
bool im_ir_shuffle_blocks(struct im_step *step); /* the block size, whether it spreads out */
bool im_ir_if(struct im_step *step);
bool im_ir_loop(struct im_step *step); /* the trip count and the condition, if it has them */

#endif
