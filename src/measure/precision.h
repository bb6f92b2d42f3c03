/* The precision that did a quantized model's work. A runtime tells only that of its floats. */
#ifndef IM_MEASURE_PRECISION_H
#define IM_MEASURE_PRECISION_H

#include "measure/worker.h"

/* For a measured result of a model that is or may be quantized: looks at the finalized graph in a
 * process of its own. The effective `precision` becomes that of most MACs, or unknown, and what the
 * runtime told moves to `float_precision`. Fails only when the target does, or on Ctrl-C. */
bool im_precision_find(struct im_target *target, const struct im_case *subject,
                       struct im_result *result, struct im_error *err);

#endif
