/* The candidates of `tune`: from the models, the runtimes' rows and the target. */
#ifndef IM_TUNE_SPACE_H
#define IM_TUNE_SPACE_H

#include "judge/tuning.h"
#include "tune/candidate.h"

struct im_tune_request {
    const GPtrArray *variants;          /* each model under each combination of --vary */
    const struct im_settings *settings; /* those that are held fixed */
    bool varied;
    bool fills_cores;  /* with several inferences or items at once */
    bool minds_memory; /* so settings that only save memory are tried too */
};

/* Gives struct im_tune_candidate, the first model with default settings first. They and their texts
 * live in `arena`; the array frees their settings. Asks the runtimes for their devices, and loads
 * no model. */
GPtrArray *im_tune_space(const struct im_tune_request *request, struct im_target *target,
                         struct im_warnings *warnings, struct im_arena *arena,
                         struct im_error *err);

#endif
