/* Gets the runner going on another machine, through one connection to its `sh`. */
#ifndef IM_TARGET_REMOTE_H
#define IM_TARGET_REMOTE_H

#include "target/state.h"

struct im_remote {
    struct im_command_line command; /* runs `sh` there, on our pipes */
    /* Shell words: where a relative push folder starts, and the default push folder in it. */
    const char *base, *push_name;
};

/* How long either end waits without a byte: INFERMETER_LINK_TIMEOUT, in seconds. */
int64_t im_remote_silence_ns(void);
/* The target has its name already. */
bool im_remote_connect(struct im_target *target, const struct im_remote *remote,
                       const struct im_settings *settings, struct im_error *err);

#endif
