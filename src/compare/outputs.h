/* Whether a candidate computes what the baseline does. */
#ifndef IM_COMPARE_OUTPUTS_H
#define IM_COMPARE_OUTPUTS_H

#include "protocol/buf.h"
#include "util/json.h"

struct im_outputs;

/* From a worker's answer to OUTPUTS; takes what is in `data`. NULL if the two do not agree. */
struct im_outputs *im_outputs_new(const struct im_buf *fields, struct im_buf *data);
void im_outputs_free(struct im_outputs *outputs);

/* NaN leaves a limit out. With any limit, a new NaN or an output without a match trips the gate. */
struct im_output_limits {
    double max_abs_diff, min_cosine, min_top1;
};

/* A candidate's `outputs`: see docs/compare.md. `obstacle`, unless NULL, says why there is nothing
 * to compare; either side may be NULL. */
json_t *im_outputs_compare(const struct im_outputs *baseline, const struct im_outputs *candidate,
                           const char *obstacle, const struct im_output_limits *limits);

#endif
