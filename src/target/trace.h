/* What people are shown of the link's traffic. */
#ifndef IM_TARGET_TRACE_H
#define IM_TARGET_TRACE_H

#include "protocol/frame.h"

/* Logs one line for --trace-link, without the values that could hold a user's secret. */
void im_trace_frame(const char *target, const char *direction, const struct im_frame *frame);
/* Adds the last few lines that a program printed to an error. */
void im_trace_quote(const struct im_buf *output, struct im_error *err);

#endif
