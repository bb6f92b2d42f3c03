/* The five stages. Each finds on the disk what the earlier ones left there. */
#ifndef IM_EXPERIMENT_STAGES_STAGES_H
#define IM_EXPERIMENT_STAGES_STAGES_H

#include "experiment/plan.h"
#include "store/attempt.h"
#include "table/format.h"

enum im_stage_outcome {
    IM_STAGE_DONE,
    IM_STAGE_PARTLY,    /* some model, case or target failed; later stages can go on */
    IM_STAGE_REGRESSED, /* the report's gate tripped */
    IM_STAGE_FAILED,
};

struct im_stage_call {
    const struct im_experiment *experiment;
    const struct im_plan *plan; /* build and report need none, so they work where no model is */
    const char *store;          /* NULL: the usual place */
    bool resume;
    const char *shard;  /* its id or its number from 1, with a plan of IM_PLAN_CLASSES; or NULL */
    const char *series; /* shards are reported together only if this is the same; may be NULL */
    GString *summary;   /* gets a line that says what was done */
    GString *details;   /* gets what the report's gate found */
    struct im_style style; /* for the details */
};

/* Each sets `err` unless it is done. */
enum im_stage_outcome im_stage_build(struct im_stage_call *stage, struct im_error *err);
enum im_stage_outcome im_stage_package(struct im_stage_call *stage, struct im_error *err);
enum im_stage_outcome im_stage_deploy(struct im_stage_call *stage, struct im_error *err);
enum im_stage_outcome im_stage_run(struct im_stage_call *stage, struct im_error *err);
enum im_stage_outcome im_stage_report(struct im_stage_call *stage, struct im_error *err);

/* Free each path with g_free(). */
/* The tree that holds the OpenVINO of the file's own section, once build has run. */
char *im_stage_runtime_tree(const struct im_experiment *experiment, struct im_error *err);
char *im_stage_bundle_folder(const struct im_experiment *experiment);
/* The store of the whole experiment. */
char *im_stage_store_path(const struct im_stage_call *stage);

/* The `phones` of the plan that --resume would continue, or NULL. The caller owns them. */
json_t *im_stage_earlier_phones(const struct im_stage_call *stage);
/* Opens a store for writing, and makes its folder. */
struct im_store *im_stage_open_store(const char *path, struct im_error *err);
/* "12 runs, 1 failed" */
void im_stage_print_tally(const struct im_store_tally *tally, GString *out);

/* Holds the experiment's lock of this name until the descriptor is closed. -1 on failure. With
 * `wait` false, it fails if another process has the lock. */
int im_stage_lock(const struct im_experiment *experiment, const char *name, bool wait,
                  struct im_error *err);
/* The same without any waiting. */
int im_stage_try_lock(const struct im_experiment *experiment, const char *name);
void im_stage_unlock(const int *descriptor);
#define IM_AUTO_LOCK __attribute__((cleanup(im_stage_unlock))) int

#endif
