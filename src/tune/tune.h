/* Finds the best way to run a model within limits, and confirms it on fresh processes. */
#ifndef IM_TUNE_TUNE_H
#define IM_TUNE_TUNE_H

#include "evaluate/evaluate.h"
#include "judge/tuning.h"

struct im_tune_options {
    enum im_tune_goal goal;
    struct im_criteria criteria;
    struct im_scoring scoring;
    struct im_strings vary;
    double budget_s; /* NaN: the default */
    bool dry_run;
};

/* A candidate that fails costs only itself, and Ctrl-C gives the best so far. NULL only if nothing
 * can be said: for a wrong option, data set or first model, or a target that is lost. */
struct im_tuning *im_tune(const struct im_strings *models, const struct im_settings *settings,
                          const struct im_tune_options *options, struct im_error *err);

#endif
