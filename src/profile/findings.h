/* What in a profile is worth acting on. */
#ifndef IM_PROFILE_FINDINGS_H
#define IM_PROFILE_FINDINGS_H

#include "profile/stages.h"
#include "result/result.h"

/* [{code, message, next_step, share, layers}], for the stages that take `total_ms` together. */
json_t *im_profile_findings(const struct im_stages *stages, double total_ms,
                            const struct im_result *result);

#endif
