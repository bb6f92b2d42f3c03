/* The files that make up a model, whether or not it can be run. */
#ifndef IM_EXPERIMENT_MODEL_FILES_H
#define IM_EXPERIMENT_MODEL_FILES_H

#include "options/option.h"

struct im_model_files {
    const char *path;          /* a built-in model's too */
    const char *format;        /* a graph's; NULL if the file cannot be read as a model */
    struct im_strings weights; /* relative to its folder */
};

/* Fails if a file is missing. The strings are in `arena`. */
bool im_model_files_find(const char *model, struct im_arena *arena, struct im_model_files *files,
                         struct im_error *err);
/* Free it with g_free(). */
char *im_model_files_weights_path(const struct im_model_files *files, size_t index);

#endif
