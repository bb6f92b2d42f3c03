#ifndef IM_CLI_OUTPUT_H
#define IM_CLI_OUTPUT_H

#include "cli/command.h"

/* Checks --format and each -o, so that no measurement is lost to a slip in them. */
bool im_call_check_outputs(const struct im_call *call, struct im_error *err);
/* Drops each -o that names a file with content: a run that measured nothing must not replace it. */
void im_call_spare_existing_files(struct im_call *call);
/* The names of the command's formats, joined by ", ". Free it with g_free(). */
char *im_command_format_names(const struct im_command *command);
/* Writes to stdout, and fails if that does, as on a full disk. */
bool im_cli_print(const GString *text, struct im_error *err);

#endif
