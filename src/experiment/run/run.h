/* One attempt at a plan: a lane per target, each a thread that measures and stores in turn. */
#ifndef IM_EXPERIMENT_RUN_RUN_H
#define IM_EXPERIMENT_RUN_RUN_H

#include "experiment/model_files.h"
#include "experiment/plan.h"
#include "store/attempt.h"

struct im_slot {
    uint32_t case_index, repeat;
};

struct im_lane {
    struct im_run *run;
    const struct im_plan_target *target;
    size_t first_case, case_count;
    GArray *pending; /* struct im_slot, in the order in which they run */

    /* Guarded by the run's lock. */
    size_t done, failed;
    int64_t start_ns, latest_ns; /* when it began, and when its latest run ended */
    char doing[200];
    bool ended;
};

struct im_run {
    const struct im_plan *plan;
    struct im_attempt attempt;
    struct im_model_files *models; /* as in the plan */
    GHashTable *file_hashes;       /* by the struct im_choice that names the files */
    const char *runtime_tree;      /* of the file's own OpenVINO, if a case uses it */
    char runtime_sha256[IM_SHA256_TEXT_BYTES];
    struct im_lane *lanes;
    size_t lane_count;

    GMutex lock;
    GCond lane_ended;
    /* Guarded by the lock. */
    struct im_store *store;
    struct im_error store_failure; /* stops every lane */
};

/* Runs the remote lanes together, then each local one alone, and shows their progress. */
void im_run_schedule(struct im_run *run);
/* The thread of the struct im_lane in `context`. */
void *im_lane_run(void *context);

/* A case as one lane sees it. */
struct im_lane_case {
    const struct im_lane *lane;
    const struct im_plan_case *subject;
    const struct im_model_entry *model;
    GPtrArray *choices;
    char key[IM_SHA256_TEXT_BYTES]; /* changes with anything that makes it another measurement */
};

struct im_lane_case im_lane_case_get(const struct im_lane *lane, size_t case_index);
void im_lane_case_clear(struct im_lane_case *view);
#define IM_AUTO_LANE_CASE __attribute__((cleanup(im_lane_case_clear))) struct im_lane_case
/* Its name in the store. Free it with g_free(). */
char *im_lane_case_slot(const struct im_lane_case *view, uint32_t repeat);
/* "resnet50 threads=4": the model and the axes that are swept. Free it with g_free(). */
char *im_lane_case_label(const struct im_lane_case *view);
/* Gives a result the names, axes and tags of its place in the experiment. */
void im_lane_case_mark(const struct im_lane_case *view, uint32_t repeat, struct im_result *result);

/* A free machine of the class, which stays ours until `lock` is closed. If none can be reached, it
 * is the first, so that its cases fail with the reason. */
bool im_run_pick_machine(const struct im_plan *plan, const char *class_name,
                         struct im_plan_target *machine, int *lock, struct im_error *err);

#endif
