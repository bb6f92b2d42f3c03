/* The files that options such as `input` and `config` name. */
#ifndef IM_EXPERIMENT_OPTION_FILES_H
#define IM_EXPERIMENT_OPTION_FILES_H

#include "experiment/plan.h"

/* Every choice in the plan that names files. The array borrows its struct im_choice. */
GPtrArray *im_option_files_choices(const struct im_plan *plan);
/* Adds the files and folders that exist among those that the choice names. */
void im_option_files_list(const struct im_choice *choice, struct im_arena *arena,
                          struct im_strings *paths);
/* Adds their names and contents. What cannot be read is left for its case to report. */
void im_option_files_hash(const struct im_choice *choice, GChecksum *checksum);

#endif
