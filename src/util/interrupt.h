/* Ctrl-C, SIGTERM and SIGHUP as a flag that every wait can watch, from any thread. */
#ifndef IM_UTIL_INTERRUPT_H
#define IM_UTIL_INTERRUPT_H

#include <stdint.h>

#include "protocol/error.h"

/* From here on, the first signal only raises the flag, and the third ends the process. A command
 * with nothing to save or restore never calls this, and dies at the first signal. */
void im_interrupt_catch(void);
bool im_interrupted(void);
/* For poll(): readable from the first signal on. -1 until im_interrupt_catch(). Never read it. */
int im_interrupt_descriptor(void);
/* Fails with IM_ERR_INTERRUPTED once the flag is up. */
bool im_interrupt_check(struct im_error *err);
/* A sleep that the flag cuts short, with the same failure. */
bool im_interrupt_sleep(int64_t duration_ns, struct im_error *err);

#endif
