/* What a worker says of waiting, and what the user is told of it. */
#ifndef IM_MEASURE_CONTENTION_H
#define IM_MEASURE_CONTENTION_H

#include "result/result.h"

/* From RUN's answer, for a round that has its samples. */
void im_contention_read(const struct im_buf *answer, struct im_round *round);
/* Of a summarized result: warns of other work, ahead of all other warnings, and of more threads
 * than cores. */
void im_contention_warn(struct im_result *result);

#endif
