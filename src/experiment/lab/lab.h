/* An experiment over many hosts: its shards are given out, and their stores joined. */
#ifndef IM_EXPERIMENT_LAB_LAB_H
#define IM_EXPERIMENT_LAB_LAB_H

#include "experiment/steps/steps.h"

/* Adds to `stores` the .db files at or below `path`. */
bool im_lab_find_stores(const char *path, GPtrArray *stores, struct im_error *err);
/* Adds the stores to the one at `path`, says so in `summary`, and names the runs that are missing.
 * A store that cannot be read costs only itself. */
enum im_step_outcome im_lab_merge(const GPtrArray *stores, const char *path, GString *summary,
                                  struct im_error *err);

struct im_lab_options {
    const char *config;  /* the experiment's file */
    const char *program; /* infermeter on the hosts */
    int64_t retries;
};

/* Runs the shards on the file's hosts with GNU parallel, and merges what comes back. The step's
 * plan is of IM_PLAN_CLASSES. */
enum im_step_outcome im_lab_distribute(struct im_step_call *step,
                                       const struct im_lab_options *options, struct im_error *err);

#endif
