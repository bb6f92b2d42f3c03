/* The runners that came with this program. */
#ifndef IM_TARGET_RUNNERS_H
#define IM_TARGET_RUNNERS_H

#include "protocol/error.h"

/* The path of the one that runs on this machine. Free it with g_free(). */
char *im_runner_local(struct im_error *err);
/* The path of the one for a platform. Without one, the error gives the command that builds it. */
char *im_runner_find(const char *platform, struct im_error *err);
/* Adds that command to an error. */
void im_runner_advise(const char *platform, struct im_error *err);
/* Free it with g_free(). */
char *im_runner_local_platform(void);
/* What a runner must greet with. */
const char *im_runner_revision(void);

#endif
