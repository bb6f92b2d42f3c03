/* `evaluate --layers`: the error after each layer, and where it enters. */
#ifndef IM_EVALUATE_LAYERS_LAYERS_H
#define IM_EVALUATE_LAYERS_LAYERS_H

#include "evaluate/evaluate.h"

/* What is not above 0 takes its default. */
struct im_layer_options {
    bool wanted;
    int64_t samples, memory_mb;
};

/* Refuses, before anything runs, what has no layers to compare. */
bool im_layers_check(const struct im_evaluate_model *models, size_t count,
                     const struct im_layer_options *options, struct im_error *err);
/* Adds the layers to each model of the evaluation but the first and those that failed. One whose
 * layers cannot be compared gets a warning. Ctrl-C makes the evaluation partial. */
void im_layers_evaluate(struct im_target *target, const struct im_evaluate_model *models,
                        const struct im_layer_options *options, struct im_evaluation *evaluation);

#endif
