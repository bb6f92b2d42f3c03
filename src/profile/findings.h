/* What in a profile is worth acting on. */
#ifndef IM_PROFILE_FINDINGS_H
#define IM_PROFILE_FINDINGS_H

#include "profile/stages.h"
#include "result/result.h"

/* Adds them to the result's profile. */
void im_profile_findings(const struct im_stages *stages, double total_ms, struct im_result *result);

#endif
