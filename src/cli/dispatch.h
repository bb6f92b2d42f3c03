/* From a command's name and arguments to its exit status. */
#ifndef IM_CLI_DISPATCH_H
#define IM_CLI_DISPATCH_H

#include "cli/command.h"

/* argv[0] stands for the command. */
int im_cli_run_command(const char *name, int argc, char **argv);
/* NULL: the overview. */
int im_cli_print_help(const struct im_command *command);

#endif
