/* Where a runtime may keep what it has compiled. Runtimes know a model by its path, its time of
 * change or its graph, and so take new weights for the old. Each is therefore given an entry that
 * is named after the content, whether the folder came from --cache-dir or from a property. */
#ifndef IM_RUNNER_BACKEND_CACHE_H
#define IM_RUNNER_BACKEND_CACHE_H

#include "runner/backend/backend.h"

/* Makes the folder and its parents, and checks that it can be written. */
bool im_cache_prepare(const char *folder, struct im_error *err);
/* Appends "FOLDER/RUNTIME-HASH". The hash covers the machine, the library, the model with its
 * weights, and each setting that can change what is compiled. */
void im_cache_entry(const struct im_library *library, const struct im_load_request *request,
                    const char *folder, struct im_buf *path);
/* Whether the path is a file or a folder with something in it. */
bool im_cache_filled(const char *path);

#endif
