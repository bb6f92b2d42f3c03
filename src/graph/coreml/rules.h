/* Each kind of Core ML graph has its own operators. */
#ifndef IM_GRAPH_COREML_RULES_H
#define IM_GRAPH_COREML_RULES_H

#include "graph/coreml/coreml.h"
#include "graph/pass/ops.h"

extern const struct im_dialect im_coreml_network_rules, im_coreml_program_rules;

/* Rules of both. Each comment lists the fields of the row that the rule reads. */
bool im_coreml_lrn(struct im_step *step);     /* sizes: the window's */
bool im_coreml_reshape(struct im_step *step); /* sizes, in which a 0 keeps the input's */
bool im_coreml_windows(struct im_step *step); /* axis, sizes, steps */
/* Multiplies the last two dimensions, rounding down. */
void im_coreml_scale_image(const struct im_step *step, struct im_value height,
                           struct im_value width);

#endif
