/* report.comparison and report.require. */
#ifndef IM_EXPERIMENT_SINKS_GATE_H
#define IM_EXPERIMENT_SINKS_GATE_H

#include "experiment/experiment.h"
#include "judge/comparison.h"

/* Holds the store to the file's gates. If there is no baseline to compare with, the comparison has
 * only checks, and no candidates. */
struct im_comparison *im_gate_judge(const struct im_experiment *experiment, const char *store_path,
                                    struct im_error *err);
/* Whether the baseline is a sink that no run has written yet. */
bool im_gate_awaits_baseline(const struct im_experiment *experiment);
/* Warns, before anything is measured, of a baseline that cannot be used. */
void im_gate_foresee(const struct im_experiment *experiment);

#endif
