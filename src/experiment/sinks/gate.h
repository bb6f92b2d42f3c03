/* report.comparison. */
#ifndef IM_EXPERIMENT_SINKS_GATE_H
#define IM_EXPERIMENT_SINKS_GATE_H

#include "experiment/stages/stages.h"

/* Holds the store against the baseline, if the file names one, and writes the table to the stage's
 * details. `comparison` gets the document of `diff`, which the caller frees. */
enum im_stage_outcome im_baseline_check(struct im_stage_call *stage, const char *store_path,
                                        struct im_comparison **comparison, struct im_error *err);
/* Warns, before anything is measured, of a gate that cannot trip or has no baseline. */
void im_baseline_foresee(const struct im_experiment *experiment);

#endif
