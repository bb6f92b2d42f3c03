/* What is kept of one tensor's values over the samples. */
#ifndef IM_EVALUATE_LAYERS_SUMS_H
#define IM_EVALUATE_LAYERS_SUMS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Attention hides a position by adding the lowest float to its score. That is no signal. */
#define IM_MASKED_SCORE 1e30
/* A noise ratio of 100 dB. Two orders of summing in float32 differ by less. */
#define IM_ROUNDING_NOISE 1e-10

/* Start from {0}. */
struct im_sums {
    int64_t samples, count;
    int64_t not_finite; /* values that are finite only in the reference */
    /* Sums of squares, and of products. */
    double reference, candidate, product, error;
    double max_abs_diff, worst_cosine;
    /* The error has two parts: what the reference's layer makes of the candidate's inputs, less the
     * reference, was passed on; the rest is the layer's own. */
    double replayed, passed, own;
};

/* `replayed` and `kept` may be NULL. */
void im_sums_add(struct im_sums *sums, const double *reference, const double *candidate,
                 const double *replayed, const bool *kept, size_t count);
double im_sums_cosine(const struct im_sums *sums);
/* The error's power over the reference's. */
double im_sums_noise_ratio(const struct im_sums *sums);

#endif
