/* The files that --input takes: their kinds, and the values in them. Errors name the file. */
#ifndef IM_INPUTS_SOURCE_H
#define IM_INPUTS_SOURCE_H

#include "inputs/array.h"
#include "util/arena.h"

enum im_file_kind {
    IM_FILE_UNKNOWN,
    IM_FILE_PICTURE,
    IM_FILE_SOUND,
    IM_FILE_NPY,
    IM_FILE_NPZ,
    IM_FILE_TENSOR, /* ONNX's */
    IM_FILE_CSV,
    IM_FILE_TEXT,
    IM_FILE_RAW,
};

#define IM_INPUT_FILE_KINDS                                                                        \
    "BMP, PNG, JPEG, WebP, WAV, FLAC, .npy, .npz, ONNX .pb, .csv, and raw .bin or .raw"

/* A file, or one array of an archive. */
struct im_source {
    const char *path;
    const char *member; /* or NULL */
    const char *name;   /* for messages: "PATH" or "PATH:MEMBER" */
    const char *set;    /* the folder or archive that holds all inputs of its set; or NULL */
    enum im_file_kind kind;
    size_t first_sample, sample_count; /* an array may stack several samples */
    size_t items;                      /* of a batch, in each of those */
};

enum im_file_kind im_file_kind_by_ending(const char *path);
/* By the ending, else by the first bytes. Refuses any other file, and says what it is. */
enum im_file_kind im_file_kind(const char *path, GBytes *file, struct im_error *err);
/* For any kind but pictures. Raw bytes come as a vector of uint8. The caller clears the array. */
bool im_source_read(const struct im_source *source, struct im_array *array, struct im_error *err);

#endif
