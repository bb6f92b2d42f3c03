#ifndef IM_MEASURE_WARMUP_H
#define IM_MEASURE_WARMUP_H

#include "measure/length.h"
#include "measure/worker.h"

/* Runs a fresh worker's untimed inferences, the cold one first, and says how many there were. */
bool im_warmup_run(struct im_worker *worker, const struct im_length *length, int64_t *count,
                   struct im_error *err);

#endif
