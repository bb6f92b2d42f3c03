/* Tries a kernel before it is timed. Some phones announce instructions that only a part of their
 * cores has, and some virtual machines announce what they do not allow. */
#ifndef IM_RUNNER_PEAK_TRIAL_H
#define IM_RUNNER_PEAK_TRIAL_H

#include "protocol/error.h"
#include "runner/peak/kernel.h"

enum im_trial { IM_TRIAL_PASSED, IM_TRIAL_TRAPPED, IM_TRIAL_WRONG };

/* On each of the CPUs, where a negative one is any. It runs in a process of its own, so a trap
 * costs nothing else. Fails only if that cannot be started. */
bool im_kernel_try(const struct im_kernel *kernel, const int *cpus, size_t count,
                   enum im_trial *outcome, struct im_error *err);
/* Pins the calling thread, unless `cpu` is negative. */
bool im_pin_to_cpu(int cpu, struct im_error *err);

#endif
