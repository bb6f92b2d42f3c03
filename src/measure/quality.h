/* How far a result's figures can be trusted. */
#ifndef IM_MEASURE_QUALITY_H
#define IM_MEASURE_QUALITY_H

#include "measure/case.h"
#include "target/target.h"

/* Ends any measuring of a case: fails it if its files have changed, and sets its figures, their
 * margin and its duration. Warns of missed deadlines and throttling. `subject` and `target` are
 * NULL if it never got that far. */
void im_quality_finish(struct im_result *result, const struct im_case *subject,
                       const struct im_target *target);
/* Of a finished result whose samples were taken without pauses: warns of too few samples,
 * drift and noise, and gives a single process the margin within its run. */
void im_quality_check_steadiness(struct im_result *result);
/* Half the width of the median's 95% interval over the processes; NaN with fewer than two. */
double im_quality_margin(const struct im_result *result);

#endif
