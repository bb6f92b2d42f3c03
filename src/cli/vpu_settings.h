/* vpu_profile's config file and input folder, as settings. */
#ifndef IM_CLI_VPU_SETTINGS_H
#define IM_CLI_VPU_SETTINGS_H

#include "graph/graph.h"
#include "options/settings.h"

/* Sets the properties of a config file, whose `text` is decoded. Those for the VPU alone are
 * consumed; `per_stage` changes only if the file gives a report mode. */
bool im_vpu_apply_config(const char *text, const char *path, struct im_settings *settings,
                         bool *per_stage, struct im_error *err);
/* Gives the graph's image inputs the folder's first .bmp, and the others its first .bin that is
 * not the weights of `model`. */
bool im_vpu_apply_inputs(const struct im_graph *graph, const char *model, const char *folder,
                         struct im_settings *settings, struct im_error *err);

#endif
