#ifndef IM_MEASURE_WARMUP_H
#define IM_MEASURE_WARMUP_H

#include "measure/worker.h"

struct im_warmup {
    int64_t count;                 /* as --warmup; IM_UNKNOWN: blocks, until the times settle */
    int64_t block_ns, block_limit; /* a block ends at whichever comes first */
    int64_t longest_ns;            /* of all blocks; there is always one */
};

/* Runs a fresh worker's untimed inferences, the cold one first, and says how many there were. */
bool im_warmup_run(struct im_worker *worker, const struct im_warmup *plan, int64_t *count,
                   struct im_error *err);

#endif
