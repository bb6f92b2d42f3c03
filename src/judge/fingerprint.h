/* A few hundred bytes that stand for a result's outputs, so that saved results can show that a
 * model now computes something else. Each output's values, over all inputs, are added with random
 * signs into 32 sums (a count sketch), which keeps distances to within a known factor. */
#ifndef IM_JUDGE_FINGERPRINT_H
#define IM_JUDGE_FINGERPRINT_H

#include "judge/agreement.h"

enum { IM_FINGERPRINT_SUMS = 32, IM_FINGERPRINT_PARTS = 8 };

/* Start from {0}. Outputs past the last part share it. */
struct im_fingerprint {
    struct im_fingerprint_part {
        uint64_t count;
        double squares, sums[IM_FINGERPRINT_SUMS];
    } parts[IM_FINGERPRINT_PARTS];
    size_t part_count;
    int64_t nan_count; /* infinities too */
};

void im_fingerprint_add(struct im_fingerprint *fingerprint, size_t output, double value);
/* One line. Only fingerprints of the same `inputs` are compared. Free it with g_free(). */
char *im_fingerprint_text(const struct im_fingerprint *fingerprint,
                          const struct im_tensor_infos *inputs);

/* What two sets of repeats say of their outputs. It is not judged yet. */
struct im_agreement *im_fingerprint_compare(const struct im_repeats *baseline,
                                            const struct im_repeats *current,
                                            struct im_arena *arena);

#endif
