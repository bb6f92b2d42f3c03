#ifndef IM_CLI_TERMINAL_H
#define IM_CLI_TERMINAL_H

#include <stdbool.h>

/* Shows util/log.h's notices and progress on stderr. */
void im_terminal_start(bool verbose, bool quiet);
/* For a log that is kept, even if it is a terminal. Call it before starting threads. */
void im_terminal_hide_progress(void);

#endif
