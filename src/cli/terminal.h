#ifndef IM_CLI_TERMINAL_H
#define IM_CLI_TERMINAL_H

#include <stdbool.h>

/* Shows base/log.h's notices and progress on stderr. */
void im_terminal_start(bool verbose, bool quiet);

#endif
