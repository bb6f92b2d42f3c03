#include "evaluate/classifier.h"

#include "evaluate/match.h"

/* Quantized probabilities add up to 1 only roughly. */
static const double sum_tolerance = 0.1;

bool im_classifier_find(struct im_classifier *classifier, const struct im_output_roles *roles,
                        const struct im_outputs *outputs) {
    bool found = false;

    for (size_t i = 0; i < roles->count; i++) {
        const struct im_output *output = &outputs->tensors.items[i];
        const struct im_output_role *role = &roles->items[i];
        int64_t count = im_output_count(output);

        if (role->kind == IM_OUTPUT_SCORES && count > 1 &&
            count == output->shape.dims[role->class_axis]) {
            *classifier = (struct im_classifier){i, count};
            return true;
        }
        if (role->kind == IM_OUTPUT_CLASSES && count == 1 && !found) {
            *classifier = (struct im_classifier){i, IM_UNKNOWN};
            found = true;
        }
    }
    return found;
}

/* NULL if the output has another size now. Free the array with g_free(). */
static double *scores_of(const struct im_classifier *classifier, const struct im_outputs *outputs) {
    const struct im_output *output = &outputs->tensors.items[classifier->output];

    return classifier->output < outputs->tensors.count &&
                   im_output_count(output) == MAX(classifier->classes, 1)
               ? im_output_reals(output)
               : NULL;
}

bool im_classifier_rank(const struct im_classifier *classifier, const struct im_outputs *outputs,
                        int32_t label, size_t *rank, double *best, struct im_error *err) {
    g_autofree double *scores = scores_of(classifier, outputs);

    if (!scores)
        return im_fail(err, IM_ERR_RUNTIME,
                       "the output has another size than for the first sample");
    if (classifier->classes == IM_UNKNOWN) {
        *best = *scores;
        *rank = *best == label ? 0 : SIZE_MAX;
    } else {
        *best = (double)im_scores_best(scores, (size_t)classifier->classes, 1);
        *rank = im_scores_rank(scores, (size_t)classifier->classes, 1, (size_t)label);
    }
    return true;
}

/* The scores themselves if they are probabilities already, else their softmax. */
static double probability_of(const double *scores, size_t count, size_t index) {
    double sum = 0, least = INFINITY, most = -INFINITY, total = 0;

    for (size_t i = 0; i < count; i++) {
        sum += scores[i];
        least = fmin(least, scores[i]);
        most = fmax(most, scores[i]);
    }
    if (least >= 0 && most <= 1)
        return fabs(sum - 1) < sum_tolerance ? scores[index] : NAN;
    for (size_t i = 0; i < count; i++)
        total += exp(scores[i] - most);
    return exp(scores[index] - most) / total;
}

void im_classifier_predict(const struct im_classifier *classifier, const struct im_outputs *outputs,
                           size_t count, const struct im_class_names *names, int64_t offset,
                           struct im_prediction *prediction, struct im_arena *arena) {
    g_autofree double *scores = scores_of(classifier, outputs);
    g_autofree double *left = scores_of(classifier, outputs);
    size_t classes = (size_t)MAX(classifier->classes, 1);

    for (size_t i = 0; scores && left && i < MIN(count, classes); i++) {
        size_t best = im_scores_best(left, classes, 1);
        struct im_class_score found = {(int64_t)best, NULL, scores[best],
                                       probability_of(scores, classes, best)};

        if (isnan(left[best]))
            return;
        if (classifier->classes == IM_UNKNOWN)
            found = (struct im_class_score){(int64_t)CLAMP(*scores, -1, INT32_MAX), NULL, NAN, NAN};
        if (names && (uint64_t)(found.index - offset) < names->count)
            found.name = im_arena_strdup(arena, names->lines[found.index - offset]);
        *IM_LIST_ADD(&prediction->classes, arena) = found;
        left[best] = NAN;
    }
}
