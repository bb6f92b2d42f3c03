/* What charts need of a result's samples, in a size that does not grow with them. */
#ifndef IM_REPORT_DIGEST_SKETCH_H
#define IM_REPORT_DIGEST_SKETCH_H

#include "result/result.h"

enum {
    IM_SKETCH_BINS = 36,
    IM_SKETCH_SLICES = 60,
    IM_SKETCH_READINGS = 24,
    IM_SKETCH_CLUSTERS = 4,
    IM_SKETCH_TOKENS = 32,
};

/* Consecutive samples. */
struct im_slice {
    double at_s, min_ms, mean_ms, max_ms;
};

struct im_sketch_reading {
    double at_s, temperature_c, clocks_mhz[IM_SKETCH_CLUSTERS]; /* NaN if not read */
};

/* Of one new token, or of a few in a row. */
struct im_token_time {
    double depth, ms;
};

struct im_sketch {
    size_t samples;

    double low_ms, high_ms; /* the histogram's ends */
    size_t bins[IM_SKETCH_BINS];
    size_t beyond; /* samples above high_ms */

    struct im_slice slices[IM_SKETCH_SLICES];
    size_t slice_count;
    struct im_sketch_reading readings[IM_SKETCH_READINGS];
    size_t reading_count;

    struct im_token_time *tokens; /* of a language model: at most IM_SKETCH_TOKENS */
    size_t token_count;
};

/* NULL if the result has no samples. */
struct im_sketch *im_sketch_of(const struct im_result *result, struct im_arena *arena);

#endif
