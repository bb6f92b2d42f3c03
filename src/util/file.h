#ifndef IM_UTIL_FILE_H
#define IM_UTIL_FILE_H

#include <glib.h>
#include <stdint.h>

#include "protocol/error.h"

/* Maps a regular file for reading. An empty file gives empty bytes. */
GBytes *im_file_map(const char *path, struct im_error *err);
/* Lets the system take back the pages of a mapped file that were read. They stay readable. */
void im_file_release(GBytes *mapped);
/* Reads a file, a pipe or "-" (stdin) to its end, and refuses more than `limit_bytes`. */
GBytes *im_file_read(const char *path, size_t limit_bytes, struct im_error *err);
/* The same, as valid UTF-8 with LF line ends: see im_text_decode(). Free it with g_free(). */
char *im_file_read_text(const char *path, size_t limit_bytes, struct im_error *err);

/* Whether im_file_replace() can be expected to work. Changes nothing. */
bool im_file_check_writable(const char *path, struct im_error *err);
/* All or nothing. Follows a link, keeps the mode, and writes straight into a pipe or device. */
bool im_file_replace(const char *path, const void *bytes, size_t size, struct im_error *err);
/* Renames a file or folder within one file system. */
bool im_file_move(const char *from, const char *to, struct im_error *err);
/* Whether both name one regular file. */
bool im_file_same(const char *a, const char *b);

/* With its parents. */
bool im_folder_make(const char *path, struct im_error *err);
/* Removes a file or a whole folder, following no link. A missing path is no error. */
bool im_folder_remove(const char *path, struct im_error *err);
/* The names in a folder in byte order, NULL-terminated. Free them with g_strfreev(). */
char **im_folder_list(const char *path, struct im_error *err);

/* A path inside INFERMETER_HOME (default: infermeter in the XDG data folder). Creates nothing. */
char *im_home_path(const char *relative);

#endif
