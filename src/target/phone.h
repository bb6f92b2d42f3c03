/* Android's own settings. On another system these do nothing. */
#ifndef IM_TARGET_PHONE_H
#define IM_TARGET_PHONE_H

#include "target/state.h"

/* Tries to keep the phone from suspending until the session ends. A suspended phone's monotonic
 * clock stands still, and it wakes with cold caches and low clocks. Returns whether a lock is held.
 */
bool im_phone_hold_wake_lock(struct im_target *target);
void im_phone_fix_performance_mode(struct im_target *target);

#endif
