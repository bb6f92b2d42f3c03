/* What differs between two results besides their speed. */
#ifndef IM_COMPARE_CONDITIONS_H
#define IM_COMPARE_CONDITIONS_H

#include "result/result.h"

/* Each adds to the item's `warnings`. A fact that one side does not state is no difference. */
void im_conditions_check_settings(json_t *item, const struct im_result *baseline,
                                  const struct im_result *other);
void im_conditions_check_place(json_t *item, const struct im_result *baseline,
                               const struct im_result *other);

#endif
