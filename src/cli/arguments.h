/* From argv to a struct im_call. */
#ifndef IM_CLI_ARGUMENTS_H
#define IM_CLI_ARGUMENTS_H

#include "cli/command.h"

/* Every option that the command takes (const struct im_option *), in the order of its help. */
GPtrArray *im_command_options(const struct im_command *command);
const struct im_option *im_command_option(const struct im_command *command, const char *spelling);

/* `argv` holds what follows the command's name. Clear the call whatever the outcome. */
bool im_call_parse(struct im_call *call, const struct im_command *command, int argc, char **argv,
                   struct im_error *err);
void im_call_clear(struct im_call *call);

#endif
