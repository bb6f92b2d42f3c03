/* One attempt at a plan. Each target has a queue of planned runs, and a thread that measures and
 * stores them in turn. */
#ifndef IM_EXPERIMENT_RUN_RUN_H
#define IM_EXPERIMENT_RUN_RUN_H

#include "experiment/plan.h"
#include "store/attempt.h"

struct im_planned_run {
    uint32_t case_index, repeat;
};

/* What a case read and ran on when it was planned. What could not be found is NULL. */
struct im_planned_case {
    const struct im_result *files;   /* has the model's hash and the content of other files */
    const struct im_result *runtime; /* has only that */
    char key[33];                    /* changes with anything that makes it another measurement */
};

struct im_queue {
    struct im_run *run;
    const struct im_plan_target *target;
    size_t first_case, case_count;
    struct im_planned_case *cases; /* from `first_case` on */
    GArray *pending;               /* struct im_planned_run, in the order in which they run */

    struct im_error unreachable;
    /* What the target is; if it is unreachable, what it was when the resumed attempt ran. */
    const char *platform, *machine;
    const char *own_runtime; /* the library of the file's own OpenVINO, or its tree */

    /* Guarded by the run's lock. */
    size_t done, failed;
    int64_t start_ns, latest_ns; /* when it began, and when its latest run ended */
    char doing[200];
    bool ended;
};

struct im_run {
    const struct im_plan *plan;
    struct im_attempt attempt;
    json_t *document;  /* the attempt's */
    GHashTable *found; /* the results that planned cases point to, by what they describe */
    struct im_queue *queues;
    size_t queue_count;

    GMutex lock;
    GCond queue_ended;
    /* Guarded by the lock. */
    struct im_store *store;
    struct im_error store_failure; /* stops every queue */
};

/* Finds out what each target is and what each case reads, and adds that to the attempt's document.
 * `earlier` is the document of the resumed attempt, or NULL. */
bool im_run_identify(struct im_run *run, const json_t *earlier, struct im_error *err);
/* Runs the remote queues together, then each local one alone, and shows their progress. */
void im_run_schedule(struct im_run *run);
/* The thread of the struct im_queue in `context`. */
void *im_queue_run(void *context);

/* A case as one queue sees it. */
struct im_queue_case {
    const struct im_queue *queue;
    const struct im_plan_case *subject;
    const struct im_model_entry *model;
    struct im_planned_case *planned;
    GPtrArray *choices;
};

struct im_queue_case im_queue_case_get(const struct im_queue *queue, size_t case_index);
void im_queue_case_clear(struct im_queue_case *view);
#define IM_AUTO_QUEUE_CASE __attribute__((cleanup(im_queue_case_clear))) struct im_queue_case
/* Always gives settings. If they are not valid, it sets `err` too. */
struct im_settings *im_queue_case_settings(const struct im_queue_case *view, struct im_error *err);
/* The name of a planned run in the store. Free it with g_free(). */
char *im_queue_case_slot(const struct im_queue_case *view, uint32_t repeat);
/* Fails if the result is of other files, or of another runtime, than were planned. */
bool im_queue_case_check(const struct im_queue_case *view, const struct im_result *result,
                         struct im_error *err);
/* Gives a result the names and axes of its case, and what it failed to learn of it, and takes the
 * file's secrets out of it. */
void im_queue_case_identify(const struct im_queue_case *view, struct im_result *result);
/* The same, and gives it its place in the attempt. */
void im_queue_case_mark(const struct im_queue_case *view, uint32_t repeat,
                        struct im_result *result);

/* A free machine of the class, which stays ours until `lock` is closed. If none can be reached, it
 * is the first, so that its cases fail with the reason. */
bool im_run_pick_machine(const struct im_plan *plan, const char *class_name,
                         struct im_plan_target *machine, int *lock, struct im_error *err);

#endif
