/* The ways in which the build step gets OpenVINO. Each adds what it did to `summary`. */
#ifndef IM_EXPERIMENT_STEPS_OBTAIN_H
#define IM_EXPERIMENT_STEPS_OBTAIN_H

#include "experiment/experiment.h"

bool im_obtain_by_cmake(const struct im_experiment *experiment, GString *summary,
                        struct im_error *err);
bool im_obtain_by_download(const struct im_experiment *experiment, GString *summary,
                           struct im_error *err);

/* A file in the LLVM folder of the NDK that the experiment builds with, or NULL. g_free() it. */
char *im_obtain_ndk_file(const struct im_experiment *experiment, const char *relative);
/* The files below `tree`, shallowest first, whose names match one of `patterns`. */
GPtrArray *im_obtain_find(const char *tree, const char *const *patterns);

#endif
