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
    /* Every host gets every model, so that searching a folder gives the same plan there. */
    struct im_strings files;
    bool *answered; /* by host: whether it can be given shards now */
};

/* The script among the files that runs the shard of its argument. */
#define IM_LAB_JOB ".infermeter-job.sh"

/* What the folder of files is called, here and on the hosts. Another set of models gets another,
 * so that searching it on a host finds none from an earlier time. */
const char *im_lab_files_name(struct im_lab *lab);
/* Makes `folder` anew, with the job script and with links to what the hosts are sent. */
bool im_lab_gather_files(struct im_lab *lab, const char *folder, struct im_error *err);

bool im_lab_host_has(const struct im_host_entry *host, const char *class_name);
/* Asks every host for its version, and sets `answered`. */
bool im_lab_call_hosts(struct im_lab *lab, struct im_error *err);
/* Runs the shards (struct im_shard *), each of which has a host that answered. Their stores come
 * back to the series' folder; a job that fails is no error here. */
bool im_lab_run_parallel(struct im_lab *lab, const GPtrArray *shards, struct im_error *err);

#endif
