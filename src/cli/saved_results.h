/* For the commands whose operands are files of results. */
#ifndef IM_CLI_SAVED_RESULTS_H
#define IM_CLI_SAVED_RESULTS_H

#include "cli/command.h"

/* Refuses an -o that is one of the operands. */
bool im_cli_check_sources_kept(const struct im_call *call, struct im_error *err);

#endif
