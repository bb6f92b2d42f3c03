/* The process that owns the link, the machine's lock and its settings. It loads no runtime, so it
 * outlives every crash. See protocol/supervisor_protocol.h. */
#ifndef IM_RUNNER_SUPERVISOR_SUPERVISOR_H
#define IM_RUNNER_SUPERVISOR_SUPERVISOR_H

#include <stdint.h>

extern const char im_supervisor_signature[];

/* `program` is this program's path. Returns an exit status. */
int im_supervisor_main(const char *program, const char *folder, int64_t silence_ms);

#endif
