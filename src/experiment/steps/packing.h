/* What the two halves of the package step share. */
#ifndef IM_EXPERIMENT_STEPS_PACKING_H
#define IM_EXPERIMENT_STEPS_PACKING_H

#include "bundle/bundle.h"
#include "experiment/model_files.h"
#include "experiment/plan.h"

struct im_packed_model {
    struct im_model_files files;
    const char *path; /* in the bundle; NULL if a file is missing */
};

struct im_packing {
    const struct im_plan *plan;
    struct im_bundle *bundle;
    struct im_packed_model *models; /* as in the plan */
    GString *commands;              /* for the README */
};

/* Adds the file, unless package.exclude_patterns names it. */
bool im_packing_add(struct im_packing *packing, const struct im_bundle_file *file,
                    struct im_error *err);
/* Adds the runtimes that the cases use and the runners for them. Asks no device. */
bool im_packing_add_runtimes(struct im_packing *packing, struct im_error *err);

#endif
