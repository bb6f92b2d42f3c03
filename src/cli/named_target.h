/* For the commands that take targets as operands, as well as through --on. */
#ifndef IM_CLI_NAMED_TARGET_H
#define IM_CLI_NAMED_TARGET_H

#include "cli/command.h"

/* Makes the command's only operand, if there is one, the value of --on. */
bool im_call_take_target(struct im_call *call, struct im_error *err);

#endif
