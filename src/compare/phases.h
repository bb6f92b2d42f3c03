/* The evidence on each phase of a candidate that generates tokens. All of these do nothing unless
 * both it and the baseline do. */
#ifndef IM_COMPARE_PHASES_H
#define IM_COMPARE_PHASES_H

#include "compare/side.h"

/* Before the first pair. Shares the candidate's error rate among its verdicts. */
void im_phases_start(struct im_side *candidate, const struct im_side *baseline);
/* Of the latest pair of processes. */
void im_phases_add(struct im_side *candidate, const struct im_side *baseline);
/* Whether each phase's verdict and gate are decided. */
bool im_phases_are_clear(const struct im_side *candidate);
/* After im_comparison_judge(). Also warns if the two sides do different work. */
void im_phases_judge(struct im_comparison *comparison, struct im_candidate *candidate,
                     const struct im_side *side, const char *advice);

#endif
