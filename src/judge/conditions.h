/* What differs between two results besides their speed. */
#ifndef IM_JUDGE_CONDITIONS_H
#define IM_JUDGE_CONDITIONS_H

#include "result/result.h"

/* Each adds to `warnings`. A fact that one side does not state is no difference. */
void im_conditions_check_settings(const struct im_result *baseline, const struct im_result *other,
                                  struct im_warnings *warnings, struct im_arena *arena);
void im_conditions_check_place(const struct im_result *baseline, const struct im_result *other,
                               struct im_warnings *warnings, struct im_arena *arena);

#endif
