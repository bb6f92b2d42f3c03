/* The one check of quality: models on a data set, against the first of them and against labels. */
#ifndef IM_EVALUATE_EVALUATE_H
#define IM_EVALUATE_EVALUATE_H

#include "evaluate/kinds.h"
#include "judge/evaluation.h"

/* The data set is the --input of the settings. All is borrowed. */
struct im_evaluate_model {
    const char *label, *model;
    const struct im_settings *settings;
};

/* Start from {0}. */
struct im_scoring {
    const char *labels, *class_names; /* paths */
    int64_t label_offset;
    struct im_output_choice outputs;
};

/* Start from {IM_CRITERIA_DEFAULT}. */
struct im_evaluate_options {
    struct im_criteria criteria; /* requirements on anything but quality are ignored */
    struct im_scoring scoring;
    const char *save_outputs; /* a folder, or NULL */
    int64_t top; /* best classes to keep of each sample; IM_UNKNOWN: of a few samples */
    bool brief;  /* only the figures: no progress, and no look at the precision */
    struct im_strings secrets; /* as in struct im_case */
};

/* Runs each model on every sample, in fresh workers on an open target. A model that fails has the
 * error in its result, and Ctrl-C gives a partial evaluation. It is NULL, with `err` set, only if
 * nothing can be said: for a bad sample or label, a reference that fails, or Ctrl-C before the
 * first sample. */
struct im_evaluation *im_evaluate(struct im_target *target, const struct im_evaluate_model *models,
                                  size_t count, const struct im_evaluate_options *options,
                                  struct im_error *err);

#endif
