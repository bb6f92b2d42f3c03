/* The files of report.artifacts: logs and profiles. */
#ifndef IM_EXPERIMENT_SINKS_FILES_H
#define IM_EXPERIMENT_SINKS_FILES_H

#include "experiment/experiment.h"
#include "store/store.h"

/* Writes those that the experiment asks for, from its newest attempt. */
bool im_artifacts_write(struct im_store *store, const struct im_experiment *experiment,
                        struct im_error *err);

#endif
