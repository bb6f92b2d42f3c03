/* The files that a plan reads on this machine. */
#ifndef IM_EXPERIMENT_PLAN_FILES_H
#define IM_EXPERIMENT_PLAN_FILES_H

#include "experiment/plan.h"

/* Its models with their weights, and what options such as `input` and `config` name. A folder is
 * given as the files below it. Some may not exist. */
struct im_strings im_plan_files(const struct im_plan *plan, struct im_arena *arena);
/* Adds those that one value of an option such as --input names. */
void im_plan_add_files(const char *text, struct im_strings *paths, struct im_arena *arena);

#endif
