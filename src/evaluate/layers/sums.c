#include "evaluate/layers/sums.h"

#include <glib.h>
#include <math.h>

double im_sums_cosine(const struct im_sums *sums) {
    if (sums->count == 0)
        return NAN;
    if (sums->error == 0 || sums->product == 0)
        return sums->error == 0;
    return CLAMP(sums->product / sqrt(sums->reference) / sqrt(sums->candidate), -1, 1);
}

double im_sums_noise_ratio(const struct im_sums *sums) {
    return sums->error == 0 ? 0 : sums->reference > 0 ? sums->error / sums->reference : 1;
}

static struct im_sums sum_sample(const double *reference, const double *candidate,
                                 const double *replayed, const bool *kept, size_t count) {
    struct im_sums sums = {0};

    for (size_t i = 0; i < count; i++) {
        double x = reference[i], y = candidate[i], difference = fabs(y - x);

        if ((kept && !kept[i]) || !(fabs(x) < IM_MASKED_SCORE))
            continue;
        if (!isfinite(y)) {
            sums.not_finite++;
            continue;
        }
        sums.count++;
        sums.reference += x * x;
        sums.candidate += y * y;
        sums.product += x * y;
        sums.error += difference * difference;
        sums.max_abs_diff = MAX(sums.max_abs_diff, difference);
        if (replayed && isfinite(replayed[i])) {
            double between = replayed[i];

            sums.replayed += between * between;
            sums.passed += (between - x) * (between - x);
            sums.own += (y - between) * (y - between);
        }
    }
    return sums;
}

void im_sums_add(struct im_sums *sums, const double *reference, const double *candidate,
                 const double *replayed, const bool *kept, size_t count) {
    struct im_sums one = sum_sample(reference, candidate, replayed, kept, count);

    sums->worst_cosine = fmin(sums->samples++ ? sums->worst_cosine : NAN, im_sums_cosine(&one));
    sums->max_abs_diff = MAX(sums->max_abs_diff, one.max_abs_diff);
    sums->count += one.count;
    sums->not_finite += one.not_finite;
    sums->reference += one.reference;
    sums->candidate += one.candidate;
    sums->product += one.product;
    sums->error += one.error;
    sums->replayed += one.replayed;
    sums->passed += one.passed;
    sums->own += one.own;
}
