/* The distributions that logits stand for. A logit may be minus infinity, and is else finite. */
#ifndef IM_STATS_DIVERGENCE_H
#define IM_STATS_DIVERGENCE_H

#include <stddef.h>

/* The index of the first of the highest. */
size_t im_stats_top(const float *logits, size_t count);
/* The Kullback-Leibler divergence of `other` from `reference`, in nats: what it costs to take the
 * one for the other. Finite even where `other` rules out what `reference` does not. */
double im_stats_kl_divergence(const float *reference, const float *other, size_t count);
/* The index that a draw of `uniform`, from 0 up to 1, picks. */
size_t im_stats_sample(const float *logits, size_t count, double uniform);

#endif
