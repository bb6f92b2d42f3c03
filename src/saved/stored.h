#ifndef IM_SAVED_STORED_H
#define IM_SAVED_STORED_H

#include "saved/load.h"

/* Hands the results of the store at `path` to the sink, in the caller's thread. */
bool im_stored_read(const char *path, const struct im_results_sink *sink, struct im_error *err);

#endif
