/* File calls that the supervisor, the worker and the back ends share. Each leaves errno set. */
#ifndef IM_RUNNER_IO_H
#define IM_RUNNER_IO_H

#include "protocol/buf.h"

/* Appends to the end of the file, or until `content` holds at least `limit_bytes`. */
bool im_read_all(int descriptor, size_t limit_bytes, struct im_buf *content);
bool im_write_all(int descriptor, const void *bytes, size_t size);
/* With its parents. */
bool im_make_folders(const char *path);

#endif
