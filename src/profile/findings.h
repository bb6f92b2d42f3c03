/* What in a profile is worth acting on. */
#ifndef IM_PROFILE_FINDINGS_H
#define IM_PROFILE_FINDINGS_H

#include "profile/limits.h"

/* Sets those of the result's profile. `limits` may be NULL. */
void im_profile_findings(const struct im_stages *stages, const struct im_limits *limits,
                         double total_ms, struct im_result *result);

#endif
