/* The warning depends_on_values: the time is that of values which we made up. */
#ifndef IM_MEASURE_VALUES_H
#define IM_MEASURE_VALUES_H

#include "measure/worker.h"

/* Warns if the graph shows that such values decide the work. */
void im_values_warn(const struct im_case *subject, struct im_result *result);
/* Where the graph cannot show it, times the warm worker on other values, and warns if that changes
 * much. The worker is of no further use. Fails only when the target does, or on Ctrl-C. */
bool im_values_try(struct im_worker *worker, struct im_error *err);

#endif
