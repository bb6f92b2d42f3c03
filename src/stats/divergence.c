#include "stats/divergence.h"

#include <math.h>

/* About the logarithm of the least probability that a double holds. */
static const double least_log = -700;

size_t im_stats_top(const float *logits, size_t count) {
    size_t best = 0;

    for (size_t i = 1; i < count; i++)
        best = logits[i] > logits[best] ? i : best;
    return best;
}

/* What a logit exceeds the logarithm of its probability by. */
static double log_sum(const float *logits, size_t count) {
    double highest = logits[im_stats_top(logits, count)], sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += exp(logits[i] - highest);
    return highest + log(sum);
}

double im_stats_kl_divergence(const float *reference, const float *other, size_t count) {
    double reference_sum = log_sum(reference, count), other_sum = log_sum(other, count), kl = 0;

    for (size_t i = 0; i < count; i++) {
        double log_p = reference[i] - reference_sum;

        if (log_p > least_log)
            kl += exp(log_p) * (log_p - fmax(other[i] - other_sum, least_log));
    }
    return fmax(kl, 0);
}

size_t im_stats_sample(const float *logits, size_t count, double uniform) {
    double sum = log_sum(logits, count);

    for (size_t i = 0; i < count; i++) {
        uniform -= exp(logits[i] - sum);
        if (uniform < 0)
            return i;
    }
    return im_stats_top(logits, count);
}
