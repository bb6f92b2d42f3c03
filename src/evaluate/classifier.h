/* The classes that a model gives. */
#ifndef IM_EVALUATE_CLASSIFIER_H
#define IM_EVALUATE_CLASSIFIER_H

#include "evaluate/class_names.h"
#include "evaluate/kinds.h"
#include "judge/evaluation.h"

struct im_classifier {
    size_t output;
    int64_t classes; /* IM_UNKNOWN if the output is the class itself */
};

/* The first output that is one row of scores, else one that is a class. False if there is none. */
bool im_classifier_find(struct im_classifier *classifier, const struct im_output_roles *roles,
                        const struct im_outputs *outputs);
/* The place of the true class among the model's, from 0, or SIZE_MAX if it has none; and the
 * model's best class. Fails if the output no longer has its size. */
bool im_classifier_rank(const struct im_classifier *classifier, const struct im_outputs *outputs,
                        int32_t label, size_t *rank, double *best, struct im_error *err);
/* Adds the `count` best classes. `names` may be NULL; `offset` is the class of its first line. */
void im_classifier_predict(const struct im_classifier *classifier, const struct im_outputs *outputs,
                           size_t count, const struct im_class_names *names, int64_t offset,
                           struct im_prediction *prediction, struct im_arena *arena);

#endif
