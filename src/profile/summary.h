/* A result's profile, from the stages. */
#ifndef IM_PROFILE_SUMMARY_H
#define IM_PROFILE_SUMMARY_H

#include "profile/limits.h"

/* Sets the profile of `result`, which is from an unprofiled pass. `profiled_ms` is the mean
 * latency of the inferences that the stages' times are from. */
void im_profile_summarize(const struct im_stages *stages, double profiled_ms,
                          struct im_result *result);
/* The part of that which makes the rows and the findings. `limits` are those that the stages have
 * been given, or NULL. */
void im_profile_tabulate(const struct im_stages *stages, const struct im_limits *limits,
                         struct im_result *result);

#endif
