/* Notices and progress from below cli/, which alone decides how they look. Safe in any thread. */
#ifndef IM_UTIL_LOG_H
#define IM_UTIL_LOG_H

#include "protocol/error.h"

enum im_log_level {
    IM_LOG_DETAIL,   /* shown under --verbose */
    IM_LOG_PROGRESS, /* replaces the last progress text; only on a terminal; "" clears it */
    IM_LOG_NOTICE,
    IM_LOG_WARNING,
    IM_LOG_ERROR,
};

/* `fraction` is how much is done, from 0 to 1, or negative. Without a sink, nothing is shown. */
void im_log_set_sink(void (*sink)(enum im_log_level level, const char *text, double fraction));

void im_log(enum im_log_level level, const char *format, ...) IM_PRINTF(2, 3);
void im_log_progress(double fraction, const char *format, ...) IM_PRINTF(2, 3);

/* A yes-or-no question, during which other threads' messages wait. Without an asker, it is no. */
void im_log_set_asker(bool (*asker)(const char *question));
bool im_log_ask(const char *question);

#endif
