/* The five steps. Each finds on the disk what the earlier ones left there. */
#ifndef IM_EXPERIMENT_STEPS_STEPS_H
#define IM_EXPERIMENT_STEPS_STEPS_H

#include "experiment/plan.h"
#include "judge/comparison.h"
#include "store/attempt.h"
#include "table/format.h"

enum im_step_outcome {
    IM_STEP_DONE,
    IM_STEP_PARTLY,   /* some model, case or target failed; later steps can go on */
    IM_STEP_REJECTED, /* only the report's gate did not pass */
    IM_STEP_FAILED,
};

struct im_step_call {
    const struct im_experiment *experiment;
    const struct im_plan *plan; /* build and report need none, so they work where no model is */
    const char *store;          /* NULL: the usual place */
    bool resume;
    const char *shard;  /* its id or its number from 1, with a plan of IM_PLAN_CLASSES; or NULL */
    const char *series; /* shards are reported together only if this is the same; may be NULL */
    bool bundle_if_needed;      /* only for a remote target, or a file with a package section */
    GString *summary;           /* gets a line that says what was done */
    struct im_comparison *gate; /* gets what the report's gate found, for the caller to free */
};

/* Each sets `err` unless it is done or rejected. */
enum im_step_outcome im_step_build(struct im_step_call *step, struct im_error *err);
enum im_step_outcome im_step_package(struct im_step_call *step, struct im_error *err);
enum im_step_outcome im_step_deploy(struct im_step_call *step, struct im_error *err);
enum im_step_outcome im_step_run(struct im_step_call *step, struct im_error *err);
enum im_step_outcome im_step_report(struct im_step_call *step, struct im_error *err);
/* Names the runs that failed or are missing, and sets `gate`, as report does. Writes nothing. */
enum im_step_outcome im_step_judge(struct im_step_call *step, struct im_error *err);
/* Whether package and deploy have nothing to do. If so, the summary says why. */
bool im_step_skips_bundle(struct im_step_call *step);
/* Of the file's title, groups and metric. It borrows from the experiment. */
struct im_report *im_step_new_report(const struct im_experiment *experiment);

/* Free each path with g_free(). */
/* The tree that holds the OpenVINO of the file's own section, once build has run. */
char *im_step_runtime_tree(const struct im_experiment *experiment, struct im_error *err);
char *im_step_bundle_folder(const struct im_experiment *experiment);
/* The store of the whole experiment. */
char *im_step_store_path(const struct im_step_call *step);

/* The `phones` of the plan that --resume would continue, or NULL. The caller owns them. */
json_t *im_step_earlier_phones(const struct im_step_call *step);
/* Opens a store for writing, and makes its folder. */
struct im_store *im_step_open_store(const char *path, struct im_error *err);
/* Warns of each, or of the first few, as "WORD: LABEL". */
void im_step_name_runs(const char *word, const GPtrArray *labels);
/* "12 runs, 1 failed" */
void im_step_print_tally(const struct im_store_tally *tally, GString *out);

/* Holds the experiment's lock of this name until the descriptor is closed. -1 on failure. With
 * `wait` false, it fails if another process has the lock. */
int im_step_lock(const struct im_experiment *experiment, const char *name, bool wait,
                 struct im_error *err);
/* The same without any waiting. */
int im_step_try_lock(const struct im_experiment *experiment, const char *name);
void im_step_unlock(const int *descriptor);
#define IM_AUTO_LOCK __attribute__((cleanup(im_step_unlock))) int

#endif
