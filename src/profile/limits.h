/* The least time that the hardware needs for each stage. docs/peak.md has the rules. */
#ifndef IM_PROFILE_LIMITS_H
#define IM_PROFILE_LIMITS_H

#include "profile/stages.h"
#include "result/peak.h"

/* Readings of one set of threads each, in the result's arena. Without rates, nothing has a limit.
 */
struct im_limits {
    struct im_peak own; /* as many as ran the stages */
    struct im_peak all; /* one on every core that may be used */
};

/* Whether the CPU ran any of them: no other device has a measured limit. */
bool im_limits_apply_to(const struct im_stages *stages);
/* Sets the limits of the stages, and of the result's profile, which was summarized from them. */
void im_limits_add(struct im_stages *stages, const struct im_limits *limits,
                   struct im_result *result);

#endif
