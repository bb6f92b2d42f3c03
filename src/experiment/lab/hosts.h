/* The hosts of an experiment, and the command that GNU parallel runs on them. */
#ifndef IM_EXPERIMENT_LAB_HOSTS_H
#define IM_EXPERIMENT_LAB_HOSTS_H

#include "experiment/lab/lab.h"

struct im_lab {
    const struct im_plan *plan;
    const struct im_lab_options *options;
    struct im_arena *arena;
    const char *series;
    const char *folder; /* of the series: its stores, and the files for parallel */
    bool *answered;     /* by host: whether it can be given shards now */
};

bool im_lab_host_has(const struct im_host_entry *host, const char *class_name);
/* Asks every host for its version, and sets `answered`. */
bool im_lab_call_hosts(struct im_lab *lab, struct im_error *err);
/* Runs the shards (struct im_shard *), each of which has a host that answered. Their stores come
 * back to the series' folder; a job that fails is no error here. */
bool im_lab_run_parallel(struct im_lab *lab, const GPtrArray *shards, struct im_error *err);

#endif
