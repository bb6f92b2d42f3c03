/* A reader for each kind of file that holds values. Each fills an array that starts from {0} and
 * that the caller clears, also after a failure. The array may point into `file`. Errors leave out
 * the file's name. */
#ifndef IM_INPUTS_READERS_H
#define IM_INPUTS_READERS_H

#include "inputs/array.h"
#include "protocol/error.h"

enum {
    IM_MAX_UNPACKED_BYTES = 1 << 30, /* of an archive or a sound */
    IM_MAX_TEXT_BYTES = 64 << 20,
    IM_MAX_ARCHIVED_ARRAYS = 4096,
    IM_LARGE_ARRAY_BYTES = 4 << 20, /* from here on, an array is unpacked to a temporary file */
};

/* NumPy's format, versions 1 to 3. */
bool im_npy_recognise(GBytes *file);
bool im_npy_read(GBytes *file, struct im_array *array, struct im_error *err);

/* The names of an archive's arrays. Free them with g_strfreev(). */
char **im_npz_names(GBytes *file, struct im_error *err);
bool im_npz_read(GBytes *file, const char *name, struct im_array *array, struct im_error *err);
/* The same without holding the archive in memory. */
bool im_npz_read_path(const char *path, const char *name, struct im_array *array,
                      struct im_error *err);

/* ONNX's TensorProto. Its name may be empty; free it with g_free(). */
char *im_tensor_proto_name(GBytes *file);
bool im_tensor_proto_read(GBytes *file, struct im_array *array, struct im_error *err);

/* WAV and FLAC. */
bool im_sound_recognise(GBytes *file);
bool im_sound_read(GBytes *file, struct im_array *array, struct im_error *err);

/* Delimited numbers, as float64 [rows,columns]; one row or one column is a vector. */
bool im_numbers_read(GBytes *file, struct im_array *array, struct im_error *err);
/* A string for each line. */
bool im_lines_read(GBytes *file, struct im_array *array, struct im_error *err);

#endif
