/* Scratch folders and caches, for runtimes that only talk through files. */
#ifndef IM_RUNNER_BACKEND_FILES_H
#define IM_RUNNER_BACKEND_FILES_H

#include "runner/backend/backend.h"

/* Makes a new folder in `parent`, or in the system's temporary folder if that is NULL. */
bool im_scratch_create(const char *parent, struct im_buf *path, struct im_error *err);
/* Removes a folder and the files directly in it. */
void im_scratch_remove(const char *path);
/* Opens the folder's file whose name starts with `prefix`; -1 if there is none. */
int im_scratch_open(const char *path, const char *prefix);
/* Whether there is such a file. */
bool im_folder_holds(const char *path, const char *prefix);

/* Appends the rest of the file, and closes it. False for -1 and on a read error. */
bool im_slurp(int descriptor, struct im_buf *out);
/* Whether the file holds these bytes. */
bool im_file_holds(const char *path, const void *bytes, size_t size);

/* Makes the folder and its parents, and checks that it can be written. */
bool im_cache_prepare(const char *folder, struct im_error *err);
/* Appends "FOLDER/RUNTIME-HASH". The hash covers the machine, the library, the model's file and
 * each setting that can change what is compiled. */
void im_cache_entry(const struct im_library *library, const struct im_load_request *request,
                    struct im_buf *path);
/* Whether the path is a file or a folder with something in it. */
bool im_cache_filled(const char *path);

#endif
