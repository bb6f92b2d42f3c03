/* Each kind of Core ML graph has its own operators. */
#ifndef IM_GRAPH_COREML_RULES_H
#define IM_GRAPH_COREML_RULES_H

#include "graph/coreml/coreml.h"
#include "graph/pass/ops.h"

extern const struct im_dialect im_coreml_network_rules, im_coreml_program_rules;

/* Rules of both. The comments list their arguments. */
bool im_coreml_lrn(struct im_step *step);      /* size, alpha, beta, k */
bool im_coreml_reshape(struct im_step *step);  /* a target whose zeros copy, from the right */
bool im_coreml_resize(struct im_step *step);   /* height, width */
bool im_coreml_upsample(struct im_step *step); /* the factors for height and width */
bool im_coreml_windows(struct im_step *step);  /* axis, size, step */
/* Multiplies the last two dimensions, rounding down. */
void im_coreml_scale_image(const struct im_step *step, struct im_value height,
                           struct im_value width);

#endif
